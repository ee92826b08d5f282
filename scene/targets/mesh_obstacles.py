"""Posed meshes in the way of shots."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ...solvers.mesh import Mesh
from ...solvers.sweep import boxes_crossed, first_contacts
from ..blender.arrays import moved
from ..reading.meshes import Snapshot
from .obstacles import Contact, Obstacles, Part, Spot


class MeshObstacles(Obstacles):
    def __init__(self, objects: Sequence[Object], depsgraph: Depsgraph) -> None:
        with Snapshot(depsgraph, objects) as snapshot:
            seen = Counter[Object]()
            self._index: dict[Part, int] = {}
            for owner in snapshot.owners:
                self._index[owner, seen[owner]] = len(self._index)
                seen[owner] += 1
            self._meshes = [snapshot.mesh_of(index) for index in self._index.values()]
            self._matrices, self._boxes = snapshot.instances.matrices, snapshot.instances.boxes

    def corners_of(self, spot: Spot) -> Array | None:
        index = self._index.get(spot.part)
        if index is None or spot.corners.max() >= len(self._meshes[index].positions):
            return None
        return moved(self._matrices[index], self._meshes[index].positions[spot.corners])

    def contacts(self, earlier: Self, starts: Array, ends: Array) -> Iterator[Contact]:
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

    def _continues(self, earlier: Self, part: Part) -> bool:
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
        self, earlier: Self, part: Part, points: Array, starts: Array, ends: Array
    ) -> Iterator[Contact]:
        mesh = self._mesh(part)
        triangles = mesh.corner_vertices.take(mesh.triangle_corners)
        before, after = (
            moved(sample._matrices[sample._index[part]], sample._mesh(part).positions)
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
