"""How far one shape can fall before it touches another. Down is -Z.

Two meshes first touch where a vertex of either meets a face of the other, or two edges cross.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..rays.box_tree import BoxTree
from ..rays.raycast import pierce
from ..vectors import cross, dot, length, unit


class Shell(NamedTuple):
    points: Array
    """(V, 3)"""
    triangles: Array
    """(T, 3) indices of `points`."""

    @property
    def edges(self) -> Array:
        """(E, 2 ends, 3), each once."""
        pairs = np.sort(self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).astype(np.int64))
        codes = np.unique(pairs[:, 0] * len(self.points) + pairs[:, 1])
        return self.points[np.column_stack(np.divmod(codes, len(self.points)))]

    def part(self, kept: Array) -> "Shell":
        """Those triangles, and only their points."""
        used, triangles = np.unique(self.triangles[kept], return_inverse=True)
        return Shell(self.points[used], triangles.reshape(-1, 3))

    def over(self, low: Array, high: Array) -> "Shell":
        """The part whose plan meets that box."""
        corners = self.points[self.triangles][..., :2]
        meets = (corners.max(axis=1) >= low[:2]) & (corners.min(axis=1) <= high[:2])
        return self.part(meets.all(axis=1))

    def normals(self) -> Array:
        a, b, c = self.points[self.triangles].transpose(1, 2, 0)
        return unit(cross(b - a, c - a)).T


class Touches(NamedTuple):
    """Places where the falling shape is straight above or below the ground."""

    falls: Array
    """Negative where the ground is the higher."""
    heights: Array
    """Of the ground."""
    normals: Array | None = None
    """Of the ground, where that is a face."""


def touches(falling: Shell, ground: Shell) -> Iterator[Touches]:
    """In batches of bounded size."""
    normals = ground.normals()
    for point, triangle, height in _faces_under(falling.points, ground):
        yield Touches(falling.points[point, 2] - height, height, normals[triangle])
    for point, _, height in _faces_under(ground.points, falling):
        yield Touches(height - ground.points[point, 2], ground.points[point, 2])
    for upper, lower in _edges_crossed(falling.edges, ground.edges):
        yield Touches(upper - lower, lower)


def _plans_met(corners: Array, starts: Array, ends: Array) -> Iterator[tuple[Array, Array]]:
    """Batches of (segment, shape) whose bounds meet, seen from above."""
    if len(corners) and len(starts):
        plan = np.array([[1], [1], [0]])
        boxes = np.array([corners.min(axis=1).T, corners.max(axis=1).T]) * plan
        steps = (ends - starts).T * plan
        directions = unit(steps)
        directions[2] += ~directions.any(axis=0)
        tree = BoxTree(boxes, len(starts))
        yield from tree.crossed(starts.T * plan, directions, 0.0, lambda: length(steps))


def _faces_under(points: Array, shell: Shell) -> Iterator[tuple[Array, Array, Array]]:
    """Batches of (point, triangle, the triangle's height there)."""
    corners = shell.points[shell.triangles]
    for point, triangle in _plans_met(corners, points, points):
        x, y, z = corners[triangle].T
        inside, weights, _ = pierce(x - points[point, 0], y - points[point, 1])
        yield point[inside], triangle[inside], dot(weights, z[:, inside])


def _edges_crossed(ours: Array, theirs: Array) -> Iterator[tuple[Array, Array]]:
    """Batches of the two heights, where edges cross as seen from above."""
    for one, other in _plans_met(theirs, ours[:, 0], ours[:, 1]):
        a = ours[one, 0].T
        b = theirs[other, 0].T
        along_a = ours[one, 1].T - a
        along_b = theirs[other, 1].T - b
        with np.errstate(all="ignore"):
            turn = cross(along_a, along_b)[2]
            s = cross(b - a, along_b)[2] / turn
            t = cross(b - a, along_a)[2] / turn
            met = (s >= 0) & (s <= 1) & (t >= 0) & (t <= 1)
            yield (a[2] + along_a[2] * s)[met], (b[2] + along_b[2] * t)[met]
