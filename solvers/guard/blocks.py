"""Propose the block with which one shield would meet each shot.

A proposal depends only on its own shot and on the artist's animation, so no other shot moves it.
Points and lengths are in the world, unless a function says otherwise.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..checks import Array
from ..matrices import invert_matrices
from ..orientation import UP, orient_to_normals
from ..vectors import transform_each
from .balance import Grips
from .defences import AUTO, BOTH_HANDS
from .figures import Figure
from .grips import restrain_postures
from .parries import Defender, Incoming, Meeting, Parry, Shield
from .pieces import NORMALS
from .postures import POSTURE_SIZE
from .prop_stances import find_prop_stances
from .rows import normalize_rows, row_dots, row_lengths
from .stances import HOLD_DISTANCE, ShotLines, Stances, find_stances
from .timing import sample_at
from .turning import Demands, choose_postures

COVER_BELOW = 0.45
"""How far under its middle a shield on the floor still stops a shot, in widths."""

# How far from a shield's middle a shot lands, in widths.
_SCATTER = (0.13, 0.22)
_BESIDE_THE_OTHER = 0.27
"""Where two shields meet a shot together."""
_BEHIND_THE_OTHER = 0.04
"""The second of those is this far behind the first, in metres for a person."""
_TILT = math.radians(8)
"""How far a shield is angled, toward the side on which it is struck."""
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
"""Steps of this angle never repeat, and two in a row are far apart."""
_STRETCHED = 0.29
"""A wrist that is farther than this from its shield is at the end of its reach."""
_STRAINED = 0.8
"""So is one with more strain than this, such as that of a turn of 50 degrees."""
_FIRM_HOLD = 0.35
"""A hand that was told to take a shot has to get this near its shield, in metres for a person."""
_ON_A_LOAD = 0.04
"""A shot that ends this near a weapon has struck it, in metres for a person."""
_BIG_FORCE = 1.4
"""A shot that hits this hard gets a full brace."""


def propose_blocks(
    defender: Defender,
    shield_index: int,
    shots: Mapping[int, Incoming],
    *,
    behind: Mapping[int, Array] = {},
) -> list[Parry]:
    """Return what one shield would do for each of the shots, by their indices, that it can meet.

    Where `behind` has a shot, the other hand's shield meets it with its middle at that point, and
    this one only backs it up.
    """
    shield = defender.shields[shield_index]
    shots = {index: shot for index, shot in shots.items() if shield_index in shot.meetings}
    if not shots:
        return []
    meetings = [shot.meetings[shield_index] for shot in shots.values()]
    entry_times = np.array([meeting.frame for meeting in meetings])
    entries = np.array([meeting.point for meeting in meetings])
    velocities = np.array([meeting.velocity for meeting in meetings])
    directions = normalize_rows(velocities)

    offsets = _choose_offsets(defender, shield, list(shots.values()), meetings, directions)
    stances, postures, are_free = _find_world_stances(
        defender,
        shield_index,
        list(shots.values()),
        entry_times,
        ShotLines(entries, -directions),
        offsets,
    )
    is_directed = np.array([shot.defence != AUTO for shot in shots.values()])
    widest_gaps = np.where(is_directed, _FIRM_HOLD, HOLD_DISTANCE) * defender.metre
    gaps = row_lengths(stances.centres - stances.wrists)
    is_held = gaps <= widest_gaps
    # At full stretch, or far around, the hand only gets there if the trunk does all of its part.
    is_stretched = (gaps > _STRETCHED * defender.metre) | (stances.strains > _STRAINED)
    is_stretched &= is_held & defender.is_lively
    normals = normalize_rows(-directions - math.tan(_TILT) * normalize_rows(offsets))
    shifts = np.zeros((len(shots), 6))
    for row, (shot_index, shot) in enumerate(shots.items()):
        if shot.defence == BOTH_HANDS:
            # The two open like the covers of a book, so their rims do not cut each other.
            normals[row] = -1.5 * directions[row] - normals[row] / 2
        if shot.facing is not None:
            normals[row] = shot.facing
        if shot_index in behind:
            depth = _BEHIND_THE_OTHER * defender.metre + shot.size
            depth += (behind[shot_index] - stances.centres[row]) @ directions[row]
            # A bare hand is a palm's gap behind its stand-in, and so behind the shield already.
            shifts[row, :3] = directions[row] * depth * (not shield.is_bare_hand)
        elif shot.shift is not None and shot.kept == shield_index:
            shifts[row] = shot.shift
    centres = stances.centres + shifts[:, :3]
    normals = normalize_rows(normals + shifts[:, 3:])

    # A shot reaches the shield before or after its entry, unless it is aimed to land on time.
    squared_speeds = np.maximum(row_dots(velocities, velocities), 1e-18)
    delays = row_dots(centres - entries, velocities) / squared_speeds
    is_aimed = np.array([meeting.is_aimed for meeting in meetings])
    times = np.maximum(entry_times + np.where(is_aimed, 0, delays), 0)
    lifts = np.maximum(sample_at(shield.lowest, entry_times) - centres[:, 2], 0)
    centres += UP * lifts[:, None]
    points = entries + velocities * delays[:, None] if defender.is_lively else centres

    lets_go = _mark_letting_go(defender, shield, entry_times)
    blocks = []
    for row, (shot_index, shot) in enumerate(shots.items()):
        if lifts[row] > COVER_BELOW * shield.width and not meetings[row].stays:
            continue
        # A prop never leaves its arm.
        if shield.is_prop and not (are_free[row] and math.isfinite(stances.strains[row])):
            continue
        parry = Parry(
            shield=shield_index,
            shot=shot_index,
            time=float(times[row]),
            centre=centres[row],
            direction=directions[row],
            normal=normals[row],
            wrist=stances.wrists[row] + shifts[row, :3],
            posture=postures[row],
            strain=float(stances.strains[row]),
            is_held=shield.is_prop or bool(is_held[row] and are_free[row]),
            point=points[row],
            palm=normals[row],
            is_block=shot_index not in behind,
            is_braced=shot.defence == BOTH_HANDS,
            is_firm=bool(shield.is_prop or is_directed[row] or is_stretched[row]),
            lets_go=bool(lets_go[row]),
        )
        blocks.append(parry)
    return blocks


def _choose_offsets(
    defender: Defender,
    shield: Shield,
    shots: Sequence[Incoming],
    meetings: Sequence[Meeting],
    directions: Array,
) -> Array:
    """Return (N, 3) vectors from each shot's line to the middle of the shield that meets it."""
    arm = defender.get_arm(shield)
    side = arm.side if arm else 0
    # As the character sees it, when it faces the shot.
    left, up, _ = orient_to_normals(-directions).transpose(2, 0, 1)
    if np.linalg.det(defender.space[0]) < 0:
        left = -left
    offsets = np.zeros((len(shots), 3))
    for row, (shot, meeting) in enumerate(zip(shots, meetings, strict=True)):
        if shot.defence == BOTH_HANDS:
            is_alone = any(other.is_bare_hand for other in defender.shields)
            share = _BESIDE_THE_OTHER / 2 if is_alone else _BESIDE_THE_OTHER
            offsets[row] = left[row] * side * share * defender.shields[0].width
        elif defender.is_lively and not meeting.is_aimed:
            angle = (shot.number + 1) * _GOLDEN_ANGLE
            share = np.interp((shot.number * 0.37) % 1, (0, 1), _SCATTER)
            around = left[row] * math.cos(angle) + up[row] * math.sin(angle)
            offsets[row] = around * share * shield.width
    return offsets


