"""Build the rotations of results: +Z on the normal, +Y toward up, and steady from key to key.

Rotations have shape (N, 3, 3), with the X, Y and Z axes as columns. Vectors have shape (N, 3),
and angles are in radians.
"""

import math

import numpy as np

from .checks import Array
from .vectors import build_axes_around, cross, dot, find_runs, length, unit

UP = np.array([0.0, 0.0, 1.0])

PARALLEL = 1e-5
"""Two unit vectors count as parallel if their cross product is no longer than this."""
_NEAR_POLE = math.cos(math.radians(35))
_FLIP = math.radians(45)
"""A twist of more than this from one frame to the next is a flip."""


def orient_to_normals(normals: Array, up: Array = UP) -> Array:
    """Return rotations with +Z on `normals`, and +Y as near to `up` as it can be.

    `up` is one vector, or one for each normal. A zero normal is taken to be the world's +Z.
    """
    z = unit(normals.T)
    z[2] += ~z.any(axis=0)
    x = cross(np.broadcast_to(up, normals.shape).T, z)
    has_direction = length(x) > PARALLEL
    if not has_direction.all():
        x = np.where(has_direction, x, build_axes_around(z)[0])
    x = unit(x)
    return np.array([x, cross(z, x), z]).T


def orient_to_triangles(corners: Array) -> Array:
    """Return rotations that are fixed to triangles: +X along the first edge, +Z on the normal.

    `corners` is (N, 3 corners, 3).
    """
    a, b, c = corners.transpose(1, 2, 0)
    z = unit(cross(b - a, c - a))
    return orient_to_normals(z.T, unit(cross(z, b - a)).T)


def roll_rotations(rotations: Array, angles: Array | float) -> Array:
    """Return `rotations`, each rotated about its own Z by its angle."""
    x, y, z = rotations.T
    cos = np.cos(angles)
    sin = np.sin(angles)
    return np.array([x * cos + y * sin, y * cos - x * sin, z]).T


def remove_flips(rotations: Array, up: Array = UP) -> Array:
    """Return a track of rotations with the spin taken out where the normal passes over the pole.

    Near `up`, "+Y toward up" swings half a turn in a frame. In each stay near the pole that has
    such a swing, the twist is spread evenly over the stay. All other frames are left exact.
    """
    x, y, z = rotations.T
    is_near_pole = np.abs(dot(z, np.broadcast_to(up, z.T.shape).T)) > _NEAR_POLE
    # The angle about Z from each frame to the next.
    twists = np.arctan2(
        dot(x[:, 1:], y[:, :-1]) - dot(y[:, 1:], x[:, :-1]),
        dot(x[:, 1:], x[:, :-1]) + dot(y[:, 1:], y[:, :-1]),
    )
    total_twists = np.append(0, twists.cumsum())
    corrections = np.zeros(len(rotations))
    for first, stop in find_runs(is_near_pole):
        before = max(first - 1, 0)
        after = min(stop, len(rotations) - 1)
        if np.abs(twists[before:after]).max(initial=0) <= _FLIP:
            continue
        # A stay at either end of the track has only one neighbour to agree with.
        has_frame_after = stop == after
        start = total_twists[after] if first == 0 and has_frame_after else total_twists[before]
        change = math.remainder(total_twists[after] - start, math.tau) if has_frame_after else 0
        wanted = np.interp(np.arange(first, stop), [before, after], [start, start + change])
        corrections[first:stop] = wanted - total_twists[first:stop]
    return roll_rotations(rotations, corrections)


def to_quaternions(rotations: Array) -> Array:
    """Convert `rotations` to (N, 4) rows of w, x, y, z, each on the same side as the one before."""
    (xx, yx, zx), (xy, yy, zy), (xz, yz, zz) = rotations.transpose(1, 2, 0)
    # These are four times the products of two of the quaternion's parts.
    w_w, x_x = 1 + xx + yy + zz, 1 + xx - yy - zz
    y_y, z_z = 1 - xx + yy - zz, 1 - xx - yy + zz
    w_x, w_y, w_z = yz - zy, zx - xz, xy - yx
    x_y, x_z, y_z = xy + yx, zx + xz, yz + zy
    # Each row is the quaternion times one of its own parts. The largest row is the most exact.
    rows = np.array(
        [
            [w_w, w_x, w_y, w_z],
            [w_x, x_x, x_y, x_z],
            [w_y, x_y, y_y, y_z],
            [w_z, x_z, y_z, z_z],
        ]
    ).T
    largest = rows[np.arange(len(rows)), rows.diagonal(axis1=1, axis2=2).argmax(axis=1)]
    w, x, y, z = (largest * largest).T
    return make_continuous(largest / np.sqrt(w + x + y + z)[:, None])


def make_continuous(rotations: Array) -> Array:
    """Return (N, 4) quaternions, negated where that puts one on the same side as the one before.

    A quaternion and its negative are the same rotation, but keys between them take the long way.
    """
    w, x, y, z = (rotations[1:] * rotations[:-1]).T
    signs = np.ones(len(rotations), int)
    signs[1:] = np.where(w + x + y + z < 0, -1, 1).cumprod()
    return rotations * signs[:, None]
