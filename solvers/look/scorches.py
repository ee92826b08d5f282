"""The discs of scorch marks: laid onto a surface, and measured again for an export."""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..matrices import invert_matrices
from ..orientation import UP, orient_to_normals
from ..outlines import bridge_rings, make_circle
from ..quaternions import rotate_vectors
from ..rays.instances import Instances
from ..rays.mesh import Mesh
from ..rays.raycast import cast, join_hits
from ..vectors import cross, dot, length, transform_points, unit

_RINGS = 6
_SIDES = 14
DISC_VERTICES = _RINGS * _SIDES
_LIFT = 0.01
"""How far a disc lies off the surface, as a share of its radius."""


class Spots(NamedTuple):
    """Fixes V points to a mesh that has `vertex_count` vertices, whatever its pose."""

    corners: Array
    """(V, 3) the vertices of the triangle under each."""
    weights: Array
    lifts: Array
    """(V,) how far each is from its triangle, along that one's normal."""
    vertex_count: int


class LaidDiscs(NamedTuple):
    """Holds discs of `DISC_VERTICES` vertices each, which end where their surface does."""

    points: Array
    """(V, 3)"""
    faces: Array
    """(F, 4)"""
    hits: Array
    """A HIT row for each vertex that has the surface under it."""
    spots: Spots | None = None


def lay_discs(
    surface: Instances, centres: Array, normals: Array, radii: Array, frames: Array
) -> LaidDiscs:
    """Lay a disc onto the surface at each of (N, 3) `centres` in the world.

    `normals` have length 1, and the (N,) `frames` serve as seeds.
    """
    offsets = (orient_to_normals(normals) @ _build_unit_disc().T).transpose(0, 2, 1)
    points = (centres[:, None] + offsets * radii[:, None, None]).reshape(-1, 3)
    ups = normals.repeat(DISC_VERTICES, axis=0)
    heights = radii.repeat(DISC_VERTICES)
    origins = points + ups * heights[:, None]
    hits = join_hits(cast(surface, origins, -ups, 2 * heights, backfaces=True))
    rays = hits["ray"]
    points[rays] = origins[rays] - ups[rays] * hits["distance"][:, None]
    # Two that overlap in one plane would flicker.
    lifts = _LIFT * heights * (1 + np.repeat(frames * 0.37 % 1, DISC_VERTICES))
    points += ups * lifts[:, None]

    disc_faces = bridge_rings(np.arange(DISC_VERTICES).reshape(_RINGS, _SIDES))
    faces = np.concatenate([disc_faces + first for first in range(0, len(points), DISC_VERTICES)])
    is_on_surface = np.zeros(len(points), bool)
    is_on_surface[rays] = True
    # Where the middle finds nothing, the target is in another shape now, and the disc stays flat.
    is_kept = is_on_surface | ~is_on_surface[::DISC_VERTICES].repeat(DISC_VERTICES)
    return LaidDiscs(points, faces[is_kept[faces].all(axis=1)], hits)


def lay_discs_on_mesh(mesh: Mesh, impacts: Array, radii: Array, bends: bool) -> LaidDiscs:
    """Lay a disc at each of the (N,) impact rows on one mesh, and return them in its own space.

    They are round at the scale of the first impact. If the mesh `bends`, it may be in any pose,
    and the discs get their `spots`.
    """
    matrix = impacts["matrix"][0]
    bends = bends and impacts["vertices"].max() < len(mesh.positions)
    if bends:
        corners = transform_points(matrix, mesh.positions[impacts["vertices"]].reshape(-1, 3))
        corners = corners.reshape(-1, 3, 3)
        centres = np.einsum("nk,nkc->nc", impacts["weights"], corners)
        is_on_front = dot(rotate_vectors(impacts["turn"], UP).T, impacts["normal"].T) > 0
        normals = _find_normals(corners) * np.where(is_on_front, 1, -1)[:, None]
    else:
        centres = transform_points(matrix, impacts["local"])
        normals = unit(matrix[:3, :3] @ impacts["local_normal"].T).T
    positions = mesh.positions[np.isfinite(mesh.positions).all(axis=1)]
    bounds = np.array([[positions.min(axis=0), positions.max(axis=0)]], float)
    surface = Instances(matrix[None], np.zeros(1, int), bounds, lambda _: mesh)
    discs = lay_discs(surface, centres, normals, radii, impacts["time"])
    points = transform_points(invert_matrices(matrix), discs.points)
    return discs._replace(
        points=points, spots=_find_spots(mesh, points, discs.hits) if bends else None
    )


def _find_spots(mesh: Mesh, points: Array, hits: Array) -> Spots:
    """Fix (V, 3) points in the mesh's space to the triangles that their rays met."""
    count = len(points)
    spots = Spots(
        np.zeros((count, 3), int), np.zeros((count, 3)), np.zeros(count), len(mesh.positions)
    )
    rays = hits["ray"]
    spots.corners[rays] = mesh.get_triangle_vertices(hits["triangle"])
    spots.weights[rays] = hits["weights"]
    corners = mesh.positions[spots.corners[rays]].astype(float)
    spots.lifts[rays] = dot((points[rays] - corners[:, 0]).T, _find_normals(corners).T)
    return spots


def _find_normals(corners: Array) -> Array:
    """Return the (N, 3) unit normals of (N, 3 corners, 3) triangles."""
    a, b, c = corners.transpose(1, 2, 0)
    return unit(cross(b - a, c - a)).T


def build_texture_coordinates(frames: Array) -> Array:
    """Return (V, 3): each vertex's place in a disc of radius 1, with its frame in Z as a seed."""
    seeds = np.outer(frames.repeat(DISC_VERTICES), UP)
    return np.tile(_build_unit_disc(), (len(frames), 1)) + seeds


def measure_discs(vertices: Array) -> tuple[Array, Array, Array]:
    """Return the (N, 3) centres, (N, 3) normals of any length, and (N,) radii of laid discs."""
    rings = vertices.reshape(-1, _RINGS, _SIDES, 3)
    spoke, next_spoke = (rings[:, -1, :2] - rings[:, 0, :2]).transpose(1, 2, 0)
    return rings[:, 0, 0], cross(spoke, next_spoke).T, length(spoke)


def _build_unit_disc() -> Array:
    return np.concatenate([make_circle(_SIDES) * radius for radius in np.linspace(0, 1, _RINGS)])
