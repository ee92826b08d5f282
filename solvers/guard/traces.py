"""Boil a shot down to a number, to tell whether it has changed since the last plan."""

import numpy as np

from .parries import Incoming

_WEIGHTS = 1 + np.sin(np.arange(16)) / 2


def trace_shot(shot: Incoming, first: int) -> float:
    """Return a number that changes when a shot does. `first` is the first sampled frame."""
    meeting = shot.end or next(iter(shot.meetings.values()))
    facing = np.zeros(3) if shot.facing is None else shot.facing
    own = (first + meeting.frame, 10 * shot.size, shot.blow.damage, shot.defence)
    values = np.array([*own, *meeting.point, *meeting.velocity, *facing])
    return float(values @ _WEIGHTS[: len(values)])
