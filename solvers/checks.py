"""Check a caller's input, and convert it to clean arrays.

Each function raises a `ShieldCastError` for bad input. `name` is what its message calls the value.
"""

import math
from collections.abc import Collection
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ShieldCastError, n_

Array = np.ndarray


def as_points(name: str, values: ArrayLike) -> Array:
    """Return `values`, one vector or many, as a finite float64 array of shape (N, 3)."""
    try:
        points = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise ShieldCastError(n_("{} must be numbers, in shape (3,) or (N, 3)"), name) from None
    if points.shape in {(3,), (0,)}:
        points = points.reshape(-1, 3)
    if points.ndim != 2 or points.shape[1] != 3:
        raise ShieldCastError(n_("{} must have shape (3,) or (N, 3), not {}"), name, points.shape)
    if not np.isfinite(points).all():
        row = np.isfinite(points).all(axis=1).argmin()
        raise ShieldCastError(n_("{} must be finite, but row {} is NaN or infinite"), name, row)
    return points


def as_point(name: str, value: ArrayLike) -> Array:
    """Return `value` as one finite vector, of shape (3,)."""
    points = as_points(name, value)
    if len(points) != 1:
        raise ShieldCastError(n_("{} must be one vector, not shape {}"), name, points.shape)
    return points[0].copy()


def as_point_pairs(**named: ArrayLike) -> tuple[Array, Array]:
    """Return the two named values as (N, 3) arrays. One vector is repeated to match the other."""
    first_name, second_name = named
    first = as_points(first_name, named[first_name])
    second = as_points(second_name, named[second_name])
    if len(first) != len(second) and 1 not in {len(first), len(second)}:
        raise ShieldCastError(
            n_(
                "{} and {} must have the same length, or one be a single vector; they have {} and "
                "{} rows"
            ),
            first_name,
            second_name,
            len(first),
            len(second),
        )
    if len(first) != len(second):
        first, second = np.broadcast_arrays(first, second)
    return first, second


def require_number(
    name: str,
    value: float,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    at_most: float = math.inf,
) -> None:
    """Refuse anything but a finite number within the given limits."""
    if isinstance(value, np.floating):
        # A 32-bit float would overflow on the limits below.
        value = float(value)
    # Not math.isfinite, which overflows on a huge int.
    if not isinstance(value, Real) or not -1e308 < value < 1e308:
        raise ShieldCastError(n_("{} must be a finite number, not {!r}"), name, value)
    if value <= above:
        raise ShieldCastError(n_("{} must be greater than {:g}, not {:g}"), name, above, value)
    if value < at_least:
        raise ShieldCastError(n_("{} must be at least {:,}, not {:g}"), name, at_least, value)
    if value > at_most:
        raise ShieldCastError(n_("{} must be at most {:,}, not {:g}"), name, at_most, value)


def require_whole(name: str, value: float, *, at_least: int) -> None:
    """Refuse anything but a whole number that fits the 32 bits in which Blender stores one."""
    require_number(name, value, at_least=at_least, at_most=2**31 - 1)
    if value % 1:
        raise ShieldCastError(n_("{} must be a whole number, not {:g}"), name, value)


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Refuse anything but one of `choices`."""
    if value not in choices:
        raise ShieldCastError(n_("{} must be one of {}, not {!r}"), name, ", ".join(choices), value)
