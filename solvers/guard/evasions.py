"""Propose how a body lets a shot by: it dodges the shot, or it lowers its guard and takes it.

Many postures are tried at once against a body of capsules. Of those that are clear, the one that
shows best as a dodge wins, unless it strains too much. Each arm then goes to the best of a few
places in which it and its shield are clear too. All is in figure space, and C is the number of
postures.
"""

import itertools
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import rotate_vectors
from ..vectors import transform_points
from .arms import ARM_RADIUS
from .balance import Balance
from .defences import DODGE
from .figures import Arm, Figure, Rigid
from .giving_way import measure_rims
from .legs import THIGH_RADIUS, find_knee
from .limbs import Capsule, solve_two_bones
from .parries import Defender, Incoming, Parry
from .pieces import NO_ARM, Piece, cross_hulls
from .postures import BEND, HIPS_SHIFT, HIPS_TURN, POSTURE_SIZE, measure_deepest_sink, take_postures
from .rows import normalize_rows, row_cross, row_dots, row_lengths
from .stances import PALM_GAP, PALM_HEIGHT
from .turning import turn_trunk

_MARGIN = 0.06
"""A dodged shot passes this far from the capsules, which are only near the real skin."""
_CLOSE = 0.09
"""It should pass no more than this much farther."""
_HEAD_TRAVEL = 0.45
_HEAD_DROP = 0.3
"""A head that moves or drops less than this only seems to flinch."""
_SWERVE_COST = 2.5
"""How much less a swerve shows than a full duck."""
_LOAD_COST = 20.0
"""For each metre by which a weapon or a prop could reach across the shot's line."""
_CROSSING_COST = 10.0
_HIPS_LEAN = 0.3
"""The share of a lean that the hips take."""
_OFF_BALANCE = 0.22
"""The weight can go this far from where it was, and stay over the feet."""
_SOFT_KNEES = 0.015
"""The hips stay this low for a shot that is taken, so that the knees do not lock between blocks."""

# Combinations of these are tried. Angles are in radians.
_HEADINGS = np.radians([0, 45, 90, 135, 180, 225, 270, 315])
"""The direction of the lean, around from that in which the shot flies."""
_LEANS = (-0.3, 0.34, 0.6, 0.85, 1.1)
"""With the first, the hips swerve out from under the chest."""
_SHIFTS = (-0.06, 0.12, 0.26)
"""How far the hips go with the lean, in metres."""
_TURNS = (-1.3, -0.65, 0, 0.65, 1.3)
_SINKS = (0.2, 0.45, 0.7, 1)
"""As shares of the deepest."""
_TRIES = np.array(
    [
        (heading, lean, shift, turn, sink)
        for heading, lean, shift, turn, sink in itertools.product(
            _HEADINGS, _LEANS, _SHIFTS, _TURNS, _SINKS
        )
        # Nobody keeps their feet in a deep lean with the hips far out, or the back wrung too.
        if (lean < 0.8 or (shift < 0.2 and abs(turn) < 1)) and (lean > 0 or shift > 0.2)
    ]
)
_FINALISTS = 20
"""The arms are tried on this many of the best postures."""

_LEFT_ARM_PLACES = np.array(
    [
        # From the shoulder to the wrist, in arm's lengths; and where the shield faces.
        [0.05, -0.50, -0.30, 0.45, -0.9, 0.0],
        [0.30, -0.25, -0.75, 0.95, -0.3, -0.1],
        [0.35, 0.30, -0.75, 0.90, 0.4, -0.2],
        [0.50, -0.55, -0.50, 0.95, -0.3, -0.1],
        [0.75, -0.15, -0.40, 1.00, -0.1, 0.0],
        [0.55, -0.35, 0.35, 0.80, -0.4, 0.4],
        [0.45, -0.30, 0.70, 0.70, -0.3, 0.6],
        [0.15, -0.85, -0.10, 0.15, -1.0, 0.0],
        [-0.35, -0.65, -0.35, -0.20, -1.0, -0.1],
        [0.15, -0.55, -0.65, 0.30, -0.8, -0.5],
    ]
)
"""Where a left arm may go, in chest space."""


