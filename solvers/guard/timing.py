"""When things move: to a block and back, toward a coming shot, and under a hit.

Times count frames, and `second` is how many make one. Every effect ends within about a second of
its shot, so a change to one shot leaves the rest of a fight alone.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..quaternions import blend
from ..vectors import length, unit

# In seconds.
_EARLY = 0.07
_HOLD = 0.25
_OUT = 0.33
_BACK = 0.55
_LINGER = 0.35
"""With less rest than this between two blocks, the guard stays up."""

_EASED_PEAK = 1.5
"""An eased move's top speed, over its mean."""
_REST = -1


class Schedule(NamedTuple):
    """On each frame, a share of the way from one block to another, or to the artist's motion."""

    before: Array
    after: Array
    shares: Array

    @property
    def engaged(self) -> Array:
        return (self.before != _REST) * (1 - self.shares) + (self.after != _REST) * self.shares

    def mixed(self, own: Array, blocks: Array) -> Array:
        one, other = self._ends(own, blocks)
        return one + (other - one) * self.shares[:, None]

    def turning(self, own: Array, blocks: Array) -> Array:
        one, other = self._ends(own, blocks)
        return blend(one, other, self.shares)

    def _ends(self, own: Array, blocks: Array) -> list[Array]:
        rows = np.concatenate([blocks, own])
        resting = len(blocks) + np.arange(len(own))
        return [rows[np.where(end == _REST, resting, end)] for end in (self.before, self.after)]


def make_schedule(holds: list[tuple[int, int, float]], count: int, second: float) -> Schedule:
    """Each hold is its first and last frame, and the frames from rest to there at top speed."""
    knots = [(-1.0, _REST)]
    for block, (first, last, travel) in enumerate(holds):
        arrival = first - _EARLY * second
        start = arrival - max(_OUT * second, _EASED_PEAK * travel)
        if not block:
            knots.append((max(start, 0), _REST))
        elif start < knots[-1][0] + _LINGER * second:
            # It goes straight on, and waits only with what time is left.
            del knots[-2:]
            leaving = holds[block - 1][1]
            spare = max(first - leaving - _OUT * second, 0)
            knots.append((leaving + min(spare * 2 / 3, _HOLD * second), block - 1))
            arrival = max(arrival, first - spare / 3)
        else:
            knots.append((start, _REST))
        end = last + _HOLD * second
        home = end + max(_BACK * second, _EASED_PEAK * travel)
        knots += [(max(arrival, min(first, 2)), block), (end, block), (home, _REST)]
    times, blocks = map(np.array, zip(*knots, (math.inf, _REST), strict=True))
    places = np.interp(np.arange(count), times, np.arange(len(times)))
    before = places.astype(int)
    return Schedule(blocks[before], blocks[before + 1], _eased(places - before))


def blend_toward_events(
    count: int, times: Array, wishes: Array, span: tuple[float, float], second: float
) -> tuple[Array, Array]:
    """On each frame, the mean wish of the shots near it, and how fully it is followed.

    `span` is the seconds before and after its time in which a wish grows and fades. The nearest
    shot counts most.
    """
    lead, lag = np.multiply(span, second)
    sums = np.zeros((count, 3))
    weights = np.full(count, 1e-9)
    shares = np.zeros(count)
    for time, wish in zip(times.tolist(), wishes, strict=True):
        start = max(time - lead, 0)
        frames = np.arange(math.ceil(start), min(math.ceil(time + lag), count))
        ages = frames - time
        share = _eased((frames - start) / (0.7 * lead)) * _eased((lag - ages) / (0.7 * lag))
        weight = share / (1 + (3 * ages / lead) ** 2)
        sums[frames] += np.outer(weight, wish)
        weights[frames] += weight
        shares[frames] += share * (1 - shares[frames])
    return sums / weights[:, None], shares


def damped_spring(count: int, times: Array, pushes: Array, span: float) -> Array:
    """The sum of what `pushes` do to a damped spring, which is still again after `span`."""
    sums = np.zeros((count, 3))
    for time, push in zip(times.tolist(), pushes, strict=True):
        frames = np.arange(math.ceil(time), min(math.ceil(time + span), count))
        ages = (frames - time) / span
        swings = np.sin(math.tau * ages) * np.exp(-3.5 * ages) * (1 - ages)
        sums[frames] += np.outer(swings / 0.41, push)
    return sums


def soft_clamp(vectors: Array, most: float) -> Array:
    """Short ones as they are, and none longer than `most`."""
    return unit(vectors.T).T * most * np.tanh(length(vectors.T) / most)[:, None]


def limit_speed(points: Array, steps: Array, is_held: Array) -> Array:
    """No longer than `steps` from frame to frame: a move starts sooner, or else ends later."""
    points = points.copy()
    frames = np.arange(len(points))
    for way, order in ((-1, frames[-2:0:-1][~is_held[-2:0:-1]]), (1, frames[1:])):
        for frame in order.tolist():
            other = frame - way
            excess = math.dist(points[frame], points[other]) / steps[min(frame, other)]
            if excess > 1 + 1e-9:
                points[frame] = points[other] + (points[frame] - points[other]) / excess
    return points


def at_times(rows: Array, times: Array) -> Array:
    """Between the rows of whole frames."""
    times = np.clip(times, 0, len(rows) - 1)
    before = np.minimum(times.astype(int), len(rows) - 2)
    return rows[before] + ((rows[before + 1] - rows[before]).T * (times - before)).T


def _eased(shares: Array) -> Array:
    shares = shares.clip(0, 1)
    return shares * shares * (3 - 2 * shares)
