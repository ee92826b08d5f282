"""A rigged, skinned and animated mannequin, built in code."""

import math
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Object
from mathutils import Euler, Vector

from ..solvers.checks import Array
from ..solvers.outlines import quads_between
from ..solvers.vectors import frame_around

LAST_FRAME = 73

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

# Frame: the hips' sideways shift, then (heading, lift) in degrees for each of _POSED.
_POSED = ("chest", "upper_arm.L", "forearm.L", "upper_arm.R", "forearm.R")
_POSES = {
    1: (0.0, (0, 0), (-50, -30), (-25, 32), (10, 68), (60, 10)),
    19: (0.03, (18, 0), (-12, -15), (-20, 28), (-5, 60), (45, 10)),
    37: (0.0, (0, 0), (-60, 2), (-22, 14), (15, 70), (70, 5)),
    55: (-0.03, (-24, 0), (-72, -32), (-22, 18), (0, 62), (50, 10)),
}


def build_character(collection: Collection, detail: int = 6) -> Object:
    """The armature, with its skin as a child. `detail` is the rings in each quarter of a joint."""
    bones = dict(_BONES)
    for name, (parent, head, tail, *radii) in _BONES.items():
        if name.endswith(".L"):
            head, tail = ((-x, y, z) for x, y, z in (head, tail))
            bones[name.replace(".L", ".R")] = (parent.replace(".L", ".R"), head, tail, *radii)
    rig = _build_rig(collection, bones)
    skin = build_skin(bones, detail)
    skin.parent = rig
    modifier = skin.modifiers.new("Armature", "ARMATURE")
    assert isinstance(modifier, bpy.types.ArmatureModifier)
    modifier.object = rig
    collection.objects.link(skin)
    _animate(rig)
    return rig


def _build_rig(collection: Collection, bones: dict[str, Any]) -> Object:
    armature = bpy.data.armatures.new("Guard")
    rig = bpy.data.objects.new("Guard", armature)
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
    capsules = [_capsule(detail, *bone[1:]) for bone in bones.values()]
    count = len(capsules[0][0])
    points = np.concatenate([capsule[0] for capsule in capsules])
    faces = [
        [vertex + number * count for vertex in face]
        for number, (_, _, own_faces) in enumerate(capsules)
        for face in own_faces
    ]
    mesh = bpy.data.meshes.new("Guard Body")
    mesh.from_pydata(points.tolist(), [], faces, shade_flat=False)
    skin = bpy.data.objects.new("Guard Body", mesh)
    groups = {name: skin.vertex_groups.new(name=name) for name in bones}
    for number, (name, (parent, *_)) in enumerate(bones.items()):
        # The first part of each bone's flesh bends with its parent.
        shares = np.interp(capsules[number][1], [0, 0.3], [0.5 if parent else 0, 0])
        for share in np.unique(shares).tolist():
            vertices = (np.flatnonzero(shares == share) + number * count).tolist()
            groups[name].add(vertices, 1 - share, "REPLACE")
            if share:
                groups[parent].add(vertices, share, "REPLACE")
    return skin


def _capsule(
    detail: int, head: Any, tail: Any, head_radius: float, tail_radius: float
) -> tuple[Array, Array, list[list[int]]]:
    """Its points, how far along the bone each is, and its faces."""
    axis = np.subtract(tail, head)
    x, y, z = frame_around(axis / np.linalg.norm(axis))
    dome = np.linspace(0, math.pi / 2, detail + 1)[1:] - 0.05
    along = np.concatenate([np.zeros(detail), np.linspace(0, 1, detail), np.ones(detail)])
    latitude = np.concatenate([-dome[::-1], np.zeros(detail), dome])
    radius = np.interp(along, [0, 1], [head_radius, tail_radius])
    centres = head + np.outer(along, axis) + np.outer(radius * np.sin(latitude), z)
    angles = np.arange(4 * detail) * math.tau / (4 * detail)
    circle = np.outer(np.cos(angles), x) + np.outer(np.sin(angles), y)
    points = centres[:, None] + (radius * np.cos(latitude))[:, None, None] * circle
    rings = np.arange(points.size // 3).reshape(len(along), -1)
    faces = [*quads_between(rings).tolist(), rings[0, ::-1].tolist(), rings[-1].tolist()]
    return points.reshape(-1, 3), along.repeat(len(angles)), faces


def _animate(rig: Any) -> None:
    for frame, (shift, *turns) in (_POSES | {LAST_FRAME: _POSES[1]}).items():
        hips = rig.pose.bones["hips"]
        hips.location = Vector((shift, 0, 0)) @ hips.bone.matrix_local.to_3x3()
        hips.keyframe_insert("location", frame=frame)
        for name, (heading, lift) in zip(_POSED, turns, strict=True):
            bone = rig.pose.bones[name]
            rest = bone.bone.matrix_local.to_quaternion()
            turn = Euler((0, -math.radians(lift), math.radians(heading))).to_quaternion()
            bone.rotation_quaternion = rest.inverted() @ turn @ rest
            bone.keyframe_insert("rotation_quaternion", frame=frame)
