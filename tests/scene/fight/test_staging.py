"""A dodge shows as one, and a weapon stays off the face and out of a runner, in plain playback."""

import bpy
import numpy as np
import pytest
from mannequiny import FEET, find_listed, fire_at, first_hits, load_mannequiny, trace
from oracles import close
from props import character, find_cut_frames, read_vertices, shield_prop
from rigs import rigify
from scenes import change, cube, go_to, link, modify
from shield_cast import api
from shield_cast.scene.fight.guard import plan
from shield_cast.solvers.guard import performance
from shield_cast.solvers.vectors import unit

pytestmark = pytest.mark.slow

SHIELD, AXE = "Barbarian_Round_Shield", "1H_Axe"


@pytest.mark.parametrize("height", [1.35, 1.62], ids=["chest", "head"])
def test_a_dodge_ducks_under_its_shot_before_that_comes(height):
    rig = load_mannequiny(last=50)
    api.add_shields(rig)
    (skin,) = (child for child in rig.children if child.type == "MESH")
    frames = range(20, 41, 2)
    feet, standing = trace(rig, FEET, frames), trace(rig, ["head"], [28, 30])[:, 0]
    volley = fire_at(rig, count=1, guns=link("Gun", location=(0, -8, height)))
    api.remove_shot(volley, api.shots_of(volley)[0].name)
    go_to(30)
    api.shoot_here(volley, skin, (0, -0.1, height))
    (shot,) = api.shots_of(volley)
    assert not api.edit_shot(volley, shot.name, defence="DODGE").warnings
    assert find_listed(volley, shot.name).fate == "MISSED"
    close(trace(rig, FEET, frames), feet, 0.002)

    early, on_time = (standing - trace(rig, ["head"], [28, 30])[:, 0])[:, 2]
    assert on_time > 0.2 and early > 0.95 * on_time
    # From the side, there is daylight between the shot and all of the body, but not much.
    assert 0.02 < height - read_vertices(skin)[:, 2].max() < 0.25


def test_an_axe_stays_under_the_face_while_its_hand_blocks():
    rig = character("Barbarian", "Idle", keep=["2H_Axe", "1H_Axe_Offhand"])
    api.add_shields(rig)
    change(bpy.context.scene, frame_end=60)
    volley = fire_at(rig, count=5)
    assert {shot.hand for shot in api.shots_of(volley)} == {"LEFT", "RIGHT"}
    for frame in range(1, 61, 2):
        (chin,) = trace(rig, ["head"], [frame])[0]
        for name in ("2H_Axe", "1H_Axe_Offhand"):
            assert read_vertices(bpy.data.objects[name])[:, 2].mean() < chin[2] + 0.05, frame


@pytest.mark.parametrize("is_strapped", [True, False], ids=["strapped", "energy"])
def test_nothing_that_a_runner_carries_cuts_him(is_strapped):
    rig = character("Barbarian", "Running_A", keep=[SHIELD, AXE])
    loads = [bpy.data.objects[SHIELD], bpy.data.objects[AXE]]
    if is_strapped:
        api.strap_shield(rig, loads[0])
    else:
        api.add_shields(rig)
    change(bpy.context.scene, frame_end=120)
    volley = fire_at(rig, count=8)
    assert {shot.fate for shot in api.shots_of(volley)} == {"BLOCKED"}
    assert find_cut_frames(rig, loads, range(1, 121)) == [[], []]


@pytest.mark.parametrize("is_fk", [False, True], ids=["IK", "FK"])
def test_a_prop_on_rigify_plays_as_it_was_planned(is_fk, monkeypatch):
    performances = []

    def perform(*arguments):
        performances.append(performance.perform(*arguments))
        return performances[-1]

    monkeypatch.setattr(plan, "perform", perform)
    rig = rigify("human")
    rig.pose.bones["upper_arm_parent.L"]["IK_FK"] = float(is_fk)
    chest = cube(name="Chest", location=(0, 0, 1.3), scale=(0.16, 0.11, 0.3), parent=rig)
    chest.vertex_groups.new(name="DEF-spine.003").add(range(8), 1, "REPLACE")
    modify(chest, "ARMATURE", object=rig)
    prop = shield_prop(radius=0.28)
    api.strap_shield(rig, prop)
    change(bpy.context.scene, frame_end=60)
    fire_at(rig, count=4)
    hits = first_hits().values()
    assert [hit.target for hit in hits] == [prop] * 4
    planned = performances[-1]
    for hit, parry in zip(
        sorted(hits, key=lambda hit: hit.frame), planned.parries.met.values(), strict=True
    ):
        go_to(hit.frame)
        front, back = read_vertices(prop)[:2]
        face = planned.acting.shields[0].sample(np.array([parry.time]))
        assert face.vectors_to_local(unit(front - back)[None])[0, 2] > np.cos(np.radians(15))


def test_a_dodge_takes_a_cape_a_shield_and_an_axe_out_of_the_way_too():
    rig = character("Barbarian", "Idle", keep=(SHIELD, AXE))
    bpy.context.scene.frame_end = 120
    api.add_shields(rig)
    volley = fire_at(rig, count=8, frame_start=1, frame_end=120)
    # His legs are too short to get away from anything at the shins.
    high = [name for name, hit in first_hits().items() if hit.location[2] > 0.8]
    assert len(high) > 4
    for name in high:
        api.edit_shot(volley, name, defence="DODGE")
        assert find_listed(volley, name).fate == "MISSED"
        api.edit_shot(volley, name, defence="AUTO")
