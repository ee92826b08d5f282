"""Builds a rigged, skinned and animated mannequin, with a capsule of flesh around each bone."""

import math
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Collection, Object
from mathutils import Euler, Vector

from ..solvers.checks import Array
from ..solvers.outlines import bridge_rings
from ..solvers.vectors import build_axes_around

LAST_FRAME = 73
"""The frame on which the animation is back in its first pose."""

# Name: parent, head, tail, and the radius of the flesh at each end. ".L" bones are mirrored.
_BONES = {
    "hips": ("", (0, 0, 0.92), (0, 0, 1.08), 0.135, 0.12),
    "chest": ("hips", (0, 0, 1.08), (0, 0, 1.36), 0.12, 0.165),
    "neck": ("chest", (0, 0, 1.44), (0, 0, 1.6), 0.05, 0.045),
    "head": ("neck", (0, -0.01, 1.65), (0, 0, 1.71), 0.09, 0.105),
    "upper_arm.L": ("chest", (0.19, 0, 1.42), (0.46, 0, 1.42), 0.062, 0.046),
    "forearm.L": ("upper_arm.L", (0.46, 0, 1.42), (0.71, 0, 1.42), 0.046, 0.033),
    "hand.L": ("forearm.L", (0.71, 0, 1.42), (0.78, 0, 1.42), 0.033, 0.046),
    "thigh.L": ("hips", (0.09, 0, 0.88), (0.14, -0.03, 0.48), 0.085, 0.058),
    "shin.L": ("thigh.L", (0.14, -0.03, 0.48), (0.18, 0, 0.08), 0.058, 0.04),
    "foot.L": ("shin.L", (0.18, 0, 0.05), (0.21, -0.14, 0.04), 0.05, 0.04),
}

_POSED_BONES = ("chest", "upper_arm.L", "forearm.L", "upper_arm.R", "forearm.R")
# Frame: the hips' sideways shift, then (heading, lift) in degrees for each of _POSED_BONES.
_POSES = {
    1: (0.0, (0, 0), (-50, -30), (-25, 32), (10, 68), (60, 10)),
    19: (0.03, (18, 0), (-12, -15), (-20, 28), (-5, 60), (45, 10)),
    37: (0.0, (0, 0), (-60, 2), (-22, 14), (15, 70), (70, 5)),
    55: (-0.03, (-24, 0), (-72, -32), (-22, 18), (0, 62), (50, 10)),
}


class _Capsule(NamedTuple):
    points: Array
    """The (N, 3) vertices, in the rig's space."""
    along_bone: Array
    """For each vertex, (N,) how far along the bone it is: 0 at the head and 1 at the tail."""
    faces: list[list[int]]


def build_character(collection: Collection, detail: int = 6) -> Object:
    """Add the mannequin to the collection, and return its armature. The skin is its child.

    `detail` is the number of edge loops in each quarter of a joint.
    """
    bones = mirror_left_bones(_BONES)
    rig = build_rig(collection, "Guard", bones)
    bind_skin(collection, build_skin(bones, detail), rig)
    _animate(rig)
    return rig


def bind_skin(collection: Collection, skin: Object, rig: Object) -> None:
    """Add the skin to the collection, as a child that the rig deforms."""
    skin.parent = rig
    modifier = skin.modifiers.new("Armature", "ARMATURE")
    assert isinstance(modifier, bpy.types.ArmatureModifier)
    modifier.object = rig
    collection.objects.link(skin)


def mirror_left_bones(bones: dict[str, Any]) -> dict[str, Any]:
    """Return the bones, with a ".R" bone added for each ".L" bone."""
    mirrored = dict(bones)
    for name, (parent, head, tail, *radii) in bones.items():
        if name.endswith(".L"):
            right_parent = parent.replace(".L", ".R")
            right_head = (-head[0], head[1], head[2])
            right_tail = (-tail[0], tail[1], tail[2])
            mirrored[name.replace(".L", ".R")] = (right_parent, right_head, right_tail, *radii)
    return mirrored


