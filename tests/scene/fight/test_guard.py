"""Guard, checked by plain playback and by a search of its own."""

import math

import bpy
import numpy as np
import pytest
from bodies import figures, joints_of, played
from farm import without_the_add_on
from fights import CLIPS, at_the_chest, fighter, firsts, impacts_of, post
from flying import shot
from oracles import close
from rigs import head
from scenes import (
    animate,
    cube,
    fingerprint,
    go_to,
    load_asset,
    matrix,
    node,
    ops,
    pose,
    refused,
    reopen,
    select,
    track,
    where,
)
from scenes import guard as unshielded
from shield_cast import api
from shield_cast.scene.common.jobs import run_job
from shield_cast.scene.fight.commands.guards import guard_job
from shield_cast.scene.fight.guard.settings import GuardSettings, find_guard
from shield_cast.scene.rigs.skeleton import Build
from shield_cast.scene.shields.characters import gather_character_barriers
from shield_cast.scene.shields.settings import read_settings


def under_fire(name="demo", last=60, **options):
    """A shot at the chest about every five frames, from two guns."""
    rig = fighter(name, last=last, **options)
    first, end = map(round, rig.animation_data.action.frame_range)
    count = max((min(end, last) - first - 12) // 5, 4)
    return rig, api.add_volley(rig, at="BODY", count=count, frame_end=min(end, last)).shots


def paths(rig, frames):
    """(frames, shields, 4, 4)"""
    shields = sorted(gather_character_barriers(rig), key=lambda obj: obj.name)
    return np.array([go_to(frame) or [matrix(obj) for obj in shields] for frame in frames])


def body_hits(shots, rig):
    found = api.find_impacts(shots, rig, look=api.Look("NONE"), name="Check")
    api.clear_impacts("Check")
    return len(found.reached_body)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "volume"), [*((name, "CYLINDER") for name in CLIPS), ("demo", "SPHERE")]
)
def test_no_shot_reaches_the_body_and_the_arms_move_as_a_persons(name, volume):
    rig, shots = under_fire(name, volume=volume, fingers=True)
    rate, frames = bpy.context.scene.render.fps, range(2, 93)
    top_speed = 12 * max(Build(rig).stature / 1.8, 1)
    own = paths(rig, frames)[..., :3, 3]
    animated = played(rig, joints_of(name), frames)
    guarded = api.guard(rig, shots, top_speed=top_speed)
    (found,) = guarded.searches.values()
    assert not guarded.unblocked and {impact.kind for impact in firsts(found)} == {"SHIELD"}
    now = paths(rig, frames)[..., :3, 3]
    away = np.linalg.norm(now - own, axis=-1) > 1e-3
    assert away.any() and not away[math.ceil(firsts(found)[-1].frame) + rate - frames[0] :].any()
    speeds = np.linalg.norm(np.diff(now, axis=0), axis=-1) * rate
    assert speeds[away[1:] | away[:-1]].max() <= top_speed * 1.001
    assert now[..., 2].min() >= min(own[..., 2].min(), 0.1)
    body = figures(rig, name, animated, frames, firsts(found))
    assert not guarded.warnings and not body.in_torso and body.wrist_to_shield <= 0.4, body
    assert body.palm_off <= 35 and body.added_speed <= 6 and body.elbow_bend > 25, body


def guard_as_stored(rig, shots, **options):
    """Guard with the settings that a file from before format 6 gives."""
    return run_job(guard_job(GuardSettings(rig, shots, is_lively=False, **options)))


