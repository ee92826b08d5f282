"""Lamps for what glows, as emission alone lights little in EEVEE. A few are keyed to serve all."""

import math
from collections.abc import Iterator, Mapping

import bpy
import numpy as np
from bpy.types import Light, Object, PointLight

from ...errors import n_
from ...solvers.checks import Array
from ...solvers.planning.pools import shared_out
from ..blender.animation import CONSTANT, LINEAR, Input, constrain, drive, value_of, write_keys
from ..blender.arrays import column
from ..core.stamps import STAMP, STRENGTH, is_volume, restamp
from ..impacts.found import Found
from ..look.shaping import has_look
from ..volley.bolts import dwindled
from ..volley.legs import points_at
from ..volley.shots import shown_legs
from ..wear.state import Wear
from .base import EffectOutput, add_effect, colour_now, metre_of, volleys_in
from .flashes import bright_moments

_FOR_FLASHES, _FOR_BOLTS, _FOR_SHIELDS = 3, 3, 8
"""The most lamps."""
_FLASH_POWER, _BOLT_POWER, _SHIELD_POWER = 110.0, 16.0, 10.0
"""In watts, around a person."""
_GAP = 0.05
"""In frames: a lamp is dark for so long while it changes place."""
_DECAY = np.array([0, 0.3, 0.6, 1])


class Lights(EffectOutput):
    PURPOSE = "LIGHTS"
    LOSS = n_("the lights")

    def write(self, found: Found) -> None:
        if not found.search.lights:
            return
        name = found.search.name
        metre = metre_of(found)
        lit = {lamp[STAMP].get("follows") for lamp in self.made()}
        shields = [obj for obj in found.by_target() if has_look(obj) and obj not in lit]
        lamps = [
            *_flash_lamps(found, metre),
            *(lamp for volley in volleys_in(found) for lamp in _bolt_lamps(volley, name, metre)),
            *(_shield_lamp(shield, name) for shield in shields[:_FOR_SHIELDS]),
        ]
        if lamps:
            holder = add_effect("Lights", name, self.PURPOSE, None)
            holder.empty_display_size = 0
            for lamp in lamps:
                lamp.parent = holder


def _add_lamp(name: str, search: str, radius: float) -> tuple[Object, PointLight]:
    light = bpy.data.lights.new(name, "POINT")
    assert isinstance(light, PointLight)
    light.shadow_soft_size = radius
    light.use_shadow = False
    lamp = add_effect(name, search, Lights.PURPOSE, light)
    lamp.visible_camera = False
    return lamp, light


def _flash_lamps(found: Found, metre: float) -> Iterator[Object]:
    flashes, tints = bright_moments(found)
    starts = flashes["frame"]
    for rows, ends in shared_out(starts, starts + flashes["frames"], _FOR_FLASHES):
        seen = ends - starts[rows] > 4 * _GAP
        own = flashes[rows[seen]]
        ends = ends[seen] - _GAP
        if not len(own):
            continue
        lamp, light = _add_lamp("Flash Light", found.search.name, 0.08 * metre)
        light.use_shadow = True
        places = own["point"] + own["normal"] * own["radius"][:, None]
        colours = np.array([colour_now(tints[row]) for row in rows[seen]])
        write_keys(lamp, "location", own["frame"] - _GAP / 2, places, CONSTANT)
        write_keys(
            light, "color", own["frame"] - _GAP / 2, 0.55 * colours + (0.45, 0.35, 0.25), CONSTANT
        )
        times = own["frame"][:, None] + np.outer(ends - own["frame"], _DECAY)
        powers = _FLASH_POWER * own["glow"] * (own["radius"] / 0.19) ** 2
        _key_power(light, "energy", times, np.outer(powers, (1 - _DECAY) ** 2))
        yield lamp


def _bolt_lamps(volley: Object, search: str, metre: float) -> Iterator[Object]:
    legs = shown_legs(volley)
    for rows, ends in shared_out(legs["start"], legs["end"], _FOR_BOLTS):
        seen = ends - legs["start"][rows] > 4 * _GAP
        own = legs[rows[seen]]
        ends = ends[seen] - _GAP
        if not len(own):
            continue
        lamp, light = _add_lamp("Bolt Light", search, 0.15 * metre)
        times = own["start"][:, None] + np.outer(ends - own["start"], _DECAY)
        places = np.stack([own["point"], points_at(own, ends)], axis=1)
        write_keys(lamp, "location", times[:, [0, -1]].ravel(), places)
        # It fades in and out, as the lamp may leave a bolt in mid-flight.
        lamp["lit"] = 0.0
        _key_power(lamp, '["lit"]', times, np.outer(dwindled(own, times[:, 2]), [0.5, 1, 1, 0]))
        _glow_like(
            light,
            volley,
            f"{_BOLT_POWER * metre**2:.6g}*glow*lit",
            {"lit": value_of(lamp, '["lit"]')},
        )
        yield lamp


def _shield_lamp(shield: Object, search: str) -> Object:
    width = column(shield.matrix_world, 0).length
    lamp, light = _add_lamp(f"Glow {shield.name}", search, 0.4 * width)
    restamp(lamp, follows=shield)
    # Over the head in a field, and ahead of a shield, clear of the hand.
    lamp.location.z = 0.75 if is_volume(shield) else 0.3
    constrain(lamp, "COPY_TRANSFORMS", shield, mix_mode="BEFORE_FULL")
    constrain(lamp, "COPY_SCALE", shield, power=0)
    shown = "0" if shield.get("until_struck") else f"{_SHIELD_POWER * (width / 0.6) ** 2:.6g}"
    inputs = {STRENGTH: value_of(shield, f'["{STRENGTH}"]')}
    if edges := [edge for gap in Wear.on(shield).gaps() for edge in gap if edge < math.inf]:
        lamp["lit"], inputs["lit"] = 1.0, value_of(lamp, '["lit"]')
        is_lit = np.arange(len(edges) + 1) % 2 == 0
        write_keys(lamp, '["lit"]', [edges[0] - 1, *edges], is_lit, CONSTANT)
    _glow_like(light, shield, "*".join([shown, "glow", *inputs]), inputs)
    return lamp


def _key_power(block: Object | Light, path: str, times: Array, powers: Array) -> None:
    """A row for each turn of the lamp. Each ends dark, and holds that until the next."""
    kinds = np.broadcast_to([LINEAR, LINEAR, LINEAR, CONSTANT], times.shape)
    write_keys(
        block,
        path,
        np.append(times[0, 0] - 1, times),
        np.append(0, powers),
        np.append(CONSTANT, kinds),
    )


def _glow_like(light: Light, obj: Object, power: str, inputs: Mapping[str, Input]) -> None:
    drive(light, "energy", -1, power, {**inputs, "glow": value_of(obj, '["glow"]')})
    for part in range(3):
        drive(light, "color", part, "colour", {"colour": value_of(obj, f"color[{part}]")})
