"""Targets as shots meet them: copied out of Blender at one moment, and swept to the next."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.sweeps.impacts import IMPACT, Moves

PROBES = 12
"""Points of each part that are watched for a jump."""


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
    def impacts(self, earlier: Any, moves: Moves) -> Array:
        """IMPACT rows for the step since `earlier`: the same part then, or itself if still."""

    @abstractmethod
    def corners(self, impacts: Array) -> Array:
        """(N, 3 corners, 3) the spots' triangles in the world; NaN for one that is gone."""

    def continues(self, earlier: Any) -> bool:
        """Whether its points are those of `earlier`, moved."""
        return True

    def holds(self, points: Array) -> Array:
        """For each point, whether this is a mesh that is closed, or nearly, around it."""
        return np.zeros(len(points), bool)


Sweep = tuple[int, Obstacle, Obstacle]
"""A part, before and after a step."""


def all_impacts(pairs: list[Sweep], moves: Moves) -> Array:
    """IMPACT rows for each move's first touch of each part."""
    found = [np.empty(0, IMPACT)]
    if not pairs:
        return found[0]
    boxes = np.array([(before.box, after.box) for _, before, after in pairs])
    lows, highs = boxes[:, :, 0].min(axis=1), boxes[:, :, 1].max(axis=1)
    rows = moves.near(lows.min(axis=0), highs.max(axis=0))
    moves = moves.pick(rows)
    for (part, before, after), low, high in zip(pairs, lows, highs, strict=True):
        if len(rows) and len(near := moves.near(low, high)):
            impacts = after.impacts(before, moves.pick(near))
            impacts["move"], impacts["part"] = rows[near[impacts["move"]]], part
            found.append(impacts)
    return np.concatenate(found)
