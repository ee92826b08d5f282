"""Lamps for what glows, as emission alone lights little in EEVEE. A few are keyed to serve all."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.pools import shared_out
from ...common.animation import CONSTANT, LINEAR, Input, constrain, drive, value_of, write_keys
from ...common.arrays import Triple, column
from ...common.metadata import STRENGTH, Role, is_volume, role_of
from ...shields.look.shaping import has_look
from ...shields.look.wear import Wear
from ..impacts.found import Found
from ..volley.bolts import ARC, dwindled, points_at, shown_arcs, sizes_of, tints_of
from .base import ObjectPool, Output
from .flashes import flashes_of
from .tables import Tint, colour_now, metres_of

_FOR_FLASHES = 3
_FOR_BOLTS = 3
_FOR_SHIELDS = 8
"""The most lamps."""
_FLASH_POWER = 110.0
_BOLT_POWER = 16.0
_SHIELD_POWER = 10.0
"""In watts, around a person."""
_GAP = 0.05
"""In frames: a lamp is dark for so long while it changes place."""
_DECAY = np.array([0, 0.3, 0.6, 1])
_MOST_FOLLOWED = 10
"""The objects whose colours one lamp follows. A driver's expression has no room for more."""


class Lights(Output):
    PURPOSE = "LIGHT"

    def write(self, found: Found, stock: ObjectPool) -> None:
        lit = [
            (g, metre)
            for g, metre in zip(found.groups, metres_of(found), strict=True)
            if g.search.lights
        ]
        if not lit:
            return
        _light_flashes(found, stock, lit[0][1])
        _light_bolts(
            {g.holder: metre for g, metre in lit if role_of(g.holder) == Role.VOLLEY}, stock
        )
        struck = dict.fromkeys(
            hit.target for hit in compress(found.impacts, found.setting("lights"))
        )
        for shield in list(filter(has_look, struck))[:_FOR_SHIELDS]:
            _light_shield(shield, stock)


def _lamp(stock: ObjectPool, name: str, radius: float, follows: Object | None = None) -> Object:
    def new_light() -> Any:
        light: Any = bpy.data.lights.new(name, "POINT")
        light.shadow_soft_size = radius
        light.use_shadow = name == "Flash Light"
        return light

    lamp = stock.effect(name, f"{Lights.PURPOSE} {'' if follows else name}", new_light, follows)
    lamp["lit"] = 1.0
    return lamp


def _turns(starts: Array, ends: Array, most: int) -> Iterator[tuple[Array, Array]]:
    """For each lamp: the rows that it serves, and for each the times of its four keys."""
    for rows, handovers in shared_out(starts, ends, most):
        spans = handovers - _GAP - starts[rows]
        if (seen := spans > 3 * _GAP).any():
            yield rows[seen], starts[rows[seen], None] + np.outer(spans[seen], _DECAY)


def _light_flashes(found: Found, stock: ObjectPool, metre: float) -> None:
    flashes, tints = flashes_of(found, lambda search: search.lights)
    for rows, times in _turns(flashes["frame"], flashes["frame"] + flashes["frames"], _FOR_FLASHES):
        own = flashes[rows]
        lamp = _lamp(stock, "Flash Light", 0.08 * metre)
        places = own["point"] + own["normal"] * own["radius"][:, None]
        write_keys(lamp, "location", times[:, 0] - _GAP / 2, places, CONSTANT)
        powers = _FLASH_POWER * own["glow"] * (own["radius"] / 0.19) ** 2
        _key_power(lamp, times, np.outer(powers, (1 - _DECAY) ** 2))
        _shine(lamp, times[:, 0], [tints[row] for row in rows], paleness=(0.45, 0.35, 0.25))


