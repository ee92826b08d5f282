"""The scene at one moment, and the steps between moments in which everything moves straight.

A jump, as by a constant key, is no path. Where a step looks like one, it is split until the jump
is found or ruled out. That needs no knowledge of what causes it: keys, cycles, drivers or strips.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import bpy
import numpy as np

from ....solvers.checks import Array
from ....solvers.sweep.impacts import Boxes, Moves, grown
from ....solvers.vectors import length
from ...common.arrays import read_property
from ..projectiles.base import State
from .obstacles import BULGE, PROBES, Obstacle, Parts, Sweep, near_parts

_SHORTEST = 1 / 256
"""In frames. What still happens within a step this short is a jump."""
_SURPRISE = 0.5
"""A step is suspect if it differs from the one before by this share of its length."""
_PERSISTS = 0.6
"""A jump stays whole in one part of a split step. A change of speed is shared among the parts."""
_SMALL_FOR_A_TARGET = 0.01
"""As a share of its size."""


class Moment(NamedTuple):
    time: float
    shots: State
    obstacles: dict[int, Obstacle]


class Step(NamedTuple):
    start: Moment
    end: Moment
    jumped_shots: Array
    """A flag for each shot."""
    jumped_parts: set[int]

    @property
    def span(self) -> float:
        return self.end.time - self.start.time

    def pairs(self) -> Iterator[Sweep]:
        """Each part, before and after. One that is new, was rebuilt or jumped counts as still."""
        for part, after in self.end.obstacles.items():
            before = self.start.obstacles.get(part)
            moves = before and part not in self.jumped_parts and after.continues(before)
            yield part, before if before and moves else after, after


class Stepper:
    def __init__(
        self, read_at: Callable[[float, bool], Moment], can_jump: Array, parts: Parts
    ) -> None:
        self.read_at = read_at
        self._can_jump = can_jump
        self._parts = parts
        self._watched = np.flatnonzero(can_jump)
        self._velocities = np.zeros((0, 3))
        self._skipped: Step | None = None
        self.saw_motion = False

    def skip(self, step: Step) -> None:
        """Notes a step that needed no closer look."""
        self._skipped = step
        self.saw_motion = self.saw_motion or self._has_moved(step)

    def steps(self, start: Moment, end: Moment, flying: Array) -> Iterator[Step]:
        """From one moment to the next. Only the shots that are `flying` are worth a closer look."""
        if skipped := self._skipped:
            moved_by = np.nan_to_num(self._probes(skipped.end) - self._probes(skipped.start))
            self._velocities = moved_by / skipped.span
            self._skipped = None
        before = self._probes(start)
        after = self._probes(end)
        new_parts = len(after) - len(self._velocities)
        self._velocities = np.pad(self._velocities, [(0, new_parts), (0, 0)])
        expected = self._velocities * (end.time - start.time)
        surprise = self._surprise(start.time, before, end.time, after)
        suspects = surprise > _SURPRISE * length(expected.T) + self._slack(end)
        shots = len(self._watched)
        suspects[:shots] &= flying[self._watched]
        if suspects[:shots].any():
            suspects[:shots] &= _near_targets(end, before[:shots], after[:shots], expected[:shots])
        for step in self._split(start, end, suspects, surprise, is_whole=True):
            self.saw_motion = self.saw_motion or self._has_moved(step)
            yield step

    def _has_moved(self, step: Step) -> bool:
        start = step.start
        end = step.end
        changes = (self._probes(end) - self._probes(start), end.shots.points - start.shots.points)
        return any(np.nan_to_num(change).any() for change in changes)

    def _split(
        self, start: Moment, end: Moment, suspects: Array, surprise: Array, is_whole: bool = False
    ) -> Iterator[Step]:
        span = end.time - start.time
        count = len(suspects)
        before = self._probes(start)[:count]
        after = self._probes(end)[:count]
        if not is_whole:
            still_there = self._surprise(start.time, before, end.time, after)
            suspects = suspects & (still_there >= _PERSISTS * surprise)
        if span > _SHORTEST * 1.01 and suspects.any():
            split = _likeliest(start.time, end.time, is_whole, surprise[suspects].min())
            middle = self.read_at(split, False)
            steady = self._velocities
            yield from self._split(start, middle, suspects, surprise)
            # The second part is judged against the same expectation as the first.
            self._velocities = steady
            yield from self._split(middle, end, suspects, surprise)
            return
        moved_by = np.nan_to_num(after - before)
        self._velocities = np.where(suspects[:, None], self._velocities, moved_by / span)
        shots = len(self._watched)
        jumped = np.zeros(len(self._can_jump), bool)
        jumped[self._watched] = suspects[:shots]
        yield Step(start, end, jumped, set((np.flatnonzero(suspects[shots:]) // PROBES).tolist()))

    def _surprise(self, start: float, before: Array, end: float, after: Array) -> Array:
        """How far each probe is from where its speed would take it; inf if it came or went."""
        astray = length((after - before - self._velocities * (end - start)).T)
        came_or_went = np.isnan(before[:, 0]) != np.isnan(after[:, 0])
        return np.where(came_or_went, np.inf, np.nan_to_num(astray))

    def _probes(self, moment: Moment) -> Array:
        """The shots that can jump, and then the probes of every part. NaN for what is absent."""
        parts = np.full((len(self._parts.owners), PROBES, 3), np.nan)
        for part, obstacle in moment.obstacles.items():
            parts[part] = obstacle.probes
        probes = np.concatenate([moment.shots.points[self._watched], parts.reshape(-1, 3)])
        return np.where(np.isinf(probes), np.nan, probes)

    def _slack(self, moment: Moment) -> Array:
        sizes = np.zeros(len(self._parts.owners))
        for part, obstacle in moment.obstacles.items():
            sizes[part] = obstacle.size
        for_parts = _SMALL_FOR_A_TARGET * sizes.repeat(PROBES)
        return np.append(np.full(len(self._watched), 1e-4), for_parts)


def _near_targets(moment: Moment, before: Array, after: Array, expected: Array) -> Array:
    if not moment.obstacles:
        return np.zeros(len(before), bool)
    boxes = np.array([obstacle.box for obstacle in moment.obstacles.values()])
    low = boxes[:, 0].min(axis=0)
    high = boxes[:, 1].max(axis=0)
    # One that has just appeared may be as fast as any other, and the first as fast as it likes.
    strides = length(expected.T)
    strides = np.where(np.isnan(before[:, 0]), strides.max(initial=0) or np.inf, strides)
    reach = 2 * strides[:, None] + (high - low).max() / 4
    above = np.fmax(before, after) + reach >= low
    below = np.fmin(before, after) - reach <= high
    return (above & below).all(axis=1)


def _likeliest(start: float, end: float, is_whole: bool, least_surprise: float) -> float:
    """Where to split. Keys stand on whole frames, so that is where most jumps are."""
    if not is_whole or least_surprise == np.inf:
        if not end % 1:
            return end - _SHORTEST
        if not start % 1:
            return start + _SHORTEST
    return (start + end) / 2


_INSTANT = 1 / 37
"""In frames. No round number of turns a frame brings a thing back in this time."""
_PATROL = 12
"""With no sign of a whirl, one frame in so many is looked into."""
_FAST_TURN = 2
"""In radians a frame. An Euler angle counts whole turns, which a matrix does not."""

_WHIRLS = 1 / 8
"""A part whirls if it leaves its straight way faster than this share of its size in a frame."""

_STEPS_PER_SIZE = 16
_MOST_SUBSTEPS = 128


class Whirls:
    """Finds motion that whole frames do not show, such as a propeller's, whatever causes it.

    It looks at the scene an instant after a frame. That costs a pose, so it is done sparingly.
    """

    def __init__(self, read_at: Callable[[float, bool], Moment]) -> None:
        objects = bpy.context.scene.objects
        self._turning = [objects, *(obj.pose.bones for obj in objects if obj.pose)]
        self._angles = self._read_angles()
        self._read_at = read_at
        self._next_look = -np.inf

    def substeps(self, frame: Step, moves_in: Callable[[Step], tuple[Array, Moves]]) -> int:
        """How many it takes to follow what whirls near a shot. Ask as each frame's end is read."""
        time = frame.start.time
        angles = self._read_angles()
        turns_fast = (np.abs(angles - self._angles) > _FAST_TURN).any()
        self._angles = angles
        if time < self._next_look and not turns_fast:
            return 0
        shots, moves = moves_in(frame)
        if not len(shots):
            return 0
        self._next_look = time + _PATROL
        early = self._read_at(time + _INSTANT, False).obstacles
        needed = 0
        for part, before, after in frame.pairs():
            soon = early.get(part)
            if not soon or soon is before or not soon.continues(before):
                continue
            start = before.samples()
            astray = (soon.samples() - start) / _INSTANT - (after.samples() - start)
            speed = np.fmax.reduce(length(astray.T))
            if speed > _WHIRLS * after.size > 0:
                self._next_look = time
                reach = Boxes(grown(after.box[..., None], speed / 2))
                if any(len(met) for met, _ in reach.met_by(moves)):
                    needed = max(needed, speed / after.size * _STEPS_PER_SIZE)
        return math.ceil(min(needed, _MOST_SUBSTEPS))

    def _read_angles(self) -> Array:
        return np.concatenate([read_property(each, "rotation_euler", 3) for each in self._turning])


