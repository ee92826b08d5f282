"""The meshes that shields and force fields are drawn with."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import bmesh
import bpy
import numpy as np
from bpy.types import Material, Mesh, Object
from mathutils import Matrix

from ....solvers.checks import Array
from ....solvers.orientation import UP
from ....solvers.outlines import circle, loop, quads_between
from ....solvers.vectors import unit
from ....solvers.volumes.cells import Cells, Projection, quartered, welded
from ...common.arrays import read_property, triple, write_attribute
from ...common.choices import Shape
from ...common.data import discard
from ...common.lookup import mesh_of
from ...common.metadata import is_beam, read_metadata
from ...raycast.meshes import read_corner_vertices
from .materials import FIXED, RIM, TILE

FINEST_QUARTERED = 0.8
"""Smaller cells have faces enough without being split."""

CELLS_ACROSS = 7
_ROLL = "bent_for_roll"
_RINGS = 6
_DEPTH = 0.035
"""Of the rim, in widths."""
_AROUND = 48

_CELLS_AROUND = 30
_CELLS_ON_AN_EDGE = 7
"""Of the icosahedron. A whole number makes the pattern meet itself across every edge."""


def outline(shape: str) -> Array:
    """(48, 2) points around a shape that is 1 wide."""
    angles = np.arange(_AROUND) * math.tau / _AROUND
    radii = np.full(_AROUND, 0.5)
    if shape != Shape.DISC:
        # The middle of a side lies on +X: the rectangle stands square, the hexagon on a corner.
        side = math.tau / (4 if shape == Shape.RECTANGLE else 6)
        radii /= np.cos((angles + side / 2) % side - side / 2)
        radii *= 0.5 / (radii * np.sin(angles)).max()
    return radii[:, None] * circle(_AROUND)[:, :2]


class Curve(NamedTuple):
    """How a shield is bent: by `bend` radians across its width."""

    bend: float = 0.0
    domed: bool = False
    """In every direction, and not only about the axis that the roll leaves up."""


def shield_mesh(
    shape: str, curve: Curve, roll: float, materials: Iterable[Material | None]
) -> Mesh:
    """A shield 1 wide, facing +Z.

    A flat shield's rim is turned back like a tray's, so that it is still there when seen edge-on.
    """
    rim = outline(shape)
    has_rim = not curve.bend
    shares = np.minimum(np.arange(1, _RINGS + 1 + has_rim) / _RINGS, 1)
    flat = np.concatenate([[[0, 0]], *(rim * share for share in shares)])
    rings = 1 + np.arange(len(shares) * _AROUND).reshape(-1, _AROUND)
    faces = [(0, *edge) for edge in loop(rings[0]).tolist()]
    faces += quads_between(rings)[:, ::-1].tolist()
    level = np.column_stack([flat, np.zeros(len(flat))])
    points = _bent(flat, curve, roll) if curve.bend else level.copy()
    points[1 + _RINGS * _AROUND :, 2] = -_DEPTH

    mesh = bpy.data.meshes.new("Shield")
    mesh.from_pydata(points.tolist(), [], faces, shade_flat=False)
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
    if not layer or is_beam(result) or read_metadata(result).get("copied") or not len(layer.uv):
        return None
    flat = read_property(layer.uv, "vector", 2) - 0.5
    for shape in Shape:
        if np.allclose(_extent(flat), _extent(outline(shape)), atol=1e-4):
            return shape
    return None


def _extent(flat: Array) -> list[float]:
    return [*np.abs(flat).max(axis=0), np.linalg.norm(flat, axis=1).max()]


def reshape(shield: Object, shape: str, curve: Curve) -> None:
    """Give one shield a new mesh, with the materials that it has."""
    swap_mesh(shield, shield_mesh(shape, curve, shield.get("roll", 0.0), ()))


def swap_mesh(obj: Object, mesh: Mesh) -> None:
    """One with no materials takes those of the old, which may be the artist's."""
    old = mesh_of(obj)
    for material in () if mesh.materials else old.materials:
        mesh.materials.append(material)
    obj.data = mesh
    if not old.users:
        discard([old])


class Patch(NamedTuple):
    """Triangles that are shaded smooth together, as (T, 3 corners, ...) arrays."""

    points: Array
    tiles: Array
    rims: Array


