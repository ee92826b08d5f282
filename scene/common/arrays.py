"""Copying between Blender's collections, attributes, matrices and vectors, and NumPy arrays.

A table is a mesh of loose vertices, with a vertex for each row and an attribute for each column.
Geometry Nodes can read it, and it is saved with the file.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Matrix, Vector

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array

Triple = tuple[float, float, float]

_ATTRIBUTE_TYPES = {
    ("f", 1): ("FLOAT", "value", np.float32),
    ("i", 1): ("INT", "value", np.int32),
    ("f", 3): ("FLOAT_VECTOR", "vector", np.float32),
    ("f", 4): ("QUATERNION", "value", np.float32),
}
"""For an array's kind of number and its width: the attribute's data type, the property that holds
its values, and that property's dtype."""


def read_property(items: Any, name: str, width: int = 0, dtype: Any = np.float32) -> Array:
    """Return one property of all N items of a collection: (N, width), or (N,) with no `width`.

    Only the property's exact dtype takes Blender's fast path.
    """
    shape = (len(items), width) if width else len(items)
    values = np.empty(shape, dtype)
    items.foreach_get(name, values.ravel())
    return values


def stack_matrices(matrices: Iterable[Matrix]) -> Array:
    """Return N matrices as one (N, 4, 4) float64 array."""
    # Unpacking the rows is several times faster than np.array(matrices).
    rows = []
    for matrix in matrices:
        rows += matrix[0][:], matrix[1][:], matrix[2][:], matrix[3][:]
    return np.array(rows, float).reshape(-1, 4, 4)


def read_world_matrix(obj: Object, depsgraph: Depsgraph) -> Array:
    """Return the object's evaluated world matrix, (4, 4)."""
    return stack_matrices([obj.evaluated_get(depsgraph).matrix_world])[0]


def as_triple(vector: Any) -> Triple:
    """Return any three numbers as a tuple of plain floats."""
    x, y, z = vector
    return float(x), float(y), float(z)


def get_matrix_column(matrix: Any, index: int) -> Vector:
    """Return one of a matrix's axes, not normalized. Index 3 gives its translation."""
    return matrix.col[index].xyz


def build_table_mesh(name: str, points: Array, columns: Mapping[str, Array]) -> bpy.types.Mesh:
    """Return a new table with vertices at `points`, (N, 3), and an attribute for each column.

    A column with fewer than N rows is filled up with zeros.
    """
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(points))
    mesh.vertices.foreach_set("co", np.ravel(points).astype(np.float32))
    for column_name, values in columns.items():
        padded = np.zeros((len(points), *values.shape[1:]), values.dtype)
        padded[: len(values)] = values
        write_attribute(mesh, column_name, padded)
    return mesh


def write_attribute(mesh: Any, name: str, values: Array, domain: str = "POINT") -> None:
    """Add an attribute: (N,) floats or integers, (N, 3) vectors or (N, 4) quaternions."""
    width = math.prod(values.shape[1:])
    data_type, property_name, dtype = _ATTRIBUTE_TYPES[values.dtype.kind, width]
    attribute = mesh.attributes.new(name, data_type, domain)
    attribute.data.foreach_set(property_name, values.astype(dtype).ravel())


def read_attribute(mesh: Any, name: str) -> Array:
    """Return an attribute's values, in the shape that `write_attribute` takes."""
    attribute = mesh.attributes[name]
    for (_, width), (data_type, property_name, dtype) in _ATTRIBUTE_TYPES.items():
        if data_type == attribute.data_type:
            return read_property(attribute.data, property_name, width if width > 1 else 0, dtype)
    raise TypeError(attribute.data_type)


def build_table_from_rows(name: str, rows: Array, position: str = "point") -> bpy.types.Mesh:
    """Return a new table from `rows`, an (N,) structured array.

    The field named `position` places the vertices, and each other field becomes an attribute.
    """
    field_names = rows.dtype.names or ()
    columns = {field: rows[field] for field in field_names if field != position}
    return build_table_mesh(name, rows[position], columns)


def read_rows(mesh: Any, dtype: np.dtype, position: str = "point") -> Array:
    """Return a table as an (N,) structured array: the reverse of `build_table_from_rows`.

    A mesh of None has no rows. A field that the mesh has no attribute for is left at zero.
    """
    if mesh and mesh.is_editmode:
        raise ShieldCastError(n_('"{}" is in Edit Mode: switch to Object Mode'), mesh.name)
    rows = np.zeros(len(mesh.vertices) if mesh else 0, dtype)
    if len(rows):
        rows[position] = read_property(mesh.vertices, "co", 3)
        for field in set(dtype.names or ()).intersection(mesh.attributes.keys()):
            rows[field] = read_attribute(mesh, field)
    return rows