def _find_world_stances(
    defender: Defender,
    shield_index: int,
    shots: Sequence[Incoming],
    times: Array,
    lines: ShotLines,
    offsets: Array,
) -> tuple[Stances, Array, Array]:
    """Return a stance for each shot, its (N, 9) posture, and (N,) whether the hand is free."""
    shield = defender.shields[shield_index]
    entries = lines.entries
    if not defender.figure or shield.arm is None:
        # With no arm, the shield meets a shot at its entry, and the nearest strains least.
        distances = row_lengths(entries - sample_at(shield.pose.origin, times))
        centres = entries + offsets
        stances = Stances(centres, centres, distances / defender.metre)
        return stances, np.zeros((len(times), POSTURE_SIZE)), np.ones(len(times), bool)

    distances_to_body = [
        math.dist(shot.end.point, entry) if shot.end else defender.metre
        for shot, entry in zip(shots, entries, strict=True)
    ]
    space = defender.sample_space(times)
    figure = defender.figure.sample(times)
    balance = defender.sample_balance(times)
    arm = figure.arms[shield.arm]
    lines = ShotLines(space.points_from_world(entries), space.directions_from_world(lines.backward))
    demands = _list_demands(defender, shots, arm.side)
    grips = defender.grips and _keep_other_grip(defender.grips.sample(times), shield.arm, shots)
    if grips:
        # This hand is the free one, and the other reaches a shared weapon only before the chest.
        demands = demands._replace(
            is_bound=demands.is_bound | (grips.on_anything > 0.5).any(axis=1),
            is_square=demands.is_square | (grips.on_the_other_hand > 0.5).any(axis=1),
        )
    postures, strains = choose_postures(figure, balance, arm, lines, demands)
    postures = restrain_postures(figure, balance, postures, grips)
    offsets = space.vectors_from_world(offsets)
    if shield.is_prop:
        stances, postures = find_prop_stances(
            defender, shield_index, times, postures, lines, offsets
        )
    else:
        stances = find_stances(
            figure,
            balance,
            arm,
            postures,
            lines,
            offsets,
            _see_past_loads(
                defender, figure, times, lines, np.array(distances_to_body) / defender.metre
            ),
            shield.width / defender.metre,
            defender.is_lively,
        )
    in_the_world = Stances(
        space.points_to_world(stances.centres),
        space.points_to_world(stances.wrists),
        stances.strains + strains,
    )
    return in_the_world, postures, balance.supports[:, shield.arm] < 0.25


