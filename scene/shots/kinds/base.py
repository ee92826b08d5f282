"""Where shots are, as arrays. The search knows a shot only by its number."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.sweeps.impacts import Moves
from ..paths import Paths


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


class Block(ABC):
    """What keeps the shots of one object on their new paths."""

    def __init__(self, owner: Object, helper: Object) -> None:
        self.owner, self.helper = owner, helper

    @abstractmethod
    def suspend(self, undo: ExitStack) -> None:
        """Its shots are on their own paths until `undo` closes."""

    @abstractmethod
    def release(self) -> None: ...


class Shots(ABC):
    """Things of one kind that fly. Each keeps its number from birth to death."""

    CAN_JUMP: ClassVar[bool] = True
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
    def blocks_on(obj: Object) -> list[Block]: ...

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
