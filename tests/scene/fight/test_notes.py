"""A note changes its own shot, and plain playback bears it out."""

import math
from contextlib import contextmanager

import bpy
import numpy as np
import pytest
from fights import (
    assert_plays_as_listed,
    departures,
    drawn,
    firsts,
    looks_out_of_date,
    short_fighter,
)
from oracles import close
from scenes import animate, cube, go_to, link, matrix, ops, refused, track, where
from shield_cast import api
from shield_cast.scene.common.arrays import read_attribute
from shield_cast.scene.common.compat import get_action_curves
from shield_cast.scene.shields.characters import gather_character_barriers
from shield_cast.solvers.vectors import unit


@pytest.fixture
def volley():
    return api.add_volley(short_fighter(), count=5).shots


def landings():
    return {hit.name: hit for hit in reversed(api.impacts())}


@contextmanager
def only_changing(*names):
    before = landings()
    yield
    after = landings()
    for name in before.keys() - names:
        assert after[name].target == before[name].target
        close(
            [*after[name].location, after[name].frame],
            [*before[name].location, before[name].frame],
            1e-4,
        )
    assert_plays_as_listed()
    assert not api.is_out_of_date()


def keys_of(volley):
    return [key for curve in get_action_curves(volley) for key in curve.keyframe_points]


def frames_of(volley):
    frames = [shot.frame for shot in api.shots_of(volley)]
    assert sorted(key.co.x for key in keys_of(volley)) == frames
    return frames


@pytest.mark.slow
def test_two_frames_later_lose_that_one_and_make_it_big_and_red(volley):
    shots = api.shots_of(volley)
    assert [shot.name for shot in shots] == [hit.name for hit in api.impacts()]
    assert {shot.fate for shot in shots} == {"BLOCKED"}
    sparks = read_attribute(bpy.data.objects["Sparks"].data, "first")
    with only_changing(shots[1].name):
        assert not api.edit_shot(volley, shots[1].name, frame=shots[1].frame + 2).warnings
    close(landings()[shots[1].name].frame, shots[1].frame + 2, 0.01)
    with only_changing(shots[0].name):
        ops.remove_shot(name=shots[0].name)
    assert [shot.name for shot in api.shots_of(volley)] == [shot.name for shot in shots[1:]]
    assert (read_attribute(bpy.data.objects["Sparks"].data, "first") == sparks[1:]).all()
    last = shots[-1]
    with only_changing():
        ops.edit_shot(name=last.name, size=3 * last.size, colour=(1, 0, 0))
    close(landings()[last.name].size, 3 * last.size)
    go_to(last.frame - 1)
    close(np.linalg.norm(drawn(volley)[last.index][:3, 0]), 3 * last.size)
    go_to(last.frame + 0.5)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    tints = read_attribute(bpy.data.objects["Flashes"].evaluated_get(depsgraph).data, "glint_tint")
    close(np.abs(tints - (1, 0, 0)).max(axis=1).min(), 0)
    volley["damage"] = 0.01
    assert [(shot.damage, shot.size > last.size) for shot in api.shots_of(volley)[-2:]] == [
        (0.01, False),
        (0.01, True),
    ]
    assert len(frames_of(volley)) == 4


def test_a_heavy_shot_breaks_its_shield_and_names_what_that_changes(volley):
    first, *others = api.shots_of(volley)
    (warning, *_) = [w for w in api.edit_shot(volley, first.name, damage=1).warnings if "also" in w]
    assert api.shots_of(volley)[0].fate == "BROKE"
    assert all((f'"{shot.name}"' in warning) == (shot.target == first.target) for shot in others)


@pytest.mark.slow
@pytest.mark.parametrize(("arc", "swerve"), [(0.8, 0), (0, -0.5)])
def test_a_curved_flight(volley, arc, swerve):
    shot = api.shots_of(volley)[2]
    spot = landings()[shot.name].location
    with only_changing(shot.name):
        api.edit_shot(volley, shot.name, arc=arc, swerve=swerve)
    close([*landings()[shot.name].location, landings()[shot.name].frame], [*spot, shot.frame], 0.01)
    gun, start = where(shot.gun), departures(volley)[2]["start"]
    middle = (start + shot.frame - 0.005) / 2
    right = unit(np.cross(spot - gun, (0, 0, 1)))
    apex = (gun + spot) / 2 + (0, 0, arc) + right * swerve
    close(go_to(middle) or drawn(volley)[shot.index][:3, 3], apex, 0.005)
    one, other = (go_to(start + at) or drawn(volley)[shot.index] for at in (1, 1.02))
    close(unit(other[:3, 3] - one[:3, 3]), unit(one[:3, 2]), 0.005)
    block = cube(name="Block", location=apex, scale=[0.15] * 3)
    assert '"Block" is in the way' in api.update_fight().warnings[0]
    assert landings()[shot.name].target == block


def test_a_volley_lobs_over_a_wall_and_a_guard_meets_it_from_above():
    rig, gun = short_fighter(), link("Mortar", location=(0, -6, 0.5))
    cube(name="Wall", location=(0, -3, 0.8), scale=(3, 0.1, 0.8))
    volley = api.add_volley(rig, guns=gun, count=2, arc=1.5, at="BODY", guard=True)
    for hit in (hits := firsts(volley)):
        assert (
            hit.kind == "SHIELD" and hit.velocity[2] < -5 and hit.normal @ unit(hit.velocity) < -0.9
        )
    assert len(hits) == 2


