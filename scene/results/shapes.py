"""The shield's mesh."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object

from ...solvers.checks import Array
from ...solvers.outlines import quads_between
from ..blender.arrays import read
from ..blender.attributes import write_attribute
from ..blender.discarding import discard
from ..blender.lookup import mesh_of
from ..model.choices import Shape
from ..model.stamps import is_beam, stamp_of
from ..reading.meshes import read_corner_vertices
from .energy import RIM, TILE

CELLS_ACROSS = 7

_ROLL = "bent_for_roll"
_RINGS = 6
_DEPTH = 0.035
"""Of the rim, in widths."""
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
    shape: str, curve: Curve, roll: float, materials: Iterable[Material | None], lift: float = 0
) -> Mesh:
    """A shield 1 wide, facing +Z; or a flare, which is `lift` above its origin.

    A flat shield's rim is turned back like a tray's, so that it is still there when seen edge-on.
    """
    rim = outline(shape)
    has_rim = not curve.bend and not lift
    shares = np.minimum(np.arange(1, _RINGS + 1 + has_rim) / _RINGS, 1)
    flat = np.concatenate([[[0, 0]], *(rim * share for share in shares)])
    rings = 1 + np.arange(len(shares) * _AROUND).reshape(-1, _AROUND)
    after = np.roll(rings, -1, axis=1)
    faces = [(0, *pair) for pair in zip(rings[0].tolist(), after[0].tolist(), strict=True)]
    faces += quads_between(rings)[:, ::-1].tolist()
    level = np.column_stack([flat, np.zeros(len(flat))])
    points = _bent(flat, curve, roll) if curve.bend else level.copy()
    points[1 + _RINGS * _AROUND :, 2] = -_DEPTH

    mesh = bpy.data.meshes.new("Shield")
    mesh.from_pydata((points + np.array([0, 0, lift])).tolist(), [], faces, shade_flat=False)
    mesh.set_sharp_from_angle(angle=1.5)
    uvs = flat[read_corner_vertices(mesh)] + 0.5
    mesh.uv_layers.new().uv.foreach_set("vector", uvs.ravel())
    mesh[_ROLL] = float(roll)
    write_attribute(mesh, TILE, level * CELLS_ACROSS)
    nearest_side = np.linalg.norm(rim, axis=1).min()
    write_attribute(mesh, RIM, np.append(1, 1 - shares.repeat(_AROUND)) * nearest_side)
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


def mesh_roll(shield: Object) -> float:
    """The roll that its mesh was bent for."""
    return mesh_of(shield).get(_ROLL, 0.0)


def shape_of(result: Object) -> Shape | None:
    """The outline that a shield's UVs have. None for an empty, or for the artist's own model."""
    layer = result.type == "MESH" and mesh_of(result).uv_layers.active
    if not layer or is_beam(result) or stamp_of(result).get("copied") or not len(layer.uv):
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
    materials = mesh_of(shield).materials[:]
    swap_mesh(shield, shield_mesh(shape, curve, shield.get("roll", 0.0), materials))


def swap_mesh(obj: Object, mesh: Mesh) -> None:
    old = mesh_of(obj)
    obj.data = mesh
    if not old.users:
        discard([old])
