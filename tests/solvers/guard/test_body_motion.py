"""How the body and the shields move for their parries, and under the hits."""

import math

import numpy as np
import pytest
from oracles import close
from shield_cast.solvers.guard.figures import BACK
from shield_cast.solvers.guard.parries import HAND_SPEED
from shield_cast.solvers.quaternions import rotate_vectors

from .mannequin import (
    FPS,
    LEFT,
    RIGHT,
    SHIELD_WIDTH,
    make_defender,
    make_shot,
    measure_degrees_left,
    measure_distances,
    perform,
)


def find_start(values):
    """The first frame on which `values` have gone a tenth of their way."""
    changes = np.abs(values - values[0])
    assert changes.max() > 1e-3
    return (changes > changes.max() / 10).argmax()


def measure_recoil(shot, trace, recoil=1.0):
    """What recoil adds to the path that `trace` picks from a performance."""
    return trace(perform([shot], recoil=recoil)) - trace(perform([shot], recoil=0))


def trace_left_wrist(performance):
    return performance.trace_wrist(LEFT)


def trace_chest(performance):
    return performance.chest.origin


def trace_face_height(performance):
    """How far up the face points, as the chest sees it."""
    return performance.chest.vectors_to_local(rotate_vectors(performance.head.turn, -BACK))[:, 2]


def test_the_head_looks_first_then_the_chest_follows_and_then_the_hand():
    performance = perform([make_shot(40, 80)])
    head = measure_degrees_left(performance.head)
    chest = measure_degrees_left(performance.chest)
    close(head[40], 80, 3)
    assert 20 < chest[40] < 45
    raised = performance.acting.openings[LEFT]
    assert find_start(head) + 3 < find_start(chest) < find_start(raised)


def test_a_hand_brings_its_shield_up_palm_out():
    shot = make_shot(40, 30)
    performance = perform([shot])
    toward_shot = -performance.parries.met[0].direction
    shield = performance.acting.shields[LEFT]
    close(rotate_vectors(shield.turn, (0, 0, 1))[40], toward_shot, 1e-6)
    close(np.cross(shield.origin[40] - shot.end.point, toward_shot), 0, 0.01)
    assert performance.trace_palm_normal(LEFT)[40] @ toward_shot > math.cos(math.radians(20))
    assert measure_distances(shield.origin, performance.trace_wrist(LEFT)).max() < 0.3
    assert performance.acting.openings[LEFT][[0, 40, -1]].tolist() == [0, 1, 0]
    assert not performance.acting.openings[RIGHT].any() and not performance.acting.alone


@pytest.mark.parametrize("degrees", [170, -170])
def test_the_spine_twists_no_more_than_65_degrees(degrees):
    twists = measure_degrees_left(perform([make_shot(40, degrees)]).chest) * np.sign(degrees)
    close(twists.max(), 65, 1.5)


def test_the_other_hand_makes_way():
    # The right hand is still up from its own parry, just where the left has to go.
    shots = [make_shot(40, -5, shields=[RIGHT]), make_shot(48, 5, shields=[LEFT])]
    performance = perform(shots)
    left, right = [shield.origin for shield in performance.acting.shields]
    close(right[40], performance.parries.met[0].centre, 0.01)
    close(left[48], performance.parries.met[1].centre, 0.01)
    assert measure_distances(left, right)[[40, 48]].min() > 0.7 * SHIELD_WIDTH


def test_the_guard_stays_up_in_a_burst_and_drops_in_a_lull():
    burst = perform([make_shot(frame, 30) for frame in (30, 42, 66)])
    assert burst.trace_wrist(LEFT)[30:67, 2].min() > 1.15
    lull = perform([make_shot(frame, 30) for frame in (30, 100)])
    close(lull.trace_wrist(LEFT)[65], lull.trace_wrist(LEFT)[0], 1e-6)


def test_a_shield_goes_on_alone_where_no_arm_can_reach():
    shot = make_shot(40, 30, height=0.35)
    performance = perform([shot])
    assert [parry.shot for parry in performance.acting.alone] == [0]
    centre = performance.acting.shields[LEFT].origin[40]
    assert abs(centre[2] - 0.35) < SHIELD_WIDTH / 4
    assert measure_distances(centre, performance.trace_wrist(LEFT)[40]) > 0.4


def test_a_shield_stays_off_the_floor():
    shot = make_shot(40, 30, height=0.1)
    # It comes down steeply, so its hit pushes the shield toward the floor.
    falling = shot.meetings[LEFT]._replace(velocity=np.array([-0.3, 0.5, -0.5]))
    defender = make_defender(has_body=False)
    performance = perform([shot._replace(meetings={LEFT: falling})], defender, recoil=2)
    close(performance.acting.shields[LEFT].origin[:, 2].min(), SHIELD_WIDTH / 2, 1e-6)


def test_a_hit_pushes_the_arm_and_then_the_chest():
    shot = make_shot(40, 10)
    wrist = measure_recoil(shot, trace_left_wrist)[:, 1]
    chest = measure_recoil(shot, trace_chest)[:, 1]
    assert wrist.max() > 0.05 and chest.max() > 0.01
    assert 40 < wrist.argmax() < chest.argmax()
    assert find_start(wrist) < find_start(chest)


