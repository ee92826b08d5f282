"""Targets as shots meet them: copied out of Blender at one moment, and swept to the next."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.sweeps.boxes import Boxes, grown, swept
from ....solvers.sweeps.impacts import IMPACT, Moves
from ...blender.arrays import moved

PROBES = 12
"""Points of each part that are watched for a jump."""
BULGE = 0.5
"""How far an arc of up to half a turn strays from its chord, as a share of that."""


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

    @cached_property
    def inverse(self) -> Array:
        return np.linalg.pinv(self.matrix)

    @cached_property
    def size(self) -> float:
        return float((self.box[1] - self.box[0]).max())

    @cached_property
    def probes(self) -> Array:
        """(PROBES, 3) in the world."""
        return moved(self.matrix, self._own_probes())

    @abstractmethod
    def _own_probes(self) -> Array: ...

    @abstractmethod
    def may_meet(self, earlier: Any, moves: Moves) -> bool:
        """Whether a move comes near it, even if its way since `earlier` was an arc."""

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


def near_parts(
    pairs: list[Sweep], moves: Moves, on_arcs: bool = False
) -> Iterator[tuple[Sweep, Array]]:
    """Each part whose box some moves meet, with their rows."""
    if not pairs or not len(moves.radii):
        return
    corners = np.array([(before.box, after.box) for _, before, after in pairs])
    boxes = swept(*corners.transpose(1, 2, 3, 0))
    if on_arcs:
        # A thing can turn or bend within much the same box.
        boxes = grown(boxes, np.array([(a is not b) * BULGE * b.size for _, a, b in pairs]))
    met = [(np.empty(0, int),) * 2, *Boxes(boxes).met_by(moves)]
    rows, places = map(np.concatenate, zip(*met, strict=True))
    for place in sorted(set(places.tolist())):
        yield pairs[place], rows[places == place]


def all_impacts(pairs: list[Sweep], moves: Moves) -> Array:
    """IMPACT rows for each move's first touch of each part."""
    found = []
    for (part, before, after), rows in near_parts(pairs, moves):
        if len(impacts := after.impacts(before, moves.pick(rows))):
            impacts["move"], impacts["part"] = rows[impacts["move"]], part
            found.append(impacts)
    return found[0] if len(found) == 1 else np.concatenate([np.empty(0, IMPACT), *found])
