"""Targets as shots meet them: a mesh or a volume, copied out of the scene at one moment."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..checks import Array
from ..vectors import length, transform_points
from ..volumes.solids import Solid
from .boxes import BULGE, Boxes, Moves, are_crossed, sweep_boxes, transform_boxes
from .triangles import Clusters, winding_number

PROBES = 12
"""How many points of an obstacle are watched for a jump."""
_UNIT_PROBES = np.resize(np.concatenate([np.eye(3), -np.eye(3)]), (PROBES, 3))
_SAMPLES = 256
_FEW_CLUSTERS = 2048
_MOSTLY_CLOSED = 0.6
"""The winding number from which a mesh counts as holding a point."""


class Topology:
    """The faces of a mesh, which its poses share."""

    def __init__(
        self, corner_vertices: Array, triangles: Array, order: Array | None = None
    ) -> None:
        self.corner_vertices = corner_vertices
        self.triangles = triangles
        self._order = order
        self._clusters: Clusters | None = None

    def resplit(self, triangles: Array) -> "Topology":
        """Return the same faces, split into these (T, 3) triangles."""
        if np.array_equal(triangles, self.triangles):
            return self
        return Topology(self.corner_vertices, triangles, self._clusters and self._clusters.order)

    def measure_longest_edge(self, positions: Array) -> float:
        """Return the length of the longest edge, or diagonal, with these (V, 3) positions."""
        corners = positions[self.triangles]
        return float(length((corners - np.roll(corners, 1, axis=1)).T).max())

    def cluster(self, positions: Array) -> Clusters:
        """Return the triangles in groups. `positions` are those of any pose, as (V, 3)."""
        if not self._clusters:
            self._clusters = Clusters(self.triangles, positions.T, self._order)
        return self._clusters


@dataclass(eq=False)
class Shape:
    """A mesh in its own space. A rigid one keeps its shape from moment to moment."""

    positions: Array
    """(V, 3)"""
    bounds: Array
    """(2, 3)"""
    topology: Topology
    is_split: bool = True
    """Whether the triangles hold for this pose. A face splits another way as it deforms."""
    _boxes: tuple[Clusters, Array] | None = None

    def bound_clusters(self, clusters: Clusters) -> Array:
        """Return the (2, 3, groups) boxes around groups of its triangles."""
        if not self._boxes or self._boxes[0] is not clusters:
            self._boxes = clusters, clusters.boxes(self.positions.T)
        return self._boxes[1]


class _Placed:
    """Something with bounds in its own space, and a matrix."""

    matrix: Array
    bounds: Array
    margin = 0.0
    """For an outline, how far the surface that it stands for may be from it."""

    @cached_property
    def box(self) -> Array:
        """(2, 3) its bounds in the world."""
        return transform_boxes(self.matrix, self.bounds[..., None])[..., 0]

    @cached_property
    def size(self) -> float:
        """The longest side of its box."""
        return float((self.box[1] - self.box[0]).max())


class MeshObstacle(_Placed):
    """A shape, and where it is."""

    def __init__(self, shape: Shape, matrix: Array) -> None:
        self.shape = shape
        self.bounds = shape.bounds
        self.matrix = matrix
        self._cluster_boxes: tuple[Clusters, Boxes] | None = None

    @cached_property
    def probes(self) -> Array:
        """(PROBES, 3) some of its vertices, in the world."""
        positions = self.shape.positions
        return transform_points(
            self.matrix, positions[np.arange(PROBES) * len(positions) // PROBES]
        )

    def sample_points(self) -> Array:
        """Return (N, 3) vertices in the world: enough that a small piece of it has some."""
        positions = self.shape.positions
        return transform_points(self.matrix, positions[:: len(positions) // _SAMPLES + 1])

    def continues(self, earlier: Self) -> bool:
        """Return whether its vertices are those of `earlier`, moved."""
        if len(self.shape.positions) != len(earlier.shape.positions):
            return False
        return self.shape.topology.corner_vertices is earlier.shape.topology.corner_vertices

    def equals(self, earlier: Self) -> bool:
        """Return whether it has stood still since `earlier`."""
        return self.shape is earlier.shape and bool((self.matrix == earlier.matrix).all())

    def are_near(self, earlier: Self, moves: Moves) -> Array:
        """Return whether each move comes near its way since `earlier`, even if that was an arc."""
        # A box looks the same after half a turn, though its ends have swung far out.
        sides = self.shape.bounds[1] - self.shape.bounds[0]
        swing = np.abs(self.matrix - earlier.matrix)[:3, :3] @ sides
        moves = moves._replace(radii=moves.radii + self.margin + BULGE * length(swing) / 2)
        clusters, boxes = self.sweep_clusters(earlier, BULGE)
        rows, groups = boxes.find_pairs(moves)
        if 0 < len(rows) <= _FEW_CLUSTERS:
            # A cluster's box can be far larger than its triangles, and a wrong yes costs poses.
            vertices = clusters.triangles[clusters.members[groups].ravel()].T
            corners = [each.place_vertices(vertices) for each in (earlier, self)]
            before, after = (
                np.array([np.fmin.reduce(at, 1), np.fmax.reduce(at, 1)]) for at in corners
            )
            rows = rows.repeat(clusters.members.shape[1])
            with np.errstate(invalid="ignore"):
                rows = rows[are_crossed(sweep_boxes(before, after, BULGE), moves.pick(rows))]
        near = np.zeros(len(moves.radii), bool)
        near[rows] = True
        return near

    def sweep_clusters(self, earlier: Self, bulge: float = 0.0) -> tuple[Clusters, Boxes]:
        """Return its clusters, and a box around the way of each since `earlier`."""
        clusters = self.shape.topology.cluster(self.shape.positions)
        now = self._bound_clusters(clusters)
        if earlier is self:
            return clusters, now
        before = earlier._bound_clusters(clusters)
        return clusters, Boxes(sweep_boxes(before.corners, now.corners, bulge))

    def place_vertices(self, vertices: Array) -> Array:
        """Return where some vertices are in the world, as (3, *vertices.shape)."""
        points = self.shape.positions.take(vertices.ravel(), axis=0)
        return (self.matrix[:3, :3] @ points.T + self.matrix[:3, 3:]).reshape(3, *vertices.shape)

    def place_spots(self, impacts: Array) -> Array:
        """Return the (N, 3 corners, 3) triangles that were struck; NaN for one that is gone."""
        vertices = impacts["vertices"]
        positions = self.shape.positions
        corners = transform_points(self.matrix, positions.take(vertices, axis=0, mode="clip"))
        corners[vertices.max(axis=1) >= len(positions)] = np.nan
        return corners

    def holds(self, points: Array) -> Array:
        """Return whether it is closed, or nearly, around each of (N, 3) points."""
        inside = ((self.box[0] < points) & (points < self.box[1])).all(axis=1)
        if inside.any():
            corners = transform_points(self.matrix, self.shape.positions)[
                self.shape.topology.triangles
            ]
            windings = np.array([winding_number(corners, point) for point in points[inside]])
            inside[inside] = np.abs(windings) > _MOSTLY_CLOSED
        return inside

    def measure_deformation(self, earlier: Self) -> float:
        """Return the most that a vertex has moved along an axis of the mesh's own space."""
        if self.shape is earlier.shape:
            return 0.0
        with np.errstate(invalid="ignore"):
            travels = self.shape.positions - earlier.shape.positions
        most = max(travels.max(), -travels.min())
        return float(most if most < np.inf else np.ptp(self.bounds, axis=0).max())

    def _bound_clusters(self, clusters: Clusters) -> Boxes:
        if not self._cluster_boxes or self._cluster_boxes[0] is not clusters:
            boxes = transform_boxes(self.matrix, self.shape.bound_clusters(clusters))
            self._cluster_boxes = clusters, Boxes(boxes)
        return self._cluster_boxes[1]


