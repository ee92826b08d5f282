"""Guarded characters to polish and to bake, and the ways in which an animator keys them."""

from dataclasses import dataclass
from itertools import pairwise

import bpy
import numpy as np
from bodies import joints_of
from fights import fighter, post
from mathutils import Matrix, Quaternion
from rigs import play, rigify, shift
from scenes import change, cube, go_to, load_asset, modify, select
from shield_cast import api
from shield_cast.scene.common.compat import get_action_curves, select_bone
from shield_cast.scene.shields.characters import gather_character_barriers

LEFT_ARM = joints_of("Mixamo")[:3]
RIGHT_ARM = joints_of("Mixamo")[3:6]
ARM_CONTROLS = {
    "post": (LEFT_ARM[0], RIGHT_ARM[0]),
    "Mannequiny": ("upperarm.l", "upperarm.r"),
    "Rigify IK": ("hand_ik.L", "hand_ik.R"),
    "Rigify FK": ("upper_arm_fk.L", "upper_arm_fk.R"),
}


def mannequin():
    """Mannequiny, looping its fighting stance, with shields."""
    rig = load_asset("Mannequiny")
    for track in rig.animation_data.nla_tracks:
        track.mute = True
    play(rig, next(action for action in bpy.data.actions if "fight_idle" in action.name))
    for curve in get_action_curves(rig):
        curve.modifiers.new("CYCLES")
    return rig


def rigify_fighter(is_fk):
    """With bent knees and elbows, swaying, in IK or in FK."""
    rig = rigify("human")
    bones = rig.pose.bones
    shift(rig, "torso", (0, 0, -0.04))
    for side, way in (("L", 1), ("R", -1)):
        for limb in ("upper_arm", "thigh"):
            bones[f"{limb}_parent.{side}"]["IK_FK"] = float(is_fk)
        shift(rig, f"hand_ik.{side}", (-0.33 * way, -0.2, -0.15))
        bones[f"upper_arm_fk.{side}"].rotation_quaternion = Quaternion((0, 0, 1), -0.6 * way)
        bones[f"forearm_fk.{side}"].rotation_quaternion = Quaternion((1, 0, 0), 0.9)
        bones[f"f_index.01.{side}"].rotation_quaternion = Quaternion((1, 0, 0), 0.8)
    for frame, angle in ((1, 0), (30, 0.1), (60, -0.05), (90, 0)):
        bones["chest"].rotation_quaternion = Quaternion((0, 0, 1), angle)
        bones["chest"].keyframe_insert("rotation_quaternion", frame=frame)
    chest = cube(location=(0, 0, 1.3), scale=(0.15, 0.1, 0.3), parent=rig)
    chest.vertex_groups.new(name="DEF-spine.003").add(range(8), 1, "REPLACE")
    modify(chest, "ARMATURE", object=rig)
    rig.update_tag(), go_to(1)
    return rig


def sway(rig):
    """Lower the arms of `post`'s rig, and have it turn a little."""
    for arm, way in ((LEFT_ARM, 1), (RIGHT_ARM, -1)):
        rig.pose.bones[arm[0]].rotation_quaternion = Quaternion((0, 1, 0), 1.2 * way)
    for frame, angle in ((1, 0), (40, 0.1), (90, -0.05)):
        rig.pose.bones["trunk2"].rotation_quaternion = Quaternion((0, 0, 1), angle)
        rig.pose.bones["trunk2"].keyframe_insert("rotation_quaternion", frame=frame)


def guarded(kind, count=3, last=70, **options):
    """A character, and the volley at its body that it guards against."""
    if kind.startswith("Rigify"):
        rig = rigify_fighter("FK" in kind)
    elif kind == "post":
        rig = post(sway)
    else:
        rig = mannequin() if kind == "Mannequiny" else fighter(kind)
    change(bpy.context.scene, frame_start=1, frame_end=last)
    select(rig)
    if not gather_character_barriers(rig):
        api.add_shields(rig)
    span = {"frame_start": 1, "frame_end": last, "lights": False}
    return rig, api.add_volley(rig, at="BODY", guard=True, count=count, **span, **options).shots


def add_ik(rig, arm, target, subtarget="", **settings):
    """On the forearm of `post`'s rig, whose bones first get tails."""
    select(rig), bpy.ops.object.mode_set(mode="EDIT")
    for bone, child in pairwise(rig.data.edit_bones[name] for name in arm):
        bone.tail = child.head
        bone.align_roll((0, 0, 1))
    bpy.ops.object.mode_set(mode="OBJECT")
    solver = rig.pose.bones[arm[1]].constraints.new("IK")
    return change(solver, chain_count=2, target=target, subtarget=subtarget, **settings)


