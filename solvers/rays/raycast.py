"""Cast rays against instances of meshes: bounds first, nearest first, then exact triangles.

Arrays named `ray`, `instance` and `triangle` hold indices. A pair is one ray and one instance whose
bounds it meets. The pair's view is the 3x4 matrix that takes the mesh's points into the ray's
space, where the ray runs from the origin along +Z.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import build_axes_around, dot, length, mark_run_starts, split_into_batches
from .box_tree import BoxTree
from .instances import Instances
from .mesh import Mesh

_RAY_BATCH = 8192
_TRIANGLE_BATCH = 8192
_SCOUT_COUNT = 1024
# Up to this many pairs of a ray and an instance, testing them all is faster than a tree.
_FEW_PAIRS = 1000

_EDGE_SLACK = 1e-8
"""How far outside a triangle still counts, in barycentric weight: an open edge can be aimed at."""

# Relative to the triangle's size squared. A triangle seen thinner than this is rounding noise,
# and the slack of its neighbours covers it.
_EDGE_ON = 1e-14
# Each two in a row are the edge that lies opposite corner 0, 1 and 2.
_EDGE_ENDS = np.array([1, 2, 0, 1])

HIT = np.dtype(
    [
        ("ray", np.intp),
        ("instance", np.intp),
        ("triangle", np.intp),
        ("distance", float),
        ("weights", float, 3),
    ]
)
"""One meeting of a ray and a triangle, with its barycentric weights. Misses have no row."""


class _Pairs(NamedTuple):
    """N pairs of a ray and an instance."""

    ray: Array
    instance: Array
    views: Array
    """(3, 4, N)"""


class _Candidates(NamedTuple):
    """N triangles, each to be tested against the ray of one pair."""

    pair: Array
    triangle: Array
    corners: Array
    """(N, 3 corners, 3) in the mesh's space."""


