"""Fitting a volume around a character."""

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, require_number
from ..blender.drivers import constrain
from ..blender.lookup import evaluated, original_of
from ..model.limits import DEFAULT_MARGIN
from ..reading.characters import bodies, character_of
from ..reading.meshes import Snapshot
from ..reading.skeleton import hips_of
from ..reading.timeline import finish, frame_range, walk
from ..targets.cylinder import CylinderTarget


def add_cylinder(
    around: Object, *, margin: float = DEFAULT_MARGIN, follow: bool = True, whole_clip: bool = False
) -> Object:
    """An upright cylinder around an object, or around all the meshes of an armature.

    `margin` is a share of the radius. With `follow` it moves with the hips, or with the object.
    With `whole_clip` it holds the character on every frame of its animation.
    """
    around = original_of(around)
    matrix = fitted_matrix(around, margin=margin, follow=follow, whole_clip=whole_clip)
    anchor = _anchor(around, bpy.context.evaluated_depsgraph_get()) if follow else 0
    cylinder = CylinderTarget.new_volume(matrix[:3, 3] - anchor, matrix.diagonal()[:3])
    cylinder.name = f"Cylinder {around.name}"
    if follow:
        leader, bone = _leader(around)
        constrain(cylinder, "COPY_LOCATION", leader, subtarget=bone, use_offset=True)
    bpy.context.view_layer.update()
    return cylinder


def fitted_matrix(
    around: Object, *, margin: float = DEFAULT_MARGIN, follow: bool = True, whole_clip: bool = False
) -> Array:
    require_number("margin", margin, at_least=0)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    points = _points(around, depsgraph)
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    anchor = _anchor(around, depsgraph)
    extremes = []

    def measure(points: Array) -> None:
        x, y, z = (points - centre).T
        extremes.append((np.hypot(x, y).max(), -z.min(), z.max()))

    def visit(_: float, depsgraph: Depsgraph) -> None:
        measure(_points(around, depsgraph) - (_anchor(around, depsgraph) - anchor) * follow)

    measure(points)
    if whole_clip:
        finish(walk(frame_range([around, *bodies([around])], None, None), visit))
    radius, below, above = np.max(extremes, axis=0)
    if not max(radius, below + above) > 0:
        raise ShieldCastError(n_('"{}" has no size to fit a cylinder to: scale it up'), around.name)
    # A flat or needle-thin object still gets a solid.
    radius = max(radius, (below + above) / 20)
    half_height = max((below + above) / 2, radius / 20)
    matrix = np.diag([*(np.array([radius, radius, half_height]) + radius * margin), 1])
    matrix[:3, 3] = centre + np.array([0, 0, (above - below) / 2])
    return matrix


def _leader(around: Object) -> tuple[Object, str]:
    rig = character_of(around)
    # A prop that merely hangs from a bone leads its own cylinder.
    hips = hips_of(rig) if rig.type == "ARMATURE" and not around.parent_bone else None
    return (rig, hips.name) if hips else (around, "")


def _anchor(around: Object, depsgraph: Depsgraph) -> Array:
    leader, bone = _leader(around)
    posed = leader.evaluated_get(depsgraph)
    matrix = posed.matrix_world
    return np.array(matrix @ posed.pose.bones[bone].head if bone else matrix.translation, float)


def _points(around: Object, depsgraph: Depsgraph) -> Array:
    posed = evaluated(around, depsgraph)
    with Snapshot(depsgraph, bodies([around]), loose=True) as snapshot:
        clouds = [points for _, points in snapshot.points()]
    if not clouds and posed.pose:
        ends = [end for bone in posed.pose.bones for end in (bone.head, bone.tail)]
        clouds = [np.array([posed.matrix_world @ end], float) for end in ends]
    if not clouds:
        raise ShieldCastError(
            n_(
                '"{}" has no mesh, or an empty one, to fit a cylinder around: '
                "make the character active and use Add Cylinder"
            ),
            around.name,
        )
    points = np.concatenate(clouds)
    if not np.isfinite(points).all():
        raise ShieldCastError(n_('"{}" has NaN or infinite points: repair its mesh'), around.name)
    return points
