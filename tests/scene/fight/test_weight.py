"""The legs, the hands that bear weight, a shooter's arm and a ride, checked by plain playback."""

import math

import bpy
import numpy as np
import pytest
from bodies import block_at, degrees_between, joints_of
from fights import at_the_chest, departures, fighter, impacts_of, post
from flying import shot
from mannequiny import FEET, fire_at, first_hits, load_mannequiny, measure_distances, trace
from mathutils import Euler, Matrix
from oracles import close
from scenes import animate, change, cube, fingerprint, go_to, link, load_asset, make_linear, where
from shield_cast import api
from shield_cast.scene.fight.guard.settings import find_guard
from shield_cast.scene.rigs.anatomy import Anatomy

FRAMES = range(1, 45)
HIPS = "trunk0"
ANKLES = ["mixamorig:LeftFoot", "mixamorig:RightFoot"]
HANDS = ["mixamorig:LeftHand", "mixamorig:RightHand"]


def post_with_legs(prepare=lambda rig: None):
    rig = post(prepare)
    cube(name="Legs", location=(0, 0, 0.45), scale=(0.15, 0.1, 0.45), parent=rig)
    return rig


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "knees"),
    [
        ("Mannequiny", "calf.l calf.r"),
        ("Barbarian", "lowerleg.l lowerleg.r"),
        ("CesiumMan", "leg_joint_L_2 leg_joint_R_2"),
        ("RiggedFigure", "leg_joint_L_2 leg_joint_R_2"),
        ("cmu_01_01", "LeftLeg RightLeg"),
    ],
)
def test_the_knees_are_found_on_real_rigs(name, knees):
    assert sorted(leg.parts[1][0] for leg in Anatomy(load_asset(name)).legs) == knees.split()


def test_it_sinks_for_a_low_block_over_planted_feet_unless_legs_is_off():
    rig, flying = post_with_legs(), at_the_chest(22, 0.3, height=0.7)
    before = trace(rig, [HIPS, *ANKLES], FRAMES)
    assert not api.guard(rig, flying).warnings
    moves = trace(rig, [HIPS, *ANKLES], FRAMES) - before
    assert moves[:, 0, 2].min() < -0.15
    close(moves[:, 1:], 0, 0.002)
    find_guard(rig)["legs"] = False
    api.update_fight()
    close(trace(rig, [HIPS, *ANKLES], FRAMES), before, 1e-5)


def test_it_braces_before_a_big_shot_and_gives_under_it():
    rig, flying = post(), at_the_chest(20, 0.3)
    heights = {}
    for radius in (0.0, 0.06):
        api.guard(rig, flying, radius=radius)
        hit = math.ceil(impacts_of(flying, rig)[0].frame)
        hips = trace(rig, [HIPS], range(hit, hit + 8))[:, 0]
        heights[radius] = hips[0, 2]
    assert heights[0.06] < heights[0.0] - 0.04
    assert measure_distances(hips, hips[0]).max() > 0.04


def test_the_hand_drives_into_a_hit_off_the_shields_centre():
    rig = post()
    shots = [at_the_chest(frame, 0.4) for frame in (15, 27, 39)]
    api.guard(rig, shots)
    hits = impacts_of(shots, rig)
    spots = []
    for hit in hits:
        frames = math.floor(hit.frame) + np.arange(-3, 2)
        steps = np.diff(trace(rig, HANDS[:1], frames)[:, 0], axis=0)
        assert np.linalg.norm(steps, axis=-1).min() > 0.01
        assert steps[-1] @ hit.velocity / np.linalg.norm(hit.velocity) < -0.02
        go_to(hit.frame)
        spots.append(hit.location - where(hit.target))
    assert np.linalg.norm(spots, axis=-1).min() > 0.06
    assert measure_distances(spots, np.roll(spots, 1, axis=0)).min() > 0.06


@pytest.mark.parametrize("free_hand", [True, False])
def test_a_hand_that_bears_weight_stays_where_it_is(free_hand):
    def stand_on_hands(rig):
        for side, way in (("Left", 1), ("Right", -1))[: 2 - free_hand]:
            turn = Euler((0, -1.45 * way, 0)).to_quaternion()
            rig.pose.bones[f"mixamorig:{side}Arm"].rotation_quaternion = turn
        root = rig.pose.bones["root"]
        root.matrix = (
            Matrix.Translation((0, 0, 2.05)) @ Matrix.Rotation(math.pi, 4, "Y") @ root.matrix
        )
        bpy.context.view_layer.update()

    rig = post(stand_on_hands)
    # It comes from the side of the left hand, which is the one on the floor.
    flying = shot((0, 0, 0.7), 20, (0.15, 0.8, 0))
    before = trace(rig, HANDS, FRAMES)
    assert before[0, 0, 2] < 0.15
    warnings = api.guard(rig, flying).warnings
    moves = measure_distances(trace(rig, HANDS, FRAMES), before).max(axis=0)
    assert impacts_of(flying, rig)[0].kind == "SHIELD" and moves[0] < 0.002
    if free_hand:
        assert moves[1] > 0.2 and not warnings
    else:
        assert moves[1] < 0.002 and "alone" in warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Mannequiny", "cmu_01_01"])
