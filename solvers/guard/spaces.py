"""Invert 4x4 matrices quickly, and convert between the world and a figure's own space."""

import numpy as np

from ..checks import Array
from ..matrices import invert_matrices
from ..vectors import transform_each
from .rows import normalize_rows


class FigureSpace:
    """Where figure space lies in the world at N times. Every method takes and returns (N, 3)."""

    def __init__(self, matrices: Array) -> None:
        """Take (N, 4, 4) matrices from figure space to the world. They may stretch and mirror."""
        self.matrices = matrices
        self._inverses = invert_matrices(matrices)

    def points_to_world(self, points: Array) -> Array:
        """Convert points from figure space to the world."""
        return transform_each(self.matrices, points)

    def points_from_world(self, points: Array) -> Array:
        """Convert points from the world to figure space."""
        return transform_each(self._inverses, points)

    def vectors_from_world(self, vectors: Array) -> Array:
        """Convert offsets from the world to figure space, which also scales them."""
        return np.einsum("nij,nj->ni", self._inverses[:, :3, :3], vectors)

    def directions_to_world(self, directions: Array) -> Array:
        """Convert directions from figure space to the world, and return them at length 1."""
        return normalize_rows(np.einsum("nij,nj->ni", self.matrices[:, :3, :3], directions))

    def directions_from_world(self, directions: Array) -> Array:
        """Convert directions from the world to figure space, and return them at length 1."""
        return normalize_rows(self.vectors_from_world(directions))
