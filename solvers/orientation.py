"""Rotations for results: +Z on the normal, +Y toward up, and steady from one key to the next.

Rotations have shape (N, 3, 3), with the X, Y and Z axes as columns. Vectors have shape (N, 3).
"""

import math

import numpy as np

from .checks import Array
from .vectors import cross, dot, frame_around, length, runs, unit

UP = np.array([0.0, 0.0, 1.0])

PARALLEL = 1e-5
_NEAR_POLE = math.cos(math.radians(35))
_FLIP = math.radians(45)


def facing(normals: Array, up: Array = UP) -> Array:
    """Rotations with +Z on `normals` and +Y as near to `up` as it can be."""
    z = unit(normals.T)
    z[2] += ~z.any(axis=0)
    x = cross(np.broadcast_to(up, normals.shape).T, z)
    x = unit(np.where(length(x) > PARALLEL, x, frame_around(z)[0]))
    return np.array([x, cross(z, x), z]).T


def triangle_frames(corners: Array) -> Array:
    """Rotations fixed to triangles, (N, 3, 3): +X along the first edge, +Z on the normal."""
    a, b, c = corners.transpose(1, 2, 0)
    z = unit(cross(b - a, c - a))
    return facing(z.T, unit(cross(z, b - a)).T)


def rolled(rotations: Array, angles: Array | float) -> Array:
    """`rotations` turned about their own Z."""
    x, y, z = rotations.T
    cos = np.cos(angles)
    sin = np.sin(angles)
    return np.array([x * cos + y * sin, y * cos - x * sin, z]).T


def without_flips(rotations: Array, up: Array = UP) -> Array:
    """A track of rotations, with the spin taken out where the normal passes over the pole.

    Near `up`, "+Y toward up" swings half a turn in a frame. In each stay near the pole that has
    such a swing, the twist is spread evenly over the stay; all other frames are left exact.
    """
    x, y, z = rotations.T
    polar = np.abs(dot(z, np.broadcast_to(up, z.T.shape).T)) > _NEAR_POLE
    twists = np.arctan2(
        dot(x[:, 1:], y[:, :-1]) - dot(y[:, 1:], x[:, :-1]),
        dot(x[:, 1:], x[:, :-1]) + dot(y[:, 1:], y[:, :-1]),
    )
    total = np.append(0, twists.cumsum())
    correction = np.zeros(len(rotations))
    for first, stop in runs(polar):
        before = max(first - 1, 0)
        after = min(stop, len(rotations) - 1)
        if np.abs(twists[before:after]).max(initial=0) <= _FLIP:
            continue
        # A stay at either end of the track has only one neighbour to agree with.
        start = total[after] if first == 0 and stop == after else total[before]
        gap = math.remainder(total[after] - start, math.tau) if stop == after else 0
        wanted = np.interp(np.arange(first, stop), [before, after], [start, start + gap])
        correction[first:stop] = wanted - total[first:stop]
    return rolled(rotations, correction)


def quaternions(rotations: Array) -> Array:
    """(N, 4) as w, x, y, z, each on the same side as the one before it."""
    (xx, yx, zx), (xy, yy, zy), (xz, yz, zz) = rotations.transpose(1, 2, 0)
    # Each row is the quaternion times one of its own parts; the largest row is the most exact.
    rows = np.array(
        [
            [1 + xx + yy + zz, yz - zy, zx - xz, xy - yx],
            [yz - zy, 1 + xx - yy - zz, xy + yx, zx + xz],
            [zx - xz, xy + yx, 1 - xx + yy - zz, yz + zy],
            [xy - yx, zx + xz, yz + zy, 1 - xx - yy + zz],
        ]
    ).T
    found = rows[np.arange(len(rows)), rows.diagonal(axis1=1, axis2=2).argmax(axis=1)]
    found /= np.linalg.norm(found, axis=1, keepdims=True)
    return continuous(found)


def continuous(turns: Array) -> Array:
    """Quaternions, each on the same side as the one before it."""
    opposed = (turns[1:] * turns[:-1]).sum(axis=1) < 0
    return turns * np.append(1, np.where(opposed, -1, 1).cumprod())[: len(turns), None]