def test_the_arms_keep_out_of_the_thighs(name):
    if name == "Mannequiny":
        rig, bones = load_mannequiny("fight_idle"), "lowerarm.{s} hand.{s} thigh.{s} calf.{s}"
        api.add_shields(rig)
    else:
        rig, bones = fighter(name, last=72), "{S}ForeArm {S}Hand {S}UpLeg {S}Leg"
    names = [n for S in ("Left", "Right") for n in bones.format(S=S, s=S[0].lower()).split()]

    def measure_gaps():
        """(frames,) from the forearms to the lines of the thighs."""
        joints = trace(rig, names, range(2, 72)).reshape(-1, 2, 4, 1, 3)
        shares = np.linspace(0, 1, 9)[:, None]
        arms = joints[:, :, 0] + (joints[:, :, 1] - joints[:, :, 0]) * shares
        legs = joints[:, :, 2] + (joints[:, :, 3] - joints[:, :, 2]) * shares
        return measure_distances(arms.reshape(-1, 18, 1, 3), legs.reshape(-1, 1, 18, 3)).min((1, 2))

    before = measure_gaps()
    fire_at(rig, count=10, frame_start=2)
    assert (measure_gaps() > np.minimum(before, 0.12) - 0.01).all()


@pytest.mark.parametrize("speed", [0, 30])
def test_a_character_on_a_wagon_blocks_as_on_one_that_stands_still(speed):
    rig, wagon = post(), link("Wagon")
    change(bpy.context.scene, frame_end=40)
    rig.parent = wagon
    gun = link("Gun", location=(1.5, -6, 1.4), parent=wagon)
    animate(wagon, "location", {-50: (-50 * speed / 24, 0, 0), 150: (150 * speed / 24, 0, 0)})
    make_linear(wagon)
    volley = fire_at(rig, count=4, guns=gun, speed=45)
    assert [listed.fate for listed in api.shots_of(volley)] == ["BLOCKED"] * 4
    for hit in first_hits().values():
        block = block_at(rig, "Mixamo", hit)
        assert block.gap < 0.32 and block.palm_off < 35, block


def measure_aim(rig, volley):
    """The degrees between each shot and the shooter's arm, and how far the hand kicks back."""
    angles, kicks = [], []
    for arc in departures(volley):
        start = float(arc["start"])
        shoulder, elbow, wrist = trace(rig, ["upperarm.r", "lowerarm.r", "hand.r"], [start])[0]
        angles += [degrees_between(wrist - joint, arc["velocity"]) for joint in (shoulder, elbow)]
        assert math.dist(arc["point"], wrist) < 0.2
        later = trace(rig, ["hand.r"], [math.ceil(start) + 2])[0, 0]
        kicks.append((wrist - later) @ arc["velocity"] / np.linalg.norm(arc["velocity"]))
    return max(angles), min(kicks)


@pytest.mark.slow
def test_a_shooter_raises_its_arm_with_or_without_shields_and_leaves_nothing_behind():
    one, other = load_mannequiny(), load_mannequiny()
    change(other, location=(0.5, -4, 0), rotation_mode="XYZ", rotation_euler=(0, 0, math.pi))
    api.add_shields(one)
    feet = trace(other, FEET, FRAMES)
    untouched = fingerprint()["rigs"]
    volley = fire_at(one, guns=other, count=4)
    angle, kick = measure_aim(other, volley)
    assert angle < 25 and kick > 0.02 and not api.is_out_of_date()
    close(trace(other, FEET, FRAMES), feet, 0.002)
    go_to(1), api.remove(volley)
    assert not find_guard(other) and fingerprint()["rigs"] == untouched

    api.add_shields(other)
    volleys = {
        other: fire_at(one, guns=other, count=4),
        one: fire_at(other, guns=one, count=4, seed=5),
    }
    assert [hit.kind for hit in first_hits().values()] == ["SHIELD"] * 8
    assert not [hit for hit in api.impacts() if hit.kind == "BODY"]
    for shooter, fired in volleys.items():
        assert measure_aim(shooter, fired)[0] < 25


def test_a_gun_that_the_artist_has_aimed_is_left_alone():
    target, shooter = post(), post()
    change(bpy.context.scene, frame_end=30)
    # In its T-pose, its right arm points at the target.
    change(shooter, location=(5, 0, 0))
    joints = joints_of("Mixamo")
    before = trace(shooter, joints, FRAMES)
    fire_at(target, guns=shooter, count=2)
    close(trace(shooter, joints, FRAMES), before, 1e-5)
