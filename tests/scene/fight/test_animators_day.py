"""Polish, notes, bakes, undo and duplicates in sequence: each step leaves what was seen before."""

import bpy
import numpy as np
import pytest
from bodies import played
from fights import post
from oracles import close
from polishing import (
    ARM_CONTROLS,
    LEFT_ARM,
    add_ik,
    guarded,
    key_on_top,
    start_layer,
    states,
    watch,
)
from scenes import cube, go_to, reopen, select
from shield_cast import api
from shield_cast.scene.common.animation import get_drivers
from shield_cast.scene.common.guard_constraints import find_switches

pytestmark = pytest.mark.slow
FRAMES = range(1, 51, 2)


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
def test_what_is_keyed_over_a_baked_block_looks_the_same_after_clear_bake(mode, tmp_path):
    rig, volley = guarded("post", count=2, last=50)
    shot, other = api.shots_of(volley)
    name = ARM_CONTROLS["post"][shot.hand == "RIGHT"]
    rig.pose.bones[name].rotation_mode = mode
    api.bake_guard(rig, shot.name)
    baked = watch(rig, FRAMES)
    if mode == "QUATERNION":
        start_layer(rig)
    key_on_top(rig, name, shot.frame, turn=("X", 0.4))
    keyed, rows = watch(rig, FRAMES), np.array(FRAMES) < shot.frame + 3
    assert keyed.gap(baked) > 0.1
    api.update_fight()
    assert watch(rig, FRAMES).gap(keyed) < 1e-4
    assert not api.edit_shot(volley, other.name, size=0.03).warnings

    names = rig.name, volley.name
    objects = reopen(tmp_path / "polished.blend")
    rig, volley = (objects[name] for name in names)
    api.clear_bake(rig)
    assert watch(rig, FRAMES).gap(keyed, rows) < 0.003 and states(volley) == ["POLISHED", ""]
    assert [each.fate for each in api.shots_of(volley)] == ["BLOCKED"] * 2


@pytest.mark.parametrize("is_mute_keyed", [False, True])
def test_a_duplicate_gets_its_own_hold_back_and_keeps_no_driver(is_mute_keyed):
    railing = cube(name="Railing", location=(0.45, 0.1, 1.1), scale=[0.03] * 3)
    rig = post(lambda rig: add_ik(rig, LEFT_ARM, railing))
    if is_mute_keyed:
        rig.pose.bones[LEFT_ARM[1]].constraints[0].keyframe_insert("mute", frame=1)
    own = played(rig, LEFT_ARM, FRAMES)
    options = {"count": 1, "frame_start": 1, "frame_end": 40, "lights": False}
    volley = api.add_volley(rig, at="BODY", guard=True, **options).shots
    (shot,) = api.shots_of(volley)
    api.edit_shot(volley, shot.name, defence="LEFT")
    go_to(shot.frame), select(rig), bpy.ops.object.duplicate()
    copy = bpy.context.object
    assert find_switches(copy)
    copy.delta_location.x = 9
    api.update_fight()
    copy.delta_location.x = 0
    assert not get_drivers(copy)
    close(played(copy, LEFT_ARM, FRAMES), own, 1e-4)
