"""The first touch of many spheres on many obstacles, each over its own step of time, in one batch.

Only picking the triangles near a move is done step by step. The exact tests run on all at once.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..checks import Array
from ..matrices import invert_matrices
from ..orientation import orient_to_triangles, to_quaternions
from ..vectors import length, mark_run_starts, split_into_batches, transform_each, unit
from ..volumes.solids import combine_solids
from .boxes import Moves
from .convex import find_first_touch
from .obstacles import MeshObstacle, Obstacle, VolumeObstacle
from .triangles import touch_triangles

_TRIANGLES_AT_ONCE = 32_768
_CLUSTERS_AT_ONCE = 2048

CONTACT = np.dtype(
    [
        ("move", np.intp),
        ("fraction", float),
        ("vertices", np.intp, 3),
        ("weights", float, 3),
        ("normal", float, 3),
        ("local", float, 3),
        ("before", float, (3, 3)),
        ("after", float, (3, 3)),
    ]
)
"""A move touches an obstacle, `fraction` of the way through its step.

The spot has these `weights` on a triangle, whose corners in the world are `before` and `after` at
the ends of the step. On a mesh the triangle has these `vertices`. On a volume the spot is `local`.
The `normal` points from the spot to the sphere's centre.
"""


class Encounter(NamedTuple):
    """Some moves, and one obstacle at both ends of their step. A still one is given twice."""

    rows: Array
    before: Obstacle
    after: Obstacle


def find_contacts(encounters: Sequence[Encounter], moves: Moves) -> Array:
    """Return a CONTACT row for each move that touches its obstacle. A move has one encounter."""
    with_volumes = [each for each in encounters if isinstance(each.after, VolumeObstacle)]
    with_meshes = [each for each in encounters if isinstance(each.after, MeshObstacle)]
    contacts = [_touch_batch(batch, moves) for batch in _gather_triangles(with_meshes, moves)]
    if with_volumes:
        contacts.append(_touch_volumes(with_volumes, moves))
    if len(contacts) == 1:
        return contacts[0]
    joined = np.concatenate([np.empty(0, CONTACT), *contacts])
    return joined[pick_earliest(joined["move"], joined["fraction"])]


def pick_earliest(keys: Array, times: Array) -> Array:
    """Return, for each distinct key in rising order, the row that has its least time."""
    order = np.lexsort((times, keys))
    return order[mark_run_starts(keys[order])]


def place_on_triangles(corners: Array, weights: Array) -> Array:
    """Return the (N, 3) points that have these weights on (N, 3 corners, 3) triangles."""
    return np.einsum("nk,nkc->nc", weights, corners)


class Spots(NamedTuple):
    """The struck spots of some contacts, at the moment of the touch. Each array has N rows."""

    points: Array
    rotations: Array
    """Of their triangles."""
    travels: Array
    """How far each moves in the whole step."""
    local_points: Array
    local_normals: Array
    """In the obstacle's own space."""


def describe_spots(contacts: Array, before: Array, after: Array) -> Spots:
    """Work out the spots from the (N, 4, 4) matrices of their obstacles at the step's ends."""
    shares = contacts["fraction"][:, None]
    starts = place_on_triangles(contacts["before"], contacts["weights"])
    ends = place_on_triangles(contacts["after"], contacts["weights"])
    triangles = contacts["before"] + (contacts["after"] - contacts["before"]) * shares[..., None]
    inverse_before, inverse_after = invert_matrices(before), invert_matrices(after)
    local_starts = transform_each(inverse_before, starts)
    local_ends = transform_each(inverse_after, ends)
    return Spots(
        starts + (ends - starts) * shares,
        to_quaternions(orient_to_triangles(triangles)),
        ends - starts,
        local_starts + (local_ends - local_starts) * shares,
        unit(np.einsum("nij,nj->in", inverse_after[:, :3, :3], contacts["normal"])).T,
    )


class _Triangles(NamedTuple):
    """Triangles to test, each against one move. The last axis of every array counts them."""

    rows: Array
    vertices: Array
    before: Array
    after: Array


def _gather_triangles(encounters: Sequence[Any], moves: Moves) -> Iterator[_Triangles]:
    """Yield the triangles of the clusters that the moves pass through, in bounded batches."""
    waiting: list[_Triangles] = []
    count = 0
    for rows, before, after in encounters:
        clusters, boxes = after.sweep_clusters(before)
        for near_rows, near_clusters in boxes.find_met_boxes(moves.pick(rows)):
            for batch in split_into_batches(len(near_rows), _CLUSTERS_AT_ONCE):
                members = clusters.members[near_clusters[batch]]
                vertices = clusters.triangles.take(members.ravel(), axis=0).T
                last = after.place_vertices(vertices)
                first = last if before is after else before.place_vertices(vertices)
                tested_rows = rows[near_rows[batch]].repeat(members.shape[1])
                waiting.append(_Triangles(tested_rows, vertices, first, last))
                count += members.size
                if count >= _TRIANGLES_AT_ONCE:
                    yield _join(waiting)
                    waiting = []
                    count = 0
    if waiting:
        yield _join(waiting)


def _join(batches_of_triangles: list[_Triangles]) -> _Triangles:
    columns = zip(*batches_of_triangles, strict=True)
    return _Triangles(*[np.concatenate(arrays, axis=-1) for arrays in columns])


