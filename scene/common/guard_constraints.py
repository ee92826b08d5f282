"""Find and suspend the constraints that a fight adds to the artist's shields, bones and guns.

Whatever reads or bakes the artist's own motion switches them off first. Where a bone has to let go
of what it holds on to, a driver switches off the artist's constraints on it, and that is undone
too. A switch is a constraint's `mute`, or its `influence` if the artist animates the mute.
"""

from collections.abc import Iterable, Iterator, Mapping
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
_UNLESS_AWAY = f"*(1-{WHILE_AWAY})"
"""The end of the expression that switches an influence off. The artist's value comes before it."""

Switches = Mapping[str, float]
"""The artist's own value for each of some switches, by its data path."""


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
        for helper, switches in holding_on.items():
            with suppress(ReferenceError):
                let_go(helper, switches)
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


def let_go(helper: Object, switches: Switches, rig: Object | None = None) -> None:
    """Switch some of a rig's constraints off while the helper is away.

    The rig has to be named only the first time.
    """
    if rig:
        helper[_LETS_GO] = rig
    for path, value in switches.items():
        expression = WHILE_AWAY if is_mute_path(path) else f"{value:.9f}{_UNLESS_AWAY}"
        drive_by_guard(helper, helper[_LETS_GO], path, expression)


def take_hold(helpers: Iterable[Object]) -> Switches:
    """Undo `let_go` for these helpers, and return the switches."""
    switches = {}
    for helper in helpers:
        rig = helper.get(_LETS_GO)
        for curve in [*get_drivers(rig), *get_drivers(helper)] if rig else ():
            switch = _read_driven_switch(curve)
            if switch and _find_read_helper(curve) == helper:
                switches |= switch
                _remove_guard_driver(rig, curve)
    return switches


def take_hold_for_good(helpers: Iterable[Object]) -> None:
    """Undo `let_go` for helpers that are about to go, on duplicates of their rigs too."""
    letting_go = {helper for helper in helpers if _LETS_GO in helper}
    take_hold(letting_go)
    for rig in {holder.id_data for holder, _ in find_all_constraints_to(letting_go)}:
        for curve in get_drivers(rig):
            if _read_driven_switch(curve) and _find_read_helper(curve) in letting_go:
                _remove_guard_driver(rig, curve)


def is_mute_path(path: str) -> bool:
    """Return whether a switch is a constraint's mute, and not its influence."""
    return path.endswith(".mute")


def find_switches(obj: Object) -> Switches:
    """Return the switches that a guard, or its bake, has taken over."""
    switches = {}
    if obj.animation_data and obj.animation_data.nla_tracks:
        played: list[Any] = get_playing_curves(obj)
        baked = [each for each in played if each.data_path.endswith((".mute", ".influence"))]
        switches |= read_baked_switches(each for each in baked if get_role(each.id_data))
    drivers: list[Any] = get_drivers(obj)
    if obj.override_library and obj.pose:
        for bone in obj.pose.bones:
            for constraint in list_guard_constraints(bone):
                drivers += get_drivers(constraint.target)
    for curve in drivers:
        switches |= _read_driven_switch(curve)
    return switches


def read_baked_switches(curves: Iterable[FCurve]) -> Switches:
    """Return the switches among the F-curves of a baked guard."""
    switches = {}
    for curve in curves:
        if is_mute_path(curve.data_path):
            switches[curve.data_path] = 0.0
        elif curve.data_path.endswith(".influence"):
            switches[curve.data_path] = max((key.co.y for key in curve.keyframe_points), default=1)
    return switches


def set_switches(rig: Object, switches: Switches) -> None:
    """Give some switches the artist's own values again."""
    for path, value in switches.items():
        holder_path, _, name = path.rpartition(".")
        # The artist may have deleted the constraint.
        with suppress(ValueError):
            setattr(rig.path_resolve(holder_path), name, bool(value) if name == "mute" else value)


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


def _read_driven_switch(curve: Any) -> Switches:
    """Return the switch that a driver works for a guard, or nothing."""
    is_switch = is_mute_path(curve.data_path) or curve.driver.expression.endswith(_UNLESS_AWAY)
    if not is_switch or not _find_read_helper(curve):
        return {}
    value = 0.0
    with suppress(ValueError):
        value = float(curve.driver.expression.removesuffix(_UNLESS_AWAY))
    return {curve.data_path.removeprefix(_THROUGH_OWNER): value}


def _remove_guard_driver(rig: Any, curve: Any) -> None:
    switch = _read_driven_switch(curve)
    curve.id_data.animation_data.drivers.remove(curve)
    set_switches(rig, switch)


def _gather_guard_constraints() -> list[Constraint]:
    return [constraint for _, constraint in find_all_constraints_to(gather_guard_helpers())]


def _is_guard_constraint(constraint: Constraint) -> bool:
    return get_role(getattr(constraint, "target", None)) == Role.LAYER
