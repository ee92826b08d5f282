"""Fitting a volume around a character's body."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.vectors import length
from ..blender.arrays import triple
from ..blender.drivers import constrain, constraints_to, remove_constraints
from ..blender.lookup import evaluated, original_of
from ..model.limits import DEFAULT_MARGIN, require_size
from ..model.stamps import restamp
from ..reading.builds import middle_of
from ..reading.characters import bodies, character_of
from ..reading.meshes import Snapshot
from ..reading.ranges import frame_range
from ..reading.skeleton import Skeleton
from ..reading.timeline import finish, walk
from ..reading.visibility import Visibility
from ..targets.cylinder import CylinderTarget
from ..targets.kinds import volume_kind
from ..targets.sphere import SphereTarget
from ..targets.volume import VolumeTarget


class Fit(NamedTuple):
    """Where a volume goes, and what it follows."""

    owner: Object
    centre: Array
    """In the world, at the current pose."""
    half_sizes: Array
    anchors: Sequence[str] | None
    """It moves with the middle of these bones; with none, with the owner. None stays put."""

    @property
    def matrix(self) -> Array:
        matrix = np.diag([*self.half_sizes, 1])
        matrix[:3, 3] = self.centre
        return matrix


def add_cylinder(
    around: Object, *, margin: float = DEFAULT_MARGIN, follow: bool = True, whole_clip: bool = False
) -> Object:
    """An upright cylinder around an object, or around all the meshes of an armature.

    `margin` is a share of the radius. With `follow` it moves with the hips, or with the object.
    With `whole_clip` it holds the character on every frame of its animation.
    """
    return add_around(CylinderTarget, around, margin=margin, follow=follow, whole_clip=whole_clip)


def add_sphere(
    around: Object, *, margin: float = DEFAULT_MARGIN, follow: bool = True, whole_clip: bool = False
) -> Object:
    """Like `add_cylinder`, with a sphere."""
    return add_around(SphereTarget, around, margin=margin, follow=follow, whole_clip=whole_clip)


def add_around(kind: type[VolumeTarget], around: Object, **options: Any) -> Object:
    around = original_of(around)
    volume = add_volume(kind, body_fit(kind, around, **options), around.name)
    restamp(volume, around=around)
    return volume


def add_volume(kind: type[VolumeTarget], fit: Fit, name: str) -> Object:
    volume = kind.new_volume((0, 0, 0), triple(fit.half_sizes))
    volume.name = f"{kind.NAME} {name}"
    apply_fit(volume, fit)
    return volume


def apply_fit(volume: Object, fit: Fit) -> None:
    remove_constraints(volume, constraints_to(volume, {"COPY_LOCATION"}, [fit.owner, None]))
    volume_kind(volume).resize(volume, triple(fit.half_sizes))
    volume.rotation_euler, volume.scale = (0, 0, 0), (1, 1, 1)
    location = fit.centre
    if fit.anchors is not None:
        location = location - middle_of(
            fit.owner, fit.anchors, bpy.context.evaluated_depsgraph_get()
        )
        # Each adds its share of the way to one bone.
        for bone in fit.anchors or [""]:
            share = 1 / max(len(fit.anchors), 1)
            constrain(
                volume, "COPY_LOCATION", fit.owner, subtarget=bone, use_offset=True, influence=share
            )
    volume.location = triple(location)
    restamp(volume, owner=fit.owner)
    bpy.context.view_layer.update()


def body_fit(
    kind: type[VolumeTarget],
    around: Object,
    *,
    margin: float = DEFAULT_MARGIN,
    follow: bool = True,
    whole_clip: bool = False,
) -> Fit:
    require_size("margin", margin, at_least=0)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    evaluated(around, depsgraph)
    points = _points(around, depsgraph)
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    owner, anchors = _leader(around)
    anchor = middle_of(owner, anchors, depsgraph)
    extremes = [_extremes(points - centre)]

    def visit(_: float, depsgraph: Depsgraph) -> None:
        travelled = middle_of(owner, anchors, depsgraph) - anchor if follow else 0
        extremes.append(_extremes(_points(around, depsgraph) - travelled - centre))

    if whole_clip:
        finish(walk(frame_range([around, *bodies([around])], None, None), visit))
    offsets = np.concatenate(extremes)
    if not offsets.any():
        raise ShieldCastError(n_('"{}" has no size to fit a volume to: scale it up'), around.name)
    # A sphere holds only the points that are farthest from its own centre, so that stays put.
    rise = (0, 0, 0 if kind.DOMED else (offsets[:, 2].min() + offsets[:, 2].max()) / 2)
    half_sizes = kind.half_sizes_around(offsets - rise)
    return Fit(
        owner, centre + rise, half_sizes + half_sizes[0] * margin, anchors if follow else None
    )


def _extremes(offsets: Array) -> Array:
    """The few points that decide a volume's size."""
    x, y, z = offsets.T
    return offsets[[z.argmin(), z.argmax(), np.hypot(x, y).argmax(), length(offsets.T).argmax()]]


def _leader(around: Object) -> tuple[Object, list[str]]:
    rig = character_of(around)
    # A prop that merely hangs from a bone leads its own volume.
    hips = Skeleton(rig).hips() if rig.type == "ARMATURE" and not around.parent_bone else None
    return (rig, [hips]) if hips else (around, [])


def _points(around: Object, depsgraph: Depsgraph) -> Array:
    posed = around.evaluated_get(depsgraph)
    parts = bodies([around])
    with Snapshot(depsgraph, Visibility(parts).shown() or parts, loose=True) as snapshot:
        clouds = [points for _, points in snapshot.points()]
    if not clouds and posed.pose:
        ends = [end for bone in posed.pose.bones for end in (bone.head, bone.tail)]
        clouds = [np.array([posed.matrix_world @ end], float) for end in ends]
    if not clouds:
        raise ShieldCastError(
            n_(
                '"{}" has no mesh, or an empty one, to fit a volume around: '
                "make the character active and use Add Cylinder"
            ),
            around.name,
        )
    points = np.concatenate(clouds)
    if not np.isfinite(points).all():
        raise ShieldCastError(n_('"{}" has NaN or infinite points: repair its mesh'), around.name)
    return points
