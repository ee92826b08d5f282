"""Meshes placed in the world, and the way from their spaces to the world's and to a ray's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..checks import Array
from ..vectors import cross, dot, run_starts, unit
from .mesh import Mesh


@dataclass(frozen=True, eq=False)
class Instances:
    """Meshes placed in the world. A mesh is asked for only once a ray meets its bounds."""

    matrices: Array
    """(I, 4, 4)"""
    mesh_index: Array
    """(I,)"""
    bounds: Array
    """(M, 2, 3) the low and the high corner of each mesh, in its own space."""
    mesh: Callable[[int], Mesh]

    @cached_property
    def boxes(self) -> Array:
        """(2, 3, I) bounds in the world."""
        low, high = self.bounds[self.mesh_index].transpose(1, 2, 0)
        columns = self.matrices[:, :3].T
        centre = dot(columns, (low + high) / 2) + columns[3]
        reach = dot(np.abs(columns), (high - low) / 2)
        return np.array([centre - reach, centre + reach])

    @cached_property
    def _cofactors(self) -> Array:
        """(3 columns, 3, I) to turn normals by. Unlike the inverse, they exist at zero scale."""
        columns = self.matrices[:, :3, :3].transpose(1, 2, 0).take([1, 2, 0, 1], axis=1)
        return cross(columns[:, :3], columns[:, 1:]).transpose(1, 0, 2)

    @cached_property
    def mirrored(self) -> Array:
        """(I,) Blender reverses a mirrored object's winding, so its fronts stay outside."""
        x, y, z = self._cofactors[0] * self.matrices[:, :3, 0].T
        return x + y + z < -1e-6 * (np.abs(x) + np.abs(y) + np.abs(z))

    def by_mesh(self, instance: Array) -> Iterator[tuple[int, Array]]:
        """Each mesh among `instance`, with the positions in `instance` that use it."""
        if len(self.bounds) == 1 and len(instance):
            yield 0, np.arange(len(instance))
            return
        meshes = self.mesh_index[instance]
        order = meshes.argsort(kind="stable")
        meshes = meshes[order]
        starts = run_starts(meshes).nonzero()[0].tolist()
        for start, stop in zip(starts, [*starts[1:], len(order)], strict=False):
            yield int(meshes[start]), order[start:stop]

    def views(self, instance: Array, axes: Array, origins: Array) -> Array:
        """(3, 4, N) matrices from each instance's space into that of a ray along +Z."""
        rows = self.matrices.take(instance, axis=0)[:, :3].transpose(1, 2, 0).copy()
        # Subtracting first keeps full precision for a ray and an object that are both 10 km out.
        rows[:, 3] -= origins
        return dot(axes.transpose(1, 0, 2)[:, :, None], rows)

    def entries(self, instance: Array, views: Array) -> Array:
        """For each view, a distance short of the mesh's box; NaN if the ray passes the box by."""
        low, high = self.bounds.take(self.mesh_index.take(instance), axis=0).transpose(1, 2, 0)
        size = high - low
        x, y, z = views[:, :3] * (size + 1e-6 * np.add.reduce(size))
        across, up, depth = np.add.reduce(views[:, :3] * (low + high), 1) + 2 * views[:, 3]
        # Seen along the ray the box is a hexagon, with a pair of sides along each of its axes.
        widths = np.add.reduce(np.abs(x[:, None] * y - y[:, None] * x))
        thickness = np.add.reduce(np.abs(z))
        beside = np.logical_or.reduce(np.abs(x * up - y * across) > widths)
        return np.where(beside | (depth < -thickness), np.nan, (depth - thickness) / 2)

    def turn_normals(self, instance: Array, normals: Array) -> Array:
        """(N, 3) normals, from the mesh's space into the world."""
        turned = unit(dot(self._cofactors.take(instance, axis=2), normals.T))
        return (turned * (1 - 2 * self.mirrored[instance])).T
