"""A lively guard keeps its shields apart and off its face, and turns its hands at a human rate."""

import numpy as np
import pytest
from oracles import close
from shield_cast.solvers.guard.defences import BOTH_HANDS
from shield_cast.solvers.guard.defenders import add_balance
from shield_cast.solvers.orientation import UP
from shield_cast.solvers.outlines import make_circle
from shield_cast.solvers.quaternions import from_axis_angle, rotate_vectors

from .mannequin import LEFT, RIGHT, SHIELD_WIDTH, make_defender, make_pose, make_shot, perform

RADIUS = SHIELD_WIDTH / 2


def perform_lively(shots, **options):
    return perform(shots, make_defender(**options)._replace(is_lively=True), recoil=1)


def measure_gaps(shields):
    """On each frame, how near the rim of either disc comes to the other disc."""
    gaps = []
    for one, other in (shields, shields[::-1]):
        for point in make_circle(60) * RADIUS:
            x, y, z = other.points_to_local(one.transform(point[None])).T
            gaps.append(np.hypot(np.maximum(np.hypot(x, y) - RADIUS, 0), z))
    return np.min(gaps, axis=0)


def measure_crossings(shield, points, direction):
    """On each frame, how far from the middle of a shield a line crosses its plane, in radii."""
    start = shield.points_to_local(points)
    way = shield.vectors_to_local(np.array([direction], float))
    return np.linalg.norm(start - way * start[:, 2:] / way[:, 2:], axis=1) / RADIUS


def alternate(gap, heights, degrees=8):
    """Shots from nearly ahead, which the two hands take in turn."""
    return [
        make_shot(30.3 + gap * index, degrees * (-1) ** index, height, shields=[index % 2])
        for index, height in enumerate(heights)
    ]


@pytest.mark.parametrize("gap", [5, 8, 14])
def test_two_shields_never_touch(gap):
    performance = perform_lively(alternate(gap, [1.3, 1.35, 1.6, 1.55, 1.2, 1.3]))
    assert len(performance.parries.met) == 6 and not performance.acting.alone
    assert measure_gaps(performance.acting.shields).min() > 0.03


def test_a_brace_keeps_its_shields_together():
    shot = make_shot(40, 0)._replace(defence=BOTH_HANDS)
    left, right = perform_lively([shot]).acting.shields
    assert np.linalg.norm(left.origin - right.origin, axis=1)[35:44].max() < 0.7 * SHIELD_WIDTH


def test_the_face_shows_between_two_blocks_of_it():
    shots = [make_shot(frame, 10, 1.65, shields=[LEFT]) for frame in (40, 53)]
    performance = perform_lively(shots)
    toward_gun = -performance.parries.met[0].direction
    reaches = measure_crossings(
        performance.acting.shields[LEFT], performance.head.origin, toward_gun
    )
    assert reaches[[40, 53]].max() < 1 and reaches[45:49].min() > 1.3


def test_a_shield_leaves_the_face_within_a_third_of_a_second_of_its_last_block():
    performance = perform_lively([make_shot(40, 10, 1.65, shields=[LEFT])])
    toward_gun = -performance.parries.met[0].direction
    shield = performance.acting.shields[LEFT]
    assert measure_crossings(shield, performance.head.origin, toward_gun)[48] > 1.3


def test_a_slow_shield_goes_straight_on_and_arrives():
    shots = [make_shot(40, 0, 1.6, shields=[LEFT]), make_shot(52, 90, 1.6, shields=[LEFT])]
    performance = perform_lively(shots, top_speed=3)
    centres = [parry.centre for parry in performance.parries.met.values()]
    times = np.array([parry.time for parry in performance.parries.met.values()])
    assert len(centres) == 2
    close(performance.acting.shields[LEFT].sample(times).origin, centres, 0.002)


def test_in_a_burst_a_shield_slips_out_of_the_line_of_the_other_s_shot():
    hands = {39.1: RIGHT, 41.1: LEFT, 43.1: RIGHT}
    performance = perform_lively(
        [make_shot(time, -15, shields=[hand]) for time, hand in hands.items()]
    )
    block = performance.parries.met[1]
    right = performance.acting.shields[RIGHT].sample(np.array([block.time]))
    is_behind = (right.origin[0] - block.point) @ block.direction > 0.05
    assert is_behind or measure_crossings(right, block.point[None], block.direction)[0] > 1


@pytest.mark.parametrize("degrees", [0, 30, 60])
def test_a_hand_turns_under_33_degrees_a_frame_from_low_to_high(degrees):
    heights = {30.3: 1.05, 35.3: 1.75, 40.3: 1.05, 45.3: 1.45}
    shots = [make_shot(time, degrees, height, shields=[LEFT]) for time, height in heights.items()]
    performance = perform_lively(shots)
    turns = performance.get_arm_moves(LEFT)[3].turn
    cosines = np.abs((turns[1:] * turns[:-1]).sum(axis=1)).clip(0, 1)
    assert np.degrees(2 * np.arccos(cosines)).max() < 33
    assert len(performance.parries.met) == 4
    for parry in performance.parries.met.values():
        palm = performance.trace_palm_normal(LEFT)[round(parry.time)]
        assert palm @ parry.normal > np.cos(np.radians(35))


def test_a_hand_that_waits_by_a_stooping_chest_does_not_face_the_floor():
    defender = add_balance(make_defender()._replace(is_lively=True))
    figure = defender.figure
    stoop = make_pose((0, 0, 0), from_axis_angle(np.array([[1.0, 0, 0]]), np.radians([40]))[0])
    stooping = figure._replace(chest=figure.chest._replace(turn=stoop.turn))
    shots = [make_shot(frame, 20, shields=[LEFT]) for frame in (40, 64)]
    shield = perform(shots, defender._replace(figure=stooping)).acting.shields[LEFT]
    assert abs(rotate_vectors(shield.turn, UP)[52, 2]) < 0.25