def _light_bolts(metres: Mapping[Any, float], stock: ObjectPool) -> None:
    """`metres` has one for each volley."""
    tables = {volley: shown_arcs(volley) for volley in metres}
    arcs = np.concatenate([np.empty(0, ARC), *tables.values()])
    tints = [tint for volley, own in tables.items() for tint in tints_of(volley, own)]
    areas = [
        metres[v] ** 2 * size / (v["size"] or 1)
        for v, own in tables.items()
        for size in sizes_of(v, own)
    ]
    for rows, times in _turns(arcs["start"], arcs["end"], _FOR_BOLTS):
        own = arcs[rows]
        lamp = _lamp(stock, "Bolt Light", 0.15 * min(metres.values()))
        places = np.stack([points_at(own, column) for column in times.T], axis=1)
        write_keys(lamp, "location", times.ravel(), places)
        powers = _BOLT_POWER * np.take(areas, rows)
        # It fades in and out, as the lamp may leave a bolt in mid-flight.
        _key_power(lamp, times, np.outer(powers * dwindled(own, times[:, 2]), [0.5, 1, 1, 0]))
        _shine(lamp, times[:, 0], [tints[row] for row in rows], power="lit*{glow}")


def _light_shield(shield: Object, stock: ObjectPool) -> None:
    width = column(shield.matrix_world, 0).length
    lamp = _lamp(stock, f"Glow {shield.name}", 0.4 * width, shield)
    # Over the head in a field, and ahead of a shield, clear of the hand.
    lamp.location.z = 0.75 if is_volume(shield) else 0.3
    if not lamp.constraints:
        constrain(lamp, "COPY_TRANSFORMS", shield, mix_mode="BEFORE_FULL")
        constrain(lamp, "COPY_SCALE", shield, power=0)
    if edges := [edge for gap in Wear.on(shield).gaps() for edge in gap if edge < math.inf]:
        is_lit = np.arange(len(edges) + 1) % 2 == 0
        write_keys(lamp, '["lit"]', [edges[0] - 1, *edges], is_lit, CONSTANT)
    watts = 0 if shield.get("until_struck") else _SHIELD_POWER * (width / 0.6) ** 2
    strength = {STRENGTH: value_of(shield, f'["{STRENGTH}"]')}
    _shine(lamp, np.zeros(1), [shield], power=f"{watts:.6g}*lit*{STRENGTH}*{{glow}}", also=strength)


def _key_power(lamp: Object, times: Array, powers: Array) -> None:
    """A row for each turn of the lamp. Each ends dark, and holds that until the next."""
    kinds = np.broadcast_to([LINEAR, LINEAR, LINEAR, CONSTANT], times.shape)
    times = np.append(times[0, 0] - 1, times)
    write_keys(lamp, '["lit"]', times, np.append(0, powers), np.append(CONSTANT, kinds))


def _shine(
    lamp: Object,
    starts: Array,
    tints: Sequence[Tint],
    power: str = "lit",
    paleness: Triple = (0, 0, 0),
    also: Mapping[str, Input] = {},
) -> None:
    """From each start it has that tint. It follows an object's colour and glow with no Update."""
    followed = [tint for tint in dict.fromkeys(tints) if isinstance(tint, Object)][:_MOST_FOLLOWED]
    lamp["tint"] = 0.0
    places = [followed.index(tint) if tint in followed else -1 for tint in tints]
    write_keys(lamp, '["tint"]', starts - _GAP / 2, places, CONSTANT)
    own = {"lit": value_of(lamp, '["lit"]'), "t": value_of(lamp, '["tint"]'), **also}
    choice = "".join(f"v{place} if t=={place} else " for place in range(len(followed)))

    def follow(path: str, index: int, expression: str, source: str) -> None:
        inputs = {f"v{place}": value_of(obj, source) for place, obj in enumerate(followed)}
        assert lamp.data
        drive(lamp.data, path, index, expression, own | inputs)

    follow("energy", -1, power.format(glow=f"({choice}1)"), '["glow"]')
    colours = np.array([*map(colour_now, tints)])
    for part, (name, pale) in enumerate(zip("rgb", paleness, strict=True)):
        lamp[name] = 0.0
        write_keys(lamp, f'["{name}"]', starts - _GAP / 2, colours[:, part], CONSTANT)
        own[name] = value_of(lamp, f'["{name}"]')
        follow("color", part, f"{pale}+{1 - paleness[0]:g}*({choice}{name})", f"color[{part}]")
