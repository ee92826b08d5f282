"""Volumes in the way of shots."""

from collections.abc import Callable, Iterator
from typing import Self

import numpy as np
from bpy.types import Object

from ...solvers.bisection import Crossings
from ...solvers.checks import Array
from ...solvers.orientation import UP, facing
from ...solvers.vectors import length
from ..blender.arrays import moved
from .obstacles import Contact, Obstacles, Spot

_UNIT_TOLERANCE = 1e-7

Bisect = Callable[[Array, Array, float], Crossings]
"""Crosses the unit volume with segments, given as columns, to a tolerance."""


class VolumeObstacles(Obstacles):
    def __init__(self, matrices: dict[Object, Array], bisect: Bisect) -> None:
        self._matrices, self._bisect = matrices, bisect

    def corners_of(self, spot: Spot) -> Array | None:
        matrix = self._matrices.get(spot.part[0])
        return None if matrix is None else moved(matrix, spot.corners)

    def contacts(self, earlier: Self, starts: Array, ends: Array) -> Iterator[Contact]:
        for volume, after in self._matrices.items():
            before = earlier._matrices.get(volume, after)
            start = moved(np.linalg.inv(before), starts)
            end = moved(np.linalg.inv(after), ends)
            crossings = self._bisect(start.T, end.T, _UNIT_TOLERANCE)
            for path in np.flatnonzero(crossings.hit).tolist():
                location = crossings.location[path]
                fraction = length(location - start[path]) / length(end[path] - start[path])
                x, y, _ = facing(crossings.normal[[path]], UP)[0].T
                if np.linalg.det(after) < 0:
                    x, y = y, x
                triangle = np.array([location, location + x, location + y])
                spot = Spot((volume, 0), triangle, np.array([1.0, 0, 0]))
                corners = moved(before + (after - before) * fraction, triangle)
                yield Contact(path, float(fraction), spot, corners)
