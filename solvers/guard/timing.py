"""When things move: to a parry and back, toward a coming shot, and under a hit.

Times count frames, and `fps` is how many make a second. Every effect ends within about a second
of its shot, so a change to one shot leaves the rest of a fight alone.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..quaternions import blend
from .rows import row_lengths

# In seconds.
_STAY_AFTER = 0.25
_MOVE_OUT = 0.33
_MOVE_BACK = 0.55
_LEAST_REST = 0.35
"""With less rest than this between two parries, the guard stays up."""

_EASED_PEAK = 1.5
"""An eased move's top speed, over its mean."""
_REST = -1
"""Stands for the artist's animation, where a schedule would have the index of a hold."""


class Hold(NamedTuple):
    """The frames on which a shield has to stand at one parry."""

    first: int
    last: int
    travel: float
    """The frames that it takes to get there from rest, at top speed."""
    early: float = 0.0
    """How many frames sooner it arrives, if there is time."""


class Schedule(NamedTuple):
    """Where a shield is on each frame: part of the way from one hold to another.

    The arrays are (F,). `before` and `after` are indices of holds, or `_REST`.
    """

    before: Array
    after: Array
    factors: Array
    """0 at `before`, and 1 at `after`."""

    @property
    def engagement(self) -> Array:
        """Return how far the guard is up, (F,): 0 at rest, and 1 at or between holds."""
        return (self.before != _REST) * (1 - self.factors) + (self.after != _REST) * self.factors

    def blend_vectors(self, at_rest: Array, at_holds: Array) -> Array:
        """Return (F, K) values, from (F, K) as animated and a row of K for each hold."""
        start, end = self._pick_ends(at_rest, at_holds)
        return start + (end - start) * self.factors[:, None]

    def blend_rotations(self, at_rest: Array, at_holds: Array) -> Array:
        """Return (F, 4) quaternions, from (F, 4) as animated and one for each hold."""
        start, end = self._pick_ends(at_rest, at_holds)
        return blend(start, end, self.factors)

    def _pick_ends(self, at_rest: Array, at_holds: Array) -> tuple[Array, Array]:
        """Return the two values that each frame lies between."""
        values = np.concatenate([at_holds, at_rest])
        rest_rows = np.arange(len(at_holds), len(values))
        start_rows = np.where(self.before == _REST, rest_rows, self.before)
        end_rows = np.where(self.after == _REST, rest_rows, self.after)
        return values.take(start_rows, axis=0), values.take(end_rows, axis=0)


def make_schedule(holds: list[Hold], frame_count: int, fps: float) -> Schedule:
    """Return the eased moves from rest to each of `holds`, which are in order, and back."""
    # Each key is a time, and the hold that the shield is at then.
    keys = [(-1.0, _REST)]
    for index, hold in enumerate(holds):
        arrival = hold.first - hold.early
        departure = arrival - max(_MOVE_OUT * fps, _EASED_PEAK * hold.travel)
        if index == 0:
            keys.append((max(departure, 0), _REST))
        elif departure < keys[-1][0] + _LEAST_REST * fps:
            # It goes straight on from the last hold, and waits only with what time is left.
            del keys[-2:]
            free_from = holds[index - 1].last
            spare = max(hold.first - free_from - _MOVE_OUT * fps, 0)
            keys.append((free_from + min(spare * 2 / 3, _STAY_AFTER * fps), index - 1))
            arrival = max(arrival, hold.first - spare / 3)
        else:
            keys.append((departure, _REST))
        leaving = hold.last + _STAY_AFTER * fps
        back_at_rest = leaving + max(_MOVE_BACK * fps, _EASED_PEAK * hold.travel)
        keys.append((max(arrival, min(hold.first, 2)), index))
        keys.append((leaving, index))
        keys.append((back_at_rest, _REST))
    keys.append((math.inf, _REST))

    key_times = np.array([time for time, _ in keys])
    key_holds = np.array([index for _, index in keys])
    # 2.25 is a quarter of the way from key 2 to key 3.
    progress = np.interp(np.arange(frame_count), key_times, np.arange(len(keys)))
    last_key = progress.astype(int)
    return Schedule(key_holds[last_key], key_holds[last_key + 1], smoothstep(progress - last_key))


def blend_toward_events(
    frame_count: int,
    times: Array,
    targets: Array,
    window: tuple[float, float],
    fps: float,
    focus: int = 1,
) -> tuple[Array, Array]:
    """Return what to follow on each frame, (F, K), and how fully, (F,) from 0 to 1.

    Each of N events has a time and a row of the (N, K) `targets`. It fades in and out within
    `window`: seconds before and after its time. Where events overlap, their targets are averaged,
    and the nearest in time counts most, the more so with a higher `focus`.
    """
    lead = window[0] * fps
    lag = window[1] * fps
    starts = np.maximum(times - lead, 0)
    events, frames = _list_frames_between(starts, times + lag, frame_count)
    ages = frames - times[events]
    fade_in = smoothstep((frames - starts[events]) / (0.7 * lead))
    fade_out = smoothstep((lag - ages) / (0.7 * lag))
    influences = fade_in * fade_out

    weights = influences / (1 + (3 * ages / lead) ** 2) ** focus
    sums = _sum_by_frame(frames, targets[events] * weights[:, None], frame_count)
    total_weights = np.bincount(frames, weights, frame_count) + 1e-9
    # Each event takes its share of what the others leave, so the total never passes 1.
    left_over = np.ones(frame_count)
    np.multiply.at(left_over, frames, 1 - influences)
    return sums / total_weights[:, None], 1 - left_over


