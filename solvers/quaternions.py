"""Arithmetic on many rotations at once, as unit quaternions.

Rotations are (N, 4) rows of w, x, y, z. Vectors are (N, 3), and angles are in radians. Where a
function takes two such arrays, either may have a single row.
"""

import numpy as np

from .checks import Array
from .orientation import to_quaternions
from .vectors import build_axes_around, cross, dot, length, unit

IDENTITY = np.array([1.0, 0, 0, 0])

_CONJUGATE = np.array([1.0, -1, -1, -1])
_SLIGHT_SHEAR = 1e-5
"""The cosine between two axes up to which one step of Newton's method makes them square."""


def multiply(second: Array, first: Array) -> Array:
    """Return the rotations that apply `first`, and then `second`."""
    w1, x1, y1, z1 = first.T
    w2, x2, y2, z2 = second.T
    w = w2 * w1 - (x2 * x1 + y2 * y1 + z2 * z1)
    x = w2 * x1 + w1 * x2 + (y2 * z1 - z2 * y1)
    y = w2 * y1 + w1 * y2 + (z2 * x1 - x2 * z1)
    z = w2 * z1 + w1 * z2 + (x2 * y1 - y2 * x1)
    return np.array([w, x, y, z]).T


def rotate_vectors(rotations: Array, vectors: Array) -> Array:
    """Return the (N, 3) rotated `vectors`. One vector of shape (3,) serves all the rotations."""
    w = rotations[:, 0]
    axes = rotations[:, 1:].T
    columns = np.asarray(vectors).reshape(-1, 3).T
    return (columns + 2 * cross(axes, cross(axes, columns) + w * columns)).T


def invert(rotations: Array) -> Array:
    """Return the rotations that undo `rotations`."""
    return rotations * _CONJUGATE


def from_axis_angle(axes: Array, angles: Array) -> Array:
    """Return the rotations by the (N,) `angles` about the unit `axes`."""
    halves = angles / 2
    return np.concatenate([np.cos(halves)[None], axes.T * np.sin(halves)]).T


def from_rotation_vectors(vectors: Array) -> Array:
    """Convert rotation vectors, each a unit axis times an angle, to quaternions."""
    angles = length(vectors.T)
    return from_axis_angle(vectors / np.maximum(angles, 1e-150)[:, None], angles)


def to_rotation_vectors(rotations: Array) -> Array:
    """Convert quaternions to rotation vectors, each a unit axis times an angle."""
    axes = rotations[:, 1:].T
    return (unit(axes) * 2 * np.arctan2(length(axes), rotations[:, 0])).T


def rotation_between(starts: Array, ends: Array) -> Array:
    """Return the shortest rotations from the directions of `starts` to those of `ends`."""
    start = unit(starts.T)
    end = unit(ends.T)
    rotations = np.array([1 + dot(start, end), *cross(start, end)]).T
    is_opposite = rotations[:, 0] < 1e-9
    if is_opposite.any():
        # Any axis that is square to the start will do.
        start = np.broadcast_to(start, (3, len(rotations)))
        rotations[is_opposite, 1:] = build_axes_around(start[:, is_opposite])[0].T
    return normalize(rotations)


def blend(starts: Array, ends: Array, factors: Array) -> Array:
    """Return the rotations that lie the (N,) `factors` of the shorter way from start to end."""
    ends = ends * np.copysign(1, (starts * ends).sum(axis=1, keepdims=True))
    return normalize(starts + (ends - starts) * factors[:, None])


def normalize(rows: Array) -> Array:
    """Return each row at length 1. A row of zeros stays so."""
    return rows / np.maximum(np.sqrt((rows * rows).sum(axis=1, keepdims=True)), 1e-300)


def from_matrices(matrices: Array) -> Array:
    """Return the rotation in each of the (N, 3, 3) `matrices`, whatever its scale."""
    axes = unit(matrices.transpose(1, 0, 2)).transpose(1, 0, 2)
    return to_quaternions(axes * np.copysign(1, np.linalg.det(axes))[:, None, None])


def compose(locations: Array, rotations: Array, scales: Array) -> Array:
    """Return (N, 4, 4) matrices that scale, rotate and then translate."""
    w, x, y, z = np.asarray(rotations, float).T
    xx, yy, zz = x * x, y * y, z * z
    xy, yz, zx = x * y, y * z, z * x
    wx, wy, wz = w * x, w * y, w * z
    rows = 2 * np.array(
        [
            [0.5 - (yy + zz), xy - wz, zx + wy],
            [xy + wz, 0.5 - (zz + xx), yz - wx],
            [zx - wy, yz + wx, 0.5 - (xx + yy)],
        ]
    )
    matrices = np.zeros((len(rotations), 4, 4))
    matrices[:, :3, :3] = (rows * scales.T).transpose(2, 0, 1)
    matrices[:, :3, 3] = locations
    matrices[:, 3, 3] = 1
    return matrices


def decompose(matrices: Array) -> tuple[Array, Array, Array]:
    """Return the locations, rotations and scales that come nearest to (N, 4, 4) `matrices`.

    Shear is lost. A mirrored matrix gets a negative scale on all three axes.
    """
    # (3 axes, 3 coordinates, N)
    axes = np.ascontiguousarray(matrices[:, :3, :3].T)
    lengths = np.maximum(length(axes.transpose(1, 0, 2)), 1e-300)
    rotation_axes = _find_nearest_rotations(axes / lengths[:, None])
    scales = (rotation_axes * axes).sum(axis=1)
    return matrices[:, :3, 3], to_quaternions(rotation_axes.T), scales.T


def _find_nearest_rotations(axes: Array) -> Array:
    """Return the square axes that are nearest to unit `axes`, both (3 axes, 3 coordinates, N).

    Axes that are mirrored are first reversed.
    """
    x, y, z = axes
    cofactors = np.array([cross(y, z), cross(z, x), cross(x, y)])
    determinants = dot(x, cofactors[0])
    signs = np.where(determinants < 0, -1.0, 1.0)
    # The mean of a matrix and its inverse transpose is Newton's step, and far faster than an SVD.
    nearest = (axes * signs + cofactors / np.maximum(np.abs(determinants), 0.5)) / 2
    shear = np.abs(dot(x, y)) + np.abs(dot(y, z)) + np.abs(dot(z, x))
    needs_svd = ~((shear < _SLIGHT_SHEAR) & (np.abs(determinants) > 0.5))
    if needs_svd.any():
        left, _, right = np.linalg.svd((axes * signs).T[needs_svd])
        nearest.T[needs_svd] = left @ right
    return nearest
