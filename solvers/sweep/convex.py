"""Find where moving spheres first touch a convex solid that is known by its signed distance.

Each of N spheres moves straight over one step of time. A fraction runs from 0 to 1 over that step.
"""

import math
from collections.abc import Callable

import numpy as np

from ..checks import Array

_HALVINGS = 40
"""A search narrows its interval as much as this many bisections would."""
_POINTS_PER_CALL = 128
"""Measuring so many points costs little more than measuring one."""
_SLOPE_MARGIN = 2e-3
"""How far to each side of a point its slope is measured, as a share of the gap between points."""

Distance = Callable[[Array], Array]
"""Takes (K, N) fractions, and returns (K, N) how far each centre then is outside the solid."""


def find_deepest_fractions(distance: Distance, begin: Array, stop: Array) -> Array:
    """Return the (N,) fractions at which the centres are farthest in, or least far out.

    Each is sought between its (N,) fractions `begin` and `stop`.
    """

    def is_approaching(fractions: Array, margin: Array) -> Array:
        return distance(fractions - margin) > distance(fractions + margin)

    deepest = _find_last_true(is_approaching, begin, stop, _SLOPE_MARGIN)
    # Return exactly the end where that is deepest, so that this step and the next agree about it.
    at_stop, at_deepest = distance(np.array([stop, deepest]))
    return np.where(at_stop <= at_deepest, stop, deepest)


def find_first_touch(
    distance: Distance, radii: Array, spans: Array, from_inside: bool = False
) -> tuple[Array, Array]:
    """Return the (N,) fractions at which the spheres first touch the surface, and the (N,) sides.

    `radii` is (N,), and `spans` (N, 2) has the fractions between which each sphere flies. The
    fraction is NaN for no touch. A side is 1 for a sphere that comes from outside, and else -1.
    """
    # Along a straight path the distance falls and then rises, so each part holds one crossing.
    begin, stop = spans.T
    deepest = find_deepest_fractions(distance, begin, stop)
    at_begin, at_deepest, at_stop = distance(np.array([begin, deepest, stop]))
    is_outside = (at_begin > 0) & (not from_inside)
    enters = is_outside & (deepest > begin + 1e-9) & (at_deepest <= radii)
    leaves = ~is_outside & (at_deepest <= 0) & (deepest < stop - 1e-9) & (at_stop >= -radii)
    touches = enters | leaves

    sides = np.where(is_outside, 1.0, -1.0)
    if not touches.any():
        return np.full(len(begin), np.nan), sides

    def is_clear(fractions: Array, _: Array) -> Array:
        return sides * distance(fractions) > radii

    low = np.where(is_outside, begin, deepest)
    high = np.where(is_outside, deepest, stop)
    last_clear = _find_last_true(is_clear, low, high, 0)
    return np.where(touches, last_clear, np.nan), sides


def _find_last_true(
    test: Callable[[Array, Array], Array], low: Array, high: Array, margin_share: float
) -> Array:
    """Return the (N,) fractions between `low` and `high` at which `test` stops being true.

    Each round cuts the intervals into equal parts. `test` takes the (K, N) cuts and an (N,) margin,
    within which its answer may be wrong. That is `margin_share` times the gap between the cuts.
    """
    part_count = max(_POINTS_PER_CALL // max(len(low), 1), 2)
    cut_numbers = np.arange(1, part_count)[:, None]
    for _ in range(math.ceil(_HALVINGS / math.log2(part_count))):
        gap = (high - low) / part_count
        margin = gap * margin_share
        true_counts = test(low + cut_numbers * gap, margin).sum(axis=0)
        last_true = low + gap * true_counts
        low = np.maximum(last_true - margin, low)
        high = np.minimum(last_true + gap + margin, high)
    return low
