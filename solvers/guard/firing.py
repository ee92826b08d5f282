"""Propose the gesture of a hand that fires: the trunk turns, and the arm points along the shot."""

import math
from collections.abc import Sequence

import numpy as np

from ..checks import Array
from ..quaternions import rotate_vectors
from .figures import LEFT, measure_outward_headings
from .parries import NO_SHOT, Defender, Firing, Parry
from .postures import HIPS_SHIFT, measure_deepest_sink, take_postures
from .rows import normalize_rows, row_dots, row_lengths
from .turning import turn_trunk

FIRING_REACH = 1.03
"""How far out a wrist fires, in arm's lengths. The shoulder follows, so the elbow stays soft."""

_EASIEST_HEADING = math.radians(25)
"""The shoulder that fires leads, so the arm points this far out from the chest."""
_AIMED = math.cos(math.radians(25))
"""An arm that the artist has within this of a shot's line is aiming already."""
_SINK = 0.025
_SHIELD_GAP = 0.2
"""The hand's shield swings out beside it by this much, in metres for a person."""


def raise_muzzles(joints: Array, muzzles: Array, goals: Array) -> tuple[Array, Array]:
    """Return where the (N, 3) `muzzles` go as an arm points at `goals`, and (N,) whether it must.

    `joints` are the (N, 3, 3) shoulder, elbow and wrist, as the artist has them.
    """
    shoulders, elbows, wrists = joints.transpose(1, 0, 2)
    arm_lengths = row_lengths(elbows - shoulders) + row_lengths(wrists - elbows)
    reaches = FIRING_REACH * arm_lengths + row_lengths(muzzles - wrists)
    directions = normalize_rows(goals - shoulders)
    is_aiming = row_dots(normalize_rows(wrists - elbows), normalize_rows(goals - wrists)) > _AIMED
    is_aiming &= row_dots(normalize_rows(muzzles - shoulders), directions) > _AIMED
    # Point-blank, a raised hand would be inside what it fires at.
    has_room = row_lengths(goals - shoulders) > 1.2 * reaches
    return shoulders + directions * reaches[:, None], has_room & ~is_aiming


def propose_firing(defender: Defender, arm_index: int, firings: Sequence[Firing]) -> list[Parry]:
    """Return a gesture for each of the `firings` of one arm."""
    assert defender.figure
    shield_index = defender.find_held_shield(arm_index)
    times = np.array([firing.time for firing in firings])
    space = defender.sample_space(times)
    figure = defender.figure.sample(times)
    balance = defender.sample_balance(times)
    arm = figure.arms[arm_index]
    goals = space.points_from_world(np.array([firing.point for firing in firings]))

    headings = measure_outward_headings(figure.chest.points_to_local(goals), arm.side)
    postures, _ = turn_trunk(figure, balance, arm.side, 0.8 * (headings - _EASIEST_HEADING))
    postures[:, HIPS_SHIFT] = balance.down * measure_deepest_sink(figure).clip(max=_SINK)[:, None]
    chest_move = take_postures(figure, balance, postures).chest
    shoulders = chest_move.transform(arm.shoulder)
    directions = normalize_rows(goals - shoulders)
    wrists = shoulders + directions * (FIRING_REACH * np.add(*arm.bone_lengths))[:, None]

    # The thumb is up, so the palm faces inward, and the shield is off the back of the hand.
    outward = rotate_vectors((chest_move @ figure.chest).turn, LEFT * arm.side)
    outward = normalize_rows(outward - directions * row_dots(outward, directions)[:, None])
    centres = space.points_to_world(wrists + outward * _SHIELD_GAP - directions * 0.1)
    normals = space.directions_to_world(outward)
    kicks = space.directions_to_world(-directions)
    wrists = space.points_to_world(wrists)

    gestures = []
    for row, firing in enumerate(firings):
        gesture = Parry(
            shield=shield_index,
            shot=NO_SHOT,
            time=firing.time,
            centre=centres[row],
            direction=kicks[row],
            normal=normals[row],
            wrist=wrists[row],
            posture=postures[row],
            strain=0.0,
            is_held=True,
            point=centres[row],
            palm=-normals[row],
            is_block=False,
        )
        gestures.append(gesture)
    return gestures
