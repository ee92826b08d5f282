"""Rays against instances of meshes: bounds first, nearest first, then exact triangles."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .box_tree import BoxTree, Reach
from .checks import Array
from .mesh import Mesh
from .triangles import EDGE_SLACK, pierce
from .vectors import batches, cross, dot, frame_around, length, unit

_RAY_BATCH = 8192
_TRIANGLE_BATCH = 8192
_FEW_INSTANCES = 8


@dataclass(frozen=True, eq=False)
class Instances:
    """Meshes placed in the world. A mesh is asked for only once a ray meets its bounds."""

    matrices: Array
    """(I, 4, 4)"""
    mesh_index: Array
    """(I,)"""
    bounds: Array
    """(M, 2, 3) the low and the high corner of each mesh, in its own space."""
    mesh: Callable[[int], Mesh]

    @cached_property
    def boxes(self) -> Array:
        """(2, 3, I) bounds in the world."""
        low, high = self.bounds[self.mesh_index].transpose(1, 2, 0)
        columns = self.matrices[:, :3].T
        centre = dot(columns, (low + high) / 2) + columns[3]
        reach = dot(np.abs(columns), (high - low) / 2)
        return np.array([centre - reach, centre + reach])

    @cached_property
    def _cofactors(self) -> Array:
        """(3 columns, 3, I) to turn normals by. Unlike the inverse, they exist at zero scale."""
        columns = self.matrices[:, :3, :3].transpose(1, 2, 0).take([1, 2, 0, 1], axis=1)
        return cross(columns[:, :3], columns[:, 1:]).transpose(1, 0, 2)

    @cached_property
    def mirrored(self) -> Array:
        """(I,) Blender reverses a mirrored object's winding, so its fronts stay outside."""
        x, y, z = self._cofactors[0] * self.matrices[:, :3, 0].T
        return x + y + z < -1e-6 * (np.abs(x) + np.abs(y) + np.abs(z))

    def by_mesh(self, instance: Array) -> Iterator[tuple[int, Array]]:
        """Each mesh among `instance`, with the positions in `instance` that use it."""
        if len(self.bounds) == 1 and len(instance):
            yield 0, np.arange(len(instance))
            return
        meshes = self.mesh_index[instance]
        order = meshes.argsort(kind="stable")
        meshes = meshes[order]
        starts = _run_starts(meshes).nonzero()[0].tolist()
        for start, stop in zip(starts, [*starts[1:], len(order)], strict=False):
            yield int(meshes[start]), order[start:stop]

    def to_world(self, instance: Array, points: Array) -> Array:
        """`points`, of shape (N, K, 3), each moved by the matrix of its instance."""
        columns = self.matrices[instance, :3].T[:, :, None]
        return (dot(columns, points.T) + columns[3]).T

    def turn_normals(self, instance: Array, normals: Array) -> Array:
        """(N, 3) normals, from the mesh's space into the world."""
        turned = unit(dot(self._cofactors.take(instance, axis=2), normals.T))
        return (turned * (1 - 2 * self.mirrored[instance])).T


HIT = np.dtype(
    [
        ("ray", np.intp),
        ("instance", np.intp),
        ("triangle", np.intp),
        ("distance", float),
        ("weights", float, 3),
    ]
)
"""One meeting of a ray and a triangle. Misses have no record."""


