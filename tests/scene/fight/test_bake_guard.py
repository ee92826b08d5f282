"""Bake Guard, and Blender's own Bake Action, checked by plain playback."""

import re

import bpy
import numpy as np
import pytest
from polishing import bake_action, guarded, key_on_top, our_constraints, start_layer, states, watch
from scenes import animate, change, fingerprint, go_to, refused
from shield_cast import api
from shield_cast.scene.common.compat import get_action_curves, get_played_curves
from shield_cast.scene.fight.commands.polish import bake_guard_job

FRAMES = range(1, 71, 2)


def keys_of(curves):
    return [[key.co[:] for key in curve.keyframe_points] for curve in curves]


def baked_curves(rig):
    return get_played_curves(rig.animation_data.nla_tracks["Guard"].strips[0])


@pytest.mark.parametrize(
    "kind",
    [
        "post",
        *(
            pytest.param(n, marks=pytest.mark.slow)
            for n in ("Mannequiny", "Rigify IK", "Rigify FK")
        ),
    ],
)
def test_a_bake_is_few_keys_on_the_controls_and_changes_nothing_else(kind):
    rig, volley = guarded(kind, count=2, last=50)
    frames = range(1, 51, 2)
    action, keys = rig.animation_data.action, keys_of(get_action_curves(rig))
    live = watch(rig, frames)
    go_to(20)
    assert not api.bake_guard(rig).warnings
    baked = watch(rig, frames)
    assert baked.gap(live) < 0.003 and baked.drift(live) < 0.003
    assert not our_constraints(rig) and states(volley) == ["BAKED"] * 2
    assert rig.animation_data.action == action and keys_of(get_action_curves(rig)) == keys

    curves = baked_curves(rig)
    first, last = rig.animation_data.nla_tracks["Guard"].strips[0].action.frame_range
    assert np.mean([len(curve.keyframe_points) for curve in curves]) < (last - first) / 3
    if kind.startswith("Rigify"):
        names = {curve.group.name for curve in curves}
        assert all(rig.pose.bones[name].custom_shape for name in names)
        used, idle = ("ik", "fk") if "IK" in kind else ("fk", "ik")
        assert {"torso", "head", f"hand_{used}.L", f"thigh_{used}.R"} <= names
        assert not any(re.search(f"(arm|hand|thigh|foot)_{idle}", name) for name in names)

    go_to(20), api.clear_bake(rig)
    assert watch(rig, frames).gap(live) < 1e-4 and states(volley) == ["", ""]
    assert rig.animation_data.action_blend_type == "REPLACE"
    assert not [each for each in bpy.data.actions if each.name.startswith(f"{rig.name} Guard")]


@pytest.mark.slow
def test_chosen_blocks_are_baked_and_then_left_alone():
    rig, volley = guarded("post")
    first, shot, last = api.shots_of(volley)
    live, rows = watch(rig, FRAMES), np.abs(np.array(FRAMES) - shot.frame) < 4
    bpy.ops.shield_cast.bake_guard(name=shot.name)
    baked, keys = watch(rig, FRAMES), keys_of(baked_curves(rig))
    assert baked.gap(live) < 0.003 and states(volley) == ["", "BAKED", ""] and our_constraints(rig)

    api.edit_shot(volley, last.name, defence="BOTH")
    api.edit_shot(volley, first.name, frame=first.frame + 1)
    api.update_fight()
    noted = watch(rig, FRAMES)
    assert noted.gap(baked, rows) < 1e-5 and noted.gap(baked) > 0.05
    assert keys_of(baked_curves(rig)) == keys and api.shots_of(volley)[2].hand == "BOTH"
    with refused("is baked: clear its bake"):
        api.edit_shot(volley, shot.name, defence="TAKE")

    api.bake_guard(rig)
    bpy.ops.shield_cast.clear_bake(name=shot.name)
    assert watch(rig, FRAMES).gap(noted) < 0.003 and states(volley) == ["BAKED", "", "BAKED"]


