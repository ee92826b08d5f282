"""Draw a few candidates for each shot of a volley: when it lands, from which gun, and where.

All that is random in a volley comes from the one generator that is seeded here.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...errors import ShieldCastError, n_
from ..checks import Array
from ..vectors import length, mark_run_starts
from .aiming import LEAD
from .goals import A_MISS, AT_A_SHIELD, AT_THE_BODY
from .points import Landings, draw_beside_bodies, draw_in_bodies, draw_on_barriers
from .rhythm import draw_burst_times, draw_even_times
from .samples import ARMS, CHEST, FLANK, HEAD, THIGH, VolleySamples
from .scores import SECOND_CHOICE, mark_shots_from_behind, score_barriers, score_bodies

CANDIDATE = np.dtype(
    [*((name, int) for name in ("shot", "goal", "gun", "row", "mark", "zone")), ("point", float, 3)]
)
"""The candidates of one shot follow each other, the best first. `mark` is a barrier's index for a
shot at a shield, and for any other it is one of a body's marks. `zone` is the part of the
body that a shot at the body goes for."""

_CANDIDATES_FOR_A_HIT = 2
_CANDIDATES_FOR_A_MISS = 6
_TURN_COST, _MOST_TURN_COST = 0.5, 1.4
"""What a mark loses for each shot that it has had more than another, and at most. That is more
than any score, so a mark that is hard to hit still gets its turn."""
_SECOND_CHOICE_TURN = 2.5
"""A shot on a mark that is mostly a second choice counts as this many, so it gets a quarter."""
_AWKWARD = 0.02
"""A landing that scores less, such as one from behind, is not made just to give a mark its turn."""
_LEAST_SPACING, _EASY_SPACING = 3, 5
"""In frames between shots: a guard meets any nearer than the first in one pose, and needs the
second to get down to a low block."""
_LONGEST_BURST = 4
"""After this many shots, a stream of them moves on to another mark or part of the body."""


class VolleyRequest(NamedTuple):
    """The shots that the artist asks for. Times count frames."""

    shot_count: int
    seed: int
    speed: float
    """In units a frame."""
    is_at_body: bool = False
    """Whether all but the near misses go for the body, whatever `body_share` says."""
    miss_share: float = 0.0
    body_share: float = 0.0
    is_curved: bool = False
    """Whether they arc or swerve."""
    fade: float = 0.0
    """How long a hit takes to fade."""
    burst_gap: float = 0.0
    """The time between the shots of a burst."""
    is_in_bursts: bool = False
    markers: Sequence[int] | None = None
    """The frames of the timeline markers, if the shots land on those."""


def generate_candidates(
    samples: VolleySamples, muzzles: Array, request: VolleyRequest
) -> tuple[Array, int]:
    """Return the `CANDIDATE` rows for guns at (F, G, 3) `muzzles`, and how many shots got a time.

    A shot has no time if the markers run out, and no candidate if no gun has a clear line.
    """
    random = np.random.default_rng(request.seed)
    are_in_time = _find_landings_in_time(samples, muzzles, request.speed)
    # Scoring casts lines through the scenery, so it is left out where no shot needs it.
    if request.is_at_body:
        body_scores = main_scores = _score_body_shots(samples, muzzles, request, are_in_time)
    else:
        body_scores = None
        main_scores = score_barriers(samples, muzzles, request.is_curved)
        main_scores *= are_in_time[..., samples.barriers.owners]

    if request.markers is None:
        times = _draw_times(request, main_scores, are_in_time, random)
        slack = max(np.median(np.diff(times, prepend=0)), 1)
    else:
        times = _find_marker_times(request.markers, samples.frames)[: request.shot_count]
        slack = 0
    burst_gap = request.burst_gap if request.is_in_bursts else 0
    goals = _draw_goals(request, len(times), random)

    batches = [np.empty(0, CANDIDATE)]
    for goal, per_shot, draw_points in (
        (AT_A_SHIELD, _CANDIDATES_FOR_A_HIT, draw_on_barriers),
        (AT_THE_BODY, _CANDIDATES_FOR_A_HIT, draw_in_bodies),
        (A_MISS, _CANDIDATES_FOR_A_MISS, draw_beside_bodies),
    ):
        shots = np.flatnonzero(goals == goal)
        if not len(shots):
            continue
        scores = main_scores
        if goal != AT_A_SHIELD:
            if body_scores is None:
                body_scores = _score_body_shots(samples, muzzles, request, are_in_time)
            scores = body_scores
        runs = mark_shots_from_behind(samples, muzzles) if goal == AT_THE_BODY else None
        batch = pick_landings(scores, times[shots], slack, per_shot, random, burst_gap, runs)
        batch["shot"] = shots[batch["shot"]]
        batch["goal"] = goal
        if goal == AT_THE_BODY:
            batch["zone"] = _draw_zones(batch, request.burst_gap, random)
            # The next best to a head or a limb is the chest, at the same moment.
            copies = 1 + (batch["zone"] != CHEST)
            batch = batch.repeat(copies)
            batch["zone"][copies.cumsum() - 1] = CHEST
        guns = muzzles[batch["row"], batch["gun"]]
        landings = Landings(batch["row"], batch["mark"], guns, batch["zone"])
        batch["point"] = draw_points(samples, landings, random)
        batches.append(batch)
    return np.concatenate(batches), len(times)


def pick_landings(
    scores: Array,
    times: Array,
    slack: float,
    per_shot: int,
    random: Generator,
    burst_gap: float,
    runs: Array | None = None,
) -> Array:
    """Return up to `per_shot` candidates for each of the (N,) `times`, with no goal or point yet.

    `scores` are (F, G, M), and times count rows. `slack` is how many frames from its time a shot
    minds being; with 0 it must be on time. Marks and guns take turns, and no frame gets a crowd.
    Those within `burst_gap` of each other go to one mark, and with 0 they keep apart. A mark also
    keeps the next shot after a landing that the (F, G, M) `runs` flag, so that no body spins round
    for each shot from behind.
    """
    frame_count, gun_count, mark_count = scores.shape
    rows = np.arange(frame_count)
    shots_by_row = np.zeros(frame_count)
    is_near_a_shot = np.zeros(frame_count, bool)
    shots_by_gun = np.zeros(gun_count)
    shots_by_mark = np.zeros(mark_count)
    # A mark that cannot be struck takes no turn.
    shots_by_mark[~scores.any(axis=(0, 1))] = len(times)
    bests = scores.max(axis=1)
    are_second = (bests > SECOND_CHOICE).sum(axis=0) < (bests > 0).sum(axis=0) / 4
    turns = np.where(are_second, _SECOND_CHOICE_TURN, 1)
    most_on_a_row = math.ceil(len(times) / (np.ptp(times) + 1)) + 1
    possible_scores = np.where(scores > 0, scores - (scores < _AWKWARD), -np.inf)

    candidates = []
    spacing = 1 if burst_gap else np.clip(0.8 * slack, _LEAST_SPACING, _EASY_SPACING)
    burst_marks = []
    is_in_run = False
    for shot, time in enumerate(times.tolist()):
        lateness = np.abs(rows - time)
        row_costs = lateness / slack if slack else np.where(lateness < 0.5, 0, np.inf)
        crowding = 2 * shots_by_row / (most_on_a_row - 1) + 0.7 * is_near_a_shot
        row_costs = np.where(shots_by_row < most_on_a_row, row_costs + crowding, np.inf)
        mark_costs = np.minimum(_TURN_COST * (shots_by_mark - shots_by_mark.min()), _MOST_TURN_COST)
        is_in_burst = shot > 0 and time - times[shot - 1] < 1.01 * burst_gap
        if (is_in_burst or is_in_run) and 0 < len(burst_marks) < _LONGEST_BURST:
            mark_costs[burst_marks[-1]] = -_MOST_TURN_COST
        else:
            burst_marks = []
        gun_costs = np.minimum(0.1 * (shots_by_gun - shots_by_gun.min()), 0.2)

        merits = possible_scores - row_costs[:, None, None]
        merits += random.uniform(0, 0.2, (gun_count, mark_count))
        merits -= mark_costs + gun_costs[:, None]
        for rank in range(per_shot):
            row, gun, mark = np.unravel_index(merits.argmax(), merits.shape)
            if merits[row, gun, mark] == -np.inf:
                break
            candidates.append((shot, 0, gun, row, mark, CHEST, (0, 0, 0)))
            # What spoils one landing spoils those like it.
            merits[max(row - 2, 0) : row + 3, gun, mark] -= 1
            if rank == 0:
                shots_by_row[row] += 1
                is_near_a_shot |= np.abs(rows - row) < spacing
                shots_by_gun[gun] += 1
                shots_by_mark[mark] += turns[mark]
                is_in_run = runs is not None and runs[row, gun, mark]
                burst_marks.append(mark)
    return np.array(candidates, CANDIDATE)


def _draw_zones(candidates: Array, burst_gap: float, random: Generator) -> Array:
    """Return the (N,) part of the body that each candidate goes for.

    Every four on one character take in all the parts, but a burst stays on one, as no hand is
    that quick. A shot's spares go for the chest, which is the surest to be hit.
    """
    zones = np.full(len(candidates), CHEST)
    bests = np.flatnonzero(mark_run_starts(candidates["shot"]))
    bests = bests[candidates["row"][bests].argsort(kind="stable")]
    characters = candidates["mark"][bests] // ARMS
    for character in np.unique(characters):
        indices = bests[characters == character]
        deck = []
        began = last = -math.inf
        for index, row in zip(indices, candidates["row"][indices].tolist(), strict=True):
            if row - last > 1.4 * burst_gap or row - began >= _LONGEST_BURST * burst_gap:
                deck = deck[1:] or _shuffle_zones(random)
                began = row
            zones[index] = deck[0]
            last = row
    return zones


def _shuffle_zones(random: Generator) -> list[int]:
    """Return all the zones, in an order that never goes straight from the head to a thigh."""
    ends = random.permutation([HEAD, THIGH]).tolist()
    middles = random.permutation([CHEST, FLANK]).tolist()
    return [ends[0], middles[0], ends[1], middles[1]]


def _find_landings_in_time(samples: VolleySamples, muzzles: Array, speed: float) -> Array:
    """Return (F, G, C) whether a shot that lands then need not leave before the first frame."""
    durations = length((muzzles[:, :, None] - samples.chest_tops[:, None]).T).T / speed
    are_in_time = durations + LEAD <= np.arange(len(samples.frames))[:, None, None]
    if not are_in_time.any():
        raise ShieldCastError(
            n_(
                "Frames {}-{} are too few for a flight of {:.0f}: "
                "lengthen the range, raise the speed, or bring the guns nearer"
            ),
            samples.frames[0],
            samples.frames[-1],
            math.ceil(durations.min()),
        )
    return are_in_time


def _score_body_shots(
    samples: VolleySamples, muzzles: Array, request: VolleyRequest, are_in_time: Array
) -> Array:
    """Return the (F, G, C * ARMS) scores of the shots at the bodies that can land in time."""
    scores = score_bodies(samples, muzzles, request.is_curved)
    # Every gun fires, each at its own best moments.
    scores /= scores.max(axis=0).max(axis=1, keepdims=True).clip(1e-9)
    return scores * are_in_time.repeat(ARMS, axis=2)


def _draw_times(
    request: VolleyRequest, scores: Array, are_in_time: Array, random: Generator
) -> Array:
    """Return a time for each shot, in rows, spread over those on which a shot can land."""
    usable_rows = np.flatnonzero(scores.any(axis=(1, 2)))
    if len(usable_rows) < request.shot_count:
        usable_rows = np.flatnonzero(are_in_time.any(axis=(1, 2)))
    # The last hit gets time to be seen.
    frame_count = len(scores)
    ending = min(round(request.fade), (frame_count - 1 - usable_rows[0]) // 8)
    usable_rows = usable_rows[usable_rows < max(frame_count - ending, usable_rows[0] + 1)]

    # The rhythm runs over the usable rows as if there were no gaps between them.
    duration = len(usable_rows) - 1
    if request.is_in_bursts:
        times = draw_burst_times(request.shot_count, duration, request.burst_gap, random)
    else:
        times = draw_even_times(request.shot_count, duration, random)
    return np.interp(times, np.arange(len(usable_rows)), usable_rows)


def _find_marker_times(markers: Sequence[int], frames: range) -> Array:
    """Return the rows of the markers that are on these frames."""
    rows = [frames.index(marker) for marker in markers if marker in frames]
    if not rows:
        raise ShieldCastError(
            n_(
                "There is no timeline marker on frames {}-{}: "
                "press M in the timeline, or choose another rhythm"
            ),
            frames[0],
            frames[-1],
        )
    return np.array(rows, float)


def _draw_goals(request: VolleyRequest, count: int, random: Generator) -> Array:
    """Return a goal for each of `count` shots, in the shares that were asked for."""
    misses = round(count * request.miss_share)
    at_body = count if request.is_at_body else round(count * request.body_share)
    goals = np.repeat([A_MISS, AT_THE_BODY, AT_A_SHIELD], [misses, at_body, count])
    return random.permutation(goals[:count])
