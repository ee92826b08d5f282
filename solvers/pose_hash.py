"""A pose hash: a few numbers that change when any point of some objects does.

Unlike a checksum, it can be compared with a tolerance, as versions of Blender round differently.
The hashes of several objects add up to the hash of them all.
"""

from functools import lru_cache

import numpy as np

from .checks import Array

HASH_SIZE = 7
"""Three sums of sines, three of cosines, and a measure of how much rounding they hold."""
MARK = np.array([0.37, 0.59, 0.83, 1.0])
"""A point off every axis, so that it shows any turn or scale of a matrix."""
_ROUNDING = 5e-6
"""Of a point's place, as a share of its distance from the origin."""


def sum_points(points: Array) -> Array:
    """Return one homogeneous (4,) point that stands for (N, 3) points, each with its own weight."""
    total = MARK.copy()
    # Not a matrix product: the threads that BLAS starts for one go on to slow Blender's down.
    total[:3] += np.einsum("ji,i->j", points.T.astype(float, order="C"), _make_weights(len(points)))
    return total


def hash_marks(matrices: Array, marks: Array, point_counts: Array | int = 1) -> Array:
    """Return the hash of (N, 4) marks, each taken through its own 4x4 matrix."""
    places = (matrices[:, :3] @ marks[..., None])[..., 0]
    rounding = (point_counts * (1 + (matrices[:, :3, 3] ** 2).sum(axis=1))).sum()
    # Plain sums would not notice two like things that move apart.
    return np.concatenate([np.sin(places).sum(axis=0), np.cos(places).sum(axis=0), [rounding]])


def hash_spheres(centres: Array, radii: Array) -> Array:
    """Return the hash of spheres with (N, 3) centres and (N,) radii. One at NaN is not there."""
    is_there = np.isfinite(centres[:, 0])
    # In 32 bits the sines of many particles take a tenth of the time.
    places = (centres[is_there] + MARK[:3] * (1 + radii[is_there, None])).T.astype("f4", order="C")
    sums = [wave(places).sum(axis=1, dtype=float) for wave in (np.sin, np.cos)]
    return np.concatenate([*sums, [places.shape[1] + np.square(places).sum(dtype=float)]])


def are_different(now: Array, before: Array) -> bool:
    """Return whether any row of hashes differs beyond rounding. `before` lacks the last column."""
    slack = 1e-4 + _ROUNDING * np.sqrt(now[..., -1:])
    return bool((np.abs(now[..., :-1] - before) > slack).any())


@lru_cache(maxsize=16)
def _make_weights(count: int) -> Array:
    weights = np.random.RandomState(0).choice([-1.0, 1.0], count)
    return weights - weights.mean()