def test_a_stored_guard_comes_early_meets_the_shot_face_on_and_gives_way():
    rig, flying = post(), at_the_chest(20, 0.3)
    own = paths(rig, range(1, 50))
    assert body_hits(flying, rig) == 1
    guard_as_stored(rig, flying, arms=False)
    assert not any(bone.constraints for bone in rig.pose.bones)
    (impact,) = api.find_impacts(flying, rig).impacts
    assert impact.normal @ impact.velocity / np.linalg.norm(impact.velocity) < -0.999
    before, at, after = track(impact.target, math.floor(impact.frame) + np.array([-1, 0, 3]))[
        :, :3, 3
    ]
    close(before, impact.location, 0.01), close(at, impact.location, 0.01)
    assert 0.02 < (at - after) @ impact.normal < 0.1
    moved = np.abs(paths(rig, range(1, 50)) - own).max(axis=(0, 2, 3)) > 1e-4
    assert moved.tolist() == [True, False], "the nearer one goes"
    radii = np.hypot(
        *(
            track(impact.target, np.arange(1, 40, 0.5))[:, :2, 3]
            - where(read_settings(impact.target).volume)[:2]
        ).T
    )
    assert radii.min() > 0.88 * radii[0], "it goes around, never across"


def test_it_stays_for_a_miss_and_a_stored_guard_for_a_shot_that_it_blocks_anyway():
    rig = post()
    own = paths(rig, range(1, 40))
    api.guard(rig, at_the_chest(12, 0, height=1.9))
    close(paths(rig, range(1, 40)), own, 1e-6)
    at_the_chest(20, math.pi / 2, height=1.4)
    assert not guard_as_stored(rig, bpy.data.collections["Shots"], recoil=0).unblocked
    close(paths(rig, range(1, 40)), own, 1e-6)


@pytest.mark.slow
def test_one_shield_covers_close_shots_and_a_late_one_is_listed():
    rig = post()
    at_the_chest(20, 0.1), at_the_chest(20.5, 0.2, 1.35), at_the_chest(21, 0.15, 1.2)
    at_the_chest(20.4, math.pi)
    shots = bpy.data.collections["Shots"]
    assert not api.guard(rig, shots).unblocked and not body_hits(shots, rig)
    late = at_the_chest(20.7, -math.pi / 2, 0.9)
    guarded = api.guard(rig, shots)
    (through,) = guarded.unblocked
    assert through.object in (late, shots.objects[3]) and body_hits(shots, rig) == 1
    close(through.frame, 20.4, 0.2)
    assert "Top Speed" in through.reason and f'{through.name}", on frame 20' in guarded.warnings[-1]


@pytest.mark.slow
def test_it_is_a_layer(tmp_path):
    rig, shots = under_fire(last=40)
    frames, _ = range(1, 60, 2), api.clear_impacts()
    own = paths(rig, frames)
    before = go_to(1) or fingerprint()
    (guard,) = api.guard(rig, shots).results
    assert fingerprint()["keys"][rig.name] == before["keys"][rig.name]
    once = paths(rig, frames)
    assert api.guard(rig, shots).results == (guard,) and not api.is_out_of_date()
    close(paths(rig, frames), once, 1e-5)
    animate(guard, '["influence"]', {1: 0})
    close(paths(rig, frames), own, 1e-5)
    animate(guard, '["influence"]', {1: 0.5})
    half, whole = (
        np.linalg.norm((p - own)[..., :3, 3], axis=-1).sum() for p in (paths(rig, frames), once)
    )
    assert 0.3 * whole < half < 0.8 * whole
    go_to(1), ops.clear_guard(character=rig.name)
    assert fingerprint() == before and not any(bone.constraints for bone in rig.pose.bones)
    close(paths(rig, frames), own, 1e-6)


def test_update_plans_again_and_deleting_the_guard_lifts_it():
    rig, flying = post(), at_the_chest(20, 0.3)
    own = paths(rig, range(1, 40))
    (guard,) = api.guard(rig, flying).results
    animate(flying, "location", {1: (0, 15.2, 1.3), 30: (0, -8, 1.3)})
    assert api.is_out_of_date()
    stale = paths(rig, range(1, 40))
    api.update(guard)
    assert np.abs(paths(rig, range(1, 40)) - stale).max() > 0.05
    assert not api.is_out_of_date() and not body_hits(flying, rig)
    select(guard), bpy.ops.object.delete(), bpy.context.view_layer.update()
    close(paths(rig, range(1, 40)), own, 1e-6)
    assert not any(bone.constraints for bone in rig.pose.bones)


