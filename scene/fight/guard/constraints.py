"""Add and remove guard constraints, which pull a shield or a bone off its animation for a while.

Each constraint follows a hidden helper object, and all the keys are on that helper. The artist's
keys are never touched, so removing the constraint and the helper leaves no trace.
"""

from typing import Any, NamedTuple

import numpy as np
from bpy.types import Object, PoseBone

from ....solvers.checks import Array
from ....solvers.guard.figures import Rigid
from ....solvers.guard.keys import build_slide_curves, build_switch_keys, mark_slid_frames
from ....solvers.guard.parries import Shield
from ....solvers.orientation import make_continuous
from ....solvers.quaternions import decompose
from ....solvers.vectors import widen_flags
from ...common.animation import (
    CONSTANT,
    ConstraintKind,
    constrain,
    drive,
    get_drivers,
    make_property_input,
    remove_constraints_to,
    write_keys,
)
from ...common.helpers import discard_with_data, get_helpers, new_helper
from ...common.metadata import METADATA_KEY, Role, find_local_objects, update_metadata
from ...common.owned_constraints import own_constraint
from .bones import BoneConstraint

INFLUENCE = "influence"
"""The guard's custom property that the artist fades it with."""
_AWAY = "away"
"""A helper's custom property that is keyed to 1 while its constraint is needed, and else to 0."""
_CYLINDRICAL = ("heading", "reach", "rise")
"""A helper's custom properties for a shield's angle, radius and height on its volume."""


class Slide(NamedTuple):
    """The motion that a guard is to give a shield."""

    shield: Object
    own: Shield
    """The shield as the artist animated it."""
    guarded: Rigid
    """Its pose in the world on each frame, with the guard on."""


def add_bone_constraint(guard: Object, frames: Array, planned: BoneConstraint) -> Object:
    """Add the constraint that is `planned` for the (F,) `frames`, and return its helper."""
    locations, rotations, scales = decompose(planned.matrices)
    is_keyed = widen_flags(planned.away)
    helper = _add_helper(guard, planned.holder, frames, rotations, planned.away)
    for path, values, default in (("location", locations, 0), ("scale", scales, 1)):
        if np.abs(values - default).max() > 1e-5:
            write_keys(helper, path, frames[is_keyed], values[is_keyed])
    influence = f"{_AWAY}*{INFLUENCE}"
    _add_constraint(guard, planned.holder, helper, "COPY_TRANSFORMS", influence, **planned.settings)
    return helper


def add_shield_constraints(guard: Object, frames: Array, slide: Slide) -> Object | None:
    """Add a shield's constraints, and return their helper, or None if the shield never moves.

    At part of the guard's influence, the shield goes part of the way around the volume, and not
    across it. So the helper's location is driven by the influence, and is copied in full.
    """
    shield, animated, guarded = slide
    is_away = mark_slid_frames(animated, guarded)
    if not is_away.any():
        return None
    helper = _add_helper(guard, shield, frames, guarded.turn, is_away)
    _add_constraint(guard, shield, helper, "COPY_ROTATION", f"{_AWAY}*{INFLUENCE}")

    is_keyed = widen_flags(is_away)
    write_keys(helper, "delta_location", frames[is_keyed], animated.volume.origin[is_keyed])
    curves = build_slide_curves(animated, guarded)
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
    _add_constraint(guard, shield, helper, "COPY_LOCATION", f"{_AWAY}*({INFLUENCE}>0)")
    return helper


def remove_guard_helpers(helpers: list[Object]) -> None:
    """Delete `helpers`, with the constraints that follow them."""
    remove_constraints_to(helpers)
    discard_with_data(helpers)


def release_deleted_guards() -> None:
    """Remove the constraints of guards that the artist has deleted, ahead of the next Update."""
    orphans = []
    for fight in find_local_objects(Role.FIGHT):
        for helper in get_helpers(fight):
            metadata = helper[METADATA_KEY]
            if "guard" not in metadata:
                continue
            guard = metadata["guard"]
            if not guard or not guard.users_scene:
                orphans.append(helper)
    remove_constraints_to(orphans)


def _add_helper(
    guard: Object, holder: Object | PoseBone, frames: Array, rotations: Array, is_away: Array
) -> Object:
    """Return a new helper, with the (F, 4) `rotations` keyed around the frames that are away."""
    helper = new_helper(f"Guard {holder.name}", None, Role.LAYER)
    update_metadata(helper, guard=guard)
    helper.rotation_mode = "QUATERNION"
    helper[_AWAY] = 0.0
    is_keyed = widen_flags(is_away)
    write_keys(
        helper, "rotation_quaternion", frames[is_keyed], make_continuous(rotations)[is_keyed]
    )
    switch_frames, switch_values = build_switch_keys(frames, is_away)
    write_keys(helper, f'["{_AWAY}"]', switch_frames, switch_values, CONSTANT)
    return helper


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
    inputs = {
        _AWAY: make_property_input(helper, f'["{_AWAY}"]'),
        INFLUENCE: make_property_input(guard, f'["{INFLUENCE}"]'),
    }
    owner = holder.id_data
    assert owner
    path = constraint.path_from_id("influence")
    if not owner.override_library:
        drive(owner, path, -1, influence_expression, inputs)
    else:
        # An override keeps a new constraint but no new driver, so the helper holds the driver. It
        # is made on a property of the helper, then pointed through a custom property at the owner.
        helper["owner"] = owner
        drive(helper, "empty_display_size", -1, influence_expression, inputs)
        get_drivers(helper)[-1].data_path = f'["owner"].{path}'
    own_constraint(holder, constraint, guard)