_STRAIGHT = 1e-5
"""A bend below this share of a shot's stride is rounding."""


class Bends:
    """How far each shot is from where the frame before would have taken it."""

    def __init__(self, count: int) -> None:
        self._strides = np.zeros((count, 3))

    def over(self, frame: Step) -> Array:
        """Ask for every frame, in order."""
        before = self._strides
        strides = frame.end.shots.points - frame.start.shots.points
        self._strides = np.where(np.isnan(strides), 0, strides)
        return length((self._strides - before).T)


def has_arrivals(frame: Step, shots: Array) -> bool:
    """Whether a flagged shot came or went, so that its path is unknown."""
    before, after = (np.isnan(moment.shots.points[:, 0]) for moment in (frame.start, frame.end))
    return bool((shots & (before != after)).any())


def needs_substeps(
    frame: Step, pairs: list[Sweep], moves: Moves, bends: Array, can_fall: bool
) -> bool:
    """Straight moves against still parts are exact in one step. All else that is near is not."""
    strides = length((moves.ends - moves.starts).T)
    padded = moves._replace(radii=moves.radii + BULGE * bends)
    earlier = frame.start.obstacles
    later = frame.end.obstacles
    # Where a part came, went or was rebuilt, only substeps tell when.
    changed = [(p, old, old) for p, old in earlier.items() if p not in later]
    changed += [pair for pair in pairs if pair[1] is not earlier.get(pair[0])]
    changed += [(p, earlier[p], earlier[p]) for p, _, _ in changed if p in earlier and p in later]
    if any(near_parts(changed, padded._replace(radii=padded.radii + strides))):
        return True
    moving = [pair for pair in pairs if pair[1] is not pair[2]]
    if _any_meets(moving, padded):
        return True
    still = [pair for pair in pairs if pair[1] is pair[2]]
    doubtful = can_fall | (bends > _STRAIGHT * strides)
    # A bounce off a still part could send a shot anywhere within its stride.
    around = padded._replace(ends=moves.starts, radii=padded.radii + strides)
    for _, rows in near_parts(moving if still else [], around):
        doubtful[rows] = True
    return _any_meets(still, padded.pick(doubtful))