def column_patches(size: float) -> list[Patch]:
    """A cylinder's wall and its two caps."""
    turn, height = _grid(72, 20)
    angle = turn * math.tau
    z = 2 * height - 1
    points = np.dstack([np.cos(angle), np.sin(angle), z])
    cells_per_unit = round(_CELLS_AROUND / size) / math.tau
    tiles = np.dstack([angle, 0 * z, z]) * cells_per_unit
    patches = [Patch(points, tiles, 1 - np.abs(z))]
    turn, inward = _grid(72, 6)
    for side in (1, -1):
        angle = side * turn * math.tau
        spokes = np.dstack([np.cos(angle), np.sin(angle), 0 * angle])
        flat = spokes * (1 - inward[..., None])
        patches.append(Patch(flat + UP * side, flat * cells_per_unit, inward))
    return patches


def bubble_patch(size: float) -> Patch:
    """Each face of an icosahedron is a triangle of the hexagon grid, so cells stay round."""
    zigzag = circle(10) * 2
    zigzag[:, 2] = (1, -1) * 5
    faces = convex_hull(np.vstack([zigzag / math.sqrt(5), UP, -UP]))
    weights = np.eye(3)[None]
    for _ in range(4):
        weights = quartered(weights)
    points = np.concatenate([weights @ face for face in faces])
    lattice = np.array([(0, 0, 0), (1, 0, 0), (0.5, math.sqrt(0.75), 0)])
    lattice *= round(_CELLS_ON_AN_EDGE / size)
    tiles = np.tile(weights @ lattice, (len(faces), 1, 1))
    return Patch(unit(points.T).T, tiles, np.ones(points.shape[:2]))


def cell_patch(cells: Cells, project: Projection, *, fine: bool) -> Patch:
    """For any convex shape. Each side of each cell is drawn as one side of a hexagon."""
    points, cell, spans = cells.fans()
    middles = np.column_stack([cell % 24, cell // 24 * math.sqrt(3), 0 * cell])
    tiles = middles[:, None] + np.array([(0, 0, 0), (0.5, 0, 0), (0.5, 0, 0)])
    tiles[:, 1:, 1] += spans * 0.5 / math.sqrt(3)
    if fine:
        points = quartered(points)
        tiles = quartered(tiles)
    distinct, triangles = welded(points)
    return Patch(project(distinct)[triangles], tiles, np.ones(triangles.shape))


def field_mesh(name: str, *patches: Patch, fixed: bool) -> Mesh:
    """A `fixed` pattern stretches with the object. Any other gains cells."""
    points = []
    faces = []
    tiles = []
    rims = []
    for patch in patches:
        own, triangles = welded(patch.points.round(6) + 0.0)
        # The middle of a cap joins some corners into one.
        whole = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
        faces += (triangles[whole] + len(points)).tolist()
        points += own.tolist()
        tiles.extend(patch.tiles[whole])
        rims.extend(patch.rims[whole])
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(points, [], faces, shade_flat=False)
    write_attribute(mesh, TILE, np.concatenate(tiles), "CORNER")
    write_attribute(mesh, RIM, np.concatenate(rims), "CORNER")
    if fixed:
        write_attribute(mesh, FIXED, np.ones(len(points)))
    return mesh


def wire_mesh(name: str, create: Callable[..., object], **sizes: object) -> Mesh:
    """`create` is one of bmesh's primitives."""
    mesh = bpy.data.meshes.new(name)
    editor = bmesh.new()
    create(editor, **sizes)
    editor.to_mesh(mesh)
    return mesh


def ring_mesh(name: str, radius: float, height: float) -> Mesh:
    at = Matrix.Translation((0, 0, height))
    return wire_mesh(name, bmesh.ops.create_circle, segments=48, radius=radius, matrix=at)


def convex_hull(points: Array) -> Array:
    """(T, 3, 3) the triangles around (N, 3) points."""
    editor = bmesh.new()
    vertices = map(editor.verts.new, np.unique(points, axis=0).tolist())
    bmesh.ops.convex_hull(editor, input=[*vertices])
    return np.array([[triple(vertex.co) for vertex in face.verts] for face in editor.faces])


def _grid(columns: int, rows: int) -> tuple[Array, Array]:
    """The corners of the triangles that fill a unit square, as two (T, 3) arrays."""
    x, y = np.indices((columns, rows)).reshape(2, -1, 1)
    across = np.concatenate([x + np.array([0, 1, 0]), x + np.array([1, 1, 0])])
    up = np.concatenate([y + np.array([0, 0, 1]), y + np.array([0, 1, 1])])
    return across / columns, up / rows