@dataclass
class Seen:
    """What plain playback shows: (frames, things, 2, 3) two points on each, in the world."""

    bones: np.ndarray
    shields: np.ndarray
    hits: dict

    def gap(self, other, rows=slice(None)):
        """The farthest that a bone or a shield is from where the other has it."""
        pairs = (self.bones, other.bones), (self.shields, other.shields)
        return max(np.linalg.norm(a[rows] - b[rows], axis=-1).max(initial=0) for a, b in pairs)

    def drift(self, other):
        """The farthest that a hit has moved. Each must be on the same thing."""
        targets = [{name: hit[0] for name, hit in seen.hits.items()} for seen in (self, other)]
        assert targets[0] == targets[1]
        return max(np.linalg.norm(hit[1] - other.hits[name][1]) for name, hit in self.hits.items())


def watch(rig, frames):
    shields = sorted(gather_character_barriers(rig), key=lambda obj: obj.name)
    names = [bone.name for bone in rig.data.bones if bone.use_deform]
    rows = []
    for frame in frames:
        go_to(frame)
        depsgraph = bpy.context.evaluated_depsgraph_get()
        posed = rig.evaluated_get(depsgraph)
        rows.append([posed.matrix_world @ posed.pose.bones[name].matrix for name in names])
        rows[-1] += [shield.evaluated_get(depsgraph).matrix_world.copy() for shield in shields]
    matrices = np.array(rows)
    places = matrices[..., :3, 3]
    axes = matrices[..., :3, :3].sum(axis=-1)
    tips = places + 0.1 * axes / np.linalg.norm(axes, axis=-1, keepdims=True)
    points = np.stack([places, tips], axis=2)
    hits = {hit.name: (hit.target.name, hit.location) for hit in reversed(api.impacts())}
    return Seen(points[:, : len(names)], points[:, len(names) :], hits)


def start_layer(rig):
    """Push the action down, so that new keys go on a Combine layer over it."""
    animation = rig.animation_data
    action, slot = animation.action, getattr(animation, "action_slot", None)
    strip = animation.nla_tracks.new().strips.new("Clip", int(action.frame_range[0]), action)
    strip.blend_type = animation.action_blend_type
    if slot:
        strip.action_slot = slot
    strip.frame_start_ui, strip.action_frame_end = action.frame_range[0], 200
    change(animation, action=None, action_blend_type="COMBINE")


def key_on_top(rig, name, frame, turn=None, move=None, reach=4):
    """Nudge a control on one frame, and keep it as it was from `reach` frames on to each side."""
    bone = rig.pose.bones[name]
    is_quaternion = bone.rotation_mode == "QUATERNION"
    path = "location" if move else "rotation_quaternion" if is_quaternion else "rotation_euler"
    # In the clip itself, a loop is unrolled first, or the change would come round again.
    is_layer = rig.animation_data.action_blend_type == "COMBINE" and not get_action_curves(rig)
    frames = (
        range(frame - reach, frame + reach + 1)
        if is_layer
        else range(-22, bpy.context.scene.frame_end + 30)
    )
    poses = {each: go_to(each) or bone.matrix_basis.copy() for each in frames}
    for curve in get_action_curves(rig):
        if curve.data_path == bone.path_from_id(path):
            curve.keyframe_points.clear()
            for modifier in curve.modifiers[:]:
                curve.modifiers.remove(modifier)
    for each, pose in poses.items():
        share = max(1 - abs(each - frame) / reach, 0)
        nudge = (
            Matrix.Translation(np.multiply(move, share))
            if move
            else Matrix.Rotation(turn[1] * share, 4, turn[0])
        )
        go_to(each)
        bone.matrix_basis = pose @ nudge
        bone.keyframe_insert(path, frame=each)
    go_to(frame)


def bake_action(rig, part="", **options):
    """Run Blender's own Bake Action over the scene's frames, on the bones whose names so begin."""
    scene = bpy.context.scene
    select(rig), bpy.ops.object.mode_set(mode="POSE")
    for bone in rig.pose.bones:
        select_bone(bone, bone.name.startswith(part))
    span = {"frame_start": scene.frame_start, "frame_end": scene.frame_end}
    bpy.ops.nla.bake(**span, bake_types={"POSE"}, visual_keying=True, **options)
    bpy.ops.object.mode_set(mode="OBJECT")


def our_constraints(rig):
    return [
        constraint
        for bone in rig.pose.bones
        for constraint in bone.constraints
        if "shield_cast" in (getattr(constraint, "target", None) or ())
    ]


def states(volley):
    return [shot.block for shot in api.shots_of(volley)]
