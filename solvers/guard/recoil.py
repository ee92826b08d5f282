"""How hits push a shield, an arm, the chest and the head.

Each hit kicks a damped spring. The functions return offsets for each of F frames, which are added
to the motion that the parries ask for.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..vectors import unit
from .figures import Figure
from .parries import Defender, Incoming, Parries
from .rows import row_cross, row_lengths, soft_clamp
from .timing import damped_spring

BODY = -1
"""Stands for the body, where a hit would have the index of a shield."""

# How far an ordinary hit moves each part, and for how long.
_SHIELD_PUSH_METRES = 0.075
_SHIELD_PUSH_SECONDS = 0.55
_CHEST_ROCK_RADIANS = 0.11
_CHEST_ROCK_SECONDS = 0.8
_HEAD_NOD_RADIANS = 0.07
_HEAD_NOD_SECONDS = 0.7
_LAG_SECONDS = 0.04
"""The chest reacts this long after the arm, and the head as long after the chest."""

# How many times harder than an ordinary hit these are: one on the body, and one that breaks.
_FLINCH_FACTOR = 2.5
_BREAK_FACTOR = 4.0
_ORDINARY_RADIUS = 0.02
"""The radius of the shot that makes an ordinary hit, in metres."""


class Hits(NamedTuple):
    """The N shots that strike a shield or the body."""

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


def gather_hits(defender: Defender, shots: list[Incoming], parries: Parries, recoil: float) -> Hits:
    """Return the hits of the shots that are parried or reach the body. `recoil` scales them."""
    times = []
    points = []
    pushes = []
    shields = []
    is_break = []
    for shot_index, shot in enumerate(shots):
        # A bigger or more damaging shot pushes harder.
        weight = (1 + shot.size / defender.metre / _ORDINARY_RADIUS) / 2
        force = recoil * math.sqrt(weight) * (1 + 1.5 * min(shot.blow.damage, 1))
        parry = parries.met.get(shot_index)
        if parry:
            times.append(parry.time)
            points.append(parry.centre)
            pushes.append(parry.direction * force)
            shields.append(parry.shield)
            is_break.append(shot_index in parries.breaking)
        elif shot.end:
            times.append(shot.end.frame)
            points.append(shot.end.point)
            pushes.append(unit(shot.end.velocity) * force)
            shields.append(BODY)
            is_break.append(False)
    return Hits(
        # Both frames around a hit are left as they are, so that it lands as planned.
        frames=np.ceil(times),
        points=np.reshape(points, (-1, 3)),
        pushes=np.reshape(pushes, (-1, 3)),
        shields=np.array(shields, int),
        is_break=np.array(is_break, bool),
    )


def push_shield(defender: Defender, hits: Hits, shield_index: int) -> Array:
    """Return the (F, 3) offsets, in the world, by which its hits push a shield and its hand."""
    is_on_shield = hits.shields == shield_index
    offsets = damped_spring(
        defender.frame_count,
        hits.frames[is_on_shield],
        hits.pushes[is_on_shield] * _SHIELD_PUSH_METRES,
        _SHIELD_PUSH_SECONDS * defender.second,
    )
    return soft_clamp(offsets, 0.2) * defender.metre


def throw_arm(defender: Defender, side: int, break_frames: Array, recoil: float) -> Array:
    """Return the (F, 3) offsets of a wrist whose shield breaks, in chest space.

    On each of `break_frames` it is thrown outward, back and up, for a second.
    """
    throw = np.array([0.7 * side, 0.6, 0.5]) * min(recoil, 2) * _BREAK_FACTOR * _SHIELD_PUSH_METRES
    throws = np.tile(throw, (len(break_frames), 1))
    return damped_spring(defender.frame_count, break_frames, throws, defender.second)


def rock_chest_and_head(defender: Defender, figure: Figure, hits: Hits) -> tuple[Array, Array]:
    """Return how the hits rock the chest, and how they nod the head.

    Both are (F, 3) rotation vectors in chest space.
    """
    space = defender.sample_space(hits.frames)
    chest = figure.chest.sample(hits.frames)
    directions = chest.vectors_to_local(space.directions_from_world(hits.pushes))
    points = chest.points_to_local(space.points_from_world(hits.points))
    # Each hit rotates the chest away from where it lands, about a pivot below the shoulders.
    levers = soft_clamp(points, 0.4) * (3, 3, 1) + UP
    factors = np.select(
        [hits.shields == BODY, hits.is_break], [_FLINCH_FACTOR, _BREAK_FACTOR / 2], 1
    )
    torques = row_cross(levers, directions) * (row_lengths(hits.pushes) * factors)[:, None]

    fps = defender.second
    rock = damped_spring(
        defender.frame_count,
        hits.frames + _LAG_SECONDS * fps,
        torques * _CHEST_ROCK_RADIANS,
        _CHEST_ROCK_SECONDS * fps,
    )
    nod = damped_spring(
        defender.frame_count,
        hits.frames + 2 * _LAG_SECONDS * fps,
        torques * _HEAD_NOD_RADIANS,
        _HEAD_NOD_SECONDS * fps,
    )
    return soft_clamp(rock, 0.4), soft_clamp(nod, 0.3)
