"""Fit few Bezier keys to values that were sampled several times a frame."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..guard.timing import sample_at

_LONGEST_SEARCH = 4
"""A longer segment may fit where a shorter one does not, so this many more lengths are tried."""
STEPS = 3
"""A motion is sampled at this many times in each frame."""
_SLACK = 5
"""Between frames it may be this many tolerances off, as only motion blur shows it there."""


class Segment(NamedTuple):
    """The curve from one key to the next, for each of C components."""

    start: int
    stop: int
    """The rows of the two keys."""
    handles: Array
    """(2, C) the values of the handles, which lie a third and two thirds of the way along."""


def subdivide(values: Array) -> Array:
    """Return the (F, ...) values at STEPS times in each frame, interpolated linearly."""
    return sample_at(values, np.arange((len(values) - 1) * STEPS + 1) / STEPS)


def fit_segments(samples: Array, tolerances: Array, is_exact: Array) -> list[Segment]:
    """Return segments that stay within the (F,) `tolerances` of some samples on every frame.

    `samples` has STEPS rows of C values for each frame, and one for the last. From a frame that
    `is_exact`, (F,), the curve is as near to those between frames. The components share their keys,
    so that an animator can move a pose as one.
    """
    frame_count = len(tolerances)
    times = np.arange(len(samples)) / STEPS
    is_tight = (times % 1 == 0) | is_exact[times.astype(int)]
    tolerances = tolerances[times.astype(int)] * np.where(is_tight, 1, _SLACK)

    segments = []
    start = 0
    while start < frame_count - 1:
        best = Segment(start, start + 1, _fit_handles(samples[start * STEPS :][: STEPS + 1])[0])
        stop = start + 2
        while stop < min(frame_count, best.stop + _LONGEST_SEARCH):
            rows = slice(start * STEPS, stop * STEPS + 1)
            handles, errors = _fit_handles(samples[rows])
            if (errors <= tolerances[rows]).all():
                best = Segment(start, stop, handles)
            stop += 1
        segments.append(best)
        start = best.stop
    return segments


def _fit_handles(values: Array) -> tuple[Array, Array]:
    """Return the (2, C) handles that fit the whole frames of (N, C) values, and the (N,) errors."""
    shares, weights, inverse = _build_basis(len(values))
    rise = values[-1] - values[0]
    # Measured from the straight line, so that too few frames to tell give no bulge.
    bulges = values - values[0] - np.outer(shares, rise)
    shifts = inverse @ bulges
    errors = np.linalg.norm(weights @ shifts - bulges, axis=1)
    return values[0] + np.outer((1 / 3, 2 / 3), rise) + shifts, errors


@cache
def _build_basis(count: int) -> tuple[Array, Array, Array]:
    """Return N shares of a segment, the (N, 2) weights of its handles, and the way back."""
    shares = np.linspace(0, 1, count)
    weights = 3 * np.column_stack([(1 - shares) ** 2 * shares, (1 - shares) * shares**2])
    # Across one frame there are only the times in between to go by.
    is_fitted = (np.arange(count) % STEPS == 0) | (count == STEPS + 1)
    return shares, weights, np.linalg.pinv(weights * is_fitted[:, None])
