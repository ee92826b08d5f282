"""Volumes in the way of shots."""

from typing import Self

import numpy as np

from ....solvers.checks import Array
from ....solvers.sweeps.boxes import placed
from ....solvers.sweeps.convex import first_touch
from ....solvers.sweeps.impacts import IMPACT, Moves
from ....solvers.vectors import length, unit
from ....solvers.volumes.solids import Solid
from ...blender.arrays import moved
from .obstacles import BULGE, PROBES, Obstacle

_UNIT_PROBES = np.resize(np.concatenate([np.eye(3), -np.eye(3)]), (PROBES, 3))


class VolumeObstacle(Obstacle):
    def __init__(self, matrix: Array, solid: Solid, ground: float, top: float) -> None:
        """It is not there below `ground` in the world, nor above `top` in its own space."""
        self.matrix, self._solid, self._ground, self._top = matrix, solid, ground, top
        self._half_sizes = length(matrix[:3, :3])
        self._axes = matrix[:3, :3] / self._half_sizes
        self.box = placed(matrix, solid.bounds[..., None])[..., 0]

    def _own_probes(self) -> Array:
        return _UNIT_PROBES

    def may_meet(self, earlier: Self, moves: Moves) -> bool:
        return bool(self._are_near(earlier, moves, 1 + BULGE).any())

    def _are_near(self, earlier: Self, moves: Moves, strides: float) -> Array:
        start, end = earlier._seen(moves.starts), self._seen(moves.ends)
        gaps = np.abs(self._solid.nearest(end, self._half_sizes)[0])
        was = np.abs(earlier._solid.nearest(end, earlier._half_sizes)[0])
        return gaps - moves.radii <= strides * (length(end - start) + 2 * np.abs(gaps - was))

    def impacts(self, earlier: Self, moves: Moves) -> Array:
        near = np.flatnonzero(self._are_near(earlier, moves, 1.1))
        if not len(near):
            return np.empty(0, IMPACT)
        impacts = self._where_seen(earlier, moves.pick(near))
        impacts["move"] = near[impacts["move"]]
        return impacts

    def _where_seen(self, earlier: Self, moves: Moves) -> Array:
        impacts = self._crossings(earlier, moves)
        absent = ~self._is_there(impacts)
        if not absent.any():
            return impacts
        # One that comes in where nothing is seen can still leave where something is.
        rows = impacts["move"][absent]
        onward = moves.pick(rows)
        onward.spans[:, 0] = impacts["fraction"][absent] + 1e-6
        later = self._crossings(earlier, onward, from_inside=True)
        later["move"] = rows[later["move"]]
        return np.concatenate([impacts[~absent], later[self._is_there(later)]])

    def _is_there(self, impacts: Array) -> Array:
        local = impacts["local"]
        return (moved(self.matrix, local)[:, 2] >= self._ground) & (local[:, 2] <= self._top)

    def _crossings(self, earlier: Self, moves: Moves, from_inside: bool = False) -> Array:
        start = earlier._seen(moves.starts)
        step = self._seen(moves.ends) - start
        size = earlier._half_sizes[:, None]
        growth = self._half_sizes[:, None] - size

        def nearest(fraction: Array) -> tuple[Array, Array]:
            points, sizes = start + step * fraction, size + growth * fraction
            distance, normal = self._solid.nearest(points, sizes)
            if earlier._solid is self._solid:
                return distance, normal
            was, faced = earlier._solid.nearest(points, sizes)
            return was + (distance - was) * fraction, unit(faced + (normal - faced) * fraction)

        fraction, side = first_touch(
            lambda at: nearest(at)[0], moves.radii, moves.spans, from_inside
        )
        touched, fraction = np.isfinite(fraction), np.nan_to_num(fraction)
        distance, outward = nearest(fraction)
        surface = start + step * fraction - outward * distance
        normal = (earlier._axes @ outward) * (1 - fraction) + (self._axes @ outward) * fraction
        impacts = np.zeros(len(fraction), IMPACT)
        impacts["move"], impacts["fraction"] = np.arange(len(fraction)), fraction
        impacts["local"], impacts["weights"] = (surface / (size + growth * fraction)).T, (1, 0, 0)
        impacts["normal"] = unit(normal * side).T
        return impacts[touched]

    def corners(self, impacts: Array) -> Array:
        spots = moved(self.matrix, impacts["local"])
        return spots[:, None] + np.array([np.zeros(3), self._axes[:, 0], self._axes[:, 1]])

    def _seen(self, points: Array) -> Array:
        """As columns along its own axes, in world units."""
        return ((points - self.matrix[:3, 3]) @ self._axes).T
