"""Adds lamps for flashes, bolts and shields, as emission alone lights little in EEVEE.

A few lamps are keyed to serve all flashes and bolts in turn. The keys are on custom properties of
each lamp, and drivers combine those with the colour and the glow of what it lights.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.pools import KEY_GAP, KEY_SHARES, schedule_lamp_keys
from ....solvers.sweep.flights import points_at
from ...common.animation import (
    CONSTANT,
    LINEAR,
    DriverInput,
    constrain,
    find_constraints_to,
    make_property_input,
    write_keys,
)
from ...common.arrays import Triple, get_matrix_column
from ...common.metadata import STRENGTH, Role, get_role, is_volume
from ...shields.look.opening import make_opening_input
from ...shields.look.shaping import has_look
from ...shields.look.wear import Wear
from ..impacts.found import Found
from ..volley.bolts import ARC, find_arc_radii, find_arc_tints, find_remaining_size, read_shown_arcs
from .base import ObjectPool, Output
from .flashes import gather_flashes
from .lamps import keep_changed_lamps, take_lamp
from .tables import Tint, measure_effect_scales, read_tint_colour

_MOST_FLASH_LAMPS = 3
_MOST_BOLT_LAMPS = 3
_MOST_SHIELD_LAMPS = 8
_MOST_FOLLOWED = 10
"""How many objects' colours one lamp follows. A driver's expression has no room for more."""

# In watts, around a person.
_FLASH_POWER = 110.0
_BOLT_POWER = 16.0
_SHIELD_POWER = 10.0


class Lights(Output):
    """The lamps of the groups that have Lights on."""

    def write(self, found: Found, pool: ObjectPool) -> None:
        """Key lamps for the flashes and the bolts, and give the struck shields one each."""
        metres_by_holder = []
        for group, metre in zip(found.groups, measure_effect_scales(found), strict=True):
            if group.search.lights:
                metres_by_holder.append((group.holder, metre))
        if not metres_by_holder:
            return
        _, first_metre = metres_by_holder[0]
        _light_flashes(found, pool, first_metre)

        metres_by_volley = {
            holder: metre for holder, metre in metres_by_holder if get_role(holder) == Role.VOLLEY
        }
        _light_bolts(metres_by_volley, pool)

        lit_impacts = compress(found.impacts, found.read_setting("lights"))
        targets = dict.fromkeys(impact.target for impact in lit_impacts)
        shields = [target for target in targets if has_look(target)]
        for shield in shields[:_MOST_SHIELD_LAMPS]:
            _light_shield(shield, pool)
        keep_changed_lamps(pool)


def _light_flashes(found: Found, pool: ObjectPool, metre: float) -> None:
    flashes, tints = gather_flashes(found, lambda search: search.lights)
    ends = flashes["frame"] + flashes["frames"]
    for rows, key_frames in schedule_lamp_keys(flashes["frame"], ends, _MOST_FLASH_LAMPS):
        served = flashes[rows]
        starts = key_frames[:, 0]
        lamp = take_lamp(pool, "Flash Light", 0.08 * metre, shadow=True)
        locations = served["point"] + served["normal"] * served["radius"][:, None]
        write_keys(lamp, "location", starts - KEY_GAP / 2, locations, CONSTANT)
        powers = _FLASH_POWER * served["glow"] * (served["radius"] / 0.19) ** 2
        _key_power(lamp, key_frames, np.outer(powers, (1 - KEY_SHARES) ** 2))
        _drive_light(pool, lamp, starts, [tints[row] for row in rows], paleness=(0.45, 0.35, 0.25))


def _light_bolts(metres_by_volley: Mapping[Any, float], pool: ObjectPool) -> None:
    tables = [np.empty(0, ARC)]
    tints = []
    areas = []
    for volley, metre in metres_by_volley.items():
        volley_arcs = read_shown_arcs(volley)
        tables.append(volley_arcs)
        tints += find_arc_tints(volley, volley_arcs)
        areas.extend(metre**2 * find_arc_radii(volley, volley_arcs) / (volley["size"] or 1))
    arcs = np.concatenate(tables)

    for rows, key_frames in schedule_lamp_keys(arcs["start"], arcs["end"], _MOST_BOLT_LAMPS):
        served = arcs[rows]
        lamp = take_lamp(pool, "Bolt Light", 0.15 * min(metres_by_volley.values()))
        locations = np.stack([points_at(served, frames) for frames in key_frames.T], axis=1)
        write_keys(lamp, "location", key_frames.ravel(), locations)
        powers = _BOLT_POWER * np.take(areas, rows) * find_remaining_size(served, key_frames[:, 2])
        # It fades in and out, as the lamp may leave a bolt in mid-flight.
        _key_power(lamp, key_frames, np.outer(powers, [0.5, 1, 1, 0]))
        _drive_light(pool, lamp, key_frames[:, 0], [tints[row] for row in rows], power="lit*{glow}")


def _light_shield(shield: Object, pool: ObjectPool) -> None:
    width = get_matrix_column(shield.matrix_world, 0).length
    lamp = take_lamp(pool, f"Glow {shield.name}", 0.4 * width, follows=shield)
    # It is over the head in a field, and ahead of a shield, clear of the hand.
    lamp.location.z = 0.75 if is_volume(shield) else 0.3
    if lamp in pool.names and not find_constraints_to(lamp, {"COPY_TRANSFORMS"}, [shield]):
        constrain(lamp, "COPY_TRANSFORMS", shield, mix_mode="BEFORE_FULL")
        constrain(lamp, "COPY_SCALE", shield, power=0)

    # It goes out at each break, and comes on when the shield is back.
    switch_frames = []
    for gap in Wear.on(shield).list_gaps():
        switch_frames += [frame for frame in gap if frame < math.inf]
    if switch_frames:
        is_lit = np.arange(len(switch_frames) + 1) % 2 == 0
        write_keys(lamp, '["lit"]', [switch_frames[0] - 1, *switch_frames], is_lit, CONSTANT)

    watts = 0 if shield.get("until_struck") else _SHIELD_POWER * (width / 0.6) ** 2
    power = f"{watts:.6g}*lit*{STRENGTH}*open*{{glow}}"
    strength = {STRENGTH: make_property_input(shield, f'["{STRENGTH}"]')}
    strength["open"] = make_opening_input(shield)
    _drive_light(pool, lamp, np.zeros(1), [shield], power=power, more_variables=strength)


def _key_power(lamp: Object, frames: Array, powers: Array) -> None:
    """Key `lit` to (R, 4) watts on (R, 4) frames, with a row for each thing that the lamp serves.

    The lamp starts dark. Each row ends dark, and holds that until the next.
    """
    interpolations = np.broadcast_to([LINEAR, LINEAR, LINEAR, CONSTANT], frames.shape)
    frames = np.append(frames[0, 0] - 1, frames)
    write_keys(lamp, '["lit"]', frames, np.append(0, powers), np.append(CONSTANT, interpolations))


def _drive_light(
    pool: ObjectPool,
    lamp: Object,
    starts: Array,
    tints: Sequence[Tint],
    power: str = "lit",
    paleness: Triple = (0, 0, 0),
    more_variables: Mapping[str, DriverInput] = {},
) -> None:
    """Drive a lamp's power and colour, so that it takes each of `tints` from its start frame.

    It follows an object's colour and glow with no Update. `power` is a driver's expression, in
    which `{glow}` stands for that glow. `paleness` is added to the colour, which is dimmed to fit,
    by the same share in each channel so that it keeps its hue.
    """
    assert lamp.data
    drive = pool.rewrites[lamp].drive
    key_frames = starts - KEY_GAP / 2
    followed = [tint for tint in dict.fromkeys(tints) if isinstance(tint, Object)][:_MOST_FOLLOWED]
    # The property `tint` numbers the object that is followed now. At -1, the keyed colour holds.
    lamp["tint"] = 0.0
    numbers = [followed.index(tint) if tint in followed else -1 for tint in tints]
    write_keys(lamp, '["tint"]', key_frames, numbers, CONSTANT)
    followed_or = "".join(f"v{number} if t=={number} else " for number in range(len(followed)))
    variables = {
        "lit": make_property_input(lamp, '["lit"]'),
        "t": make_property_input(lamp, '["tint"]'),
    }
    variables.update(more_variables)

    def read_followed(path: str) -> dict[str, DriverInput]:
        return {f"v{number}": make_property_input(obj, path) for number, obj in enumerate(followed)}

    expression = power.format(glow=f"({followed_or}1)")
    drive(lamp.data, "energy", -1, expression, variables | read_followed('["glow"]'))

    colours = np.array([read_tint_colour(tint) for tint in tints])
    for channel, name in enumerate("rgb"):
        lamp[name] = 0.0
        write_keys(lamp, f'["{name}"]', key_frames, colours[:, channel], CONSTANT)
        variables[name] = make_property_input(lamp, f'["{name}"]')
        expression = f"{paleness[channel]}+{1 - max(paleness):g}*({followed_or}{name})"
        inputs = variables | read_followed(f"color[{channel}]")
        drive(lamp.data, "color", channel, expression, inputs)
