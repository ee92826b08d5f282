"""A guard moves only free controls of its own rig, and what else a hand holds stays put."""

import bpy
import numpy as np
import pytest
from bodies import block_at, played
from farm import without_the_add_on
from fights import assert_nothing_left, at_the_chest, impacts_of, post
from oracles import close
from polishing import LEFT_ARM, RIGHT_ARM, add_ik, our_constraints, watch
from scenes import change, cube, fingerprint, go_to, select, track
from shield_cast import api

FRAMES = range(1, 50, 2)
FEET = ["mixamorig:LeftFoot", "mixamorig:RightFoot"]


def railing():
    return cube(name="Railing", location=(0.45, 0.1, 1.1), scale=[0.03] * 3)


def one_target_for_both(rig):
    select(rig), bpy.ops.object.mode_set(mode="EDIT")
    grip = change(rig.data.edit_bones.new("grip"), head=(0, -0.25, 1.1), tail=(0, -0.35, 1.1))
    change(grip, use_deform=False, parent=rig.data.edit_bones["root"])
    add_ik(rig, LEFT_ARM, rig, "grip"), add_ik(rig, RIGHT_ARM, rig, "grip")


def keyed_hold(rig):
    solver = add_ik(rig, LEFT_ARM, railing())
    for frame, influence in ((1, 1), (40, 0.3)):
        change(solver, influence=influence).keyframe_insert("influence", frame=frame)


def glued_hand(rig):
    rig.pose.bones[LEFT_ARM[2]].constraints.new("COPY_ROTATION").target = railing()
    add_ik(rig, LEFT_ARM, bpy.data.objects["Railing"])


HOLDS = {
    "a railing": lambda rig: add_ik(rig, LEFT_ARM, railing()),
    "a railing, with no influence": lambda rig: add_ik(rig, LEFT_ARM, railing(), influence=0),
    "a railing, with keys": keyed_hold,
    "a railing, with the hand too": glued_hand,
    "its own thigh": lambda rig: add_ik(rig, LEFT_ARM, rig, "mixamorig:LeftUpLeg"),
    "one target for both hands": one_target_for_both,
}


@pytest.mark.parametrize(
    "hold", [next(iter(HOLDS)), *(pytest.param(n, marks=pytest.mark.slow) for n in [*HOLDS][1:])]
)
def test_a_hand_lets_go_for_its_block_and_takes_hold_again(hold):
    rig, flying = post(HOLDS[hold]), at_the_chest(20, 1.0)
    if hold.startswith("a railing") and "no influence" not in hold:
        # A free hand with a shield would block in its place.
        api.remove(bpy.data.objects[f"Shield {RIGHT_ARM[2]}"])
    things = [rig, *(obj for obj in bpy.context.scene.objects if obj.name == "Railing")]
    go_to(1)
    before, paths = fingerprint(), [track(obj, FRAMES) for obj in things]
    own = played(rig, [*LEFT_ARM, *FEET], FRAMES)
    assert not api.guard(rig, flying).warnings

    close([track(obj, FRAMES) for obj in things], paths, 1e-7)
    guarded = played(rig, [*LEFT_ARM, *FEET], FRAMES)
    close(guarded[:, 3:], own[:, 3:], 2e-3), close(guarded[-1], own[-1], 1e-4)
    assert np.linalg.norm(np.diff(guarded[..., :3, 3], axis=0), axis=-1).max() < 0.45
    (impact,) = impacts_of(flying, rig)
    block = block_at(rig, "Mixamo", impact)
    assert impact.kind == "SHIELD" and block.side == 0 and block.gap < 0.35
    assert not api.is_out_of_date() and (go_to(1) or not api.is_out_of_date())

    go_to(20), api.clear_impacts(), api.clear_guard(rig), go_to(1)
    assert_nothing_left(before)
    assert not any(each.mute for bone in rig.pose.bones for each in bone.constraints)
    close(played(rig, [*LEFT_ARM, *FEET], FRAMES), own, 1e-5)


@pytest.mark.slow
def test_a_hand_keeps_hold_while_the_other_blocks():
    rig = post(HOLDS["a railing"])
    wrist = played(rig, LEFT_ARM[2:], FRAMES)[..., :3, 3]
    api.guard(rig, at_the_chest(20, -0.6), legs=False)
    close(played(rig, LEFT_ARM[2:], FRAMES)[..., :3, 3], wrist, 2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("hold", ["a railing, with the hand too", "one target for both hands"])
def test_letting_go_is_baked_too_and_needs_no_add_on(hold, tmp_path):
    rig = post(HOLDS[hold])
    own = watch(rig, FRAMES)
    api.guard(rig, [at_the_chest(14, 1.0), at_the_chest(30, -1.0)])
    guarded, name = watch(rig, FRAMES), rig.name
    api.bake_guard(rig, "Shot")
    assert watch(rig, FRAMES).gap(guarded) < 0.003
    api.bake_guard(rig)
    assert not our_constraints(rig) and not rig.animation_data.drivers
    joints = played(rig, LEFT_ARM, FRAMES)
    assert watch(rig, FRAMES).gap(guarded) < 0.003
    with without_the_add_on(tmp_path):
        close(played(bpy.data.objects[name], LEFT_ARM, FRAMES[::-1])[::-1], joints, 1e-5)
    rig = bpy.data.objects[name]
    go_to(14), api.clear_bake(rig)
    assert watch(rig, FRAMES).gap(guarded) < 1e-4
    api.clear_guard(rig)
    assert watch(rig, FRAMES).gap(own) < 1e-4
