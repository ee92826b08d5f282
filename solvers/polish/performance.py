"""Compare two performances of a character, to tell the animator's polish from a new one.

A performance is (F, C): for each frame, the world places of a few landmarks, and then a number that
sums up the pose of each joint. Lengths are in metres for a person. NaN stands for a frame that is
not known.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import find_runs
from .holds import keep_runs_touching

HIP_LANDMARKS = np.array([[0, 0, 0], [0.4, 0, 0], [0, 0, 0.4]])
"""Points that the hips carry, so that a turn shows as a distance. They are the first landmarks."""
LANDMARK_COUNT = 6
"""The others are the head and the two wrists."""

_PLACES = 3 * LANDMARK_COUNT
_WEIGHTS = 1 + np.sin(np.arange(12)) / 2
_SAME = 1e-3
_LEAST_SHIFT = 3e-3
_LEAST_TURN = 1e-2
"""A change has to reach one of these somewhere, as the NLA alone rounds poses by nearly as much."""
_EVERYWHERE = 0.9
"""A change on this share of the frames is not one to some blocks."""
# Beyond these, a change is no polish: of the hips on any frame, and of a hand on most.
_FAR_FOR_HIPS = 0.3
_FAR_FOR_HANDS = 0.25


class Changes(NamedTuple):
    """Holds (F,) flags for the frames on which a performance has changed."""

    polished: Array
    renewed: Array
    """Those on which it is a new performance."""


def build_performance(landmarks: Array, joints: Array) -> Array:
    """Return the performance of (F, LANDMARK_COUNT, 3) places and (F, J, 4, 4) poses."""
    sums = joints[:, :, :3].reshape(*joints.shape[:2], 12) @ _WEIGHTS
    return np.hstack([landmarks.reshape(len(landmarks), -1), sums])


def mark_different_frames(before: Array, after: Array, is_compared: Array) -> Array:
    """Return (F,) flags for those of the compared frames on which two performances differ."""
    differences = np.nan_to_num(np.abs(after - before)) * is_compared[:, None]
    is_different = differences.max(axis=1) > _SAME
    is_clear = differences[:, :_PLACES].max(axis=1) > _LEAST_SHIFT
    is_clear |= differences[:, _PLACES:].max(axis=1) > _LEAST_TURN
    return keep_runs_touching(is_different, is_clear)


def sort_changes(before: Array, after: Array, is_compared: Array, is_clip_gone: bool) -> Changes:
    """Say of each of the (F,) compared frames whether it was polished, or is new.

    `is_clip_gone` says that an action which played `before` plays no more.
    """
    is_compared = is_compared & ~np.isnan(before[:, 0])
    is_changed = mark_different_frames(before, after, is_compared)
    shifts = (after - before)[:, :_PLACES].reshape(-1, LANDMARK_COUNT, 3)
    distances = np.linalg.norm(shifts, axis=2)
    of_hips = distances[:, : len(HIP_LANDMARKS)].max(axis=1)
    of_hands = distances[:, len(HIP_LANDMARKS) :].max(axis=1)
    least_for_all = _EVERYWHERE * is_compared.sum()
    is_everywhere = is_changed.sum() >= least_for_all
    has_moved = (is_changed & (of_hips > _SAME)).sum() >= least_for_all

    is_renewed = np.zeros(len(before), bool)
    for start, stop in find_runs(is_changed):
        is_far = np.median(of_hands[start:stop]) > _FAR_FOR_HANDS
        # One sign alone may be polish: a copy of the action, one key on a layer, or a big gesture.
        signs = sum([is_clip_gone, is_everywhere, is_far])
        is_renewed[start:stop] = has_moved or signs > 1 or of_hips[start:stop].max() > _FAR_FOR_HIPS
    return Changes(is_changed & ~is_renewed, is_renewed)


def measure_guard_left(landmarks: Array, unguarded: Array, guarded: Array) -> float:
    """Return how much of a guard's motion is missing from some (N, LANDMARK_COUNT, 3) landmarks.

    It is 0 if they are where the guard put them, and 1 if they are where they were without it.
    """
    whole = np.linalg.norm(guarded - unguarded, axis=2).sum()
    return float(np.linalg.norm(guarded - landmarks, axis=2).sum() / whole) if whole > 0 else np.inf
