"""The targets of projectiles, sampled over time, and the contacts between two samples."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Depsgraph, Object

from ..solvers.checks import Array
from ..solvers.cylinder import bisect
from ..solvers.mesh import Mesh
from ..solvers.orientation import UP, facing
from ..solvers.sweep import boxes_crossed, first_contacts
from ..solvers.vectors import length
from .cylinders import has_size
from .meshes import Snapshot, as_array

_UNIT_TOLERANCE = 1e-7

Part = tuple[Object, int]
"""A target and which of its meshes."""


@dataclass(frozen=True)
class Spot:
    """A triangle that moves with a target: three vertices of a mesh, or points on a cylinder."""

    part: Part
    corners: Array
    weights: Array


@dataclass(frozen=True)
class Contact:
    projectile: int
    fraction: float
    """How far through the step."""
    spot: Spot
    corners: Array
    """The spot's triangle in the world at that moment, wound to face the way a result should."""


class Sample:
    """The targets at one moment, copied out of Blender."""

    def __init__(
        self, meshes: Sequence[Object], cylinders: Sequence[Object], depsgraph: Depsgraph
    ) -> None:
        with Snapshot(depsgraph, meshes) as snapshot:
            seen = Counter[Object]()
            self._index: dict[Part, int] = {}
            for owner in snapshot.owners:
                self._index[owner, seen[owner]] = len(self._index)
                seen[owner] += 1
            self._meshes = [snapshot.mesh_of(index) for index in self._index.values()]
            self._matrices, self._boxes = snapshot.instances.matrices, snapshot.instances.boxes
        self._cylinders = {}
        for cylinder in cylinders:
            matrices = as_array([cylinder.evaluated_get(depsgraph).matrix_world])
            if has_size(cylinder, matrices).all():
                self._cylinders[cylinder] = matrices[0]

    def corners_of(self, spot: Spot) -> Array | None:
        """(3, 3) in the world; None if the target is gone, or has lost those vertices."""
        if (matrix := self._cylinders.get(spot.part[0])) is not None:
            return _moved(matrix, spot.corners)
        index = self._index.get(spot.part)
        if index is None or spot.corners.max() >= len(self._meshes[index].positions):
            return None
        return _moved(self._matrices[index], self._meshes[index].positions[spot.corners])

    def contacts(self, earlier: "Sample", starts: Array, ends: Array) -> Iterator[Contact]:
        """Where points that went from `starts` to `ends` since `earlier` touched each target."""
        yield from self._cylinder_contacts(earlier, starts, ends)
        if not self._index:
            return
        parts = list(self._index)
        pasts = [earlier if self._continues(earlier, part) else self for part in parts]
        boxes = [past._boxes[..., past._index[p]] for past, p in zip(pasts, parts, strict=True)]
        low, high = np.stack(boxes, axis=-1)
        swept = np.array([np.minimum(low, self._boxes[0]), np.maximum(high, self._boxes[1])])
        for points, indices in boxes_crossed(swept, starts, ends):
            for index in np.unique(indices).tolist():
                near = points[indices == index]
                yield from self._mesh_contacts(pasts[index], parts[index], near, starts, ends)

    def _continues(self, earlier: "Sample", part: Part) -> bool:
        """A mesh that is new or was rebuilt has no motion to sweep, and counts as still."""
        if part not in earlier._index:
            return False
        before, after = earlier._mesh(part), self._mesh(part)
        return len(before.positions) == len(after.positions) and np.array_equal(
            before.corner_vertices, after.corner_vertices
        )

    def _mesh(self, part: Part) -> Mesh:
        return self._meshes[self._index[part]]

    def _mesh_contacts(
        self, earlier: "Sample", part: Part, points: Array, starts: Array, ends: Array
    ) -> Iterator[Contact]:
        mesh = self._mesh(part)
        triangles = mesh.corner_vertices.take(mesh.triangle_corners)
        before, after = (
            _moved(sample._matrices[sample._index[part]], sample._mesh(part).positions)
            for sample in (earlier, self)
        )
        for hit in first_contacts(before, after, triangles, starts[points], ends[points]):
            point, fraction = int(points[hit["ray"]]), float(np.clip(hit["distance"], 0, 1))
            vertices, weights = triangles[hit["triangle"]], hit["weights"]
            first, motion = before[vertices], after[vertices] - before[vertices]
            a, b, c = corners = first + motion * fraction
            approach = ends[point] - starts[point] - weights @ motion
            order = [0, 1, 2] if np.cross(b - a, c - a) @ approach < 0 else [0, 2, 1]
            spot = Spot(part, vertices[order], weights[order])
            yield Contact(point, fraction, spot, corners[order])

    def _cylinder_contacts(
        self, earlier: "Sample", starts: Array, ends: Array
    ) -> Iterator[Contact]:
        for cylinder, after in self._cylinders.items():
            before = earlier._cylinders.get(cylinder, after)
            start, end = _moved(np.linalg.inv(before), starts), _moved(np.linalg.inv(after), ends)
            crossings = bisect(start.T, end.T, 1.0, 1.0, _UNIT_TOLERANCE, 64)
            for point in np.flatnonzero(crossings.hit).tolist():
                location = crossings.location[point]
                fraction = length(location - start[point]) / length(end[point] - start[point])
                x, y, _ = facing(crossings.normal[[point]], UP)[0].T
                tangents = np.array([0 * x, x, y] if np.linalg.det(after) > 0 else [0 * x, y, x])
                spot = Spot((cylinder, 0), location + tangents, np.array([1.0, 0, 0]))
                corners = _moved(before + (after - before) * fraction, spot.corners)
                yield Contact(point, float(fraction), spot, corners)


def _moved(matrix: Array, points: Array) -> Array:
    return points @ matrix[:3, :3].T + matrix[:3, 3]
