"""Build the "core" of a hull volume: a close convex hull of any number of points."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import dot, length, split_into_batches, unit
from .cells import compute_area_normals, weld_triangles

CORE_SLACK = 0.003
"""How far a point may lie outside the core, as a share of its radius."""
CUBE_DIRECTIONS = np.array(
    [direction for direction in product((-1, 0, 1), repeat=3) if any(direction)], np.float32
)
"""(26, 3) from the middle of a cube to its corners, edges and faces."""
_THINNEST = 0.002
"""The least thickness of a core, as a share of its size."""
_MOST_ROUNDS = 12
_BATCH_SIZE = 2048

ConvexHull = Callable[[Array], Array]
"""Returns the (triangles, 3, 3) corners of the exact hull of a few (N, 3) points."""


class Core(NamedTuple):
    """Holds a convex mesh."""

    points: Array
    """(V, 3)"""
    triangles: Array
    """(T, 3) indices of `points`."""

    @property
    def radius(self) -> float:
        """Return half the diagonal of its bounding box."""
        return float(length(np.ptp(self.points, axis=0))) / 2

    @property
    def enclosed_volume(self) -> float:
        """Return how much space it holds."""
        return np.abs(np.linalg.det(self.centred_corners)).sum() / 6

    @property
    def centred_corners(self) -> Array:
        """Return the (T, 3, 3) corners of its triangles, measured from its middle."""
        return self.points[self.triangles] - self.points.mean(axis=0)


def solve_core(points: Array, earlier: Core | None, convex_hull: ConvexHull) -> Core:
    """Return the core of (N, 3) points that are not all in one place, and of an `earlier` core."""
    origin = points[0]
    offsets = (points - origin).astype(np.float32)
    if earlier:
        core = Core(earlier.points - origin, earlier.triangles)
    else:
        core = Core(*weld_triangles(convex_hull(_find_extremes(offsets))))
    # Each round adds the point that is farthest beyond each face, and forgets all that are within.
    for _ in range(_MOST_ROUNDS):
        heights, faces = _measure_heights(offsets, core)
        outside = np.flatnonzero(heights > CORE_SLACK * core.radius)
        if not len(outside):
            break
        outside = outside[np.argsort(-heights[outside], kind="stable")]
        offsets = offsets[outside]
        _, farthest = np.unique(faces[outside], return_index=True)
        core = Core(*weld_triangles(convex_hull(np.concatenate([core.points, offsets[farthest]]))))
    return Core(core.points + origin, core.triangles)


def _find_extremes(points: Array) -> Array:
    """Return a few of the outermost points, to start a hull from."""
    indices = [(points @ direction).argmax() for direction in CUBE_DIRECTIONS]
    extremes = points[indices].astype(float)
    # A flat or a straight thing is given a little thickness, as a hull needs an inside.
    _, spreads, axes = np.linalg.svd(extremes - extremes.mean(axis=0))
    for axis in axes[spreads < _THINNEST * spreads[0]]:
        shift = axis * _THINNEST * length(np.ptp(extremes, axis=0)) / 2
        extremes = np.concatenate([extremes + shift, extremes - shift])
    return extremes


def _measure_heights(points: Array, core: Core) -> tuple[Array, Array]:
    """Return each point's greatest height above any face of the core, and that face's index."""
    corners = core.centred_corners
    normals = unit(compute_area_normals(corners))
    normals *= np.sign(dot(normals, corners[:, 0].T))
    planes = np.vstack([normals, -(core.points @ normals).max(axis=0)]).astype(np.float32)
    homogeneous = np.column_stack([points, np.ones(len(points), np.float32)])
    heights = np.empty(len(points), np.float32)
    faces = np.empty(len(points), np.intp)
    for rows in split_into_batches(len(points), _BATCH_SIZE):
        above_each_face = homogeneous[rows] @ planes
        highest = above_each_face.argmax(axis=1)
        faces[rows] = highest
        heights[rows] = above_each_face[np.arange(len(highest)), highest]
    return heights, faces
