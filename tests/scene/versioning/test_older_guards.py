"""Polish and Bake Action are recognised on an older fight, straight after it is opened."""

from contextlib import ExitStack

import bpy
import numpy as np
import pytest
from checkout import ROOT
from polishing import bake_action, key_on_top, our_constraints, start_layer, watch
from rigs import play
from scenes import animate, change, fingerprint, go_to, load_asset, reopen
from shield_cast import api
from shield_cast.scene.common.compat import get_action_curves
from shield_cast.scene.versioning.snapshots import play_snapshot, take_snapshot

pytestmark = pytest.mark.slow
FRAMES = range(1, 61)


def open_older(number):
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / f"tests/data/format-{number}.blend"))
    return bpy.data.objects


def find_shot(objects, number):
    return next(
        each for each in api.shots_of(objects["Volley"]) if each.name.endswith(f"#{number}")
    )


@pytest.mark.parametrize(("number", "on_layer"), [(4, False), (5, True)])
def test_an_elbow_that_is_keyed_after_opening_outlives_a_note(number, on_layer, tmp_path):
    objects = open_older(number)
    rig, shot = objects["Guard"], find_shot(objects, 2)
    spot = next(hit.local for hit in api.impacts() if hit.name == shot.name)
    opened = watch(rig, FRAMES)
    if on_layer:
        start_layer(rig)
    key_on_top(rig, "upper_arm.R", shot.frame, turn=("X", 0.25))
    keyed = watch(rig, FRAMES)
    assert keyed.gap(opened) > 0.05
    if on_layer:
        objects = reopen(tmp_path / "keyed.blend")
        rig = objects["Guard"]

    go_to(30)
    before = fingerprint()
    assert api.is_out_of_date() and fingerprint() == before
    api.edit_shot(objects["Volley"], "Volley #0", size=0.03)
    noted = watch(rig, FRAMES)
    assert np.abs(noted.bones - keyed.bones).max() < 1e-3
    shot = find_shot(objects, 2)
    assert (shot.block, shot.fate) == ("POLISHED", "BLOCKED")
    landed = next(hit.local for hit in api.impacts() if hit.name == shot.name)
    assert np.linalg.norm(landed - spot) < 0.005
    assert not [obj for obj in objects if "_opened" in obj]


@pytest.mark.parametrize(("number", "clears"), [(3, True), (4, True), (5, True), (5, False)])
def test_bake_action_after_opening_does_not_guard_twice(number, clears):
    rig = open_older(number)["Guard"]
    opened = watch(rig, FRAMES)
    bake_action(rig, clear_constraints=clears)
    api.update_fight()
    assert np.abs(watch(rig, FRAMES).bones - opened.bones).max() < 0.003
    assert not our_constraints(rig)


def test_a_character_that_is_moved_after_opening_is_planned_again():
    objects = open_older(5)
    rig = objects["Guard"]
    rig.delta_location.x += 0.05
    rig.location.y += 0.05
    api.update_fight()
    assert not any(shot.block for shot in api.shots_of(objects["Volley"]))
    assert find_shot(objects, 2).fate == "BLOCKED"


def test_a_snapshot_plays_as_the_nla_did_and_gives_the_new_one_back():
    rig = load_asset("Mannequiny")
    animation = rig.animation_data
    run, idle, punch = (
        next(action for action in bpy.data.actions if action.name.startswith(name))
        for name in ("run", "fight_idle", "fight_punch")
    )
    for track in animation.nla_tracks:
        track.mute = run not in [strip.action for strip in track.strips]
        if not track.mute:
            (strip,) = track.strips
            change(strip, action_frame_start=3, repeat=2.5, scale=1.3, frame_start_ui=4.5)
    upper = animation.nla_tracks.new().strips.new("Punch", 12, punch)
    change(upper, extrapolation="NOTHING", use_reverse=True, use_animated_influence=True)
    for frame, influence in ((12, 0.1), (25, 0.9)):
        change(upper, influence=influence).keyframe_insert("influence", frame=frame)
    play(rig, idle), change(animation, action_influence=0.3)
    for curve in get_action_curves(rig):
        curve.modifiers.new("CYCLES")
    idle.update_tag()
    frames = range(1, 61, 3)
    old, snapshot = watch(rig, frames), take_snapshot(rig)

    (
        play(rig, punch),
        change(animation, action_influence=1),
        animate(rig, "location", {1: (1, 0, 0)}),
    )
    change(upper, blend_type="COMBINE")
    new, before = watch(rig, frames), fingerprint()
    with ExitStack() as undo:
        play_snapshot(rig, snapshot, undo)
        assert watch(rig, frames).gap(old) < 1e-5
    assert fingerprint() == before and watch(rig, frames).gap(new) < 1e-6 < 0.5 < new.gap(old)
