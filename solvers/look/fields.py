"""The surfaces of force fields, with the place of each corner in the pattern of hexagons."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..outlines import make_circle
from ..vectors import unit
from ..volumes.cells import Cells, subdivide_triangles, weld_triangles

_CELLS_IN_A_ROW = 24
"""Of the flat pattern in which the cells of any convex shape are laid out."""


class Patch(NamedTuple):
    """Triangles that are shaded smooth together."""

    points: Array
    """(T, 3, 3) the corners."""
    tiles: Array
    """(T, 3, 3) each corner's place in the pattern, counted in cells."""
    rims: Array
    """(T, 3) each corner's distance from an edge that glows."""


def tile_cylinder(cells_around: int) -> list[Patch]:
    """Return the wall and the two caps of a cylinder of radius 1, from -1 to 1 in Z."""
    cells_per_unit = cells_around / math.tau
    around, height = _triangulate_square(72, 20)
    angle = around * math.tau
    z = 2 * height - 1
    points = np.dstack([np.cos(angle), np.sin(angle), z])
    tiles = np.dstack([angle, 0 * z, z]) * cells_per_unit
    patches = [Patch(points, tiles, 1 - np.abs(z))]

    around, inward = _triangulate_square(72, 6)
    for side in (1, -1):
        angle = side * around * math.tau
        spokes = np.dstack([np.cos(angle), np.sin(angle), 0 * angle])
        flat = spokes * (1 - inward[..., None])
        patches.append(Patch(flat + UP * side, flat * cells_per_unit, inward))
    return patches


def build_icosahedron_corners() -> Array:
    """Return the (12, 3) corners of an icosahedron of radius 1."""
    zigzag = make_circle(10) * 2
    zigzag[:, 2] = (1, -1) * 5
    return np.vstack([zigzag / math.sqrt(5), UP, -UP])


def tile_sphere(icosahedron: Array, cells_on_an_edge: int) -> Patch:
    """Return a sphere of radius 1, made from the (20, 3, 3) faces of an icosahedron.

    Each of those faces is a triangle of the hexagon grid, so cells stay round.
    """
    weights = np.eye(3)[None]
    for _ in range(4):
        weights = subdivide_triangles(weights)
    points = np.concatenate([weights @ face for face in icosahedron])
    lattice = np.array([(0, 0, 0), (1, 0, 0), (0.5, math.sqrt(0.75), 0)]) * cells_on_an_edge
    tiles = np.tile(weights @ lattice, (len(icosahedron), 1, 1))
    return Patch(unit(points.T).T, tiles, np.ones(points.shape[:2]))


def tile_cells(cells: Cells) -> tuple[Array, Array]:
    """Return (T, 3, 3) triangles that fan out in each cell, and their places in the pattern.

    Each side of each cell is drawn as one side of a hexagon.
    """
    points, cell_numbers, spans = cells.build_fans()
    rows, columns = np.divmod(cell_numbers, _CELLS_IN_A_ROW)
    middles = np.column_stack([columns, rows * math.sqrt(3), 0 * rows])
    tiles = middles[:, None] + np.array([(0, 0, 0), (0.5, 0, 0), (0.5, 0, 0)])
    tiles[:, 1:, 1] += spans * 0.5 / math.sqrt(3)
    return points, tiles


def join_patches(patches: Iterable[Patch]) -> tuple[Array, Array, Array, Array]:
    """Weld the corners within each patch, and put the patches into one mesh.

    Return its (V, 3) vertices, its (T, 3) faces, and each corner's (3 T, 3) tile and (3 T,) rim.
    """
    vertices, faces, tiles, rims = [], [], [], []
    vertex_count = 0
    for patch in patches:
        # Adding 0.0 turns -0.0 into 0.0, so that the two are welded.
        patch_vertices, triangles = weld_triangles(patch.points.round(6) + 0.0)
        # The middle of a cap joins some corners into one.
        has_area = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
        vertices.append(patch_vertices)
        faces.append(triangles[has_area] + vertex_count)
        tiles.append(patch.tiles[has_area].reshape(-1, 3))
        rims.append(patch.rims[has_area].ravel())
        vertex_count += len(patch_vertices)
    return np.vstack(vertices), np.vstack(faces), np.vstack(tiles), np.concatenate(rims)


def _triangulate_square(columns: int, rows: int) -> tuple[Array, Array]:
    """Return the X and the Y of the triangles that fill a unit square, as two (T, 3) arrays."""
    x, y = np.indices((columns, rows)).reshape(2, -1, 1)
    across = np.concatenate([x + np.array([0, 1, 0]), x + np.array([1, 1, 0])])
    up = np.concatenate([y + np.array([0, 0, 1]), y + np.array([0, 1, 1])])
    return across / columns, up / rows
