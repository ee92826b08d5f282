"""Plan where a hand goes: to each of its stops, and down to a ready pose between two of them.

Paths are blended in chest space, so a hand goes along with the chest. They have a row for each of
F frames, and lengths are in metres for a person.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP, orient_to_normals
from ..quaternions import IDENTITY, blend, rotate_vectors, rotation_between
from .arms import reaches_to_swings, swings_to_reaches
from .figures import BACK, Arm, Figure, Rigid
from .firing import FIRING_REACH
from .parries import Defender
from .rows import normalize_rows
from .stances import LONGEST_REACH, clamp_to_reach
from .timelines import Timeline
from .timing import sample_at

_READY_REACH = np.array([0.28, -0.42, -0.55])
"""From the left shoulder to a wrist that waits for its next shot, in arm's lengths."""
_READY_PALM = np.array([0.66, -0.74, -0.1])
"""Where that palm faces. Its shield then stands beside the ribs, clear of the face."""
_LEVELLING = 8.0
"""How many times more that pose goes by gravity than by the chest."""


class HandPath(NamedTuple):
    """Where a hand would be, if there were no other hand and no recoil."""

    arm: Arm
    """The arm as the artist has it."""
    wrists: Array
    palms: Array
    """Both are (F, 3). The second is the direction in which the palm faces."""
    turns: Array
    """(F, 4) how the palm, and so its shield, has turned toward the ready pose."""
    stop_centres: Array
    """(S, 3) the middle of that shield at each of its stops."""


def plan_hand_paths(
    defender: Defender, figure: Figure, chest: Rigid, timelines: Sequence[Timeline]
) -> list[HandPath]:
    """Return the path of each arm's hand, by its timeline. `chest` is the guarded one's pose."""
    axes = _level_chest(defender, chest)
    return [
        _plan_hand_path(defender, arm.convert_to_local(figure.chest), chest, axes, timeline)
        for arm, timeline in zip(figure.arms, timelines, strict=True)
    ]


def _plan_hand_path(
    defender: Defender, arm: Arm, chest: Rigid, axes: Array, timeline: Timeline
) -> HandPath:
    """Return the path of one hand. `axes` are those of its ready pose, as from `_level_chest`."""
    stop_space = defender.sample_space(timeline.times)
    stop_chest = chest.sample(timeline.times)
    stop_wrists = stop_chest.points_to_local(stop_space.points_from_world(timeline.wrists))

    # On its way to or from a parry, the palm faces away from the body.
    resting_palms = normalize_rows(arm.wrist - 0.3 * BACK)
    stop_palms = stop_chest.vectors_to_local(stop_space.directions_from_world(timeline.palms))
    schedule = timeline.schedule
    engagement = schedule.engagement
    # Only the guard's share of the pose relaxes, so the way back to the artist's stays direct.
    guarding = schedule.blend_vectors(np.zeros_like(resting_palms), stop_palms)
    mirror = (arm.side, 1, 1)
    to_ready = rotation_between(guarding, axes @ (_READY_PALM * mirror))
    relaxed = rotate_vectors(blend(IDENTITY[None], to_ready, timeline.relaxations), guarding)
    palms = schedule.blend_vectors(resting_palms, stop_palms) + (relaxed - guarding)
    turns = blend(IDENTITY[None], to_ready, timeline.relaxations * engagement)
    wrists = _blend_wrists(arm, timeline, stop_wrists, axes @ (_READY_REACH * mirror))
    centres = stop_chest.points_to_local(stop_space.points_from_world(timeline.centres))
    return HandPath(arm, wrists, palms, turns, centres)


def _level_chest(defender: Defender, chest: Rigid) -> Array:
    """Return (F, 3, 3) axes, in chest space, that undo most of its stoop or lean.

    A hand that waits by a stooping chest would face the floor, with its shield in the knee.
    """
    if not defender.balance:
        return np.tile(np.eye(3), (defender.frame_count, 1, 1))
    ups = chest.vectors_to_local(-defender.balance.down)
    # A body that lies down or is upended goes by its chest alone.
    return orient_to_normals(UP + ups * _LEVELLING * np.maximum(ups[:, 2:], 0), BACK)


def _blend_wrists(arm: Arm, timeline: Timeline, stop_wrists: Array, ready: Array) -> Array:
    """Return the (F, 3) path of a wrist that swings from its animation to each stop and back.

    `ready` is the (F, 3) reach with which it waits, in arm's lengths.
    """
    shoulders = sample_at(arm.shoulder, timeline.times)
    arm_lengths = arm.sample_length(timeline.times)
    # The chest is blended between stances and rocked, so it may not be where the plan had it.
    longest = np.where(timeline.is_firing, FIRING_REACH, LONGEST_REACH)
    stop_wrists = clamp_to_reach(arm.side, shoulders, stop_wrists, arm_lengths, longest)
    ready = ready * np.add(*arm.bone_lengths)[:, None]
    reaches = np.concatenate([arm.wrist - arm.shoulder, ready, stop_wrists - shoulders])
    count = len(ready)
    at_rest, waiting, at_stops = np.split(reaches_to_swings(arm.side, reaches), [count, 2 * count])
    schedule = timeline.schedule
    swings = schedule.blend_vectors(at_rest, at_stops)
    # Left where it blocked, a hand would hang over the head or the knee until its next shot.
    to_waiting = (waiting - at_rest) * schedule.engagement[:, None] - (swings - at_rest)
    swings += to_waiting * timeline.relaxations[:, None]
    return arm.shoulder + swings_to_reaches(arm.side, swings)
