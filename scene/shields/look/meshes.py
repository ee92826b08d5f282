"""Builds the meshes that shields and force fields are drawn with, and swaps them on objects."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import bmesh
import bpy
import numpy as np
from bpy.types import Material, Mesh, Object
from mathutils import Matrix

from ....solvers.checks import Array
from ....solvers.look.fields import (
    Patch,
    build_icosahedron_corners,
    join_patches,
    tile_cells,
    tile_cylinder,
    tile_sphere,
)
from ....solvers.look.shields import build_regular_outline, build_shield_surface, measure_extent
from ....solvers.volumes.cells import Cells, Projection, subdivide_triangles, weld_triangles
from ...common.arrays import as_triple, read_property, write_attribute
from ...common.choices import Shape
from ...common.data import discard
from ...common.lookup import get_mesh
from ...common.metadata import is_beam, read_metadata
from ...raycast.meshes import read_corner_vertices
from .materials import FIXED, RIM, TILE

FINEST_QUARTERED = 0.8
"""The smallest cell size whose triangles are split in four. Smaller cells have faces enough."""
CELLS_ACROSS = 7
"""How many hexagons of the pattern span a shield."""

_ROLL_KEY = "bent_for_roll"
_CELLS_AROUND = 30
"""How many hexagons go around a cylinder, at a cell size of 1."""
_CELLS_ON_AN_EDGE = 7
"""The same for an edge of a sphere's icosahedron. A whole number makes the pattern meet itself."""


class Curvature(NamedTuple):
    """How a shield is bent."""

    bend: float = 0.0
    """The angle across its width, in radians."""
    domed: bool = False
    """Whether it bends in every direction, and not only about the axis that the roll leaves up."""


def build_outline(shape: str) -> Array:
    """Return (48, 2) points around a `Shape` that is 1 wide."""
    if shape == Shape.DISC:
        return build_regular_outline(None)
    return build_regular_outline(4 if shape == Shape.RECTANGLE else 6)


def build_shield_mesh(
    shape: str, curvature: Curvature, roll: float, materials: Iterable[Material | None]
) -> Mesh:
    """Return a new mesh for a shield that is 1 wide and faces +Z. `roll` is in radians."""
    surface = build_shield_surface(build_outline(shape), curvature.bend, curvature.domed, roll)
    mesh = bpy.data.meshes.new("Shield")
    mesh.from_pydata(surface.points.tolist(), [], surface.faces, shade_flat=False)
    mesh.set_sharp_from_angle(angle=1.5)
    uvs = surface.flat_points[read_corner_vertices(mesh), :2] + 0.5
    mesh.uv_layers.new().uv.foreach_set("vector", uvs.ravel())
    mesh[_ROLL_KEY] = float(roll)
    write_attribute(mesh, TILE, surface.flat_points * CELLS_ACROSS)
    write_attribute(mesh, RIM, surface.rim_distances)
    for material in materials:
        mesh.materials.append(material)
    return mesh


def read_mesh_roll(shield: Object) -> float:
    """Return the roll that the shield's mesh was bent for, in radians."""
    return get_mesh(shield).get(_ROLL_KEY, 0.0)


def find_shield_shape(result: Object) -> Shape | None:
    """Return the outline that a shield's UVs have, or None for an empty or the artist's model."""
    if result.type != "MESH" or is_beam(result) or read_metadata(result).get("copied"):
        return None
    uv_layer = get_mesh(result).uv_layers.active
    if not uv_layer or not len(uv_layer.uv):
        return None
    extent = measure_extent(read_property(uv_layer.uv, "vector", 2) - 0.5)
    for shape in Shape:
        if np.allclose(extent, measure_extent(build_outline(shape)), atol=1e-4):
            return shape
    return None


def reshape_shield(shield: Object, shape: str, curvature: Curvature) -> None:
    """Give one shield a new mesh, with the materials that it has."""
    swap_mesh(shield, build_shield_mesh(shape, curvature, shield.get("roll", 0.0), ()))


def swap_mesh(obj: Object, mesh: Mesh) -> None:
    """Give an object another mesh, and discard its old one if nothing else uses that.

    A mesh with no materials takes those of the old one, which may be the artist's.
    """
    old_mesh = get_mesh(obj)
    if not mesh.materials:
        for material in old_mesh.materials:
            mesh.materials.append(material)
    obj.data = mesh
    if not old_mesh.users:
        discard([old_mesh])


def build_cylinder_patches(cell_size: float) -> list[Patch]:
    """Return a cylinder's wall and its two caps. A `cell_size` of 1 is the usual one."""
    return tile_cylinder(round(_CELLS_AROUND / cell_size))


def build_sphere_patch(cell_size: float) -> Patch:
    """Return a sphere with round cells. A `cell_size` of 1 is the usual one."""
    icosahedron = compute_convex_hull(build_icosahedron_corners())
    return tile_sphere(icosahedron, round(_CELLS_ON_AN_EDGE / cell_size))


def build_cell_patch(cells: Cells, project: Projection, *, fine: bool) -> Patch:
    """Return the cells of any convex shape, whose surface `project` moves points onto.

    With `fine`, each triangle is split in four.
    """
    points, tiles = tile_cells(cells)
    if fine:
        points = subdivide_triangles(points)
        tiles = subdivide_triangles(tiles)
    vertices, triangles = weld_triangles(points)
    return Patch(project(vertices)[triangles], tiles, np.ones(triangles.shape))


def build_field_mesh(name: str, *patches: Patch, fixed: bool) -> Mesh:
    """Return a new mesh for a force field.

    A `fixed` pattern stretches with the object. Any other gains cells.
    """
    vertices, faces, tiles, rims = join_patches(patches)
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(vertices.tolist(), [], faces.tolist(), shade_flat=False)
    write_attribute(mesh, TILE, tiles, "CORNER")
    write_attribute(mesh, RIM, rims, "CORNER")
    if fixed:
        write_attribute(mesh, FIXED, np.ones(len(vertices)))
    return mesh


def build_primitive_mesh(name: str, create: Callable[..., object], **sizes: object) -> Mesh:
    """Return a new mesh made by `create`, which is one of the primitives in `bmesh.ops`."""
    mesh = bpy.data.meshes.new(name)
    editor = bmesh.new()
    create(editor, **sizes)
    editor.to_mesh(mesh)
    return mesh


def build_ring_mesh(name: str, radius: float, height: float) -> Mesh:
    """Return a new mesh with a level circle of edges at `height`."""
    matrix = Matrix.Translation((0, 0, height))
    create = bmesh.ops.create_circle
    return build_primitive_mesh(name, create, segments=48, radius=radius, matrix=matrix)


def compute_convex_hull(points: Array) -> Array:
    """Return the (T, 3, 3) triangles around (N, 3) points."""
    editor = bmesh.new()
    vertices = [editor.verts.new(point) for point in np.unique(points, axis=0).tolist()]
    bmesh.ops.convex_hull(editor, input=[*vertices])
    triangles = []
    for face in editor.faces:
        triangles.append([as_triple(vertex.co) for vertex in face.verts])
    return np.array(triangles)
