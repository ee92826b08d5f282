"""Choose the posture for a block: the trunk turns to the shot, leans to it and sinks for it.

Arrays have a row for each of N shots. Lengths are in metres for a person.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import from_rotation_vectors, multiply, rotate_vectors, to_rotation_vectors
from .balance import Balance
from .figures import BACK, LEFT, Arm, Figure, measure_headings, measure_outward_headings
from .postures import BEND, HIPS_SHIFT, HIPS_TURN, POSTURE_SIZE, measure_deepest_sink, take_postures
from .rows import normalize_rows, row_cross, row_dots
from .stances import ShotLines

_EASIEST_HEADING = math.radians(25)
"""Where a wrist is with the least strain, outward from straight ahead of the chest."""
_EASY_HEADINGS = (math.radians(-8), math.radians(85))
"""A hand that has to take a shot gets it between these, however far the trunk must turn."""

_MAX_TWIST = math.radians(65)
"""How far the chest twists on the hips."""
_MAX_HIPS_TURN = math.radians(40)
"""How far the hips turn over planted feet."""
_HIPS_SHARE = 0.35
"""The share of a turn that the hips take."""
# How far the spine leans toward a low shot, and away from a high one.
_MAX_STOOP = math.radians(32)
_MAX_ARCH = math.radians(-12)
_BENT_OVER = math.radians(35)
_MAX_RISE = math.radians(50)
"""A chest that the artist has bent farther forward than the first comes up by at most this."""

_READY_SINK = 0.035
"""The knees give this much for any block."""
_BRACED_SINK = 0.07
_BRACED_LEAN = math.radians(9)
"""What a full brace adds."""


class Demands(NamedTuple):
    """What some shots ask of the trunk, beyond their direction. Each field is (N,)."""

    is_bound: Array
    """Whether this hand has to take the shot, or the shot was generated for it."""
    is_square: Array
    """Whether the chest has to face it, as both hands take it."""
    braces: Array
    """0 for an ordinary shot, and 1 for a big one."""


def choose_postures(
    figure: Figure, balance: Balance, arm: Arm, lines: ShotLines, demands: Demands
) -> tuple[Array, Array]:
    """Return (N, 9) postures, and (N,) strains: 0 for an easy one, and about 1 for an awkward one.

    The figure, its balance and its arm have a row for each shot, and all is in figure space.
    """
    rises = _choose_rises(figure, balance)
    if not rises.any():
        return _face_shots(figure, balance, arm, lines, demands)
    postures = np.zeros((len(rises), POSTURE_SIZE))
    postures[:, BEND] = rises
    risen = figure._replace(chest=take_postures(figure, balance, postures).chest @ figure.chest)
    postures, strains = _face_shots(risen, balance, arm, lines, demands)
    bends = multiply(from_rotation_vectors(rises), from_rotation_vectors(postures[:, BEND]))
    postures[:, BEND] = to_rotation_vectors(bends)
    return postures, strains


def _choose_rises(figure: Figure, balance: Balance) -> Array:
    """Return the (N, 3) bends with which a body that stands bent over comes up to see a shot."""
    _, back, up = figure.chest.vectors_to_local(-balance.down).T
    angles = (np.arctan2(back, up) - _BENT_OVER).clip(0, _MAX_RISE)
    return np.outer(-angles * balance.footing * bool(figure.spine), LEFT)


def _face_shots(
    figure: Figure, balance: Balance, arm: Arm, lines: ShotLines, demands: Demands
) -> tuple[Array, Array]:
    """Return postures and strains as `choose_postures` does, for a chest that is about upright."""
    # The trunk goes by where the shot comes within about an arm's length, in chest space.
    lines = lines.convert_to_local(figure.chest)
    distances = lines.intersect_spheres(np.zeros(3), 1.2 * np.add(*arm.bone_lengths))
    approaches = lines.find_points(distances)
    headings = measure_outward_headings(approaches, arm.side)

    turns = 0.55 * (headings - _EASIEST_HEADING)
    far_enough = turns.clip(headings - _EASY_HEADINGS[1], headings - _EASY_HEADINGS[0])
    turns = np.where(demands.is_bound, far_enough, turns)
    turns = np.where(demands.is_square, arm.side * measure_headings(approaches), turns)
    postures, turns = turn_trunk(figure, balance, arm.side, turns)

    stoops = _choose_stoops(approaches[:, 2]) + _BRACED_LEAN * demands.braces
    if figure.spine:
        # A spine bends about the axes of hips that have turned already.
        hips_turns = figure.chest.vectors_to_local(postures[:, HIPS_TURN])
        axes = row_cross(UP[None], normalize_rows(approaches))
        axes -= row_cross(hips_turns, axes)
        postures[:, BEND] += axes * stoops[:, None]
    postures[:, HIPS_SHIFT] = _shift_hips(figure, balance, approaches, stoops, demands.braces)

    across_the_chest = np.maximum(_EASIEST_HEADING - headings + turns, 0)
    return postures, turns**2 + across_the_chest**2


def turn_trunk(figure: Figure, balance: Balance, side: int, turns: Array) -> tuple[Array, Array]:
    """Return (N, 9) postures that turn the chest toward a `side`, and the (N,) angles they reach.

    The twist that the artist has given the spine counts toward its limit.
    """
    chest_forward = figure.hips.vectors_to_local(rotate_vectors(figure.chest.turn, -BACK))
    animated_twists = measure_headings(chest_forward) * side
    limit = _MAX_TWIST if figure.spine else 0
    least = (-limit - animated_twists).clip(-limit, 0)
    most = (limit - animated_twists).clip(0, limit)

    twists = (turns * (1 - _HIPS_SHARE * balance.footing)).clip(least, most)
    hips_turns = (turns - twists).clip(-_MAX_HIPS_TURN, _MAX_HIPS_TURN)
    postures = np.zeros((len(turns), POSTURE_SIZE))
    postures[:, BEND] = np.outer(twists * side, UP)
    postures[:, HIPS_TURN] = -balance.down * (hips_turns * side)[:, None]
    return postures, twists + hips_turns * balance.footing


def _choose_stoops(heights: Array) -> Array:
    """Return angles that stoop toward low points, and arch away from high ones."""
    stoops = (0.08 - 0.9 * (heights + 0.15)).clip(0.08, _MAX_STOOP)
    return np.maximum(stoops - 0.5 * np.maximum(heights - 0.2, 0), _MAX_ARCH)


def _shift_hips(
    figure: Figure, balance: Balance, approaches: Array, stoops: Array, braces: Array
) -> Array:
    """Return (N, 3) offsets that sink for a low or big shot, with the weight over the feet."""
    toward = rotate_vectors(figure.chest.turn, approaches)
    depths = row_dots(toward, balance.down)
    sinks = _READY_SINK + _BRACED_SINK * braces + 0.7 * np.maximum(depths - 0.25, 0)
    sinks = np.minimum(sinks, measure_deepest_sink(figure))
    level = normalize_rows(toward - balance.down * depths[:, None])
    # The hips go with a high block, and back against a stoop.
    return balance.down * sinks[:, None] + level * (0.045 - 0.2 * stoops)[:, None]
