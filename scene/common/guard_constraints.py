"""Find and suspend the constraints that a fight adds to the artist's shields, bones and guns.

Whatever reads or bakes the artist's own motion switches them off first.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
from bpy.types import Constraint, Object

from .animation import find_all_constraints_to, get_constraint_holders
from .depsgraph import get_depsgraph
from .metadata import Role, get_role


def gather_guard_helpers() -> list[Object]:
    """Return the helpers that the scene's guard constraints have as targets, unless linked."""
    targets = []
    for obj in bpy.context.scene.objects:
        # Most of a large set is plain props, which have no constraint.
        if not (obj.constraints or obj.pose) or obj.library:
            continue
        for holder in get_constraint_holders(obj):
            for constraint in holder.constraints[:]:
                targets.append(getattr(constraint, "target", None))
    return [
        target
        for target in dict.fromkeys(targets)
        if get_role(target) == Role.LAYER and not target.library
    ]


def keep_guard_constraints_last(obj: Object) -> None:
    """Move the object's guard constraints to the end of its stack, in the order that they have."""
    for constraint in list(filter(_is_guard_constraint, obj.constraints)):
        obj.constraints.move(obj.constraints.find(constraint.name), len(obj.constraints) - 1)


@contextmanager
def suspend_guard_constraints() -> Iterator[None]:
    """Let shields, arms and guns move as the artist animated them, inside a `with`."""
    suspended = {constraint for constraint in _gather_guard_constraints() if constraint.enabled}
    for constraint in suspended:
        constraint.enabled = False
    try:
        yield
    finally:
        # They are looked up again: a handler may have removed one, and using that would crash.
        for constraint in _gather_guard_constraints():
            if constraint in suspended:
                constraint.enabled = True
        get_depsgraph()


def _gather_guard_constraints() -> list[Constraint]:
    return [constraint for _, constraint in find_all_constraints_to(gather_guard_helpers())]


def _is_guard_constraint(constraint: Constraint) -> bool:
    return get_role(getattr(constraint, "target", None)) == Role.LAYER
