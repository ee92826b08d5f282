"""Bake writes the keys of what a live result would do, and Clear Bake takes them away."""

import itertools
import math

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from oracles import close
from scenes import (
    AIM_X,
    HANDS,
    animate,
    change,
    cylinder,
    fingerprint,
    go_to,
    guard,
    link,
    load_asset,
    made_by,
    ops,
    plane,
    pose,
    primitive,
    refused,
    select,
    the_cylinder,
    track,
)
from shield_cast import api
from shield_cast.scene.common.animation import MOTION_PATHS, get_drivers
from shield_cast.scene.common.compat import get_action_curves
from shield_cast.scene.shields.bake import bake_job


def read_keyed_frames(obj):
    return [key.co.x for key in get_action_curves(obj)[0].keyframe_points]


def measure_largest_rotation(obj, times):
    rotations = [Matrix(m.tolist()).to_quaternion() for m in track(obj, times)]
    steps = [a.rotation_difference(b).angle for a, b in itertools.pairwise(rotations)]
    return math.degrees(max(min(step, math.tau - step) for step in steps))


def add_flyover_marker(target):
    """Add a marker on `target`, under a source that goes from x = -2 to x = 2 in 9 frames."""
    source = animate(link("Source"), "location", {1: (-2, 0.001, 5), 9: (2, 0.001, 5)})
    go_to(5)
    return api.place_on_meshes(api.Source(source, aim="NEG_Z"), objects=[target]).results[0]


@pytest.mark.parametrize("name", ["guard", *HANDS])
def test_matches_the_live_shield_over_the_clip(name):
    rig = guard() if name == "guard" else pose(load_asset(name), HANDS[name])
    (live,) = made_by(ops.place_shield, live=True, offset=0.02)
    (baked,) = made_by(ops.place_shield, live=True, offset=0.02)
    go_to(7.5)
    ops.bake()
    assert (bpy.context.scene.frame_current_final, bpy.context.mode) == (7.5, "POSE")
    first, last = rig.animation_data.action.frame_range
    frames = read_keyed_frames(baked)
    assert frames == list(range(math.floor(first + 1e-3), math.ceil(last - 1e-3) + 1))
    assert not baked.constraints and not {c.data_path for c in get_drivers(baked)} & MOTION_PATHS
    within = 1e-4 * max(api.cylinder_of(the_cylinder()).height / 5, 1)
    close(track(baked, frames)[..., 3], track(live, frames)[..., 3], within)


def test_many_results_take_one_pass():
    guard()
    made_by(ops.place_shield, count=6)
    visits = []
    bpy.app.handlers.frame_change_post.append(lambda scene, _: visits.append(scene.frame_current))
    ops.bake(frame_start=5, frame_end=9)
    bpy.app.handlers.frame_change_post.pop()
    assert visits == [5, 6, 7, 8, 9, 1]


def test_no_flips_around_the_wall_or_over_a_pole():
    cylinder()
    source = animate(
        link("Spinner"), "rotation_euler", {1: AIM_X, 37: (0, math.pi / 2, 4 * math.pi)}
    )
    (shield,) = api.place_shield(api.Source(source)).results
    marker = add_flyover_marker(
        primitive("uv_sphere", radius=8, location=(0, 0, -8), segments=64, ring_count=64)
    )
    api.bake([shield, marker])
    assert measure_largest_rotation(shield, np.arange(1, 37, 0.5)) < 10.1
    assert measure_largest_rotation(marker, np.arange(1, 9, 0.5)) < 10


def test_smoothing_steadies_the_shield_and_keeps_it_on_the_cylinder():
    animate(cylinder(), "location", {1: (0, 0, 0), 40: (0.5, 0, 0)})
    shaky = np.random.default_rng(2).normal(size=(40, 3)) * 0.1 + AIM_X
    source = animate(link("Shaky"), "rotation_euler", dict(enumerate(shaky, start=1)))
    (shield,) = api.place_shield(api.Source(source)).results
    jitter = []
    for smoothing in (0, 5):
        api.bake([shield], smoothing=smoothing)
        path = (track(shield, range(1, 41)) - track(the_cylinder(), range(1, 41)))[:, :3, 3]
        close(np.hypot(path[:, 0], path[:, 1]), 1)
        jitter.append(np.abs(np.diff(path, 2, axis=0)).mean())
    assert jitter[1] < jitter[0] / 10


def test_results_baked_together_match_those_baked_alone():
    shields = api.place_shield(api.fan([api.Source(guard(), "hand.L")], 40, 3)).results
    api.bake(shields, frame_end=12, smoothing=3)
    for shield in (shields[1], shields[-1]):
        together = track(shield, range(1, 13))
        api.bake([shield], frame_end=12, smoothing=3)
        close(together, track(shield, range(1, 13)), 1e-6)


