"""Moving spheres against moving triangles, over one step in which everything moves straight.

A sphere cannot touch a triangle before some corner of it reaches the plane that now parts them.
Advancing to that moment again and again closes in on the first touch, and never passes it.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..rays.hilbert import order_of
from ..vectors import batches, cross, dot, frame_around, length, unit
from .impacts import IMPACT, Boxes, Moves, earliest, swept

_CLUSTER = 16
_MOST_ADVANCES = 48
_PAIRS_AT_ONCE = 4096
# As shares of the size of the triangle and the step.
_TOUCH = 1e-7
_GRAZE = 1e-4
"""A sphere that is still this near after all the advances has touched."""


class Clusters:
    """A mesh's triangles in small groups of neighbours.

    They only narrow the search, so groups from one pose serve all others: at worst they are slow.
    """

    def __init__(self, triangles: Array, points: Array, order: Array | None = None) -> None:
        """`points` are columns. `order` is that of earlier clusters of as many triangles."""
        self.triangles = triangles
        if order is None:
            order = order_of(points.take(triangles[:, 0], axis=1))
        self.order = order
        self.members = np.pad(order, (0, -len(order) % _CLUSTER), "edge").reshape(-1, _CLUSTER)
        # Each vertex of a group once, and then its last again to fill the row.
        corners = np.sort(triangles[self.members].reshape(len(self.members), -1), axis=1)
        repeats = np.diff(corners, axis=1, append=-1) == 0
        distinct = np.sort(np.where(repeats, corners[:, -1:], corners), axis=1)
        self._vertices = distinct[:, : (~repeats).sum(axis=1).max()].T.copy()

    def boxes(self, points: Array) -> Array:
        """(2, 3, groups) around `points`, which are columns."""
        corners = np.ascontiguousarray(points).take(self._vertices, axis=1, mode="wrap")
        boxes = np.array([np.fmin.reduce(corners, axis=1), np.fmax.reduce(corners, axis=1)])
        # An infinite vertex must not take its neighbours' triangles with it.
        is_broken = np.isinf(boxes).any()
        return self.boxes(np.where(np.isinf(points), np.nan, points)) if is_broken else boxes


class Pose(NamedTuple):
    points: Array
    """(V, 3) in the mesh's own space."""
    matrix: Array
    boxes: Boxes
    """Of the clusters, in the world."""

    def world(self, vertices: Array) -> Array:
        """(3, ...) where some vertices are."""
        points = self.points.take(vertices.ravel(), axis=0)
        return (self.matrix[:3, :3] @ points.T + self.matrix[:3, 3:]).reshape(3, *vertices.shape)

    def since(self, before: "Pose", bulge: float = 0.0) -> Boxes:
        """Around each cluster's way."""
        if before is self:
            return self.boxes
        return Boxes(swept(before.boxes.corners, self.boxes.corners, bulge))


def first_touches(clusters: Clusters, before: Pose, after: Pose, moves: Moves) -> Array:
    """IMPACT rows for each sphere's first touch, from either side."""
    found = np.empty(0, IMPACT)
    for move, cluster in after.since(before).met_by(moves):
        for part in batches(len(move), _PAIRS_AT_ONCE):
            rows = move[part].repeat(_CLUSTER)
            triangles = clusters.members[cluster[part]].ravel()
            with np.errstate(invalid="ignore"):
                new = _touches(clusters.triangles, before, after, moves, rows, triangles)
            found = np.concatenate([found, new]) if len(found) else new
            found = earliest(found)
    return found