def ease_around(frame_count: int, time: float, lead: float, lag: float, stay: float = 0) -> Array:
    """Return (F,) factors that rise over `lead` frames, are 1 at `time`, and fall over `lag`.

    They fall only after `stay` more frames.
    """
    frames = np.arange(frame_count)
    rise = smoothstep(1 + (frames - math.floor(time)) / lead)
    return rise * smoothstep(1 - (frames - math.ceil(time + stay)) / lag)


def damped_spring(
    frame_count: int, times: Array, pushes: Array, duration: float, ends: Array | None = None
) -> Array:
    """Return the (F, 3) offsets of a spring that gets the (N, 3) `pushes` at `times`.

    It swings out by about the length of a push, and is still again after `duration` frames. With
    (N,) `ends`, each swing also dies away by its end, if that comes sooner.
    """
    events, frames = _list_frames_between(times, times + duration, frame_count)
    ages = (frames - times[events]) / duration
    swings = np.sin(math.tau * ages) * np.exp(-3.5 * ages) * (1 - ages)
    if ends is not None:
        spans = np.maximum(ends - times, 1e-9)[events]
        swings *= smoothstep(2 * (ends[events] - frames) / spans)
    first_peak = 0.41
    return _sum_by_frame(frames, pushes[events] * (swings / first_peak)[:, None], frame_count)


def wind_up(frame_count: int, times: Array, velocities: Array, leads: Array) -> Array:
    """Return the (F, 3) offsets of a hand that draws back, and then drives into each of N hits.

    It starts the (N,) `leads` frames before each time. At that time the offset is 0, and changes
    by a row of the (N, 3) `velocities` in a frame.
    """
    events, frames = _list_frames_between(times - leads, np.ceil(times) + 1, frame_count)
    ages = frames - times[events]
    # Between the two frames around a hit the path is straight, so that it passes through 0.
    before = np.maximum(np.floor(times[events]) - frames, 0) / np.maximum(leads[events] - 1, 1e-9)
    distances = ages * smoothstep(1 - before)
    return _sum_by_frame(frames, velocities[events] * distances[:, None], frame_count)


def limit_speed(points: Array, longest_steps: Array, is_pinned: Array) -> Array:
    """Return the (F, 3) path with no step from frame i to i + 1 over `longest_steps[i]`.

    A move that is too fast starts sooner, if that shifts no frame that `is_pinned`, (F,).
    Otherwise it ends later.
    """
    steps = row_lengths(points[1:] - points[:-1])
    if (steps <= longest_steps[: len(steps)]).all():
        return points
    # Each frame depends on its neighbour, and lists are faster than arrays for such a loop.
    path = points.tolist()
    limits = longest_steps.tolist()

    def pull_toward(frame: int, neighbour: int, limit: float) -> None:
        excess = math.dist(path[frame], path[neighbour]) / limit
        if excess > 1 + 1e-9:
            coordinates = zip(path[neighbour], path[frame], strict=True)
            path[frame] = [fixed + (loose - fixed) / excess for fixed, loose in coordinates]

    pinned = is_pinned.tolist()
    for frame in range(len(path) - 2, 0, -1):
        if not pinned[frame]:
            pull_toward(frame, frame + 1, limits[frame])
    for frame in range(1, len(path)):
        pull_toward(frame, frame - 1, limits[frame - 1])
    return np.array(path)


def sample_at(values: Array, times: Array) -> Array:
    """Return (N, ...) values at the (N,) `times`, interpolated from the (F, ...) whole frames."""
    times = np.minimum(np.maximum(times, 0), len(values) - 1)
    frames = np.minimum(times.astype(int), len(values) - 2)
    before = values[frames]
    after = values[frames + 1]
    return before + ((after - before).T * (times - frames)).T


def _list_frames_between(starts: Array, stops: Array, frame_count: int) -> tuple[Array, Array]:
    """Return pairs of an event's index and a whole frame from its start to before its stop."""
    firsts = np.maximum(np.ceil(starts), 0).astype(int)
    ends = np.minimum(np.ceil(stops), frame_count).astype(int)
    counts = np.maximum(ends - firsts, 0)
    events = np.arange(len(starts)).repeat(counts)
    first_pairs = counts.cumsum() - counts
    return events, np.arange(len(events)) + (firsts - first_pairs)[events]


def _sum_by_frame(frames: Array, vectors: Array, frame_count: int) -> Array:
    """Return the (F, K) sums of the (N, K) `vectors` that fall on each frame."""
    sums = [np.bincount(frames, coordinate, frame_count) for coordinate in vectors.T]
    return np.array(sums, float).T


def smoothstep(factors: Array) -> Array:
    """Return an eased rise from 0 to 1, as the factors go from 0 to 1."""
    factors = factors.clip(0, 1)
    return factors * factors * (3 - 2 * factors)
