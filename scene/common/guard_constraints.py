"""The constraints that a fight lays over the artist's shields, bones and guns.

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
    """The helpers that pull the scene's shields, bones and guns."""
    holders = (
        h
        for obj in bpy.context.scene.objects
        if not obj.library
        for h in get_constraint_holders(obj)
    )
    targets = (getattr(c, "target", None) for holder in holders for c in holder.constraints)
    return [
        obj
        for obj in dict.fromkeys(targets)
        if obj and get_role(obj) == Role.LAYER and not obj.library
    ]


def keep_guard_constraints_last(obj: Object) -> None:
    for constraint in list(filter(_is_layer, obj.constraints)):
        obj.constraints.move(obj.constraints.find(constraint.name), len(obj.constraints) - 1)


@contextmanager
def suspend_guard_constraints() -> Iterator[None]:
    """Meanwhile, shields, arms and guns move as the artist has them."""
    layers = gather_guard_helpers()
    enabled = {
        constraint for _, constraint in find_all_constraints_to(layers) if constraint.enabled
    }
    for constraint in enabled:
        constraint.enabled = False
    try:
        yield
    finally:
        # They are looked up again: a handler may have removed one, and using that would crash.
        for _, constraint in find_all_constraints_to(gather_guard_helpers()):
            if constraint in enabled:
                constraint.enabled = True
        get_depsgraph()


def _is_layer(constraint: Constraint) -> bool:
    return get_role(getattr(constraint, "target", None)) == Role.LAYER
