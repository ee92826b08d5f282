"""A volume's shape in its own space, before its matrix stretches it. Points are columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ..checks import Array
from ..sweep.convex import deepest_in
from ..vectors import dot, length, unit
from .bisection import Crossings, narrow, within_sphere

_NEWTON_STEPS = 14

UNIT = np.ones(3)


class Solid(ABC):
    """It is convex, or very nearly."""

    INSIDE = 1 - 1e-6
    """A source outside is brought this far in, so that rounding cannot leave it outside."""
    centre: Array = np.zeros(3)
    bounds: Array = np.array([-UNIT, UNIT])

    @abstractmethod
    def nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        """When stretched by `half_sizes`: the signed distance, and the outward normal."""

    def holds(self, points: Array) -> Array:
        offsets = points - self.centre.reshape(3, -1)
        return length(offsets) <= self.reach(unit(offsets + 1e-300))

    def bisect(self, start: Array, end: Array, tolerance: float) -> Crossings:
        step = end - start

        def distance(fractions: Array) -> Array:
            points = (start[:, None] + step[:, None] * fractions).reshape(3, -1)
            return self.nearest(points, UNIT)[0].reshape(fractions.shape)

        def normal_at(points: Array) -> Array:
            return self.nearest(points, UNIT)[1]

        deepest = np.ones(start.shape[1])
        # A segment with an end inside needs no search for its deepest point.
        if not (self.holds(start) | self.holds(end)).all():
            deepest = deepest_in(distance, np.zeros_like(deepest), deepest)
        enters = distance(deepest[None])[0] <= 0
        return narrow(self.holds, normal_at, start, step, deepest, enters, tolerance, 64)

    @abstractmethod
    def reach(self, ways: Array) -> Array:
        """From its centre to its surface, along unit vectors."""


class Drum(Solid):
    def nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        across = np.hypot(points[0], points[1])
        wall = across - half_sizes[0]
        cap = np.abs(points[2]) - half_sizes[2]
        beyond = np.maximum([wall, cap], 0)
        distance = np.hypot(*beyond) + np.minimum(np.maximum(wall, cap), 0)
        sideways, upward = np.where(distance > 0, beyond, [wall >= cap, wall < cap])
        level = points[:2] / np.maximum(across, 1e-300)
        return distance, unit(np.array([*(level * sideways), np.sign(points[2]) * upward]))

    def reach(self, ways: Array) -> Array:
        x, y, z = ways
        return 1 / np.maximum(np.hypot(x, y), np.abs(z))


class Ball(Solid):
    def nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        """It lies `t` unnormalised normals back from each point, and Newton finds `t`."""
        sizes = np.broadcast_to(half_sizes.reshape(3, -1), points.shape)
        if (np.ptp(sizes, axis=0) <= 1e-6 * sizes[0]).all():
            return length(points) - sizes[0], unit(points)
        # On a plane of symmetry there may be two nearest points. A nudge picks one.
        points = np.copysign(np.maximum(np.abs(points), 1e-6 * sizes), points)
        squares = sizes**2
        scaled = sizes * points
        t = (np.abs(scaled) - squares).max(axis=0)
        for _ in range(_NEWTON_STEPS):
            foot = scaled / (t + squares)
            excess = dot(foot, foot)
            t = t + excess * (np.sqrt(excess) - 1) / dot(foot, foot / (t + squares))
        normal = points / (t + squares)
        return t * length(normal), unit(normal)

    def holds(self, points: Array) -> Array:
        return within_sphere(1, points)

    def reach(self, ways: Array) -> Array:
        return np.ones(ways.shape[1])


class _Shapes(Solid):
    """Another solid for each column. A hull that follows its meshes has one for each frame.

    Its centre and its bounds have a last axis for the columns.
    """

    def __init__(self, solids: Sequence[Solid] | Array) -> None:
        self.INSIDE = solids[0].INSIDE
        each = np.array(solids)
        self._columns_of = {solid: each == solid for solid in set(solids)}
        self.centre = np.column_stack([solid.centre for solid in solids])
        self.bounds = np.stack([solid.bounds for solid in solids], axis=-1)

    def nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        sizes = np.broadcast_to(half_sizes.reshape(3, -1), points.shape)
        distances = np.empty(points.shape[1])
        normals = np.empty_like(points)
        for solid, columns in self._columns_of.items():
            own = np.resize(columns, len(distances))
            distances[own], normals[:, own] = solid.nearest(points[:, own], sizes[:, own])
        return distances, normals

    def reach(self, ways: Array) -> Array:
        reaches = np.empty(ways.shape[1])
        for solid, own in self._columns_of.items():
            reaches[own] = solid.reach(ways[:, own])
        return reaches


def by_column(solids: Sequence[Solid] | Array) -> Solid:
    """One that answers each column as the solid in its place does."""
    return _Shapes(solids) if len(set(solids)) > 1 else next(iter(solids), BALL)


DRUM = Drum()
BALL = Ball()
