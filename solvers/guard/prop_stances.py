"""Find how an arm brings the prop that is strapped to it across a shot's line, if it can.

A prop cannot leave its bone, so the pose of the arm is searched for: among many at a glance, and
then by fitting the best few. Lengths are in metres for a person.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..row_cache import RowCache
from .arm_fitting import (
    HIGHEST_ANGLES,
    LOAD_MARGIN,
    LOWEST_ANGLES,
    Fitting,
)
from .arm_goals import Blocks, HeldFace, add_spot_goal, cross_faces, make_block_goal
from .arm_setup import build_fitting, hold_face
from .balance import Balance
from .defences import BOTH_HANDS
from .figures import Figure, measure_outward_headings
from .joint_angles import ANGLE_COUNT, ELBOW, TWIST, to_matrices
from .parries import Defender, Incoming, Parry
from .pieces import PropFace
from .postures import BEND, HIPS_SHIFT, HIPS_TURN, measure_deepest_sink, take_postures
from .rows import row_dots, row_lengths
from .stances import ShotLines, Stances
from .turning import turn_trunk

CENTRE_WEIGHT = 4.0
NORMAL_WEIGHT = 2.2
"""How much a prop minds where its middle is, for each metre, and which way it faces."""

_SHIELD_SIDE = math.radians(30)
"""A prop takes a shot best from this far out to its own side."""
_LEAN = math.radians(13)
_CROUCH_SINK = 0.085
_TRY_STRAINS = np.array([0, 0, 0.3, 0.45])
"""What each of the postures that are tried adds to a strain."""
_TURN_STRAIN = 0.3
_SCATTER = 1.25
"""Hits are this much more spread over a prop than over an energy shield, as arrows stay there."""
_EASY_ELBOW = 1.45
_STIFFNESS = np.array([0.6, 0.6, 0.6, 0.7, 0.9, 1.6, 1.6])
"""How much each joint minds leaving its easy angle."""
_GLANCE_SPANS = (1, 1, 1, 0.8, 0.9, 0, 0)
_GLANCED_AT = np.random.default_rng(0).uniform(-1, 1, (240, ANGLE_COUNT)) * _GLANCE_SPANS
_GLANCED_AT[0] = 0
"""The poses that are looked at first, as changes to the easy angles."""
_STEPS = 9
_EASY_COST = 3.0
"""For a block that costs more than this, more poses are fitted."""
_SPOT_REACHES = (0.3, 0.64)
"""How far out a shot lands on a prop, as a share of the way to its rim."""
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))

_FARTHEST_REACH = 0.8
"""A shot that crosses a prop farther out than this share of the way to its rim may get past."""
_FLATTEST = 0.5
"""The cosine of the flattest angle at which a prop takes a shot."""

_found_blocks = RowCache()
"""A note changes one block, and leaves the others as they were."""


class PropBlocks(NamedTuple):
    """How an arm and its prop would take N shots. All is in chest space."""

    angles: Array
    """(N, 7)"""
    poses: Array
    """(N, 4, 4) those of the prop's face."""
    spots: Array
    """(N, 2) where each shot crosses it."""
    wrists: Array
    costs: Array
    """(N,) which is infinite where the arm cannot get there."""


