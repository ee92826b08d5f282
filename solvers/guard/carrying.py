"""Carry props and weapons: the last step in animating a guard, which changes only its arms.

An arm with a prop blends its angles from the artist's to those of each block, and back. Then any
arm is eased aside, on the frames where what it carries would be in the body or in a shield.
Arrays have a row for each of F frames. Lengths are in metres for a person.
"""

import math
from collections.abc import Callable, Container, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..quaternions import from_matrices
from ..vectors import unit
from .arm_fitting import LOAD_MARGIN, Fitting, Goal
from .arm_goals import (
    Blocks,
    HeldFace,
    add_spot_goal,
    cross_faces,
    make_block_goal,
    make_wrist_goal,
)
from .arm_setup import build_fitting, hold_face, move_arm
from .figures import Arm, Figure, Rigid
from .hindrances import gather_hindrances
from .joint_angles import ANGLE_COUNT, ELBOW, HAND, TWIST, build_chain, to_matrices
from .parries import Defender, Incoming, Parries, Parry
from .pieces import NO_PART, Loads
from .prop_stances import CENTRE_WEIGHT, NORMAL_WEIGHT, choose_spots, pick_cheapest, search_blocks
from .rows import normalize_rows, row_cross, row_lengths
from .spaces import FigureSpace
from .timelines import Timeline
from .timing import sample_at, smoothstep
from .weapons import add_lowering_goal, find_weapon

_STIRRED = 0.12
"""Once some part has turned by this many radians, no load is left in the body."""
_DEFLECTING_WEIGHT = 15.0
_HOLDING_WEIGHT = 4.0
"""How much a wrist minds leaving the energy shield that it holds."""
_BEARING_WEIGHT = 100.0
"""And how much it minds leaving the floor, while it bears weight."""
_ROCK = 14.0
"""A hit tips a prop by this many radians, for each metre of push and each metre off its middle."""

_GIVE = np.array([1.0, 1.0, 0.9, 0.9, 0.6, 0.9, 0.9])
"""How much each joint minds making way."""
_WAYS_ASIDE = np.zeros((7, ANGLE_COUNT))
_WAYS_ASIDE[1:, [0, 2, TWIST]] = np.concatenate([np.eye(3), -np.eye(3)]) * 0.8
"""The changes of its angles from which an arm looks for a way to stand clear."""
_WRINGING = 10.0
"""What a radian of roll or twist adds to the cost of such a way, squared."""
_HANGING = np.array([0.0, -0.75])
"""The swing of an upper arm that hangs at the side."""
_READY = np.array([-0.2, -0.95, -0.45, 1.55])
"""The first four angles of an arm with its elbow drawn back and its fist at the ribs."""
_PASSES = 3
_STEPS = 5
_EASING_SECONDS = 0.13
"""An arm eases aside over about this long, and back."""


class Carried(NamedTuple):
    """The motion of a character, with its loads carried."""

    moves: list[Rigid]
    shields: list[Rigid]
    missed: Container[int] = ()
    """All three are as in `Acting`."""


def carry_loads(
    defender: Defender,
    shots: Sequence[Incoming],
    parries: Parries,
    timelines: Sequence[Timeline],
    chest: Rigid,
    motion: Carried,
) -> Carried:
    """Return the `motion` with new moves for the arms, and with each prop on its arm.

    `chest` is the pose of the guarded chest, and `timelines` has one for each shield.
    """
    figure, loads = defender.figure, defender.loads
    assert figure and loads
    carrier = _Carrier(defender, figure, loads, timelines, chest, motion)
    props = {loads.pieces[face.piece].arm: shield for shield, face in loads.faces.items()}
    # A prop has the right of way, and the other arm goes around it.
    for arm_index, shield in props.items():
        carrier.carry_prop(arm_index, shield, shots, parries.stops[shield])
    for arm_index in range(len(figure.arms)):
        if arm_index not in props and (props or loads.is_loaded(arm_index)):
            carrier.make_way(arm_index)
    return Carried(carrier.moves, carrier.shields, carrier.missed)


