"""Drop to Surface: move objects along a direction until they rest on the evaluated meshes.

The work is done in "fall space", which is the world rotated so that the objects fall along -Z.
`to_fall` is the (4, 4) matrix from the world to that space. A "root" is a chosen object that no
other chosen object carries. Only roots are moved, and what they carry goes along.
"""

from collections.abc import Sequence
from itertools import compress

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix, Vector
from mathutils.bvhtree import BVHTree
from numpy.typing import ArrayLike

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, as_point, require_choice
from ...solvers.orientation import UP
from ...solvers.sweep.boxes import transform_boxes
from ...solvers.sweep.ground import Ground, join_shells
from ...solvers.sweep.landing import Shell
from ...solvers.vectors import build_axes_around, transform_points, unit
from ..common.animation import find_animated_paths
from ..common.arrays import as_triple, get_matrix_column, stack_matrices
from ..common.choices import LandBy, require_size
from ..common.lookup import (
    Objects,
    as_objects,
    deduplicate,
    format_names,
    get_evaluated,
    require_editable,
    require_finite,
    rpt_,
)
from ..common.metadata import get_role
from ..common.options import distance_option, option, with_options
from ..common.values import Outcome
from ..common.visibility import list_movers
from .meshes import Snapshot, read_positions

_TEST_MOVE = np.array([0.3, 0.5, 0.7])
"""A move that shows whether constraints hold an object."""


@with_options
def drop_to_surface(
    objects: Objects,
    *,
    direction: ArrayLike = option((0, 0, -1), "Direction", "The way to move", subtype="XYZ"),
    by: str = option(LandBy.LOWEST, "Land By", "The part of each object that touches the surface"),
    offset: float = distance_option("Offset", "Stop this far above the surface"),
    align: bool = option(False, "Align to Normal", "Turn each object's Z to the normal"),
) -> Outcome:
    """Move each object along `direction` until its shape, or its ORIGIN, touches a surface.

    Children move with their parents, and an object above another lands on it once that has landed.
    """
    require_choice("by", by, list(LandBy))
    require_size("offset", offset)
    down = unit(as_point("direction", direction))
    if not down.any():
        raise ShieldCastError(n_("direction must not be zero"))
    roots = _find_roots(objects)
    held = _find_held_in_place(deduplicate(roots.values()))
    roots = {part: root for part, root in roots.items() if root not in held}
    to_fall = np.eye(4)
    to_fall[:3, :3] = build_axes_around(-down)
    shapes = _read_falling_shapes(roots, to_fall)

    moves = {}
    stranded_names = []
    broken_names: set[str] = set()
    with Snapshot(bpy.context.evaluated_depsgraph_get(), None) as snapshot:
        scenery = [index for index, owner in enumerate(snapshot.owners) if owner not in roots]
        ground = _build_ground(snapshot, scenery, to_fall, len(shapes), broken_names)
        lowest_first = sorted(shapes, key=lambda obj: shapes[obj].points[:, 2].min())
        for obj in lowest_first:
            shape = shapes[obj]
            move = _solve_landing(obj, shape, ground, to_fall, by, offset, align)
            if move is None:
                stranded_names.append(obj.name)
            else:
                moves[obj] = move
                shape = Shell(transform_points(move, shape.points), shape.triangles)
            # Nothing lands on Shield Cast's own objects.
            if not get_role(obj):
                ground.add(shape)
    for obj, move in moves.items():
        _move_in_world(obj, to_fall.T @ move @ to_fall, rotate=align)
    bpy.context.view_layer.update()

    warnings = _format_warnings(stranded_names, [obj.name for obj in held], sorted(broken_names))
    return Outcome.of(rpt_("Dropped {}"), moves, "object").with_warnings(*warnings)


def _format_warnings(stranded: list[str], held: list[str], broken: list[str]) -> list[str]:
    templates = (
        (rpt_("Nothing is below {}: left in place"), stranded),
        (rpt_("Keys, drivers or constraints hold {}: left in place"), held),
        (rpt_("{} has NaN or infinite vertices, whose faces were passed over"), broken),
    )
    return [template.format(format_names(names, 20)) for template, names in templates if names]


def _find_roots(objects: Objects) -> dict[Object, Object]:
    """Map each object that will move to the one of `objects` that carries it."""
    chosen = dict.fromkeys(as_objects(objects))
    if not chosen:
        raise ShieldCastError(n_("There is nothing to drop: select some objects"))
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for obj in chosen:
        require_editable(obj)
        require_finite(obj, stack_matrices([get_evaluated(obj, depsgraph).matrix_world]))
    topmost = {obj: obj for obj in chosen if chosen.keys().isdisjoint(list_movers(obj))}
    roots = dict(topmost)
    for obj in bpy.context.scene.objects:
        for holder in list_movers(obj):
            if holder in topmost:
                roots[obj] = holder
                break
    return roots


def _find_held_in_place(objects: Sequence[Object]) -> list[Object]:
    """Return the objects that would not stay where they are put."""
    keyed = [obj for obj in objects if "location" in find_animated_paths(obj)]
    tested = [obj for obj in objects if (obj.constraints or obj.rigid_body) and obj not in keyed]
    if not tested:
        return keyed
    # What constraints do is found out by moving the objects, and moving them back.
    locations = [obj.location.copy() for obj in tested]
    before = stack_matrices(obj.matrix_world for obj in tested)[:, :3, 3]
    test_move = np.eye(4)
    test_move[:3, 3] = _TEST_MOVE
    for obj in tested:
        _move_in_world(obj, test_move, rotate=False)
    bpy.context.view_layer.update()
    after = stack_matrices(obj.matrix_world for obj in tested)[:, :3, 3]
    for obj, location in zip(tested, locations, strict=True):
        obj.location = location
    bpy.context.view_layer.update()
    is_held = np.abs(after - before - _TEST_MOVE).max(axis=1) > 0.01
    return [*keyed, *compress(tested, is_held)]


