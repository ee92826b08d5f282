"""Layers: keyed helpers that pull a shield or a bone off its own motion for a while.

The keys are the helper's, and a constraint follows it. Taking that off leaves no trace.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from bpy.types import Object, PoseBone

from ....solvers.checks import Array
from ....solvers.guard.figures import Rigid
from ....solvers.guard.parries import Shield
from ....solvers.orientation import continuous
from ....solvers.quaternions import decompose
from ....solvers.vectors import length, run_starts, widen_flags
from ...common.animation import (
    CONSTANT,
    ConstraintKind,
    constrain,
    drive,
    drivers_of,
    remove_constraints_to,
    value_of,
    write_keys,
)
from ...common.helpers import discard_with_data, helpers_of, new_helper
from ...common.metadata import METADATA_KEY, Role, local_objects, update_metadata
from .bones import BoneLayer

INFLUENCE = "influence"
"""The guard's slider."""
_AWAY = "away"
_POLAR = ("heading", "reach", "rise")


class Slide(NamedTuple):
    shield: Object
    own: Shield
    guarded: Rigid


def add_bone_layer(guard: Object, frames: Array, layer: BoneLayer) -> Object:
    locations, turns, scales = decompose(layer.matrices)
    helper = _new_layer(guard, layer.holder, frames, turns, layer.away)
    for path, values, plain in (("location", locations, 0), ("scale", scales, 1)):
        if np.abs(values - plain).max() > 1e-5:
            _key(helper, path, frames, values, widen_flags(layer.away))
    influence = f"{_AWAY}*{INFLUENCE}"
    _follow(guard, layer.holder, helper, "COPY_TRANSFORMS", influence, **layer.settings)
    return helper


def add_slide_layer(guard: Object, frames: Array, slide: Slide) -> Object | None:
    """At part of its influence, the shield goes part of the way around the volume, not across."""
    shield, own, guarded = slide
    away = length((guarded.origin - own.pose.origin).T) > 1e-5 * own.width
    if not away.any():
        return None
    helper = _new_layer(guard, shield, frames, guarded.turn, away)
    _follow(guard, shield, helper, "COPY_ROTATION", f"{_AWAY}*{INFLUENCE}")
    centres = own.volume.origin
    rows = widen_flags(away)
    final, rest = (_polar(pose.origin - centres) for pose in (guarded, own.pose))
    shifts = final - rest
    shifts[:, 0] = (shifts[:, 0] + math.pi) % math.tau - math.pi
    _key(helper, "delta_location", frames, centres, rows)
    inputs = {INFLUENCE: value_of(guard, f'["{INFLUENCE}"]')}
    parts = []
    for name, values, shift in zip(_POLAR, final.T, shifts.T, strict=True):
        for field_name, column in ((name, values), (f"{name}_shift", shift)):
            helper[field_name] = 0.0
            _key(helper, f'["{field_name}"]', frames, column, rows)
            inputs[field_name] = value_of(helper, f'["{field_name}"]')
        parts.append(f"({name}-(1-{INFLUENCE})*{name}_shift)")
    heading, radius, height = parts
    for axis, expression in enumerate((f"{radius}*cos{heading}", f"{radius}*sin{heading}", height)):
        drive(helper, "location", axis, expression, inputs)
    _follow(guard, shield, helper, "COPY_LOCATION", f"{_AWAY}*({INFLUENCE}>0)")
    return helper


def take_off(layers: list[Object]) -> None:
    remove_constraints_to(layers)
    discard_with_data(layers)


def lift_deleted_guards() -> None:
    """A guard that the artist deletes lets go at once, and not only at the next Update."""
    held = (helper for fight in local_objects(Role.FIGHT) for helper in helpers_of(fight))
    guards = {
        helper: helper[METADATA_KEY]["guard"] for helper in held if "guard" in helper[METADATA_KEY]
    }
    remove_constraints_to(h for h, guard in guards.items() if not (guard and guard.users_scene))


def _new_layer(
    guard: Object, holder: Object | PoseBone, frames: Array, turns: Array, away: Array
) -> Object:
    """A helper that has these turns on the `frames` that are `away`."""
    helper = new_helper(f"Guard {holder.name}", None, Role.LAYER)
    update_metadata(helper, guard=guard)
    helper.rotation_mode = "QUATERNION"
    helper[_AWAY] = 0.0
    _key(helper, "rotation_quaternion", frames, continuous(turns), widen_flags(away))
    # It takes over a frame sooner, while the two still agree.
    is_on = away | np.append(away[1:], False)
    is_on[-1] = False
    changes = run_starts(is_on)
    times = np.append(frames[0] - 1, frames[changes])
    states = np.append(0, is_on[changes])
    write_keys(helper, f'["{_AWAY}"]', times, states, CONSTANT)
    return helper


def _follow(
    guard: Object,
    holder: Object | PoseBone,
    helper: Object,
    kind: ConstraintKind,
    influence: str,
    **settings: Any,
) -> None:
    constraint = constrain(holder, kind, helper, **settings)
    constraint.name = f"Shield Cast Guard {kind.removeprefix('COPY_').title()}"
    inputs = {
        _AWAY: value_of(helper, f'["{_AWAY}"]'),
        INFLUENCE: value_of(guard, f'["{INFLUENCE}"]'),
    }
    owner = holder.id_data
    assert owner
    path = constraint.path_from_id("influence")
    if not owner.override_library:
        drive(owner, path, -1, influence, inputs)
        return
    # An override keeps a new constraint but no new driver, so the helper holds that.
    helper["owner"] = owner
    drive(helper, "empty_display_size", -1, influence, inputs)
    drivers_of(helper)[-1].data_path = f'["owner"].{path}'


def _key(helper: Object, path: str, frames: Array, values: Array, rows: Array) -> None:
    write_keys(helper, path, frames[rows], values[rows])


def _polar(offsets: Array) -> Array:
    x, y, z = offsets.T
    return np.column_stack([np.unwrap(np.arctan2(y, x)), np.hypot(x, y), z])
