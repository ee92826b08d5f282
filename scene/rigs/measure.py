"""Measure a character: its height, the middle of some bones, and the skin that they carry."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ...solvers.vectors import length, transform_points
from ..common.arrays import as_triple, read_world_matrix
from ..common.lookup import get_armature, get_mesh
from ..common.visibility import gather_meshes
from ..raycast.meshes import Snapshot, read_positions

_MOST_VERTICES = 10_000
"""Only so many vertices of one mesh are looked at, as Blender gives weights one at a time."""
_LEAST_SHARE = 0.6
"""A bone carries a vertex if it has this share of the weight of the heaviest bone there."""
_VERTICES_FOR_LIMBS = 1000
"""So many vertices of a mesh are enough to show which limbs move it."""


def read_bones_middle(owner: Object, bones: Sequence[str], depsgraph: Depsgraph) -> Array:
    """Return the (3,) mean of the bones' posed heads in the world; with no bones, the origin."""
    evaluated = owner.evaluated_get(depsgraph)
    heads = [as_triple(evaluated.pose.bones[bone].head) for bone in bones] or [(0, 0, 0)]
    return transform_points(read_world_matrix(owner, depsgraph), np.mean(heads, axis=0))


def measure_stature(rig: Object, joint_heads: Array, depsgraph: Depsgraph) -> float:
    """Return a character's height in the world: its skeleton's, or its meshes' if they are taller.

    `joint_heads` is (joints, 3), at rest in the rig's space.
    """
    skeleton_size = np.ptp(transform_points(read_world_matrix(rig, depsgraph), joint_heads), axis=0)
    extremes = []
    with Snapshot(depsgraph, gather_meshes([rig])) as snapshot:
        for _, points in snapshot.points():
            extremes += [points[:, 2].min(), points[:, 2].max()]
    mesh_height = np.ptp(extremes) if extremes else 0
    # The top joint is at the base of the skull. A raised spear is no part of the height.
    standing = np.clip(mesh_height, 1.1 * skeleton_size[2], 1.5 * skeleton_size[2])
    # The rig may be lying down.
    return float(max(standing, skeleton_size.max() / 2))


def measure_hand_length(rig: Object, hand: Sequence[str], shortest: float, longest: float) -> float:
    """Return the distance from the wrist, `hand[0]`, to the farthest skin that `hand` carries.

    It is measured at rest, in the world's units, and is at least `shortest`. What lies beyond
    `longest` is taken for something that the hand holds.
    """
    (skin,) = read_skin_points(rig, [hand])
    offsets = skin - as_triple(get_armature(rig).bones[hand[0]].head_local)
    distances = length(np.array(rig.matrix_world)[:3, :3] @ offsets.T)
    return float(distances[distances < longest].max(initial=shortest))


def find_moving_bones(rig: Object) -> set[str]:
    """Return the names of the bones that move some vertex, by its weights or as its parent."""
    names = set()
    for obj in gather_meshes([rig]):
        names.add(obj.parent_bone)
        if obj.type != "MESH" or not obj.vertex_groups:
            continue
        vertices = get_mesh(obj).vertices
        groups = set()
        for index in range(0, len(vertices), len(vertices) // _VERTICES_FOR_LIMBS + 1):
            groups.update([entry.group for entry in vertices[index].groups if entry.weight])
        names.update(group.name for group in obj.vertex_groups if group.index in groups)
    return names


def read_skin_points(rig: Object, parts: Sequence[Sequence[str]]) -> list[Array]:
    """Return, for each list of bones, the (N, 3) vertices that it carries by over half.

    They are at rest, in the rig's space. Of a dense mesh, only an even sample is returned.
    """
    points_by_part = [[np.empty((0, 3))] for _ in parts]
    for obj in gather_meshes([rig]):
        if obj.type != "MESH":
            continue
        points, weights = _sample_skin(rig, obj)
        for part_points, part in zip(points_by_part, parts, strict=True):
            shares = _sum_weights(weights, set(part))
            part_points.append(points[np.greater(shares, 0.5)])
    return [np.concatenate(part_points) for part_points in points_by_part]


def read_skin_parts(rig: Object, obj: Object, part_by_bone: Mapping[str, str]) -> dict[str, Array]:
    """Return a mesh's (N, 3) vertices by the parts that carry them, at rest in the rig's space.

    A vertex that several parts share is in each, so that the parts overlap.
    """
    points, weights = _sample_skin(rig, obj)
    if any(modifier.type == "MIRROR" for modifier in obj.modifiers):
        flip = cache(bpy.utils.flip_name)
        points = np.concatenate([points, points * (-1, 1, 1)])
        weights += [{flip(bone): share for bone, share in each.items()} for each in weights]
    indices = defaultdict(list)
    for index, by_bone in enumerate(weights):
        least = _LEAST_SHARE * max(by_bone.values())
        for bone, weight in by_bone.items():
            if weight > least and bone in part_by_bone:
                indices[part_by_bone[bone]].append(index)
    return {part: points[each] for part, each in indices.items()}


def _sample_skin(rig: Object, obj: Object) -> tuple[Array, list[dict[str, float]]]:
    """Return (N, 3) vertices at rest in the rig's space, and each one's weights by bone."""
    mesh = get_mesh(obj)
    to_rig = rig.matrix_world.inverted_safe() @ obj.matrix_world
    parent_bone = rig.pose.bones.get(obj.parent_bone)
    if parent_bone:
        to_rig = parent_bone.bone.matrix_local @ parent_bone.matrix.inverted_safe() @ to_rig
    vertices = mesh.vertices
    step = len(vertices) // _MOST_VERTICES + 1
    group_names = obj.vertex_groups.keys()
    # A vertex with no weights goes with the bone that its object is parented to.
    rigid = {obj.parent_bone: 1.0}
    weights = []
    for index in range(0, len(vertices), step):
        by_bone = {group_names[entry.group]: entry.weight for entry in vertices[index].groups}
        weights.append(by_bone or rigid)
    return transform_points(np.array(to_rig), read_positions(mesh)[::step]), weights


def _sum_weights(weights: list[dict[str, float]], bones: set[str]) -> list[float]:
    """Return the total weight that each vertex has on `bones`."""
    totals = []
    for by_bone in weights:
        total = 0.0
        for bone, weight in by_bone.items():
            if bone in bones:
                total += weight
        totals.append(total)
    return totals


def measure_lowest_height(objects: list[Object]) -> float:
    """Return the world Z of the lowest point of some objects' faces, or 0 if they have none."""
    with Snapshot(bpy.context.evaluated_depsgraph_get(), objects) as snapshot:
        return min((float(points[:, 2].min()) for _, points in snapshot.points()), default=0.0)
