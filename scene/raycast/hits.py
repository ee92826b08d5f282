"""Cast rays at the scene's meshes, and report the object, face, material and UV at each hit."""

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
from ...solvers.rays.raycast import cast, join_hits
from ...solvers.vectors import cross, dot, unit
from ..common.arrays import read_property
from ..common.lookup import Objects
from ..common.visibility import gather_meshes
from .meshes import Snapshot, read_material_indices


@dataclass(frozen=True)
class RayHits:
    """Holds what rays hit, as arrays of one length N, in world space.

    The row of a miss has NaN, -1 or None, and the distance inf.
    """

    ray: Array
    """(N,) the index of the ray that the row answers."""
    hit: Array
    """(N,) whether the ray hit anything."""
    location: Array
    """(N, 3) the point that was hit."""
    normal: Array
    """(N, 3) the triangle's front normal, even when it was hit from behind."""
    distance: Array
    """(N,) the distance from the ray's origin, in scene units."""
    object: Array
    """(N,) the object whose mesh was hit."""
    instancer: Array
    """(N,) the object that puts that mesh in the scene: `object`, unless it is an instance."""
    matrix: Array
    """(N, 4, 4) the world matrix of the instance."""
    face: Array
    """(N,) the index of a face of the evaluated mesh."""
    vertices: Array
    """(N, 3) the indices of the triangle's vertices in the evaluated mesh."""
    barycentric: Array
    """(N, 3) the weights of the triangle's three `vertices` at the hit."""
    material: Array
    """(N,) the face's material, or None."""
    material_index: Array
    """(N,) the index of the face's material slot."""
    uv: Array
    """(N, 2) the point in the active UV map; NaN without one."""


