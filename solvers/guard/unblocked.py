"""Tell whether a shield stops a shot once the guard is animated, and if none does, why not."""

import math

import numpy as np

from ..vectors import length, unit
from .blocks import COVER_BELOW
from .performance import Performance

NO_SHIELD, TOO_LOW, TOO_LATE, OUT_OF_REACH = range(1, 5)
_MOST_SHOTS_A_SECOND = 4


def find_unblocked_reason(performance: Performance, shot_index: int) -> int | None:
    """Return one of the four reasons above, or None if a shield does stop the shot.

    It is stopped if its line crosses a shield that is whole then.
    """
    defender, shots, parries, acting = performance
    shot = shots[shot_index]
    if shot_index in acting.missed:
        return OUT_OF_REACH
    if defender.is_lively and shot_index in parries.met:
        # Such a guard has the shield at its stop on time, whatever carries the character.
        return None
    reason = NO_SHIELD
    for shield_index in parries.whole[shot_index]:
        shield = defender.shields[shield_index]
        meeting = shot.meetings[shield_index]
        if meeting.is_aimed:
            return None
        # In its own space, the shield lies in the plane z = 0.
        pose = acting.shields[shield_index].sample(np.array([meeting.frame]))
        (start,) = pose.points_to_local(meeting.point)
        (direction,) = pose.vectors_to_local(unit(meeting.velocity))
        to_plane = -start[2] / direction[2] if abs(direction[2]) > 0.2 else math.inf
        # The line also crosses a shield on the far side of the body.
        to_body = math.dist(meeting.point, shot.end.point) if shot.end else 0
        if to_plane < to_body and length(start + direction * to_plane) < 0.48 * shield.width:
            return None
        lowest_covered = shield.lowest[int(meeting.frame)] - COVER_BELOW * shield.width
        if not shield.is_prop:
            reason = TOO_LOW if meeting.point[2] < lowest_covered else TOO_LATE
        elif reason == NO_SHIELD:
            reason = OUT_OF_REACH
    return reason


def is_out_of_reach(performance: Performance, shot_index: int) -> bool:
    """Return whether a shot is too far for every free arm, or comes while none is free."""
    parry = performance.parries.met.get(shot_index)
    if parry and not parry.is_held:
        return performance.defender.shields[parry.shield].arm is not None
    # In a crowd of shots, a hand falls behind its shield wherever they are aimed.
    seconds = performance.defender.frame_count / performance.defender.second
    is_sparse = len(performance.shots) < _MOST_SHOTS_A_SECOND * seconds
    if is_sparse and any(alone.shot == shot_index for alone in performance.acting.alone):
        return True
    if parry and parry.lets_go:
        return len(performance.shots[shot_index].meetings) > 1
    return find_unblocked_reason(performance, shot_index) in {OUT_OF_REACH, TOO_LOW}
