"""The effects for an engine: a few small meshes, moved by keys as the effects' tables say.

A prop that has played its part waits, too small to see, and plays the next.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.orientation import UP, facing, quaternions, rolled
from ...solvers.outlines import circle
from ...solvers.pools import shared_out
from ...solvers.quaternions import compose
from ..common.arrays import Triple, read_rows
from ..common.helpers import purpose_of, table_of
from ..common.lookup import frames_per_second, mesh_of
from ..common.metadata import METADATA_KEY, Role, objects_with
from ..common.visibility import may_be_seen
from ..fight.outputs.scorches import discs_of
from ..fight.outputs.tables import palette_of
from ..shields.look.ripples import RIPPLES
from .clips import TINY
from .looks import glowing_mesh, lathed

_VECTORS = ("point", "normal", "drift", "glance", "kick", "pull", "push")
_NUMBERS = ("frame", "frames", "duration", "radius", "power", "speed", "wait", "second")
_ROW = np.dtype(
    [*((name, float, 3) for name in _VECTORS), *((name, float) for name in _NUMBERS), ("tint", int)]
)
"""The columns of all the tables. Each has only some."""
_MOST_PROPS = 70
"""For one table in one colour."""
_REST = 3
"""In frames, between two parts, so that a prop changes its place unseen."""
_RING_COLOUR = (1.0, 0.25, 0.02)
_SOOT = (0.02, 0.015, 0.01)

Poses = tuple[Array, Array, Array]
"""For each frame: a place, the way that +Z points, and a size."""


def _flash(rows: Array, life: Array, seconds: Array) -> Poses:
    places = rows["point"] + rows["drift"] * seconds * frames_per_second()
    return places, rows["normal"], rows["radius"] * (1 - life**2)


def _sparks(rows: Array, life: Array, seconds: Array) -> Poses:
    # They are a little ahead, so that they are seen on the frame of the hit.
    reach = rows["speed"] * _slowed(seconds[:, 0] + 0.02, 4.5)
    return rows["point"] + rows["pull"] * seconds**2 / 3, rows["normal"] + rows["glance"] / 2, reach


def _shard(rows: Array, life: Array, seconds: Array) -> Poses:
    loose = np.maximum(
        seconds * (frames_per_second() / rows["second"][:, None]) - rows["wait"][:, None], 0
    )
    flown = (rows["kick"] + rows["drift"]) * _slowed(loose, 2.2) + rows["pull"] * loose**2 / 3
    # Its place serves as a seed.
    tumbling = np.sin(rows["point"] * 1000 + loose * 8) * loose * 4
    return rows["point"] + flown, rows["normal"] + tumbling, rows["radius"] * (1 - life) ** 0.45


def _ring(rows: Array, life: Array, seconds: Array) -> Poses:
    return rows["point"], -rows["push"], 0.35 * rows["power"] * (1 - (1 - life) ** 1.6)


def _scorch(rows: Array, life: Array, seconds: Array) -> Poses:
    return rows["point"], rows["normal"], rows["radius"]


def _slowed(seconds: Array, drag: float) -> Array:
    return (1 - np.exp(-drag * seconds)) / drag


def _streaks(count: int, tail: float, width: float) -> list[Array]:
    """Spindles that leave a surface whose normal is +Z. Each begins at `tail` of its reach."""
    rises, reaches = np.random.default_rng(1).uniform(0.1, 1, (2, count, 1))
    heads = (circle(count) + UP * rises) * reaches**0.5
    spindle = lathed(3, [(0, 0), (width, 0), (0, 0)])
    alongs = np.interp([0, 0.7, 1], [0, 1], [tail, 1])[:, None, None]
    return [
        spindle @ turn.T + head * alongs for head, turn in zip(heads, facing(heads), strict=True)
    ]


class _Kind(NamedTuple):
    name: str
    tubes: list[Array]
    opacity: float
    glow: float
    seconds: float
    """How long it lasts, if its table does not say."""
    poses: Callable[[Array, Array, Array], Poses]
    """From each frame's row, the share of its life that has gone, and its age as a column."""


