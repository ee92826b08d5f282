"""The project's one exception, and the checks that turn a caller's input into clean arrays."""

import math
from collections.abc import Collection
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

Array = np.ndarray


class ShieldCastError(ValueError):
    """Input that cannot be used. The message names the cause and the way out."""


def as_points(name: str, values: ArrayLike) -> Array:
    """`values`, one vector or many, as a finite float64 array of shape (N, 3)."""
    try:
        points = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise ShieldCastError(f"{name} must be numbers, in shape (3,) or (N, 3)") from None
    if points.shape in {(3,), (0,)}:
        points = points.reshape(-1, 3)
    if points.ndim != 2 or points.shape[1] != 3:
        raise ShieldCastError(f"{name} must have shape (3,) or (N, 3), not {points.shape}")
    if not np.isfinite(points).all():
        row = np.isfinite(points).all(axis=1).argmin()
        raise ShieldCastError(f"{name} must be finite, but row {row} is NaN or infinite")
    return points


def as_point(name: str, value: ArrayLike) -> Array:
    """One finite vector, of shape (3,)."""
    points = as_points(name, value)
    if len(points) != 1:
        raise ShieldCastError(f"{name} must be one vector, not shape {points.shape}")
    return points[0].copy()


def as_point_pairs(**named: ArrayLike) -> tuple[Array, Array]:
    """Two point arrays of one length. A single vector is repeated to match the other."""
    first, second = (as_points(name, values) for name, values in named.items())
    if len(first) != len(second) and 1 not in {len(first), len(second)}:
        raise ShieldCastError(
            f"{' and '.join(named)} must have the same length, or one be a single vector; "
            f"they have {len(first)} and {len(second)} rows"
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
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ShieldCastError(f"{name} must be a finite number, not {value!r}")
    if value <= above:
        raise ShieldCastError(f"{name} must be greater than {above:g}, not {value:g}")
    if value < at_least:
        raise ShieldCastError(f"{name} must be at least {at_least:,}, not {value:g}")
    if value > at_most:
        raise ShieldCastError(f"{name} must be at most {at_most:,}, not {value:g}")


def require_whole(name: str, value: float, *, at_least: int) -> None:
    """A whole number that fits the 32 bits in which Blender stores one."""
    require_number(name, value, at_least=at_least, at_most=2**31 - 1)
    if value % 1:
        raise ShieldCastError(f"{name} must be a whole number, not {value:g}")


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ShieldCastError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
