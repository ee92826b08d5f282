"""A mannequin with fingers, and what a guard does to a body, measured by plain playback."""

import math
from dataclasses import dataclass

import bpy
import numpy as np
from mathutils import Euler, Vector
from scenes import axis, go_to, select, where
from shield_cast.scene.rigs.skeleton import Build
from shield_cast.scene.shields.settings import read_settings

# The shoulder, the elbow and the wrist, with the side to fill in; then the hips and the neck.
JOINTS = {
    "demo": ("upper_arm.{S} forearm.{S} hand.{S}", "hips neck"),
    "CesiumMan": (
        {
            "L": "Skeleton_arm_joint_L__4_ Skeleton_arm_joint_L__3_ Skeleton_arm_joint_L__2_",
            "R": "Skeleton_arm_joint_R Skeleton_arm_joint_R__2_ Skeleton_arm_joint_R__3_",
        },
        "Skeleton_torso_joint_1 Skeleton_neck_joint_1",
    ),
    "RiggedFigure": (
        "arm_joint_{S}_1 arm_joint_{S}_2 arm_joint_{S}_3",
        "torso_joint_1 neck_joint_1",
    ),
    "RobotExpressive": ("UpperArm.{S} LowerArm.{S} Palm2.{S}", "Hips Neck"),
    "cmu": ("{Side}Arm {Side}ForeArm {Side}Hand", "Hips Neck1"),
    "Mixamo": ("mixamorig:{Side}Arm mixamorig:{Side}ForeArm mixamorig:{Side}Hand", "trunk0 trunk3"),
    "rig": ("DEF-upper_arm.{S} DEF-forearm.{S} DEF-hand.{S}", "DEF-spine DEF-spine.004"),
}
TORSO = 0.15
"""Its radius, for a person."""


def joints_of(name):
    """The left arm's three, the right arm's, the hips and the neck."""
    arm, trunk = JOINTS[name.partition("_")[0]]
    arms = [
        (arm[side[0]] if isinstance(arm, dict) else arm).format(S=side[0], Side=side)
        for side in ("Left", "Right")
    ]
    return " ".join([*arms, trunk]).split()


def add_fingers(rig):
    """On motion capture, in place of its stubs. They are curled, as in a loose fist."""
    select(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    bones = rig.data.edit_bones
    for side, way in (("Left", 1), ("Right", -1)):
        hand = bones[f"{side}Hand"]
        for stub in hand.children_recursive:
            bones.remove(stub)
        for finger, (x, y, spread) in enumerate(
            [(0.03, -0.035, -0.02), *((0.085, 0.021 * n - 0.03, 0) for n in range(4))]
        ):
            parent = bones.new(f"{side}Palm{finger}")
            parent.head = hand.head + Vector((way * 0.01, y / 2, 0))
            parent.tail = hand.head + Vector((way * x, y, 0))
            parent.parent = hand
            for joint in range(3):
                bone = bones.new(f"{side}Finger{finger}{joint}")
                step = Vector((way * (0.03 + spread / 2), spread, 0))
                bone.head = hand.head + Vector((way * x, y, 0)) + step * joint
                bone.tail = bone.head + step
                bone.align_roll((0, 0, -1))
                bone.parent = parent
                parent = bone
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone in rig.pose.bones:
        if "Finger" in bone.name:
            bone.rotation_quaternion = Euler((0.6, 0, 0)).to_quaternion()


def played(rig, bones, frames):
    """(frames, bones, 4, 4) in the world."""

    def now():
        posed = rig.evaluated_get(bpy.context.evaluated_depsgraph_get())
        return [posed.matrix_world @ posed.pose.bones[bone].matrix for bone in bones]

    return np.array([go_to(frame) or now() for frame in frames], float)


def depths(joints):
    """For each frame, how near a forearm gets to the line of the spine."""
    elbows, wrists = joints[:, None, [1, 4]], joints[:, None, [2, 5]]
    points = elbows + (wrists - elbows) * np.linspace(0, 1, 9)[:, None, None]
    hips, neck = joints[:, 6, None, None], joints[:, 7, None, None]
    spine = neck - hips
    along = ((points - hips) * spine).sum(-1, keepdims=True) / (spine**2).sum(-1, keepdims=True)
    return np.linalg.norm(points - hips - spine * along.clip(0, 1), axis=-1).min(axis=1)


@dataclass
class Figures:
    """For a character 1.8 m tall."""

    on_body: int
    in_torso: int
    """Frames, beyond the clip's own."""
    wrist_to_shield: float
    palm_off: float
    """The median, in degrees."""
    added_speed: float
    elbow_bend: float
    """The least at a block, in degrees."""


def figures(rig, name, own, frames, impacts):
    """`own` is what `played` gave for the joints before the guard."""
    bones = joints_of(name)
    scale = 1.8 / Build(rig).stature
    before, after = (m[..., :3, 3] * scale for m in (own, played(rig, bones, frames)))
    inside = (depths(after) < TORSO) & (depths(after) < depths(before) - 0.005)
    steps = np.diff((after - before)[:, [2, 5]], axis=0)
    blocks = [block_at(rig, name, impact) for impact in impacts if impact.kind == "SHIELD"]
    return Figures(
        on_body=sum(impact.kind == "BODY" for impact in impacts),
        in_torso=int(inside.any(axis=1).sum()),
        wrist_to_shield=max(block.gap for block in blocks) * scale,
        palm_off=np.median([block.palm_off for block in blocks]),
        added_speed=np.linalg.norm(steps, axis=-1).max() * bpy.context.scene.render.fps,
        elbow_bend=min(block.bend for block in blocks),
    )


@dataclass
class Block:
    side: int
    """0 for the left."""
    gap: float
    palm_off: float
    bend: float
    elbow_drop: float
    """Below the middle of the line from the shoulder to the wrist."""


def block_at(rig, name, impact):
    joints = joints_of(name)
    side = joints.index(read_settings(impact.target).source.bone) // 3
    bones = joints[3 * side : 3 * side + 3]
    (arm,) = played(rig, bones, [impact.frame])
    shoulder, elbow, wrist = arm[:, :3, 3]
    palm = arm[2, :3, :3] @ _palm(rig, name, bones[1:])
    return Block(
        side,
        gap=np.linalg.norm(where(impact.target) - wrist),
        palm_off=degrees_between(palm, axis(impact.target)),
        bend=degrees_between(elbow - shoulder, wrist - elbow),
        elbow_drop=(shoulder[2] + wrist[2]) / 2 - elbow[2],
    )


def degrees_between(one, other):
    return math.degrees(Vector(one).angle(Vector(other)))


def _palm(rig, name, bones):
    """In the hand's space. At rest the robot's face forward, and most others down."""
    elbow, hand = (rig.matrix_world @ rig.data.bones[bone].matrix_local for bone in bones)
    if name == "RobotExpressive":
        palm = Vector((0, -1, 0))
    elif name == "rig":
        index, little = (
            rig.data.bones[f"DEF-f_{finger}.01{bones[1][-2:]}"].head_local - hand.translation
            for finger in ("index", "pinky")
        )
        palm = little.cross(index) * math.copysign(1, index.x)
    else:
        along = (hand.translation - elbow.translation).normalized()
        palm = Vector((0, 0, -1)) + along * along.z
    return np.array(hand.to_3x3().inverted() @ palm)
