"""A volume's shape in its own space, before its matrix stretches it. Points are columns."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from ..checks import Array
from ..sweeps.convex import deepest_in
from ..vectors import dot, length
from .bisection import WALL, Crossings, narrow
from .cylinder import bisect_cylinder
from .distances import to_cylinder, to_ellipsoid
from .sphere import bisect_sphere

UNIT = np.ones(3)


class Solid(ABC):
    """It is convex, or very nearly."""

    INSIDE: ClassVar[float] = 1 - 1e-6
    """A source outside is brought this far in, so that rounding cannot leave it outside."""
    centre: Array = np.zeros(3)
    bounds: Array = np.array([-UNIT, UNIT])

    @abstractmethod
    def nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        """When stretched by `half_sizes`: the signed distance, and the outward normal."""

    def holds(self, points: Array) -> Array:
        return self.nearest(points, UNIT)[0] <= 0

    def bisect(self, start: Array, end: Array, tolerance: float) -> Crossings:
        step = end - start
        count = start.shape[1]

        def distance(fraction: Array) -> Array:
            return self.nearest(start + step * fraction, UNIT)[0]

        # A segment with an end inside needs no search for its deepest point.
        is_plain = (self.holds(start) | self.holds(end)).all()
        deepest = np.ones(count)
        deepest = deepest if is_plain else deepest_in(distance, np.zeros(count), deepest)
        hit, found = narrow(self.holds, start, step, deepest, distance(deepest) <= 0, tolerance, 64)
        normal = np.where(hit, self.nearest(np.nan_to_num(found.location), UNIT)[1], np.nan)
        return Crossings(hit, found.location.T, normal.T, np.full(count, WALL), *found[1:])

    def reach(self, ways: Array) -> Array:
        """From its centre to its surface, along unit vectors."""
        start = self.centre[:, None] + 0 * ways
        end = start + ways * length(self.bounds[1] - self.bounds[0])
        return length(self.bisect(start, end, 1e-7).location.T - start)


class Drum(Solid):
    def nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        return to_cylinder(points, half_sizes)

    def bisect(self, start: Array, end: Array, tolerance: float) -> Crossings:
        return bisect_cylinder(start, end, 1.0, 1.0, tolerance, 64)


class Ball(Solid):
    def nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        return to_ellipsoid(points, half_sizes)

    def holds(self, points: Array) -> Array:
        return dot(points, points) <= 1

    def bisect(self, start: Array, end: Array, tolerance: float) -> Crossings:
        return bisect_sphere(start, end, 1.0, tolerance, 64)

    def reach(self, ways: Array) -> Array:
        return np.ones(ways.shape[1])


DRUM = Drum()
BALL = Ball()
