"""Bones that move no vertex are no limbs, though an importer marks them all as deforming."""

import bpy
import numpy as np
import pytest
from props import character
from rigs import head, humanoid, rigify
from scenes import go_to, load_asset, mesh, modify, refused, select
from shield_cast import api
from shield_cast.scene.rigs.anatomy import Anatomy
from shield_cast.scene.rigs.skeleton import Skeleton


def weigh(rig, bones):
    """Give the rig a skin with a triangle on each of these bones, and a group for every bone."""
    points = [head(rig, bone) + corner for bone in bones for corner in np.eye(3) / 50]
    skin = mesh(points, np.arange(len(points)).reshape(-1, 3).tolist(), parent=rig)
    modify(skin, "ARMATURE", object=rig)
    for bone in rig.data.bones:
        skin.vertex_groups.new(name=bone.name).add([0], 0, "REPLACE")
    for index, bone in enumerate(bones):
        skin.vertex_groups[bone].add(range(3 * index, 3 * index + 3), 1, "REPLACE")


def add_control_legs(rig, parent):
    """Add a pair of long chains that lie along the floor."""
    select(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    bones = rig.data.edit_bones
    for side, x in (("L", 0.1), ("R", -0.1)):
        above = bones[parent]
        for index, y in enumerate((-0.6, 0, 0.6)):
            bone = bones.new(f"roll{index}.{side}")
            bone.head, bone.tail, bone.parent = (x, y, 0), (x, y, 0.1), above
            above = bone
    bpy.ops.object.mode_set(mode="OBJECT")


@pytest.mark.parametrize("parent", ["root", "trunk0", "trunk2"])
@pytest.mark.parametrize("style", ["Mixamo", "Nameless"])
def test_controls_are_no_limbs_wherever_they_hang(style, parent):
    rig, _ = humanoid(style)
    plain = Anatomy(rig)
    # The finger tips have no weights, and stay parts of their hands.
    weigh(rig, [bone.name for bone in rig.data.bones if not bone.name.endswith(("root", "_2"))])
    add_control_legs(rig, parent)
    anatomy = Anatomy(rig)
    assert anatomy.skeleton.joints == plain.skeleton.joints
    assert (anatomy.parts, anatomy.limbs) == (plain.parts, plain.limbs)


def test_a_piece_of_a_skin_drops_no_limb():
    rig, _ = humanoid("Unreal")
    weigh(rig, ["trunk2"])
    assert Skeleton(rig).joints == rig.data.bones.keys()


@pytest.mark.slow
def test_a_whole_control_rig_that_is_marked_as_deforming():
    rig = rigify("human")
    plain = Anatomy(rig)
    weigh(rig, plain.skeleton.joints)
    for bone in rig.data.bones:
        bone.use_deform = True
    anatomy = Anatomy(rig)
    assert (anatomy.hips, anatomy.parts) == (plain.hips, plain.parts)


@pytest.mark.slow
def test_the_barbarian_guards_with_his_arms():
    rig = character("Barbarian", "Idle")
    shields = api.add_shields(rig).results
    assert [shield.name[-7:] for shield in shields] == ["wrist.l", "wrist.r"]
    volley = api.add_volley(rig, at="BODY", count=4, frame_start=1, frame_end=60).shots
    frames = [shot.frame for shot in api.shots_of(volley)]

    def read_wrists():
        return np.array([go_to(f) or [head(rig, f"wrist.{side}") for side in "lr"] for f in frames])

    before = read_wrists()
    guarded = api.guard(rig, volley)
    assert not guarded.unblocked and not any("No arm" in text for text in guarded.warnings)
    assert np.linalg.norm(read_wrists() - before, axis=2).max(axis=1).min() > 0.1


@pytest.mark.slow
def test_the_fox_stays_a_quadruped():
    rig = load_asset("Fox")
    with refused("stands on four legs"):
        api.add_shields(rig)
