"""What every kind of shot can do."""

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
from ....solvers.volley.planning import DeflectTarget
from ...common.arrays import as_triple
from ...common.lookup import get_frame_rate


def gravity(seconds: float | None = None) -> Array:
    """In units per frame squared, for a frame of the scene or of so many `seconds`."""
    scene = bpy.context.scene
    frame = 1 / get_frame_rate() if seconds is None else seconds
    return np.array(as_triple(scene.gravity)) * float(frame) ** 2 * scene.use_gravity


@dataclass(frozen=True)
class Shot:
    """One thing that flies."""

    object: Object
    """The shot itself, or the emitter or node object that it comes from."""
    index: int | None
    """A particle's index, or a point's id. None for an object."""
    name: str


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
    NEEDS_POSES: ClassVar[bool] = True
    """Whether `read` needs the scene to be at that time."""
    NEEDS_PATHS: ClassVar[bool] = False
    """They are drawn only through `block`, even if none has a new path."""
    count: int

    @abstractmethod
    def shot(self, number: int) -> Shot: ...

    def read(self, time: float, depsgraph: Depsgraph) -> ShotStates:
        """Return where they are. Those that have flights are never asked."""
        raise NotImplementedError

    def flights(self) -> tuple[Array, Array]:
        """Return a FLIGHT row and a radius for each. One that starts at NaN has to be read."""
        flights = np.zeros(self.count, FLIGHT)
        flights["start"] = np.nan
        return flights, np.zeros(self.count)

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

    def warnings(self) -> list[str]:
        """Where its blocked shots fall short of playing in any order."""
        return []


def numbered(name: str, index: int) -> str:
    return f"{name} #{index}"
