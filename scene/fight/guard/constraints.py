"""Add and remove guard constraints, which pull a shield or a bone off its animation for a while.

Each constraint follows a hidden helper object, and all the keys are on that helper. The artist's
keys are never touched, so removing the constraint and the helper leaves no trace.
"""

from collections.abc import Container, Mapping
from typing import Any, NamedTuple

import numpy as np
from bpy.types import Object, PoseBone

from ....solvers.checks import Array
from ....solvers.guard.figures import Rigid
from ....solvers.guard.keys import build_slide_curves, build_switch_keys
from ....solvers.guard.parries import Shield
from ....solvers.orientation import make_continuous
from ....solvers.polish.tracks import Track
from ....solvers.quaternions import compose, decompose
from ....solvers.vectors import widen_flags
from ...common.animation import (
    CONSTANT,
    ConstraintKind,
    constrain,
    drive,
    make_property_input,
    remove_constraints_to,
    write_keys,
)
from ...common.data import batch_discards
from ...common.guard_constraints import (
    AWAY,
    INFLUENCE,
    WHILE_AWAY,
    drive_by_guard,
    take_hold_for_good,
)
from ...common.helpers import discard_with_data, get_helpers, hold_helpers, new_helper
from ...common.metadata import METADATA_KEY, Role, find_local_objects, update_metadata
from ...common.owned_constraints import own_constraint

_FADED = f"{AWAY}*{INFLUENCE}"
_JUST_AFTER = 0.05
"""In frames."""
_CYLINDRICAL = ("heading", "reach", "rise")
"""A helper's custom properties for a shield's angle, radius and height on its volume."""
_GRIP_STRENGTH = f"max(5*{INFLUENCE}-4,0)"
"""Toward full Influence, a shield goes with its hand. Below that it stays on its volume."""


class Slide(NamedTuple):
    """The motion that a guard is to give a shield."""

    shield: Object
    own: Shield
    """The shield as the artist animated it."""
    guarded: Rigid
    """Its pose in the world on each frame, with the guard on."""


def build_settling_keys(frames: Array, is_away: Array) -> tuple[Array, Array]:
    """Return switch keys that stay on for the last frame on which a bone is settled.

    A constraint with less than full influence would pull a settled bone further on that frame.
    """
    times, values = build_switch_keys(frames, is_away)
    return times + _JUST_AFTER * ((values == 0) & (times > frames[0])), values


def add_bone_constraint(
    guard: Object, bone: PoseBone, frames: Array, track: Track, is_faded: bool
) -> Object:
    """Add a constraint that adds the track's offsets to the bone's channels; return its helper.

    With `is_faded`, the guard's Influence weakens it, and otherwise only switches it off.
    """
    build_keys = build_switch_keys if is_faded else build_settling_keys
    helper = _add_helper(guard, bone, *build_keys(frames, track.away))
    _key_matrices(helper, frames, track)
    influence = _FADED if is_faded else WHILE_AWAY
    settings = {"mix_mode": "AFTER_SPLIT", "owner_space": "LOCAL"}
    _add_constraint(guard, bone, helper, "COPY_TRANSFORMS", influence, **settings)
    return helper


def add_shield_constraints(
    guard: Object, shield: Object, frames: Array, track: Track, animated: Array, centres: Array
) -> Object:
    """Add the constraints that move a shield along a track, and return their helper.

    `animated` and `centres` are the (F, 3) paths of the shield with no guard, and of its volume.
    At part of the guard's influence, the shield goes part of the way around the volume, and not
    across it. So the helper's location is driven by the influence, and is copied in full.
    """
    locations, rotations, _ = decompose(track.matrices)
    is_keyed = widen_flags(track.away)
    helper = _add_helper(guard, shield, *build_switch_keys(frames, track.away))
    _key_rotations(helper, frames, rotations, is_keyed)
    _add_constraint(guard, shield, helper, "COPY_ROTATION", _FADED)

    write_keys(helper, "delta_location", frames[is_keyed], centres[is_keyed])
    curves = build_slide_curves(animated - centres, locations - centres)
    inputs = {INFLUENCE: make_property_input(guard, f'["{INFLUENCE}"]')}
    for index, coordinate in enumerate(_CYLINDRICAL):
        for name, curve in (
            (coordinate, curves.coordinates),
            (f"{coordinate}_shift", curves.shifts),
        ):
            helper[name] = 0.0
            write_keys(helper, f'["{name}"]', frames[is_keyed], curve[is_keyed, index])
            inputs[name] = make_property_input(helper, f'["{name}"]')

    # Each coordinate gives back the part of its shift that the influence leaves out.
    angle, radius, height = [f"({name}-(1-{INFLUENCE})*{name}_shift)" for name in _CYLINDRICAL]
    drive(helper, "location", 0, f"{radius}*cos{angle}", inputs)
    drive(helper, "location", 1, f"{radius}*sin{angle}", inputs)
    drive(helper, "location", 2, height, inputs)
    _add_constraint(guard, shield, helper, "COPY_LOCATION", WHILE_AWAY)
    return helper