class VolumeObstacle(_Placed):
    """A convex solid, and where it is. It has the methods of a `MeshObstacle`."""

    def __init__(self, matrix: Array, solid: Solid, ground: float, top: float) -> None:
        """It is not there below `ground` in the world, nor above `top` in its own space."""
        self.matrix = matrix
        self.solid = solid
        self.ground = ground
        self.top = top
        self.bounds = solid.bounds

    @cached_property
    def half_sizes(self) -> Array:
        """(3,) the lengths of its axes."""
        return length(self.matrix[:3, :3])

    @cached_property
    def axes(self) -> Array:
        """(3, 3) its unit axes, as columns."""
        return self.matrix[:3, :3] / self.half_sizes

    def measure_deformation(self, earlier: Self) -> float:
        return (
            0.0
            if self.solid is earlier.solid
            else float(np.abs(self.bounds - earlier.bounds).max())
        )

    @cached_property
    def probes(self) -> Array:
        return transform_points(self.matrix, _UNIT_PROBES)

    def sample_points(self) -> Array:
        return self.probes

    def continues(self, earlier: Self) -> bool:
        return True

    def equals(self, earlier: Self) -> bool:
        is_alike = (self.solid, self.ground, self.top) == (
            earlier.solid,
            earlier.ground,
            earlier.top,
        )
        return is_alike and bool((self.matrix == earlier.matrix).all())

    def are_near(self, earlier: Self, moves: Moves) -> Array:
        ends = ((moves.ends - self.matrix[:3, 3]) @ self.axes).T
        gaps = np.abs(self.solid.measure_nearest(ends, self.half_sizes)[0])
        growth = np.abs(gaps - np.abs(earlier.solid.measure_nearest(ends, earlier.half_sizes)[0]))
        travel = length((self.probes - earlier.probes).T).max()
        strides = length((moves.ends - moves.starts).T)
        return gaps - moves.radii <= (1 + BULGE) * (strides + 2 * travel + 2 * growth)

    def place_spots(self, impacts: Array) -> Array:
        """Return (N, 3 corners, 3) triangles that have the spot first, and turn with it."""
        spots = transform_points(self.matrix, impacts["local"])
        return spots[:, None] + np.array([np.zeros(3), self.axes[:, 0], self.axes[:, 1]])

    def holds(self, points: Array) -> Array:
        """Return False for each point: a volume stops a shot that starts inside it."""
        return np.zeros(len(points), bool)


