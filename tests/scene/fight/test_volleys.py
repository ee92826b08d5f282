"""Volleys, checked against what plain playback draws."""

import math
from collections import Counter

import bpy
import numpy as np
import pytest
from fights import CLIPS, departures, drawn, fighter, firsts, room
from oracles import close
from rigs import humanoid
from scenes import (
    animate,
    cube,
    fingerprint,
    go_to,
    guard,
    link,
    matrix,
    ops,
    plane,
    primitive,
    refused,
    reopen,
    select,
    where,
)
from shield_cast import api
from shield_cast.operators.watching import is_outdated
from shield_cast.scene.fight.commands.volleys import add_volley_job
from shield_cast.scene.fight.volley.settings import VolleySettings
from shield_cast.scene.fight.volley.shots import read_stored_shots
from shield_cast.scene.shields.characters import gather_character_barriers


def assert_lands_on_the_fronts(volley):
    """Check that each bolt is drawn just in front of its shield, the moment before it lands."""
    assert firsts(volley)
    for impact in firsts(volley):
        go_to(impact.frame - 1e-3)
        head = drawn(volley.shots)[impact.index][:3, 3]
        pose = matrix(impact.target)
        local = np.linalg.solve(pose, [*head, 1])
        reach = np.linalg.norm(impact.velocity) / bpy.context.scene.render.fps * 1e-3
        assert impact.kind == "SHIELD" and np.hypot(*local[:2]) < 0.5
        assert 0 < local[2] * np.linalg.norm(pose[:3, 2]) < 0.005 + 2 * reach
    assert not volley.reached_body


@pytest.mark.slow
@pytest.mark.parametrize("name", CLIPS)
def test_every_shot_lands_on_the_front_of_a_shield(name):
    rig = fighter(name, last=90)
    volley = api.add_volley(rig, count=20)
    assert len(firsts(volley)) == 20 and not volley.warnings
    assert_lands_on_the_fronts(volley)
    assert max(Counter(impact.target for impact in firsts(volley)).values()) <= 14
    frames = [volley.frames[0], *(impact.frame for impact in firsts(volley)), volley.frames[-1]]
    assert np.diff(frames).max() < 0.3 * len(volley.frames)


@pytest.mark.slow
def test_in_a_room_the_guns_are_inside_and_the_way_is_clear():
    rig = fighter()
    walls = room()
    volley = api.add_volley(rig, count=20)
    assert len(firsts(volley)) == 20 and walls in {impact.target for impact in volley.impacts}
    assert_lands_on_the_fronts(volley)
    locations = []
    for frame in np.arange(1, 73, 1.7):
        go_to(frame)
        locations += [pose[:3, 3] for pose in drawn(volley.shots).values()]
    locations = np.array(locations)
    assert np.abs(locations[:, :2]).max() <= 3 and locations[:, 2].min() >= 0


def test_a_force_field_is_a_shield_too():
    crate = cube(location=(0, 0, 1))
    dome = api.add_sphere(crate)
    api.show_field(dome, dome=True)
    plane(30)
    impacts = firsts(api.add_volley(crate, count=20, frame_end=40))
    assert len(impacts) == 20
    for impact in impacts:
        close(np.linalg.norm(impact.location - where(dome)), dome["radius"], 1e-3)
        assert impact.kind == "SPHERE" and impact.location[2] > 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["object", "bone"])
