"""Following the spots that were struck, as their targets move and deform."""

from collections.abc import Iterable

import numpy as np

from ....solvers.checks import Array
from ....solvers.orientation import quaternions, triangle_frames
from ....solvers.quaternions import IDENTITY, inverted, product, turned
from ....solvers.sweeps.impacts import IMPACT
from ..paths import SHORTEST_GAP, Paths, in_order, keys
from .moments import Moment


def spots_on(corners: Array, impacts: Array) -> Array:
    """(N, 3) the points that `impacts` name on their triangles."""
    return np.einsum("nk,nkc->nc", impacts["weights"], corners)


def carried(trail: Paths, offset: Array, turn: Array) -> tuple[Array, Array]:
    """The points and turns of a thing that is fixed to a spot, `offset` from it when struck."""
    return trail["point"] + turned(trail["turn"], offset), product(trail["turn"], turn)


class Spots:
    def __init__(self) -> None:
        self._impacts, self._keys = np.empty(0, IMPACT), []
        self._seen: list[tuple[Array, Array, Array]] = []
        """Rows, times and corners. They become keys in bulk, which is far quicker."""
        self._until, self._closely = np.empty(0), np.empty(0, bool)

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
        time, impacts = moment.time, self._impacts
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
        own, corners, self._seen = self._impacts[rows[there]], corners[there], []
        turns = product(quaternions(triangle_frames(corners)), inverted(own["turn"]))
        self._keys.append(keys(own["number"], times[there], spots_on(corners, own), turns))
