"""Lay a hull volume's "skin" out: a smooth surface at some offset from its convex core."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from ..checks import Array
from ..vectors import cross, dot, length, unit
from .cells import USUAL_CELL_COUNT, Cells, build_even_cells, compute_area_normals
from .core import Core
from .solids import Solid

_NEWTON_STEPS = 10
_HEXAGON_AREA = 1.5 * math.sqrt(3)
"""This is for sides of length 1."""


class SearchTree(Protocol):
    """Searches a triangle mesh."""

    def find_nearest(self, points: Array) -> tuple[Array, Array]:
        """Return the nearest point on the mesh to each of (N, 3) points, and its triangle."""
        ...

    def cast_from_inside(self, origin: Array, directions: Array) -> Array:
        """Return the (N,) distances to the mesh from a point inside it, along (N, 3) directions."""
        ...


class SkinSolid(Solid):
    """Has these very triangles as its surface, with the normals that smooth shading gives them.

    `points` is (V, 3), and `triangles` is (T, 3) indices of those. `build_tree` is called with
    both, once the first search needs it.
    """

    INSIDE = 0.999

    def __init__(
        self, points: Array, triangles: Array, build_tree: Callable[[Array, Array], SearchTree]
    ) -> None:
        self.points = points.astype(float)
        self.triangles = triangles
        self.centre = self.points.mean(axis=0)
        self.bounds = np.array([self.points.min(axis=0), self.points.max(axis=0)])
        self._build_tree = build_tree

    def measure_nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        """Return signed distances and (3, N) normals for (3, N) points, once it is stretched."""
        sizes = half_sizes.reshape(3, -1)
        points = points / sizes
        on_surface, faces = self._tree.find_nearest(points.T)
        normals = self._interpolate_normals(on_surface, faces).T
        offsets = points - on_surface.T
        signed_distances = np.copysign(length(offsets), dot(offsets, normals))
        stretched_normals = normals / sizes
        return signed_distances / length(stretched_normals), unit(stretched_normals)

    def reach(self, ways: Array) -> Array:
        """Return the (N,) distances from its centre to its surface along (3, N) unit vectors."""
        return self._tree.cast_from_inside(self.centre, ways.T)

    @cached_property
    def _tree(self) -> SearchTree:
        return self._build_tree(self.points, self.triangles)

    @cached_property
    def _vertex_normals(self) -> Array:
        """Return (V, 3) normals. Each face counts by its angle at the vertex, as in Blender."""
        corners = self.points[self.triangles].T
        to_next = unit(np.roll(corners, -1, axis=1) - corners)
        to_previous = unit(np.roll(corners, 1, axis=1) - corners)
        angles = np.arccos(np.clip(dot(to_next, to_previous), -1, 1))
        weighted = unit(cross(to_next, to_previous)) * angles
        vertices = self.triangles.T.ravel()
        sums = [np.bincount(vertices, component.ravel()) for component in weighted]
        return unit(np.array(sums)).T

    def _interpolate_normals(self, points: Array, faces: Array) -> Array:
        """Return the (N, 3) smooth normals at (N, 3) points on the triangles `faces`."""
        vertices = self.triangles[faces]
        a, b, c = (self.points[vertices] - points[:, None]).transpose(1, 2, 0)
        weights = length(np.stack([cross(b, c), cross(c, a), cross(a, b)], axis=1))
        return unit(np.einsum("kn,nkc->cn", weights, self._vertex_normals[vertices])).T


def lay_out_skin_cells(
    core: Core, tree: SearchTree, offset: float, cell_size: float
) -> tuple[Cells, float]:
    """Return even cells for a skin at `offset` from the core, and the length of a cell's side.

    `tree` searches the core, and the origin must be inside that. `cell_size` is a share of the
    usual size. The cells may lie too far out: `project_to_offset` draws them in.
    """
    face_area = length(compute_area_normals(core.centred_corners)).sum()
    rounded_edge_area = 2 * math.pi * offset * np.ptp(core.points, axis=0).sum()
    side = cell_size * math.sqrt(
        (face_area + rounded_edge_area) / (USUAL_CELL_COUNT * _HEXAGON_AREA)
    )
    # Cells are laid out where the corners are round enough for them.
    wide_offset = max(offset, 1.2 * side, core.radius / 15)
    cells = build_even_cells(
        partial(_project_from_origin, tree, core.radius, wide_offset),
        partial(project_to_offset, tree, wide_offset),
        np.ptp(core.points, axis=0) / 2 + wide_offset,
        cell_size,
    )
    return cells, side


def project_to_offset(tree: SearchTree, offset: float, points: Array) -> Array:
    """Move (N, 3) points straight toward or away from a mesh, until they are `offset` from it."""
    # A line from the origin would graze a long shape, and crumple its ends.
    on_mesh, _ = tree.find_nearest(points)
    return on_mesh + unit((points - on_mesh).T).T * offset


def _project_from_origin(tree: SearchTree, radius: float, offset: float, points: Array) -> Array:
    """Move (N, 3) points along their lines from the origin, until they are `offset` from a mesh."""
    directions = unit(points.T).T
    # This is Newton's method, which starts well outside.
    distances = np.full(len(directions), 2 * (radius + offset))
    unsettled = np.arange(len(directions))
    for _ in range(_NEWTON_STEPS):
        guesses = directions[unsettled] * distances[unsettled, None]
        on_mesh, _ = tree.find_nearest(guesses)
        outward = (guesses - on_mesh).T
        excess = length(outward) - offset
        distances[unsettled] -= excess / dot(unit(outward), directions[unsettled].T)
        unsettled = unsettled[np.abs(excess) > 0.05 * offset]
    return directions * distances[:, None]
