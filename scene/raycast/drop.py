"""Dropping objects onto the evaluated meshes below them."""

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
from ...solvers.sweep.landing import Shell, touches
from ...solvers.vectors import frame_around, unit
from ..common.animation import animated_paths
from ..common.arrays import as_array, column, transform_points, triple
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
from ..common.metadata import role_of
from ..common.options import distance, option, with_options
from ..common.values import Outcome
from ..common.visibility import holders
from .meshes import Snapshot, read_positions

# As shares of a shape's size.
_NARROWER = 2e-5
"""A shape slides past one that stands flush beside it."""
_TOUCHING = 1e-4

_TRIAL = np.array([0.3, 0.5, 0.7])
"""A move that shows whether constraints hold an object."""


@with_options
def drop_to_surface(
    objects: Objects,
    *,
    direction: ArrayLike = option((0, 0, -1), "Direction", "The way to move", subtype="XYZ"),
    by: str = option(LandBy.LOWEST, "Land By", "The part of each object that touches the surface"),
    offset: float = distance("Offset", "Stop this far above the surface"),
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
    mover_of = _families(objects)
    held = _held_in_place(deduplicate(mover_of.values()))
    mover_of = {part: mover for part, mover in mover_of.items() if mover not in held}
    to_fall = np.eye(4)
    to_fall[:3, :3] = frame_around(-down)
    shapes = _shapes(mover_of, to_fall)

    moves = {}
    stranded = []
    with Snapshot(bpy.context.evaluated_depsgraph_get(), None) as snapshot:
        scenery = [index for index, owner in enumerate(snapshot.owners) if owner not in mover_of]
        ground = _Ground(snapshot, scenery, to_fall, len(shapes))
        for obj in sorted(shapes, key=lambda obj: shapes[obj].points[:, 2].min()):
            move = _landing(obj, shapes[obj], ground, to_fall, by, offset, align)
            if move is None:
                stranded.append(obj.name)
            else:
                moves[obj] = move
                shapes[obj] = Shell(
                    transform_points(move, shapes[obj].points), shapes[obj].triangles
                )
            if not role_of(obj):
                ground.add(shapes[obj])
    for obj, move in moves.items():
        _move_in_world(obj, to_fall.T @ move @ to_fall, turn=align)
    bpy.context.view_layer.update()

    remarks = (
        (rpt_("Nothing is below {}: left in place"), stranded),
        (rpt_("Keys, drivers or constraints hold {}: left in place"), [obj.name for obj in held]),
        (
            rpt_("{} has NaN or infinite vertices, whose faces were passed over"),
            sorted(ground.broken),
        ),
    )
    warnings = (template.format(format_names(names, 20)) for template, names in remarks if names)
    return Outcome.of(rpt_("Dropped {}"), moves, "object").warned(*warnings)


def _families(objects: Objects) -> dict[Object, Object]:
    """For each object that will move, the one of `objects` that carries it."""
    chosen = dict.fromkeys(as_objects(objects))
    if not chosen:
        raise ShieldCastError(n_("There is nothing to drop: select some objects"))
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for obj in chosen:
        require_editable(obj)
        require_finite(obj, as_array([get_evaluated(obj, depsgraph).matrix_world]))
    movers = {obj: obj for obj in chosen if chosen.keys().isdisjoint(holders(obj))}
    mover_of = dict(movers)
    for obj in bpy.context.scene.objects:
        if carrier := next((holder for holder in holders(obj) if holder in movers), None):
            mover_of[obj] = carrier
    return mover_of


def _shapes(mover_of: dict[Object, Object], to_fall: Array) -> dict[Object, Shell]:
    """Each mover with all that it carries, as one shell. One with no mesh is its origin."""
    parts = [obj for obj, mover in mover_of.items() if obj == mover or obj.visible_get()]
    shells: dict[Object, list[Shell]] = {mover: [] for mover in mover_of.values()}
    with Snapshot(bpy.context.evaluated_depsgraph_get(), parts, loose=True) as snapshot:
        for instance, owner in enumerate(snapshot.owners):
            shell = _shell_of(snapshot, instance, to_fall)
            require_finite(owner, shell.points)
            shells[mover_of[owner]].append(shell)
    return {obj: _joined(own) if own else _origin(obj, to_fall) for obj, own in shells.items()}


def _shell_of(snapshot: Snapshot, instance: int, to_fall: Array) -> Shell:
    data = snapshot.data_of(instance)
    triangles = snapshot.mesh_of(instance).triangles if data.polygons else np.empty((0, 3), int)
    with np.errstate(invalid="ignore"):
        points = transform_points(
            to_fall @ snapshot.instances.matrices[instance], read_positions(data)
        )
    return Shell(points, triangles)


def _joined(shells: list[Shell]) -> Shell:
    firsts = np.cumsum([0, *(len(shell.points) for shell in shells[:-1])])
    triangles = [shell.triangles + first for shell, first in zip(shells, firsts, strict=True)]
    return Shell(np.concatenate([shell.points for shell in shells]), np.concatenate(triangles))


def _origin(obj: Object, to_fall: Array) -> Shell:
    return Shell(
        transform_points(to_fall, np.array([obj.matrix_world.translation])), np.empty((0, 3), int)
    )


class _Ground:
    """What can be landed on, seen along the fall: first the scenery, then all that has landed."""

    def __init__(self, snapshot: Snapshot, scenery: list[int], to_fall: Array, movers: int) -> None:
        self._snapshot = snapshot
        self._scenery = scenery
        self._to_fall = to_fall
        self._shells: dict[int, Shell] = {}
        self.broken: set[str] = set()
        self._boxes = np.full((len(scenery) + movers, 2, 3), np.nan)
        boxes = transform_boxes(to_fall, snapshot.instances.boxes[..., scenery])
        self._boxes[: len(scenery)] = boxes.transpose(2, 0, 1)
        self._count = len(scenery)

    def add(self, shell: Shell) -> None:
        self._shells[self._count] = shell
        self._boxes[self._count] = shell.points.min(axis=0), shell.points.max(axis=0)
        self._count += 1

    def fall_of(self, shape: Shell, sunk: float) -> tuple[float, Array | None]:
        """How far `shape` falls (inf with nothing below), and the normal of the nearest face.

        It rises out of what it has sunk into, and out of a surface up to `sunk` above it.
        """
        low = shape.points.min(axis=0)
        high = shape.points.max(axis=0)
        middle = (low + high) / 2
        narrow = Shell(
            shape.points + (middle - shape.points) * (_NARROWER, _NARROWER, 0), shape.triangles
        )
        slack = sunk + _TOUCHING * (high - low).max() + 1e-6 * (1 + np.abs(middle).max())
        boxes = self._boxes
        is_under = (boxes[:, 1, :2] >= low[:2]).all(axis=1)
        is_under &= (boxes[:, 0] <= high + UP * slack).all(axis=1)
        fall = np.inf
        face_fall = np.inf
        normal = None
        for index in sorted(
            np.flatnonzero(is_under).tolist(), key=lambda index: -boxes[index, 1, 2]
        ):
            if low[2] - boxes[index, 1, 2] > fall:
                break
            ground = self._shell(index).over(low, high)
            is_sunk = boxes[index, 1, 2] > low[2] + slack and _overlap(narrow, ground)
            if is_sunk:
                # A wall that it cuts into holds nothing up.
                ground = ground.part(np.abs(ground.normals()[:, 2]) > 1e-3)
            for found in touches(narrow, ground):
                counts = (found.falls >= -slack) | (is_sunk & (found.heights <= middle[2]))
                falls = np.where(counts, found.falls, np.inf)
                fall = min(fall, falls.min(initial=np.inf))
                if found.normals is not None and falls.min(initial=np.inf) < face_fall:
                    face_fall = falls.min()
                    normal = found.normals[falls.argmin()]
        return fall, normal

    def _shell(self, index: int) -> Shell:
        if index not in self._shells:
            instance = self._scenery[index]
            shell = _shell_of(self._snapshot, instance, self._to_fall)
            whole = np.isfinite(shell.points.sum(axis=1))
            if not whole.all():
                self.broken.add(self._snapshot.owners[instance].name)
                shell = shell.part(whole[shell.triangles].min(axis=1))
            self._shells[index] = shell
        return self._shells[index]


def _landing(
    obj: Object, shape: Shell, ground: _Ground, to_fall: Array, by: str, offset: float, align: bool
) -> Array | None:
    """(4, 4) as seen along the fall; None with nothing below."""
    if by == LandBy.ORIGIN:
        shape = _origin(obj, to_fall)
    sunk = max(-offset, 0)
    fall, normal = ground.fall_of(shape, sunk)
    move = np.eye(4)
    away = UP
    if align and normal is not None:
        away = normal * np.sign(normal[2])
        own_up = Vector(triple(to_fall[:3, :3] @ triple(column(obj.matrix_world, 2))))
        move[:3, :3] = np.array(own_up.rotation_difference(triple(away)).to_matrix())
        pivot = _origin(obj, to_fall).points[0]
        move[:3, 3] = pivot - move[:3, :3] @ pivot
        turned = Shell(transform_points(move, shape.points), shape.triangles)
        fall, _ = ground.fall_of(turned, sunk)
    if not np.isfinite(fall):
        return None
    move[:3, 3] += away * offset - UP * fall
    return move


def _overlap(one: Shell, other: Shell) -> bool:
    if not len(one.triangles):
        return False
    first, second = (
        BVHTree.FromPolygons(s.points.tolist(), s.triangles.tolist()) for s in (one, other)
    )
    return bool(first.overlap(second))


def _move_in_world(obj: Object, move: Array, *, turn: bool) -> None:
    """Apply a (4, 4) `move`; without `turn`, only its translation."""
    world, basis = as_array([obj.matrix_world, obj.matrix_basis])
    if not turn:
        obj.location += Vector(triple(np.linalg.pinv(_holder(obj, world, basis)) @ move[:3, 3]))
        return
    scale = obj.scale.copy()
    mirrored = obj.matrix_basis.is_negative
    obj.matrix_basis = Matrix((basis @ np.linalg.pinv(world) @ move @ world).tolist())
    # Setting the matrix respells the scale, and for a mirrored object the rotation with it.
    if not mirrored:
        obj.scale = scale


def _holder(obj: Object, world: Array, basis: Array) -> Array:
    """(3, 3) what its parent, or a constraint that acts as one, does to a step of its location."""
    is_constrained = any(each.type in {"CHILD_OF", "ARMATURE"} for each in obj.constraints)
    if obj.parent and obj.parent_type == "OBJECT" and not is_constrained:
        return as_array([obj.parent.matrix_world @ obj.matrix_parent_inverse])[0, :3, :3]
    if obj.parent or is_constrained:
        return world[:3, :3] @ np.linalg.pinv(basis[:3, :3])
    return np.eye(3)


def _held_in_place(objects: Sequence[Object]) -> list[Object]:
    """Those that would not stay where they are put. Constraints are found out by trying."""
    keyed = [obj for obj in objects if "location" in animated_paths(obj)]
    tried = [obj for obj in objects if (obj.constraints or obj.rigid_body) and obj not in keyed]
    if not tried:
        return keyed
    locations = [obj.location.copy() for obj in tried]
    before = as_array(obj.matrix_world for obj in tried)[:, :3, 3]
    trial = np.eye(4)
    trial[:3, 3] = _TRIAL
    for obj in tried:
        _move_in_world(obj, trial, turn=False)
    bpy.context.view_layer.update()
    went = as_array(obj.matrix_world for obj in tried)[:, :3, 3] - before
    for obj, location in zip(tried, locations, strict=True):
        obj.location = location
    bpy.context.view_layer.update()
    return [*keyed, *compress(tried, np.abs(went - _TRIAL).max(axis=1) > 0.01)]
