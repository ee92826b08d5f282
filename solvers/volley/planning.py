"""A volley is planned backwards: first when and where each shot lands, and then when it leaves.

Frames here count from 0. `chances` is (frames, guns, marks): how well a shot from that gun would
land on that mark then, from 0 for not at all to 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import length

_BURST = (3, 4)
_MOST_GUNS = 3
_WORTH_A_GUN = 0.04
"""The share by which one more gun must improve the chances."""


def even_times(count: int, first: float, last: float, random: np.random.Generator) -> Array:
    """A little uneven, as a metronome looks mechanical."""
    shares = (np.arange(count) + 0.5 + random.uniform(-0.25, 0.25, count)) / count
    return first + shares * (last - first)


def burst_times(
    count: int, first: float, last: float, gap: float, random: np.random.Generator
) -> Array:
    """Shots are `gap` apart within a burst, or less where the bursts would run together."""
    burst = np.arange(count).repeat(random.choice(_BURST, count))[:count]
    place = np.arange(count) - burst.searchsorted(burst)
    gap = min(gap, (last - first) / count / 2)
    return even_times(burst[-1] + 1, first, last - gap * place.max(), random)[burst] + gap * place


def best_guns(chances: Array) -> list[int]:
    """The few that between them serve every mark, for most of the time."""
    chosen = []
    served = np.zeros((len(chances), chances.shape[2]))
    while len(chosen) < _MOST_GUNS:
        totals = np.sqrt(np.maximum(served[:, None], chances)).sum(axis=(0, 2))
        if totals.max() <= np.sqrt(served).sum() * (1 + _WORTH_A_GUN):
            break
        chosen.append(int(totals.argmax()))
        served = np.maximum(served, chances[:, chosen[-1]])
    return chosen


def pick_landings(
    chances: Array, times: Array, slack: float, tries: int, random: np.random.Generator
) -> Array:
    """Rows of (shot, frame, gun, mark): for each time, its best few landings, the best first.

    `slack` is how many frames from its time a shot minds being; with 0 it must be on time. Marks
    and guns take turns, and no frame gets a crowd.
    """
    frames, guns, marks = (np.zeros(size) for size in chances.shape)
    room = math.ceil(len(times) / max(np.ptp(times) + 1, 1)) + 1 if len(times) else 0
    liking = np.where(chances > 0, chances, -np.inf)
    # A mark that cannot be struck takes no turn.
    marks[~chances.any(axis=(0, 1))] = len(times)
    rows = []
    for shot, time in enumerate(times.tolist()):
        lateness = np.abs(np.arange(len(frames)) - time)
        costs = lateness / slack if slack else np.where(lateness < 0.5, 0, np.inf)
        costs = np.where(frames < room, costs + 2 * frames / (room - 1), np.inf)
        scores = liking - costs[:, None, None] + random.uniform(0, 0.2, chances.shape[1:])
        scores -= (
            np.minimum(0.35 * (marks - marks.min()), 1)
            + np.minimum(0.1 * (guns - guns.min()), 0.2)[:, None]
        )
        for attempt in range(tries):
            frame, gun, mark = np.unravel_index(scores.argmax(), scores.shape)
            if scores[frame, gun, mark] == -np.inf:
                break
            rows.append((shot, frame, gun, mark))
            # What spoils one landing spoils those like it.
            scores[max(frame - 2, 0) : frame + 3, gun, mark] -= 1
            if not attempt:
                frames[frame] += 1
                guns[gun] += 1
                marks[mark] += 1
    return np.array(rows, int).reshape(-1, 4)


def launch_times(muzzles: Array, points: Array, landings: Array, speed: float) -> Array:
    """When shots must leave a gun, whose `muzzles` are (frames, 3), to land on time."""
    early = landings - length((points - muzzles[:, None]).T).max(axis=1) / speed
    late = landings
    for _ in range(40):
        middle = (early + late) / 2
        in_time = length((points - muzzles_at(muzzles, middle)).T) <= speed * (landings - middle)
        early = np.where(in_time, middle, early)
        late = np.where(in_time, late, middle)
    return early


def muzzles_at(muzzles: Array, times: Array) -> Array:
    return np.column_stack([np.interp(times, np.arange(len(part)), part) for part in muzzles.T])


class DeflectTarget(NamedTuple):
    """A point that a ricochet is sent at, on each frame from `first` on."""

    first: int
    points: Array

    def at(self, time: float) -> Array:
        return muzzles_at(self.points, np.array([time - self.first]))[0]

    def met_from(self, point: Array, start: float, speed: Any) -> float:
        """When a shot that leaves `point` then gets there: a launch, with time in reverse."""
        last = self.first + len(self.points) - 1
        return (
            last - launch_times(self.points[::-1], point[None], np.array([last - start]), speed)[0]
        )
