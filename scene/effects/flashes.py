"""A flash at each impact, and at a gun as it fires. One object draws them all."""

import numpy as np
from bpy.types import NodeTree

from ...errors import n_
from ...solvers.checks import Array
from ...solvers.planning.pools import most_at_once
from ...solvers.vectors import unit
from ..blender.lookup import mesh_of
from ..core.choices import Spawn
from ..core.helpers import shared_group
from ..core.values import Outcome
from ..impacts.found import Found
from ..look.bursts import HEAT, TINT, bursts
from ..look.shaping import allow_for_layers
from ..volley.legs import legs_in
from ..volley.shots import shown_legs
from .base import (
    FLASH_SHARE,
    EffectOutput,
    Output,
    Tint,
    add_table_effect,
    flash_tint,
    metre_of,
    room_for,
    table_effect_group,
    volleys_in,
)

_FLASH = np.dtype(
    [
        *((name, float, 3) for name in ("point", "normal", "drift")),
        *((name, float) for name in ("frame", "frames", "radius", "glow")),
        ("key", int),
    ]
)
_AT_A_GUN = 0.6
"""Of the size and the time that one has at an impact."""


class Flashes(EffectOutput):
    PURPOSE = "FLASHES"
    LOSS = n_("the flashes")

    def write(self, found: Found) -> None:
        flashes, tints = flashes_of(found)
        if len(flashes):
            add_table_effect(
                "Flashes", found.search.name, shared_group(self.PURPOSE, 1, _build), flashes, tints
            )


def flashes_of(found: Found) -> tuple[Array, list[Tint]]:
    if found.search.look.spawn not in {Spawn.SHIELD, Spawn.FLASH}:
        return np.empty(0, _FLASH), []
    return bright_moments(found)


def bright_moments(found: Found) -> tuple[Array, list[Tint]]:
    """The impacts, and with Lights the guns' shots too, each with its tint."""
    search = found.search
    rows = found.rows
    metre = metre_of(found)
    frames = search.duration * FLASH_SHARE
    hits = np.zeros(len(rows), _FLASH)
    hits["point"] = rows["point"]
    hits["normal"] = rows["normal"]
    hits["frame"] = rows["time"]
    hits["drift"] = rows["target_velocity"] * search.ride
    hits["frames"] = frames
    room = room_for(found)
    hits["radius"] = search.look.size / 2 or (0.15 * metre + 2.5 * rows["size"]) * room**0.5
    hits["glow"] = search.look.glow * room
    parts = [hits]
    tints = [flash_tint(search.look, impact) for impact in found.impacts]
    for volley in volleys_in(found) if search.lights else ():
        legs = legs_in(mesh_of(volley))
        shots = np.zeros(len(legs), _FLASH)
        shots["point"] = legs["point"]
        shots["normal"] = unit(legs["velocity"].T).T
        shots["frame"] = legs["start"]
        shots["frames"] = frames * _AT_A_GUN
        shots["radius"] = (0.15 * metre + 2.5 * volley["size"]) * _AT_A_GUN
        shots["glow"] = search.look.glow
        parts.append(shots)
        tints += [volley] * len(shots)
    flashes = np.concatenate(parts)
    flashes["key"] = np.arange(len(flashes))
    return flashes, tints


def _build() -> NodeTree:
    tree, flashes, tint = table_effect_group("Shield Cast Flashes")
    age = tree.frame - tree.attribute("frame")
    life = age / tree.attribute("frames")
    flashes = tree.delete(flashes, (life < 0) + (life > 0.999))
    flashes = tree.store(flashes, HEAT, (1 - life**1.5) ** 2)
    flashes = tree.store(flashes, TINT, tint * tree.attribute("glow"), "FLOAT_VECTOR")
    flashes = tree.place(flashes, tree.position + tree.attribute("drift", "FLOAT_VECTOR") * age)
    radius = tree.attribute("radius") * (1 + 0.3 * life)
    normal = tree.attribute("normal", "FLOAT_VECTOR")
    return tree.give(bursts(tree, flashes, radius, tree.attribute("key"), normal))


class SeeThrough(Output):
    def write(self, found: Found) -> Outcome:
        flashes, _ = flashes_of(found)
        count = most_at_once(flashes["frame"], flashes["frame"] + flashes["frames"])
        for legs in map(shown_legs, volleys_in(found)):
            count += most_at_once(legs["start"], legs["end"])
        return Outcome((), "".join(allow_for_layers(2 * count)))

    def clear(self, name: str) -> None:
        pass
