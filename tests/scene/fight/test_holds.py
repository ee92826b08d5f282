"""A hand keeps its hold on a handrail or a two-handed weapon, unless it has to block."""

import bpy
import numpy as np
import pytest
import rigs
from bodies import played
from fights import post
from oracles import close
from polishing import LEFT_ARM, RIGHT_ARM, add_ik
from scenes import animate, change, cube, go_to, link, matrix
from shield_cast import api
from shield_cast.scene.fight.guard.holds import Holds
from shield_cast.scene.rigs.anatomy import find_anatomy

FRAMES = range(1, 70)
RAIL = (0.4, -0.15, 1.1)


def fire(rig, count=6, **options):
    quick = {"frame_end": 60, "lights": False, "sparks": 0}
    outcome = api.add_volley(rig, guard=True, count=count, **quick, **options)
    assert not outcome.warnings
    return outcome.shots


def list_hands(volley):
    shots = api.shots_of(volley)
    assert {shot.fate for shot in shots} == {"BLOCKED"}
    return [shot.hand for shot in shots]


def trace_wrist(rig, frames=FRAMES):
    return played(rig, LEFT_ARM[2:], frames)[:, 0, :3, 3]


def hold_rail(rig):
    return add_ik(rig, LEFT_ARM, cube(name="Rail", location=RAIL, scale=[0.02] * 3))


def hold_weapon(rig):
    """The right hand is before the chest, and the left has IK to the hilt of its sword."""
    add_ik(rig, RIGHT_ARM, link("Pose", location=(-0.05, -0.3, 1.25), parent=rig))
    sword = cube(name="Sword", location=(0, -0.3, 1.15), scale=[0.015] * 3)
    held = change(sword.constraints.new("CHILD_OF"), target=rig, subtarget=RIGHT_ARM[2])
    bpy.context.view_layer.update()
    add_ik(rig, LEFT_ARM, sword)
    return held


@pytest.mark.slow
@pytest.mark.parametrize("legs", [True, False])
def test_the_free_hand_blocks_and_the_other_stays_on_its_rail(legs):
    rig = post(hold_rail)
    volley = fire(rig, guns=link("Gun", location=(4, -4, 1.5)))
    assert not api.guard(rig, volley, legs=legs).unblocked
    assert list_hands(volley) == ["RIGHT"] * 6
    close(trace_wrist(rig), [RAIL] * len(FRAMES), 0.003)


@pytest.mark.slow
def test_a_defence_takes_the_hand_off_its_rail_for_that_block_alone():
    rig = post(hold_rail)
    volley = fire(rig, count=2)
    first, second = api.shots_of(volley)
    for defence in ("LEFT", "BOTH"):
        api.edit_shot(volley, first.name, defence=defence)
        assert list_hands(volley) == [defence, "RIGHT"]
        away, back = np.linalg.norm(trace_wrist(rig, [first.frame, second.frame]) - RAIL, axis=1)
        assert away > 0.15 and back < 0.003
    api.edit_shot(volley, first.name, defence="AUTO")
    assert list_hands(volley) == ["RIGHT"] * 2


@pytest.mark.slow
def test_the_guard_follows_a_new_hold_for_as_long_as_it_is_keyed():
    rig = post()
    volley = fire(rig)
    before = list_hands(volley)
    solver = hold_rail(rig)
    for frame, influence in ((32, 1), (33, 0)):
        change(solver, influence=influence).keyframe_insert("influence", frame=frame)
    # The new pose counts as polish at first.
    api.update_fight(), api.hand_back(rig)
    frames = [shot.frame for shot in api.shots_of(volley)]
    pairs = list(zip(frames, before, list_hands(volley), strict=True))
    assert {new for frame, old, new in pairs if frame < 33 and old == "LEFT"} == {"RIGHT"}
    assert {new for frame, old, new in pairs if frame > 40 and old == "LEFT"} == {"LEFT"}


@pytest.mark.slow
def test_the_second_hand_stays_on_a_two_handed_weapon():
    rig = post(hold_weapon)
    assert list_hands(fire(rig)) == ["RIGHT"] * 6
    hilts = [go_to(frame) or matrix(bpy.data.objects["Sword"])[:3, 3] for frame in FRAMES]
    assert np.ptp(hilts, axis=0).max() > 0.2
    close(trace_wrist(rig), hilts, 0.01)


def list_grips(rig):
    """For the set and then for the other hand, whether each of the two hands holds on to it."""
    holds = Holds(find_anatomy(rig))
    holds.read_frame(bpy.context.evaluated_depsgraph_get())
    grips = holds.build_grips(24)
    return np.ravel(grips).tolist() if grips else None


def test_what_is_the_characters_own_is_no_hold():
    rig, _ = rigs.humanoid("Mixamo")
    control = link("Control", location=RAIL)
    solver = add_ik(rig, LEFT_ARM, control)
    assert list_grips(rig) == [1, 0, 0, 0]
    animate(control, "location", {1: RAIL, 9: (0.4, 0, 1)})
    assert list_grips(rig) is None
    change(solver, target=rig, subtarget="mixamorig:LeftUpLeg")
    rig.pose.bones["root"].constraints.new("CHILD_OF").target = cube(name="Wagon")
    assert list_grips(rig) is None
    solver.subtarget = RIGHT_ARM[2]
    assert list_grips(rig) == [0, 0, 1, 0]


@pytest.mark.slow
def test_a_rigify_hand_holds_on_through_its_control_while_that_has_the_say():
    rig = rigs.rigify("human")
    assert list_grips(rig) is None
    hold = rig.pose.bones["hand_ik.L"].constraints.new("CHILD_OF")
    hold.target = cube(name="Rail")
    assert list_grips(rig) == [1, 0, 0, 0]
    change(hold, target=rig, subtarget="hand_ik.R")
    assert list_grips(rig) == [0, 0, 1, 0]
    rig.pose.bones["upper_arm_parent.L"]["IK_FK"] = 1.0
    rig.update_tag()
    assert list_grips(rig) is None
