"""The shield's mesh."""

import math

import bpy
import numpy as np
from bpy.types import Mesh

from ...solvers.checks import Array
from ..model.choices import Shape
from .materials import shield_material

_RINGS = 6
_AROUND = 48


def outline(shape: str) -> Array:
    """(48, 2) points around a shape that is 1 wide."""
    angles = np.arange(_AROUND) * math.tau / _AROUND
    radii = np.full(_AROUND, 0.5)
    if shape != Shape.DISC:
        # The middle of a side lies on +X: the rectangle stands square, the hexagon on a corner.
        side = math.tau / (4 if shape == Shape.RECTANGLE else 6)
        radii /= np.cos((angles + side / 2) % side - side / 2)
        radii *= 0.5 / (radii * np.sin(angles)).max()
    return (radii * np.array([np.cos(angles), np.sin(angles)])).T


def shield_mesh(shape: str, bend: float, roll: float) -> Mesh:
    """A shield 1 wide facing +Z, wrapped `bend` radians about the axis that `roll` leaves up."""
    rim = outline(shape)
    if bend:
        flat = np.concatenate([[[0, 0]], *(rim * ring / _RINGS for ring in range(1, _RINGS + 1))])
        rings = 1 + np.arange(_RINGS * _AROUND).reshape(_RINGS, _AROUND)
        after = np.roll(rings, -1, axis=1)
        faces = [(0, *pair) for pair in zip(rings[0].tolist(), after[0].tolist(), strict=True)]
        quads = np.stack([rings[:-1], rings[1:], after[1:], after[:-1]], axis=-1)
        faces += quads.reshape(-1, 4).tolist()
        level = np.array([math.cos(roll), -math.sin(roll)])
        across = flat @ level
        wrapped = flat + np.outer(np.sin(across * bend) / bend - across, level)
        points = np.column_stack([wrapped, (np.cos(across * bend) - 1) / bend])
    else:
        corners: dict[str, slice] = {
            Shape.DISC: slice(None),
            Shape.RECTANGLE: slice(6, None, 12),
            Shape.HEXAGON: slice(4, None, 8),
        }
        flat = rim[corners[shape]]
        points, faces = np.column_stack([flat, np.zeros(len(flat))]), [range(len(flat))]
    mesh = bpy.data.meshes.new("Shield")
    mesh.from_pydata(points.tolist(), [], faces, shade_flat=not bend)
    uvs = flat[[loop.vertex_index for loop in mesh.loops]] + 0.5
    mesh.uv_layers.new().uv.foreach_set("vector", uvs.ravel())
    mesh.materials.append(shield_material())
    return mesh
