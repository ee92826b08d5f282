"""The shield's mesh."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object

from ...solvers.checks import Array
from ..blender.arrays import read
from ..blender.discarding import discard
from ..blender.lookup import mesh_of
from ..model.choices import Shape
from ..model.stamps import stamp_of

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


class Curve(NamedTuple):
    """How a shield is bent: by `bend` radians across its width."""

    bend: float = 0.0
    domed: bool = False
    """In every direction, and not only about the axis that the roll leaves up."""


def shield_mesh(
    shape: str, curve: Curve, roll: float, materials: Iterable[Material | None]
) -> Mesh:
    """A shield 1 wide, facing +Z."""
    rim, bend = outline(shape), curve.bend
    if bend:
        flat = np.concatenate([[[0, 0]], *(rim * ring / _RINGS for ring in range(1, _RINGS + 1))])
        rings = 1 + np.arange(_RINGS * _AROUND).reshape(_RINGS, _AROUND)
        after = np.roll(rings, -1, axis=1)
        faces = [(0, *pair) for pair in zip(rings[0].tolist(), after[0].tolist(), strict=True)]
        quads = np.stack([rings[:-1], rings[1:], after[1:], after[:-1]], axis=-1)
        faces += quads.reshape(-1, 4).tolist()
        points = _bent(flat, curve, roll)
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
    for material in materials:
        mesh.materials.append(material)
    return mesh


def _bent(flat: Array, curve: Curve, roll: float) -> Array:
    """(N, 2) points wrapped onto a cylinder or a sphere, with their distances kept along it."""
    ways = np.array([[math.cos(roll), -math.sin(roll)]])
    if curve.domed:
        ways = flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-12)
    across = (flat * ways).sum(axis=1, keepdims=True)
    angles = across * curve.bend
    wrapped = flat + (np.sin(angles) / curve.bend - across) * ways
    return np.column_stack([wrapped, (np.cos(angles) - 1) / curve.bend])


def shape_of(result: Object) -> Shape | None:
    """The outline that a shield's UVs have. None for an empty, or for the artist's own model."""
    layer = result.type == "MESH" and mesh_of(result).uv_layers.active
    if not layer or stamp_of(result).get("copied") or not len(layer.uv):
        return None
    flat = read(layer.uv, "vector", 2) - 0.5
    for shape in Shape:
        if np.allclose(_extent(flat), _extent(outline(shape)), atol=1e-4):
            return shape
    return None


def _extent(flat: Array) -> list[float]:
    return [*np.abs(flat).max(axis=0), np.linalg.norm(flat, axis=1).max()]


def reshape(shield: Object, shape: str, curve: Curve) -> None:
    """Give one shield a new mesh, with the materials that it has."""
    old = mesh_of(shield)
    shield.data = shield_mesh(shape, curve, shield.get("roll", 0.0), old.materials[:])
    if not old.users:
        discard([old])