def _touch_batch(triangles: _Triangles, moves: Moves) -> Array:
    # A vertex may be infinite.
    with np.errstate(invalid="ignore"):
        touches = touch_triangles(triangles.before, triangles.after, moves, triangles.rows)
    firsts = pick_earliest(triangles.rows[touches.columns], touches.fractions)
    columns = touches.columns[firsts]
    contacts = np.zeros(len(firsts), CONTACT)
    contacts["move"] = triangles.rows[columns]
    contacts["fraction"] = touches.fractions[firsts]
    contacts["weights"] = touches.weights[firsts]
    contacts["normal"] = touches.normals[firsts]
    contacts["vertices"] = triangles.vertices[:, columns].T
    contacts["before"] = triangles.before[..., columns].T
    contacts["after"] = triangles.after[..., columns].T
    return contacts


class _Volumes:
    """A volume for each move, at one end of that move's step."""

    def __init__(self, volumes: Sequence[VolumeObstacle], picks: Array) -> None:
        self.matrices = np.array([volume.matrix for volume in volumes])[picks]
        self.axes = np.array([volume.axes for volume in volumes])[picks]
        self.half_sizes = np.array([volume.half_sizes for volume in volumes])[picks].T
        self.limits = np.array([(volume.ground, volume.top) for volume in volumes])[picks]
        self.solids = [volumes[pick].solid for pick in picks.tolist()]
        self.solid = combine_solids(self.solids)

    def to_own_axes(self, points: Array) -> Array:
        """Return (N, 3) points as columns along the volumes' axes, in world units."""
        return np.einsum("ni,nij->jn", points - self.matrices[:, :3, 3], self.axes)

    def place_spots(self, local: Array) -> Array:
        spots = transform_each(self.matrices, local)
        return np.stack([spots, spots + self.axes[..., 0], spots + self.axes[..., 1]], axis=1)


def _touch_volumes(encounters: Sequence[Any], moves: Moves) -> Array:
    rows = np.concatenate([each.rows for each in encounters])
    picks = np.arange(len(encounters)).repeat([len(each.rows) for each in encounters])
    earlier = [each.before for each in encounters]
    later = [each.after for each in encounters]

    def cross(columns: Array, spans: Array, from_inside: bool) -> tuple[Array, Array]:
        """Return contacts that number `columns`, and whether the volume is there at each."""
        before = _Volumes(earlier, picks[columns])
        after = _Volumes(later, picks[columns])
        picked = moves.pick(rows[columns])._replace(spans=spans)
        contacts = _cross_volumes(before, after, picked, from_inside)
        ground, top = after.limits[contacts["move"]].T
        is_there = (contacts["after"][:, 0, 2] >= ground) & (contacts["local"][:, 2] <= top)
        contacts["move"] = columns[contacts["move"]]
        return contacts, is_there

    near = _are_near_surface(_Volumes(earlier, picks), _Volumes(later, picks), moves.pick(rows))
    if not near.any():
        return np.empty(0, CONTACT)
    contacts, is_there = cross(np.flatnonzero(near), moves.spans[rows[near]], from_inside=False)
    if not is_there.all():
        # One that comes in where nothing is seen can still leave where something is.
        unseen = contacts[~is_there]
        spans = moves.spans[rows[unseen["move"]]]
        spans[:, 0] = unseen["fraction"] + 1e-6
        exits, is_exit_there = cross(unseen["move"], spans, from_inside=True)
        contacts = np.concatenate([contacts[is_there], exits[is_exit_there]])
    contacts["move"] = rows[contacts["move"]]
    return contacts


def _are_near_surface(before: _Volumes, after: _Volumes, moves: Moves) -> Array:
    starts = before.to_own_axes(moves.starts)
    ends = after.to_own_axes(moves.ends)
    gaps = np.abs(after.solid.measure_nearest(ends, after.half_sizes)[0])
    growth = np.abs(gaps - np.abs(before.solid.measure_nearest(ends, before.half_sizes)[0]))
    return gaps - moves.radii <= 1.1 * (length(ends - starts) + 2 * growth)


def _cross_volumes(before: _Volumes, after: _Volumes, moves: Moves, from_inside: bool) -> Array:
    starts = before.to_own_axes(moves.starts)
    steps = after.to_own_axes(moves.ends) - starts
    growth = after.half_sizes - before.half_sizes
    changes_shape = before.solids != after.solids

    def find_nearest(fractions: Array) -> tuple[Array, Array]:
        """Return the signed distances and the outward normals at (K, N) fractions, flattened."""
        points = (starts[:, None] + steps[:, None] * fractions).reshape(3, -1)
        sizes = (before.half_sizes[:, None] + growth[:, None] * fractions).reshape(3, -1)
        distances, normals = after.solid.measure_nearest(points, sizes)
        if not changes_shape:
            return distances, normals
        old_distances, old_normals = before.solid.measure_nearest(points, sizes)
        shares = fractions.ravel()
        distances = old_distances + (distances - old_distances) * shares
        return distances, unit(old_normals + (normals - old_normals) * shares)

    fractions, sides = find_first_touch(
        lambda at: find_nearest(at)[0].reshape(at.shape), moves.radii, moves.spans, from_inside
    )
    touched = np.isfinite(fractions)
    fractions = np.where(touched, fractions, 0)
    distances, outward = find_nearest(fractions[None])
    on_surface = starts + steps * fractions - outward * distances
    axes = before.axes + (after.axes - before.axes) * fractions[:, None, None]
    contacts = np.zeros(len(fractions), CONTACT)
    contacts["move"] = np.arange(len(fractions))
    contacts["fraction"] = fractions
    contacts["local"] = (on_surface / (before.half_sizes + growth * fractions)).T
    contacts["weights"] = (1, 0, 0)
    contacts["normal"] = unit(np.einsum("nij,jn->in", axes, outward) * sides).T
    contacts["before"] = before.place_spots(contacts["local"])
    contacts["after"] = after.place_spots(contacts["local"])
    return contacts[touched]
