"""Lay one shield's parries out over the frames: when it leaves, stands still and comes back.

The shield and the arm that holds it follow the same timeline, which keeps them together.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from .parries import BRACE_SECONDS, HAND_SPEED, NO_SHOT, Defender, Parry, Shield
from .recoil import Hits, push_shield
from .timing import Hold, Schedule, make_schedule, smoothstep, wind_up

_ARM_SPAN = 1.5
"""The farthest that a hand has to go, however far out its shield is, in metres."""
_THRUST_SPEED = 0.8
"""How fast a hand drives into a hit, in metres a second."""
_WIND_UP_SECONDS = 0.33
"""It draws back and drives forward over this time."""
_RELAXATION = 0.9
_RELAX_SECONDS = (0.2, 0.55)
"""With this much time between two stops a hand begins to relax, and relaxes that far."""
_LOADED_RELAXATION = 0.45
"""A hand with a weapon drops only this share of the way, which keeps that clear of the legs."""
_DROP_SECONDS = 0.33
"""It takes at most this long to drop, and as long to come up again."""
_RETURN_DROP_SECONDS = 0.42
"""With no shot coming, it takes this long to drop."""
_LEAST_TRAVEL_SECONDS = 0.3
"""A hand turns half a circle on its way up from the thigh, so even a short way takes this long."""
_ARRIVE_EARLY_SECONDS = 0.07
"""A guard that is not lively waits this long for each shot instead."""


class Timeline(NamedTuple):
    """What one shield does over F frames, in which it stands still at S stops.

    Points, directions and offsets are in the world.
    """

    parries: list[Parry]
    """The parry whose pose each stop has. The next seven fields have a row for each."""
    times: Array
    """(S,)"""
    centres: Array
    normals: Array
    wrists: Array
    palms: Array
    thrusts: Array
    """The velocity with which the shield drives into its hit. These five are (S, 3)."""
    is_firing: Array
    """(S,)"""
    schedule: Schedule
    """Blends on each frame between the artist's animation and the stops."""
    stop_indices: Array
    """(F,) the stop at which the shield has to be on that frame, or -1."""
    recoil_offsets: Array
    """(F, 3) how far it has drawn back for a hit, or been pushed by one."""
    relaxations: Array
    """(F,) how far the hand drops toward a ready pose after a stop."""
    break_frames: Array
    """The frames on which a hit breaks it."""

    @property
    def is_at_stop(self) -> Array:
        """Return (F,) whether the shield has to be at a stop."""
        return self.stop_indices >= 0

    @property
    def openings(self) -> Array:
        """Return (F,) how far the hand opens. It does so for a shot, and fires with a fist."""
        at_rest = np.zeros((len(self.stop_indices), 1))
        return self.schedule.blend_vectors(at_rest, ~self.is_firing[:, None])[:, 0]

    def blend_evenly(self, at_rest: Array, at_stops: Array) -> Array:
        """Return (F,) values from (F,) as animated and (S,) at the stops.

        While the guard stays up they change at an even rate, in all the time between two stops.
        """
        eased = self.schedule.blend_vectors(at_rest[:, None], at_stops[:, None])[:, 0]
        if len(at_stops) < 2:
            return eased
        frames = np.arange(len(at_rest))
        gaps = np.searchsorted(self.times, frames)
        is_lull = np.bincount(gaps, self.schedule.engagement < 0.999) > 0
        return np.where(is_lull[gaps], eased, np.interp(frames, self.times, at_stops))


