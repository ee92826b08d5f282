"""A flash at each impact, and at a gun as it fires. One object draws them all."""

import math
from collections.abc import Callable

import numpy as np
from bpy.types import NodeTree

from ....solvers.checks import Array
from ....solvers.pools import most_at_once
from ....solvers.vectors import run_starts, unit
from ...common.choices import Spawn
from ...common.helpers import ensure_node_group
from ...common.metadata import Role, local_objects, role_of
from ...common.nodes import VECTOR
from ...common.values import COLOUR, Look
from ...shields.look.bursts import HEAT, TINT, bursts, realize
from ...shields.look.node_savings import capture_fields, scale_vector
from ...shields.look.shaping import has_look
from ...shields.look.wear import MOMENT, Wear
from ..impacts.found import Found, Impact
from ..impacts.settings import Search
from ..volley.bolts import shown_arcs, sizes_of, tints_of
from .base import ObjectPool, Output
from .tables import (
    FLASH_SHARE,
    Tint,
    metres_of,
    seeds_of,
    shot_tint,
    show_table,
    table_effect_group,
)

_FLASH = np.dtype(
    [
        *((name, float, 3) for name in ("point", "normal", "drift")),
        *((name, float) for name in ("frame", "frames", "radius", "glow")),
        ("key", int),
    ]
)
_FLASHING = {Spawn.SHIELD, Spawn.FLASH}
_AFTER_A_BREAK = 1.5
"""In frames, so that the hit which breaks a shield is still seen."""
_AT_A_GUN = 0.6
"""Of the size and the time that one has at an impact."""


class Flashes(Output):
    PURPOSE = "FLASHES"

    def write(self, found: Found, stock: ObjectPool) -> None:
        flashes, tints = flashes_of(found, lambda search: search.look.spawn in _FLASHING)
        if len(flashes):
            show_table(stock, "Flashes", ensure_node_group(self.PURPOSE, 4, _build), flashes, tints)


def flashes_of(found: Found, is_wanted: Callable[[Search], bool]) -> tuple[Array, list[Tint]]:
    """Those of the wanted groups' impacts, and with Lights of their guns, each with its tint."""
    rows = found.rows
    metres = metres_of(found)
    hits = np.zeros(len(rows), _FLASH)
    hits["point"] = rows["point"]
    hits["normal"] = rows["normal"]
    hits["frame"] = rows["time"]
    hits["frames"] = found.setting("duration") * FLASH_SHARE
    hits["drift"] = rows["target_velocity"] * found.setting("ride")[:, None]
    hits["key"] = seeds_of(found.labels)
    room = _room_for(rows["part"], hits)
    sizes = found.setting("look.size")
    usual = _radius(metres[rows["group"]], rows["size"]) * room**0.5
    hits["radius"] = np.where(sizes > 0, sizes / 2, usual)
    hits["glow"] = found.setting("look.glow") * room
    for target, places in found.by_target().items():
        # A flash goes with the shield that it lies on.
        breaks = np.array([*(frame for frame, _ in Wear.on(target).gaps()), math.inf])
        times = hits["frame"][places]
        left = breaks[breaks.searchsorted(times - MOMENT)] - times
        hits["frames"][places] = np.minimum(hits["frames"][places], left + _AFTER_A_BREAK)
    searches = [group.search for group in found.groups]
    places = np.flatnonzero(np.array([*map(is_wanted, searches)], bool)[rows["group"]])
    parts = [hits[places]]
    tints = [
        found.colours[at] or _tint(searches[rows["group"][at]].look, found.impacts[at])
        for at in places
    ]
    for group, metre in zip(found.groups, metres, strict=True):
        volley = group.holder
        if volley and role_of(volley) == Role.VOLLEY and group.search.lights:
            arcs = shown_arcs(volley)
            arcs = arcs[run_starts(arcs["id"])]
            shots = np.zeros(len(arcs), _FLASH)
            shots["point"] = arcs["point"]
            shots["normal"] = unit(arcs["velocity"].T).T
            shots["frame"] = arcs["start"]
            shots["frames"] = group.search.duration * FLASH_SHARE * _AT_A_GUN
            shots["radius"] = _radius(metre, sizes_of(volley, arcs)) * _AT_A_GUN
            shots["glow"] = 1
            shots["key"] = arcs["id"]
            parts.append(shots)
            tints += tints_of(volley, arcs)
    return np.concatenate(parts), tints


def _radius(metre: Array, size: Array) -> Array:
    return 0.15 * metre + 2.5 * size


def _room_for(parts: Array, flashes: Array) -> Array:
    """A share of a flash's area and glow: those that crowd one target would burn it to white."""
    crowds = np.ones(len(parts))
    for part in np.unique(parts):
        own = parts == part
        times = flashes["frame"][own]
        frames = flashes["frames"][own]
        crowds[own] = times.searchsorted(times + frames) - times.searchsorted(times - frames)
    return 1 / np.clip(crowds - 2, 1, 16)


def _tint(look: Look, impact: Impact) -> Tint:
    if math.dist(look.colour, COLOUR) > 1e-6:
        return look.colour
    return impact.target if has_look(impact.target) else shot_tint(impact)


def layers_at_once(found: Found) -> int:
    """The most see-through surfaces that flashes and bolts put in a row."""
    flashes, _ = flashes_of(found, lambda search: search.look.spawn in _FLASHING)
    count = most_at_once(flashes["frame"], flashes["frame"] + flashes["frames"])
    for arcs in map(shown_arcs, local_objects(Role.VOLLEY)):
        count += most_at_once(arcs["start"], arcs["end"])
    return 2 * count


def _build() -> NodeTree:
    tree, flashes, tint = table_effect_group("Shield Cast Flashes")
    age = tree.frame - tree.attribute("frame")
    life = age / tree.attribute("frames")
    flashes = tree.delete(flashes, (life < 0) + (life > 0.999))
    heat = (1 - life**1.5) ** 2
    tint = scale_vector(tint, tree.attribute("glow"))
    position = tree.position + scale_vector(tree.attribute("drift", VECTOR), age)
    radius = tree.attribute("radius") * (1 + 0.3 * life)
    fields = [heat, tint, position, radius]
    flashes, (heat, tint, position, radius) = capture_fields(tree, flashes, fields)
    flashes = tree.store(flashes, HEAT, heat)
    flashes = tree.store(flashes, TINT, tint, VECTOR)
    flashes = tree.place(flashes, position)
    normal = tree.attribute("normal", VECTOR)
    return tree.give(realize(tree, bursts(tree, flashes, radius, tree.attribute("key"), normal)))
