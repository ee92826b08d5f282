"""Moving spheres against a convex solid that is known by its signed distance."""

from collections.abc import Callable

import numpy as np

from ..checks import Array

_NARROWINGS = 40

Distance = Callable[[Array], Array]
"""For a fraction of the step for each sphere, how far its centre is outside the solid."""


def deepest_in(distance: Distance, begin: Array, stop: Array) -> Array:
    """The fraction at which each straight path is farthest in, or least far out."""
    low = begin.copy()
    high = stop.copy()
    for _ in range(_NARROWINGS):
        middle = (low + high) / 2
        hair = (high - low) * 1e-3
        falling = distance(middle - hair) > distance(middle + hair)
        low = np.where(falling, middle - hair, low)
        high = np.where(falling, high, middle + hair)
    # Exactly the end where that is deepest, so that this step and the next agree about it.
    return np.where(distance(stop) <= distance(low), stop, low)


def first_touch(
    distance: Distance, radii: Array, spans: Array, from_inside: bool = False
) -> tuple[Array, Array]:
    """The fraction at which each first touches the surface (NaN for never), and from which side.

    Along a straight path the distance falls and then rises, so each part holds one crossing.
    """
    begin, stop = spans.T
    deepest = deepest_in(distance, begin, stop)
    outside = (distance(begin) > 0) & (not from_inside)
    entering = outside & (deepest > begin + 1e-9) & (distance(deepest) <= radii)
    leaving = (
        ~outside & (distance(deepest) <= 0) & (deepest < stop - 1e-9) & (distance(stop) >= -radii)
    )

    side = np.where(outside, 1.0, -1.0)
    if not (entering | leaving).any():
        return np.full(len(begin), np.nan), side

    free = np.where(outside, begin, deepest)
    touching = np.where(outside, deepest, stop)
    for _ in range(_NARROWINGS):
        middle = (free + touching) / 2
        clear = side * distance(middle) > radii
        free = np.where(clear, middle, free)
        touching = np.where(clear, touching, middle)
    return np.where(entering | leaving, free, np.nan), side