_BALL = lathed(7, [(0, -0.6), (0.5, -0.3), (0.5, 0.3), (0, 0.6)])
_KINDS = {
    "FLASHES": _Kind("Flash", [_BALL, *_streaks(6, 0, 0.05)], 0.8, 3, 0, _flash),
    "SPARKS": _Kind("Sparks", _streaks(12, 0.8, 0.007), 1, 0.7, 0.3, _sparks),
    "SHARDS": _Kind("Shard", [lathed(6, [(0, -0.05), (1, 0), (0, 0.05)])], 0.6, 0.3, 0.9, _shard),
    "SCORCHES": _Kind("Scorch", [lathed(9, [(0.6, 0.02), (0, 0.02)])], 0.8, 0, 1e6, _scorch),
    RIPPLES: _Kind(
        "Ring", [lathed(16, [(1, 0.05), (0.9, 0), (1.1, 0), (1, 0.05)])], 0.9, 0.4, 0, _ring
    ),
}


def effects_as_objects(worlds: dict[Object, Array], frames: range) -> dict[Object, Array]:
    """Each with its (F, 4, 4) matrices. `worlds` has the shields'. The caller removes them."""
    props = {}
    times = np.array(frames, float)

    @cache
    def mesh_for(purpose: str, colour: Triple) -> bpy.types.Mesh:
        kind = _KINDS[purpose]
        return glowing_mesh(kind.name, kind.tubes, colour, kind.opacity, kind.glow)

    for purpose, rows, colour, carrier in _tables(worlds):
        kind = _KINDS[purpose]
        for matrices in _playing(kind, rows, times):
            props[bpy.data.objects.new(kind.name, mesh_for(purpose, colour))] = carrier @ matrices
    return props


def _tables(worlds: dict[Object, Array]) -> Iterator[tuple[str, Array, Triple, Array]]:
    """Each has a purpose, rows, one colour, and the matrices of the space that the rows are in."""
    for shield, matrices in worlds.items():
        yield RIPPLES, read_rows(table_of(shield, RIPPLES, "Impacts"), _ROW), _RING_COLOUR, matrices
    for effect in filter(may_be_seen, objects_with(Role.EFFECT)):
        purpose = str(purpose_of(effect))
        if purpose not in _KINDS or effect.hide_render:
            continue
        if purpose == "SCORCHES":
            target = effect[METADATA_KEY].get("follows")
            moves = (
                worlds[target] @ np.linalg.pinv(target.matrix_world)
                if target in worlds
                else np.eye(4)
            )
            yield purpose, discs_of(effect, _ROW), _SOOT, moves
            continue
        rows = read_rows(mesh_of(effect), _ROW)
        if purpose == "SHARDS":
            rows = _fewer(rows)
        palette = palette_of(effect)
        for colour in dict.fromkeys(palette):
            is_own = np.array([other == colour for other in palette])[rows["tint"]]
            yield purpose, rows[is_own], colour, np.array(effect.matrix_world)


def _fewer(shards: Array) -> Array:
    """A force field has too many pieces for a node each, so fewer and larger ones stand in."""
    step = math.ceil(len(shards) / len(set(shards["frame"])) / _MOST_PROPS)
    shards["radius"] *= step**0.35
    return shards[::step]


def _playing(kind: _Kind, rows: Array, times: Array) -> Iterator[Array]:
    """The (F, 4, 4) matrices of each prop that it takes to play these rows."""
    rate = frames_per_second()
    spans = rows["frames"] + rows["duration"] + kind.seconds * rows["second"]
    # A hit that is a hair after a frame is seen on it.
    starts = rows["frame"] - 0.02
    for parts, _ in shared_out(starts, starts + spans + _REST, _MOST_PROPS):
        now = parts[np.maximum(starts[parts].searchsorted(times + 1, "right") - 1, 0)]
        life = (times - starts[now]) / spans[now]
        is_there = (life >= 0) & (life < 1)
        if is_there.any():
            life = life.clip(0, 1)
            places, ways, sizes = kind.poses(rows[now], life, (life * spans[now] / rate)[:, None])
            scales = np.outer(np.maximum(sizes * is_there, TINY), np.ones(3))
            yield compose(places, quaternions(rolled(facing(ways), now)), scales)
