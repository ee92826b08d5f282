"""Animate the trunk: the head looks at a shot, the chest and the hips follow, and hits rock all.

Everything is in figure space, with a row for each of F frames. A move is a transform that takes a
part from where the artist has it to where the guard wants it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..quaternions import rotate_vectors
from .defences import DODGE
from .figures import LEFT, Figure, Rigid, aim_face, bend_chain
from .grips import restrain_postures
from .legs import solve_leg
from .parries import BRACE_SECONDS, NO_SHOT, Defender, Incoming, Parries, Parry
from .postures import BEND, POSTURE_SIZE, take_postures
from .recoil import Hits, rock_trunk_and_head
from .rows import normalize_rows, row_lengths
from .timing import blend_toward_events, ease_around

# The seconds before and after a parry in which each part moves. The head leads the chest.
_LOOK_WINDOW = (0.85, 0.9)
_BEND_WINDOW = (0.5, 0.7)
_FIRM_WINDOW = (0.36, 0.75)
_LEAST_FIRM_SECONDS = 0.17
"""However close the next shot is, the trunk takes this long into a firm posture, and out."""
_DODGE_WINDOW = (0.07, 0.12)
"""A dodge is complete this long before its shot passes, and is held this long after."""
_GLANCE_WINDOW = (0.25, 0.45)
"""The head then takes this long to look after the shot, and to come back."""


class TrunkMotion(NamedTuple):
    """What a guard does to all of the body but the arms."""

    joint_moves: list[Rigid]
    """The move of each joint of the spine, and then of the neck, from the lowest up."""
    hips_move: Rigid
    leg_moves: list[list[Rigid]]
    """For each leg, those of the thigh, the shin and the foot."""
    chest: Rigid
    """The pose of the chest after those moves."""
    skull_centres: Array
    """(F, 3) the middle of the skull after them."""


def animate_trunk(
    defender: Defender, figure: Figure, shots: Sequence[Incoming], parries: Parries, hits: Hits
) -> TrunkMotion:
    """Return the motion of the hips, the spine and the neck."""
    # A body that lets a shot by has to be just where that was planned.
    evading = np.sort([math.floor(evasion.time) for evasion in parries.evasions])
    rock, nod = rock_trunk_and_head(defender, figure, hits, evading)
    balance = defender.sample_balance(np.arange(defender.frame_count))
    dodges = [each for each in parries.evasions if shots[each.shot].defence == DODGE]
    postures = _blend_postures(defender, parries, dodges) + rock
    postures = restrain_postures(figure, balance, postures, defender.grips)
    moves = take_postures(figure, balance, postures)
    chest = moves.chest @ figure.chest

    look_directions, look_factors = _blend_look_directions(defender, figure, parries)
    head = moves.chest @ figure.head
    for dodge in dodges:
        look_directions = _look_after(
            defender, parries, dodge, shots[dodge.shot], head.origin, look_directions
        )
    look = aim_face(chest, head, look_directions, look_factors)
    neck_moves = bend_chain(moves.chest, figure.neck, look + rotate_vectors(chest.turn, nod))
    return TrunkMotion(
        # The chain starts with the move of what it hangs from, which is none of its joints.
        joint_moves=[*moves.spine, *neck_moves[1:]],
        hips_move=moves.hips,
        leg_moves=[solve_leg(leg, moves.hips) for leg in figure.legs],
        chest=chest,
        skull_centres=neck_moves[-1].transform(figure.head.origin),
    )


def _blend_postures(defender: Defender, parries: Parries, dodges: list[Parry]) -> Array:
    """Return the (F, 9) postures that lead from stop to stop."""
    leads = []
    for shield_stops in parries.stops:
        leads += [stop[0] for stop in shield_stops]
    loose = [parry for parry in leads if not parry.is_firm]
    times = np.array([parry.time for parry in loose])
    wanted = np.reshape([parry.posture for parry in loose], (-1, POSTURE_SIZE))
    count = defender.frame_count
    # A low block is only in reach with nearly all of its own sink.
    focus = 2 if defender.is_lively else 1
    postures, factors = blend_toward_events(
        count, times, wanted, _BEND_WINDOW, defender.second, focus
    )
    postures *= factors[:, None]

    # A firm posture is taken in full, in what time the blocks before and after it leave.
    firm = [parry for parry in leads if parry.is_firm and parry.is_block] + parries.evasions
    all_times = np.array([*times, *(parry.time for parry in firm)])
    lead, lag = np.multiply(_FIRM_WINDOW, defender.second)
    least = _LEAST_FIRM_SECONDS * defender.second
    for parry in sorted(firm, key=lambda parry: parry.time):
        gaps = all_times - parry.time
        time_before = max((-gaps[gaps < 0]).min(initial=lead), least)
        time_after = max(gaps[gaps > 0].min(initial=lag + 1) - 1, least)
        # A brace and a dodge are set before the shot comes, if there is time. A hit is not.
        is_dodge = any(parry is dodge for dodge in dodges)
        wished, held = np.multiply(_DODGE_WINDOW, defender.second) * is_dodge
        wished += parry.is_braced * BRACE_SECONDS * defender.second
        spare = (-gaps[gaps < 0]).min(initial=math.inf) - time_before
        early = np.clip(spare, 0, wished)
        late = np.clip(time_after - lead, 0, held)
        factors = ease_around(
            count, parry.time - early, time_before, time_after - late, early + late
        )
        postures += (parry.posture - postures) * factors[:, None]
    return postures


def _look_after(
    defender: Defender, parries: Parries, dodge: Parry, shot: Incoming, skulls: Array, looks: Array
) -> Array:
    """Return the (F, 3) directions `looks`, turned to follow a dodged shot as it flies on.

    `skulls` is the (F, 3) path of the head. With another shot close behind, it has no time to.
    """
    assert shot.end
    lead, lag = np.multiply(_GLANCE_WINDOW, defender.second)
    following = [each.time - dodge.time for each in (*parries.met.values(), *parries.evasions)]
    free_for = min([gap for gap in following if gap > 0], default=math.inf)
    depth = np.interp(free_for, (lead + lag / 2, lead + lag), (0, 1))
    space = defender.sample_space(np.array([dodge.time]))
    (flight,) = space.directions_from_world(dodge.direction[None])
    to_line = space.points_from_world(shot.end.point[None])[0] - skulls[int(dodge.time)]
    to_line -= flight * (to_line @ flight)
    wanted = normalize_rows(normalize_rows(to_line) + 0.4 * flight)
    factors = depth * ease_around(len(looks), math.ceil(dodge.time) + lead, lead, lag)
    return looks + (wanted - looks) * factors[:, None]


def _blend_look_directions(
    defender: Defender, figure: Figure, parries: Parries
) -> tuple[Array, Array]:
    """Return the (F, 3) directions toward the shots, coming or going, and how fully to look."""
    fired = [gesture for gesture in parries.gestures if gesture.shot == NO_SHOT]
    met = [*parries.met.values(), *parries.evasions, *fired]
    times = np.array([parry.time for parry in met])
    flight_directions = np.reshape([parry.direction for parry in met], (-1, 3))
    toward_shots = defender.sample_space(times).directions_from_world(-flight_directions)

    # At what is behind it, it looks over the shoulder that the spine twists toward.
    chest = figure.chest.sample(times)
    behind = np.maximum(chest.vectors_to_local(toward_shots)[:, 1], 0)
    twist_sides = np.sign([parry.posture[BEND][2] for parry in met])
    toward_shots += rotate_vectors(chest.turn, np.outer(behind * twist_sides, LEFT))

    directions, factors = blend_toward_events(
        defender.frame_count, times, toward_shots, _LOOK_WINDOW, defender.second
    )
    # Shots from opposite sides cancel out, and then it looks at neither.
    return directions, factors * np.minimum(2 * row_lengths(directions), 1)
