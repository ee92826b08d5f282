"""Arithmetic on stacks of 4x4 matrices."""

import numpy as np

from .checks import Array
from .vectors import cross, dot

_FLAT = 1e-9
"""A matrix is singular if its determinant is under this share of its size cubed."""


def invert_matrices(matrices: Array) -> Array:
    """Return the inverses of (..., 4, 4) affine matrices.

    One with a zero scale has no inverse, and gets its pseudo-inverse. That is twenty times slower,
    so the others are inverted by their cofactors.
    """
    stack = matrices.reshape(-1, 4, 4)
    x, y, z, location = np.ascontiguousarray(stack[:, :3].T, float)
    cofactors = np.array([cross(y, z), cross(z, x), cross(x, y)])
    determinants = dot(x, cofactors[0])
    squared_sizes = dot(x, x) + dot(y, y) + dot(z, z)
    is_singular = np.abs(determinants) <= _FLAT * squared_sizes * np.sqrt(squared_sizes)
    determinants[is_singular] = 1

    rows = cofactors / determinants
    inverses = np.zeros(stack.shape)
    inverses[:, :3, :3] = rows.transpose(2, 0, 1)
    inverses[:, :3, 3] = -dot(rows.transpose(1, 0, 2), location).T
    inverses[:, 3, 3] = 1
    if is_singular.any():
        inverses[is_singular] = np.linalg.pinv(stack[is_singular])
    return inverses.reshape(matrices.shape)