def test_a_shot_leaves_a_moving_gun_and_the_gun_turns(kind):
    rig = fighter()
    body = cube(name="Gun", scale=[0.3] * 3) if kind == "object" else humanoid("Mixamo")[0]
    animate(body, "location", {1: (3, -5, 1), 73: (-2, -5, 1.5)})
    bone = "" if kind == "object" else "mixamorig:LeftHand"
    holder = body.pose.bones[bone] if bone else body
    volley = api.add_volley(rig, guns=api.Source(body, bone), count=8, speed=30, turn_guns=True)
    # Only the gun is to turn, and not the arm that holds it.
    api.clear_guard(body)
    volley = api.update(volley.shots)
    assert len(firsts(volley)) == 8 and body not in {impact.target for impact in volley.impacts}
    for impact, leg in zip(firsts(volley), departures(volley.shots), strict=True):
        go_to(leg["start"] + 1e-4)
        muzzle = matrix(body) @ (np.array(holder.matrix) if bone else np.eye(4))
        close(drawn(volley.shots)[impact.index][:3, 3], muzzle[:3, 3], 1e-3)
        barrel = muzzle[:3, 1 if bone else 2]
        close(barrel / np.linalg.norm(barrel) * 30, impact.velocity, 0.02)
    volley.shots["turn_guns"] = False
    api.update(volley.shots)
    assert not holder.constraints and not [obj for obj in bpy.data.objects if "Aim" in obj.name]


@pytest.mark.slow
def test_the_seed_the_rhythm_and_the_shares():
    rig = fighter()

    def fire(**options):
        """Return the frame and kind of each first impact, the number of misses, and warnings."""
        volley = api.add_volley(rig, **options)
        landed = [(impact.frame, impact.kind) for impact in firsts(volley)]
        outcome = landed, len(volley.missed_shots), volley.warnings
        api.remove(volley.shots)
        return outcome

    assert fire(count=6, seed=3) == fire(count=6, seed=3) != fire(count=6, seed=4)
    gaps = np.diff([frame for frame, _ in fire(count=10, rhythm="BURSTS")[0]])
    assert np.median(gaps) < 3.1 and gaps.max() > 8
    landed, missed, _ = fire(count=10, miss_share=0.3, body_share=0.2)
    assert missed == 3 and len(landed) == 7
    assert "BODY" in {kind for _, kind in fire(at="BODY")[0]}
    for frame in (20, 33, 61):
        bpy.context.scene.timeline_markers.new("Beat", frame=frame)
    landed, _, (warning,) = fire(count=5, rhythm="MARKERS")
    close([frame for frame, _ in landed], [20, 33, 61], 0.02)
    assert "Only 3 of 5" in warning and "2 shots had no timeline marker" in warning


def test_it_says_when_the_shields_are_up_too_briefly():
    rig = fighter()
    for shield in gather_character_barriers(rig):
        animate(shield, '["strength"]', {29: 0, 30: 1, 32: 1, 33: 0})
    volley = api.add_volley(rig, count=20)
    warning = volley.warnings[0]
    assert f"Only {len(firsts(volley))} of 20" in warning and "no moment" in warning


@pytest.mark.slow
def test_edits_an_added_shot_and_removing(tmp_path):
    rig = fighter()
    before = fingerprint()
    volley = api.add_volley(rig, count=6).shots
    assert not is_outdated()
    go_to(40)
    shield = bpy.data.objects["Shield hand.L"]
    spot = (matrix(shield) @ (0.2, -0.1, 0, 1))[:3]
    ops.shoot_here(target=shield.name, point=spot)
    volley = reopen(tmp_path / "fight.blend")["Volley"]
    assert not api.is_out_of_date()
    volley["count"] = 3
    volley.children[0].location.z += 0.5
    assert api.is_out_of_date()
    again = api.update(volley)
    assert len(firsts(again)) == 4 and not api.is_out_of_date()
    (added,) = (impact for impact in again.impacts if math.dist(impact.location, spot) < 0.005)
    close(added.frame, 40, 0.02)
    go_to(1)
    assert ops.remove(name="Volley") == {"FINISHED"}
    now = fingerprint()
    for part in (0, 1, 3, 4, 6):
        assert now["blocks"][part] == before["blocks"][part]
    assert now["rigs"] == before["rigs"] and not api.impacts()


