"""Where each shield could meet a shot that comes at its character."""

import numpy as np
from oracles import close
from shield_cast.solvers.guard.defenders import ShieldSamples
from shield_cast.solvers.guard.threats import Hit, Threat, build_incoming
from shield_cast.solvers.volley.launches import DeflectTarget
from shield_cast.solvers.volumes.solids import UNIT_SPHERE
from shield_cast.solvers.wear import DamageEvent

FIRST = 101
SECOND = 24
POSES = np.tile(np.eye(4), (40, 1, 1))
UP = ShieldSamples(POSES, np.ones(40, bool), POSES, np.full(40, UNIT_SPHERE), np.zeros(40), 0.8, 0)
DOWN = UP._replace(are_up=np.zeros(40, bool))


def make_hit(y):
    """Return where a shot is that flies along +Y, a unit a frame, to the origin on row 20."""
    return Hit(FIRST + 20 + y, np.array([0, y, 0.0]), np.array([0.0, SECOND, 0]))


def make_threat(y, **fields):
    return Threat(make_hit(y), 0.02, DamageEvent(0, 0, 0, 0), **fields)


def test_a_shield_that_is_up_meets_a_shot_at_its_volume_unless_it_is_in_the_way_already():
    on_volumes = dict.fromkeys(range(3), make_hit(-1))
    threat = make_threat(-0.2, on_shields={1: make_hit(-1.1)}, on_volumes=on_volumes)
    shot = build_incoming(threat, None, [UP, UP, DOWN], FIRST, SECOND)
    assert {index: meeting.stays for index, meeting in shot.meetings.items()} == {0: False, 1: True}
    close([shot.meetings[0].frame, shot.meetings[1].frame, shot.end.frame], [19, 18.9, 19.8])
    close(shot.meetings[0].velocity, (0, 1, 0))


def test_a_shot_is_met_ahead_of_a_limb_that_sticks_out_but_not_from_inside():
    meeting = build_incoming(make_threat(-1.3), None, [UP], FIRST, SECOND).meetings[0]
    close([meeting.frame, *meeting.point], [18.5, 0, -1.5, 0])
    assert not build_incoming(make_threat(-0.2), None, [UP], FIRST, SECOND).meetings


def test_a_shot_that_is_aimed_at_a_shield_lands_on_that():
    at_body = make_threat(-0.2, on_volumes=dict.fromkeys(range(2), make_hit(-1)), shield=0)
    shot = build_incoming(at_body, make_threat(-1.1, shield=1), [UP, UP], FIRST, SECOND)
    assert shot.kept == 1 and shot.end
    assert [meeting.is_aimed for meeting in shot.meetings.values()] == [False, True]


def test_a_shield_turns_to_deflect_a_shot_but_still_covers_the_body():
    def find_normal(point):
        target = DeflectTarget(FIRST, np.tile(point, (40, 1)))
        threat = make_threat(-1, shield=0, deflect_target=target)
        return build_incoming(None, threat, [UP], FIRST, SECOND).facing

    close(find_normal((5.0, -1, 0)), (0.5**0.5, -(0.5**0.5), 0))
    assert -0.45 < find_normal((0.5, 9, 0))[1] < -0.35
