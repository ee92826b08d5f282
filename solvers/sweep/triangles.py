"""Moving spheres against moving triangles, over one step in which everything moves straight.

A sphere cannot touch a triangle before some corner of it reaches the plane that now parts them.
Advancing to that moment again and again closes in on the first touch, and never passes it.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..rays.hilbert import sort_spatially
from ..vectors import build_axes_around, cross, dot, length, unit
from .boxes import Moves

_CLUSTER = 16
_MOST_ADVANCES = 48
# As shares of the size of the triangle and the step.
_TOUCH = 1e-7
_GRAZE = 1e-4
"""A sphere that is still this near after all the advances has touched."""


class Clusters:
    """A mesh's triangles in small groups of neighbours.

    They only narrow the search, so groups from one pose serve all others: at worst they are slow.
    """

    def __init__(self, triangles: Array, points: Array, order: Array | None = None) -> None:
        """Group (T, 3) triangles by their (3, V) `points`, or in the `order` of earlier groups."""
        self.triangles = triangles
        if order is None:
            order = sort_spatially(points.take(triangles[:, 0], axis=1))
        self.order = order
        self.members = np.pad(order, (0, -len(order) % _CLUSTER), "edge").reshape(-1, _CLUSTER)
        # Each vertex of a group once, and then its last again to fill the row.
        corners = np.sort(triangles[self.members].reshape(len(self.members), -1), axis=1)
        repeats = np.diff(corners, axis=1, append=-1) == 0
        distinct = np.sort(np.where(repeats, corners[:, -1:], corners), axis=1)
        self._vertices = distinct[:, : (~repeats).sum(axis=1).max()].T.copy()

    def boxes(self, points: Array) -> Array:
        """Return the (2, 3, groups) boxes of the groups, for (3, V) `points`."""
        corners = np.ascontiguousarray(points).take(self._vertices, axis=1, mode="wrap")
        boxes = np.array([np.fmin.reduce(corners, axis=1), np.fmax.reduce(corners, axis=1)])
        # An infinite vertex must not take its neighbours' triangles with it.
        is_broken = np.isinf(boxes).any()
        return self.boxes(np.where(np.isinf(points), np.nan, points)) if is_broken else boxes


class Touches(NamedTuple):
    """Where spheres touch triangles."""

    columns: Array
    """(N,) which of the given triangles each touch is on."""
    fractions: Array
    """(N,) how far through the step."""
    weights: Array
    """(N, 3) of the triangle's corners, for the spot."""
    normals: Array
    """(N, 3) from the spot to the sphere's centre."""


def touch_triangles(before: Array, after: Array, moves: Moves, rows: Array) -> Touches:
    """Find the first touch of each triangle by its sphere, from either side.

    `before` and `after` are the corners at both ends of the step, as (3, corners, N). `rows` has
    the row of `moves` that each triangle is tested against.
    """
    # Seen from the sphere's centre, the triangle does all the moving.
    first = before - moves.starts.T.take(rows, axis=1)[:, None]
    last = after - moves.ends.T.take(rows, axis=1)[:, None]
    near = np.flatnonzero(_may_touch(first, last, moves, rows))
    first = first[..., near]
    motion = last[..., near] - first
    radii = moves.radii[rows[near]]
    fractions, stops = moves.spans[rows[near]].T
    sizes = length(first[:, 1] - first[:, 0]) + length(motion[:, 0]) + radii

    touches = [Touches(near[:0], np.empty(0), np.empty((0, 3)), np.empty((0, 3)))]
    going = np.arange(len(near))
    for advance in range(_MOST_ADVANCES):
        if not len(going):
            break
        moving = motion[..., going]
        corners = first[..., going] + moving * fractions
        weights, away = nearest_points(corners)
        gaps = length((corners * weights).sum(axis=1)) - radii[going]
        close = gaps <= sizes[going] * (_TOUCH if advance < _MOST_ADVANCES - 1 else _GRAZE)
        if close.any():
            velocities = (moving * weights).sum(axis=1)
            closing = dot(away, velocities)
            # A point in the surface has no direction from it, and takes the side it came from.
            in_plane = close & (gaps + radii[going] <= sizes[going] * _TOUCH)
            if in_plane.any():
                a, b, c = corners.transpose(1, 0, 2)
                normals = unit(cross(b - a, c - a))
                across = dot(normals, velocities)
                away = np.where(in_plane, normals * np.copysign(1, across), away)
                closing = np.where(in_plane, np.abs(across), closing)
            # One that starts in touch and rests, or draws away as after a bounce, has not struck.
            struck = close & ((closing > 0) | (advance > 0))
            touches.append(
                Touches(near[going[struck]], fractions[struck], weights.T[struck], away.T[struck])
            )

        heights = -dot(away[:, None], corners) - radii[going]
        speeds = dot(away[:, None], moving)
        waits = np.where(speeds > 0, np.maximum(heights, 0) / np.maximum(speeds, 1e-300), np.inf)
        # Stopping a little short keeps the side known.
        fractions = fractions + waits.min(axis=0) * (1 - _TOUCH / 4)
        goes_on = ~close & (fractions <= stops[going] + 1e-9)
        going = going[goes_on]
        fractions = fractions[goes_on]
    return Touches(*map(np.concatenate, zip(*touches, strict=True)))


def _may_touch(first: Array, last: Array, moves: Moves, rows: Array) -> Array:
    """Return False where the triangle stays to one side of the sphere, seen along its path."""
    steps = (moves.ends - moves.starts).T
    steps[2] += ~steps.any(axis=0)
    axes = build_axes_around(unit(steps)).take(rows, axis=2)
    radius = moves.radii.take(rows)
    radius = radius + _GRAZE * np.abs(first[0, 0] - last[0, 1])
    possible = np.ones(len(rows), bool)
    for axis in axes:
        one = dot(axis[:, None], first)
        other = dot(axis[:, None], last)
        possible &= np.minimum(one, other).min(axis=0) <= radius
        possible &= np.maximum(one, other).max(axis=0) >= -radius
    return possible


def nearest_points(corners: Array) -> tuple[Array, Array]:
    """Find the point nearest the origin on each of (3, corners, N) triangles.

    Returns its weights, and the unit direction from there to the origin, both as (3, N).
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
    """Return how far (T, 3, 3) triangles wrap a point: ±1 inside a closed mesh, and 0 outside."""
    a, b, c = unit((corners - point).T).transpose(1, 0, 2)
    angles = np.arctan2(dot(a, cross(b, c)), 1 + dot(a, b) + dot(b, c) + dot(c, a))
    return float(np.nansum(angles) / math.tau)