def test_a_duplicate_gets_its_own_shots():
    volley = api.add_volley(fighter(), count=3).shots
    before = read_stored_shots(volley)
    twin = volley.copy()
    bpy.context.scene.collection.objects.link(twin)
    twin["seed"] = 5
    api.update(twin)
    assert read_stored_shots(volley) == before != read_stored_shots(twin)
    assert Counter(hit.projectile for hit in api.impacts()) == {volley: 3, twin: 3}


def test_a_bolt_points_along_its_flight_and_ends():
    volley = api.add_volley(fighter(), count=5)

    def read_bolt(index, frame):
        go_to(frame)
        return drawn(volley.shots)[index]

    assert len(firsts(volley)) == 5
    for impact in firsts(volley):
        for step in (2.3, -1.4):
            before = read_bolt(impact.index, impact.frame + step)
            after = read_bolt(impact.index, impact.frame + step + 0.1)
            move = after[:3, 3] - before[:3, 3]
            close(move / np.linalg.norm(move), before[:3, 2] / np.linalg.norm(before[:3, 2]), 1e-3)
            assert np.sign(move @ impact.normal) == np.sign(step)
        go_to(impact.frame + 9.1)
        assert impact.index not in drawn(volley.shots)


@pytest.mark.slow
@pytest.mark.parametrize("has_model", [False, True])
@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_an_export_has_each_shot(suffix, has_model, tmp_path):
    model = None
    if has_model:
        model = primitive("cone", {"location": (0, 9, 9), "scale": (0.1, 0.1, 0.3)})
    volley = api.add_volley(fighter(), count=3, model=model, frame_end=30)
    frames = []
    for impact in firsts(volley):
        frames += [round(impact.frame) - 2, round(impact.frame) + 1]
    played = []
    for frame in frames:
        go_to(frame)
        played.append(drawn(volley.shots))
    assert len(frames) == 6 and any(played)
    before = fingerprint()
    path = tmp_path / f"fight.{suffix}"
    assert volley.shots in api.export(path, frame_end=32, from_zero=False).results
    assert fingerprint() == before
    bpy.ops.wm.read_homefile(use_empty=True)
    if suffix == "glb":
        bpy.ops.import_scene.gltf(filepath=str(path))
    else:
        bpy.ops.import_scene.fbx(filepath=str(path))
    for frame, shots in zip(frames, played, strict=True):
        go_to(frame + (suffix == "fbx"))
        for number in range(3):
            pose = matrix(bpy.data.objects[f"Volley_{number}"])
            if number in shots:
                close(pose[:3, 3], shots[number][:3, 3], 1e-3)
                close(np.linalg.det(pose), np.linalg.det(shots[number]), 1e-5)
            else:
                assert np.abs(pose[:3, :3]).max() < 1e-3


def test_bad_volleys():
    rig = guard()
    with refused("no shield or force field.*Add Shields"):
        ops.add_volley()
    api.add_shields(rig)
    select(rig)
    inside = link("Inside", location=(0, 0, 1.3))
    above = link("Above", location=(0, 0, 9))
    for options, cause in (
        ({"guns": inside}, '"Inside" is inside "Guard"'),
        ({"guns": above}, "No shot is possible.*move the guns"),
        ({"speed": 0}, "speed must be greater than 0"),
        ({"frame_start": 5, "frame_end": 6}, "too few for a flight"),
        ({"count": 5001}, "the limit is 5,000"),
        ({"count": -1}, "count must be at least 0"),
        ({"miss_share": 0.7, "body_share": 0.7}, "more than 1"),
        ({"rhythm": "MARKERS"}, "no timeline marker"),
        ({"at": "FEET"}, "at must be one of"),
    ):
        with refused(cause):
            api.add_volley(rig, **options)


def test_a_volley_that_is_cancelled_leaves_nothing():
    rig = guard()
    api.add_shields(rig)
    before = fingerprint()
    job = add_volley_job(VolleySettings(rig))
    assert [next(job) for _ in range(90)][-1] < 1
    job.close()
    assert fingerprint() == before
