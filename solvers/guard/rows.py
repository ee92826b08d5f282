"""Vector arithmetic on rows: arrays of shape (..., 3), with x, y and z last.

A guard works on a few hundred vectors at a time, so the number of NumPy calls sets its speed.
These make fewer than `np.linalg.norm`, `np.cross` and the functions of `solvers.vectors` do, as
they need not cope with lengths such as 1e200.
"""

import numpy as np

from ..checks import Array
from ..vectors import cross


def row_dots(a: Array, b: Array) -> Array:
    """Return the dot product of each pair of rows."""
    return np.einsum("...i,...i->...", a, b)


def row_lengths(vectors: Array) -> Array:
    """Return the length of each row."""
    return np.sqrt(row_dots(vectors, vectors))


def row_cross(a: Array, b: Array) -> Array:
    """Return the cross product of each pair of rows. Both are (N, 3), or one is (1, 3)."""
    return cross(a.T, b.T).T


def normalize_rows(vectors: Array) -> Array:
    """Return the rows at length 1. A zero vector stays zero."""
    return vectors / np.maximum(row_lengths(vectors), 1e-150)[..., None]


def soft_clamp(vectors: Array, limit: float) -> Array:
    """Return (N, 3) `vectors` with none longer than `limit`. Short ones are nearly unchanged."""
    lengths = np.maximum(row_lengths(vectors), 1e-150)
    return vectors * (limit * np.tanh(lengths / limit) / lengths)[:, None]
