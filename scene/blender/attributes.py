"""Mesh attributes as arrays, and meshes that are only tables for nodes to read."""

import math
from collections.abc import Mapping
from typing import Any

import bpy
import numpy as np

from ...solvers.checks import Array
from .arrays import read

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
    mesh.attributes.new(name, kind, domain).data.foreach_set(
        field_name, values.astype(dtype).ravel()
    )


def read_attribute(mesh: Any, name: str) -> Array:
    attribute = mesh.attributes[name]
    for (_, width), (kind, field_name, dtype) in _ATTRIBUTE_KINDS.items():
        if kind == attribute.data_type:
            return read(attribute.data, field_name, width if width > 1 else 0, dtype)
    raise TypeError(attribute.data_type)
