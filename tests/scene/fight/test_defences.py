"""Each shot's Defence, and notes that move nothing else, checked by plain playback."""

import math
import random

import bpy
import numpy as np
import pytest
from fights import assert_plays_as_listed, drawn, post
from mannequiny import (
    FEET,
    WRISTS,
    find_listed,
    fire_at,
    first_hits,
    load_mannequiny,
    measure_distances,
    trace,
)
from mathutils.bvhtree import BVHTree
from oracles import close
from scenes import change, cube, go_to, link, matrix, refused, reopen, where
from shield_cast import api
from shield_cast.scene.shields.characters import gather_character_barriers
from shield_cast.scene.shields.settings import read_settings

DEFENCES = ["LEFT", "RIGHT", "BOTH", "DODGE", "TAKE"]


def get_hand_bone(shield):
    return read_settings(shield).source.bone


def measure_gap_to_skin(rig, volley, shot):
    """How near the drawn shot comes to the real triangles, as it passes."""
    (skin,) = (child for child in rig.children if child.type == "MESH")
    gaps = []
    for time in shot.frame + np.linspace(-0.6, 0.6, 13):
        go_to(time)
        tree = BVHTree.FromObject(skin, bpy.context.evaluated_depsgraph_get())
        local = np.linalg.solve(matrix(skin), drawn(volley)[shot.index][:, 3])[:3]
        gaps.append(tree.find_nearest(local)[3])
    return min(gaps)


@pytest.mark.slow
@pytest.mark.parametrize(("clip", "at"), [("idle", "BODY"), ("fight_idle", "SHIELDS")])
def test_each_defence_is_made_with_planted_feet_and_auto_gives_the_block_back(clip, at):
    rig = load_mannequiny(clip)
    api.add_shields(rig)
    frames = range(1, 73, 2)
    feet = trace(rig, FEET, frames)
    volley = fire_at(rig, count=4, at=at)
    shot = api.shots_of(volley)[1]
    before = first_hits()
    at_ease = trace(rig, ["head"], [shot.frame + 4])

    for defence in DEFENCES:
        assert not api.edit_shot(volley, shot.name, defence=defence).warnings
        listed, hit = find_listed(volley, shot.name), first_hits().get(shot.name)
        assert listed.defence == defence and not api.is_out_of_date()
        assert listed.hand == (defence if defence in ("LEFT", "RIGHT", "BOTH") else "")
        close(trace(rig, FEET, frames), feet, 0.002)
        if defence in WRISTS:
            assert get_hand_bone(hit.target) == WRISTS[defence]
            assert (
                math.dist(trace(rig, [WRISTS[defence]], [hit.frame])[0, 0], where(hit.target)) < 0.4
            )
        elif defence == "BOTH":
            wrists = trace(rig, list(WRISTS.values()), [hit.frame])[0]
            assert hit.kind == "SHIELD" and measure_distances(wrists, hit.location).max() < 0.45
        elif defence == "DODGE":
            assert listed.fate == "MISSED" and 0.02 < measure_gap_to_skin(rig, volley, shot) < 0.25
        else:
            assert hit.kind == "BODY" and listed.fate == "BODY"
            assert measure_distances(trace(rig, ["head"], [shot.frame + 4]), at_ease) > 0.1

    api.edit_shot(volley, shot.name, defence="AUTO")
    for name, hit in first_hits().items():
        assert hit.target == before[name].target
        close(hit.location, before[name].location, 0.001)
    assert_plays_as_listed()


def fire_one(rig, gun_at=(1.5, -6, 1.4), **options):
    change(bpy.context.scene, frame_end=30)
    volley = fire_at(rig, count=1, guns=link("Gun", location=gun_at), **options)
    return volley, api.shots_of(volley)[0].name


def test_the_other_shield_as_a_target_means_that_hand(tmp_path):
    rig = post()
    volley, name = fire_one(rig, at="SHIELDS", gun_at=(5, -4, 1.4))
    first = first_hits()[name].target
    (other,) = set(gather_character_barriers(rig)) - {first}
    api.edit_shot(volley, name, target=other)
    listed = find_listed(volley, name)
    assert (listed.defence, listed.hand, listed.fate) == ("RIGHT", "RIGHT", "BLOCKED")
    assert first_hits()[name].target == listed.target == other

    names = volley.name, other.name
    reopen(tmp_path / "fight.blend"), api.update_fight()
    volley, other = (bpy.data.objects[name] for name in names)
    assert first_hits()[name].target == other and api.shots_of(volley)[0].defence == "RIGHT"