class _Line(NamedTuple):
    """A shot's line, through a (3,) point along a unit direction."""

    point: Array
    direction: Array
    ends_there: bool
    """Whether the shot stops at that point, so that nothing beyond it is in its way."""

    def flatten(self, points: Array) -> Array:
        """Return the (N, 3) vectors to `points` from the nearest points of the line."""
        offsets = points - self.point
        return offsets - np.outer(offsets @ self.direction, self.direction)

    def measure_gaps(self, start: Array, end: Array, radius: float) -> Array:
        """Return (N,) how far the line passes from some capsules. It is negative inside one."""
        capsule = Capsule(self.flatten(start), self.flatten(end), radius)
        return row_lengths(capsule.measure_offsets(np.zeros(3))) - radius


class _Body(NamedTuple):
    """What an arm has to know of the body, in each of C postures."""

    chest: Rigid
    knees: list[Array]
    down: Array
    """(3,) the direction of gravity."""


class _Hands(NamedTuple):
    """The best place of one arm in each of C postures."""

    wrists: Array
    centres: Array
    normals: Array
    """These three are (C, 3)."""
    costs: Array


def propose_evasion(defender: Defender, shot_index: int, shot: Incoming) -> list[Parry]:
    """Return a gesture for each arm, all with the one posture that dodges or takes the shot.

    If no posture is quite clear, it is the one that comes nearest. The sweep has the last word.
    """
    if not defender.figure or not shot.end:
        return []
    time = np.array([shot.end.frame])
    space = defender.sample_space(time)
    direction = normalize_rows(shot.end.velocity[None])
    line = _Line(
        space.points_from_world(shot.end.point[None])[0],
        space.directions_from_world(direction)[0],
        shot.defence != DODGE,
    )
    margin = _MARGIN + shot.size / defender.metre
    figure = defender.figure.sample(time)
    balance = defender.sample_balance(time)

    (row,) = defender.find_rows(time)
    all_pieces = defender.loads.pieces if defender.loads else ()
    pieces = [piece._replace(poses=piece.poses[row]) for piece in all_pieces]

    postures, costs = np.zeros((1, POSTURE_SIZE)), np.zeros(1)
    postures[:, HIPS_SHIFT] = balance.down * _SOFT_KNEES
    if shot.defence == DODGE:
        postures, costs = _find_best_dodges(figure, balance, pieces, line, margin)
    figure, balance = _repeat(figure, balance, len(postures))
    moves = take_postures(figure, balance, postures)
    knees = [find_knee(leg, moves.hips) for leg in figure.legs]
    body = _Body(moves.chest @ figure.chest, knees, balance.down[0])
    hands_by_shield = {}
    for shield_index, shield in enumerate(defender.shields):
        if shield.arm is not None:
            arm = figure.arms[shield.arm].convert_to_local(figure.chest)
            load = _measure_load(pieces, shield.arm, figure.arms[shield.arm].wrist[0])
            hands = _place_arm(arm, body, shield.width / defender.metre, load, line, margin)
            hands_by_shield[shield_index] = hands
            costs = costs + hands.costs

    best = [int(costs.argmin())]
    gestures = []
    for shield_index, hands in hands_by_shield.items():
        (centre,) = space.points_to_world(hands.centres[best])
        (normal,) = space.directions_to_world(hands.normals[best])
        gesture = Parry(
            shield=shield_index,
            shot=shot_index,
            # The shot passes the shields before it gets to the body.
            time=max(shot.end.frame - 0.25, 0),
            centre=centre,
            direction=direction[0],
            normal=normal,
            wrist=space.points_to_world(hands.wrists[best])[0],
            posture=postures[best[0]],
            strain=0.0,
            is_held=True,
            point=centre,
            palm=normal,
            is_block=False,
            is_firm=True,
        )
        gestures.append(gesture)
    return gestures


def _measure_load(pieces: list[Piece], arm_index: int, wrist: Array) -> float:
    """Return how far what an arm carries reaches from its wrist, or 0 if it carries nothing."""
    reach = 0.0
    for piece in pieces:
        if piece.is_load and piece.arm == arm_index:
            reach = max(
                reach, row_lengths(transform_points(piece.poses, piece.points) - wrist).max()
            )
    return reach


def _repeat(figure: Figure, balance: Balance, count: int) -> tuple[Figure, Balance]:
    """Return a figure and a balance of one row with that row `count` times."""
    times = np.zeros(count)
    return figure.sample(times), balance.sample(times)


