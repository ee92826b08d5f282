"""Raycasts against the scene, and what is found at each hit."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import bpy
import numpy as np
from bpy.types import Material
from numpy.typing import ArrayLike

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, as_point_pairs, require_number
from ...solvers.rays.raycast import cast, joined
from ...solvers.vectors import cross, dot, unit
from ..common.arrays import read_property
from ..common.lookup import Objects
from ..common.visibility import gather_meshes
from .meshes import Snapshot, read_material_indices


@dataclass(frozen=True)
class RayHits:
    """Arrays of one length, in world space. A miss has NaN, -1 or None, and distance inf."""

    ray: Array
    """Which ray the row answers."""
    hit: Array
    location: Array
    normal: Array
    """The triangle's front normal, even when it was hit from behind."""
    distance: Array
    object: Array
    """The object whose mesh was hit."""
    instancer: Array
    """The object that puts that mesh in the scene; `object` itself unless it is an instance."""
    matrix: Array
    """(N, 4, 4) the world matrix of the instance."""
    face: Array
    """A face of the evaluated mesh."""
    vertices: Array
    barycentric: Array
    """(N, 3) the weights of the triangle's three `vertices` at the hit."""
    material: Array
    material_index: Array
    uv: Array
    """(N, 2) in the active UV map; NaN without one."""


_MOST_THREADS = 8
"""More only wait for one another, and each holds a batch in memory."""
_MISS = {
    "hit": False,
    "location": [np.nan] * 3,
    "normal": [np.nan] * 3,
    "distance": np.inf,
    "object": None,
    "instancer": None,
    "matrix": [[np.nan] * 4] * 4,
    "face": -1,
    "vertices": [-1] * 3,
    "barycentric": [np.nan] * 3,
    "material": None,
    "material_index": -1,
    "uv": [np.nan] * 2,
}


def raycast(
    origins: ArrayLike,
    directions: ArrayLike,
    *,
    objects: Objects | None = None,
    max_distance: float = math.inf,
    backfaces: bool = False,
    smooth: bool = False,
) -> RayHits:
    """Each ray's first hit on the evaluated triangles of `objects`, or of all that is visible.

    An armature stands for its meshes. `smooth` gives the shading normal instead of the face's.
    """
    return _raycast(origins, directions, objects, max_distance, backfaces, smooth, False)


def raycast_all(
    origins: ArrayLike,
    directions: ArrayLike,
    *,
    objects: Objects | None = None,
    max_distance: float = math.inf,
    backfaces: bool = False,
    smooth: bool = False,
) -> RayHits:
    """Like `raycast`, with a row for every hit: ordered by `ray`, then by distance."""
    return _raycast(origins, directions, objects, max_distance, backfaces, smooth, True)


def _raycast(
    origins: ArrayLike,
    directions: ArrayLike,
    objects: Objects | None,
    max_distance: float,
    backfaces: bool,
    smooth: bool,
    every_hit: bool,
) -> RayHits:
    origins, directions = as_point_pairs(origins=origins, directions=directions)
    if not (aimed := directions.any(axis=1)).all():
        raise ShieldCastError(n_("directions must not be zero, but row {} is"), aimed.argmin())
    if not isinstance(max_distance, Real) or max_distance != math.inf:
        require_number("max_distance", max_distance, at_least=0)
    directions = unit(directions.T).T
    targets = None if objects is None else gather_meshes(objects)
    with Snapshot(bpy.context.evaluated_depsgraph_get(), targets) as snapshot:
        hits = cast(
            snapshot.instances,
            origins,
            directions,
            max_distance,
            backfaces=backfaces,
            every_hit=every_hit,
            threads=min(bpy.context.scene.render.threads, _MOST_THREADS),
        )
        return describe(snapshot, hits, origins, directions, smooth=smooth, every_hit=every_hit)


