"""Points to aim at, for a ray that is to go toward a mesh. All arrays are in world space."""

import numpy as np

from ..checks import Array

_CORE_SHARE = 0.75
"""The core of a box reaches at most this share of the way from its middle to its sides."""
_FACES_TRIED = 32


def measure_box_distances(origin: Array, boxes: Array) -> Array:
    """Return the (I,) distances from a (3,) point to (2, 3, I) boxes. Inside one, that is zero."""
    point = origin[:, None]
    return np.linalg.norm(np.clip(point, boxes[0], boxes[1]) - point, axis=0)


def list_central_points(origin: Array, low: Array, high: Array) -> Array:
    """Return (2, 3) points in a box: the point of its core nearest to `origin`, and its middle.

    The core of a cube is its middle, that of a pole is its axis, and that of a wall is a sheet
    inside it. So a ray goes straight at something large, and at the middle of something compact.
    """
    middle = (low + high) / 2
    half_size = (high - low) / 2
    half_core = np.minimum(half_size - half_size.min(), half_size * _CORE_SHARE)
    nearest = np.clip(origin, middle - half_core, middle + half_core)
    # Arms that are spread widen the box, and a ray from among them must still go for the trunk.
    if (low <= origin).all() and (origin <= high).all():
        nearest[:2] = middle[:2]
    return np.array([nearest, middle])


def choose_triangles(origin: Array, corners: Array) -> Array:
    """Return a few of the (T, 3, 3) triangles to aim at, nearest to `origin` first.

    They are at all distances, as the nearest may all be hidden, or on the ray's own limb.
    """
    order = np.linalg.norm(corners.mean(axis=1) - origin, axis=1).argsort()
    ranks = np.unique(np.geomspace(1, len(order), _FACES_TRIED).round().astype(int)) - 1
    return corners[order[ranks]]


def step_off_triangle(point: Array, corners: Array) -> Array:
    """Return a (3,) point, lifted off a (3, 3) triangle's front by the square root of its area."""
    normal = np.cross(corners[1] - corners[0], corners[2] - corners[0])
    return point + normal / max(np.sqrt(np.linalg.norm(normal)), 1e-30)
