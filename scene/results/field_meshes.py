"""The fine meshes that force fields are drawn with."""

import math
from typing import NamedTuple

import bpy
import numpy as np

from ...solvers.checks import Array
from ...solvers.orientation import UP
from ...solvers.outlines import circle
from ...solvers.vectors import unit
from ...solvers.volumes.cells import Cells, Projection, quartered
from ..blender.attributes import write_attribute
from .energy import FIXED, RIM, TILE

_CELLS_AROUND = 30
_CELLS_ON_AN_EDGE = 7
"""Of the icosahedron. A whole number makes the pattern meet itself across every edge."""


class Patch(NamedTuple):
    """Triangles that are shaded smooth together, as (T, 3 corners, ...) arrays."""

    points: Array
    tiles: Array
    rims: Array


def column_patches() -> list[Patch]:
    turn, height = _grid(72, 20)
    angle, z = turn * math.tau, 2 * height - 1
    points = np.stack([np.cos(angle), np.sin(angle), z], axis=-1)
    cells_per_unit = _CELLS_AROUND / math.tau
    tiles = np.stack([turn * _CELLS_AROUND, 0 * z, z * cells_per_unit], axis=-1)
    patches = [Patch(points, tiles, 1 - np.abs(z))]
    turn, inward = _grid(72, 6)
    for side in (1, -1):
        angle = side * turn * math.tau
        flat = np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=-1) * (
            1 - inward[..., None]
        )
        patches.append(Patch(flat + np.array([0, 0, side]), flat * cells_per_unit, inward))
    return patches


def bubble_patches() -> list[Patch]:
    """Each face of an icosahedron is a triangle of the hexagon grid, so cells stay round."""
    upper = circle(10)[::2] * 2 / math.sqrt(5) + np.array([0, 0, 1 / math.sqrt(5)])
    lower = circle(10)[1::2] * 2 / math.sqrt(5) - np.array([0, 0, 1 / math.sqrt(5)])
    faces = []
    for here, there in zip(range(5), [1, 2, 3, 4, 0], strict=True):
        faces += [
            (UP, upper[here], upper[there]),
            (upper[here], lower[here], upper[there]),
            (upper[there], lower[here], lower[there]),
            (-UP, lower[there], lower[here]),
        ]
    u, v = _grid(16, 16)
    inside = (u + v).max(axis=1) <= 1 + 1e-9
    weights = np.stack([1 - u - v, u, v], axis=-1)[inside]
    points = np.concatenate([weights @ np.array(face) for face in faces])
    lattice = np.array([(0, 0, 0), (1, 0, 0), (0.5, math.sqrt(0.75), 0)]) * _CELLS_ON_AN_EDGE
    tiles = np.tile(weights @ lattice, (len(faces), 1, 1))
    return [Patch(unit(points.T).T, tiles, np.ones(points.shape[:2]))]


def cell_patches(cells: Cells, project: Projection, *, fine: bool) -> list[Patch]:
    """For any convex shape. Each side of each cell is drawn as one side of a hexagon."""
    points, cell, spans = cells.fans()
    middles = np.column_stack([cell % 24, cell // 24 * math.sqrt(3), 0 * cell])
    tiles = middles[:, None] + np.array([(0, 0, 0), (0.5, 0, 0), (0.5, 0, 0)])
    tiles[:, 1:, 1] += spans * 0.5 / math.sqrt(3)
    if fine:
        points, tiles = quartered(points), quartered(tiles)
    distinct, vertex = np.unique(points.reshape(-1, 3), axis=0, return_inverse=True)
    return [Patch(project(distinct)[vertex.reshape(-1, 3)], tiles, np.ones(points.shape[:2]))]


def field_mesh(name: str, patches: list[Patch], *, fixed: bool) -> bpy.types.Mesh:
    """A `fixed` pattern stretches with the object. Any other gains cells."""
    points, faces, kept = [], [], []
    for patch in patches:
        corners = patch.points.reshape(-1, 3)
        _, first, vertex = np.unique(
            corners.round(6) + 0.0, axis=0, return_index=True, return_inverse=True
        )
        triangles = vertex.reshape(-1, 3)
        # The middle of a cap joins some corners into one.
        whole = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
        faces += (triangles[whole] + len(points)).tolist()
        points += corners[first].tolist()
        kept.append(Patch(*(part[whole] for part in patch)))
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(points, [], faces, shade_flat=False)
    write_attribute(
        mesh, TILE, np.concatenate([patch.tiles for patch in kept]).reshape(-1, 3), "CORNER"
    )
    write_attribute(mesh, RIM, np.concatenate([patch.rims for patch in kept]).ravel(), "CORNER")
    if fixed:
        write_attribute(mesh, FIXED, np.ones(len(points)))
    return mesh


def _grid(columns: int, rows: int) -> tuple[Array, Array]:
    """The corners of the triangles that fill a unit square, as two (T, 3) arrays."""
    x, y = np.indices((columns, rows)).reshape(2, -1, 1)
    across = np.concatenate([x + np.array([0, 1, 0]), x + np.array([1, 1, 0])])
    up = np.concatenate([y + np.array([0, 0, 1]), y + np.array([0, 1, 1])])
    return across / columns, up / rows
