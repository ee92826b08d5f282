"""How far points are from the surface of each solid."""

import numpy as np

from ..checks import Array
from ..vectors import dot, length, unit

_NEWTON_STEPS = 14


def to_cylinder(points: Array, half_sizes: Array) -> tuple[Array, Array]:
    """For columns of points: the signed distance, and the outward normal at the nearest point."""
    across = np.hypot(points[0], points[1])
    wall = across - half_sizes[0]
    cap = np.abs(points[2]) - half_sizes[2]
    beyond = np.maximum([wall, cap], 0)
    distance = np.hypot(*beyond) + np.minimum(np.maximum(wall, cap), 0)
    sideways, upward = np.where(distance > 0, beyond, [wall >= cap, wall < cap])
    level = points[:2] / np.maximum(across, 1e-300)
    return distance, unit(np.array([*(level * sideways), np.sign(points[2]) * upward]))


def to_ellipsoid(points: Array, half_sizes: Array) -> tuple[Array, Array]:
    """Like `to_cylinder`.

    The nearest point lies `t` unnormalised normals back from each. Newton's method finds `t`.
    """
    sizes = np.broadcast_to(half_sizes.reshape(3, -1), points.shape)
    if (np.ptp(sizes, axis=0) <= 1e-6 * sizes[0]).all():
        return length(points) - sizes[0], unit(points)
    # On a plane of symmetry there may be two nearest points. A nudge picks one.
    points = np.copysign(np.maximum(np.abs(points), 1e-6 * sizes), points)
    squares = sizes**2
    scaled = sizes * points
    t = (np.abs(scaled) - squares).max(axis=0)
    for _ in range(_NEWTON_STEPS):
        foot = scaled / (t + squares)
        excess = dot(foot, foot)
        t = t + excess * (np.sqrt(excess) - 1) / dot(foot, foot / (t + squares))
    normal = points / (t + squares)
    return t * length(normal), unit(normal)
