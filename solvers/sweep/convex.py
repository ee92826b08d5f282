"""Moving spheres against a convex solid that is known by its signed distance."""

import math
from collections.abc import Callable

import numpy as np

from ..checks import Array

_HALVINGS = 40
_CHEAP = 128
"""So many points cost little more than one."""

Distance = Callable[[Array], Array]
"""For (K, N) fractions of the step of N spheres, how far each centre is outside the solid."""


def _last(holds: Callable[[Array, Array], Array], low: Array, high: Array, doubt: float) -> Array:
    """Where something stops holding. It is asked at (K, N) fractions, each give or take a hair.

    That is `doubt` times the gap between them.
    """
    parts = max(_CHEAP // max(len(low), 1), 2)
    for _ in range(math.ceil(_HALVINGS / math.log2(parts))):
        gap = (high - low) / parts
        hair = gap * doubt
        last = low + gap * holds(low + np.arange(1, parts)[:, None] * gap, hair).sum(axis=0)
        low = np.maximum(last - hair, low)
        high = np.minimum(last + gap + hair, high)
    return low


def deepest_in(distance: Distance, begin: Array, stop: Array) -> Array:
    """The fraction at which each straight path is farthest in, or least far out."""
    low = _last(lambda at, hair: distance(at - hair) > distance(at + hair), begin, stop, 2e-3)
    # Exactly the end where that is deepest, so that this step and the next agree about it.
    at_stop, at_low = distance(np.array([stop, low]))
    return np.where(at_stop <= at_low, stop, low)


def first_touch(
    distance: Distance, radii: Array, spans: Array, from_inside: bool = False
) -> tuple[Array, Array]:
    """The fraction at which each first touches the surface (NaN for never), and from which side.

    Along a straight path the distance falls and then rises, so each part holds one crossing.
    """
    begin, stop = spans.T
    deepest = deepest_in(distance, begin, stop)
    at_begin, least, at_stop = distance(np.array([begin, deepest, stop]))
    outside = (at_begin > 0) & (not from_inside)
    entering = outside & (deepest > begin + 1e-9) & (least <= radii)
    leaving = ~outside & (least <= 0) & (deepest < stop - 1e-9) & (at_stop >= -radii)

    side = np.where(outside, 1.0, -1.0)
    if not (entering | leaving).any():
        return np.full(len(begin), np.nan), side

    free = np.where(outside, begin, deepest)
    touching = np.where(outside, deepest, stop)
    free = _last(lambda at, _: side * distance(at) > radii, free, touching, 0)
    return np.where(entering | leaving, free, np.nan), side
