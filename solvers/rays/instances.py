"""Meshes placed in the world, and the conversions from their spaces to the world's and a ray's.

In a ray's space, the ray runs from the origin along +Z. A view is the 3x4 matrix that takes a
mesh's points there. An argument named `instance` is an (N,) array of instance indices.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..checks import Array
from ..vectors import cross, dot, mark_run_starts, unit
from .mesh import Mesh


@dataclass(frozen=True, eq=False)
class Instances:
    """I instances of M meshes. A mesh is asked for only once a ray meets its bounds."""

    matrices: Array
    """(I, 4, 4) from each instance's space to the world."""
    mesh_index: Array
    """(I,) which mesh each instance shows."""
    bounds: Array
    """(M, 2, 3) the low and the high corner of each mesh, in its own space."""
    mesh: Callable[[int], Mesh]
    """Returns the mesh with that index."""

    @cached_property
    def boxes(self) -> Array:
        """Return the (2, 3, I) low and high corners of each instance's bounds in the world."""
        low, high = self.bounds[self.mesh_index].transpose(1, 2, 0)
        columns = self.matrices[:, :3].T
        centre = dot(columns, (low + high) / 2) + columns[3]
        half_size = dot(np.abs(columns), (high - low) / 2)
        return np.array([centre - half_size, centre + half_size])

    @cached_property
    def _cofactors(self) -> Array:
        """Return the (3 columns, 3, I) matrices that transform normals.

        Unlike the inverse, they exist at zero scale.
        """
        columns = self.matrices[:, :3, :3].transpose(1, 2, 0).take([1, 2, 0, 1], axis=1)
        return cross(columns[:, :3], columns[:, 1:]).transpose(1, 0, 2)

    @cached_property
    def is_mirrored(self) -> Array:
        """Return (I,) flags for the instances with a negative scale.

        Blender reverses the winding of those, so their fronts stay outside.
        """
        # These three terms add up to the determinant.
        x, y, z = self._cofactors[0] * self.matrices[:, :3, 0].T
        return x + y + z < -1e-6 * (np.abs(x) + np.abs(y) + np.abs(z))

    def group_by_mesh(self, instance: Array) -> Iterator[tuple[int, Array]]:
        """Yield each mesh's index, with the indices of the items of `instance` that show it."""
        if len(self.bounds) == 1 and len(instance):
            yield 0, np.arange(len(instance))
            return
        meshes = self.mesh_index[instance]
        order = meshes.argsort(kind="stable")
        meshes = meshes[order]
        starts = mark_run_starts(meshes).nonzero()[0].tolist()
        for start, stop in zip(starts, [*starts[1:], len(order)], strict=False):
            yield int(meshes[start]), order[start:stop]

    def build_views(self, instance: Array, axes: Array, origins: Array) -> Array:
        """Return the (3, 4, N) views for rays with the (3, 3, N) `axes` and (3, N) `origins`."""
        rows = self.matrices.take(instance, axis=0)[:, :3].transpose(1, 2, 0).copy()
        # Subtracting first keeps full precision for a ray and an object that are both 10 km out.
        rows[:, 3] -= origins
        return dot(axes.transpose(1, 0, 2)[:, :, None], rows)

    def measure_entries(self, instance: Array, views: Array) -> Array:
        """Return for each view a distance short of the mesh's box, or NaN if the ray misses it."""
        low, high = self.bounds.take(self.mesh_index.take(instance), axis=0).transpose(1, 2, 0)
        size = high - low
        # In the ray's space: the coordinates of the box's three edges, and twice its centre.
        x, y, z = views[:, :3] * (size + 1e-6 * np.add.reduce(size))
        across, up, depth = np.add.reduce(views[:, :3] * (low + high), 1) + 2 * views[:, 3]
        # Seen along the ray the box is a hexagon, with a pair of sides along each of its axes.
        widths = np.add.reduce(np.abs(x[:, None] * y - y[:, None] * x))
        thickness = np.add.reduce(np.abs(z))
        is_beside = np.logical_or.reduce(np.abs(x * up - y * across) > widths)
        return np.where(is_beside | (depth < -thickness), np.nan, (depth - thickness) / 2)

    def normals_to_world(self, instance: Array, normals: Array) -> Array:
        """Convert (N, 3) normals from each instance's space to the world, at length 1."""
        in_world = unit(dot(self._cofactors.take(instance, axis=2), normals.T))
        return (in_world * (1 - 2 * self.is_mirrored[instance])).T