def cast(
    instances: Instances,
    origins: Array,
    directions: Array,
    max_distance: Array | float = np.inf,
    *,
    backfaces: bool | list[bool],
    every_hit: bool = False,
    threads: int = 1,
) -> Iterator[Array]:
    """Yield batches of HIT rows, by ray and then by distance: the nearest, or with `every_hit` all.

    `origins` and the unit `directions` are (N, 3). `max_distance` is one number, or one a ray.
    `backfaces` is one flag, or one an instance.
    """
    instance_count = len(instances.matrices)
    repays_tree = (instance_count - 1) * len(origins) > _FEW_PAIRS
    tree = BoxTree(instances.boxes, len(origins)) if repays_tree else None
    max_distances = np.full(len(origins), max_distance, float)
    is_two_sided = np.full(instance_count, backfaces, bool)
    fetched_meshes: dict[int, Mesh] = {}

    def fetch_mesh(index: int) -> Mesh:
        fetched_meshes[index] = instances.mesh(index)
        return fetched_meshes[index]

    def cast_batch(batch: slice, get_mesh: Callable[[int], Mesh]) -> Array:
        # Each hit shortens its ray, which spares the search of all that lies behind it.
        far = max_distances[batch].copy()
        batch_count = len(origins) // (batch.stop - batch.start)
        hit_batches = []
        for pairs in _find_pairs(instances, tree, origins[batch].T, directions[batch].T, far):
            for candidates in _gather_candidates(instances, get_mesh, pairs, far, batch_count):
                new_hits = _test_candidates(instances, pairs, candidates, is_two_sided)
                hit_batches.append(new_hits)
                if every_hit:
                    continue
                np.minimum.at(far, new_hits["ray"], new_hits["distance"])
                # Coincident triangles tie by the million.
                if sum(map(len, hit_batches)) > 2 * _RAY_BATCH:
                    hit_batches = [_keep_nearest(join_hits(hit_batches))]
        hits = join_hits(hit_batches)
        hits = hits.compress(hits["distance"] <= far[hits["ray"]])
        hits = _drop_duplicates(instances, hits) if every_hit else _keep_nearest(hits)
        hits["ray"] += batch.start
        return hits

    def cast_batch_in_thread(batch: slice) -> Array | None:
        # Only the calling thread may ask Blender for a mesh, so a batch that needs one gives up.
        with suppress(KeyError):
            return cast_batch(batch, fetched_meshes.__getitem__)

    ray_batches = list(split_into_batches(len(origins) if instance_count else 0, _RAY_BATCH))
    if len(ray_batches) < 2 or threads < 2:
        for batch in ray_batches:
            yield cast_batch(batch, fetch_mesh)
        return

    # A few rays from all over find most of the meshes that the rest will need.
    scouts = slice(None, None, len(origins) // _SCOUT_COUNT)
    scout_rays = origins[scouts].T, directions[scouts].T, max_distances[scouts]
    for pairs in _find_pairs(instances, tree, *scout_rays):
        for index in set(instances.mesh_index[pairs.instance].tolist()):
            fetch_mesh(index)
    for wave in split_into_batches(len(ray_batches), 4 * threads):
        # No thread outlives its wave: Blender supports none that runs on after a call.
        with ThreadPoolExecutor(threads) as pool:
            results = list(pool.map(cast_batch_in_thread, ray_batches[wave]))
        for batch, hits in zip(ray_batches[wave], results, strict=True):
            yield cast_batch(batch, fetch_mesh) if hits is None else hits


def join_hits(hit_batches: Iterable[Array]) -> Array:
    """Return batches of HIT rows as one array."""
    hits = list(hit_batches)
    return hits[0] if len(hits) == 1 else np.concatenate([np.empty(0, HIT), *hits], dtype=HIT)


def pierce(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Find the triangles that cover the point (0, 0), from their corners' x and y, each (3, N).

    Return their indices, their barycentric weights (3, M), and whether each winds clockwise,
    which is how a front face looks to a ray that runs along +Z.

    Two triangles compute the same products for the edge that they share, and so disagree about
    its sign exactly: no ray slips between them.
    """
    x = x.take(_EDGE_ENDS, axis=0)
    y = y.take(_EDGE_ENDS, axis=0)
    # Twice the signed area between the point and each edge. Inside, all three have one sign.
    areas = x[:3] * y[1:] - y[:3] * x[1:]
    total = areas[0] + areas[1] + areas[2]
    (covering,) = (np.minimum.reduce(areas * total) >= -_EDGE_SLACK * total * total).nonzero()
    x = x.take(covering, axis=1)
    y = y.take(covering, axis=1)
    covering = covering[np.abs(total[covering]) > _EDGE_ON * np.maximum.reduce(x * x + y * y)]
    total = total[covering]
    return covering, areas.take(covering, axis=1) / total, total < 0


def _find_pairs(
    instances: Instances, tree: BoxTree | None, origins: Array, directions: Array, far: Array
) -> Iterator[_Pairs]:
    """Yield batches of the pairs whose ray meets the mesh's own box, nearest first.

    `origins` and `directions` are (3, N). The caller may shorten the (N,) `far` between batches.
    """
    instance_count = len(instances.matrices)
    axes = build_axes_around(directions)
    if tree:
        rough_pairs = tree.crossed(origins, directions, 0.0, lambda: far)
    else:
        rough_pairs = [np.divmod(np.arange(len(far) * instance_count), instance_count)]
    for ray, instance in rough_pairs:
        views = instances.build_views(instance, axes.take(ray, axis=2), origins.take(ray, axis=1))
        entry = instances.measure_entries(instance, views)
        if instance_count > 1:
            rounds = _split_nearest_first(ray, entry, far)
        else:
            rounds = [np.flatnonzero(entry <= far)]
        for chosen in rounds:
            yield _Pairs(ray[chosen], instance[chosen], views.take(chosen, axis=2))


def _split_nearest_first(ray: Array, entry: Array, far: Array) -> Iterator[Array]:
    """Yield indices of pairs in rounds: each ray's nearest bounds, its next two, its next four...

    The caller shortens `far` as it finds hits, and bounds that begin beyond it are dropped.
    """
    order = np.lexsort((entry, ray))
    ray = ray[order]
    entry = entry[order]
    rank = np.arange(len(ray)) - ray.searchsorted(ray)
    first_rank = 0
    while True:
        is_waiting = (rank >= first_rank) & (entry <= far[ray])
        if not is_waiting.any():
            return
        yield order[is_waiting & (rank <= 2 * first_rank)]
        first_rank = 2 * first_rank + 1


def _gather_candidates(
    instances: Instances,
    get_mesh: Callable[[int], Mesh],
    pairs: _Pairs,
    far: Array,
    expected_calls: int,
) -> Iterator[_Candidates]:
    """Yield batches of the triangles that `pairs` could hit. A thousand small meshes share one."""
    pending = []
    pending_count = 0
    for mesh_index, mesh_pairs in instances.group_by_mesh(pairs.instance):
        mesh = get_mesh(mesh_index)
        views = pairs.views.take(mesh_pairs, axis=2)
        get_far = partial(far.take, pairs.ray[mesh_pairs])
        for view, triangle in mesh.find_candidates(views, get_far, expected_calls):
            for batch in split_into_batches(len(view), _TRIANGLE_BATCH):
                corners = mesh.positions.take(mesh.get_triangle_vertices(triangle[batch]), axis=0)
                pending.append((mesh_pairs[view[batch]], triangle[batch], corners))
                pending_count += len(corners)
                if pending_count >= _TRIANGLE_BATCH // 2:
                    yield _join_candidates(pending)
                    pending = []
                    pending_count = 0
    if pending:
        yield _join_candidates(pending)


def _join_candidates(pieces: list[tuple[Array, Array, Array]]) -> _Candidates:
    pair, triangle, corners = zip(*pieces, strict=True)
    return _Candidates(np.concatenate(pair), np.concatenate(triangle), np.concatenate(corners))


def _test_candidates(
    instances: Instances, pairs: _Pairs, candidates: _Candidates, is_two_sided: Array
) -> Array:
    """Return a HIT row for each of the `candidates` that its ray does hit."""
    corners = np.ascontiguousarray(candidates.corners.T, float)
    xy_rows = pairs.views[:2].take(candidates.pair, axis=2, mode="wrap")
    xy_rows = xy_rows.transpose(1, 0, 2)[:, :, None]
    # A triangle with a broken vertex is simply not hit.
    with np.errstate(invalid="ignore"):
        x, y = dot(xy_rows, corners) + xy_rows[3]
        pierced, weights, is_clockwise = pierce(x, y)
    pair = candidates.pair[pierced]
    z_row = pairs.views[2].take(pair, axis=1)
    depths = dot(z_row, corners.take(pierced, axis=2)) + z_row[3]
    distances = dot(weights, depths)

    instance = pairs.instance[pair]
    hits = np.empty(len(pair), HIT)
    hits["ray"] = pairs.ray[pair]
    hits["instance"] = instance
    hits["triangle"] = candidates.triangle[pierced]
    hits["distance"] = np.maximum(distances, 0)
    hits["weights"] = weights.T
    is_front = is_clockwise != instances.is_mirrored[instance]
    # A ray that starts on a surface hits it, whichever way the distance was rounded.
    is_ahead = distances >= -1e-13 * np.abs(depths).max(axis=0)
    return hits.compress((is_front | is_two_sided[instance]) & is_ahead)


def _keep_nearest(hits: Array) -> Array:
    """Return the nearest hit of each ray."""
    if len(hits) < 2:
        return hits
    # Ties go to the lowest index, so that the order of the search does not matter.
    hits = _sort_hits(hits, "ray", "distance", "instance", "triangle")
    return hits.compress(mark_run_starts(hits["ray"]))


def _drop_duplicates(instances: Instances, hits: Array) -> Array:
    """Return `hits` in order, with one row for an edge or a vertex that several triangles share."""
    hits = _sort_hits(hits, "ray", "instance", "distance", "triangle")
    sizes = length(instances.boxes[1] - instances.boxes[0])[hits["instance"]]
    is_duplicate = ~(mark_run_starts(hits["ray"]) | mark_run_starts(hits["instance"]))
    is_duplicate &= hits["weights"].min(axis=1) <= 100 * _EDGE_SLACK
    is_duplicate[1:] &= np.diff(hits["distance"]) <= 10 * _EDGE_SLACK * sizes[1:]
    return _sort_hits(hits[~is_duplicate], "ray", "distance", "instance")


def _sort_hits(hits: Array, *fields: str) -> Array:
    """Return `hits` sorted by the first of `fields`, then by the next, and so on."""
    return hits.take(np.lexsort([hits[field] for field in reversed(fields)]))
