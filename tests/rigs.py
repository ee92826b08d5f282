"""Skeletons in the styles that artists bring, and generated Rigify rigs."""

import tempfile

import bpy
import numpy as np
from mathutils import Matrix
from scenes import go_to, link, run_apart, select

_ARM = [(0.04, 0, 1.45), (0.18, 0, 1.45), (0.45, 0.02, 1.45), (0.71, 0, 1.45)]
_LEG = [(0.1, 0, 0.95), (0.1, -0.02, 0.52), (0.1, 0, 0.08), (0.1, -0.13, 0.02)]
_SPINE = [(0, 0, 1.0), (0, 0, 1.15), (0, 0, 1.35), (0, 0, 1.52), (0, 0, 1.62)]
# How a part is named on each side, and the names of the arm's and the leg's bones.
STYLES = {
    "Mixamo": (
        "mixamorig:Left{}",
        "mixamorig:Right{}",
        "Shoulder Arm ForeArm Hand UpLeg Leg Foot ToeBase HandIndex HandMiddle HandRing",
    ),
    "Unreal": (
        "{}_l",
        "{}_r",
        "clavicle upperarm lowerarm hand thigh calf foot ball index middle ring",
    ),
    "VRM": (
        "J_Bip_L_{}",
        "J_Bip_R_{}",
        "Shoulder UpperArm LowerArm Hand UpperLeg LowerLeg Foot ToeBase Index Middle Ring",
    ),
    "Biped": (
        "Bip01 L {}",
        "Bip01 R {}",
        "Clavicle UpperArm Forearm Hand Thigh Calf Foot Toe0 Finger1 Finger2 Finger3",
    ),
    "Nameless": ("a{}", "b{}", "1 2 3 4 5 6 7 8 9 10 11"),
}
_generated, _first_pose = {}, {}

# In a process of its own, as the bpy module cannot exit once Rigify has run.
_GENERATE = """
import bpy, os
bpy.ops.wm.read_homefile(use_empty=True)
bpy.ops.preferences.addon_enable(module="rigify")
bpy.ops.object.armature_{kind}_metarig_add()
meta = bpy.context.object
bpy.ops.object.mode_set(mode="EDIT")
face = meta.data.edit_bones["face"]
for bone in [*face.children_recursive, face]:
    meta.data.edit_bones.remove(bone)
bpy.ops.object.mode_set(mode="OBJECT")
bpy.ops.pose.rigify_generate()
bpy.data.batch_remove([meta, *bpy.data.texts])
bpy.ops.wm.save_as_mainfile(filepath={path!r})
os._exit(0)
"""


def humanoid(style):
    """The rig, and the names of its left and right hands."""
    *sides, parts = STYLES[style]
    parts = parts.split()
    rig = link(style, bpy.data.armatures.new(style))
    select(rig)
    bpy.ops.object.mode_set(mode="EDIT")

    def chain(names, heads, parent, mirror=1):
        for name, (x, y, z) in zip(names, heads, strict=True):
            bone = rig.data.edit_bones.new(name)
            # As importers leave them: the tails say nothing.
            bone.head, bone.tail, bone.parent = (mirror * x, y, z), (mirror * x, y + 0.1, z), parent
            parent = bone
        return parent

    root = chain(["root"], [(0, 0, 0)], None)
    chain([f"trunk{n}" for n in range(5)], _SPINE, root)
    hips, chest = (rig.data.edit_bones[name] for name in ("trunk0", "trunk2"))
    for side, mirror in zip(sides, (1, -1), strict=True):
        names = [side.format(part) for part in parts]
        hand = chain(names[:4], _ARM, chest, mirror)
        chain(names[4:8], _LEG, hips, mirror)
        for finger, y in zip(names[8:], (-0.03, 0, 0.03), strict=True):
            chain([f"{finger}_1", f"{finger}_2"], [(0.8, y, 1.45), (0.85, y, 1.45)], hand, mirror)
        if style == "Unreal":
            chain([side.format("ik_hand")], _ARM[-1:], root, mirror)
            chain([side.format("lowerarm_twist_01")], [(0.6, 0, 1.45)], hand.parent, mirror)
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig, [side.format(parts[3]) for side in sides]


def rigify(kind):
    """Generated once, without the face, which takes most of the time."""
    if kind not in _generated:
        folder = tempfile.TemporaryDirectory()
        run_apart(_GENERATE.format(kind=kind, path=f"{folder.name}/rig.blend"))
        _generated[kind] = folder
    bpy.ops.wm.open_mainfile(filepath=f"{_generated[kind].name}/rig.blend")
    select(bpy.data.objects["rig"])
    return bpy.data.objects["rig"]


def head(rig, bone):
    posed = rig.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return np.array(posed.matrix_world @ posed.pose.bones[bone].head)


def shift(rig, bone, offset):
    """Move a bone in the armature's space, without turning it."""
    posed = rig.pose.bones[bone]
    posed.matrix = Matrix.Translation(offset) @ posed.matrix
    bpy.context.view_layer.update()


def play(rig, action):
    # A clip leaves alone the channels that it has no keys for.
    for bone in rig.pose.bones:
        bone.matrix_basis = _first_pose.setdefault((rig.name, bone.name), bone.matrix_basis.copy())
    rig.animation_data.action = action
    if getattr(action, "slots", None):
        slots = [slot for slot in action.slots if slot.name_display == rig.name]
        rig.animation_data.action_slot = (slots or action.slots)[0]
    go_to(1)


def play_clip(rig, name):
    """Plays only the imported action whose name starts with this one."""
    for track in rig.animation_data.nla_tracks:
        track.mute = True
    play(rig, next(action for action in bpy.data.actions if action.name.startswith(name)))