def _any_meets(pairs: list[Sweep], moves: Moves) -> bool:
    near = near_parts(pairs, moves, on_arcs=True)
    return any(after.may_meet(before, moves.pick(rows)) for (_, before, after), rows in near)


_FRAMES_KEPT = 16
_FAR = 64
"""From here on, the noise of a substep's speed would show within a second."""


class Past:
    """The latest whole frames, kept only while some target is far out."""

    def __init__(self) -> None:
        self._moments: deque[Moment] = deque(maxlen=_FRAMES_KEPT)

    def note(self, moment: Moment) -> None:
        if not moment.time % 1 and any(
            np.abs(o.box).max() > _FAR for o in moment.obstacles.values()
        ):
            self._moments.append(moment)

    def steadied(self, velocities: Array, step: Step, places: Callable[[Moment], Array]) -> Array:
        """Each over the longest time in which it has kept its speed, as far as noise can tell."""
        if not self._moments:
            return velocities
        ends = places(step.end)
        steady = velocities.copy()
        noise = np.spacing(np.abs(np.nan_to_num(ends)).max(axis=1).astype(np.float32))[:, None]
        doubt = 2 * noise / step.span
        going = np.ones(len(ends), bool)
        for moment in reversed(self._moments):
            span = step.end.time - moment.time
            longer = (ends - places(moment)) / span
            going &= (np.abs(longer - steady) <= doubt + 2 * noise / span).all(axis=1)
            steady[going] = longer[going]
            doubt = 2 * noise / span
        return steady