_MOST_THREADS = 8
"""More threads only wait for one another, and each holds a batch in memory."""
_ITEM_READ_COST = 500
"""Reading one vector by itself takes about as long as reading this many in bulk."""
_MISS_ROW = {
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
    """Return each ray's first hit on the evaluated triangles of `objects`, or of all in view.

    `origins` and `directions` are each (3,) or (N, 3), in the world. An armature stands for its
    meshes. `smooth` gives the shading normal instead of the face's.
    """
    return _raycast(origins, directions, objects, max_distance, backfaces, smooth, every_hit=False)


def raycast_all(
    origins: ArrayLike,
    directions: ArrayLike,
    *,
    objects: Objects | None = None,
    max_distance: float = math.inf,
    backfaces: bool = False,
    smooth: bool = False,
) -> RayHits:
    """Cast like `raycast`, and return a row for every hit: ordered by `ray`, then by distance."""
    return _raycast(origins, directions, objects, max_distance, backfaces, smooth, every_hit=True)


def _raycast(
    origins: ArrayLike,
    directions: ArrayLike,
    objects: Objects | None,
    max_distance: float,
    backfaces: bool,
    smooth: bool,
    *,
    every_hit: bool,
) -> RayHits:
    origins, directions = as_point_pairs(origins=origins, directions=directions)
    is_aimed = directions.any(axis=1)
    if not is_aimed.all():
        raise ShieldCastError(n_("directions must not be zero, but row {} is"), is_aimed.argmin())
    if not isinstance(max_distance, Real) or max_distance != math.inf:
        require_number("max_distance", max_distance, at_least=0)
    directions = unit(directions.T).T
    targets = None if objects is None else gather_meshes(objects)
    with Snapshot(bpy.context.evaluated_depsgraph_get(), targets) as snapshot:
        batches = cast(
            snapshot.instances,
            origins,
            directions,
            max_distance,
            backfaces=backfaces,
            every_hit=every_hit,
            threads=min(bpy.context.scene.render.threads, _MOST_THREADS),
        )
        return describe_hits(
            snapshot, batches, origins, directions, smooth=smooth, every_hit=every_hit
        )


def describe_hits(
    snapshot: Snapshot,
    batches: Iterable[Array],
    origins: Array,
    directions: Array,
    *,
    smooth: bool,
    every_hit: bool = False,
) -> RayHits:
    """Turn batches of the solver's HIT rows into a row for each ray, or with `every_hit` each hit.

    `origins` and the unit `directions` are (rays, 3), in the world.
    """
    if every_hit:
        batches = list(batches)
        ray_indices = join_hits(batches)["ray"].copy()
    else:
        ray_indices = np.arange(len(origins))
    columns = {}
    for name, miss in _MISS_ROW.items():
        columns[name] = np.array([miss]).repeat(len(ray_indices), axis=0)
    result = RayHits(ray_indices, **columns)

    objects = np.fromiter(snapshot.objects, object)
    owners = np.fromiter(snapshot.owners, object)
    first_row = 0
    for hits in batches:
        rays = hits["ray"]
        instances = hits["instance"]
        distances = hits["distance"]
        rows = first_row + np.arange(len(hits)) if every_hit else rays
        first_row += len(hits)
        result.hit[rows] = True
        result.distance[rows] = distances
        result.location[rows] = origins[rays] + directions[rays] * distances[:, None]
        result.object[rows] = objects[instances]
        result.instancer[rows] = owners[instances]
        result.matrix[rows] = snapshot.instances.matrices[instances]
        _fill_surface_columns(result, rows, snapshot, hits, smooth)
    return result


def _fill_surface_columns(
    result: RayHits, rows: Array, snapshot: Snapshot, hits: Array, smooth: bool
) -> None:
    """Write the faces, normals, UVs and materials of one batch of `hits` to `rows` of `result`."""
    instances = hits["instance"]
    weights = hits["weights"]
    # The positions of each triangle's corners, or with `smooth` their normals.
    corners = np.empty((len(hits), 3, 3), np.float32)
    uvs = np.full((len(hits), 3, 2), np.nan, np.float32)
    slots = np.zeros(len(hits), int)
    for mesh_index, on_mesh in snapshot.instances.group_by_mesh(instances):
        mesh = snapshot.mesh(mesh_index)
        data = snapshot.data[mesh_index]
        loops = mesh.triangle_corners.take(hits["triangle"][on_mesh], axis=0)
        vertices = mesh.corner_vertices.take(loops)
        faces = mesh.face_starts.searchsorted(loops[:, 0], "right") - 1
        mesh_rows = rows[on_mesh]
        result.vertices[mesh_rows] = vertices
        result.face[mesh_rows] = faces
        if smooth:
            corners[on_mesh] = _read_vectors(data.corner_normals, 3, loops)
        else:
            corners[on_mesh] = mesh.positions.take(vertices, axis=0)
        material_indices = read_material_indices(data)
        if material_indices is not None:
            slots[on_mesh] = material_indices[faces]
        uv_layer = data.uv_layers.active
        if uv_layer and not data.is_editmode:
            uvs[on_mesh] = _read_vectors(uv_layer.uv, 2, loops)

    corners = corners.astype(float).transpose(1, 2, 0)
    a, b, c = corners
    normals = dot(weights.T, corners) if smooth else cross(b - a, c - a)
    result.normal[rows] = snapshot.instances.normals_to_world(instances, normals.T)
    result.barycentric[rows] = weights
    result.uv[rows] = dot(weights.T, uvs.transpose(1, 2, 0)).T
    result.material_index[rows] = slots
    result.material[rows] = _find_materials(snapshot, instances, slots)


def _read_vectors(items: Any, width: int, indices: Array) -> Array:
    """Return the vectors at `indices`, one by one while that is cheaper than reading them all."""
    if indices.size * _ITEM_READ_COST > len(items):
        return read_property(items, "vector", width).take(indices, axis=0)
    vectors = [items[index].vector[:] for index in indices.ravel().tolist()]
    return np.array(vectors).reshape(*indices.shape, width)


def _find_materials(snapshot: Snapshot, instances: Array, slots: Array) -> Array:
    """Return the material of each hit, and look up each pair of instance and slot only once."""
    # Blender's material slots are 16 bits, so one number names an instance and a slot.
    keys = (instances << 16 | slots & 0xFFFF).tolist()
    materials = {key: _find_material(snapshot, key >> 16, key & 0xFFFF) for key in set(keys)}
    return np.fromiter(map(materials.get, keys), object)


def _find_material(snapshot: Snapshot, instance: int, slot_index: int) -> Material | None:
    materials = snapshot.get_evaluated_mesh(instance).materials
    count = len(materials)
    if not count:
        return None
    slot_index = min(slot_index, count - 1)
    slots = snapshot.objects[instance].material_slots
    if slot_index < len(slots) and slots[slot_index].link == "OBJECT":
        return slots[slot_index].material
    material = materials[slot_index]
    return material.original if material else None