@pytest.mark.slow
def test_send_it_back_at_the_turret():
    rig, turret = short_fighter(), cube(name="Turret", scale=[0.3] * 3)
    animate(turret, "location", {1: (4, -4, 1.3), 60: (2, -6, 1.3)})
    volley = api.add_volley(rig, guns=turret, count=3).shots
    shot = api.shots_of(volley)[1]
    with only_changing():
        assert not api.edit_shot(volley, shot.name, deflect_to=turret).warnings
    leaving, back = (hit for hit in api.impacts() if hit.name == shot.name)
    assert back.target == turret and back.velocity @ leaving.normal > 0
    centre = track(turret, [back.frame])[0, :3, 3]
    assert np.linalg.norm(np.cross(centre - back.location, unit(back.velocity))) < 0.05
    behind = link("Behind", location=leaving.location - 3 * leaving.normal)
    with refused("behind its shield"):
        api.edit_shot(volley, shot.name, deflect_to=behind)
    ops.edit_shot(name=shot.name, deflect_to="")
    assert turret not in {hit.target for hit in api.impacts()}


@pytest.mark.slow
def test_another_gun_target_and_spot(volley):
    rig, (one, two, three, *_) = bpy.data.objects["Guard"], api.shots_of(volley)
    crate, gun = cube(location=(0, -3, 4), scale=[0.4] * 3), link("Own", location=(0, -6, 4))
    api.update_fight()
    with only_changing(one.name, two.name, three.name):
        api.edit_shot(volley, one.name, gun=gun, target=crate)
        api.edit_shot(volley, two.name, gun=gun, target=rig)
        go_to(three.frame)
        spot = (matrix(three.target) @ (0.3, 0.2, 0, 1))[:3]
        ops.shoot_here(name=three.name, target=three.target.name, point=spot)
    hits = landings()
    close([*hits[one.name].location, hits[one.name].frame], [0, -3.4, 4, one.frame], 0.01)
    close(hits[three.name].location, spot, 0.005)
    assert [(s.gun, s.fate) for s in api.shots_of(volley)[:2]] == [(gun, "MISSED"), (gun, "BODY")]


def test_keys_move_delete_duplicate_and_scale_the_shots(volley):
    frames, names = frames_of(volley), [shot.name for shot in api.shots_of(volley)]
    curves = sorted(get_action_curves(volley), key=lambda curve: curve.keyframe_points[0].co.x)
    curves[0].keyframe_points[0].co.x = frames[1]
    curves[2].keyframe_points.remove(curves[2].keyframe_points[0])
    curves[3].keyframe_points.insert(frames[3] + 1, curves[3].keyframe_points[0].co.y)
    assert looks_out_of_date()
    with only_changing(names[0], names[2]):
        api.update_fight()
    assert frames_of(volley) == [frames[1], frames[1], frames[3], frames[3] + 1, frames[4]]
    assert len({shot.name for shot in api.shots_of(volley)}) == 5
    before = frames_of(volley)
    for key in keys_of(volley):
        key.co.x = 20 + (key.co.x - 20) * 0.77
    api.update_fight()
    assert frames_of(volley) == [round(20 + (frame - 20) * 0.77) for frame in before]


@pytest.mark.slow
def test_dealing_again_keeps_what_was_edited_or_placed(volley):
    edited = api.shots_of(volley)[2]
    api.edit_shot(volley, edited.name, size=0.05)
    go_to(edited.frame + 1)
    api.shoot_here(volley, edited.target, where(edited.target))
    before = set(api.shots_of(volley))
    ops.deal_again()
    after = set(api.shots_of(volley))
    assert len(after) == 6 and volley["seed"] == 1
    assert {edited.name, "Volley #5"} <= {shot.name for shot in before & after} and before != after
    volley["count"] = 0
    api.update_fight()
    api.remove_shot(volley, "Volley #5")
    assert [hit.name for hit in api.impacts()] == [edited.name]


def test_an_empty_volley_is_filled_by_hand_and_a_cut_fires_no_shot():
    rig, scene = short_fighter(), bpy.context.scene
    empty = api.add_volley(rig, count=0).shots
    assert not api.shots_of(empty) and not api.impacts() and not api.is_out_of_date()
    shield = go_to(20) or gather_character_barriers(rig)[0]
    assert [hit.target for hit in api.shoot_here(empty, shield, where(shield)).impacts] == [shield]
    api.break_here(shield, 25)
    with go_to(30) or refused("is broken on this frame"):
        api.shoot_here(empty, shield, where(shield))
    api.remove(empty)
    scene.timeline_markers.new("Beat", frame=20)
    scene.timeline_markers.new("Cut", frame=30).camera = link("Camera", bpy.data.cameras.new("A"))
    assert frames_of(api.add_volley(rig, rhythm="MARKERS", count=2).shots) == [20]


def test_a_row_goes_to_its_frame_and_stays_chosen(volley):
    settings, shot = bpy.context.scene.shield_cast.volley, api.shots_of(volley)[0]
    settings.shot = 0
    assert bpy.context.scene.frame_current == shot.frame
    ops.edit_shot(frame=api.shots_of(volley)[1].frame + 1)
    assert settings.shot == 1 and api.shots_of(volley)[1].name == shot.name
    volley["size"] = 0.04
    assert api.shots_of(volley)[1].size == 0.04, "what the operator only showed is not its own"


def test_bad_notes(volley):
    for name, note, cause in (
        ("Volley #9", {"arc": 1}, 'no shot named "Volley #9"'),
        ("Volley #1", {"frame": 2}, "no time to fly: choose frame"),
        ("Volley #1", {"frame": math.nan}, "frame"),
        ("Volley #1", {"size": math.inf}, "size"),
        ("Volley #1", {"colour": (1, math.nan, 0)}, "colour"),
        ("Volley #1", {"damage": -1}, "damage"),
        ("Volley #1", {"gun": "Gun"}, "Expected a Blender object"),
    ):
        with refused(cause):
            api.edit_shot(volley, name, **note)
