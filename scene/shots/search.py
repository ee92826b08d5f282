"""Follows numbered shots from one moment to the next, until each meets an obstacle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...solvers.checks import Array
from ...solvers.vectors import unit
from ..targets.obstacles import Contact, Obstacles, Spot
from .paths import Positions

# Blender merges keys that are closer than a hundredth of a frame.
_SHORTEST_KEY_GAP = 0.02


@dataclass(frozen=True)
class Strike:
    """Where and when one shot met a target."""

    shot: int
    spot: Spot
    times: list[float]
    corners: list[Array]
    """The struck triangle in the world, at each of `times`: the impact, then whole frames."""

    @property
    def time(self) -> float:
        return self.times[0]


class Search:
    def __init__(self, count: int, radius: float, ride_for: float) -> None:
        """The struck spots are followed for `ride_for` frames."""
        self.flying = np.ones(count, bool)
        self._radius, self._ride_for = radius, ride_for
        self._seen = np.zeros(count, bool)
        self._centres = np.zeros((count, 3))
        self._headings = np.zeros((count, 3))
        self._strikes: list[Strike] = []
        self._riders: list[Strike] = []
        self._time = -math.inf
        self._obstacles: Sequence[Obstacles] = ()

    def strikes(self) -> list[Strike]:
        return sorted(self._strikes, key=lambda strike: (strike.time, strike.shot))

    def advance(self, time: float, now: Positions, obstacles: Sequence[Obstacles]) -> None:
        """`obstacles` lists the same kinds, in the same order, at every moment."""
        going_on = self._seen[now.numbers] & self.flying[now.numbers]
        if going_on.any():
            shots = now.numbers[going_on]
            starts, ends = self._noses(shots, now.points[going_on])
            contacts: list[Contact] = []
            for earlier, later in zip(self._obstacles, obstacles, strict=True):
                contacts += later.contacts(earlier, starts, ends)
            self._strike(shots, contacts, time)
        self._seen[:] = False
        self._seen[now.numbers] = True
        self._centres[now.numbers] = now.points
        self._time, self._obstacles = time, obstacles
        if not time % 1:
            self._ride(time)

    def _noses(self, shots: Array, centres: Array) -> tuple[Array, Array]:
        """Where the step starts and ends for the nose: a radius ahead of the centre."""
        starts = self._centres[shots] + self._headings[shots] * self._radius
        headings = unit((centres - self._centres[shots]).T).T
        has_moved = headings.any(axis=1)
        self._headings[shots[has_moved]] = headings[has_moved]
        return starts, centres + self._headings[shots] * self._radius

    def _strike(self, shots: Array, contacts: list[Contact], now: float) -> None:
        for contact in sorted(contacts, key=lambda contact: contact.fraction):
            shot = int(shots[contact.path])
            if self.flying[shot]:
                self.flying[shot] = False
                time = self._time + (now - self._time) * contact.fraction
                strike = Strike(shot, contact.spot, [time], [contact.corners])
                self._strikes.append(strike)
                if self._ride_for:
                    self._riders.append(strike)

    def _ride(self, time: float) -> None:
        for strike in self._riders:
            for obstacles in self._obstacles:
                corners = obstacles.corners_of(strike.spot)
                if corners is not None and time > strike.times[-1] + _SHORTEST_KEY_GAP:
                    strike.times.append(time)
                    strike.corners.append(corners)
        self._riders = [strike for strike in self._riders if time < strike.time + self._ride_for]
