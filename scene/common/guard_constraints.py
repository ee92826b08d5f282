"""Find and suspend the constraints that a fight adds to the artist's shields, bones and guns.

Whatever reads or bakes the artist's own motion switches them off first. Where a bone has to let go
of what it holds on to, a driver mutes the artist's constraints on it, and that is undone too.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import bpy
from bpy.types import Constraint, FCurve, Object, PoseBone

from .animation import (
    drive,
    find_all_constraints_to,
    get_constraint_holders,
    get_drivers,
    get_playing_curves,
    make_property_input,
)
from .compat import ActionPart, get_played_part, play_part
from .depsgraph import get_depsgraph
from .metadata import METADATA_KEY, Role, get_role

INFLUENCE = "influence"
"""The guard's custom property that the artist fades it with."""
AWAY = "away"
"""A helper's custom property that is keyed to 1 while its constraint is needed, and else to 0."""
WHILE_AWAY = f"{AWAY}*({INFLUENCE}>0)"
"""The driver expression for what the guard's Influence does not fade, but only switches off."""
_OWNER = "owner"
"""A helper's custom property that points at the object whose constraints it drives."""
_THROUGH_OWNER = f'["{_OWNER}"].'
_LETS_GO = "lets_go"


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


def list_guard_constraints(holder: Object | PoseBone) -> list[Any]:
    """Return the guard constraints of an object or a bone."""
    return list(filter(_is_guard_constraint, holder.constraints[:]))


def keep_guard_constraints_last(obj: Object) -> None:
    """Move the object's guard constraints to the end of its stack, in the order that they have."""
    for constraint in list_guard_constraints(obj):
        obj.constraints.move(obj.constraints.find(constraint.name), len(obj.constraints) - 1)


@contextmanager
def suspend_guard_constraints() -> Iterator[None]:
    """Let shields, arms and guns move as the artist animated them, inside a `with`."""
    constraints: list[Any] = _gather_guard_constraints()
    suspended = {constraint for constraint in constraints if constraint.enabled}
    for constraint in suspended:
        constraint.enabled = False
    holding_on = {each.target: take_hold([each.target]) for each in constraints}
    resting = _rest_helpers(holding_on)
    try:
        yield
    finally:
        # They are looked up again: a handler may have removed one, and using that would crash.
        for constraint in _gather_guard_constraints():
            if constraint in suspended:
                constraint.enabled = True
        for helper, part in resting.items():
            with suppress(ReferenceError):
                play_part(helper.animation_data, part)
        for helper, paths in holding_on.items():
            with suppress(ReferenceError):
                let_go(helper, paths)
        get_depsgraph()


def drive_by_guard(helper: Object, owner: Object, path: str, expression: str) -> None:
    """Drive a property of a constraint from the helper's AWAY and its guard's INFLUENCE."""
    inputs = {
        AWAY: make_property_input(helper, f'["{AWAY}"]'),
        INFLUENCE: make_property_input(helper[METADATA_KEY]["guard"], f'["{INFLUENCE}"]'),
    }
    if not owner.override_library:
        drive(owner, path, -1, expression, inputs)
        return
    # An override keeps a new constraint but no new driver, so the helper holds the driver. It is
    # made on a property of the helper, and then pointed through a custom property at the owner.
    helper[_OWNER] = owner
    drive(helper, "empty_display_size", -1, expression, inputs)
    get_drivers(helper)[-1].data_path = _THROUGH_OWNER + path


def let_go(helper: Object, paths: list[str], rig: Object | None = None) -> None:
    """Mute some of a rig's constraints while the helper is away. `paths` lead to their `mute`.

    The rig has to be named only the first time.
    """
    if rig:
        helper[_LETS_GO] = rig
    for path in paths:
        drive_by_guard(helper, helper[_LETS_GO], path, WHILE_AWAY)


def take_hold(helpers: Iterable[Object]) -> list[str]:
    """Undo `let_go` for these helpers, and return the paths."""
    paths = []
    for helper in helpers:
        rig = helper.get(_LETS_GO)
        for curve in [*get_drivers(rig), *get_drivers(helper)] if rig else ():
            if curve.data_path.endswith(".mute") and _find_read_helper(curve) == helper:
                paths.append(curve.data_path.removeprefix(_THROUGH_OWNER))
                _remove_guard_driver(rig, curve)
    return paths


def find_let_go_paths(obj: Object) -> set[str]:
    """Return the paths to the `mute` of each constraint that a guard, or its bake, switches."""
    curves: list[Any] = get_drivers(obj)
    if obj.override_library and obj.pose:
        for bone in obj.pose.bones:
            for constraint in list_guard_constraints(bone):
                curves += get_drivers(constraint.target)
    curves = [c for c in curves if c.data_path.endswith(".mute") and _find_read_helper(c)]
    if obj.animation_data and obj.animation_data.nla_tracks:
        played: list[Any] = get_playing_curves(obj)
        curves += [c for c in played if c.data_path.endswith(".mute") and get_role(c.id_data)]
    return {curve.data_path.removeprefix(_THROUGH_OWNER) for curve in curves}


def remove_stray_drivers(rig: Object) -> None:
    """Remove our drivers on a rig whose guard constraints are gone, as after Bake Action."""
    holders = get_constraint_holders(rig)
    helpers_in_use = {each.target for holder in holders for each in list_guard_constraints(holder)}
    for curve in get_drivers(rig):
        helper = _find_read_helper(curve)
        if helper and helper not in helpers_in_use:
            _remove_guard_driver(rig, curve)


def _rest_helpers(helpers: Iterable[Object]) -> dict[Any, ActionPart]:
    """Take the actions off some helpers and their grips, and return them.

    Blender evaluates a constraint's target on every frame, even while the constraint is off.
    """
    parts = {}
    for helper in helpers:
        grips = helper[METADATA_KEY].get("helpers", {}).values()
        for each in filter(None, (helper, *grips)):
            animation = each.animation_data
            if animation and animation.action and not each.override_library:
                parts[each] = get_played_part(animation)
                animation.action = None
    return parts


def _find_read_helper(curve: FCurve) -> Object | None:
    """Return the helper whose AWAY a driver reads, if it is a guard's."""
    variable = curve.driver.variables.get(AWAY)
    helper: Any = variable.targets[0].id if variable else None
    return helper if get_role(helper) == Role.LAYER else None


def _remove_guard_driver(rig: Any, curve: Any) -> None:
    path, _, name = curve.data_path.removeprefix(_THROUGH_OWNER).rpartition(".")
    curve.id_data.animation_data.drivers.remove(curve)
    if name == "mute":
        # The artist may have deleted the constraint.
        with suppress(ValueError):
            rig.path_resolve(path).mute = False


def _gather_guard_constraints() -> list[Constraint]:
    return [constraint for _, constraint in find_all_constraints_to(gather_guard_helpers())]


def _is_guard_constraint(constraint: Constraint) -> bool:
    return get_role(getattr(constraint, "target", None)) == Role.LAYER
