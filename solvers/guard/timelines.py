"""Lay one shield's parries out over the frames: when it leaves, stands still and comes back.

The shield and the arm that holds it follow the same timeline, which keeps them together.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from .parries import HAND_SPEED, Defender, Parry, Shield
from .recoil import Hits, push_shield
from .timing import Hold, Schedule, make_schedule

_ARM_SPAN = 1.5
"""The farthest that a hand has to go, however far out its shield is, in metres."""


class Timeline(NamedTuple):
    """What one shield does over F frames, in which it stands still at S stops.

    Points, directions and offsets are in the world.
    """

    parries: list[Parry]
    """The first parry at each stop. The next four fields have their values as arrays."""
    times: Array
    """(S,)"""
    centres: Array
    normals: Array
    wrists: Array
    """These three are (S, 3)."""
    schedule: Schedule
    """Blends on each frame between the artist's animation and the stops."""
    is_at_stop: Array
    """(F,) whether the shield has to be at a stop on that frame."""
    recoil_offsets: Array
    """(F, 3) how far its hits have pushed it."""
    break_frames: Array
    """The frames on which a hit breaks it."""


def build_timeline(
    defender: Defender, shield_index: int, stops: list[list[Parry]], hits: Hits
) -> Timeline:
    """Return the timeline of one shield. `stops` has the parries at each of its stops."""
    shield = defender.shields[shield_index]
    holds = [_plan_hold(defender, shield, stop) for stop in stops]
    is_at_stop = np.zeros(defender.frame_count, bool)
    for hold in holds:
        is_at_stop[hold.first : hold.last + 1] = True
    parries = [stop[0] for stop in stops]
    return Timeline(
        parries=parries,
        times=np.array([parry.time for parry in parries]),
        centres=np.reshape([parry.centre for parry in parries], (-1, 3)),
        normals=np.reshape([parry.normal for parry in parries], (-1, 3)),
        wrists=np.reshape([parry.wrist for parry in parries], (-1, 3)),
        schedule=make_schedule(holds, defender.frame_count, defender.second),
        is_at_stop=is_at_stop,
        recoil_offsets=push_shield(defender, hits, shield_index),
        break_frames=hits.frames[(hits.shields == shield_index) & hits.is_break],
    )


def build_idle_timeline(defender: Defender) -> Timeline:
    """Return a timeline in which nothing happens, for an arm that holds no shield."""
    no_points = np.empty((0, 3))
    return Timeline(
        parries=[],
        times=np.empty(0),
        centres=no_points,
        normals=no_points,
        wrists=no_points,
        schedule=make_schedule([], defender.frame_count, defender.second),
        is_at_stop=np.zeros(defender.frame_count, bool),
        recoil_offsets=np.zeros((defender.frame_count, 3)),
        break_frames=np.empty(0),
    )


def _plan_hold(defender: Defender, shield: Shield, stop: list[Parry]) -> Hold:
    """Return the frames that the parries of one stop span, and how long the way there takes."""
    times = [parry.time for parry in stop]
    first = math.floor(min(times))
    distance = math.dist(stop[0].centre, shield.pose.origin[first])
    travel = distance / defender.top_speed
    if shield.arm is not None:
        hand_metres = min(distance / defender.metre, _ARM_SPAN)
        travel = max(travel, hand_metres * defender.second / HAND_SPEED)
    return Hold(first, math.ceil(max(times)), travel)
