"""Bend the legs under hips that have moved, so that the feet stay where the artist has them.

Everything is in figure space, with a row for each of N frames or times.
"""

import numpy as np

from ..checks import Array
from ..quaternions import multiply, rotate_vectors, rotation_between
from .figures import Leg, Rigid, make_identity
from .limbs import measure_bend, solve_two_bones
from .rows import row_dots, row_lengths

THIGH_RADIUS = 0.085
"""In metres for a person."""


def lower_into_reach(legs: list[Leg], hips_move: Rigid, down: Array) -> Rigid:
    """Return the move of the hips, lowered along the unit `down` until each leg reaches its foot.

    A leg is never made straighter than the artist has it, unless it stays clearly bent.
    """
    drops = np.zeros(len(down))
    for leg in legs:
        longest = np.maximum(0.97 * np.add(*leg.bone_lengths), row_lengths(leg.ankle - leg.hip))
        hip = hips_move.transform(leg.hip)
        to_ankle = leg.ankle - hip
        height = row_dots(to_ankle, down)
        squared_spread = row_dots(to_ankle, to_ankle) - height**2
        drop = height - np.sqrt(np.maximum(longest**2 - squared_spread, 0))
        # No drop helps a leg that is kicked out level, and its foot is in the air anyway.
        drops = np.maximum(drops, np.minimum(drop, 2 * row_lengths(hip - leg.hip)))
    return Rigid(hips_move.turn, hips_move.origin + down * drops[:, None])


def solve_leg(leg: Leg, hips_move: Rigid) -> list[Rigid]:
    """Return the moves of the thigh, the shin and the foot. The last changes nothing."""
    hip = hips_move.transform(leg.hip)
    knee = find_knee(leg, hips_move)

    carried_thigh = rotate_vectors(hips_move.turn, leg.knee - leg.hip)
    thigh_rotation = multiply(rotation_between(carried_thigh, knee - hip), hips_move.turn)
    thigh_move = hips_move.move_child(leg.hip, thigh_rotation)

    carried_shin = rotate_vectors(thigh_rotation, leg.ankle - leg.knee)
    shin_rotation = multiply(rotation_between(carried_shin, leg.ankle - knee), thigh_rotation)
    shin_move = thigh_move.move_child(leg.knee, shin_rotation)
    return [thigh_move, shin_move, shin_move.move_child(leg.ankle, make_identity(len(hip)).turn)]


def find_knee(leg: Leg, hips_move: Rigid) -> Array:
    """Return the (N, 3) places of the knee, between the moved hips and the planted foot."""
    hip = hips_move.transform(leg.hip)
    # A straight leg does not show where its knee points, so the more it gives, the more it is told.
    shortening = row_lengths(leg.ankle - leg.hip) - row_lengths(leg.ankle - hip)
    pole = measure_bend(leg.hip, leg.knee, leg.ankle)
    pole += leg.knee_tip * (1e-6 + 6 * np.maximum(shortening, 0))[:, None]
    # The knee turns half as far as the hips, which shares the twist between hip and ankle.
    pole += rotate_vectors(hips_move.turn, pole)
    return solve_two_bones(leg.bone_lengths, hip, leg.ankle, pole).middle
