"""How far points are from the surface of each solid."""

import numpy as np

from ..checks import Array
from ..vectors import length, unit


def to_cylinder(points: Array, half_sizes: Array) -> tuple[Array, Array]:
    """For columns of points: the signed distance, and the outward normal at the nearest point."""
    across = np.hypot(points[0], points[1])
    wall, cap = across - half_sizes[0], np.abs(points[2]) - half_sizes[2]
    beyond = np.maximum([wall, cap], 0)
    distance = np.hypot(*beyond) + np.minimum(np.maximum(wall, cap), 0)
    sideways, upward = np.where(distance > 0, beyond, [wall >= cap, wall < cap])
    level = points[:2] / np.maximum(across, 1e-300)
    return distance, unit(np.array([*(level * sideways), np.sign(points[2]) * upward]))


def to_sphere(points: Array, half_sizes: Array) -> tuple[Array, Array]:
    return length(points) - half_sizes[0], unit(points)
