"""Whatever the pose, the build and the guns, both hands get shots, and an arm blocks each."""

import math
from collections import Counter

import bpy
import numpy as np
import pytest
from bodies import degrees_between, played
from fights import crop, departures, firsts, impacts_of, post
from flying import shot
from mathutils import Vector
from props import shield_prop
from rigs import play_clip
from scenes import change, cube, go_to, link, load_asset, matrix, modify
from shield_cast import api
from shield_cast.scene.common.jobs import run_job
from shield_cast.scene.fight.commands.guards import guard_job
from shield_cast.scene.fight.guard.settings import GuardSettings
from shield_cast.scene.shields.characters import gather_character_barriers

from .test_variety import EYE, add_camera

pytestmark = pytest.mark.slow
QUICK = {"frame_start": 1, "frame_end": 90, "lights": False, "sparks": 0}


def load(name, clip=None):
    """With empty hands and shields. With no clip, it plays the one that it is imported with."""
    rig = load_asset(name)
    for obj in [obj for obj in rig.children if obj.parent_bone.startswith("handslot")]:
        bpy.data.objects.remove(obj)
    if clip:
        play_clip(rig, clip)
        crop(rig, 1, 90)
    api.add_shields(rig)
    return rig


def assert_varied(outcome):
    hits = api.impacts()
    counts = Counter(hit.target for hit in hits if hit.kind == "SHIELD")
    assert not outcome.warnings
    assert counts.total() == 12 and len(counts) == 2 and min(counts.values()) >= 3
    assert np.ptp([hit.location[2] for hit in hits]) >= 0.5


@pytest.mark.parametrize(
    ("name", "clip", "gun"),
    [
        ("Mannequiny", None, None),
        ("Mannequiny", "idle", (6, 1, 1.5)),
        ("Barbarian", "Idle", None),
        ("Barbarian", "PickUp", None),
    ],
)
def test_each_arm_blocks_a_quarter_high_and_low(name, clip, gun):
    rig = load(name, clip)
    guns = link("Gun", location=gun) if gun else None
    assert_varied(api.add_volley(rig, guns=guns, guard=True, count=12, **QUICK))


def test_a_shield_that_faces_away_gets_a_quarter_until_a_guard_turns_it():
    rig = load("Mannequiny", "idle")
    add_camera()
    volley = api.add_volley(rig, count=12, **QUICK)
    facings = [hit.normal @ (EYE - Vector(hit.location)) > 0 for hit in firsts(volley)]
    assert sorted(Counter(hit.target for hit in firsts(volley)).values()) == [3, 9]
    assert sum(facings) == 9
    assert_varied(api.guard(rig, volley.shots))
    assert all(hit.normal @ (EYE - Vector(hit.location)) > 0 for hit in api.impacts())


def test_a_shot_that_would_strike_a_held_axe_is_blocked_by_an_arm():
    rig = load_asset("Barbarian")
    for name in ("1H_Axe", "1H_Axe_Offhand", "Barbarian_Round_Shield", "Mug"):
        bpy.data.objects.remove(bpy.data.objects[name])
    api.add_shields(rig)
    axe = bpy.data.objects["2H_Axe"]
    corners = np.array(axe.bound_box) @ matrix(axe)[:3, :3].T + matrix(axe)[:3, 3]
    # The shot comes along the axe, at the hand that holds it.
    hand = matrix(axe)[:3, 3]
    way = corners.mean(axis=0) - hand
    flying = shot(hand, 20, -0.8 * way / np.linalg.norm(way))
    outcome = api.guard(rig, flying)
    assert not outcome.warnings
    assert [hit.kind for hit in impacts_of(flying, rig)] == ["SHIELD"]


def test_a_stocky_character_braces_for_its_highest_and_its_lowest_shot():
    volley = api.add_volley(load("Barbarian", "Idle"), guard=True, count=4, **QUICK)
    hits = sorted(firsts(volley), key=lambda hit: hit.location[2])
    for hit in (hits[0], hits[-1]):
        assert not api.edit_shot(volley.shots, hit.name, defence="BOTH").warnings
    assert [shot.hand for shot in api.shots_of(volley.shots)].count("BOTH") == 2


def test_a_wide_shield_does_not_make_a_standing_character_seem_to_hang():
    rig = load("Barbarian", "1H_Melee_Attack_Chop")
    for shield in gather_character_barriers(rig):
        shield.scale *= 1.3
    volley = api.add_volley(rig, guard=True, count=1, **QUICK).shots
    api.edit_shot(volley, "Volley #0", frame=9)
    assert not api.edit_shot(volley, "Volley #0", defence="BOTH").warnings


@pytest.mark.parametrize("by", ["CHILD_OF", "weights"])
def test_a_gun_raises_the_arm_that_carries_it(by):
    shooter, target = load_asset("RiggedFigure"), post()
    change(shooter, location=(4, 0, 0)), go_to(1)
    arm = ["arm_joint_R_1", "arm_joint_R_3"]
    if by == "weights":
        gun = cube(name="Gun", scale=[0.02] * 3)
        gun.location = matrix(shooter)[:3] @ [*shooter.data.bones[arm[1]].head_local, 1]
        gun.vertex_groups.new(name=arm[1]).add(range(8), 1, "REPLACE")
        modify(gun, "ARMATURE", object=shooter)
        gun = api.Source(gun, vertex=0)
    else:
        gun = link("Gun", location=played(shooter, arm, [1])[0, 1, :3, 3])
        change(gun.constraints.new(by), target=shooter, subtarget=arm[1])
    go_to(1)
    volley = api.add_volley(target, guns=gun, guard=True, count=2, **QUICK).shots
    assert [shot.fate for shot in api.shots_of(volley)] == ["BLOCKED"] * 2
    for arc in departures(volley):
        shoulder, wrist = played(shooter, arm, [float(arc["start"])])[0, :, :3, 3]
        assert degrees_between(wrist - shoulder, arc["velocity"]) < 25
        assert math.dist(arc["point"], wrist) < 0.1


def test_an_older_guard_that_gets_a_prop_raises_its_arm_like_a_new_one():
    shooter, target = load_asset("RiggedFigure"), post()
    change(shooter, location=(4, 0, 0)), go_to(1)
    api.strap_shield(shooter, shield_prop())
    volley = api.add_volley(target, guns=shooter, count=1, **QUICK).shots
    run_job(guard_job(GuardSettings(shooter, volley, is_lively=False)))
    (arc,) = departures(volley)
    joints = played(shooter, ["arm_joint_R_1", "arm_joint_R_3"], [float(arc["start"])])
    shoulder, wrist = joints[0, :, :3, 3]
    assert degrees_between(wrist - shoulder, arc["velocity"]) < 25
