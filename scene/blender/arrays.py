"""Blender's collections, matrices and vectors as NumPy arrays and plain tuples."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Matrix, Vector

from ...solvers.checks import Array

Triple = tuple[float, float, float]


def read(items: Any, name: str, width: int = 0, dtype: Any = np.float32) -> Array:
    """One property of every item. Only the exact dtype takes Blender's fast path."""
    values = np.empty((len(items), width) if width else len(items), dtype)
    items.foreach_get(name, values.ravel())
    return values


def as_array(matrices: Iterable[Matrix]) -> Array:
    """(N, 4, 4) float64. Unpacking the rows is several times faster than np.array(matrices)."""
    rows = [matrix[row][:] for matrix in matrices for row in range(4)]
    return np.array(rows, float).reshape(-1, 4, 4)


def matrix_now(obj: Object, depsgraph: Depsgraph) -> Array:
    """(4, 4) the evaluated world matrix."""
    return as_array([obj.evaluated_get(depsgraph).matrix_world])[0]


def triple(vector: Any) -> Triple:
    x, y, z = vector
    return float(x), float(y), float(z)


def column(matrix: Any, index: int) -> Vector:
    """One of a matrix's axes, at its own length."""
    return matrix.col[index].xyz


def each_moved(matrices: Array, points: Array) -> Array:
    """(N, 3) points, each taken through its own 4x4 matrix."""
    return np.einsum("nij,nj->ni", matrices[:, :3, :3], points) + matrices[:, :3, 3]


def moved(matrix: Array, points: Array) -> Array:
    """`points`, of shape (..., 3), taken through a 4x4 matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]
