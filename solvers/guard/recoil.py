"""How hits push a shield, an arm, the chest, the hips and the head.

Each hit kicks a damped spring. The functions return offsets for each of F frames, which are added
to the motion that the parries ask for.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..vectors import unit
from .defences import DODGE, TAKE
from .figures import Figure
from .parries import NO_SHOT, Defender, Incoming, Parries
from .postures import BEND, HIPS_SHIFT, POSTURE_SIZE
from .rows import row_cross, row_lengths, soft_clamp
from .timing import damped_spring

BODY = -1
"""Stands for the body, where a hit would have the index of a shield."""

# How far an ordinary hit moves each part, and for how long.
_SHIELD_PUSH_METRES = 0.075
_SHIELD_PUSH_SECONDS = 0.55
_CHEST_ROCK_RADIANS = 0.11
_CHEST_ROCK_SECONDS = 0.8
_HIPS_GIVE_METRES = 0.026
_HIPS_GIVE_SECONDS = 0.9
_HEAD_NOD_RADIANS = 0.07
_HEAD_NOD_SECONDS = 0.7
_LAG_SECONDS = 0.04
"""The chest reacts this long after the arm, and the head as long after the chest."""

# How many times harder than an ordinary hit these are: one on the body, and one that breaks.
_FLINCH_FACTOR = 2.5
_BREAK_FACTOR = 4.0
_TAKEN_FACTOR = 1.6
"""The director's own hit on the body is played up by this much."""
_GESTURE_FACTOR = 0.5
"""How much a hand that blocks nothing passes on to the trunk."""
_FLUNG_FACTOR = 3.0
"""How hard that hit flings each hand."""
_KICK_RISE = 0.8
"""A hand that fires kicks up by this share of how far it kicks back."""


class Hits(NamedTuple):
    """The N shots that strike a shield or the body, or that kick back the hand that fires them."""

    frames: Array
    """(N,) the first whole frame at or after each hit."""
    points: Array
    """(N, 3) in the world."""
    pushes: Array
    """(N, 3) along each shot's flight, in the world. An ordinary hit has length 1."""
    shields: Array
    """(N,) the index of the shield that is struck, or BODY."""
    is_break: Array
    """(N,) whether the hit breaks its shield."""
    is_gesture: Array
    """(N,) whether it pushes a hand that blocks nothing."""


def gather_hits(defender: Defender, shots: list[Incoming], parries: Parries, recoil: float) -> Hits:
    """Return the hits of the shots that are parried or reach the body. `recoil` scales them."""
    times = []
    points = []
    pushes = []
    shields = []
    is_break = []
    for shot_index, shot in enumerate(shots):
        force = recoil * shot.measure_force(defender.metre)
        parry = parries.met.get(shot_index)
        if parry:
            times.append(parry.time)
            points.append(parry.centre)
            pushes.append(parry.direction * force)
            shields.append(parry.shield)
            is_break.append(shot_index in parries.breaking)
        elif shot.end and shot.defence != DODGE:
            times.append(shot.end.frame)
            points.append(shot.end.point)
            if shot.defence == TAKE:
                force *= _TAKEN_FACTOR
            pushes.append(unit(shot.end.velocity) * force)
            shields.append(BODY)
            is_break.append(False)
    shot_count = len(times)
    for gesture in parries.gestures:
        # A second hand gives with the first, and one that fires kicks back.
        if gesture.shot == NO_SHOT:
            push = recoil * unit(gesture.direction + _KICK_RISE * UP)
        elif gesture.shot in parries.met:
            push = gesture.direction * recoil * shots[gesture.shot].measure_force(defender.metre)
        elif shots[gesture.shot].defence == TAKE:
            # The arms are left behind as the chest is knocked away, and fly up and out.
            push = recoil * _FLUNG_FACTOR * unit(gesture.normal + UP - gesture.direction)
        else:
            continue
        times.append(gesture.time)
        points.append(gesture.centre)
        pushes.append(push)
        shields.append(gesture.shield)
        is_break.append(False)
    is_gesture = np.arange(len(times)) >= shot_count
    return Hits(
        # Both frames around a hit are left as they are, so that it lands as planned.
        frames=np.ceil(times),
        points=np.reshape(points, (-1, 3)),
        pushes=np.reshape(pushes, (-1, 3)),
        shields=np.array(shields, int),
        is_break=np.array(is_break, bool),
        is_gesture=is_gesture,
    )


