"""What goes on after an impact: the flight of a ricochet, and the spot that was struck."""

from collections.abc import Iterable

import numpy as np

from ....solvers.checks import Array
from ....solvers.orientation import quaternions, triangle_frames
from ....solvers.quaternions import IDENTITY, invert, multiply, rotate_vectors, rotation_between
from ....solvers.sweep.impacts import IMPACT
from ..projectiles.base import SHORTEST_GAP, Paths, in_order, keys
from .steps import Moment


class Flights:
    """Each keeps turned along its path."""

    def __init__(self, pulls: Array) -> None:
        count = len(pulls)
        self._pulls = pulls
        self._keys = []
        self._launched = np.full(count, np.nan)
        self._points, self._velocities = np.zeros((2, count, 3))
        self._turns = np.zeros((count, 4))

    def launch(
        self, shots: Array, times: Array, points: Array, velocities: Array, turns: Array
    ) -> None:
        self._launched[shots] = times
        self._points[shots] = points
        self._velocities[shots] = velocities
        self._turns[shots] = turns
        self._keys.append(keys(shots, times, points, turns, self._pulls[shots]))

    def at(self, shots: Array, time: Array | float) -> Array:
        elapsed = (time - self._launched[shots])[:, None]
        return (
            self._points[shots]
            + self._velocities[shots] * elapsed
            + self._pulls[shots] * elapsed**2 / 2
        )

    def velocity(self, shots: Array, time: Array | float) -> Array:
        return (
            self._velocities[shots] + self._pulls[shots] * (time - self._launched[shots])[:, None]
        )

    def turn(self, shots: Array, time: Array | float) -> Array:
        since_launch = rotation_between(self._velocities[shots], self.velocity(shots, time))
        return multiply(since_launch, self._turns[shots])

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
        shares = (np.arange(1, 17) / 16) ** 2 if self._pulls[shots].any() else [1.0]
        for share in shares:
            times = self._launched[shots] + (ends - self._launched[shots]) * share
            points = self.at(shots, times)
            turns = self.turn(shots, times)
            self._keys.append(keys(shots, times, points, turns, self._pulls[shots]))


def spots_on(corners: Array, impacts: Array) -> Array:
    """(N, 3) the points that `impacts` name on their triangles."""
    return np.einsum("nk,nkc->nc", impacts["weights"], corners)


def carried(trail: Paths, offset: Array, turn: Array) -> tuple[Array, Array]:
    """The points and turns of a thing that is fixed to a spot, `offset` from it when struck."""
    return trail["point"] + rotate_vectors(trail["turn"], offset), multiply(trail["turn"], turn)


class Spots:
    def __init__(self) -> None:
        self._impacts = np.empty(0, IMPACT)
        self._keys = []
        self._seen: list[tuple[Array, Array, Array]] = []
        """Rows, times and corners. They become keys in bulk, which is far quicker."""
        self._until = np.empty(0)
        self._closely = np.empty(0, bool)

    def add(self, impacts: Array, until: Array, closely: bool) -> None:
        """Follow them on whole frames, or `closely` at every moment."""
        if not len(impacts):
            return
        self._impacts = np.append(self._impacts, impacts)
        self._until = np.append(self._until, until)
        self._closely = np.append(self._closely, np.full(len(impacts), closely))
        self._keys.append(keys(impacts["number"], impacts["time"], impacts["point"], IDENTITY))

    def are_wanted(self, time: float) -> bool:
        return bool((self._until >= time).any())

    def ride_on(self, parts: Iterable[int], time: float) -> bool:
        """Whether any on these parts is followed closely."""
        riding = self._impacts["part"][self._closely & (self._until >= time)]
        return not set(riding.tolist()).isdisjoint(parts)

    def follow(self, moment: Moment) -> None:
        """On a target that is gone, a spot stays put."""
        time = moment.time
        impacts = self._impacts
        due = (time > impacts["time"] + 2 * SHORTEST_GAP) & (time <= self._until)
        due = np.flatnonzero(due & (self._closely | (not time % 1)))
        parts = impacts["part"][due]
        for part in set(parts.tolist()) & moment.obstacles.keys():
            rows = due[parts == part]
            corners = moment.obstacles[part].corners(impacts[["vertices", "local"]][rows])
            self._seen.append((rows, np.full(len(rows), time), corners))
        if len(self._seen) > 64:
            self._make_keys()

    def trails(self) -> Paths:
        """By the impact's number: where its spot goes, and how far it has turned since."""
        self._make_keys()
        return in_order(self._keys)

    def _make_keys(self) -> None:
        if not self._seen:
            return
        rows, times, corners = map(np.concatenate, zip(*self._seen, strict=True))
        there = np.isfinite(corners).all(axis=(1, 2))
        own = self._impacts[rows[there]]
        corners = corners[there]
        self._seen = []
        turns = multiply(quaternions(triangle_frames(corners)), invert(own["turn"]))
        self._keys.append(keys(own["number"], times[there], spots_on(corners, own), turns))