def test_misses_hold_or_vanish_and_are_reported():
    marker = add_flyover_marker(plane(1.2))
    baked = api.bake([marker])
    assert baked.notes[0].missed == [(1, 2), (8, 9)] and "frames 1-2, 8-9" in baked.warnings[0]
    close(track(marker, range(1, 10))[:, 0, 3], [-1, -1, -1, -0.5, 0, 0.5, 1, 1, 1])
    api.bake([marker], on_miss="HIDE")
    assert track(marker, [2, 2.9, 3, 7.9, 8])[:, 0, 0].astype(bool).tolist() == [0, 0, 1, 1, 0]
    api.clear_bake([marker])
    assert marker.matrix_world.determinant() > 0 and not marker.animation_data.action


def test_caps_outside_and_zero_scales_are_reported():
    around = animate(cylinder(), "scale", {7: (1, 1, 1), 8: (0, 0, 0), 9: (1, 1, 1)})
    source = animate(link("Source"), "location", {1: (0, 0, 0), 9: (0, 1.8, 0)})
    animate(source, "rotation_euler", {2: (0, 0, 0), 3: AIM_X})
    animate(source, "scale", {3: (1, 1, 1), 4: (0, 0, 0), 5: (1, 1, 1)})
    baked = api.bake(api.place_shield(api.Source(source), cylinder=around).results)
    assert baked.notes == (api.BakeNotes(missed=[(8, 8)], on_cap=[(1, 2)], outside=[(6, 9)]),)
    assert np.abs(track(baked.results[0], range(1, 10))).max() <= 1.001


def test_cancelling_changes_nothing_not_even_unkeyed_posing():
    rig = guard()
    shields = made_by(ops.place_shield, live=True)
    rig.pose.bones["forearm.L"].rotation_quaternion = (1, 0, 0, 0)
    before = fingerprint()
    job = bake_job(shields)
    assert 0 < next(job) < next(job) < 1
    job.close()
    assert fingerprint() == before


def test_clear_brings_a_live_shield_back():
    guard()
    (shield,) = made_by(ops.place_shield, live=True, roll=0.3)
    expected = track(shield, [5, 50])
    ops.bake(frame_start=1, frame_end=20)
    ops.bake(frame_start=2, frame_end=4)
    assert read_keyed_frames(shield) == [2, 3, 4]
    ops.clear_bake()
    close(track(shield, [5, 50]), expected, 1e-6)
    assert len(bpy.data.actions) == 1


def test_the_artists_keys_are_followed_and_kept():
    cylinder()
    select(link("Source", rotation_euler=AIM_X))
    (shield,) = made_by(ops.place_shield)
    animate(shield, '["offset"]', {1: 0, 5: 1})
    ops.bake(frame_start=1, frame_end=5)
    close(track(shield, [1, 3, 5])[:, 0, 3], [1, 1.5, 2])
    change(shield, location=(5, 5, 5)).keyframe_insert("location", frame=3)
    with refused("your own keys on location: use Clear Bake"):
        ops.bake()
    ops.clear_bake()
    assert [curve.data_path for curve in get_action_curves(shield)] == ['["offset"]']
    shield.keyframe_insert("rotation_euler")
    with refused("your own keys on rotation_euler"):
        ops.bake()


def test_a_shared_action_is_left_alone():
    guard()
    (shield,) = made_by(ops.place_shield)
    ops.bake(frame_start=1, frame_end=9)
    twin = shield.copy()
    bpy.context.collection.objects.link(twin)
    api.bake([twin], frame_start=20, frame_end=22)
    assert (read_keyed_frames(shield), read_keyed_frames(twin)) == (
        list(range(1, 10)),
        [20, 21, 22],
    )


def test_bad_bakes():
    marker = add_flyover_marker(plane(0.1))
    with refused("before its start"):
        api.bake([marker], frame_start=5, frame_end=1)
    with refused("Nothing was hit"):
        api.bake([marker], frame_start=1, frame_end=3)
    with refused("not placed by Shield Cast"):
        api.bake([bpy.data.objects["Source"]])
    with refused("Select a shield"):
        ops.bake()


def test_time_stretching_and_a_negative_subframe_survive():
    guard()
    (live,) = made_by(ops.place_shield, live=True)
    (baked,) = made_by(ops.place_shield, live=True)
    render = change(bpy.context.scene.render, frame_map_new=200)
    go_to(-3.5)
    before = fingerprint()["time"]
    ops.bake()
    assert (fingerprint()["time"], render.frame_map_new) == (before, 200)
    close(track(baked, range(2, 90, 2)), track(live, range(2, 90, 2)), 2e-4)
