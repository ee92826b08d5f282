"""Bisection: where segments cross a surface, given only a test for being inside it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..checks import Array, require_number, require_whole
from ..vectors import batches, length

WALL = 0
BOTTOM = -1
TOP = 1

DEFAULT_TOLERANCE = 1e-4


DEFAULT_MAX_ITERATIONS = 40


_BATCH = 8192


# A float64 fraction of a segment has no more bits to halve.
_MOST_USEFUL_ITERATIONS = 52


@dataclass(frozen=True)
class Crossings:
    """One row for each segment. Where `hit` is False the vectors and `error` are NaN."""

    hit: Array
    location: Array
    normal: Array
    """Points out of the solid, whichever way the segment runs."""
    surface: Array
    """WALL (0), BOTTOM (-1) or TOP (1)."""
    iterations: Array
    converged: Array
    error: Array
    """The true crossing is no farther than this from `location`."""


def check_limits(tolerance: float, max_iterations: int) -> None:
    require_number("tolerance", tolerance, above=0)
    require_whole("max_iterations", max_iterations, at_least=0)


class Narrowed(NamedTuple):
    """What the halving found. The last three are the fields of `Crossings`."""

    location: Array
    """Columns, NaN for a miss."""
    iterations: Array
    converged: Array
    error: Array


def narrow(
    inside: Callable[[Array], Array],
    start: Array,
    step: Array,
    deepest: Array,
    enters: Array,
    tolerance: Array | float,
    max_iterations: Array | int,
) -> tuple[Array, Narrowed]:
    """Which segments cross a convex solid, and where they first do. Points are columns.

    A segment from outside that `enters` is inside at the fraction `deepest`.
    """
    # Bracket the crossing between fraction 0 and fraction `far`.
    leaving = inside(start)
    hit = np.where(leaving, ~inside(start + step), enters)
    far = np.where(leaving, 1.0, deepest) * hit

    bracket = far * length(step)
    needed = np.ceil(np.log2(np.maximum(bracket, tolerance)) - np.log2(tolerance))
    iterations = np.minimum(needed, np.minimum(max_iterations, _MOST_USEFUL_ITERATIONS))
    near = np.zeros_like(far)
    width = far.copy()
    for done in range(int(iterations.max(initial=0))):
        halving = iterations > done
        width *= 1 - 0.5 * halving
        near += width * (halving & (inside(start + step * (near + width)) == leaving))

    location = np.where(hit, start + step * (near + width / 2), np.nan)
    error = np.where(hit, bracket * 0.5 ** (iterations + 1), np.nan)
    return hit, Narrowed(location, iterations.astype(int), error <= tolerance, error)


def in_batches(solve: Callable[[slice], Crossings], count: int) -> Crossings:
    """`count` segments, a few at a time, so that the temporaries stay small."""
    # Solving no segments gives each column's type and width.
    whole = {
        name: np.empty((count, *column.shape[1:]), column.dtype)
        for name, column in vars(solve(slice(0))).items()
    }
    for part in batches(count, _BATCH):
        for name, column in vars(solve(part)).items():
            whole[name][part] = column
    return Crossings(**whole)