def build_rig(collection: Collection, rig_name: str, bones: dict[str, Any]) -> Object:
    """Add an armature to the collection, and return it. `bones` is as for `build_skin`."""
    armature = bpy.data.armatures.new(rig_name)
    rig = bpy.data.objects.new(rig_name, armature)
    collection.objects.link(rig)
    rig.show_in_front = True
    armature.display_type = "STICK"
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for name, (parent, head, tail, *_) in bones.items():
        bone = armature.edit_bones.new(name)
        bone.head = head
        bone.tail = tail
        bone.parent = armature.edit_bones.get(parent)
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def build_skin(bones: dict[str, Any], detail: int) -> Object:
    """Return a new, unlinked mesh object with a capsule and a vertex group for each bone.

    `bones` maps each name to its parent's name, its head, its tail, and the radius at each end.
    """
    capsules = {}
    first_vertex = {}
    points = []
    faces = []
    for name, (_, head, tail, head_radius, tail_radius) in bones.items():
        capsule = _build_capsule(head, tail, head_radius, tail_radius, detail)
        capsules[name] = capsule
        first_vertex[name] = len(points)
        for face in capsule.faces:
            faces.append([first_vertex[name] + vertex for vertex in face])
        points += capsule.points.tolist()
    mesh = bpy.data.meshes.new("Guard Body")
    mesh.from_pydata(points, [], faces, shade_flat=False)
    skin = bpy.data.objects.new("Guard Body", mesh)

    groups = {name: skin.vertex_groups.new(name=name) for name in bones}
    for name, (parent, *_) in bones.items():
        # The first part of each bone's flesh bends with its parent.
        weight_at_head = 0.5 if parent else 0
        parent_weights = np.interp(capsules[name].along_bone, [0, 0.3], [weight_at_head, 0])
        for parent_weight in np.unique(parent_weights).tolist():
            vertices = first_vertex[name] + np.flatnonzero(parent_weights == parent_weight)
            groups[name].add(vertices.tolist(), 1 - parent_weight, "REPLACE")
            if parent_weight:
                groups[parent].add(vertices.tolist(), parent_weight, "REPLACE")
    return skin


def _build_capsule(
    head: Any, tail: Any, head_radius: float, tail_radius: float, detail: int
) -> _Capsule:
    """Return a tapered tube with a dome at each end. Each of the three has `detail` rings."""
    axis = np.subtract(tail, head)
    x_axis, y_axis, z_axis = build_axes_around(axis / np.linalg.norm(axis))

    # The domes stop short of their poles, where one face closes each.
    dome_latitudes = np.linspace(0, math.pi / 2, detail + 1)[1:] - 0.05
    latitudes = np.concatenate([-dome_latitudes[::-1], np.zeros(detail), dome_latitudes])
    along_bone = np.concatenate([np.zeros(detail), np.linspace(0, 1, detail), np.ones(detail)])
    flesh_radii = np.interp(along_bone, [0, 1], [head_radius, tail_radius])
    ring_heights = flesh_radii * np.sin(latitudes)
    ring_radii = flesh_radii * np.cos(latitudes)
    ring_centres = head + np.outer(along_bone, axis) + np.outer(ring_heights, z_axis)

    segments = 4 * detail
    angles = np.arange(segments) * math.tau / segments
    unit_circle = np.outer(np.cos(angles), x_axis) + np.outer(np.sin(angles), y_axis)
    points = ring_centres[:, None] + ring_radii[:, None, None] * unit_circle

    rings = np.arange(len(ring_centres) * segments).reshape(-1, segments)
    faces = [*bridge_rings(rings).tolist(), rings[0, ::-1].tolist(), rings[-1].tolist()]
    return _Capsule(points.reshape(-1, 3), along_bone.repeat(segments), faces)


def _animate(rig: Any) -> None:
    """Key the poses, and the first one again at the end, so that the clip loops."""
    poses = _POSES | {LAST_FRAME: _POSES[1]}
    for frame, (hip_shift, *angles) in poses.items():
        hips = rig.pose.bones["hips"]
        hips.location = Vector((hip_shift, 0, 0)) @ hips.bone.matrix_local.to_3x3()
        hips.keyframe_insert("location", frame=frame)
        for name, (heading, lift) in zip(_POSED_BONES, angles, strict=True):
            bone = rig.pose.bones[name]
            rest = bone.bone.matrix_local.to_quaternion()
            rotation = Euler((0, -math.radians(lift), math.radians(heading))).to_quaternion()
            # The angles are about the rig's axes, and the bone's rotation is about its own.
            bone.rotation_quaternion = rest.inverted() @ rotation @ rest
            bone.keyframe_insert("rotation_quaternion", frame=frame)
