"""Following a struck spot after its impact, for a shot that sticks in it or a flare on it."""

import math
from collections.abc import Generator

import numpy as np

from ..checks import Array
from ..orientation import orient_to_triangles, to_quaternions
from ..quaternions import IDENTITY, invert, multiply
from .contacts import place_on_triangles
from .paths import SHORTEST_GAP, in_order, keys
from .rules import Outcome, Rules, ShotTable
from .targets import Targets, group_rows

MOST_RIDDEN = 1000
"""With more impacts than this, none gets a flare."""
_SAMPLES_AT_ONCE = 64


def follow_spots_job(
    scene: Targets, impacts: Array, shots: ShotTable, rules: Rules, last_shown: int
) -> Generator[float, None, Array]:
    """Return KEY rows, by the impact's number, of where each spot goes and how far it has turned.

    A stuck shot's spot is followed in substeps, and a flare's on whole frames. On a target that
    is still or gone, a spot stays put.
    """
    is_stuck = impacts["outcome"] == Outcome.STOP
    durations = (impacts["covers"] * rules.trail).max(axis=1)
    is_ridden = (durations > 0) & (impacts["outcome"] < Outcome.THROUGH)
    is_ridden &= is_ridden.cumsum() <= MOST_RIDDEN
    ends = np.where(is_stuck, shots.lives[impacts["shot"], 1] + 1, impacts["time"] + durations)
    followed = is_stuck | is_ridden
    first = impacts[followed]
    trails = [keys(first["number"], first["time"], first["point"], IDENTITY)]

    followed &= scene.is_moving[impacts["target"]]
    impacts = impacts[followed]
    if not len(impacts):
        return in_order(trails)
    is_stuck = is_stuck[followed]
    starts = impacts["time"] + 2 * SHORTEST_GAP
    ends = np.minimum(ends[followed], last_shown)
    parts = impacts["target"].astype(np.int64) << 32 | impacts["instance"]
    spots = impacts[["vertices", "local"]]
    ticks = range(math.floor(starts.min()) * rules.substeps, int(ends.max() * rules.substeps) + 1)
    samples: list[tuple[Array, Array, Array]] = []
    for tick in ticks:
        frame, substep = divmod(tick, rules.substeps)
        time = frame + substep / rules.substeps
        due = np.flatnonzero((starts < time) & (time <= ends) & (is_stuck | (not substep)))
        for part, rows in group_rows(parts[due], due) if len(due) else ():
            target, instance = divmod(part, 1 << 32)
            if obstacle := scene.parts_at(target, time).get(instance):
                samples.append((rows, np.full(len(rows), time), obstacle.place_spots(spots[rows])))
        if len(samples) >= _SAMPLES_AT_ONCE:
            trails.append(_key_samples(impacts, samples))
            samples = []
            yield 1.0
    if samples:
        trails.append(_key_samples(impacts, samples))
    return in_order(trails)


def _key_samples(impacts: Array, samples: list[tuple[Array, Array, Array]]) -> Array:
    """Turn rows, times and triangles into keys. In bulk that is far quicker."""
    rows, times, corners = map(np.concatenate, zip(*samples, strict=True))
    is_there = np.isfinite(corners).all(axis=(1, 2))
    rows = rows[is_there]
    corners = corners[is_there]
    turns = multiply(to_quaternions(orient_to_triangles(corners)), invert(impacts["turn"][rows]))
    points = place_on_triangles(corners, impacts["weights"][rows])
    return keys(impacts["number"][rows], times[is_there], points, turns)
