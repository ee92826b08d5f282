"""Blender's collections, attributes, matrices and vectors as NumPy arrays and plain tuples."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Matrix, Vector

from ...solvers.checks import Array

Triple = tuple[float, float, float]


def read_property(items: Any, name: str, width: int = 0, dtype: Any = np.float32) -> Array:
    """One property of every item. Only the exact dtype takes Blender's fast path."""
    values = np.empty((len(items), width) if width else len(items), dtype)
    items.foreach_get(name, values.ravel())
    return values


def as_array(matrices: Iterable[Matrix]) -> Array:
    """(N, 4, 4) float64. Unpacking the rows is several times faster than np.array(matrices)."""
    rows = [matrix[row][:] for matrix in matrices for row in range(4)]
    return np.array(rows, float).reshape(-1, 4, 4)


def read_world_matrix(obj: Object, depsgraph: Depsgraph) -> Array:
    """(4, 4) the evaluated world matrix."""
    return as_array([obj.evaluated_get(depsgraph).matrix_world])[0]


def triple(vector: Any) -> Triple:
    x, y, z = vector
    return float(x), float(y), float(z)


def column(matrix: Any, index: int) -> Vector:
    """One of a matrix's axes, at its own length."""
    return matrix.col[index].xyz


def transform_points(matrix: Array, points: Array) -> Array:
    """`points`, of shape (..., 3), taken through a 4x4 matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


_ATTRIBUTE_KINDS = {
    ("f", 1): ("FLOAT", "value", np.float32),
    ("i", 1): ("INT", "value", np.int32),
    ("f", 3): ("FLOAT_VECTOR", "vector", np.float32),
    ("f", 4): ("QUATERNION", "value", np.float32),
}


def table_mesh(name: str, points: Array, columns: Mapping[str, Array]) -> bpy.types.Mesh:
    """Loose vertices as a table for nodes to read. A short column is filled up with zeros."""
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(points))
    mesh.vertices.foreach_set("co", np.ravel(points).astype(np.float32))
    for title, values in columns.items():
        padded = np.zeros((len(points), *values.shape[1:]), values.dtype)
        padded[: len(values)] = values
        write_attribute(mesh, title, padded)
    return mesh


def write_attribute(mesh: Any, name: str, values: Array, domain: str = "POINT") -> None:
    kind, field_name, dtype = _ATTRIBUTE_KINDS[values.dtype.kind, math.prod(values.shape[1:])]
    attribute = mesh.attributes.new(name, kind, domain)
    attribute.data.foreach_set(field_name, values.astype(dtype).ravel())


def read_attribute(mesh: Any, name: str) -> Array:
    attribute = mesh.attributes[name]
    for (_, width), (kind, field_name, dtype) in _ATTRIBUTE_KINDS.items():
        if kind == attribute.data_type:
            return read_property(attribute.data, field_name, width if width > 1 else 0, dtype)
    raise TypeError(attribute.data_type)


def rows_mesh(name: str, rows: Array, position: str = "point") -> bpy.types.Mesh:
    """A table with a column for each field of `rows`."""
    columns = {title: rows[title] for title in rows.dtype.names or () if title != position}
    return table_mesh(name, rows[position], columns)


def read_rows(mesh: Any, dtype: np.dtype, position: str = "point") -> Array:
    """What `rows_mesh` stored. No mesh has no rows, and a column that it lacks is zeros."""
    rows = np.zeros(len(mesh.vertices) if mesh else 0, dtype)
    if len(rows):
        rows[position] = read_property(mesh.vertices, "co", 3)
        for title in set(dtype.names or ()).intersection(mesh.attributes.keys()):
            rows[title] = read_attribute(mesh, title)
    return rows
