"""Posed meshes in the way of shots."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.sweeps.impacts import Moves
from ....solvers.sweeps.triangles import Clusters, Pose, first_touches, winding_number
from ...blender.arrays import moved
from ...reading.meshes import Snapshot, read_corner_vertices, read_positions
from .obstacles import PROBES, Obstacle, Parts


@dataclass(eq=False)
class _Topology:
    corner_vertices: Array
    triangles: Array
    order: Array | None = None
    clusters: Clusters | None = None


class MeshObstacle(Obstacle):
    def __init__(self, positions: Array, topology: _Topology, matrix: Array, box: Array) -> None:
        self._positions, self._topology = positions, topology
        self.matrix, self.box = matrix, box
        self.probes = moved(matrix, positions[np.arange(PROBES) * len(positions) // PROBES])
        self._pose: tuple[Clusters, Pose] | None = None

    def continues(self, earlier: Self) -> bool:
        same_corners = self._topology.corner_vertices is earlier._topology.corner_vertices
        return same_corners and len(self._positions) == len(earlier._positions)

    def impacts(self, earlier: Self, moves: Moves) -> Array:
        topology = self._topology
        if not topology.clusters:
            topology.clusters = Clusters(topology.triangles, self._positions.T, topology.order)
            topology.order = topology.clusters.order
        clusters = topology.clusters
        return first_touches(clusters, earlier._posed(clusters), self._posed(clusters), moves)

    def holds(self, points: Array) -> Array:
        inside = ((self.box[0] < points) & (points < self.box[1])).all(axis=1)
        if inside.any():
            corners = moved(self.matrix, self._positions)[self._topology.triangles]
            inside[inside] = [abs(winding_number(corners, at)) > 0.6 for at in points[inside]]
        return inside

    def corners(self, impacts: Array) -> Array:
        vertices = impacts["vertices"]
        corners = moved(self.matrix, self._positions.take(vertices, axis=0, mode="clip"))
        corners[vertices.max(axis=1) >= len(self._positions)] = np.nan
        return corners

    def _posed(self, clusters: Clusters) -> Pose:
        """It serves two steps: the one that ends here, and the next."""
        if not self._pose or self._pose[0] is not clusters:
            with np.errstate(invalid="ignore"):
                points = self.matrix[:3, :3] @ self._positions.T + self.matrix[:3, 3:]
            self._pose = clusters, Pose(points, clusters.boxes(points))
        return self._pose[1]


class MeshWatch:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._topologies: dict[int, _Topology] = {}

    def __call__(self, objects: list[Object], depsgraph: Depsgraph) -> dict[int, Obstacle]:
        obstacles: dict[int, Obstacle] = {}
        seen, meshes = Counter[Object](), {}
        with Snapshot(depsgraph, objects) as snapshot:
            instances = snapshot.instances
            for instance, owner in enumerate(snapshot.owners):
                part = self._parts.number(owner, seen[owner])
                seen[owner] += 1
                mesh = instances.mesh_index[instance]
                if mesh not in meshes:
                    positions = read_positions(snapshot.data_of(instance))
                    meshes[mesh] = positions, self._topology(part, snapshot, instance)
                matrix, box = instances.matrices[instance], instances.boxes[..., instance]
                positions, topology = meshes[mesh]
                obstacles[part] = MeshObstacle(positions, topology, matrix, box)
        return obstacles

    def _topology(self, part: int, snapshot: Snapshot, instance: int) -> _Topology:
        known = self._topologies.get(part)
        corners = read_corner_vertices(snapshot.data_of(instance))
        if not known or not np.array_equal(known.corner_vertices, corners):
            known = _Topology(corners, snapshot.mesh_of(instance).triangles)
        # Faces split another way as they deform. Once a frame is often enough to ask.
        elif not bpy.context.scene.frame_subframe:
            triangles = snapshot.mesh_of(instance).triangles
            if not np.array_equal(triangles, known.triangles):
                order = known.order if len(triangles) == len(known.triangles) else None
                known = _Topology(known.corner_vertices, triangles, order)
        self._topologies[part] = known
        return known