@pytest.mark.slow
def test_baked_keys_can_be_edited_and_the_character_moved():
    rig, volley = guarded("post", count=2, last=50)
    api.bake_guard(rig)
    baked = watch(rig, FRAMES)
    for curve in baked_curves(rig):
        if curve.group.name == "trunk1" and curve.array_index == 1:
            for key in curve.keyframe_points:
                key.co_ui.y += 0.1
    rig.location.x += 0.3
    edited = watch(rig, FRAMES)
    assert edited.gap(baked) > 0.3 and api.is_out_of_date()
    api.update_fight()
    assert watch(rig, FRAMES).gap(edited) < 1e-4 and not our_constraints(rig)
    assert [shot.fate for shot in api.shots_of(volley)] == ["BLOCKED"] * 2


def over_a_strip(rig):
    start_layer(rig)
    change(rig.animation_data, action_blend_type="REPLACE")
    key_on_top(rig, "trunk2", 20, turn=("Z", 0.2))


def on_a_layer(rig):
    start_layer(rig), key_on_top(rig, "trunk2", 20, turn=("Z", 0.2))


def in_euler_angles(rig):
    for bone in rig.pose.bones:
        bone.rotation_mode = "AXIS_ANGLE" if "Leg" in bone.name else "ZXY"
        bone.bone.use_local_location = False


@pytest.mark.slow
@pytest.mark.parametrize("prepare", [over_a_strip, on_a_layer, in_euler_angles])
def test_a_bake_fits_into_the_animation_as_it_is(prepare):
    rig, _ = guarded("post", count=1, last=40)
    prepare(rig), api.hand_back(rig)
    (guard,) = (obj for obj in bpy.data.objects if obj.name == f"Guard {rig.name}")
    animate(guard, '["influence"]', {25: 1.0, 35: 0.5})
    live = watch(rig, FRAMES)
    api.bake_guard(rig)
    assert watch(rig, FRAMES).gap(live) < 0.003
    api.clear_bake(rig)
    assert watch(rig, FRAMES).gap(live) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(("part", "clears"), [("", True), ("", False), ("mixamorig:", True)])
def test_after_bake_action_the_character_is_not_guarded_twice(part, clears):
    rig, volley = guarded("post", count=2, last=50)
    frames, action = range(1, 51, 2), rig.animation_data.action
    live = watch(rig, frames)
    bake_action(rig, part, clear_constraints=clears, use_current_action=bool(part))
    for _ in range(2):
        api.update_fight()
        assert watch(rig, frames).gap(live) < 0.003
    assert [shot.fate for shot in api.shots_of(volley)] == ["BLOCKED"] * 2
    if part:
        return
    assert not our_constraints(rig) and not rig.animation_data.drivers
    assert states(volley) == ["BAKED"] * 2
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    rig.animation_data.action = action
    api.update_fight()
    assert states(volley) == ["", ""] and our_constraints(rig)


@pytest.mark.slow
def test_what_cannot_be_baked_is_refused_and_esc_leaves_nothing():
    rig, _ = guarded("post", count=1, last=40)
    with refused("no block"):
        api.bake_guard(rig, ["Nothing"])
    with refused("no track from Bake Guard"):
        api.clear_bake(rig)
    before = fingerprint()
    job = bake_guard_job(rig)
    while not rig.animation_data.nla_tracks:
        next(job)
    job.close()
    assert fingerprint() == before and not rig.animation_data.nla_tracks
    assert rig.animation_data.action_blend_type == "REPLACE"

    rig.pose.bones["trunk1"].driver_add("rotation_quaternion", 1).driver.expression = "0"
    api.update_fight()
    with refused("look for a driver"):
        api.bake_guard(rig)
    api.clear_guard(rig)
    with refused("has no guard"):
        api.bake_guard(rig)
