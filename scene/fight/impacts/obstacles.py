"""Targets as shots meet them: copied out of Blender at one moment, and swept to the next."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.sweep.convex import first_touch
from ....solvers.sweep.impacts import IMPACT, Boxes, Moves, grown, placed, swept
from ....solvers.sweep.triangles import Clusters, Pose, first_touches, winding_number
from ....solvers.vectors import length, unit
from ....solvers.volumes.solids import Solid
from ...common.arrays import read_world_matrix, transform_points
from ...common.lookup import require_finite
from ...common.timeline import Updates
from ...raycast.meshes import (
    Snapshot,
    is_one_mesh,
    read_corner_vertices,
    read_positions,
    read_triangles,
)

PROBES = 12
"""Points of each part that are watched for a jump."""
_SAMPLES = 256

BULGE = 0.5
"""How far an arc of up to half a turn strays from its chord, as a share of that."""


class Parts:
    """Numbers each mesh and each volume among the targets, the same way at every moment."""

    def __init__(self) -> None:
        self.owners: list[Object] = []
        self._numbers: dict[tuple[Object, int], int] = {}

    def number(self, owner: Object, instance: int = 0) -> int:
        if (owner, instance) not in self._numbers:
            self._numbers[owner, instance] = len(self.owners)
            self.owners.append(owner)
        return self._numbers[owner, instance]


class Obstacle(ABC):
    """One part at one moment."""

    matrix: Array
    box: Array
    """(2, 3) in the world."""

    @cached_property
    def inverse(self) -> Array:
        return np.linalg.pinv(self.matrix)

    @cached_property
    def size(self) -> float:
        return float((self.box[1] - self.box[0]).max())

    @cached_property
    def probes(self) -> Array:
        """(PROBES, 3) in the world."""
        return transform_points(self.matrix, self._own_probes())

    def samples(self) -> Array:
        """(N, 3) in the world: enough points that a small piece of it has some."""
        return self.probes

    @abstractmethod
    def _own_probes(self) -> Array: ...

    @abstractmethod
    def may_meet(self, earlier: Any, moves: Moves) -> bool:
        """Whether a move comes near it, even if its way since `earlier` was an arc."""

    @abstractmethod
    def impacts(self, earlier: Any, moves: Moves) -> Array:
        """IMPACT rows for the step since `earlier`: the same part then, or itself if still."""

    @abstractmethod
    def corners(self, impacts: Array) -> Array:
        """(N, 3 corners, 3) the spots' triangles in the world; NaN for one that is gone."""

    def continues(self, earlier: Any) -> bool:
        """Whether its points are those of `earlier`, moved."""
        return True

    def holds(self, points: Array) -> Array:
        """For each point, whether this is a mesh that is closed, or nearly, around it."""
        return np.zeros(len(points), bool)


Sweep = tuple[int, Obstacle, Obstacle]
"""A part, before and after a step."""


def near_parts(
    pairs: list[Sweep], moves: Moves, on_arcs: bool = False
) -> Iterator[tuple[Sweep, Array]]:
    """Each part whose box some moves meet, with their rows."""
    if not pairs or not len(moves.radii):
        return
    corners = np.array([(before.box, after.box) for _, before, after in pairs])
    boxes = swept(*corners.transpose(1, 2, 3, 0))
    if on_arcs:
        # A thing can turn or bend within much the same box.
        boxes = grown(boxes, np.array([(a is not b) * BULGE * b.size for _, a, b in pairs]))
    met = [(np.empty(0, int),) * 2, *Boxes(boxes).met_by(moves)]
    rows, places = map(np.concatenate, zip(*met, strict=True))
    for place in sorted(set(places.tolist())):
        yield pairs[place], rows[places == place]


def all_impacts(pairs: list[Sweep], moves: Moves) -> Array:
    """IMPACT rows for each move's first touch of each part."""
    found = []
    for (part, before, after), rows in near_parts(pairs, moves):
        if len(impacts := after.impacts(before, moves.pick(rows))):
            impacts["move"] = rows[impacts["move"]]
            impacts["part"] = part
            found.append(impacts)
    return found[0] if len(found) == 1 else np.concatenate([np.empty(0, IMPACT), *found])


