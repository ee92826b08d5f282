"""A hull's skin: making one around a core, and asking what is inside it."""

import math
from functools import cached_property, partial

import numpy as np
from mathutils.bvhtree import BVHTree

from ...solvers.checks import Array
from ...solvers.vectors import cross, dot, length, unit
from ...solvers.volumes.cells import CELLS, even_cells
from ...solvers.volumes.solids import UNIT, Solid
from ..blender.arrays import triple
from ..results.field_meshes import Patch, cell_patches
from .cores import SLACK, Core

_LEAST_ROUNDING = 0.01
"""Of its corners, as a share of its radius."""
_NEWTON_STEPS = 10
_HEXAGON_AREA = 1.5 * math.sqrt(3)


class SkinSolid(Solid):
    """Its surface is these very triangles, with the normals that smooth shading gives them."""

    INSIDE = 0.999

    def __init__(self, points: Array, triangles: Array) -> None:
        self.points, self.triangles = points.astype(float), triangles
        self.centre = self.points.mean(axis=0)
        self.bounds = np.array([self.points.min(axis=0), self.points.max(axis=0)])

    def nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        sizes = half_sizes.reshape(3, -1)
        points = points / sizes
        feet, faces = _feet(self._tree, points.T)
        normals = self._normals_at(feet, faces).T
        away, stretched = points - feet.T, normals / sizes
        return np.copysign(length(away), dot(away, normals)) / length(stretched), unit(stretched)

    def holds(self, points: Array) -> Array:
        offsets = points - self.centre[:, None]
        return length(offsets) <= self.reach(unit(offsets + 1e-300))

    def reach(self, ways: Array) -> Array:
        centre, cast = triple(self.centre), self._tree.ray_cast
        # Blender's test can let a ray slip between two triangles, but not its neighbour too.
        found = [
            cast(centre, way)[3] or cast(centre, np.add(way, 1e-6))[3] for way in ways.T.tolist()
        ]
        return np.array(found, float)

    @cached_property
    def _tree(self) -> BVHTree:
        return _tree_of(self.points, self.triangles)

    @cached_property
    def _normals(self) -> Array:
        """Of the vertices. Each face counts by its angle there, as in Blender."""
        corners = self.points[self.triangles].T
        ahead, behind = (unit(np.roll(corners, shift, axis=1) - corners) for shift in (-1, 1))
        shares = unit(cross(ahead, behind)) * np.arccos(np.clip(dot(ahead, behind), -1, 1))
        return unit(np.array([np.bincount(self.triangles.T.ravel(), s.ravel()) for s in shares])).T

    def _normals_at(self, feet: Array, faces: Array) -> Array:
        vertices = self.triangles[faces]
        a, b, c = (self.points[vertices] - feet[:, None]).transpose(1, 2, 0)
        weights = length(np.stack([cross(b, c), cross(c, a), cross(a, b)], axis=1))
        return unit(np.einsum("kn,nkc->cn", weights, self._normals[vertices])).T


def skin_around(core: Core, margin: float, *, may_be_fine: bool) -> tuple[Patch, float]:
    """A skin with at least `margin` of room all over, and its offset from the core.

    The origin must be inside the core.
    """
    tree, room = _tree_of(*core), margin + SLACK * core.radius
    offset = max(room, _LEAST_ROUNDING * core.radius)
    a, b, c = core.points[core.triangles].transpose(1, 2, 0)
    edges = 2 * math.pi * offset * np.ptp(core.points, axis=0).sum()
    side = math.sqrt((length(cross(b - a, c - a)).sum() / 2 + edges) / (CELLS * _HEXAGON_AREA))
    # Cells are laid out where the corners are round enough for them, and then drawn in.
    wide = max(offset, 1.2 * side, core.radius / 15)

    def cast(points: Array) -> Array:
        """Newton's method, from outside. Along lines from the origin."""
        ways = unit(points.T).T
        spans = np.full(len(ways), 2 * (core.radius + wide))
        going = np.arange(len(ways))
        for _ in range(_NEWTON_STEPS):
            tips = ways[going] * spans[going, None]
            away = (tips - _feet(tree, tips)[0]).T
            excess = length(away) - wide
            spans[going] -= excess / dot(unit(away), ways[going].T)
            going = going[np.abs(excess) > 0.05 * wide]
        return ways * spans[:, None]

    def lift(height: float, points: Array) -> Array:
        """Straight out. A line from the origin would graze a long shape, and crumple its ends."""
        feet, _ = _feet(tree, points)
        return feet + unit((points - feet).T).T * height

    cells = even_cells(cast, partial(lift, wide), np.ptp(core.points, axis=0) / 2 + wide)
    fine = may_be_fine and side > 0.6 * offset
    # Flat triangles cut the round corners short, so the skin grows until they too leave room.
    for _ in range(8):
        (patch,) = cell_patches(cells, partial(lift, offset), fine=fine)
        corners = patch.points.reshape(-1, 3)
        points, triangles = np.unique(corners, axis=0, return_inverse=True)
        skin = SkinSolid(points, triangles.reshape(-1, 3))
        lack = room + skin.nearest(core.points.T, UNIT)[0].max()
        if lack <= 0:
            break
        offset += 1.1 * lack + 1e-3 * offset
    return patch, offset  # pyright: ignore[reportPossiblyUnboundVariable]


def _tree_of(points: Array, triangles: Array) -> BVHTree:
    return BVHTree.FromPolygons(points.tolist(), triangles.tolist(), all_triangles=True)


def _feet(tree: BVHTree, points: Array) -> tuple[Array, Array]:
    """For (N, 3) points, the nearest on the surface, and their triangles."""
    found = [tree.find_nearest(point) for point in np.nan_to_num(points).tolist()]
    feet = np.array([triple(foot) for foot, *_ in found], float).reshape(-1, 3)
    return feet, np.array([face for _, _, face, _ in found], np.intp)