def push_shield(defender: Defender, hits: Hits, shield_index: int, still_from: Array) -> Array:
    """Return the (F, 3) offsets, in the world, by which its hits push a shield and its hand.

    Each push dies away by the next of the frames `still_from`, which are in order.
    """
    is_on_shield = hits.shields == shield_index
    offsets = damped_spring(
        defender.frame_count,
        hits.frames[is_on_shield],
        hits.pushes[is_on_shield] * _SHIELD_PUSH_METRES,
        _SHIELD_PUSH_SECONDS * defender.second,
        _find_next(still_from, hits.frames[is_on_shield]),
    )
    return soft_clamp(offsets, 0.2) * defender.metre


def throw_arm(defender: Defender, side: int, break_frames: Array, recoil: float) -> Array:
    """Return the (F, 3) offsets of a wrist whose shield breaks, in chest space.

    On each of `break_frames` it is thrown outward, back and up, for a second.
    """
    throw = np.array([0.7 * side, 0.6, 0.5]) * min(recoil, 2) * _BREAK_FACTOR * _SHIELD_PUSH_METRES
    throws = np.tile(throw, (len(break_frames), 1))
    return damped_spring(defender.frame_count, break_frames, throws, defender.second)


def rock_trunk_and_head(
    defender: Defender, figure: Figure, hits: Hits, still_from: Array
) -> tuple[Array, Array]:
    """Return what the hits add to the (F, 9) postures, and the (F, 3) nod of the head.

    The nod is a rotation vector in chest space. Each push on the trunk dies away by the next of
    the frames `still_from`, which are in order.
    """
    space = defender.sample_space(hits.frames)
    chest = figure.chest.sample(hits.frames)
    pushed_ways = space.directions_from_world(hits.pushes)
    points = chest.points_to_local(space.points_from_world(hits.points))
    # Each hit rotates the chest away from where it lands, about a pivot below the shoulders.
    levers = soft_clamp(points, 0.4) * (3, 3, 1) + UP
    factors = np.select(
        [hits.shields == BODY, hits.is_break, hits.is_gesture],
        [_FLINCH_FACTOR, _BREAK_FACTOR / 2, _GESTURE_FACTOR],
        1,
    )
    forces = row_lengths(hits.pushes)
    forces[hits.is_gesture] = np.minimum(forces[hits.is_gesture], 1)
    torques = row_cross(levers, chest.vectors_to_local(pushed_ways)) * (forces * factors)[:, None]
    # The knees take a light hit easily, and buckle under a heavy one.
    gives = pushed_ways + 0.6 * defender.sample_balance(hits.frames).down
    gives *= (np.maximum(forces, forces**2) * factors * _HIPS_GIVE_METRES)[:, None]

    fps = defender.second
    count = defender.frame_count
    starts = hits.frames + _LAG_SECONDS * fps
    ends = _find_next(still_from, hits.frames)
    rock = damped_spring(
        count, starts, torques * _CHEST_ROCK_RADIANS, _CHEST_ROCK_SECONDS * fps, ends
    )
    give = damped_spring(count, starts, gives, _HIPS_GIVE_SECONDS * fps, ends)
    nod = damped_spring(
        count, starts + _LAG_SECONDS * fps, torques * _HEAD_NOD_RADIANS, _HEAD_NOD_SECONDS * fps
    )
    postures = np.zeros((count, POSTURE_SIZE))
    postures[:, BEND] = soft_clamp(rock, 0.55 if defender.is_lively else 0.4)
    postures[:, HIPS_SHIFT] = soft_clamp(give, 0.16)
    return postures, soft_clamp(nod, 0.3)


def _find_next(frames: Array, times: Array) -> Array | None:
    """Return the first of the sorted `frames` after each of `times`, or None with no frames."""
    if not len(frames):
        return None
    never = times.max(initial=0) + 1e6
    return np.append(frames, never)[np.searchsorted(frames, times)]
