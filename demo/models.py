"""Builds hard-surface models from shells, each of which is a skin over a row of rings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Material, Object
from mathutils import Matrix

from ..scene.common.arrays import Triple
from ..solvers.checks import Array
from ..solvers.outlines import bridge_rings

Ring = tuple[float, float, float, float, float]
"""Its centre's x, y and z, and its half-widths along the two other axes, in alphabetical order."""

ROUND = 2.0
PADDED = 2.8
BOXY = 6.0
"""These are exponents of a superellipse, from an ellipse to a box with rounded corners."""

_SHARP_ANGLE = math.radians(38)


class Shell(NamedTuple):
    """Holds one closed part of a model."""

    points: Array
    """The vertices, as (rings, sides, 3)."""
    material: str
    bone: str = ""
    """The bone that carries it, if any."""

    def transform(self, matrix: Matrix) -> "Shell":
        """Return a copy that is moved by a 4 by 4 matrix, which may mirror it."""
        array = np.array(matrix)
        points = self.points @ array[:3, :3].T + array[:3, 3]
        return self._replace(points=points[:, ::-1] if matrix.is_negative else points)


def loft(axis: str, rings: Sequence[Ring], squareness: float = PADDED, sides: int = 24) -> Array:
    """Return the (rings, sides, 3) points of rings that follow each other up an axis, such as Z."""
    table = np.array(rings, float)
    angles = (np.arange(sides) + 0.5) * math.tau / sides
    outline = np.column_stack([np.cos(angles), np.sin(angles)])
    outline /= np.linalg.norm(outline, squareness, axis=1, keepdims=True)
    across = [index for index, name in enumerate("XYZ") if name != axis]
    points = table[:, None, :3].repeat(sides, axis=1)
    points[..., across] += table[:, None, 3:] * outline
    # X, Z and Y are a left-handed set.
    return points[:, ::-1] if axis == "Y" else points


def loft_box(centre: Triple, half_size: Triple, bevel: float = 0.02) -> Array:
    """Return the (4, 8, 3) points of a box with bevelled edges."""
    x, y, z = half_size
    corners = np.array([(1, 1), (1, 1), (-1, 1), (-1, 1), (-1, -1), (-1, -1), (1, -1), (1, -1)])
    cuts = bevel * np.array([(0, 1), (1, 0), (1, 0), (0, 1)] * 2)
    rings = []
    for height, inset in ((-z, bevel), (bevel - z, 0), (z - bevel, 0), (z, bevel)):
        outline = corners * (np.array([x, y]) - inset - cuts)
        rings.append(np.column_stack([outline, np.full(8, height)]))
    return np.array(rings) + centre


def loft_ball(centre: Triple, radii: Triple, squareness: float = ROUND) -> Array:
    """Return the (11, 24, 3) points of an ellipsoid."""
    x, y, z = centre
    rings = []
    for latitude in np.linspace(-1.45, 1.45, 11):
        width = math.cos(latitude) ** (2 / squareness)
        rings.append((x, y, z + radii[2] * math.sin(latitude), radii[0] * width, radii[1] * width))
    return loft("Z", rings, squareness)


def build_model(name: str, shells: Sequence[Shell], materials: dict[str, Material]) -> Object:
    """Return a new, unlinked mesh object of the shells, with a vertex group for each bone."""
    used_materials = sorted({shell.material for shell in shells})
    points = []
    faces = []
    face_materials = []
    vertices_by_bone: dict[str, list[int]] = {}
    for shell in shells:
        ring_count, sides, _ = shell.points.shape
        rings = len(points) + np.arange(ring_count * sides).reshape(ring_count, sides)
        shell_faces = [*bridge_rings(rings).tolist(), rings[0, ::-1].tolist(), rings[-1].tolist()]
        points += shell.points.reshape(-1, 3).tolist()
        faces += shell_faces
        face_materials += [used_materials.index(shell.material)] * len(shell_faces)
        if shell.bone:
            vertices_by_bone.setdefault(shell.bone, []).extend(rings.ravel().tolist())

    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(points, [], faces, shade_flat=False)
    mesh.set_sharp_from_angle(angle=_SHARP_ANGLE)
    for material in used_materials:
        mesh.materials.append(materials[material])
    mesh.polygons.foreach_set("material_index", face_materials)
    model = bpy.data.objects.new(name, mesh)
    for bone, vertices in vertices_by_bone.items():
        model.vertex_groups.new(name=bone).add(vertices, 1, "REPLACE")
    return model