def _touches(
    triangles: Array, before: Pose, after: Pose, moves: Moves, move: Array, triangle: Array
) -> Array:
    # Seen from the sphere's centre, the triangle does all the moving. These are (3, corners, N).
    vertices = triangles.take(triangle, axis=0).T
    last = after.world(vertices)
    first = last if before is after else before.world(vertices)
    first = first - moves.starts.T.take(move, axis=1)[:, None]
    last -= moves.ends.T.take(move, axis=1)[:, None]
    near = np.flatnonzero(_may_touch(first, last, moves, move))
    if not len(near):
        return np.empty(0, IMPACT)
    move = move[near]
    triangle = triangle[near]
    motion = (last - first)[..., near]
    first = first[..., near]
    radius = moves.radii[move]
    time, stop = moves.spans[move].T
    size = length(first[:, 1] - first[:, 0]) + length(motion[:, 0]) + radius

    found = [np.empty(0, IMPACT)]
    going = np.arange(len(move))
    for advance in range(_MOST_ADVANCES):
        if not len(going):
            break
        moving = motion[..., going]
        corners = first[..., going] + moving * time
        weights, away = nearest_points(corners)
        gap = length((corners * weights).sum(axis=1)) - radius[going]
        close = gap <= size[going] * (_TOUCH if advance < _MOST_ADVANCES - 1 else _GRAZE)
        velocity = (moving * weights).sum(axis=1)
        closing = dot(away, velocity)
        # A point that lies in the surface has no way from it: it takes the side that it came from.
        in_plane = close & (gap + radius[going] <= size[going] * _TOUCH)
        if in_plane.any():
            a, b, c = corners.transpose(1, 0, 2)
            normal = unit(cross(b - a, c - a))
            across = dot(normal, velocity)
            away = np.where(in_plane, normal * np.copysign(1, across), away)
            closing = np.where(in_plane, np.abs(across), closing)
        # One that starts in touch and rests, or draws away as after a bounce, has not struck.
        struck = close & ((closing > 0) | (advance > 0))
        rows = np.zeros(struck.sum(), IMPACT)
        rows["move"] = move[going[struck]]
        rows["fraction"] = time[struck]
        rows["vertices"] = triangles[triangle[going[struck]]]
        rows["weights"] = weights.T[struck]
        rows["normal"] = away.T[struck]
        found.append(rows)

        heights = -dot(away[:, None], corners) - radius[going]
        speeds = dot(away[:, None], moving)
        waits = np.where(speeds > 0, np.maximum(heights, 0) / np.maximum(speeds, 1e-300), np.inf)
        # Stopping a little short keeps the side known.
        time = time + waits.min(axis=0) * (1 - _TOUCH / 4)
        more = ~close & (time <= stop[going] + 1e-9)
        going = going[more]
        time = time[more]
    return np.concatenate(found)


def _may_touch(first: Array, last: Array, moves: Moves, move: Array) -> Array:
    """False where the triangle stays to one side of the sphere, seen along its path."""
    steps = (moves.ends - moves.starts).T
    steps[2] += ~steps.any(axis=0)
    axes = frame_around(unit(steps)).take(move, axis=2)
    radius = moves.radii.take(move)
    radius = radius + _GRAZE * np.abs(first[0, 0] - last[0, 1])
    possible = np.ones(len(move), bool)
    for axis in axes:
        one = dot(axis[:, None], first)
        other = dot(axis[:, None], last)
        possible &= np.minimum(one, other).min(axis=0) <= radius
        possible &= np.maximum(one, other).max(axis=0) >= -radius
    return possible


def nearest_points(corners: Array) -> tuple[Array, Array]:
    """For triangles as (3, corners, N): the weights of the point nearest the origin, as (3, N),
    and the unit direction from there to the origin.
    """
    following = corners.take([1, 2, 0], axis=1)
    edges = following - corners
    shares = np.clip(-dot(corners, edges) / np.maximum(dot(edges, edges), 1e-300), 0, 1)
    on_edges = corners + edges * shares
    best = np.arange(3)[:, None] == dot(on_edges, on_edges).argmin(axis=0)
    edge_weights = best * (1 - shares) + np.roll(best * shares, 1, axis=0)

    normal = cross(edges[:, 0], edges[:, 1])
    # The area on the origin's side of each edge is the weight of the corner opposite it.
    areas = np.roll(dot(normal[:, None], cross(corners, following)), -1, axis=0)
    total = areas.sum(axis=0)
    over_face = (areas.min(axis=0) >= 0) & (total > 0)
    weights = np.where(over_face, areas / np.maximum(total, 1e-300), edge_weights)

    to_edge = -(on_edges * best).sum(axis=1)
    facing_normal = normal * -np.copysign(1, dot(normal, corners[:, 0]))
    # Right on an edge, the way to it is rounding noise.
    on_it = dot(to_edge, to_edge) <= _TOUCH**2 * dot(edges[:, 0], edges[:, 0])
    return weights, unit(np.where(over_face | on_it, facing_normal, to_edge))


def winding_number(corners: Array, point: Array) -> float:
    """How far (T, 3, 3) triangles wrap a point: ±1 inside a closed mesh, and 0 outside it."""
    a, b, c = unit((corners - point).T).transpose(1, 0, 2)
    angles = np.arctan2(dot(a, cross(b, c)), 1 + dot(a, b) + dot(b, c) + dot(c, a))
    return float(np.nansum(angles) / math.tau)
