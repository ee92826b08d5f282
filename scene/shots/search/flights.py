"""The free flight of shots that have bounced."""

import numpy as np

from ....solvers.checks import Array
from ....solvers.quaternions import between, product
from ..paths import SHORTEST_GAP, keys


class Flights:
    """Each keeps turned along its path."""

    def __init__(self, count: int, pull: Array) -> None:
        self._pull, self._keys = pull, []
        self._launched = np.full(count, np.nan)
        self._points, self._velocities = np.zeros((2, count, 3))
        self._turns = np.zeros((count, 4))

    def launch(
        self, shots: Array, times: Array, points: Array, velocities: Array, turns: Array
    ) -> None:
        self._launched[shots], self._points[shots] = times, points
        self._velocities[shots], self._turns[shots] = velocities, turns
        self._keys.append(keys(shots, times, points, turns, self._pull))

    def at(self, shots: Array, time: Array | float) -> Array:
        elapsed = (time - self._launched[shots])[:, None]
        return self._points[shots] + self._velocities[shots] * elapsed + self._pull * elapsed**2 / 2

    def velocity(self, shots: Array, time: Array | float) -> Array:
        return self._velocities[shots] + self._pull * (time - self._launched[shots])[:, None]

    def turn(self, shots: Array, time: Array | float) -> Array:
        since_launch = between(self._velocities[shots], self.velocity(shots, time))
        return product(since_launch, self._turns[shots])

    def arrive(self, shots: Array, times: Array) -> None:
        """Ends flights just short of their next impact, so that they turn there and not before."""
        times = times - 2 * SHORTEST_GAP
        long = times > self._launched[shots]
        self._fly(shots[long], times[long])

    def keys_until(self, end: float, flying: Array) -> list[Array]:
        shots = np.flatnonzero(flying & (self._launched < end))
        self._fly(shots, np.full(len(shots), end))
        return self._keys

    def _fly(self, shots: Array, ends: Array) -> None:
        # A falling shot turns unevenly, most of all early on, so its arc gets keys on the way.
        shares = (np.arange(1, 17) / 16) ** 2 if self._pull.any() else [1.0]
        for share in shares:
            times = self._launched[shots] + (ends - self._launched[shots]) * share
            points, turns = self.at(shots, times), self.turn(shots, times)
            self._keys.append(keys(shots, times, points, turns, self._pull))
