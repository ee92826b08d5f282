"""Vector arithmetic on columns: arrays of shape (3, ...), with x, y and z first.

Columns give NumPy long inner loops. The sums are written out because BLAS rounds differently
with the size of the batch, and an answer must not depend on the other rays in a call.

At the end are some helpers for batches and for runs of flags.
"""

from collections.abc import Iterator

import numpy as np

from .checks import Array

_WRAPPED = np.array([0, 1, 2, 0, 1])


def dot(a: Array, b: Array) -> Array:
    """Return the dot product of each pair of columns."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Array, b: Array) -> Array:
    """Return the cross product of each pair of columns."""
    # With the parts listed as x, y, z, x, y, three products are one.
    a = a.take(_WRAPPED, axis=0)
    b = b.take(_WRAPPED, axis=0)
    return a[1:4] * b[2:] - a[2:] * b[1:4]


def length(a: Array) -> Array:
    """Return the length of each column."""
    x, y, z = a * a
    return np.sqrt(x + y + z)


def unit(a: Array) -> Array:
    """Return each column at length 1. A zero vector stays zero."""
    # Dividing by the largest part first keeps the squares of 1e-200 and 1e200 in range.
    scaled = a / np.maximum.reduce(np.abs(a), initial=1e-300)
    return scaled / np.maximum(length(scaled), 1)


def build_axes_around(z: Array) -> Array:
    """Return right-handed unit axes x, y and z, of shape (3 axes, 3, ...), for the unit `z`."""
    sign = np.copysign(1.0, z[2])
    scale = -1 / (sign + z[2])
    shared = z[0] * z[1] * scale
    x = (1 + sign * z[0] * z[0] * scale, sign * shared, -sign * z[0])
    y = (shared, sign + z[1] * z[1] * scale, -z[1])
    return np.array([x, y, z])


def project_onto_axes(axes: Array, vectors: Array) -> Array:
    """Return the coordinates of `vectors` along three `axes`, which are (3 axes, 3, ...)."""
    return np.array([dot(axis, vectors) for axis in axes])


def rotate(vectors: Array, axes: Array, angles: Array) -> Array:
    """Return `vectors`, rotated counter-clockwise about the unit `axes` by `angles` in radians."""
    along = axes * dot(axes, vectors)
    return along + (vectors - along) * np.cos(angles) + cross(axes, vectors) * np.sin(angles)


def split_into_batches(count: int, size: int) -> Iterator[slice]:
    """Yield slices of up to `size` that cover `count` items, to keep temporaries in the cache."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def mark_run_starts(values: Array) -> Array:
    """Return a flag for each of the (N,) `values`: whether it differs from the one before."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def find_last_true(flags: Array) -> Array:
    """Return for each of the (N,) `flags` the index of the latest one that is set.

    Those before the first that is set get the index of that one.
    """
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), flags.argmax()))


def find_runs(flags: Array) -> list[list[int]]:
    """Return the start and the stop, as for a slice, of each run of set `flags`."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges.reshape(-1, 2).tolist()


def widen_flags(flags: Array) -> Array:
    """Return the (N,) `flags`, with the neighbours of each set flag set too."""
    return np.convolve(flags, np.ones(3))[1:-1] > 0


def transform_each(matrices: Array, points: Array) -> Array:
    """Return `points`, which are (N, 3) rows, each transformed by one of (N, 4, 4) `matrices`."""
    return np.einsum("nij,nj->ni", matrices[:, :3, :3], points) + matrices[:, :3, 3]


def transform_points(matrix: Array, points: Array) -> Array:
    """Return `points`, (..., 3), taken through a (4, 4) matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]