def _find_best_dodges(
    figure: Figure, balance: Balance, pieces: list[Piece], line: _Line, margin: float
) -> tuple[Array, Array]:
    """Return a few (C, 9) postures that take trunk and legs off the line, and their costs.

    Each of the `pieces` has one (4, 4) pose, which is that of this moment.
    """
    figure, balance = _repeat(figure, balance, len(_TRIES))
    headings, leans, shifts, turns, sinks = _TRIES.T
    down = balance.down[0] if balance.footing.any() else -rotate_vectors(figure.hips.turn, UP)[0]
    (across,) = normalize_rows(row_cross(line.direction[None], down[None]))
    along = np.cross(down, across)
    ways = np.outer(np.cos(headings), along) + np.outer(np.sin(headings), across)

    postures, _ = turn_trunk(figure, balance, 1, turns)
    postures[:, HIPS_SHIFT] = ways * shifts[:, None]
    postures[:, HIPS_SHIFT] += np.outer(sinks * measure_deepest_sink(figure), down)
    bends = row_cross(ways, down[None]) * leans[:, None]
    hips_leans = bends * _HIPS_LEAN * balance.footing[:, None]
    postures[:, HIPS_TURN] += hips_leans
    turned_chest = take_postures(figure, balance, postures).hips @ figure.chest
    postures[:, BEND] += turned_chest.vectors_to_local(bends - hips_leans)

    moves = take_postures(figure, balance, postures)
    chest = moves.chest.transform(figure.chest.origin)
    hips = moves.hips.transform(figure.hips.origin)
    # The back is bent, so it passes through the middle of the spine.
    waist = (hips + chest) / 2
    if figure.spine:
        middle = len(figure.spine) // 2
        waist = moves.spine[middle].transform(figure.spine[middle])
    skull = moves.chest.transform(figure.head.origin)
    shoulders = [moves.chest.transform(arm.shoulder) for arm in figure.arms]
    gaps = [
        line.measure_gaps(hips, waist, figure.girth),
        line.measure_gaps(waist, chest, figure.girth),
        line.measure_gaps(skull, skull, 1.25 * figure.skull),
        line.measure_gaps(shoulders[0], shoulders[-1], 1.5 * ARM_RADIUS),
    ]
    for leg in figure.legs:
        knee = find_knee(leg, moves.hips)
        gaps.append(line.measure_gaps(moves.hips.transform(leg.hip), knee, THIGH_RADIUS))
        gaps.append(line.measure_gaps(knee, leg.ankle, 0.7 * THIGH_RADIUS))

    # A back bends forward and aside more easily than it arches.
    arches = np.maximum(-postures[:, BEND][:, 0], 0)
    costs = 0.3 * leans**2 + 2 * arches**2 + 0.3 * turns**2 + 4 * shifts**2 + 0.2 * sinks**2
    sways = (hips - figure.hips.origin + chest - figure.chest.origin) / 2
    sways -= np.outer(sways @ down, down)
    costs += 8 * np.maximum(row_lengths(sways) - _OFF_BALANCE, 0)
    gaps = np.min(gaps, axis=0)
    costs += _score_gaps(gaps, margin) + 10 * np.maximum(gaps - margin - _CLOSE, 0)
    costs += _CROSSING_COST * _count_crossed(pieces, moves.chest, line, margin)
    costs += _score_staging(figure, hips, skull, [chest, *shoulders], line, down)
    best = np.argsort(costs, kind="stable")[:_FINALISTS]
    return postures[best], costs[best]


def _count_crossed(pieces: list[Piece], chest_moves: Rigid, line: _Line, margin: float) -> Array:
    """Return (C,) how many pieces on the chest the line crosses, such as a cape that hangs wide."""
    counts = np.zeros(len(chest_moves.origin))
    points = chest_moves.points_to_local(line.point[None])
    directions = chest_moves.vectors_to_local(line.direction[None])
    for piece in pieces:
        if piece.rides_chest and piece.arm == NO_ARM:
            to_piece = np.linalg.pinv(piece.poses)
            starts, ways = transform_points(to_piece, points), directions @ to_piece[:3, :3].T
            entries, exits = cross_hulls(starts, ways, piece.hull + margin)
            counts += entries < exits
    return counts