class _Carrier:
    """Changes the moves of one arm after another."""

    def __init__(
        self,
        defender: Defender,
        figure: Figure,
        loads: Loads,
        timelines: Sequence[Timeline],
        chest: Rigid,
        motion: Carried,
    ) -> None:
        self.moves = list(motion.moves)
        self.shields = list(motion.shields)
        self.missed: set[int] = set()
        self._defender = defender
        self._figure = figure
        self._loads = loads
        self._timelines = timelines
        self._chest = chest
        self._space = FigureSpace(defender.space)
        self._to_world = defender.space @ to_matrices(chest)
        self._placed = set(range(len(self.shields))) - loads.faces.keys()
        """The shields whose motion is known."""

        turns = [2 * row_lengths(move.turn[:, 1:]) / _STIRRED for move in self.moves]
        turns += [timeline.schedule.engagement * 3 for timeline in timelines]
        self._strictness = smoothstep(np.max(turns, axis=0))
        """(F,) 0 where the guard does nothing, and soon 1 where it does."""

    def carry_prop(
        self, arm_index: int, shield: int, shots: Sequence[Incoming], stops: list[list[Parry]]
    ) -> None:
        """Bring the prop on an arm to each of its stops, and have it take the recoil."""
        self._start_from_artists_arm(arm_index)
        fitting, poses = self._build_fitting(arm_index)
        held = hold_face(self._loads, shield, fitting, poses)
        timeline = self._timelines[shield]

        angles = fitting.chain.angles
        pinned_spots = np.zeros((len(angles), 2))
        if stops:
            frames = self._defender.find_rows(timeline.times)
            blocks = self._describe_blocks(fitting, timeline.parries, frames, shots)
            spots = choose_spots(held.face, timeline.parries, shots)
            found = search_blocks(fitting.take(frames), held.take(frames), blocks, spots)
            angles = timeline.schedule.blend_vectors(angles, found.angles)
            # A hit stays on the spot that was found for it, whatever the arm then makes way for.
            is_single = np.array([len(stop) == 1 for stop in stops]) & spots.any(axis=1)
            at_stops = timeline.stop_indices[timeline.is_at_stop]
            pinned_spots[timeline.is_at_stop] = (found.spots * is_single[:, None])[at_stops]
        blocks = self._pin_blocks(fitting, stops, shots)
        angles = self._take_recoil(fitting, held, angles, timeline, blocks)

        def make_goal(rows: Array) -> Goal:
            face, pinned = held.take(rows), blocks.take(rows)
            return add_spot_goal(make_block_goal(face, pinned), face, pinned, pinned_spots[rows])

        angles = self._ease_aside(fitting, angles, make_goal)
        self._apply(arm_index, fitting, angles)
        faces = held.place(fitting.chain.pose(angles))
        self.shields[shield] = _to_face_poses(self._to_world @ faces)
        self._placed.add(shield)

        parries = [parry for stop in stops for parry in stop if parry.is_block]
        if parries:
            times, points, directions = [
                np.array([getattr(parry, name) for parry in parries])
                for name in ("time", "point", "direction")
            ]
            space = self._defender.sample_space(times)
            poses = sample_at(to_matrices(self._chest) @ faces, times)
            lines = space.points_from_world(points), space.directions_from_world(directions)
            _, reaches = cross_faces(held.face, poses, *lines)
            self.missed.update(parry.shot for parry in compress(parries, reaches > 1))

    def make_way(self, arm_index: int) -> None:
        """Keep an arm with no prop, and what it holds, out of the body and the shields."""
        shield = self._defender.find_held_shield(arm_index)
        own = self._timelines[shield]
        guarded = build_chain(self._move_arm(arm_index), 1)
        angles = guarded.angles
        if self._loads.is_loaded(arm_index):
            self._start_from_artists_arm(arm_index)
        fitting, poses = self._build_fitting(arm_index)
        if self._loads.is_loaded(arm_index):
            # A full hand does not turn its palm to the shot. It turns only to fire.
            aiming = own.schedule.engagement - own.openings
            # Its wrist is firm while the guard is up, however it flails in a run.
            grip = fitting.chain.angles[:, TWIST:]
            grip = own.schedule.blend_vectors(grip, grip[self._defender.find_rows(own.times)])
            angles[:, TWIST:] = grip + (angles[:, TWIST:] - grip) * aiming[:, None]
        supports = self._defender.sample_balance(np.arange(len(angles))).supports[:, arm_index]
        is_free = (1 - own.schedule.engagement) * (1 - supports)
        for index in self._loads.faces:
            angles = _ready_arm(angles, self._timelines[index].schedule.engagement * is_free)
        wrists = guarded.joints[:, HAND]
        wrists = wrists + (fitting.chain.pose(angles).pivots[:, -1] - wrists) * is_free[:, None]
        weights = _HOLDING_WEIGHT * own.schedule.engagement**2 + _BEARING_WEIGHT * supports

        weapon = find_weapon(self._loads, arm_index, fitting.chain, poses, own.openings)

        def make_goal(rows: Array, firmness: float = 0) -> Goal:
            goal = make_wrist_goal(wrists[rows], weights[rows] + firmness)
            return add_lowering_goal(goal, weapon.take(rows)) if weapon else goal

        # A way aside is chosen for each stop, so that it does not change sides from frame to frame.
        others = [self._timelines[index] for index in sorted(self._placed - {shield})]
        for timeline in (*others, own):
            if timeline.parries:
                frames = self._defender.find_rows(timeline.times)
                changes = _find_ways_aside(fitting, angles, frames, partial(make_goal, firmness=1))
                angles = angles + timeline.schedule.blend_vectors(np.zeros_like(angles), changes)
        angles = self._ease_aside(fitting, angles, make_goal)
        self._apply(arm_index, fitting, angles)

    def _start_from_artists_arm(self, arm_index: int) -> None:
        """Give an arm the artist's pose, on the chest and the shoulder as the guard has them."""
        collar, *links = self._loads.arm_parts[arm_index]
        shoulder = self._figure.arms[arm_index].shoulder
        with_chest = (self._chest @ self._figure.chest.invert()).turn
        for part in links:
            self.moves[part] = self.moves[collar].move_child(shoulder, with_chest)

    def _move_arm(self, arm_index: int) -> Arm:
        """Return an arm as it has moved so far, in chest space."""
        moves = [self.moves[part] for part in self._loads.arm_parts[arm_index]]
        return move_arm(self._figure.arms[arm_index], moves).convert_to_local(self._chest)

    def _build_fitting(self, arm_index: int) -> tuple[Fitting, list[Array]]:
        """Return an arm as it has moved so far, and the (F, 4, 4) poses of all the pieces."""
        into_animated = to_matrices(self._figure.chest.invert())
        into_guarded = to_matrices(self._chest.invert())
        moves = {NO_PART: into_guarded}
        for part in {piece.part for piece in self._loads.pieces} - {NO_PART}:
            moves[part] = into_guarded @ to_matrices(self.moves[part])
        animated = [into_animated @ piece.poses for piece in self._loads.pieces]
        guarded = [moves[piece.part] @ piece.poses for piece in self._loads.pieces]
        arm = self._move_arm(arm_index)
        placed = {index: self.shields[index] for index in sorted(self._placed)}
        others = gather_hindrances(
            self._defender, arm_index, self._timelines, self._chest, placed, (animated, guarded)
        )
        fitting = build_fitting(
            self._loads, arm_index, arm, animated, guarded, self._strictness, others
        )
        return fitting, guarded

    def _describe_blocks(
        self, fitting: Fitting, parries: Sequence[Parry], frames: Array, shots: Sequence[Incoming]
    ) -> Blocks:
        """Return what each parry asks of a prop, in the chest space of one of the (N,) `frames`."""
        space = FigureSpace(self._defender.space[frames])
        chest = Rigid(self._chest.turn[frames], self._chest.origin[frames])
        deflects = [parry.is_block and shots[parry.shot].facing is not None for parry in parries]

        def convert_points(points: Sequence[Array]) -> Array:
            return chest.points_to_local(space.points_from_world(np.array(points)))

        def convert_directions(directions: Sequence[Array]) -> Array:
            return chest.vectors_to_local(space.directions_from_world(np.array(directions)))

        directions = convert_directions([parry.direction for parry in parries])
        points = convert_points([parry.point for parry in parries])
        return Blocks(
            centres=convert_points([parry.centre for parry in parries]),
            normals=convert_directions([parry.normal for parry in parries]),
            ends=fitting.take(frames).find_ends(points, directions),
            directions=directions,
            centre_weights=np.full(len(parries), 2 * CENTRE_WEIGHT),
            normal_weights=np.where(deflects, _DEFLECTING_WEIGHT, NORMAL_WEIGHT),
            covers=np.array([parry.is_block for parry in parries]),
        )

    def _pin_blocks(
        self, fitting: Fitting, stops: list[list[Parry]], shots: Sequence[Incoming]
    ) -> Blocks:
        """Return a row for each frame, which asks for nothing but on the two around each hit."""
        count = self._defender.frame_count
        pinned = Blocks._make(
            [*np.zeros((4, count, 3)), *np.zeros((2, count)), np.zeros(count, bool)]
        )
        parries = [parry for stop in stops for parry in stop if parry.is_block]
        # Where two hits share a frame, the nearer one has the last word.
        pairs = [
            (parry, frame)
            for parry in parries
            for frame in (math.floor(parry.time), math.ceil(parry.time))
        ]
        pairs.sort(key=lambda pair: -abs(pair[0].time - pair[1]))
        if pairs:
            frames = np.minimum([frame for _, frame in pairs], count - 1)
            blocks = self._describe_blocks(fitting, [parry for parry, _ in pairs], frames, shots)
            for column, values in zip(pinned, blocks, strict=True):
                column[frames] = values
        pinned.centre_weights[:] = 0
        pinned.normal_weights[pinned.normal_weights < _DEFLECTING_WEIGHT] = 0
        return pinned

    def _take_recoil(
        self, fitting: Fitting, held: HeldFace, angles: Array, timeline: Timeline, blocks: Blocks
    ) -> Array:
        """Return the (F, 7) `angles`, with the prop pushed back and tipped toward each hit."""
        pushes = self._chest.vectors_to_local(
            self._space.vectors_from_world(timeline.recoil_offsets)
        )
        pose = fitting.chain.pose(angles)
        normals, centres = held.place(pose)[:, :3, 2:].transpose(2, 0, 1)
        levers = np.reshape([parry.point - parry.centre for parry in timeline.parries], (-1, 3))
        levers = timeline.schedule.blend_vectors(np.zeros_like(pushes), levers)
        levers = self._chest.vectors_to_local(self._space.vectors_from_world(levers))
        tipped = normalize_rows(normals + row_cross(row_cross(levers, pushes) * _ROCK, normals))
        ones = np.ones(len(angles))
        pushed = blocks._replace(
            centres=centres + pushes,
            normals=tipped,
            directions=np.zeros_like(pushes),
            centre_weights=15 * ones,
            normal_weights=3 * ones,
            covers=ones < 0,
        )
        errors, rates = make_block_goal(held, pushed)(pose)
        curvature = rates.swapaxes(1, 2) @ rates + np.diag(_GIVE**2)
        slope = np.einsum("nma,nm->na", rates, errors)
        return angles - np.linalg.solve(curvature, slope[..., None])[..., 0]

    def _ease_aside(
        self, fitting: Fitting, planned: Array, make_goal: Callable[[Array], Goal]
    ) -> Array:
        """Return (F, 7) angles near the `planned` ones, which are clear and change smoothly.

        `make_goal` returns the goal of some frames.
        """
        span = _EASING_SECONDS * self._defender.second
        window = np.hanning(2 * round(1.5 * span) + 3)[1:-1]
        angles = planned.copy()
        freedom = self._strictness
        # Where one pass leaves a load too near, the next starts from there and pushes on.
        for _ in range(_PASSES):
            rows = np.flatnonzero(freedom)
            if len(rows) < 2:
                break
            active = fitting.take(rows)
            stiffness = _GIVE / np.maximum(freedom[rows, None], 0.01)
            ties = (np.diff(rows) == 1) * span**2
            start = angles[rows]
            angles[rows] = active.fit(start, start, stiffness, make_goal(rows), _STEPS, ties)
            faults = np.zeros(len(angles))
            faults[rows] = smoothstep(2 * active.measure_deepest(angles[rows]) / LOAD_MARGIN - 1)
            reach = len(window) // 2
            freedom = np.minimum(np.convolve(faults, window)[reach:-reach], self._strictness)
        return angles

    def _apply(self, arm_index: int, fitting: Fitting, angles: Array) -> None:
        """Add to an arm's moves what takes it to these (F, 7) `angles`."""
        changes = fitting.chain.pose(angles).moves
        for link, part in enumerate(self._loads.arm_parts[arm_index][1:]):
            change = Rigid(from_matrices(changes[:, link, :3, :3]), changes[:, link, :3, 3])
            self.moves[part] = self._chest @ change @ self._chest.invert() @ self.moves[part]


