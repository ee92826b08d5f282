"""Find what a character holds in its hands, such as a weapon."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.vectors import length, transform_points
from ..common.arrays import as_triple, read_world_matrix
from ..common.depsgraph import get_depsgraph
from ..common.lookup import get_mesh
from ..common.metadata import is_artists
from ..common.visibility import gather_family_meshes
from ..raycast.meshes import read_corner_vertices, read_positions, read_triangles
from .anatomy import Anatomy
from .carriers import find_armature_modifiers, find_carrier

_SMALLEST_ITEM = 0.8
"""What is shorter than this many forearms is a ring, or a part of a rigid hand."""
_LONGEST_HAND = 1.6
"""What a hand carries beyond this many forearms from its wrist is no part of it."""
_OUTWARD = np.array(
    [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (1, -1, 1), (1, 1, -1), (1, -1, -1)]
)


class JoinedItem(NamedTuple):
    """Holds a weapon that is a part of a skin's mesh."""

    arm: int
    bone: str
    triangles: Array
    """(T, 3, 3) all that the bone carries, at rest in the rig's space."""


def gather_held_items(anatomy: Anatomy, meshes: list[Object] | None = None) -> dict[Object, int]:
    """Return the rigid things that the hands hold, each with the index of its arm.

    They are among `meshes`, which by default are all that the rig carries.
    """
    rig = anatomy.rig
    skeleton = anatomy.skeleton
    held = {}
    for obj in filter(is_artists, gather_family_meshes([rig]) if meshes is None else meshes):
        carrier = find_carrier(obj, rig)
        arm = anatomy.find_arm_index(carrier)
        if arm is None:
            continue
        limb = anatomy.limbs[arm]
        if skeleton.resolve_control(carrier) in limb.parts[2]:
            continue
        forearm = skeleton.head[limb.parts[3][0]] - skeleton.head[limb.parts[2][0]]
        forearm_length = length(read_world_matrix(rig, get_depsgraph())[:3, :3] @ forearm)
        if max(as_triple(obj.dimensions)) > _SMALLEST_ITEM * forearm_length:
            held[obj] = arm
    return held


def read_joined_items(anatomy: Anatomy, meshes: list[Object]) -> list[JoinedItem]:
    """Return the weapons that are parts of these skins' own meshes."""
    rig = anatomy.rig
    items = []
    for obj in meshes:
        is_skin = obj.type == "MESH" and find_armature_modifiers(obj, rig)
        if not (is_skin and get_mesh(obj).polygons):
            continue
        mesh = get_mesh(obj)
        to_rig = np.array(rig.matrix_world.inverted_safe() @ obj.matrix_world)
        points = transform_points(to_rig, read_positions(mesh))
        for group, arm in _find_far_reaching_groups(anatomy, obj, points).items():
            is_carried = np.equal(_read_sole_groups(obj, range(len(points))), group)
            triangles = read_triangles(mesh, read_corner_vertices(mesh))
            triangles = triangles[is_carried[triangles].all(axis=1)]
            if len(triangles):
                items.append(JoinedItem(arm, obj.vertex_groups[group].name, points[triangles]))
    return items


def _find_far_reaching_groups(anatomy: Anatomy, obj: Object, points: Array) -> dict[int, int]:
    """Return the vertex groups of a hand that carry more than a hand, each with its arm's index.

    `points` are the skin's (N, 3) vertices, at rest in the rig's space.
    """
    # Weights are slow to read, and a weapon's tip is among the points that stand out most.
    heights = _OUTWARD @ points.T
    tips = np.unique([heights.argmax(axis=1), heights.argmin(axis=1)]).tolist()
    arms = {}
    for tip, group in zip(tips, _read_sole_groups(obj, tips), strict=True):
        name = obj.vertex_groups[group].name if group >= 0 else ""
        for arm, limb in enumerate(anatomy.limbs):
            if name in limb.parts[3] or name in limb.fingers:
                elbow, wrist = (anatomy.skeleton.head[part[0]] for part in limb.parts[2:])
                if length(points[tip] - wrist) > _LONGEST_HAND * length(wrist - elbow):
                    arms[group] = arm
    return arms


def _read_sole_groups(obj: Object, indices: Iterable[int]) -> list[int]:
    """Return for some vertices the index of the group that has nearly all the weight, or -1."""
    vertices = get_mesh(obj).vertices
    return [
        next((entry.group for entry in vertices[index].groups if entry.weight > 0.9), -1)
        for index in indices
    ]
