"""Find how far one shape can fall before it touches another. Down is -Z.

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
    """Holds the surface of a shape as triangles."""

    points: Array
    """(V, 3)"""
    triangles: Array
    """(T, 3) indices of `points`."""

    @property
    def edges(self) -> Array:
        """The (E, 2, 3) ends of the edges, with each edge once."""
        point_count = len(self.points)
        pairs = self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        pairs = np.sort(pairs.astype(np.int64))
        # One number for each pair is quicker to make unique than rows are.
        codes = np.unique(pairs[:, 0] * point_count + pairs[:, 1])
        return self.points[np.column_stack(np.divmod(codes, point_count))]

    def select_triangles(self, is_kept: Array) -> "Shell":
        """Return a shell of the triangles that the (T,) flags keep, with only their points."""
        used_points, triangles = np.unique(self.triangles[is_kept], return_inverse=True)
        return Shell(self.points[used_points], triangles.reshape(-1, 3))

    def crop_to_box(self, low: Array, high: Array) -> "Shell":
        """Return the triangles whose bounds meet the box from `low` to `high`, seen from above."""
        corners = self.points[self.triangles][..., :2]
        overlaps = (corners.max(axis=1) >= low[:2]) & (corners.min(axis=1) <= high[:2])
        return self.select_triangles(overlaps.all(axis=1))

    def compute_normals(self) -> Array:
        """Return the (T, 3) unit normals of the triangles."""
        a, b, c = self.points[self.triangles].transpose(1, 2, 0)
        return unit(cross(b - a, c - a)).T


class Landings(NamedTuple):
    """Lists N spots where the falling shape is straight above or below the ground."""

    falls: Array
    """(N,) how far the shape is above the ground. It is negative where the ground is higher."""
    heights: Array
    """(N,) the height of the ground."""
    normals: Array | None = None
    """(N, 3) the normal of the ground, if these spots are on its faces."""


def find_landings(falling: Shell, ground: Shell) -> Iterator[Landings]:
    """Yield every spot where the two could first touch, in batches of bounded size."""
    normals = ground.compute_normals()
    for points, triangles, heights in _find_faces_in_line(falling.points, ground):
        yield Landings(falling.points[points, 2] - heights, heights, normals[triangles])
    for points, _, heights in _find_faces_in_line(ground.points, falling):
        ground_heights = ground.points[points, 2]
        yield Landings(heights - ground_heights, ground_heights)
    for heights, ground_heights in _find_edge_crossings(falling.edges, ground.edges):
        yield Landings(heights - ground_heights, ground_heights)


def _find_overlaps_from_above(
    corners: Array, starts: Array, ends: Array
) -> Iterator[tuple[Array, Array]]:
    """Yield batches of the indices of segments, and of the shapes whose bounds they cross.

    `corners` is (S, C, 3) for S shapes, and `starts` and `ends` are (N, 3). Heights are ignored.
    """
    if not len(corners) or not len(starts):
        return
    flatten = np.array([[1], [1], [0]])
    boxes = np.array([corners.min(axis=1).T, corners.max(axis=1).T]) * flatten
    steps = (ends - starts).T * flatten
    directions = unit(steps)
    # A segment of no length still needs a direction.
    directions[2] += ~directions.any(axis=0)
    tree = BoxTree(boxes, len(starts))
    yield from tree.crossed(starts.T * flatten, directions, 0.0, lambda: length(steps))


def _find_faces_in_line(points: Array, shell: Shell) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the shell's triangles that are straight above or below the (N, 3) points.

    A batch has the indices of points, those of triangles, and the triangles' heights there.
    """
    corners = shell.points[shell.triangles]
    for point_indices, triangles in _find_overlaps_from_above(corners, points, points):
        x, y, z = corners[triangles].T
        inside, weights, _ = pierce(x - points[point_indices, 0], y - points[point_indices, 1])
        yield point_indices[inside], triangles[inside], dot(weights, z[:, inside])


def _find_edge_crossings(edges_a: Array, edges_b: Array) -> Iterator[tuple[Array, Array]]:
    """Yield batches of the heights of both edges, where two cross as seen from above.

    Both sets of edges are (E, 2, 3).
    """
    for indices_a, indices_b in _find_overlaps_from_above(edges_b, edges_a[:, 0], edges_a[:, 1]):
        start_a = edges_a[indices_a, 0].T
        start_b = edges_b[indices_b, 0].T
        along_a = edges_a[indices_a, 1].T - start_a
        along_b = edges_b[indices_b, 1].T - start_b
        offset = start_b - start_a
        # Parallel edges divide by zero, and then fail the test of their fractions.
        with np.errstate(all="ignore"):
            determinant = cross(along_a, along_b)[2]
            fraction_a = cross(offset, along_b)[2] / determinant
            fraction_b = cross(offset, along_a)[2] / determinant
            crosses = (fraction_a >= 0) & (fraction_a <= 1) & (fraction_b >= 0) & (fraction_b <= 1)
            heights_a = start_a[2] + along_a[2] * fraction_a
            heights_b = start_b[2] + along_b[2] * fraction_b
            yield heights_a[crosses], heights_b[crosses]
