"""What every kind of shot can do, and paths: where shots go, as keys that are joined by arcs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.quaternions import blend
from ....solvers.sweep.impacts import Moves
from ....solvers.vectors import length, run_starts
from ....solvers.volley.planning import DeflectTarget
from ...common.arrays import triple
from ...common.lookup import frames_per_second

KEY = np.dtype(
    [
        ("shot", np.int32),
        ("time", float),
        ("point", np.float32, 3),
        ("turn", np.float32, 4),
        ("pull", np.float32, 3),
    ]
)
"""From a key to the next, a shot falls with `pull`, in units per frame squared."""

Paths = Array
"""KEY rows, by shot and then by time."""

SHORTEST_GAP = 0.011
"""Blender merges keys that are closer than a hundredth of a frame."""

_NEAR_ENOUGH = 1e-4
_ALIGNED = math.cos(math.radians(0.2) / 2)


def keys(
    shots: Array, time: Array | float, points: Array, turns: Array, pull: Array | float = 0
) -> Array:
    rows = np.empty(len(shots), KEY)
    rows["shot"] = shots
    rows["time"] = time
    rows["pull"] = pull
    rows["point"] = points
    rows["turn"] = turns
    return rows


def in_order(parts: Iterable[Array]) -> Paths:
    rows = np.concatenate([np.empty(0, KEY), *parts])
    return rows[np.lexsort((rows["time"], rows["shot"]))]


def by_shot(paths: Paths) -> list[Paths]:
    return np.split(paths, np.flatnonzero(run_starts(paths["shot"])))[1:]


def thinned(paths: Paths) -> Paths:
    """Without the keys that their neighbours imply. Most flights come down to a few."""
    while True:
        count = len(paths)
        # Every other key at a time, so that no key goes on the word of one that also goes.
        for first in (1, 2):
            middle = np.arange(first, len(paths) - 1, 2)
            implied = _implied(paths[middle - 1], paths[middle], paths[middle + 1])
            paths = np.delete(paths, middle[implied])
        if len(paths) >= 0.98 * count:
            return paths


def _implied(before: Array, key: Array, after: Array) -> Array:
    point, turn = on_arcs(before, after, key["time"])
    bent = length((key["pull"] - before["pull"]).T) * (after["time"] - key["time"]) ** 2 / 8
    return (
        (before["shot"] == after["shot"])
        & (length((point - key["point"]).T) + bent <= _NEAR_ENOUGH)
        & (np.abs((turn * key["turn"]).sum(axis=1)) >= _ALIGNED)
    )


def keys_between(key: Array, after: Array, times: Array) -> Array:
    """Keys at `times`, on the arc from one key to the next."""
    before = np.repeat(key, len(times))
    after = np.repeat(after, len(times))
    return keys(before["shot"], times, *on_arcs(before, after, times), before["pull"])


def straightened(path: Paths) -> Paths:
    """For what runs straight between keys: a fall gets one every half frame."""
    rows = [path]
    for place in np.flatnonzero(path["pull"][:-1].any(axis=1)):
        key = path[place]
        after = path[place + 1]
        times = np.arange(math.floor(2 * key["time"]) + 1, 2 * after["time"] - 0.1) / 2
        rows.append(keys_between(key, after, times))
    path = in_order(rows)
    # Of two that are too near, the later stays.
    return path[np.diff(path["time"], append=np.inf) >= SHORTEST_GAP]


def on_arcs(
    before: Array, after: Array, times: Array | float, with_turns: bool = True
) -> tuple[Array, Array]:
    elapsed = times - before["time"]
    span = after["time"] - before["time"]
    share = elapsed / np.where(span > 0, span, 1)
    sag = before["pull"] * (elapsed * (elapsed - span) / 2)[:, None]
    points = before["point"] + (after["point"] - before["point"]) * share[:, None] + sag
    if not with_turns:
        return points, before["turn"]
    return points, blend(before["turn"], after["turn"], np.clip(share, 0, 1))


def gravity(seconds: float | None = None) -> Array:
    """In units per frame squared, for a frame of the scene or of so many `seconds`."""
    scene = bpy.context.scene
    frame = 1 / frames_per_second() if seconds is None else seconds
    return np.array(triple(scene.gravity)) * float(frame) ** 2 * scene.use_gravity


@dataclass(frozen=True)
class Shot:
    """One thing that flies."""

    object: Object
    """The shot itself, or the emitter or node object that it comes from."""
    index: int | None
    """A particle's index, or a point's id. None for an object."""
    name: str


class State(NamedTuple):
    """All the shots of one kind at one moment."""

    points: Array
    """(S, 3), NaN for those that are not there."""
    sizes: Array
    """(S,) each one's own radius."""
    turns: Callable[[Array], Array]
    """The quaternions of some of them."""


class PathOverride(ABC):
    """What keeps the shots of one object on their new paths."""

    def __init__(self, owner: Object) -> None:
        self.owner = owner

    @abstractmethod
    def suspend(self, undo: ExitStack) -> None:
        """Its shots are on their own paths until `undo` closes."""

    @abstractmethod
    def release(self) -> None: ...


class Shots(ABC):
    """Things of one kind that fly. Each keeps its number from birth to death."""

    CAN_JUMP: ClassVar[bool] = True
    NEEDS_PATHS: ClassVar[bool] = False
    """They are drawn only through `block`, even if none has a new path."""
    count: int

    @abstractmethod
    def shot(self, number: int) -> Shot: ...

    @abstractmethod
    def read(self, time: float, depsgraph: Depsgraph) -> State: ...

    @abstractmethod
    def block(self, paths: Paths, gone: Array) -> list[Object]:
        """Make the shots that have a new path follow it, until each is `gone`. Returns helpers."""

    @staticmethod
    @abstractmethod
    def blocks_on(obj: Object) -> list[PathOverride]: ...

    def objects(self) -> list[Object]:
        """One for each shot, or the one that they all come from."""
        return [self.shot(0).object]

    def colours(self) -> Array:
        """(S, 3) NaN for each that has no colour of its own."""
        return np.full((self.count, 3), np.nan)

    def damages(self) -> Array:
        """NaN for each that does the damage of its object, or of its group."""
        return np.full(self.count, np.nan)

    def quarries(self) -> dict[int, DeflectTarget]:
        """By their numbers, what some shots are deflected to."""
        return {}

    def rehearses(self) -> bool:
        """Whether it needs to see every whole frame before the search."""
        return False

    def rehearse(self, frame: int, depsgraph: Depsgraph) -> None: ...

    def lives(self) -> Array:
        """(S, 2) the times of birth and death, where `read` gives points beyond them."""
        return np.tile([-np.inf, np.inf], (self.count, 1))

    def intended(self, start: float, end: float) -> tuple[Array, Moves] | None:
        """Numbers, and the moves that those shots were making when something turned them aside."""
        return None

    def warnings(self) -> list[str]:
        """Where its blocked shots fall short of playing in any order."""
        return []


def numbered(name: str, index: int) -> str:
    return f"{name} #{index}"
