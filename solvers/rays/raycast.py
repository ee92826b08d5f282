"""Rays against instances of meshes: bounds first, nearest first, then exact triangles."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np

from ..checks import Array
from ..vectors import batches, dot, frame_around, length, run_starts
from .box_tree import BoxTree, Far
from .instances import Instances
from .mesh import Mesh

_RAY_BATCH = 8192
_TRIANGLE_BATCH = 8192
_SCOUTS = 1024
# Up to this many pairs of a ray and an instance, testing them all is faster than a tree.
_FEW_PAIRS = 1000


_EDGE_SLACK = 1e-8
"""How far outside a triangle still counts, in barycentric weight: an open edge can be aimed at."""

# Relative to the triangle's size squared. A triangle seen thinner than this is rounding noise,
# and the slack of its neighbours covers it.
_EDGE_ON = 1e-14
# Each pair in a row is the edge that lies opposite corner 0, 1 and 2.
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
"""One meeting of a ray and a triangle. Misses have no row."""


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
    """Batches of HIT rows, by ray and then by distance: the nearest, or with `every_hit` all.

    `origins` and the unit `directions` are (N, 3). `max_distance` is one number, or one a ray.
    `backfaces` is one flag, or one an instance.
    """
    count = len(instances.matrices)
    repays_tree = (count - 1) * len(origins) > _FEW_PAIRS
    tree = BoxTree(instances.boxes, len(origins)) if repays_tree else None
    max_distance = np.full(len(origins), max_distance, float)
    two_sided = np.full(count, backfaces, bool)
    ready: dict[int, Mesh] = {}

    def fetch(index: int) -> Mesh:
        ready[index] = instances.mesh(index)
        return ready[index]

    def solve(part: slice, mesh: Callable[[int], Mesh]) -> Array:
        far = max_distance[part].copy()
        found = []
        due = len(origins) // (part.stop - part.start)
        pairs = _bounds_met(instances, tree, origins[part].T, directions[part].T, far)
        for ray, instance, views in pairs:
            reach = partial(far.take, ray)
            candidates = _candidates(instances, mesh, instance, views, reach, due)
            for new in _hits(instances, ray, instance, views, candidates, two_sided):
                if not every_hit:
                    np.minimum.at(far, new["ray"], new["distance"])
                found.append(new)
                # Coincident triangles tie by the million.
                if not every_hit and sum(map(len, found)) > 2 * _RAY_BATCH:
                    found = [_first_of_each_ray(joined(found))]
        hits = joined(found)
        hits = hits.compress(hits["distance"] <= far[hits["ray"]])
        hits = _distinct(instances, hits) if every_hit else _first_of_each_ray(hits)
        hits["ray"] += part.start
        return hits

    def solve_if_ready(part: slice) -> Array | None:
        # Only the calling thread may ask Blender for a mesh.
        with suppress(KeyError):
            return solve(part, ready.__getitem__)

    parts = list(batches(len(origins) if count else 0, _RAY_BATCH))
    if len(parts) < 2 or threads < 2:
        yield from (solve(part, fetch) for part in parts)
        return
    # A few rays from all over find most of the meshes that the rest will need.
    sample = slice(None, None, len(origins) // _SCOUTS)
    scouts = origins[sample].T, directions[sample].T, max_distance[sample]
    for _, instance, _ in _bounds_met(instances, tree, *scouts):
        for index in set(instances.mesh_index[instance].tolist()):
            fetch(index)
    for wave in batches(len(parts), 4 * threads):
        # No thread outlives its wave: Blender supports none that runs on after a call.
        with ThreadPoolExecutor(threads) as pool:
            answers = list(pool.map(solve_if_ready, parts[wave]))
        for part, hits in zip(parts[wave], answers, strict=True):
            yield solve(part, fetch) if hits is None else hits


def joined(batches: Iterable[Array]) -> Array:
    """Batches of HIT rows as one array."""
    hits = list(batches)
    return hits[0] if len(hits) == 1 else np.concatenate([np.empty(0, HIT), *hits], dtype=HIT)


def _bounds_met(
    instances: Instances, tree: BoxTree | None, origins: Array, directions: Array, far: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Batches of (ray, instance, view) where the ray meets the mesh's own box, nearest first."""
    count = len(instances.matrices)
    axes = frame_around(directions)
    if tree:
        near = tree.crossed(origins, directions, 0.0, far.view)
    else:
        near = [np.divmod(np.arange(len(far) * count), count)]
    for ray, instance in near:
        views = instances.views(instance, axes.take(ray, axis=2), origins.take(ray, axis=1))
        entry = instances.entries(instance, views)
        rounds = _nearest_first(ray, entry, far) if count > 1 else [np.flatnonzero(entry <= far)]
        for now in rounds:
            yield ray[now], instance[now], views.take(now, axis=2)


def _first_of_each_ray(hits: Array) -> Array:
    """Ties go to the lowest index, so that the order of the search does not matter."""
    if len(hits) < 2:
        return hits
    hits = _sorted(hits, "ray", "distance", "instance", "triangle")
    return hits.compress(run_starts(hits["ray"]))


