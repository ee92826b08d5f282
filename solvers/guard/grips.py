"""Keep a hand on what it holds, such as a handrail or a two-handed weapon, until it has to block.

Arrays have a row for each of N frames or shots, and all is in figure space.
"""

from collections.abc import Sequence

import numpy as np

from ..checks import Array
from ..quaternions import blend, invert, multiply, rotate_vectors
from .balance import Balance, Grips
from .figures import Arm, Figure, Rigid, make_identity
from .limbs import measure_bend, solve_two_bones
from .parries import Defender, Parries
from .postures import BEND, HIPS_SHIFT, take_postures
from .rows import normalize_rows, row_cross, row_dots, row_lengths, soft_clamp
from .timelines import Timeline
from .timing import ease_around

_LONGEST_REACH = 0.98
"""The share of its length that an arm stretches to, to keep its hold."""
_RESTRAINING_STEPS = 5
_HIPS_SHARE = 0.6
"""The hips go this share of the way toward a hold, and the spine leans the rest."""
_DRAWN_IN = 0.15
"""How far a hand draws a weapon in, so that the other hand still reaches it, in metres."""
_EVASION_SECONDS = (0.6, 1.0)
"""Before and after a dodge or a hit, the body is free of its holds for this long."""
_MOVES_OF_AN_ARM = 4


def release_grips(defender: Defender, parries: Parries, timelines: Sequence[Timeline]) -> Defender:
    """Return the character with only the grips that its parries leave it."""
    if not (defender.grips and defender.figure):
        return defender
    arms = range(len(defender.figure.arms))
    busy = np.column_stack(
        [timelines[defender.find_held_shield(arm)].schedule.engagement for arm in arms]
    )
    lead, lag = np.multiply(_EVASION_SECONDS, defender.second)
    for evasion in parries.evasions:
        busy = np.maximum(busy, ease_around(len(busy), evasion.time, lead, lag)[:, None])
    return defender._replace(grips=Grips(*(factors * (1 - busy) for factors in defender.grips)))


def restrain_postures(
    figure: Figure, balance: Balance, postures: Array, grips: Grips | None
) -> Array:
    """Return the (N, 9) `postures`, drawn toward each hold on the set until its arm reaches it."""
    if not (grips and grips.on_the_set.any()):
        return postures
    postures = postures.copy()
    hips_shares = _HIPS_SHARE * balance.footing[:, None]
    pivots = np.mean(figure.spine or [figure.hips.origin], axis=0)
    for _ in range(_RESTRAINING_STEPS):
        for arm, factors in zip(figure.arms, grips.on_the_set.T, strict=True):
            if not factors.any():
                continue
            moves = take_postures(figure, balance, postures)
            shoulders = moves.chest.transform(arm.shoulder)
            shifts = _measure_shortfalls(arm, arm.wrist - shoulders, factors)
            levers = shoulders - moves.hips.transform(pivots)
            bends = (
                row_cross(levers, shifts * (1 - hips_shares)) / row_dots(levers, levers)[:, None]
            )
            postures[:, HIPS_SHIFT] += shifts * hips_shares
            postures[:, BEND] += (moves.hips @ figure.chest).vectors_to_local(bends)
    return postures


def keep_grips(
    defender: Defender, moves: Sequence[Rigid], shields: Sequence[Rigid]
) -> tuple[list[Rigid], list[Rigid]]:
    """Return the moves and the shields of an `Acting`, with each hand put back on its hold."""
    figure, grips = defender.figure, defender.grips
    moves, shields = list(moves), list(shields)
    if not (figure and grips):
        return moves, shields
    first = len(figure.spine) + len(figure.neck)
    starts = first + _MOVES_OF_AN_ARM * np.arange(len(figure.arms))
    parts = [slice(start, start + _MOVES_OF_AN_ARM) for start in starts]

    for index, arm in enumerate(figure.arms):
        own = parts[index]
        wrists = moves[own][-1].transform(arm.wrist)
        on_the_set = grips.on_the_set[:, index]
        if on_the_set.any():
            still = make_identity(len(wrists))
            moves[own] = _place_hand(arm, moves[own], still, on_the_set)
        on_the_weapon = grips.on_the_other_hand[:, index]
        if on_the_weapon.any():
            other = parts[1 - index]
            collar, wielding = moves[own][0], moves[other][-1]
            reaches = wielding.transform(arm.wrist) - collar.transform(arm.shoulder)
            pulls = soft_clamp(_measure_shortfalls(arm, reaches, on_the_weapon), _DRAWN_IN)
            drawn_in = Rigid(wielding.turn, wielding.origin - pulls)
            moves[other] = _place_hand(
                figure.arms[1 - index], moves[other], drawn_in, on_the_weapon
            )
            moves[own] = _place_hand(arm, moves[own], moves[other][-1], on_the_weapon)

        shield = defender.find_held_shield(index)
        if on_the_set.any() and shield < len(shields):
            shifts = moves[own][-1].transform(arm.wrist) - wrists
            shifts = np.einsum("fij,fj->fi", defender.space[:, :3, :3], shifts)
            shields[shield] = Rigid(shields[shield].turn, shields[shield].origin + shifts)
    return moves, shields


def _measure_shortfalls(arm: Arm, reaches: Array, factors: Array) -> Array:
    """Return the part of each of the (N, 3) `reaches` from its shoulder that an arm cannot make.

    As the (N,) `factors` fall, the hand is letting go, and more of it is forgiven.
    """
    lengths = np.add(*arm.bone_lengths)
    # The artist may have it straighter than a guard would.
    longest = np.maximum(_LONGEST_REACH * lengths, row_lengths(arm.wrist - arm.shoulder))
    excess = np.maximum(row_lengths(reaches) - longest - (1 - factors) * lengths / 2, 0)
    return normalize_rows(reaches) * (excess * factors)[:, None]


def _place_hand(arm: Arm, moves: Sequence[Rigid], goal: Rigid, factors: Array) -> list[Rigid]:
    """Return an arm's four `moves`, with the last gone (N,) `factors` of the way to `goal`."""
    collar, upper_arm, forearm, hand = moves
    shoulder = collar.transform(arm.shoulder)
    wrist = hand.transform(arm.wrist)
    pole = measure_bend(shoulder, upper_arm.transform(arm.elbow), wrist)
    # A straight arm does not show where its elbow points.
    pole += rotate_vectors(upper_arm.turn, arm.elbow_tip) * 1e-3
    wanted = wrist + (goal.transform(arm.wrist) - wrist) * factors[:, None]
    before = solve_two_bones(arm.bone_lengths, shoulder, wrist, pole).orient_bones()
    after = solve_two_bones(arm.bone_lengths, shoulder, wanted, pole).orient_bones()
    upper_turn, lower_turn = (
        multiply(new, invert(old)) for new, old in zip(after, before, strict=True)
    )
    upper_arm = collar.move_child(arm.shoulder, multiply(upper_turn, upper_arm.turn))
    forearm = upper_arm.move_child(arm.elbow, multiply(lower_turn, forearm.turn))
    hand = forearm.move_child(arm.wrist, blend(hand.turn, goal.turn, factors))
    return [collar, upper_arm, forearm, hand]