def test_a_hit_nods_the_head_just_after_the_chest():
    # With no shield up, the head has no parry to look at, so only the nod moves it.
    performance = perform([make_shot(40, 0, shields=[])], recoil=1)
    face = trace_face_height(performance)
    assert face.max() > 0.1
    assert 40 < find_start(performance.chest.origin[:, 1]) < find_start(face)


def test_recoil_size_and_damage_each_push_harder():
    ordinary = measure_recoil(make_shot(40, 10), trace_left_wrist)[:, 1].max()
    for harder in (
        measure_recoil(make_shot(40, 10), trace_left_wrist, recoil=2),
        measure_recoil(make_shot(40, 10, size=0.1), trace_left_wrist),
        measure_recoil(make_shot(40, 10, damage=0.6), trace_left_wrist),
    ):
        assert harder[:, 1].max() > 1.4 * ordinary


def test_a_shield_with_no_arm_recoils_too():
    performance = perform([make_shot(40, 10)], make_defender(has_body=False), recoil=1)
    assert not performance.acting.moves and not performance.acting.openings
    path = performance.acting.shields[LEFT].origin
    assert 0.05 < (path[41:46, 1] - path[40, 1]).max() < 0.1


def test_a_break_throws_the_arm_back():
    def trace_wrist_on_chest(performance):
        return performance.chest.points_to_local(performance.trace_wrist(LEFT))

    survived = trace_wrist_on_chest(perform([make_shot(40, 10, damage=0.99)], recoil=1))
    broken = trace_wrist_on_chest(perform([make_shot(40, 10, damage=1)], recoil=1))
    outward, back, up = (broken - survived)[44]
    assert min(outward, back, up) > 0.05


def test_a_hit_on_the_body_is_a_flinch_and_harder_than_a_parry():
    parried = measure_recoil(make_shot(40, 0), trace_chest)[:, 1].max()
    flinched = measure_recoil(make_shot(40, 0, shields=[]), trace_chest)[:, 1].max()
    assert flinched > 1.7 * parried > 0.02


@pytest.mark.parametrize("has_body", [True, False])
def test_no_shield_passes_top_speed_and_each_still_arrives(has_body):
    shots = [make_shot(40, 0, shields=[LEFT]), make_shot(54, 100, shields=[LEFT])]
    performance = perform(shots, make_defender(has_body=has_body, top_speed=3), recoil=3)
    path = performance.acting.shields[LEFT].origin
    close(measure_distances(path[1:], path[:-1]).max() * FPS, 2.95, 0.05)
    assert len(performance.parries.met) == 2
    for parry in performance.parries.met.values():
        close(path[round(parry.time)], parry.centre, 0.02)


def test_a_hand_is_no_faster_than_a_persons():
    shots = [make_shot(40, -10, shields=[LEFT]), make_shot(44, 100, shields=[LEFT])]
    performance = perform(shots, make_defender(top_speed=30))
    assert len(performance.parries.met) == 2
    path = performance.trace_wrist(LEFT)
    close(measure_distances(path[1:], path[:-1]).max() * FPS, HAND_SPEED, 0.3)


def trace_forearm(performance):
    """(points, frames, 3) along the left forearm."""
    return np.linspace(performance.trace_elbow(LEFT), performance.trace_wrist(LEFT), 9)


def test_an_arm_keeps_out_of_the_torso():
    defender = make_defender()
    stout = defender._replace(figure=defender.figure._replace(girth=0.2))
    performance = perform([make_shot(40, -40, 1.1, shields=[LEFT])], stout, recoil=3)
    spine = np.linspace(defender.figure.hips.origin, performance.chest.transform((0, 0, -0.06)), 30)
    assert measure_distances(trace_forearm(performance)[:, None], spine).min() > 0.22


def test_an_arm_keeps_out_of_the_head():
    defender = make_defender()
    big_headed = defender._replace(figure=defender.figure._replace(skull=0.25))
    performance = perform([make_shot(40, 10, 1.7)], big_headed, recoil=3)
    assert measure_distances(trace_forearm(performance), performance.head.origin).min() > 0.28


def test_a_shot_moves_the_body_only_within_about_a_second_of_it():
    performance = perform([make_shot(60, 100, damage=1)], recoil=2)
    changes = [np.hstack([move.origin, move.turn[:, 1:]]) for move in performance.acting.moves]
    (moved,) = np.nonzero(np.abs(changes).max(axis=(0, 2)) > 1e-5)
    assert 60 - FPS <= moved[0] < 50 and 70 < moved[-1] <= 61 + FPS


def test_with_no_shots_nothing_moves():
    performance = perform([], recoil=1)
    close([move.origin for move in performance.acting.moves], 0, 1e-6)
    for shield, pose in zip(performance.defender.shields, performance.acting.shields, strict=True):
        close(pose.origin, shield.pose.origin, 1e-6)
