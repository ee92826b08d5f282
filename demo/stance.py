"""Keys the fighter's stance: left foot forward, knees bent, hands open, and never quite still."""

import math
from typing import Any

import numpy as np
from bpy.types import Object
from mathutils import Euler, Matrix, Quaternion, Vector

from ..scene.common.animation import write_keys

_PERIOD = 48
"""The frames of one loop, in which the weight goes from foot to foot and back, with two bounces."""
_LAG = 0.45
"""How far the chest trails the hips, and the hands the chest, in radians of the loop."""

# The ankle, and the heading of the toes in degrees.
_FEET = {"L": ((0.3, -0.27, 0.09), 14), "R": ((-0.36, 0.22, 0.09), -52)}
# The wrist, the way that the elbow points, and the hand's rotation from palm down, in degrees.
_HANDS = {
    "L": ((0.36, -0.5, 1.27), (0.6, 0.2, -1), (-5, -50, -72)),
    "R": ((-0.36, -0.14, 0.94), (-0.6, 0.8, 0), (-10, 22, 62)),
}
# How far each joint of a finger bends, in degrees.
_CURLS = {"thumb": 9, "index": 9, "middle": 14, "ring": 19, "little": 23}

Rotations = dict[str, Quaternion]
"""For each bone, its rotation from rest, in the rig's space."""


def animate_stance(rig: Object) -> None:
    """Key one loop of the stance from frame 1, and have it repeat."""
    frames = np.arange(_PERIOD + 1)
    poses = [_compute_pose(rig, math.tau * frame / _PERIOD) for frame in frames]
    curves = []
    for bone in rig.pose.bones:
        rest = bone.bone.matrix_local.to_quaternion()
        keys = []
        for _, rotations in poses:
            parent = rotations[bone.parent.name] if bone.parent else Quaternion()
            key = rest.inverted() @ parent.inverted() @ rotations[bone.name] @ rest
            keys.append(np.array(key) * math.copysign(1, key.w))
        curves += write_keys(rig, bone.path_from_id("rotation_quaternion"), frames + 1, keys)
    hips = rig.pose.bones["hips"]
    shifts = [shift @ hips.bone.matrix_local.to_3x3() for shift, _ in poses]
    curves += write_keys(rig, hips.path_from_id("location"), frames + 1, np.array(shifts))
    for curve in curves:
        curve.modifiers.new("CYCLES")


def _compute_pose(rig: Any, phase: float) -> tuple[Vector, Rotations]:
    """Return the hips' shift and the bones' rotations, at a phase of the loop in radians."""
    bones = rig.data.bones
    sway, late_sway = math.sin(phase), math.sin(phase - _LAG)
    bounce, late_bounce = math.cos(2 * phase), math.cos(2 * (phase - _LAG))
    shift = Vector((-0.025 + 0.016 * sway, -0.028 * sway, -0.165 + 0.016 * bounce))
    rotations = {
        "hips": _rotate(10, 0, -26 + 3 * sway),
        "spine": _rotate(14 - late_bounce, 1, -24 + 3 * late_sway),
        "chest": _rotate(17 - 1.5 * late_bounce, -2, -21 + 4 * late_sway),
        "neck": _rotate(15, 0, -6),
        "head": _rotate(7 + late_bounce, 0, 8),
    }

    def locate(name: str) -> Vector:
        bone = bones[name]
        if not bone.parent:
            return bone.head_local + shift
        offset = bone.head_local - bone.parent.head_local
        return locate(bone.parent.name) + rotations[bone.parent.name] @ offset

    def reach(names: list[str], goal: Vector, pole: Vector) -> None:
        rest = [bones[name].head_local for name in names]
        rotations[names[0]], rotations[names[1]] = _solve_limb(rest, locate(names[0]), goal, pole)

    for side, sign in (("L", 1), ("R", -1)):
        ankle, heading = _FEET[side]
        foot = rotations[f"foot.{side}"] = _rotate(0, 0, heading)
        leg = [f"{part}.{side}" for part in ("thigh", "shin", "foot")]
        reach(leg, Vector(ankle), foot @ Vector((0, -1, 0)))

        wrist, elbow, angles = _HANDS[side]
        trailing = phase - 2 * _LAG
        drift = Vector((0.01, -0.02 - 0.015 * sign, 0)) * math.sin(trailing)
        drift.z = 0.014 * math.cos(2 * trailing + 0.4 * sign)
        rotations[f"shoulder.{side}"] = rotations["chest"] @ _rotate(0, 0, -8 * sign)
        arm = [f"{part}.{side}" for part in ("upper_arm", "forearm", "hand")]
        reach(arm, Vector(wrist) + drift, Vector(elbow))
        hand = rotations[f"hand.{side}"] = _rotate(*angles)

        for finger, curl in _CURLS.items():
            bone = bones[f"{finger}.1.{side}"]
            hinge = (bone.tail_local - bone.head_local).cross(Vector((0, 0, -1)))
            bend = math.radians(curl + 3 * math.sin(trailing + curl / 10))
            for joint in (1, 2, 3):
                turn = Quaternion(hinge, bend * (joint - 0.7))
                rotations[f"{finger}.{joint}.{side}"] = hand @ turn
    return shift, rotations


def _rotate(*degrees: float) -> Quaternion:
    return Euler([math.radians(angle) for angle in degrees]).to_quaternion()


def _solve_limb(
    rest: list[Vector], root: Vector, goal: Vector, pole: Vector
) -> tuple[Quaternion, Quaternion]:
    """Return the rotations of two bones that reach from `root` to `goal`, bending toward `pole`.

    `rest` is their three joints at rest, where they must be a little bent.
    """
    upper, lower = rest[1] - rest[0], rest[2] - rest[1]
    span = goal - root
    along = (span.length_squared + upper.length_squared - lower.length_squared) / (2 * span.length)
    outward = (pole - pole.project(span)).normalized()
    middle = span.normalized() * along + outward * math.sqrt(upper.length_squared - along**2)
    rest_hinge, hinge = upper.cross(lower), middle.cross(span)
    return (
        _orient(middle, hinge) @ _orient(upper, rest_hinge).inverted(),
        _orient(span - middle, hinge) @ _orient(lower, rest_hinge).inverted(),
    )


def _orient(x: Any, y: Any) -> Quaternion:
    """Return the rotation that takes X and Y to these two perpendicular directions."""
    x, y = x.normalized(), y.normalized()
    return Matrix((x, y, x.cross(y))).transposed().to_quaternion()