def add_grip(guard: Object, helper: Object, hand: PoseBone, frames: Array, track: Track) -> None:
    """Have a shield's helper go with a hand, wherever the animator keys that.

    The track is the shield's pose in the space of the hand.
    """
    grip = new_helper(f"Grip {hand.name}", None)
    hold_helpers(helper, [grip])
    _key_matrices(grip, frames, track)
    rig: Any = hand.id_data
    constrain(grip, "COPY_TRANSFORMS", rig, subtarget=hand.name, mix_mode="BEFORE_FULL")
    # Keys cannot undo the shear of an unevenly scaled rig, which would tilt the shield.
    axes = track.matrices[:, :3, :3]
    shear = np.abs(compose(*decompose(track.matrices))[:, :3, :3] - axes).max()
    kind = "COPY_LOCATION" if shear > 5e-3 * np.abs(axes).max() else "COPY_TRANSFORMS"
    path = constrain(helper, kind, grip).path_from_id("influence")
    drive(
        helper,
        path,
        -1,
        _GRIP_STRENGTH,
        {INFLUENCE: make_property_input(guard, f'["{INFLUENCE}"]')},
    )


def pin_bones(rig: Object, frames: Array, tracks: Mapping[str, Track]) -> list[Object]:
    """Put bones at whole poses in the rig's space, to measure the rest. Return the helpers."""
    helpers = []
    for name, track in tracks.items():
        helper = new_helper(f"Pin {name}", None)
        _key_matrices(helper, frames, track)
        constrain(rig.pose.bones[name], "COPY_TRANSFORMS", helper, owner_space="POSE")
        helpers.append(helper)
    return helpers


def remove_guard_helpers(helpers: list[Object]) -> None:
    """Delete `helpers`, with the constraints that follow them."""
    take_hold_for_good(helpers)
    remove_constraints_to(helpers)
    grips = [grip for helper in helpers for grip in get_helpers(helper)]
    with batch_discards():
        discard_with_data([*helpers, *grips])


def release_deleted_guards() -> None:
    """Remove the constraints of guards that the artist has deleted, ahead of the next Update."""
    guards = _find_helpers_guards()
    orphans = [helper for helper, guard in guards.items() if not guard or not guard.users_scene]
    take_hold_for_good(orphans)
    remove_constraints_to(orphans)


def release_guards_but(kept: Container[Any]) -> None:
    """Give the artist's constraints back that the last solve's guards muted, but for some."""
    take_hold_for_good(
        helper for helper, guard in _find_helpers_guards().items() if guard not in kept
    )


def _find_helpers_guards() -> dict[Object, Object | None]:
    """Return the helpers of the last solve's guards, each with its guard if that still exists."""
    guards = {}
    for fight in find_local_objects(Role.FIGHT):
        for helper in get_helpers(fight):
            if "guard" in helper[METADATA_KEY]:
                guards[helper] = helper[METADATA_KEY]["guard"]
    return guards


def _add_helper(guard: Object, holder: Object | PoseBone, frames: Array, away: Array) -> Object:
    """Return a new helper, with stepped keys that say when it is away."""
    helper = new_helper(f"Guard {holder.name}", None, Role.LAYER)
    update_metadata(helper, guard=guard)
    helper[AWAY] = 0.0
    write_keys(helper, f'["{AWAY}"]', frames, away, CONSTANT)
    return helper


def _key_matrices(helper: Object, frames: Array, track: Track) -> None:
    """Key a track on a helper, around the frames on which it is away."""
    locations, rotations, scales = decompose(track.matrices)
    is_keyed = widen_flags(track.away)
    _key_rotations(helper, frames, rotations, is_keyed)
    for path, values, default in (("location", locations, 0), ("scale", scales, 1)):
        if np.abs(values - default).max() > 1e-5:
            write_keys(helper, path, frames[is_keyed], values[is_keyed])


def _key_rotations(helper: Object, frames: Array, rotations: Array, is_keyed: Array) -> None:
    helper.rotation_mode = "QUATERNION"
    continuous = make_continuous(rotations)
    write_keys(helper, "rotation_quaternion", frames[is_keyed], continuous[is_keyed])


def _add_constraint(
    guard: Object,
    holder: Object | PoseBone,
    helper: Object,
    kind: ConstraintKind,
    influence_expression: str,
    **settings: Any,
) -> None:
    """Have `holder` follow `helper`, with a driver on the constraint's influence."""
    constraint = constrain(holder, kind, helper, **settings)
    constraint.name = f"Shield Cast Guard {kind.removeprefix('COPY_').title()}"
    owner: Any = holder.id_data
    drive_by_guard(helper, owner, constraint.path_from_id("influence"), influence_expression)
    own_constraint(holder, constraint, guard)