def _read_falling_shapes(roots: dict[Object, Object], to_fall: Array) -> dict[Object, Shell]:
    """Return each root with all that it carries as one shell. One with no mesh is its origin."""
    parts = [obj for obj, root in roots.items() if obj == root or obj.visible_get()]
    shells_by_root: dict[Object, list[Shell]] = {root: [] for root in roots.values()}
    with Snapshot(bpy.context.evaluated_depsgraph_get(), parts, loose=True) as snapshot:
        for instance, owner in enumerate(snapshot.owners):
            shell = _read_shell(snapshot, instance, to_fall)
            require_finite(owner, shell.points)
            shells_by_root[roots[owner]].append(shell)
    shapes = {}
    for root, shells in shells_by_root.items():
        shapes[root] = join_shells(shells) if shells else _read_origin(root, to_fall)
    return shapes


def _read_shell(snapshot: Snapshot, instance: int, to_fall: Array) -> Shell:
    """Return an instance's mesh in fall space."""
    data = snapshot.get_evaluated_mesh(instance)
    triangles = (
        snapshot.read_mesh_arrays(instance).triangles if data.polygons else np.empty((0, 3), int)
    )
    with np.errstate(invalid="ignore"):
        matrix = to_fall @ snapshot.instances.matrices[instance]
        points = transform_points(matrix, read_positions(data))
    return Shell(points, triangles)


def _read_origin(obj: Object, to_fall: Array) -> Shell:
    """Return an object's origin in fall space, as a shell of one point."""
    points = transform_points(to_fall, np.array([obj.matrix_world.translation]))
    return Shell(points, np.empty((0, 3), int))


def _build_ground(
    snapshot: Snapshot,
    scenery: list[int],
    to_fall: Array,
    falling_count: int,
    broken_names: set[str],
) -> Ground:
    """Return the instances `scenery` as ground in fall space.

    As it is read, the names of objects with NaN or infinite vertices are added to `broken_names`.
    """

    def read_scenery(index: int) -> Shell:
        instance = scenery[index]
        shell = _read_shell(snapshot, instance, to_fall)
        is_finite = np.isfinite(shell.points.sum(axis=1))
        if is_finite.all():
            return shell
        broken_names.add(snapshot.owners[instance].name)
        return shell.select_triangles(is_finite[shell.triangles].all(axis=1))

    boxes = transform_boxes(to_fall, snapshot.instances.boxes[..., scenery])
    return Ground(boxes.transpose(2, 0, 1), falling_count, read_scenery, _is_overlapping)


def _is_overlapping(one: Shell, other: Shell) -> bool:
    if not len(one.triangles):
        return False
    tree = BVHTree.FromPolygons(one.points.tolist(), one.triangles.tolist())
    other_tree = BVHTree.FromPolygons(other.points.tolist(), other.triangles.tolist())
    return bool(tree.overlap(other_tree))


def _solve_landing(
    obj: Object, shape: Shell, ground: Ground, to_fall: Array, by: str, offset: float, align: bool
) -> Array | None:
    """Return the (4, 4) move in fall space that lands an object, or None with nothing below."""
    if by == LandBy.ORIGIN:
        shape = _read_origin(obj, to_fall)
    sink_depth = max(-offset, 0)
    fall, normal = ground.measure_fall(shape, sink_depth)
    move = np.eye(4)
    surface_up = UP
    if align and normal is not None:
        surface_up = normal * np.sign(normal[2])
        object_up = Vector(
            as_triple(to_fall[:3, :3] @ as_triple(get_matrix_column(obj.matrix_world, 2)))
        )
        move[:3, :3] = np.array(object_up.rotation_difference(as_triple(surface_up)).to_matrix())
        pivot = _read_origin(obj, to_fall).points[0]
        move[:3, 3] = pivot - move[:3, :3] @ pivot
        rotated = Shell(transform_points(move, shape.points), shape.triangles)
        fall, _ = ground.measure_fall(rotated, sink_depth)
    if not np.isfinite(fall):
        return None
    move[:3, 3] += surface_up * offset - UP * fall
    return move


def _move_in_world(obj: Object, move: Array, *, rotate: bool) -> None:
    """Apply a (4, 4) `move` in the world; without `rotate`, apply only its translation."""
    world, basis = stack_matrices([obj.matrix_world, obj.matrix_basis])
    if not rotate:
        from_world = np.linalg.pinv(_find_parent_matrix(obj, world, basis))
        obj.location += Vector(as_triple(from_world @ move[:3, 3]))
        return
    scale = obj.scale.copy()
    is_mirrored = obj.matrix_basis.is_negative
    obj.matrix_basis = Matrix((basis @ np.linalg.pinv(world) @ move @ world).tolist())
    # Setting the matrix rewrites the scale, and for a mirrored object the rotation with it.
    if not is_mirrored:
        obj.scale = scale


def _find_parent_matrix(obj: Object, world: Array, basis: Array) -> Array:
    """Return the (3, 3) matrix that takes a change of an object's location to the world.

    That is the work of its parent, or of a constraint that acts as one.
    """
    constraint_types = {constraint.type for constraint in obj.constraints}
    is_constrained = not constraint_types.isdisjoint({"CHILD_OF", "ARMATURE"})
    if obj.parent and obj.parent_type == "OBJECT" and not is_constrained:
        return stack_matrices([obj.parent.matrix_world @ obj.matrix_parent_inverse])[0, :3, :3]
    if obj.parent or is_constrained:
        return world[:3, :3] @ np.linalg.pinv(basis[:3, :3])
    return np.eye(3)
