"""Read the shape of a prop that is strapped to an arm, and find where its face is.

A prop stays the artist's object, with its own axes, origin and scale. Its face is never stored, so
it is still right after the artist edits the mesh or applies its transform.
"""

from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.orientation import UP
from ...solvers.straps import build_grid, find_face_frame, turn_over
from ...solvers.vectors import transform_points
from ..common.arrays import read_world_matrix
from ..common.depsgraph import get_depsgraph
from ..common.metadata import is_strapped
from ..common.visibility import find_character, gather_family_meshes
from ..raycast.hits import raycast_all
from ..raycast.meshes import Snapshot, read_corner_vertices, read_positions, read_triangles
from ..rigs.carriers import find_armature_modifiers, find_carrier

_BEHIND = 0.03
"""A joint that is this share of a prop's width from its plate shows which side the arm is on."""
_AIMED_AT = 0.62
"""Shots are aimed within this share of the way from a prop's middle to its rim."""


class Face(NamedTuple):
    """Holds a prop's shape in face space, which `solvers.straps` describes."""

    to_own: Array
    """(4, 4) from face space to the prop's own."""
    triangles: Array
    """(T, 3, 3) those of the prop and its children."""

    @property
    def half_size(self) -> Array:
        """Return (2,) half its width and half its height."""
        return np.abs(self.triangles[..., :2]).max(axis=(0, 1))

    def turn_over(self) -> "Face":
        """Return the same shape, with the other side as its front."""
        return Face(turn_over(self.to_own), self.triangles * (-1, 1, -1))


def read_world_triangles(objects: list[Object]) -> Array:
    """Return the (T, 3, 3) triangles of these objects in the world, as they are posed now."""
    triangles = [np.empty((0, 3, 3))]
    with Snapshot(get_depsgraph(), objects) as snapshot:
        for instance, matrix in enumerate(snapshot.instances.matrices):
            data = snapshot.get_evaluated_mesh(instance)
            points = transform_points(matrix, read_positions(data))
            triangles.append(points[read_triangles(data, read_corner_vertices(data))])
    return np.concatenate(triangles)


def read_posed_matrix(prop: Object) -> Array:
    """Return the (4, 4) world matrix of a prop's mesh, which a bone may carry by its weights."""
    depsgraph = get_depsgraph()
    matrix = read_world_matrix(prop, depsgraph)
    rig = find_character(prop)
    name = find_carrier(prop, rig) if find_armature_modifiers(prop, rig) else ""
    if not name:
        return matrix
    bone = rig.evaluated_get(depsgraph).pose.bones[name]
    rig_matrix = read_world_matrix(rig, depsgraph)
    deform = np.array(bone.matrix @ bone.bone.matrix_local.inverted_safe())
    return rig_matrix @ deform @ np.linalg.pinv(rig_matrix) @ matrix


def measure_face(prop: Object) -> Face:
    """Return a prop's face, with either side as its front. One that has no faces is refused."""
    triangles = read_world_triangles(gather_family_meshes([prop]))
    matrix = read_posed_matrix(prop)
    edges = triangles[:, 1:] - triangles[:, :1]
    if not np.cross(edges[:, 0], edges[:, 1]).any() or not np.linalg.det(matrix):
        raise ShieldCastError(
            n_('"{}" has no faces to stop a shot: choose a mesh with faces, and a scale above 0'),
            prop.name,
        )
    # Along its own axes the answer is the same on every frame. These have the world's lengths.
    _, stretches, axes = np.linalg.svd(matrix[:3, :3])
    to_sized = np.eye(4)
    to_sized[:3, :3] = (axes.T * stretches) @ axes
    to_sized[0] *= np.sign(np.linalg.det(matrix))
    sized = transform_points(to_sized @ np.linalg.inv(matrix), triangles)
    frame = find_face_frame(sized)
    return Face(np.linalg.inv(to_sized) @ frame, transform_points(np.linalg.inv(frame), sized))


def measure_carried_face(prop: Object, rig: Object) -> Face:
    """Return the face of a prop that a bone carries. Its front is the side away from the arm."""
    face = measure_face(prop)
    depsgraph = get_depsgraph()
    to_face = np.linalg.inv(read_posed_matrix(prop) @ face.to_own)
    to_face = to_face @ read_world_matrix(rig, depsgraph)
    bone = rig.evaluated_get(depsgraph).pose.bones.get(find_carrier(prop, rig))
    # A socket may lie in the plate itself.
    while bone:
        height = transform_points(to_face, np.array(bone.head))[2]
        if abs(height) > _BEHIND * 2 * face.half_size.max():
            return face.turn_over() if height > 0 else face
        bone = bone.parent
    return face


def read_face_matrix(shield: Object) -> Array:
    """Return the (4, 4) matrix from a space with Z out of a shield's front to the shield's own."""
    if not is_strapped(shield):
        return np.eye(4)
    return measure_carried_face(shield, find_character(shield)).to_own


def measure_heights(prop: Object, face: Face, grid: Array) -> Array:
    """Return where the lines along Z through the (N, 3) `grid` of face space cross the prop.

    That is (3, N): the first crossing from the front, the second and the last. A miss is NaN.
    """
    to_world = read_posed_matrix(prop) @ face.to_own
    start = face.triangles[..., 2].max() + face.half_size.max()
    origins = transform_points(to_world, grid + UP * start)
    meshes = gather_family_meshes([prop])
    hits = raycast_all(origins, -to_world[:3, 2], objects=meshes, backfaces=True)
    rays = hits.ray[hits.hit]
    crossings = start - hits.distance[hits.hit]
    struck, firsts, counts = np.unique(rays, return_index=True, return_counts=True)
    heights = np.full((3, len(grid)), np.nan)
    heights[:, struck] = crossings[[firsts, firsts + (counts > 1), firsts + counts - 1]]
    return heights


def read_front_middle(prop: Object) -> Array:
    """Return the (3,) point near the middle of a strapped prop's front, in its own space."""
    spots = read_front_spots(prop)
    return transform_points(read_face_matrix(prop), spots[np.hypot(*spots.T[:2]).argmin()])


def read_front_spots(prop: Object) -> Array:
    """Return (N, 3) points of face space that are spread over a strapped prop's front."""
    face = measure_carried_face(prop, find_character(prop))
    grid = build_grid(face.half_size, 16)
    # The shape counts too, so that no spot is near the rim of a kite.
    is_inner = np.isfinite(measure_heights(prop, face, grid)[0])
    grid *= _AIMED_AT
    grid[:, 2] = measure_heights(prop, face, grid)[0]
    spots = grid[is_inner & np.isfinite(grid[:, 2])]
    return spots if len(spots) else np.zeros((1, 3))