def _see_past_loads(
    defender: Defender, figure: Figure, times: Array, lines: ShotLines, distances: Array
) -> Array:
    """Return the (N,) `distances` along some lines to the body, and not to a weapon on the way.

    An arm takes its weapon out of the line of a block. All is in figure space, with a row of the
    `figure` for each of the `times`.
    """
    if not defender.loads:
        return distances
    ends = lines.find_points(-distances)
    ends_on_load = np.zeros(len(times), bool)
    for piece in defender.loads.pieces:
        if piece.is_load:
            local = transform_each(invert_matrices(sample_at(piece.poses, times)), ends)
            ends_on_load |= (local @ NORMALS.T - piece.hull).max(axis=1) < _ON_A_LOAD
    to_the_trunk = row_dots(lines.entries - figure.chest.origin, lines.backward) - figure.girth
    return np.where(ends_on_load, np.maximum(distances, to_the_trunk), distances)


def _keep_other_grip(grips: Grips, arm_index: int, shots: Sequence[Incoming]) -> Grips:
    """Return what is left of the `grips`, with a row for each shot, as one arm meets it."""
    is_kept = np.ones(grips.on_the_set.shape, bool)
    is_kept[:, arm_index] = False
    is_kept[[shot.defence == BOTH_HANDS for shot in shots]] = False
    return Grips(*(factors * is_kept for factors in grips))


def _mark_letting_go(defender: Defender, shield: Shield, times: Array) -> Array:
    """Return (N,) whether a shield's hand holds on to something, and is the only one that does."""
    if not defender.grips or shield.arm is None:
        return np.zeros(len(times), bool)
    holds_on = defender.grips.sample(times).on_anything > 0.5
    return holds_on[:, shield.arm] & (holds_on.sum(axis=1) == 1)


def _list_demands(defender: Defender, shots: Sequence[Incoming], side: int) -> Demands:
    """Return what some shots ask of the trunk, if the arm on that `side` takes them."""
    defences = np.array([shot.defence for shot in shots])
    braces = np.zeros(len(shots))
    if defender.is_lively:
        forces = np.array([shot.measure_force(defender.metre) for shot in shots])
        braces = ((forces - 1) / (_BIG_FORCE - 1)).clip(0, 1)
    is_square = defences == BOTH_HANDS
    is_bound = (defences != AUTO) | np.equal([shot.side for shot in shots], side)
    return Demands(is_bound, is_square, np.where(is_square, 1 + braces / 2, braces))