class _Topology:
    def __init__(self, corner_vertices: Array, triangles: Array) -> None:
        self.corner_vertices = corner_vertices
        self.triangles = triangles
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
        self.shape = shape
        self.matrix = matrix
        self.box = placed(matrix, shape.bounds[..., None])[..., 0]
        self._pose: tuple[Clusters, Pose] | None = None

    def continues(self, earlier: Self) -> bool:
        one = self.shape
        other = earlier.shape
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
            corners = transform_points(self.matrix, self.shape.positions)[
                self.shape.topology.triangles
            ]
            inside[inside] = [abs(winding_number(corners, at)) > 0.6 for at in points[inside]]
        return inside

    def corners(self, impacts: Array) -> Array:
        vertices = impacts["vertices"]
        positions = self.shape.positions
        corners = transform_points(self.matrix, positions.take(vertices, axis=0, mode="clip"))
        corners[vertices.max(axis=1) >= len(positions)] = np.nan
        return corners

    def samples(self) -> Array:
        positions = self.shape.positions
        return transform_points(self.matrix, positions[:: len(positions) // _SAMPLES + 1])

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
        self._parts = parts
        self._updates = updates
        self._single = set(filter(is_one_mesh, objects))
        self._known: dict[int, MeshObstacle] = {}

    def __call__(
        self, objects: list[Object], depsgraph: Depsgraph, resplit: bool
    ) -> dict[int, MeshObstacle]:
        """Faces split another way as they deform. Asking is slow, and only `resplit` does it."""
        reshaped, shifted = (self._updates and self._updates.take()) or (set(objects), set())
        obstacles = {}
        stale = []
        for obj in objects:
            part = self._parts.number(obj) if obj in self._single else -1
            known = self._known.get(part)
            if not known or obj in reshaped:
                stale.append(obj)
            elif obj in shifted:
                matrix = read_world_matrix(obj, depsgraph)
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
        obstacles = {}
        seen = Counter[Object]()
        shapes = {}
        with Snapshot(depsgraph, objects) as snapshot:
            instances = snapshot.instances
            for instance, owner in enumerate(snapshot.owners):
                part = self._parts.number(owner, seen[owner])
                seen[owner] += 1
                mesh = instances.mesh_index[instance]
                known = self._known.get(part)
                if mesh not in shapes:
                    data = snapshot.data[mesh]
                    bounds = instances.bounds[mesh]
                    shapes[mesh] = _shape_of(data, bounds, known and known.shape, resplit)
                obstacles[part] = _unless_same(known, shapes[mesh], instances.matrices[instance])
        return obstacles


def _shape_of(data: Any, bounds: Array, known: _Shape | None, resplit: bool) -> _Shape:
    positions = read_positions(data)
    corners = read_corner_vertices(data)
    if not known or not np.array_equal(known.topology.corner_vertices, corners):
        return _Shape(positions, bounds, _Topology(corners, read_triangles(data, corners)))
    topology = known.topology
    is_held = np.array_equal(bounds, known.bounds) and np.array_equal(positions, known.positions)
    shape = known if is_held else _Shape(positions, bounds, topology, is_split=False)
    if (resplit or is_held) and not shape.is_split:
        triangles = read_triangles(data, corners)
        shape.is_split = True
        if not np.array_equal(triangles, topology.triangles):
            topology.triangles = triangles
    return shape


def _unless_same(known: MeshObstacle | None, shape: _Shape, matrix: Array) -> MeshObstacle:
    """One that has not moved stays the same object. That is how the search knows it is still."""
    if known and known.shape is shape and np.array_equal(known.matrix, matrix):
        return known
    return MeshObstacle(shape, matrix)


_UNIT_PROBES = np.resize(np.concatenate([np.eye(3), -np.eye(3)]), (PROBES, 3))


class VolumeObstacle(Obstacle):
    def __init__(self, matrix: Array, solid: Solid, ground: float, top: float) -> None:
        """It is not there below `ground` in the world, nor above `top` in its own space."""
        self.matrix = matrix
        self._solid = solid
        self._ground = ground
        self._top = top
        self._half_sizes = length(matrix[:3, :3])
        self._axes = matrix[:3, :3] / self._half_sizes
        self.box = placed(matrix, solid.bounds[..., None])[..., 0]

    def _own_probes(self) -> Array:
        return _UNIT_PROBES

    def may_meet(self, earlier: Self, moves: Moves) -> bool:
        return bool(self._are_near(earlier, moves, 1 + BULGE).any())

    def _are_near(self, earlier: Self, moves: Moves, strides: float) -> Array:
        start = earlier._seen(moves.starts)
        end = self._seen(moves.ends)
        gaps = np.abs(self._solid.nearest(end, self._half_sizes)[0])
        was = np.abs(earlier._solid.nearest(end, earlier._half_sizes)[0])
        return gaps - moves.radii <= strides * (length(end - start) + 2 * np.abs(gaps - was))

    def impacts(self, earlier: Self, moves: Moves) -> Array:
        near = np.flatnonzero(self._are_near(earlier, moves, 1.1))
        if not len(near):
            return np.empty(0, IMPACT)
        impacts = self._where_seen(earlier, moves.pick(near))
        impacts["move"] = near[impacts["move"]]
        return impacts

    def _where_seen(self, earlier: Self, moves: Moves) -> Array:
        impacts = self._crossings(earlier, moves)
        absent = ~self._is_there(impacts)
        if not absent.any():
            return impacts
        # One that comes in where nothing is seen can still leave where something is.
        rows = impacts["move"][absent]
        onward = moves.pick(rows)
        onward.spans[:, 0] = impacts["fraction"][absent] + 1e-6
        later = self._crossings(earlier, onward, from_inside=True)
        later["move"] = rows[later["move"]]
        return np.concatenate([impacts[~absent], later[self._is_there(later)]])

    def _is_there(self, impacts: Array) -> Array:
        local = impacts["local"]
        return (transform_points(self.matrix, local)[:, 2] >= self._ground) & (
            local[:, 2] <= self._top
        )

    def _crossings(self, earlier: Self, moves: Moves, from_inside: bool = False) -> Array:
        start = earlier._seen(moves.starts)
        step = self._seen(moves.ends) - start
        size = earlier._half_sizes[:, None]
        growth = self._half_sizes[:, None] - size

        def nearest(fraction: Array) -> tuple[Array, Array]:
            points = (start[:, None] + step[:, None] * fraction).reshape(3, -1)
            fraction = fraction.ravel()
            sizes = size + growth * fraction
            distance, normal = self._solid.nearest(points, sizes)
            if earlier._solid is self._solid:
                return distance, normal
            was, faced = earlier._solid.nearest(points, sizes)
            return was + (distance - was) * fraction, unit(faced + (normal - faced) * fraction)

        fraction, side = first_touch(
            lambda at: nearest(at)[0].reshape(at.shape), moves.radii, moves.spans, from_inside
        )
        touched = np.isfinite(fraction)
        fraction = np.nan_to_num(fraction)
        distance, outward = nearest(fraction)
        surface = start + step * fraction - outward * distance
        normal = (earlier._axes @ outward) * (1 - fraction) + (self._axes @ outward) * fraction
        impacts = np.zeros(len(fraction), IMPACT)
        impacts["move"] = np.arange(len(fraction))
        impacts["fraction"] = fraction
        impacts["local"] = (surface / (size + growth * fraction)).T
        impacts["weights"] = (1, 0, 0)
        impacts["normal"] = unit(normal * side).T
        return impacts[touched]

    def corners(self, impacts: Array) -> Array:
        spots = transform_points(self.matrix, impacts["local"])
        return spots[:, None] + np.array([np.zeros(3), self._axes[:, 0], self._axes[:, 1]])

    def _seen(self, points: Array) -> Array:
        """As columns along its own axes, in world units."""
        return ((points - self.matrix[:3, 3]) @ self._axes).T
