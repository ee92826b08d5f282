"""Fit few Bezier keys to values that were sampled on every frame."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..checks import Array

_LONGEST_SEARCH = 4
"""A longer segment may fit where a shorter one does not, so this many more lengths are tried."""


class Segment(NamedTuple):
    """The curve from one key to the next, for each of C components."""

    start: int
    stop: int
    """The rows of the two keys."""
    handles: Array
    """(2, C) the values of the handles, which lie a third and two thirds of the way along."""


def fit_segments(values: Array, tolerance: float) -> list[Segment]:
    """Return segments that stay within `tolerance` of the (F, C) `values` on every frame.

    The components share their keys, so that an animator can move a pose as one.
    """
    segments = []
    start = 0
    while start < len(values) - 1:
        best = Segment(start, start + 1, _fit_handles(values[start : start + 2])[0])
        stop = start + 2
        while stop < min(len(values), best.stop + _LONGEST_SEARCH):
            handles, error = _fit_handles(values[start : stop + 1])
            if error <= tolerance:
                best = Segment(start, stop, handles)
            stop += 1
        segments.append(best)
        start = best.stop
    return segments


def _fit_handles(values: Array) -> tuple[Array, float]:
    """Return the (2, C) handles that fit (N, C) values best, and the largest distance left."""
    shares, weights, inverse = _build_basis(len(values))
    rise = values[-1] - values[0]
    # Measured from the straight line, so that too few frames to tell give no bulge.
    bulges = values - values[0] - np.outer(shares, rise)
    shifts = inverse @ bulges
    error = np.linalg.norm(weights @ shifts - bulges, axis=1).max()
    return values[0] + np.outer((1 / 3, 2 / 3), rise) + shifts, float(error)


@cache
def _build_basis(count: int) -> tuple[Array, Array, Array]:
    """Return N shares of a segment, the (N, 2) weights of its handles there, and their inverse."""
    shares = np.linspace(0, 1, count)
    weights = 3 * np.column_stack([(1 - shares) ** 2 * shares, (1 - shares) * shares**2])
    return shares, weights, np.linalg.pinv(weights)