def describe(
    snapshot: Snapshot,
    batches: Iterable[Array],
    origins: Array,
    directions: Array,
    *,
    smooth: bool,
    every_hit: bool = False,
) -> RayHits:
    """The solver's HIT rows spelled out: a row for each ray, or with `every_hit` each hit."""
    batches = list(batches) if every_hit else batches
    rays = joined(batches)["ray"].copy() if every_hit else np.arange(len(origins))
    misses = {name: np.array([row]).repeat(len(rays), axis=0) for name, row in _MISS.items()}
    found = RayHits(rays, **misses)
    objects = np.fromiter(snapshot.objects, object)
    owners = np.fromiter(snapshot.owners, object)
    done = 0
    for hits in batches:
        ray = hits["ray"]
        instance = hits["instance"]
        distance = hits["distance"]
        rows = done + np.arange(len(hits)) if every_hit else ray
        done += len(hits)
        found.hit[rows] = True
        found.distance[rows] = distance
        found.location[rows] = origins[ray] + directions[ray] * distance[:, None]
        found.object[rows] = objects[instance]
        found.instancer[rows] = owners[instance]
        found.matrix[rows] = snapshot.instances.matrices[instance]
        _describe_surface(found, rows, snapshot, hits, smooth)
    return found


def _describe_surface(
    found: RayHits, rows: Array, snapshot: Snapshot, hits: Array, smooth: bool
) -> None:
    instance = hits["instance"]
    weights = hits["weights"]
    # The positions of each triangle's corners, or with `smooth` their normals.
    corners = np.empty((len(hits), 3, 3), np.float32)
    uvs = np.full((len(hits), 3, 2), np.nan, np.float32)
    slots = np.zeros(len(hits), int)
    for index, part in snapshot.instances.by_mesh(instance):
        mesh = snapshot.mesh(index)
        data = snapshot.data[index]
        row = rows[part]
        loops = mesh.triangle_corners.take(hits["triangle"][part], axis=0)
        found.vertices[row] = vertices = mesh.corner_vertices.take(loops)
        found.face[row] = faces = mesh.face_starts.searchsorted(loops[:, 0], "right") - 1
        corners[part] = (
            _pick(data.corner_normals, 3, loops) if smooth else mesh.positions.take(vertices, 0)
        )
        if (indices := read_material_indices(data)) is not None:
            slots[part] = indices[faces]
        if (layer := data.uv_layers.active) and not data.is_editmode:
            uvs[part] = _pick(layer.uv, 2, loops)

    corners = corners.astype(float).transpose(1, 2, 0)
    a, b, c = corners
    normals = dot(weights.T, corners) if smooth else cross(b - a, c - a)
    found.normal[rows] = snapshot.instances.turn_normals(instance, normals.T)
    found.barycentric[rows] = weights
    found.material_index[rows] = slots
    found.uv[rows] = dot(weights.T, uvs.transpose(1, 2, 0)).T
    # Blender's material slots are 16 bits, so one number names an instance and a slot.
    keys = (instance << 16 | slots & 0xFFFF).tolist()
    materials = {key: _material(snapshot, key >> 16, key & 0xFFFF) for key in set(keys)}
    found.material[rows] = np.fromiter(map(materials.get, keys), object)


def _pick(items: Any, width: int, indices: Array) -> Array:
    """The vectors at `indices`: one by one while that is cheaper than reading them all."""
    if indices.size * 500 > len(items):
        return read_property(items, "vector", width).take(indices, axis=0)
    vectors = [items[index].vector[:] for index in indices.ravel().tolist()]
    return np.array(vectors).reshape(*indices.shape, width)


def _material(snapshot: Snapshot, instance: int, index: int) -> Material | None:
    materials = snapshot.data_of(instance).materials
    if not (count := len(materials)):
        return None
    index = min(index, count - 1)
    slots = snapshot.objects[instance].material_slots
    if index < len(slots) and slots[index].link == "OBJECT":
        return slots[index].material
    return materials[index] and materials[index].original