def _sorted(hits: Array, *keys: str) -> Array:
    return hits.take(np.lexsort([hits[key] for key in reversed(keys)]))


def _distinct(instances: Instances, hits: Array) -> Array:
    """`hits` in order, with one row for an edge or a vertex that several triangles share."""
    hits = _sorted(hits, "ray", "instance", "distance", "triangle")
    size = length(instances.boxes[1] - instances.boxes[0])[hits["instance"]]
    repeated = ~(run_starts(hits["ray"]) | run_starts(hits["instance"]))
    repeated &= hits["weights"].min(axis=1) <= 100 * _EDGE_SLACK
    repeated[1:] &= np.diff(hits["distance"]) <= 10 * _EDGE_SLACK * size[1:]
    return _sorted(hits[~repeated], "ray", "distance", "instance")


def _nearest_first(ray: Array, entry: Array, far: Array) -> Iterator[Array]:
    """Positions in `ray`, in rounds: each ray's nearest bounds, its next two, its next four...

    The caller shortens `far` as it finds hits, and bounds that begin beyond it are dropped.
    """
    order = np.lexsort((entry, ray))
    ray = ray[order]
    entry = entry[order]
    rank = np.arange(len(ray)) - ray.searchsorted(ray)
    first = 0
    while (waiting := (rank >= first) & (entry <= far[ray])).any():
        yield order[waiting & (rank <= 2 * first)]
        first = 2 * first + 1


def _hits(
    instances: Instances,
    ray: Array,
    instance: Array,
    views: Array,
    candidates: Iterable[Iterable[Array]],
    two_sided: Array,
) -> Iterator[Array]:
    """Batches of HIT rows for pairs of a ray and an instance."""
    for pair, triangle, points in candidates:
        points = np.ascontiguousarray(points.T, float)
        rows = views[:2].take(pair, axis=2, mode="wrap").transpose(1, 0, 2)[:, :, None]
        # A triangle with a broken vertex is simply not hit.
        with np.errstate(invalid="ignore"):
            inside, weights, clockwise = pierce(*(dot(rows, points) + rows[3]))
        pair = pair[inside]
        z = views[2].take(pair, axis=1)
        depths = dot(z, points.take(inside, axis=2)) + z[3]
        distance = dot(weights, depths)

        hits = np.empty(len(pair), HIT)
        hits["ray"] = ray[pair]
        hits["instance"] = instance[pair]
        hits["triangle"] = triangle[inside]
        hits["distance"] = np.maximum(distance, 0)
        hits["weights"] = weights.T
        facing = (clockwise != instances.mirrored[hits["instance"]]) | two_sided[hits["instance"]]
        # A ray that starts on a surface hits it, whichever way the distance was rounded.
        ahead = distance >= -1e-13 * np.abs(depths).max(axis=0)
        yield hits.compress(facing & ahead)


def _candidates(
    instances: Instances,
    mesh_of: Callable[[int], Mesh],
    instance: Array,
    views: Array,
    far: Far,
    batches_due: int,
) -> Iterator[Iterable[Array]]:
    """Batches of (pair, triangle, its points). A thousand small meshes share one."""
    pool = []
    size = 0
    for index, pairs in instances.by_mesh(instance):
        mesh = mesh_of(index)
        own_views = views.take(pairs, axis=2)
        for pair, triangle in mesh.candidates(own_views, lambda p=pairs: far()[p], batches_due):
            for part in batches(len(pair), _TRIANGLE_BATCH):
                points = mesh.positions.take(mesh.vertices_of(triangle[part]), axis=0)
                pool.append((pairs[pair[part]], triangle[part], points))
                size += len(points)
                if size >= _TRIANGLE_BATCH // 2:
                    yield map(np.concatenate, zip(*pool, strict=True))
                    pool = []
                    size = 0
    if pool:
        yield map(np.concatenate, zip(*pool, strict=True))


def pierce(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Which triangles cover the point (0, 0), given their corners' x and y, each of shape (3, N).

    Returns their indices, their barycentric weights (3, M), and whether each winds clockwise,
    which is how a front face looks to a ray that runs along +Z.

    Two triangles compute the same products for the edge that they share, and so disagree about
    its sign exactly: no ray slips between them.
    """
    x = x.take(_EDGE_ENDS, axis=0)
    y = y.take(_EDGE_ENDS, axis=0)
    areas = x[:3] * y[1:] - y[:3] * x[1:]
    total = areas[0] + areas[1] + areas[2]
    (covered,) = (np.minimum.reduce(areas * total) >= -_EDGE_SLACK * total * total).nonzero()
    x = x.take(covered, axis=1)
    y = y.take(covered, axis=1)
    covered = covered[np.abs(total[covered]) > _EDGE_ON * np.maximum.reduce(x * x + y * y)]
    total = total[covered]
    return covered, areas.take(covered, axis=1) / total, total < 0