def _ready_arm(angles: Array, factors: Array) -> Array:
    """Return the (F, 7) angles of a free arm that comes up and back while the prop blocks.

    Only an arm that hangs does so. One that the artist has bent or raised has a job already.
    """
    is_low = smoothstep(1 - row_lengths(angles[:, :2] - _HANGING) / 1.2)
    is_straight = smoothstep((_READY[ELBOW] - angles[:, ELBOW]) / 0.6)
    ready = angles.copy()
    ready[:, :TWIST] += (_READY - angles[:, :TWIST]) * (factors * is_low * is_straight)[:, None]
    return ready


def _find_ways_aside(
    fitting: Fitting, angles: Array, frames: Array, make_goal: Callable[[Array], Goal]
) -> Array:
    """Return the (N, 7) least changes of the (F, 7) `angles` that stand clear on the N `frames`."""
    rows = frames.repeat(len(_WAYS_ASIDE))
    trial = fitting.take(rows)
    goal = make_goal(rows)
    starts = angles[rows] + np.tile(_WAYS_ASIDE, (len(frames), 1))
    found = trial.fit(starts, angles[rows], _GIVE, goal, steps=8)
    costs = trial.measure_costs(found, angles[rows], _GIVE, goal)
    # Two ways that wring the arm far, each its own way, would have the load cut across the body.
    costs += _WRINGING * ((found - angles[rows])[:, [2, TWIST]] ** 2).sum(axis=1)
    best = pick_cheapest(costs, len(frames))
    return found[best] - angles[frames]


def _to_face_poses(matrices: Array) -> Rigid:
    """Return the poses of (F, 4, 4) matrices of a face, which may be mirrored: Y and Z are kept."""
    _, ups, normals = unit(matrices[:, :3, :3].transpose(1, 2, 0)).transpose(1, 2, 0)
    axes = np.stack([row_cross(ups, normals), ups, normals], axis=2)
    return Rigid(from_matrices(axes), matrices[:, :3, 3])