def cast(
    instances: Instances,
    origins: Array,
    directions: Array,
    max_distance: Array | float = np.inf,
    *,
    backfaces: bool,
    every_hit: bool = False,
) -> Iterator[Array]:
    """Batches of HIT records, by ray and then by distance: the nearest, or with `every_hit` all.

    `origins` and the unit `directions` are (N, 3). `max_distance` is one number, or one a ray.
    """
    count = len(instances.matrices)
    tree = BoxTree(instances.boxes, len(origins)) if count > _FEW_INSTANCES else None
    max_distance = np.full(len(origins), max_distance, float)
    batches_due = -(-len(origins) // _RAY_BATCH)
    for part in batches(len(origins) if count else 0, _RAY_BATCH):
        origin, direction = origins[part].T.copy(), directions[part].T.copy()
        axes, far = frame_around(direction), max_distance[part].copy()
        found = []
        for pairs in _bounds_met(instances, tree, origin, direction, max_distance[part]):
            for ray, instance in _nearest_first(*pairs, far) if count > 1 else [pairs[:2]]:
                rays = axes.take(ray, axis=2), origin.take(ray, axis=1)
                views = _views(*rays, instances.matrices.take(instance, axis=0))
                reach = partial(far.take, ray)
                candidates = _candidates(instances, instance, views, reach, batches_due)
                for new in _hits(instances, ray, instance, views, _pooled(candidates), backfaces):
                    if not every_hit:
                        np.minimum.at(far, new["ray"], new["distance"])
                    found.append(new.compress(new["distance"] <= far[new["ray"]]))
        hits = (
            _distinct(instances, joined(found)) if every_hit else first_of_each_ray(joined(found))
        )
        hits["ray"] += part.start
        yield hits


def joined(batches: Iterable[Array]) -> Array:
    """Batches of HIT records as one array."""
    hits = list(batches)
    return hits[0] if len(hits) == 1 else np.concatenate([np.empty(0, HIT), *hits], dtype=HIT)


def _bounds_met(
    instances: Instances, tree: BoxTree | None, origin: Array, direction: Array, far: Array
) -> Iterable[tuple[Array, Array, Array]]:
    """Batches of (ray, instance, entry distance). A few instances do not repay a tree."""
    if tree:
        return tree.crossed(origin, direction, 0.0, far.view)
    offsets = instances.boxes[..., None] - origin[:, None]
    padding = 1e-7 * np.abs(offsets).max(axis=(0, 1))
    offsets[0] -= padding
    offsets[1] += padding
    low, high = offsets / np.where(direction == 0, 1e-200, direction)[:, None]
    entry = np.maximum.reduce(np.minimum(low, high), initial=0)
    instance, ray = (entry <= np.minimum(np.minimum.reduce(np.maximum(low, high)), far)).nonzero()
    return [(ray, instance, entry[instance, ray])]


def first_of_each_ray(hits: Array) -> Array:
    """Ties go to the lowest index, so that the order of the search does not matter."""
    if len(hits) < 2:
        return hits
    hits = _sorted(hits, "ray", "distance", "instance", "triangle")
    return hits.compress(_run_starts(hits["ray"]))


def _sorted(hits: Array, *keys: str) -> Array:
    return hits.take(np.lexsort([hits[key] for key in reversed(keys)]))


def _run_starts(values: Array) -> Array:
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def _distinct(instances: Instances, hits: Array) -> Array:
    """`hits` in order, with one record for an edge or a vertex that several triangles share."""
    hits = _sorted(hits, "ray", "instance", "distance", "triangle")
    size = length(instances.boxes[1] - instances.boxes[0])[hits["instance"]]
    repeated = ~(_run_starts(hits["ray"]) | _run_starts(hits["instance"]))
    repeated &= hits["weights"].min(axis=1) <= 100 * EDGE_SLACK
    repeated[1:] &= np.diff(hits["distance"]) <= 10 * EDGE_SLACK * size[1:]
    return _sorted(hits[~repeated], "ray", "distance", "instance")


def _nearest_first(
    ray: Array, instance: Array, entry: Array, far: Array
) -> Iterator[tuple[Array, Array]]:
    """The pairs in rounds: each ray's nearest bounds, then its next two, its next four...

    The caller shortens `far` as it finds hits, and bounds that begin beyond it are dropped.
    """
    order = np.lexsort((entry, ray))
    ray, instance, entry = ray[order], instance[order], entry[order]
    rank = np.arange(len(ray)) - ray.searchsorted(ray)
    first = 0
    while (waiting := (rank >= first) & (entry <= far[ray])).any():
        now = waiting & (rank <= 2 * first)
        if now.any():
            yield ray[now], instance[now]
        first = 2 * first + 1


def _views(axes: Array, origins: Array, matrices: Array) -> Array:
    """(3, 4, N) matrices from each instance's space into its ray's."""
    rows = matrices[:, :3].transpose(1, 2, 0).copy()
    # Subtracting first keeps full precision for a ray and an object that are both 10 km out.
    rows[:, 3] -= origins
    return dot(axes.transpose(1, 0, 2)[:, :, None], rows)


def _hits(
    instances: Instances,
    ray: Array,
    instance: Array,
    views: Array,
    candidates: Iterable[Iterable[Array]],
    backfaces: bool,
) -> Iterator[Array]:
    """Batches of HIT records for pairs of a ray and an instance."""
    for pair, triangle, points in candidates:
        points = np.ascontiguousarray(points.T, float)
        rows = views[:2].take(pair, axis=2, mode="wrap").transpose(1, 0, 2)[:, :, None]
        inside, weights, clockwise = pierce(*(dot(rows, points) + rows[3]))
        pair = pair[inside]
        z = views[2].take(pair, axis=1)
        depths = dot(z, points.take(inside, axis=2)) + z[3]
        distance = dot(weights, depths)

        hits = np.empty(len(pair), HIT)
        hits["ray"], hits["instance"], hits["triangle"] = (
            ray[pair],
            instance[pair],
            triangle[inside],
        )
        hits["distance"], hits["weights"] = np.maximum(distance, 0), weights.T
        facing = (clockwise != instances.mirrored[hits["instance"]]) | backfaces
        # A ray that starts on a surface hits it, whichever way the distance was rounded.
        ahead = distance >= -1e-13 * np.abs(depths).max(axis=0)
        yield hits.compress(facing & ahead)


_Candidates = tuple[Array, Array, Array]


def _candidates(
    instances: Instances, instance: Array, views: Array, far: Reach, batches_due: int
) -> Iterator[_Candidates]:
    for index, pairs in instances.by_mesh(instance):
        mesh, reach = instances.mesh(index), lambda pairs=pairs: far()[pairs]
        for pair, triangle in mesh.candidates(views.take(pairs, axis=2), reach, batches_due):
            for part in batches(len(pair), _TRIANGLE_BATCH):
                yield pairs[pair[part]], triangle[part], mesh.points_of(triangle[part])


def _pooled(small_batches: Iterable[_Candidates]) -> Iterator[Iterable[Array]]:
    """Joins batches, so that a thousand small meshes share the overhead of one test."""
    pool, size = [], 0
    for batch in small_batches:
        pool.append(batch)
        size += len(batch[0])
        if size >= _TRIANGLE_BATCH // 2:
            yield map(np.concatenate, zip(*pool, strict=True))
            pool, size = [], 0
    if size:
        yield map(np.concatenate, zip(*pool, strict=True))