def _score_staging(
    figure: Figure, hips: Array, skulls: Array, shoulders: list[Array], line: _Line, down: Array
) -> Array:
    """Return (C,) costs for how easily each posture could be mistaken for a hit.

    `hips`, `skulls` and each of `shoulders` are (C, 3), in those postures.
    """
    travels = skulls - figure.head.origin
    # A hit knocks the head along the shot's flight, and a dodge takes it any other way.
    along = travels @ line.direction
    shown = row_lengths(travels - np.outer(np.maximum(along, 0), line.direction))
    ducks = 7 * np.maximum(_HEAD_TRAVEL - shown, 0)
    ducks += 6 * np.maximum(_HEAD_DROP - travels @ down, 0)
    # From the side, daylight shows between the shot and the body only if that ducks under it.
    depths = [line.flatten(skulls) @ down - figure.skull]
    depths += [line.flatten(shoulder) @ down - 1.5 * ARM_RADIUS for shoulder in shoulders]
    ducks += 2 * _SWERVE_COST * (1 - np.min(depths, axis=0) / _MARGIN).clip(0, 1)

    # The hips swerve from a shot that is too low for that. Doubled up, the body would seem hit.
    sways = hips - figure.hips.origin
    sways -= np.outer(sways @ down, down) + np.outer(sways @ line.direction, line.direction)
    swerves = _SWERVE_COST + 12 * np.maximum(max(_SHIFTS) - row_lengths(sways), 0)
    swerves += 4 * np.maximum(travels @ down, 0)
    return np.minimum(ducks, swerves) + 3 * np.maximum(along, 0)


def _place_arm(
    arm: Arm, body: _Body, width: float, load: float, line: _Line, margin: float
) -> _Hands:
    """Return the best place of an arm in chest space, in each of the C postures of `body`.

    `width` is that of its shield, and `load` is how far what it carries reaches from its wrist.
    """
    count = len(body.chest.origin)
    rows = np.tile(np.arange(count), len(_LEFT_ARM_PLACES))
    places = _LEFT_ARM_PLACES.repeat(count, axis=0) * (arm.side, 1, 1, arm.side, 1, 1)
    chest = Rigid(body.chest.turn[rows], body.chest.origin[rows])
    upper_arm, forearm = (lengths[rows] for lengths in arm.bone_lengths)
    shoulders = arm.shoulder[rows]
    wrists = shoulders + places[:, :3] * (upper_arm + forearm)[:, None]
    normals = normalize_rows(places[:, 3:])
    pole = np.array([[0.4 * arm.side, 0.3, -1]])
    elbows = solve_two_bones((upper_arm, forearm), shoulders, wrists, pole).middle
    centres = wrists + UP * PALM_HEIGHT + normals * PALM_GAP
    # A shield in front of the chest would hide the very move that the shot is about.
    costs = row_lengths(wrists - arm.wrist[rows]) / 2 + 0.6 * np.maximum(-normals[:, 1], 0)

    shoulders, elbows, wrists, centres = map(chest.transform, (shoulders, elbows, wrists, centres))
    normals = rotate_vectors(chest.turn, normals)
    for knee in body.knees:
        to_knees = knee[rows] - centres
        rims = measure_rims(normals, normalize_rows(to_knees), width)
        costs += 6 * np.maximum(rims + THIGH_RADIUS - row_lengths(to_knees), 0)
    to_centres = line.flatten(centres)
    radii = measure_rims(normals, normalize_rows(to_centres), width)
    forearm_gaps = line.measure_gaps(elbows, wrists + (wrists - elbows) / 2, ARM_RADIUS)
    gaps = np.minimum(row_lengths(to_centres) - radii, forearm_gaps)
    if line.ends_there:
        gaps[(centres - line.point) @ line.direction > width / 2] = margin
    else:
        gaps = np.minimum(gaps, line.measure_gaps(shoulders, elbows, ARM_RADIUS))
        # Which way a load will point is only known once it is carried, so it gets a wide berth.
        costs += _LOAD_COST * np.maximum(load - row_lengths(line.flatten(wrists)), 0)
        # From the side, a shield at the height of the shot hides it. So the hands go down under
        # a high shot, and up over a low one.
        costs += 6 * np.maximum(width / 2 + _CLOSE - np.abs(to_centres @ body.down), 0)
        # A shot that threads between the shield and the body seems to strike one of them.
        to_chest = normalize_rows(line.flatten(chest.origin))
        costs += 4 * np.maximum(-row_dots(to_centres, to_chest), 0)
    costs += _score_gaps(gaps, margin)
    best = costs.reshape(-1, count).argmin(axis=0) * count + np.arange(count)
    return _Hands(wrists[best], centres[best], normals[best], costs[best])


def _score_gaps(gaps: Array, margin: float) -> Array:
    """Return costs that outweigh any strain where a gap is a few centimetres short."""
    return 100 * np.maximum(margin - gaps, 0)
