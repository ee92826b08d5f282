"""From where and when a shot lands, back to its launch and its flight."""

import numpy as np
import pytest
from oracles import close
from shield_cast.solvers.sweep.flights import points_at, velocities_at
from shield_cast.solvers.volley.aiming import LEAD, Lifetimes, ShotList, aim_shots, launch_shots
from shield_cast.solvers.volley.goals import A_MISS, AT_A_SHIELD
from shield_cast.solvers.volley.launches import DeflectTarget

FIRST = 11
SPEED = 0.5
SECOND = 24
SHORT_LIVED = Lifetimes(least=0, fade=4)
STILL = np.tile((0.0, -6, 1), (50, 1))
MOVING = STILL + np.outer(np.arange(50), (0.1, 0, 0))


def aim(track=STILL, lifetimes=SHORT_LIVED, **changes):
    """Aim a hit on frame 40 and a miss on frame 50, both at the origin."""
    shots = ShotList(
        frames=np.array([40, 50]),
        goals=np.array([AT_A_SHIELD, A_MISS]),
        poses=np.tile(np.eye(4), (2, 1, 1)),
        spots=np.zeros((2, 3)),
        arcs=np.zeros(2),
        swerves=np.zeros(2),
        deflect_targets={},
    )._replace(**changes)
    launches = launch_shots(shots, np.zeros(2, int), [track], FIRST, SPEED)
    return aim_shots(shots, launches, lifetimes, SECOND)


@pytest.mark.parametrize(("track", "drift"), [(STILL, 0), (MOVING, 0.1)])
def test_a_shot_leaves_its_gun_at_its_speed_and_lands_on_time(track, drift):
    flights = aim(track).flights
    close(flights["point"], STILL[0] + np.outer(flights["start"] - FIRST, (drift, 0, 0)))
    close(np.linalg.norm(flights["velocity"], axis=1), SPEED, 1e-9)
    close(points_at(flights, np.array([40, 50]) - LEAD), 0, 1e-9)


def test_an_arc_lifts_the_middle_of_a_flight_and_a_swerve_moves_it_right():
    aimed = aim(arcs=np.array([2.0, 0]), swerves=np.array([0, 1.0]))
    landings = np.array([40, 50]) - LEAD
    middles = points_at(aimed.flights, (aimed.flights["start"] + landings) / 2)
    close(middles, [(0, -3, 2.5), (1, -3, 0.5)])
    close(points_at(aimed.flights, landings), 0)
    close(aimed.velocities, velocities_at(aimed.flights, landings) * SECOND)


def test_a_flight_goes_on_past_its_spot():
    close(aim().flights["end"] + LEAD, [41, 58])
    close(aim(lifetimes=Lifetimes(9, 4)).flights["end"] + LEAD, [49, 59])
    close(aim(lifetimes=Lifetimes(9, 4, until=100)).flights["end"], 100)


def test_a_deflected_shot_lasts_until_it_has_reached_its_target():
    target = DeflectTarget(FIRST, np.tile((5.0, 0, 0), (50, 1)))
    close(aim(deflect_targets={0: target}).flights["end"] + LEAD, [40 + 5 / SPEED + 8, 58])


def test_a_shot_from_under_its_shield_comes_from_behind():
    assert aim().are_from_behind.tolist() == [False, False]
    assert aim(STILL * (1, 1, -1)).are_from_behind.tolist() == [True, True]
