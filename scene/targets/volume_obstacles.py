"""Volumes in the way of shots."""

from collections.abc import Callable
from typing import Self

import numpy as np

from ...solvers.checks import Array
from ...solvers.convex import first_touch
from ...solvers.sweep import Paths
from ...solvers.vectors import length, unit
from ..blender.arrays import moved
from .obstacles import CONTACT, PROBES, Obstacle

Nearest = Callable[[Array, Array], tuple[Array, Array]]
"""For columns of points and half sizes: the signed distance, and the outward normal."""

_UNIT_PROBES = np.resize(np.concatenate([np.eye(3), -np.eye(3)]), (PROBES, 3))


class VolumeObstacle(Obstacle):
    def __init__(self, matrix: Array, nearest: Nearest, ground: float) -> None:
        """Below `ground` it is not there."""
        self.matrix, self._nearest, self._ground = matrix, nearest, ground
        self._half_sizes = length(matrix[:3, :3])
        self._axes = matrix[:3, :3] / self._half_sizes
        reach = np.abs(matrix[:3, :3]).sum(axis=1)
        self.box = np.array([matrix[:3, 3] - reach, matrix[:3, 3] + reach])
        self.probes = moved(matrix, _UNIT_PROBES)

    def contacts(self, earlier: Self, paths: Paths) -> Array:
        start, end = earlier._seen(paths.starts), self._seen(paths.ends)
        before, growth = (
            earlier._half_sizes[:, None],
            (self._half_sizes - earlier._half_sizes)[:, None],
        )

        def nearest(fraction: Array) -> tuple[Array, Array]:
            return self._nearest(start + (end - start) * fraction, before + growth * fraction)

        fraction, side = first_touch(lambda at: nearest(at)[0], paths.radii, paths.spans)
        touched, fraction = np.isfinite(fraction), np.nan_to_num(fraction)
        distance, outward = nearest(fraction)
        surface = start + (end - start) * fraction - outward * distance
        contacts = np.zeros(len(fraction), CONTACT)
        contacts["path"], contacts["fraction"] = np.arange(len(fraction)), fraction
        contacts["local"], contacts["weights"] = (
            (surface / (before + growth * fraction)).T,
            (1, 0, 0),
        )
        normal = (earlier._axes @ outward) * (1 - fraction) + (self._axes @ outward) * fraction
        contacts["normal"] = unit(normal * side).T
        return contacts[touched & (moved(self.matrix, contacts["local"])[:, 2] >= self._ground)]

    def corners(self, contacts: Array) -> Array:
        spots = moved(self.matrix, contacts["local"])
        return spots[:, None] + np.array([np.zeros(3), self._axes[:, 0], self._axes[:, 1]])

    def _seen(self, points: Array) -> Array:
        """As columns along its own axes, in world units."""
        return ((points - self.matrix[:3, 3]) @ self._axes).T
