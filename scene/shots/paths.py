"""Where shots are, as arrays. The search knows a shot only by its number."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from bpy.types import Depsgraph

from ...solvers.checks import Array


@dataclass(frozen=True)
class Positions:
    """The shots that exist at one moment. A shot keeps its number from birth to death."""

    numbers: Array
    """(N,) in rising order."""
    points: Array
    """(N, 3)"""


class Shots(ABC):
    """One kind of thing that flies."""

    count: int
    """Its shots are numbered from zero up to this."""

    @abstractmethod
    def read(self, wanted: Array, depsgraph: Depsgraph) -> Positions:
        """`wanted` has a flag for each shot. The others may be left out."""