@pytest.mark.slow
@pytest.mark.parametrize("order", ["bake first", "guard first"])
def test_baked_shields_guard_too_and_an_export_carries_it(order, tmp_path):
    rig, flying = post(), at_the_chest(20, 0.3)
    frames, shields = range(1, 40), gather_character_barriers(rig)
    own = paths(rig, frames)
    steps = [
        lambda: api.bake(shields, frame_start=1, frame_end=40),
        lambda: api.guard(rig, flying),
    ]
    for step in steps if order == "bake first" else steps[::-1]:
        step()
    assert not body_hits(flying, rig)
    name, wrist = shields[0].name, "mixamorig:LeftHand"
    played = [go_to(frame) or (where(shields[0]), head(rig, wrist)) for frame in frames]
    api.export(tmp_path / "clip.glb", frame_start=1, frame_end=40, from_zero=False)
    api.clear_guard(rig)
    close(paths(rig, frames), own, 1e-4)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "clip.glb"))
    objects = bpy.data.objects
    close(
        [go_to(frame) or (where(node(name)), head(objects["Mixamo"], wrist)) for frame in frames],
        played,
        1e-3,
    )


def test_it_plays_without_the_add_on_in_any_order(tmp_path):
    rig, flying = post(), at_the_chest(20, 0.3)
    api.guard(rig, flying)
    played, frames = paths(rig, range(1, 40)), [30, 12, 19, 3, 22]
    with without_the_add_on(tmp_path):
        close(paths(bpy.data.objects["Mixamo"], frames), played[np.subtract(frames, 1)], 1e-5)


@pytest.mark.slow
def test_a_volley_at_the_body_takes_guard_as_one_tick():
    rig = fighter()
    before = fingerprint()
    ops.add_volley(at="BODY", guard=True, count=6, frame_end=40)
    volley = bpy.data.objects["Volley"]
    assert not body_hits(volley, rig) and not api.is_out_of_date()
    volley["seed"] = 2
    assert not api.update(volley).reached_body
    api.remove(volley)
    assert fingerprint()["rigs"] == before["rigs"] and not find_guard(rig)


def list_blocking_shields(shots, rig):
    return [impact.target for impact in impacts_of(shots, rig)]


def test_the_button_takes_the_volleys_and_the_selected_shots():
    rig, flying = post(), at_the_chest(12, 0.3)
    volley = api.add_volley(rig, at="BODY", count=1, frame_end=40, lights=False).shots
    assert body_hits(volley, rig) == 1 and body_hits(flying, rig) == 1
    select(flying, rig), ops.guard()
    assert not body_hits(volley, rig) and not body_hits(flying, rig)


def test_a_volley_that_is_unticked_is_left_out():
    rig, flying = post(), at_the_chest(12, 0.3)
    volley = api.add_volley(rig, at="BODY", count=1, frame_end=60, lights=False).shots
    api.guard(rig, [volley, flying])
    assert not body_hits(volley, rig)
    volley["guard"] = False
    api.update(volley)
    assert body_hits(volley, rig) == 1 and not body_hits(flying, rig)


def test_shot_radius_also_blocks_a_near_miss():
    rig, flying = post(), shot((0.25, 0, 1.2), 20, (0, 0.8, 0))
    own = paths(rig, [19])
    api.guard(rig, flying)
    close(paths(rig, [19]), own, 1e-6)
    api.guard(rig, flying, radius=0.15)
    assert np.abs(paths(rig, [19]) - own).max() > 0.2
    assert [impact.kind for impact in impacts_of(flying, rig)] == ["SHIELD"]


def test_top_speed_is_the_artists_to_set():
    rig, flying = post(), at_the_chest(25, 0.3)
    fastest = []
    for top_speed in (12, 1.5):
        assert not api.guard(rig, flying, top_speed=top_speed).unblocked
        steps = np.diff(paths(rig, range(1, 50))[..., :3, 3], axis=0)
        fastest.append(np.linalg.norm(steps, axis=-1).max() * bpy.context.scene.render.fps)
    assert fastest[1] <= 1.501 and fastest[0] > 2


