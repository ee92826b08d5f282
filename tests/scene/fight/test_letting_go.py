"""A limb lets go of a constraint that the artist animates, and that animation still plays."""

import bpy
import numpy as np
import pytest
from bodies import block_at, played
from farm import without_the_add_on
from fights import at_the_chest, impacts_of, post
from oracles import close
from polishing import LEFT_ARM, RIGHT_ARM, add_ik, watch
from scenes import animate, change, cube, go_to
from shield_cast import api
from shield_cast.scene.common.animation import drive, make_property_input

pytestmark = pytest.mark.slow
FRAMES = range(1, 70, 3)


def hold_until_frame_60(*settings, has_two_shields=False):
    """A character with a hand on a railing, and the constraint that is animated to hold it."""

    def prepare(rig):
        railing = cube(name="Railing", location=(0.45, 0.1, 1.1), scale=[0.03] * 3)
        solver = add_ik(rig, LEFT_ARM, railing, influence=0.9)
        for name in settings:
            if name == "driven":
                railing["free"] = 0.0
                animate(railing, '["free"]', {59: 0.0, 60: 1.0})
                inputs = {"free": make_property_input(railing, '["free"]')}
                drive(rig, solver.path_from_id("mute"), -1, "free", inputs)
                continue
            values = {"mute": (False, True), "enabled": (True, False), "influence": (0.9, 0)}[name]
            for frame, value in zip((59, 60), values, strict=True):
                change(solver, **{name: value}).keyframe_insert(name, frame=frame)

    rig = post(prepare)
    if not has_two_shields:
        api.remove(bpy.data.objects[f"Shield {RIGHT_ARM[2]}"])
    go_to(1)
    return rig, rig.pose.bones[LEFT_ARM[1]].constraints[0]


@pytest.mark.parametrize("setting", ["mute", "enabled", "driven", "influence"])
def test_the_hand_blocks_and_the_artists_switch_still_works(setting, tmp_path):
    rig, _ = hold_until_frame_60(setting)
    flying, name = at_the_chest(20, 1.0), rig.name
    own = played(rig, LEFT_ARM, FRAMES)
    assert np.abs(own[-1] - own[-5]).max() > 0.2, "it lets go by itself at the end"
    go_to(20)
    assert not api.guard(rig, flying).warnings
    (impact,) = impacts_of(flying, rig)
    block = block_at(rig, "Mixamo", impact)
    assert impact.kind == "SHIELD" and block.side == 0 and block.gap < 0.35
    guarded = played(rig, LEFT_ARM, FRAMES)
    close(guarded[-5:], own[-5:], 1e-4)
    assert not api.is_out_of_date() and (go_to(20) or not api.is_out_of_date())
    if setting == "mute":
        with without_the_add_on(tmp_path):
            close(played(bpy.data.objects[name], LEFT_ARM, FRAMES[::-1])[::-1], guarded, 1e-5)
        rig = bpy.data.objects[name]

    live = watch(rig, FRAMES)
    go_to(20), api.bake_guard(rig)
    assert watch(rig, FRAMES).gap(live) < 0.003
    go_to(20), api.clear_bake(rig)
    assert watch(rig, FRAMES).gap(live) < 1e-4
    go_to(20), api.clear_guard(rig)
    close(played(rig, LEFT_ARM, FRAMES), own, 1e-5)


def test_a_note_that_makes_the_hand_let_go_leaves_the_fight_up_to_date():
    rig, solver = hold_until_frame_60("mute", has_two_shields=True)
    options = {"count": 1, "frame_start": 1, "frame_end": 40, "lights": False}
    volley = api.add_volley(rig, at="BODY", guard=True, **options).shots
    (shot,) = api.shots_of(volley)
    for defence in ("RIGHT", "LEFT", "RIGHT"):
        api.edit_shot(volley, shot.name, defence=defence), go_to(shot.frame)
        assert solver.influence == pytest.approx(0.9 * (defence == "RIGHT"))
        assert not api.is_out_of_date()


def test_a_constraint_with_no_free_switch_is_named():
    rig, _ = hold_until_frame_60("mute", "influence")
    (warning,) = (
        each for each in api.guard(rig, at_the_chest(20, 1.0)).warnings if "let go" in each
    )
    assert f"{LEFT_ARM[1]}: IK" in warning
