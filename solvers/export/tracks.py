"""Turning sampled motion into the tracks that an engine plays. F is the number of frames."""

import numpy as np

from ..checks import Array
from ..quaternions import decompose
from ..vectors import find_last_true

TINY = 1e-4
"""The scale of what is hidden. Some engines refuse a zero."""

Y_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
"""The (4, 4) matrix from Blender's axes to glTF's."""


def scale_axes(matrices: Array, scales: Array) -> Array:
    """Return `matrices`, (F, 4, 4), with their axes scaled by `scales`, (F, 3), but never to zero.

    A frame with no size takes the rotation of one that has some, so nothing spins as it appears.
    """
    has_size = np.linalg.norm(matrices[:, :3, :3], axis=1).all(axis=1)
    axes = matrices[find_last_true(has_size), :3, :3] if has_size.any() else np.eye(3)
    scaled = matrices.copy()
    scaled[:, :3, :3] = axes * np.maximum(scales * has_size[:, None], TINY)[:, None]
    return scaled


def scale_about(matrices: Array, pivots: Array, factors: Array) -> Array:
    """Return `matrices`, (F, 4, 4), scaled by `factors`, (F,), about `pivots`, (F, 3)."""
    scaled = scale_axes(matrices, factors[:, None].repeat(3, axis=1))
    scaled[:, :3, 3] = pivots + (matrices[:, :3, 3] - pivots) * factors[:, None]
    return scaled


def hide_by_scale(scales: Array, is_shown: Array) -> Array:
    """Return `scales`, (F, 3), at `TINY` where `is_shown`, (F,), is false, and never below it."""
    return np.maximum(scales * is_shown[:, None], TINY)


def find_change(before: Array, after: Array) -> Array:
    """Return the matrices that take what rides on `before` along to `after`.

    Each is (4, 4) or (F, 4, 4), in world space.
    """
    return after @ np.linalg.pinv(before)


def decompose_under(parents: Array, matrices: Array) -> tuple[Array, Array, Array]:
    """Return the local locations (F, 3), quaternions (F, 4) and scales (F, 3) of a child.

    `matrices`, (F, 4, 4), and `parents`, (4, 4) or (F, 4, 4), are in world space. Shear is lost.
    """
    return decompose(np.linalg.pinv(parents) @ matrices)


def find_current(starts: Array, times: Array) -> Array:
    """Return for each of `times`, (F,), the index of the latest of the sorted `starts`, (N,).

    A time before all of them gets the first.
    """
    return np.maximum(starts.searchsorted(times, "right") - 1, 0)


def find_needed_keys(values: Array) -> Array:
    """Return (F,) flags for the rows of `values`, (F, C), less those within a constant stretch."""
    steps = np.diff(values, axis=0, prepend=np.inf, append=np.inf).round(9)
    differs_from_a_neighbour = np.logical_or(steps[:-1], steps[1:])
    return np.count_nonzero(differs_from_a_neighbour, axis=1) > 0


def split_into_shapes(positions: Array) -> tuple[Array, Array]:
    """Turn a mesh's vertices on each frame, (F, V, 3), into S shape keys.

    Return the shapes, (S, V, 3), and their values on each frame, (F, S). A frame that is the same
    as the one before shares its shape.
    """
    is_new = np.diff(positions, axis=0, prepend=np.inf).any(axis=(1, 2))
    shape_indices = is_new.cumsum() - 1
    return positions[is_new], np.eye(is_new.sum())[shape_indices]


def transform_normal(normal: Array, scale: Array, matrix: Array) -> Array:
    """Return a normal, (3,) and not of unit length, in the space that `matrix`, (4, 4), leads to.

    `normal` was taken into the space of an object with this `scale`, (3,), as a direction is.
    """
    # Under uneven scale, a normal goes the opposite way from a direction.
    local_normal = normal * (np.square(scale) + 1e-30)
    return local_normal @ np.linalg.pinv(matrix[:3, :3])
