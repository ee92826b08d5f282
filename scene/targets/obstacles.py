"""Targets as shots meet them: copied out of Blender at one moment, and swept to the next."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ...solvers.sweep import Paths

PROBES = 12
"""Points of each part that are watched for a jump."""

CONTACT = np.dtype(
    [
        ("path", np.intp),
        ("fraction", float),
        ("part", np.intp),
        ("vertices", np.intp, 3),
        ("weights", float, 3),
        ("local", float, 3),
        ("normal", float, 3),
    ]
)
"""A path meets a spot that moves with a target: on a mesh's triangle, or `local` to a volume."""


class Parts:
    """Numbers each mesh and each volume among the targets, the same way at every moment."""

    def __init__(self) -> None:
        self.owners: list[Object] = []
        self._numbers: dict[tuple[Object, int], int] = {}

    def number(self, owner: Object, instance: int = 0) -> int:
        if (owner, instance) not in self._numbers:
            self._numbers[owner, instance] = len(self.owners)
            self.owners.append(owner)
        return self._numbers[owner, instance]


class Obstacle(ABC):
    """One part at one moment."""

    matrix: Array
    box: Array
    """(2, 3) in the world."""
    probes: Array
    """(PROBES, 3) in the world."""

    @abstractmethod
    def contacts(self, earlier: Any, paths: Paths) -> Array:
        """CONTACT rows for the step since `earlier`: the same part then, or itself if still."""

    @abstractmethod
    def corners(self, contacts: Array) -> Array:
        """(N, 3 corners, 3) the spots' triangles in the world; NaN for one that is gone."""

    def continues(self, earlier: Any) -> bool:
        """Whether its points are those of `earlier`, moved."""
        return True


Watch = Callable[[list[Object], Depsgraph], dict[int, Obstacle]]
"""Reads some of the objects that it was made for, by the numbers of their parts."""
