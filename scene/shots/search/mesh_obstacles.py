"""Posed meshes in the way of shots."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.sweeps.boxes import Boxes, placed
from ....solvers.sweeps.impacts import Moves
from ....solvers.sweeps.triangles import Clusters, Pose, first_touches, winding_number
from ....solvers.vectors import length
from ...blender.arrays import matrix_now, moved
from ...blender.lookup import require_finite
from ...reading.meshes import (
    Snapshot,
    is_one_mesh,
    read_corner_vertices,
    read_positions,
    read_triangles,
)
from ...reading.updates import Updates
from .obstacles import BULGE, PROBES, Obstacle, Parts


class _Topology:
    def __init__(self, corner_vertices: Array, triangles: Array) -> None:
        self.corner_vertices, self.triangles = corner_vertices, triangles
        self._clusters: Clusters | None = None

    def clusters(self, positions: Array) -> Clusters:
        known = self._clusters
        if not known or known.triangles is not self.triangles:
            same_count = known and len(known.triangles) == len(self.triangles)
            order = known.order if known and same_count else None
            self._clusters = known = Clusters(self.triangles, positions.T, order)
        return known


@dataclass(eq=False)
class _Shape:
    """A mesh in its own space. A rigid one keeps it from moment to moment."""

    positions: Array
    bounds: Array
    topology: _Topology
    is_split: bool = True
    """Whether the triangles were read in this very pose."""
    _boxes: tuple[Clusters, Array] | None = None

    def boxes(self, clusters: Clusters) -> Array:
        if not self._boxes or self._boxes[0] is not clusters:
            self._boxes = clusters, clusters.boxes(self.positions.T)
        return self._boxes[1]


class MeshObstacle(Obstacle):
    def __init__(self, shape: _Shape, matrix: Array) -> None:
        self.shape, self.matrix = shape, matrix
        self.box = placed(matrix, shape.bounds[..., None])[..., 0]
        self._pose: tuple[Clusters, Pose] | None = None

    def continues(self, earlier: Self) -> bool:
        one, other = self.shape, earlier.shape
        return one.topology is other.topology and len(one.positions) == len(other.positions)

    def may_meet(self, earlier: Self, moves: Moves) -> bool:
        _, before, after = self._poses(earlier)
        # A box looks the same after half a turn, though its ends have swung far out.
        turned = np.abs(self.matrix - earlier.matrix)[:3, :3] @ np.ptp(self.shape.bounds, axis=0)
        moves = moves._replace(radii=moves.radii + BULGE * length(turned) / 2)
        return any(len(move) for move, _ in after.since(before, BULGE).met_by(moves))

    def impacts(self, earlier: Self, moves: Moves) -> Array:
        return first_touches(*self._poses(earlier), moves)

    def holds(self, points: Array) -> Array:
        inside = ((self.box[0] < points) & (points < self.box[1])).all(axis=1)
        if inside.any():
            corners = moved(self.matrix, self.shape.positions)[self.shape.topology.triangles]
            inside[inside] = [abs(winding_number(corners, at)) > 0.6 for at in points[inside]]
        return inside

    def corners(self, impacts: Array) -> Array:
        vertices, positions = impacts["vertices"], self.shape.positions
        corners = moved(self.matrix, positions.take(vertices, axis=0, mode="clip"))
        corners[vertices.max(axis=1) >= len(positions)] = np.nan
        return corners

    def _own_probes(self) -> Array:
        positions = self.shape.positions
        return positions[np.arange(PROBES) * len(positions) // PROBES]

    def _poses(self, earlier: Self) -> tuple[Clusters, Pose, Pose]:
        clusters = self.shape.topology.clusters(self.shape.positions)
        return clusters, earlier._posed(clusters), self._posed(clusters)

    def _posed(self, clusters: Clusters) -> Pose:
        """It serves two steps, or all those in which the mesh stands still."""
        if not self._pose or self._pose[0] is not clusters:
            boxes = Boxes(placed(self.matrix, self.shape.boxes(clusters)))
            self._pose = clusters, Pose(self.shape.positions, self.matrix, boxes)
        return self._pose[1]


class MeshWatch:
    """With `updates`, it reads a mesh again only when Blender has reshaped it."""

    def __init__(self, parts: Parts, objects: list[Object], updates: Updates | None) -> None:
        self._parts, self._updates = parts, updates
        self._single = set(filter(is_one_mesh, objects))
        self._known: dict[int, MeshObstacle] = {}

    def __call__(
        self, objects: list[Object], depsgraph: Depsgraph, resplit: bool
    ) -> dict[int, MeshObstacle]:
        """Faces split another way as they deform. Asking is slow, and only `resplit` does it."""
        reshaped, shifted = (self._updates and self._updates.take()) or (set(objects), set())
        obstacles, stale = {}, []
        for obj in objects:
            part = self._parts.number(obj) if obj in self._single else -1
            known = self._known.get(part)
            if not known or obj in reshaped:
                stale.append(obj)
            elif obj in shifted:
                matrix = matrix_now(obj, depsgraph)
                require_finite(obj, matrix)
                obstacles[part] = _unless_same(known, known.shape, matrix)
            else:
                obstacles[part] = known
        if stale:
            obstacles |= self._read(stale, depsgraph, resplit)
        self._known = dict(sorted(obstacles.items()))
        return dict(self._known)

    def _read(
        self, objects: list[Object], depsgraph: Depsgraph, resplit: bool
    ) -> dict[int, MeshObstacle]:
        obstacles, seen, shapes = {}, Counter[Object](), {}
        with Snapshot(depsgraph, objects) as snapshot:
            instances = snapshot.instances
            for instance, owner in enumerate(snapshot.owners):
                part = self._parts.number(owner, seen[owner])
                seen[owner] += 1
                mesh, known = instances.mesh_index[instance], self._known.get(part)
                if mesh not in shapes:
                    data, bounds = snapshot.data[mesh], instances.bounds[mesh]
                    shapes[mesh] = _shape_of(data, bounds, known and known.shape, resplit)
                obstacles[part] = _unless_same(known, shapes[mesh], instances.matrices[instance])
        return obstacles


def _shape_of(data: Any, bounds: Array, known: _Shape | None, resplit: bool) -> _Shape:
    positions, corners = read_positions(data), read_corner_vertices(data)
    if not known or not np.array_equal(known.topology.corner_vertices, corners):
        return _Shape(positions, bounds, _Topology(corners, read_triangles(data, corners)))
    topology = known.topology
    is_held = np.array_equal(bounds, known.bounds) and np.array_equal(positions, known.positions)
    shape = known if is_held else _Shape(positions, bounds, topology, is_split=False)
    if (resplit or is_held) and not shape.is_split:
        triangles, shape.is_split = read_triangles(data, corners), True
        if not np.array_equal(triangles, topology.triangles):
            topology.triangles = triangles
    return shape


def _unless_same(known: MeshObstacle | None, shape: _Shape, matrix: Array) -> MeshObstacle:
    """One that has not moved stays the same object. That is how the search knows it is still."""
    if known and known.shape is shape and np.array_equal(known.matrix, matrix):
        return known
    return MeshObstacle(shape, matrix)
