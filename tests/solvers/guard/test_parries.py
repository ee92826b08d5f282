"""Which shield takes which shot, and why one gets through."""

import pytest
from oracles import close
from shield_cast.solvers.guard import performance
from shield_cast.solvers.guard.planning import plan_parries
from shield_cast.solvers.guard.unblocked import NO_SHIELD, TOO_LATE, TOO_LOW, find_unblocked_reason

from .mannequin import LEFT, RIGHT, make_defender, make_shot, perform


def list_shields(shots, defender=None):
    """The shield that takes each shot, or None."""
    met = plan_parries(defender or make_defender(), shots).met
    return [met[index].shield if index in met else None for index in range(len(shots))]


def list_reasons(shots, defender=None):
    performed = performance.perform(defender or make_defender(), shots, [], 0.0)
    return [find_unblocked_reason(performed, index) for index in range(len(shots))]


@pytest.mark.parametrize("has_body", [True, False])
@pytest.mark.parametrize("degrees", [15, 70, 150])
def test_the_arm_that_strains_least_takes_a_shot(degrees, has_body):
    defender = make_defender(has_body=has_body)
    assert list_shields([make_shot(40, degrees)], defender) == [LEFT]
    assert list_shields([make_shot(40, -degrees)], defender) == [RIGHT]


def test_a_shot_keeps_the_shield_that_it_had():
    shot = make_shot(40, 15)
    assert list_shields([shot]) == [LEFT]
    assert list_shields([shot._replace(kept=RIGHT)]) == [RIGHT]


def test_a_shot_changes_its_shield_if_that_one_cannot_take_it():
    assert list_shields([make_shot(40, 15, shields=[LEFT])._replace(kept=RIGHT)]) == [LEFT]
    # The right shield could get there, but only without its hand.
    behind_the_left = make_shot(40, 90, height=0.85)._replace(kept=RIGHT)
    assert list_shields([behind_the_left]) == [LEFT]


def test_one_hand_sees_a_burst_out():
    burst = [make_shot(40 + 3 * index, 9 * (-1) ** index) for index in range(4)]
    assert [list_shields([shot]) for shot in burst[:2]] == [[LEFT], [RIGHT]]
    assert list_shields(burst) in ([LEFT] * 4, [RIGHT] * 4)


def test_shots_with_no_time_between_them_share_a_stop():
    shots = [make_shot(40.4, 20, shields=[LEFT]), make_shot(40.6, 26, shields=[LEFT])]
    (stop,) = plan_parries(make_defender(), shots).stops[LEFT]
    assert [parry.shot for parry in stop] == [0, 1]
    assert list_reasons(shots) == [None, None]


def test_a_broken_shield_takes_no_more_shots():
    shots = [make_shot(20, 40, damage=1), make_shot(70, 40, damage=1), make_shot(110, 40)]
    assert list_shields(shots[:2]) == [LEFT, RIGHT]
    assert plan_parries(make_defender(), shots[:2]).breaking == {0, 1}
    assert list_reasons(shots) == [None, None, NO_SHIELD]


def test_a_shot_along_the_floor_is_too_low():
    assert list_reasons([make_shot(40, 20, height=0.01)]) == [TOO_LOW]
    assert list_reasons([make_shot(40, 20, height=0.1)]) == [None]


def test_a_shot_is_missed_if_no_shield_can_get_there_at_top_speed():
    shots = [make_shot(8, 0)]
    assert list_reasons(shots) == [None]
    assert list_shields(shots, make_defender(top_speed=1)) == [None]
    assert list_reasons(shots, make_defender(top_speed=1)) == [TOO_LATE]


def test_a_shield_that_a_shot_is_aimed_at_stays_where_it_is():
    defender = make_defender()
    animated = defender.shields[LEFT].pose.origin
    shot = make_shot(40, 90, height=1)
    meeting = shot.meetings[LEFT]._replace(point=animated[0], stays=True, is_aimed=True)
    aimed = shot._replace(meetings={LEFT: meeting}, end=None, kept=LEFT)
    pushed = perform([aimed], defender, recoil=1).acting.shields[LEFT].origin
    close(pushed[:41], animated[:41], 1e-5)
    assert (animated - pushed)[41:, 0].max() > 0.04, "it recoils only once the shot has landed"