Obstacle = MeshObstacle | VolumeObstacle


class Parts:
    """All that one target object puts in the way at one moment: itself, or its instances."""

    def __init__(
        self, count: int, build: Callable[[int], Obstacle], boxes: Array | None = None
    ) -> None:
        """An instance is built only when a shot comes near it, so several need their `boxes`."""
        self.count = count
        self._build = build
        self._boxes = boxes
        self._built: dict[int, Obstacle] = {}

    @classmethod
    def single(cls, obstacle: Obstacle) -> Self:
        """Return the parts of an object that has no instances."""
        return cls(1, lambda _: obstacle)

    @property
    def boxes(self) -> Array:
        """(2, 3, instances)"""
        return self._build(0).box[..., None] if self._boxes is None else self._boxes

    @cached_property
    def box(self) -> Array:
        """(2, 3) around them all; NaN if there is none."""
        if self.count == 1:
            return self.boxes[..., 0]
        low = np.fmin.reduce(self.boxes[0], axis=1, initial=np.nan)
        return np.array([low, np.fmax.reduce(self.boxes[1], axis=1, initial=np.nan)])

    @cached_property
    def searchable(self) -> Boxes:
        """The boxes, ready to be searched again and again."""
        return Boxes(self.boxes)

    def get(self, instance: int) -> Obstacle | None:
        """Return the obstacle of this number, or None if there is no such instance now."""
        if instance >= self.count:
            return None
        if instance not in self._built:
            self._built[instance] = self._build(instance)
        return self._built[instance]


NO_PARTS = Parts(0, [].__getitem__, np.empty((2, 3, 0)))
