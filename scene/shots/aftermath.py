"""What follows an impact: a free flight, or a ride on the spot that was struck."""

import numpy as np

from ...solvers.checks import Array
from ...solvers.orientation import quaternions, triangle_frames
from ...solvers.quaternions import between, product
from ..targets.obstacles import CONTACT
from .courses import SHORTEST_GAP, knots
from .moments import Moment


def spots_on(corners: Array, contacts: Array) -> Array:
    """(N, 3) the points that `contacts` name on their triangles."""
    return np.einsum("nk,nkc->nc", contacts["weights"], corners)


class Flights:
    """Shots that have bounced. Each keeps turned along its path."""

    def __init__(self, count: int, pull: Array) -> None:
        self._pull, self._knots = pull, []
        self._launched = np.full(count, np.nan)
        self._points, self._velocities = np.zeros((2, count, 3))
        self._turns = np.zeros((count, 4))

    def launch(
        self, shots: Array, times: Array, points: Array, velocities: Array, turns: Array
    ) -> None:
        self._launched[shots], self._points[shots] = times, points
        self._velocities[shots], self._turns[shots] = velocities, turns
        self._knots.append(knots(shots, times, points, turns, self._pull))

    def at(self, shots: Array, time: Array | float) -> Array:
        elapsed = (time - self._launched[shots])[:, None]
        return self._points[shots] + self._velocities[shots] * elapsed + self._pull * elapsed**2 / 2

    def velocity(self, shots: Array, time: Array | float) -> Array:
        return self._velocities[shots] + self._pull * (time - self._launched[shots])[:, None]

    def turn(self, shots: Array, time: Array | float) -> Array:
        return product(
            between(self._velocities[shots], self.velocity(shots, time)), self._turns[shots]
        )

    def arrive(self, shots: Array, times: Array) -> None:
        """Ends flights just short of their next impact, so that they turn there and not before."""
        times = times - 2 * SHORTEST_GAP
        long = times > self._launched[shots]
        self._fly(shots[long], times[long])

    def knots_until(self, end: float, flying: Array) -> list[Array]:
        shots = np.flatnonzero(flying & (self._launched < end))
        self._fly(shots, np.full(len(shots), end))
        return self._knots

    def _fly(self, shots: Array, ends: Array) -> None:
        # A falling shot turns unevenly, most of all early on, so its arc gets knots on the way.
        shares = (np.arange(1, 17) / 16) ** 2 if self._pull.any() else [1.0]
        for share in shares:
            times = self._launched[shots] + (ends - self._launched[shots]) * share
            self._knots.append(
                knots(shots, times, self.at(shots, times), self.turn(shots, times), self._pull)
            )


class Riders:
    """Things that keep their place on the triangles that were struck."""

    def __init__(self) -> None:
        self.knots: list[Array] = []
        self._shots, self._times = np.empty(0, int), np.empty(0)
        self._contacts = np.empty(0, CONTACT)
        self._offsets, self._turns = np.empty((0, 3)), np.empty((0, 4))

    def are_any(self) -> bool:
        return bool(len(self._shots))

    def add(
        self, strikes: Array, points: Array, turns: Array, numbers: Array | None = None
    ) -> None:
        """Their knots go by the strikes' shots, or by `numbers`."""
        if not len(strikes):
            return
        frames, contacts = triangle_frames(strikes["corners"]), strikes["contact"]
        offsets = np.einsum("nck,nc->nk", frames, points - spots_on(strikes["corners"], contacts))
        unturned = quaternions(frames) * (1, -1, -1, -1)
        self._shots = np.append(self._shots, strikes["shot"] if numbers is None else numbers)
        self._times = np.append(self._times, strikes["time"])
        self._contacts = np.append(self._contacts, contacts)
        self._offsets = np.concatenate([self._offsets, offsets])
        self._turns = np.concatenate([self._turns, product(unturned, turns)])

    def follow(self, moment: Moment, wanted: Array) -> None:
        """`wanted` has a flag for each number. On a target that is gone, a rider stays put."""
        due = np.flatnonzero(wanted[self._shots] & (moment.time > self._times + 2 * SHORTEST_GAP))
        parts = self._contacts["part"][due]
        for part in set(parts.tolist()) & moment.obstacles.keys():
            rows = due[parts == part]
            corners = moment.obstacles[part].corners(self._contacts[rows])
            there = np.isfinite(corners).all(axis=(1, 2))
            rows, corners = rows[there], corners[there]
            frames = triangle_frames(corners)
            points = spots_on(corners, self._contacts[rows]) + np.einsum(
                "nck,nk->nc", frames, self._offsets[rows]
            )
            turns = product(quaternions(frames), self._turns[rows])
            self.knots.append(knots(self._shots[rows], moment.time, points, turns))