def test_what_the_body_cannot_do_is_refused_with_its_reason():
    rig = post()
    volley, name = fire_one(rig)
    legs = cube(name="Legs", location=(0, 0, 0.45), scale=(0.15, 0.1, 0.45), parent=rig)
    api.guard(rig, volley, legs=False)
    go_to(28)
    api.shoot_here(volley, legs, (0, -0.1, 0.25))
    low = api.shots_of(volley)[-1].name
    for defence, reason in (("RIGHT", "the arm cannot reach it"), ("DODGE", "without a step")):
        with refused(reason):
            api.edit_shot(volley, low, defence=defence)
    api.remove_shot(volley, low)
    with refused("defence must be one of"):
        api.edit_shot(volley, name, defence="PARRY")
    hand = find_listed(volley, name).hand
    api.remove(first_hits()[name].target)
    with refused("that hand has no shield"):
        api.edit_shot(volley, name, defence=hand)
    api.clear_guard(rig)
    with refused("tick Block These Shots"):
        api.edit_shot(volley, name, defence="DODGE")
    assert find_listed(volley, name).defence == "AUTO"


def test_a_defence_that_stops_being_possible_is_named_by_update():
    rig = post()
    volley, name = fire_one(rig)
    api.edit_shot(volley, name, defence="DODGE")
    cube(name="Wall", location=(0.75, -3, 1.4))
    assert any(name in text and "Dodge" in text for text in api.update_fight().warnings)


def test_a_bare_hand_backs_up_the_one_shield():
    rig = post()
    api.remove(gather_character_barriers(rig)[1])
    volley, name = fire_one(rig)
    api.edit_shot(volley, name, defence="BOTH")
    hit = first_hits()[name]
    wrists = trace(rig, ["mixamorig:LeftHand", "mixamorig:RightHand"], [hit.frame])[0]
    assert hit.kind == "SHIELD" and measure_distances(wrists, where(hit.target)).max() < 0.4


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "options"), [(0, {"rhythm": "BURSTS"}), (1, {"at": "SHIELDS"})])
def test_a_note_leaves_every_other_shot_its_hand_and_its_hit(seed, options):
    rig = load_mannequiny("fight_idle")
    api.add_shields(rig)
    volley = fire_at(rig, count=11, seed=seed, **options)
    chance = random.Random(seed)
    made = 0
    for _ in range(14):
        shot = chance.choice(api.shots_of(volley))
        note = chance.choice(
            [
                {"frame": shot.frame + chance.choice([-3, -2, -1, 1, 2, 3])},
                {"size": 0.07},
                {"defence": chance.choice(DEFENCES)},
            ]
        )
        before = first_hits()
        try:
            api.edit_shot(volley, shot.name, **note)
        except api.ShieldCastError:
            continue
        made += 1
        after = first_hits()
        for name, hit in before.items():
            if name != shot.name and hit.kind == "SHIELD":
                assert after[name].target == hit.target, (shot.name, note, name)
                assert math.dist(after[name].location, hit.location) < 0.01, (shot.name, note, name)
                close(after[name].frame, hit.frame, 0.05)
    assert made >= 10
    noted = first_hits()
    api.update_fight()
    for name, hit in first_hits().items():
        assert hit.target == noted[name].target
        close(hit.location, noted[name].location, 0.002)


def test_a_shot_that_is_moved_onto_another_gives_way_and_leaves_nothing_behind():
    rig = post()
    change(bpy.context.scene, frame_end=40)
    volley = fire_at(rig, count=2, guns=link("Gun", location=(1, -6, 1.4)))
    early, late = api.shots_of(volley)
    api.edit_shot(volley, late.name, defence=early.hand)
    before = first_hits()[early.name]
    api.edit_shot(volley, late.name, defence="AUTO")
    for frame in (early.frame - 1, early.frame, early.frame + 1, late.frame):
        assert not api.edit_shot(volley, late.name, frame=frame).warnings
        hits = first_hits()
        assert hits[late.name].kind == "SHIELD" and hits[early.name].target == before.target
        close(hits[early.name].location, before.location, 0.005)


def test_a_shot_that_is_placed_on_the_skin_is_blocked_with_no_warning():
    rig = post()
    volley, _ = fire_one(rig)
    go_to(26)
    assert not api.shoot_here(volley, bpy.data.objects["Chest"], (0, -0.11, 1.3)).warnings
    assert [shot.fate for shot in api.shots_of(volley)] == ["BLOCKED"] * 2


def test_a_guard_whose_shields_were_deleted_goes_with_its_volley():
    rig = post()
    volley, _ = fire_one(rig)
    for shield in gather_character_barriers(rig):
        bpy.data.objects.remove(shield)
    api.remove(volley)
    assert not [obj for obj in bpy.data.objects if obj.name.startswith(("Guard", "Fight"))]


def test_a_shot_for_the_body_keeps_its_block_where_the_leg_has_moved_away():
    rig = post()
    _, name = fire_one(rig)
    bpy.data.objects["Chest"].scale = (0.01, 0.01, 0.01)
    api.update_fight()
    assert first_hits()[name].kind == "SHIELD"


def test_a_second_shield_on_one_hand_is_named_as_that():
    rig = post()
    volume = read_settings(gather_character_barriers(rig)[0]).volume
    api.place_shield(api.Source(rig, "mixamorig:LeftHand"), cylinder=volume)
    fire_one(rig)
    assert any("holds another shield" in text for text in api.update_fight().warnings)
