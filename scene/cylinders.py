"""Cylinders in the scene: a unit mesh whose world matrix says everything about it."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ..solvers.checks import Array, ShieldCastError, require_number
from ..solvers.cylinder import Cylinder
from .characters import bodies, character_of, hips_of
from .drivers import constrain, drive, value_of
from .lookup import evaluated, original_of
from .meshes import Snapshot, as_array, read
from .records import Role, add_field, mark, record_of, role_of
from .results import objects_with, put_in_scene
from .timeline import finish, frame_range, walk

DEFAULT_MARGIN = 0.1

_SIDES = 32
_EVEN = 1e-4


def cylinder_of(obj: Object) -> Cylinder:
    """A scene cylinder as it stands at the current frame."""
    matrix = matrix_of(obj, bpy.context.evaluated_depsgraph_get())
    centre, half_axis = matrix[:3, 3], matrix[:3, 2]
    return Cylinder(centre - half_axis, centre + half_axis, float(np.linalg.norm(matrix[:3, 0])))


def matrix_of(obj: Object, depsgraph: Depsgraph) -> Array:
    matrices = as_array([posed_cylinder(obj, depsgraph).matrix_world])
    if not has_size(obj, matrices).all():
        raise ShieldCastError(
            f'"{obj.name}" has a zero radius or height: raise it, or clear the scale with Alt S'
        )
    return matrices[0]


def posed_cylinder(obj: Object, depsgraph: Depsgraph) -> Object:
    posed: Any = evaluated(obj, depsgraph)
    if role_of(obj) != Role.CYLINDER:
        raise ShieldCastError(f'"{obj.name}" is not a Shield Cast cylinder: use Add Cylinder')
    record_of(obj)
    points = read(posed.data.vertices, "co", 3)
    if points.shape != (2 * _SIDES, 3) or np.abs(points - _unit_points()).max() > _EVEN:
        raise ShieldCastError(
            f'The mesh of "{obj.name}" is being edited or was changed, as Apply Scale does: '
            "leave Edit Mode, undo, or add a new cylinder"
        )
    return posed


def has_size(obj: Object, matrices: Array) -> Array:
    """Which of a cylinder's matrices have any volume. One that is not round is refused."""
    products = matrices[:, :3, :3].transpose(0, 2, 1) @ matrices[:, :3, :3]
    sizes = np.sqrt(products.diagonal(axis1=1, axis2=2))
    sized = sizes.min(axis=1) > 0
    expected = sizes[sized][:, [0, 0, 2]]
    squareness = products[sized] / (expected[:, None] * expected[..., None])
    if np.abs(squareness - np.eye(3)).max(initial=0) > _EVEN:
        raise ShieldCastError(
            f'"{obj.name}" has an uneven scale, so it is not round: '
            "give X and Y the same scale, or clear it with Alt S"
        )
    return sized


def cylinders_nearest(
    points: Array, owners: Sequence[Object | None], depsgraph: Depsgraph
) -> list[Object | None]:
    """For each point. Of several around it, the one that follows its owner or is most central."""
    usable = [c for c in objects_with(Role.CYLINDER) if c.evaluated_get(depsgraph).is_evaluated]
    if not usable:
        return [None] * len(points)
    ranks = []
    for cylinder in usable:
        matrix: Any = cylinder.evaluated_get(depsgraph).matrix_world
        offsets, axis = points - np.array(matrix.translation), matrix.col[2].xyz
        distance = np.linalg.norm(offsets, axis=1)
        along = np.abs(offsets @ np.array(axis.normalized()))
        across = np.sqrt(np.maximum(distance**2 - along**2, 0))
        beyond = np.maximum([across - matrix.col[0].length, along - axis.length], 0)
        followed = leaders_of(cylinder)
        ranks.append([distance, [owner not in followed for owner in owners], np.hypot(*beyond)])
    return [usable[index] for index in np.lexsort(np.transpose(ranks, (1, 2, 0)))[:, 0]]


def leaders_of(cylinder: Object) -> list[Object]:
    """What the cylinder follows."""
    targets = [getattr(constraint, "target", None) for constraint in cylinder.constraints]
    return [target for target in targets if target]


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
    cylinder = new_cylinder(matrix[:3, 3] - anchor, matrix[0, 0], 2 * matrix[2, 2])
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
        raise ShieldCastError(f'"{around.name}" has no size to fit a cylinder to: scale it up')
    # A flat or needle-thin object still gets a solid.
    radius = max(radius, (below + above) / 20)
    half_height = max((below + above) / 2, radius / 20)
    matrix = np.diag([*(np.array([radius, radius, half_height]) + radius * margin), 1])
    matrix[:3, 3] = centre + np.array([0, 0, (above - below) / 2])
    return matrix


def new_cylinder(location: Iterable[float], radius: float, height: float) -> Object:
    mesh = bpy.data.meshes.new("Cylinder")
    low, high = list(range(_SIDES)), list(range(_SIDES, 2 * _SIDES))
    walls = [(low[i - 1], low[i], high[i], high[i - 1]) for i in range(_SIDES)]
    mesh.from_pydata(_unit_points().tolist(), [], [*walls, low[::-1], high])
    cylinder = bpy.data.objects.new("Cylinder", mesh)
    mark(cylinder, Role.CYLINDER)
    cylinder.location = tuple(location)
    cylinder.display_type, cylinder.hide_render = "WIRE", True
    # The viewport's own Cycles and EEVEE previews do not heed hide_render.
    for ray in ("camera", "diffuse", "glossy", "transmission", "volume_scatter", "shadow"):
        setattr(cylinder, f"visible_{ray}", False)
    for name, value in (("radius", radius), ("height", height)):
        tip = f"The cylinder's {name}, before the object's own scale"
        add_field(cylinder, name, value, tip, min=0.0, subtype="DISTANCE")
    # The fields drive the delta scale, which leaves the scale itself free for S and for keys.
    inputs = {name: value_of(cylinder, f'["{name}"]') for name in ("radius", "height")}
    for index, expression in enumerate(("radius", "radius", "height/2")):
        drive(cylinder, "delta_scale", index, expression, inputs)
    put_in_scene([cylinder], Role.CYLINDER)
    return cylinder


def _unit_points() -> Array:
    angles = np.tile(np.arange(_SIDES) * math.tau / _SIDES, 2)
    return np.array([np.cos(angles), np.sin(angles), np.repeat([-1, 1], _SIDES)]).T


def _leader(around: Object) -> tuple[Object, str]:
    rig = character_of(around)
    # A prop that merely hangs from a bone leads its own cylinder.
    hips = hips_of(rig) if rig.type == "ARMATURE" and not around.parent_bone else None
    return (rig, hips.name) if hips else (around, "")


def _anchor(around: Object, depsgraph: Depsgraph) -> Array:
    leader, bone = _leader(around)
    posed: Any = leader.evaluated_get(depsgraph)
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
            f'"{around.name}" has no mesh, or an empty one, to fit a cylinder around: '
            "make the character active and use Add Cylinder"
        )
    points = np.concatenate(clouds)
    if not np.isfinite(points).all():
        raise ShieldCastError(f'"{around.name}" has NaN or infinite points: repair its mesh')
    return points