def build_timeline(
    defender: Defender, shield_index: int, stops: list[list[Parry]], hits: Hits
) -> Timeline:
    """Return the timeline of one shield. `stops` has the parries at each of its stops."""
    shield = defender.shields[shield_index]
    count = defender.frame_count
    holds = [_plan_hold(defender, shield, stop) for stop in stops]
    stop_indices = np.full(count, -1)
    for index, hold in enumerate(holds):
        stop_indices[hold.first : hold.last + 1] = index
    parries = [stop[0] for stop in stops]
    times = np.array([parry.time for parry in parries])

    is_firing = np.array([parry.shot == NO_SHOT for parry in parries], bool)
    schedule = make_schedule(holds, count, defender.second)
    relaxations = np.zeros(count)
    if defender.is_lively and not shield.is_prop:
        relaxations = _relax_between(defender, holds, is_firing, schedule.engagement)
        if defender.loads and shield.arm is not None and defender.loads.is_loaded(shield.arm):
            relaxations *= _LOADED_RELAXATION
        if defender.grips and shield.arm is not None:
            # Beside the ribs, a two-handed weapon would be out of the other hand's reach.
            relaxations *= 1 - defender.grips.on_the_other_hand.max(axis=1)

    thrusts = np.zeros((len(stops), 3))
    if defender.is_lively:
        # Each push is over by the next stop, so that no hit moves another.
        firsts = np.array([hold.first for hold in holds])
        offsets = push_shield(defender, hits, shield_index, firsts)
        thrusts = _choose_thrusts(defender, stops)
        free_from = np.array([0, *(hold.last for hold in holds)])[:-1]
        leads = np.minimum(times - free_from, _WIND_UP_SECONDS * defender.second)
        offsets += wind_up(count, times, thrusts, leads)
    else:
        offsets = push_shield(defender, hits, shield_index, np.empty(0))
    return Timeline(
        parries=parries,
        times=times,
        centres=np.reshape([parry.centre for parry in parries], (-1, 3)),
        normals=np.reshape([parry.normal for parry in parries], (-1, 3)),
        wrists=np.reshape([parry.wrist for parry in parries], (-1, 3)),
        palms=np.reshape([parry.palm for parry in parries], (-1, 3)),
        thrusts=thrusts,
        is_firing=is_firing,
        schedule=schedule,
        stop_indices=stop_indices,
        recoil_offsets=offsets,
        relaxations=relaxations,
        break_frames=hits.frames[(hits.shields == shield_index) & hits.is_break],
    )


def _choose_thrusts(defender: Defender, stops: list[list[Parry]]) -> Array:
    """Return the (S, 3) velocity with which the shield drives into each hit, in units a frame."""
    speed = _THRUST_SPEED * defender.metre / defender.second
    thrusts = np.zeros((len(stops), 3))
    for row, (parry, *others) in enumerate(stops):
        # A shield that meets several shots at once has to stand still for them.
        if parry.is_block and not others:
            thrusts[row] = -parry.direction * speed
    return thrusts


def _relax_between(
    defender: Defender, holds: list[Hold], is_firing: Array, engagement: Array
) -> Array:
    """Return (F,) factors that swell after each hold, as far as there is time before the next."""
    frame_count, fps = defender.frame_count, defender.second
    relaxations = np.zeros(frame_count)
    arrivals = [hold.first - math.ceil(hold.early) for hold in holds[1:]]
    for index, hold in enumerate(holds):
        is_last = index == len(arrivals)
        arrival = frame_count if is_last else arrivals[index]
        gap = arrival - hold.last
        if gap < 2:
            continue
        rests = np.flatnonzero(engagement[hold.last : arrival] == 0)
        if is_last or len(rests):
            # It goes back to the artist's animation by way of the ready pose.
            count = rests[0] if len(rests) else gap
            ramp = smoothstep(np.arange(count) / (_RETURN_DROP_SECONDS * fps))
            # A hand that has fired or braced holds its pose for a moment instead.
            if not (is_firing[index] or hold.early):
                relaxations[hold.last : hold.last + count] = _RELAXATION * ramp
            continue
        # A hand that fires again keeps its aim.
        if is_firing[index] and is_firing[index + 1]:
            continue
        depth = np.interp(gap / fps, _RELAX_SECONDS, (0, _RELAXATION))
        # A slow shield needs its time for the way from one stop to the next.
        metres = gap * defender.top_speed / defender.metre
        depth *= np.interp(metres, (_ARM_SPAN, 2 * _ARM_SPAN), (0, 1))
        ramp = smoothstep(np.arange(gap + 1) / min(gap / 2, _DROP_SECONDS * fps))
        swell = depth * ramp * ramp[::-1]
        relaxations[hold.last : arrival + 1] = swell[: frame_count - hold.last]
    return relaxations


def _plan_hold(defender: Defender, shield: Shield, stop: list[Parry]) -> Hold:
    """Return the frames that the parries of one stop span, and how long the way there takes."""
    times = [parry.time for parry in stop]
    first = math.floor(min(times))
    distance = math.dist(stop[0].centre, shield.pose.origin[first])
    travel = distance / defender.top_speed
    if shield.arm is not None:
        hand_metres = min(distance / defender.metre, _ARM_SPAN)
        travel = max(travel, hand_metres * defender.second / HAND_SPEED)
        travel = max(travel, _LEAST_TRAVEL_SECONDS * defender.second * defender.is_lively)
    early = stop[0].is_braced * BRACE_SECONDS if defender.is_lively else _ARRIVE_EARLY_SECONDS
    return Hold(first, math.ceil(max(times)), travel, early * defender.second)