def find_prop_stances(
    defender: Defender, shield: int, times: Array, postures: Array, lines: ShotLines, offsets: Array
) -> tuple[Stances, Array]:
    """Return how a prop would meet each of N shots, and the (N, 9) postures of the trunk for that.

    All is in figure space. `postures` are those that an open hand would take, and the middle of
    the prop would like to be beside each line by the (N, 3) `offsets`. A shot that it cannot meet
    has an infinite strain.
    """
    figure, loads = defender.figure, defender.loads
    assert figure and loads
    arm_index = loads.pieces[loads.faces[shield].piece].arm
    count = len(times)
    tries = np.arange(count).repeat(len(_TRY_STRAINS))
    times, offsets = times[tries], offsets[tries] * _SCATTER
    lines = ShotLines(lines.entries[tries], lines.backward[tries])
    figure, balance = figure.sample(times), defender.sample_balance(times)
    postures, strains = _vary_postures(
        figure, balance, figure.arms[arm_index].side, postures[tries], lines
    )

    rows = defender.find_rows(times)
    chest = take_postures(figure, balance, postures).chest @ figure.chest
    into_animated, into_guarded = to_matrices(figure.chest.invert()), to_matrices(chest.invert())
    animated = [into_animated @ piece.poses[rows] for piece in loads.pieces]
    # The legs and the hips stay about where they are, and the rest goes with the chest.
    guarded = [
        pose if piece.rides_chest else into_guarded @ piece.poses[rows]
        for piece, pose in zip(loads.pieces, animated, strict=True)
    ]
    arm = figure.arms[arm_index].convert_to_local(figure.chest)
    fitting = build_fitting(loads, arm_index, arm, animated, guarded, np.ones(len(rows)))

    directions = -chest.vectors_to_local(lines.backward)
    ends = fitting.find_ends(chest.points_to_local(lines.entries), directions)
    # The wish is to stand at an easy reach, beside the line.
    reach = 0.85 * np.add(*arm.bone_lengths)
    local_lines = ShotLines(ends + chest.vectors_to_local(offsets), -directions)
    centres = local_lines.find_points(local_lines.intersect_spheres(arm.shoulder, reach))
    ones = np.ones(len(rows))
    blocks = Blocks(
        centres, -directions, ends, directions, CENTRE_WEIGHT * ones, NORMAL_WEIGHT * ones, ones > 0
    )
    found = search_blocks(fitting, hold_face(loads, shield, fitting, guarded), blocks)
    crossings, _ = cross_faces(loads.faces[shield], found.poses, ends, directions)
    # The centre is as far along the line as the hit is, which gives the time of the hit.
    centres = found.poses[:, :3, 3]
    centres = centres + directions * row_dots(crossings - centres, directions)[:, None]
    strains += found.costs / 4
    best = pick_cheapest(strains, count)
    stances = Stances(chest.transform(centres), chest.transform(found.wrists), strains)
    return Stances(*(each[best] for each in stances)), postures[best]


def _vary_postures(
    figure: Figure, balance: Balance, side: int, postures: Array, lines: ShotLines
) -> tuple[Array, Array]:
    """Return the (N, 9) postures to try, and their (N,) strains. Each shot has four rows.

    They are: crouched behind the prop; that with the shot turned to the prop's side; the posture as
    it is given; and turned while leaning back, which makes room in front of a big head.
    """
    kinds = np.arange(len(postures)) % len(_TRY_STRAINS)
    is_crouched, is_turned, is_arched = kinds < 2, kinds % 2 == 1, kinds == 3
    varied = postures.copy()
    if figure.spine:
        stoops = varied[:, BEND][:, 0]
        stoops += (_LEAN - stoops).clip(0, _LEAN) * is_crouched - _LEAN * is_arched
    sinks = row_dots(postures[:, HIPS_SHIFT], balance.down)
    deeper = np.minimum(measure_deepest_sink(figure), _CROUCH_SINK) - sinks
    deeper = np.maximum(deeper, 0) * is_crouched - sinks * is_arched
    varied[:, HIPS_SHIFT] += balance.down * deeper[:, None]

    backward = figure.chest.vectors_to_local(lines.backward)
    turned, _ = turn_trunk(
        figure, balance, side, measure_outward_headings(backward, side) - _SHIELD_SIDE
    )
    turns = np.zeros_like(postures)
    turns[:, BEND][:, 2] = (turned - postures)[:, BEND][:, 2]
    turns[:, HIPS_TURN] = (turned - postures)[:, HIPS_TURN]
    turns *= is_turned[:, None]
    return varied + turns, _TRY_STRAINS[kinds] + _TURN_STRAIN * row_dots(turns, turns)


def choose_spots(face: PropFace, parries: Sequence[Parry], shots: Sequence[Incoming]) -> Array:
    """Return the (N, 2) spot of a prop's face on which each parry would take its shot, or zeros.

    Arrows stay where they strike, so the spots are spread over the face, however the arm rolls it.
    """
    spots = np.zeros((len(parries), 2))
    for row, parry in enumerate(parries):
        if not parry.is_block:
            continue
        shot = shots[parry.shot]
        is_placed = shot.meetings[parry.shield].is_aimed or shot.shift is not None
        if not is_placed and shot.defence != BOTH_HANDS:
            angle = shot.number * _GOLDEN_ANGLE
            outward = np.array([[math.cos(angle), math.sin(angle)]])
            # Shots that are eight apart have about the same angle, and so get unlike radii.
            share = np.interp((shot.number * 0.44 + 0.5) % 1, (0, 1), _SPOT_REACHES)
            spots[row] = outward * share / face.measure_reaches(outward)
    return spots


