"""Boil a guard's motion down to a number for each frame, to tell on which frames two differ."""

from collections.abc import Iterable

import numpy as np

from ..checks import Array
from ..quaternions import compose
from .figures import Rigid
from .parries import Incoming

_WEIGHTS = 1 + np.sin(np.arange(16)) / 2


def trace_motion(
    frame_count: int, shields: Iterable[Rigid], bones: Iterable[tuple[Array, Array]]
) -> Array:
    """Return (F,) numbers, each of which changes when a shield or a bone does on that frame.

    `bones` has the (F, 4, 4) matrices and the (F,) influences of each bone's guard constraint.
    """
    trace = np.zeros(frame_count)
    for index, poses in enumerate(shields):
        matrices = compose(poses.origin, poses.turn, np.ones((frame_count, 3)))
        # With the index, two shields that trade places are seen to have changed.
        trace += np.sin(matrices.reshape(-1, 16) + index) @ _WEIGHTS
    for matrices, influences in bones:
        trace += np.sin(matrices.reshape(-1, 16)) @ _WEIGHTS * influences
    return trace


def trace_shot(shot: Incoming, first: int) -> float:
    """Return a number that changes when a shot does. `first` is the first sampled frame."""
    meeting = shot.end or next(iter(shot.meetings.values()))
    facing = np.zeros(3) if shot.facing is None else shot.facing
    own = (first + meeting.frame, 10 * shot.size, shot.blow.damage, shot.defence)
    values = np.array([*own, *meeting.point, *meeting.velocity, *facing])
    return float(values @ _WEIGHTS[: len(values)])