def test_a_shot_keeps_its_shield_from_one_update_to_the_next():
    rig, flying = post(), at_the_chest(20, 0.2)
    (guard,) = api.guard(rig, flying).results
    (first,) = list_blocking_shields(flying, rig)
    # It now comes from as far to the other side.
    keys = {frame: track(flying, [frame])[0, :3, 3] * (-1, 1, 1) for frame in (1, 30)}
    animate(flying, "location", keys)
    api.update(guard)
    assert list_blocking_shields(flying, rig) == [first]
    api.guard(rig, flying)
    (afresh,) = list_blocking_shields(flying, rig)
    assert afresh != first and afresh in gather_character_barriers(rig)


def test_a_shield_whose_strength_is_under_nine_tenths_is_not_moved():
    rig, flying = post(), at_the_chest(20, 0.3)
    api.guard(rig, flying)
    (nearer,) = list_blocking_shields(flying, rig)
    nearer["strength"] = 0.91
    api.guard(rig, flying)
    assert list_blocking_shields(flying, rig) == [nearer]
    nearer["strength"] = 0.89
    assert not api.guard(rig, flying).unblocked
    assert list_blocking_shields(flying, rig) != [nearer]
    for shield in gather_character_barriers(rig):
        shield["strength"] = 0.89
    assert "no shield is up and whole" in api.guard(rig, flying).warnings[-1]


def test_a_shield_on_a_mesh_is_not_moved_and_is_named():
    rig, flying = post(), at_the_chest(20, 0.3)
    cube(scale=[40] * 3)
    source = api.Source(rig, "mixamorig:LeftHand")
    placed = api.place_on_meshes(source, backfaces=True, look=api.Look("SHIELD"), live=True)
    (on_mesh,) = placed.results
    constraints = on_mesh.constraints.keys()
    guarded = api.guard(rig, flying)
    assert f'not moved: "{on_mesh.name}"' in guarded.warnings[0] and not guarded.unblocked
    assert on_mesh.constraints.keys() == constraints


def test_a_quadruped_blocks_with_its_shields_alone():
    rig = pose(load_asset("Fox"), "b_LeftHand_011")
    ops.add_shields(volume="SPHERE")
    bpy.ops.object.mode_set(mode="OBJECT")
    # The fox is 80 units tall.
    flying = shot(head(rig, "b_Spine02_03"), 25, (-30, 0, 0))
    assert body_hits(flying, rig) == 1
    guarded = api.guard(rig, flying, top_speed=1000)
    assert "No arm holds" in guarded.warnings[0] and not guarded.unblocked
    assert not body_hits(flying, rig) and not any(bone.constraints for bone in rig.pose.bones)


def test_bad_guards(tmp_path):
    rig, flying = unshielded(), at_the_chest(20, 0)
    with refused("no shields: press Add Shields"):
        api.guard(rig, flying)
    cube(scale=[4] * 3)
    api.place_on_meshes(
        api.Source(rig, "hand.L"), backfaces=True, look=api.Look("SHIELD"), live=True
    )
    with refused("is on a mesh"):
        api.guard(rig, flying)
    api.add_shields(rig), select(rig)
    with refused("[Ss]hots"):
        ops.guard()
    with refused("top_speed must be greater than 0"):
        api.guard(rig, flying, top_speed=0)
    reopen(tmp_path / "library.blend")
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, wanted):
        wanted.objects = ["Guard", "Guard Body"]
    for obj in wanted.objects:
        bpy.context.collection.objects.link(obj)
    rig, flying = wanted.objects[0], at_the_chest(20, 0)
    api.add_shields(rig)
    guarded = api.guard(rig, flying)
    assert "editable override" in guarded.warnings[0]
    assert not guarded.unblocked and not body_hits(flying, rig)
