"""The interface that every kind of shot gives to a search, and to the outputs that block it."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import dataclass
from typing import ClassVar

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.sweep.flights import FLIGHT
from ....solvers.sweep.paths import Paths
from ....solvers.sweep.rules import ShotStates
from ....solvers.volley.launches import DeflectTarget
from ...common.arrays import as_triple
from ...common.lookup import get_frame_rate


def get_gravity(seconds: float | None = None) -> Array:
    """Return the scene's gravity, (3,) in units a frame squared.

    A frame lasts for `seconds`, or by default as long as the scene's do.
    """
    scene = bpy.context.scene
    if seconds is None:
        seconds = 1 / get_frame_rate()
    return np.array(as_triple(scene.gravity)) * float(seconds) ** 2 * scene.use_gravity


def format_shot_name(name: str, index: int) -> str:
    """Return the name of one of an object's many shots, as in "Emitter #12"."""
    return f"{name} #{index}"


@dataclass(frozen=True)
class Shot:
    """Names one thing that flies."""

    object: Object
    """The shot itself, or the emitter or node object that it comes from."""
    index: int | None
    """A particle's index, or a point's id. None for an object."""
    name: str


class PathOverride(ABC):
    """Keeps the shots of one object, its `owner`, on their new paths."""

    def __init__(self, owner: Object) -> None:
        self.owner = owner

    @abstractmethod
    def suspend(self, undo: ExitStack) -> None:
        """Put the shots on their own paths until `undo` closes."""

    @abstractmethod
    def release(self) -> None:
        """Put the shots back on their own paths for good."""


class Shots(ABC):
    """Stands for S shots of one kind. Each keeps its number, from 0, from birth to death."""

    CAN_JUMP: ClassVar[bool] = True
    """Whether one can be somewhere else at once, as a keyed object can."""
    NEEDS_POSES: ClassVar[bool] = True
    """Whether `read` needs the scene to be at that time."""
    NEEDS_PATHS: ClassVar[bool] = False
    """Whether they are drawn only through `override_paths`, even if none has a new path."""
    count: int

    @abstractmethod
    def get_shot(self, number: int) -> Shot:
        """Return the shot that has this number."""

    def read(self, time: float, depsgraph: Depsgraph) -> ShotStates:
        """Return where they are. Those that have flights are never asked."""
        raise NotImplementedError

    def get_flights(self) -> tuple[Array, Array]:
        """Return (S,) FLIGHT rows and (S,) radii. A shot that starts at NaN has to be read."""
        flights = np.zeros(self.count, FLIGHT)
        flights["start"] = np.nan
        return flights, np.zeros(self.count)

    @abstractmethod
    def override_paths(self, paths: Paths, gone: Array) -> list[Object]:
        """Make the shots that have a new path follow it, and return the helpers that this needs.

        Each vanishes at its frame in `gone`, (S,).
        """

    @staticmethod
    @abstractmethod
    def find_overrides(obj: Object) -> list[PathOverride]:
        """Return what `override_paths` has left on an object."""

    def get_objects(self) -> list[Object]:
        """Return an object for each shot, or the one that they all come from."""
        return [self.get_shot(0).object]

    def get_colours(self) -> Array:
        """Return (S, 3) colours, with NaN for each shot that has none of its own."""
        return np.full((self.count, 3), np.nan)

    def get_damages(self) -> Array:
        """Return (S,) damages, with NaN for each shot that does that of its object or group."""
        return np.full(self.count, np.nan)

    def get_deflect_targets(self) -> dict[int, DeflectTarget]:
        """Return what some of the shots are deflected to, by their numbers."""
        return {}

    def get_lives(self) -> Array:
        """Return the (S, 2) times of birth and death, where `read` gives points beyond them."""
        return np.tile([-np.inf, np.inf], (self.count, 1))

    def needs_rehearsal(self) -> bool:
        """Return whether `rehearse` must see every whole frame, in order, before the search."""
        return False

    def rehearse(self, frame: int, depsgraph: Depsgraph) -> None:
        """Take note of the shots on a whole frame, at which the scene now is."""

    def warn_about_playback(self) -> list[str]:
        """Return warnings where the blocked shots fall short of playing in any order."""
        return []
