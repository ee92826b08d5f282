"""Moving an object in the world through its own channels, whatever it hangs from."""

from collections.abc import Sequence
from itertools import compress

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix, Vector

from ...solvers.checks import Array
from .arrays import as_array, triple
from .keys import animated_paths

_TRIAL = np.array([0.3, 0.5, 0.7])


def move_in_world(obj: Object, move: Array, *, turn: bool) -> None:
    """Apply a (4, 4) `move`; without `turn`, only its translation."""
    world, basis = as_array([obj.matrix_world, obj.matrix_basis])
    if not turn:
        obj.location += Vector(triple(np.linalg.pinv(_holder(obj, world, basis)) @ move[:3, 3]))
        return
    scale, mirrored = obj.scale.copy(), obj.matrix_basis.is_negative
    obj.matrix_basis = Matrix((basis @ np.linalg.pinv(world) @ move @ world).tolist())
    # Setting the matrix respells the scale, and for a mirrored object the rotation with it.
    if not mirrored:
        obj.scale = scale


def _holder(obj: Object, world: Array, basis: Array) -> Array:
    """(3, 3) what its parent, or a constraint that acts as one, does to a step of its location."""
    if any(constraint.type in {"CHILD_OF", "ARMATURE"} for constraint in obj.constraints):
        return world[:3, :3] @ np.linalg.pinv(basis[:3, :3])
    if obj.parent and obj.parent_type == "OBJECT":
        return as_array([obj.parent.matrix_world @ obj.matrix_parent_inverse])[0, :3, :3]
    return world[:3, :3] @ np.linalg.pinv(basis[:3, :3]) if obj.parent else np.eye(3)


def lock_in_place(obj: Object) -> None:
    """For an object whose nodes work in the world's space."""
    for lock in ("lock_location", "lock_rotation", "lock_scale"):
        setattr(obj, lock, (True, True, True))


def held_in_place(objects: Sequence[Object]) -> list[Object]:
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
        move_in_world(obj, trial, turn=False)
    bpy.context.view_layer.update()
    went = as_array(obj.matrix_world for obj in tried)[:, :3, 3] - before
    for obj, location in zip(tried, locations, strict=True):
        obj.location = location
    bpy.context.view_layer.update()
    return [*keyed, *compress(tried, np.abs(went - _TRIAL).max(axis=1) > 0.01)]