def search_blocks(
    fitting: Fitting, held: HeldFace, blocks: Blocks, spots: Array | None = None
) -> PropBlocks:
    """Return the best pose of the arm for each of N `blocks`. `spots` are `choose_spots`'s."""
    if spots is None:
        spots = np.zeros((len(blocks.ends), 2))

    def search_rows(rows: Array) -> PropBlocks:
        return _search_twice(fitting.take(rows), held.take(rows), blocks.take(rows), spots[rows])

    of_face = [held.face.outline, held.link, held.shares]
    inputs = fitting.list_inputs().add(of_face, [held.poses, *blocks, spots])
    return PropBlocks(*_found_blocks.answer(inputs, search_rows))


def _search_twice(fitting: Fitting, held: HeldFace, blocks: Blocks, spots: Array) -> PropBlocks:
    """Return the best poses, from a quick search of all blocks and a wide one of the hard ones."""
    found = _search(fitting, held, blocks, spots, slice(0, 1), _STEPS)
    # Most are easy. For the rest, the first pose that was fitted may have been in a corner.
    hard = np.flatnonzero(found.costs > _EASY_COST)
    if len(hard):
        again = _search(
            fitting.take(hard),
            held.take(hard),
            blocks.take(hard),
            spots[hard],
            slice(1, 5),
            _STEPS + 3,
        )
        is_better = again.costs < found.costs[hard]
        for old, new in zip(found, again, strict=True):
            old[hard[is_better]] = new[is_better]
    return found


def _search(
    fitting: Fitting, held: HeldFace, blocks: Blocks, spots: Array, ranks: slice, steps: int
) -> PropBlocks:
    """Return the best of the poses that, at a glance, have these `ranks`, once they are fitted."""
    count = len(blocks.ends)
    # The forearm and the wrist are easiest as the artist has them, which keeps the grip.
    easy = fitting.chain.angles.copy()
    easy[:, :TWIST] = 0
    easy[:, ELBOW] = _EASY_ELBOW
    easy[:, TWIST] *= 0.5

    rows = np.arange(count).repeat(len(_GLANCED_AT))
    angles = easy[rows] + np.tile(_GLANCED_AT, (count, 1))
    angles = angles.clip(LOWEST_ANGLES, HIGHEST_ANGLES)
    poses = held.take(rows).place(fitting.chain.take(rows).pose(angles))
    errors = [
        _STIFFNESS * (angles - easy[rows]),
        1.5 * CENTRE_WEIGHT * (poses[:, :3, 3] - blocks.centres[rows]),
        NORMAL_WEIGHT * (poses[:, :3, 2] - blocks.normals[rows]),
    ]
    costs = row_lengths(np.column_stack(errors)).reshape(count, -1)
    best = (costs.argsort(axis=1)[:, ranks] + np.arange(count)[:, None] * costs.shape[1]).ravel()

    rows = rows[best]
    fitting, held, blocks, easy = fitting.take(rows), held.take(rows), blocks.take(rows), easy[rows]
    goal = make_block_goal(held, blocks)
    if spots.any():
        goal = add_spot_goal(goal, held, blocks, spots[rows])
    angles = fitting.fit(angles[best], easy, _STIFFNESS, goal, steps)
    costs = fitting.measure_costs(angles, easy, _STIFFNESS, goal)
    pose = fitting.chain.pose(angles)
    poses = held.place(pose)
    crossings, reaches = cross_faces(held.face, poses, blocks.ends, blocks.directions)
    is_across = (reaches < _FARTHEST_REACH) & (
        row_dots(crossings - blocks.ends, blocks.directions) < 0
    )
    is_across &= row_dots(poses[:, :3, 2], blocks.directions) < -_FLATTEST
    can_block = (is_across | ~blocks.covers) & (fitting.measure_deepest(angles) < LOAD_MARGIN)

    chosen = pick_cheapest(costs + 1e3 * ~can_block, count)
    costs = np.where(can_block, costs, math.inf)
    spots = np.einsum("nij,ni->nj", poses[:, :3, :2], crossings - poses[:, :3, 3])
    return PropBlocks(
        angles[chosen], poses[chosen], spots[chosen], pose.pivots[chosen, -1], costs[chosen]
    )


def pick_cheapest(costs: Array, count: int) -> Array:
    """Return the index of the least cost in each of `count` runs of equal length."""
    costs = costs.reshape(count, -1)
    return costs.argmin(axis=1) + np.arange(count) * costs.shape[1]
