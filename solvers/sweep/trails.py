"""Following a struck spot after its impact, for a shot that sticks in it or a flare on it.

A trail is the path of such a spot. Its `shot` is the impact's number, and its rotations say how far
the spot has rotated since the impact.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import orient_to_triangles, to_quaternions
from ..quaternions import IDENTITY, invert, multiply
from .contacts import place_on_triangles
from .paths import (
    SHORTEST_GAP,
    Paths,
    attach_to_trail,
    build_samples,
    join_flights,
    sort_flights,
    split_by_shot,
)
from .rules import MOST_FLARES, Outcome, Rules, ShotTable
from .targets import Targets, group_rows

_SIGHTINGS_AT_ONCE = 64


class _Sighting(NamedTuple):
    """Where the struck triangles of N impacts are."""

    rows: Array
    """(N,) the impacts' indices."""
    times: Array
    corners: Array
    """(N, 3, 3) in the world."""


def follow_spots_job(
    scene: Targets, impacts: Array, shots: ShotTable, rules: Rules, last_shown: int
) -> Generator[float, None, Paths]:
    """Return the trails of the (N,) `impacts` that need one, up to the frame `last_shown`.

    A stuck shot's spot is followed in substeps, and a flare's on whole frames. On a target that
    is still or gone, a spot stays put.
    """
    is_stuck = impacts["outcome"] == Outcome.STOP
    durations = (impacts["covers"] * rules.trail).max(axis=1)
    has_flare = (durations > 0) & (impacts["outcome"] < Outcome.THROUGH)
    has_flare &= has_flare.cumsum() <= MOST_FLARES
    ends = np.where(is_stuck, shots.lives[impacts["shot"], 1] + 1, impacts["time"] + durations)
    has_trail = is_stuck | has_flare
    samples = [_sample_at_impacts(impacts[has_trail])]

    is_followed = has_trail & scene.is_moving[impacts["target"]]
    if is_followed.any():
        ends = np.minimum(ends[is_followed], last_shown)
        samples += yield from _sample_spots_job(scene, impacts[is_followed], ends, rules.substeps)
    return join_flights(sort_flights(samples))


def find_times_lost(
    scene: Targets, impacts: Array, trails: Paths, rules: Rules, ends: Array
) -> Array:
    """Return when each of (N,) `impacts` loses the target that its shot is stuck in, or infinity.

    That is where its trail first breaks off before its (N,) `ends`, as on a door that keys hide.
    """
    times = np.full(len(impacts), np.inf)
    is_riding = (impacts["outcome"] == Outcome.STOP) & scene.is_moving[impacts["target"]]
    step = 1 / rules.substeps
    trails_by_number = split_by_shot(trails)
    for row in np.flatnonzero(is_riding & rules.is_lively[impacts["group"]]):
        seen = trails_by_number[int(impacts["number"][row])]["start"]
        # A trail may start up to a step and a little after its impact.
        is_last = np.diff(seen, append=ends[row] + step) > step + 3 * SHORTEST_GAP
        if is_last.any():
            times[row] = seen[is_last.argmax()] + step
    return times


def _sample_at_impacts(impacts: Array) -> Array:
    return build_samples(impacts["number"], impacts["time"], impacts["point"], IDENTITY)


def _sample_spots_job(
    scene: Targets, impacts: Array, ends: Array, substeps: int
) -> Generator[float, None, list[Array]]:
    """Return samples of the spots of (N,) `impacts`, from just after each until its (N,) `ends`."""
    is_stuck = impacts["outcome"] == Outcome.STOP
    starts = impacts["time"] + 2 * SHORTEST_GAP
    # One number for a target and its instance.
    parts = impacts["target"].astype(np.int64) << 32 | impacts["instance"]
    spots = impacts[["vertices", "local"]]
    samples = []
    sightings: list[_Sighting] = []
    for step in range(math.floor(starts.min()) * substeps, int(ends.max() * substeps) + 1):
        frame, substep = divmod(step, substeps)
        time = frame + substep / substeps
        due = np.flatnonzero((starts < time) & (time <= ends) & (is_stuck | (substep == 0)))
        if not len(due):
            continue
        for part, rows in group_rows(parts[due], due):
            target, instance = divmod(part, 1 << 32)
            obstacle = scene.parts_at(target, time).get(instance)
            if obstacle:
                corners = obstacle.place_spots(spots[rows])
                sightings.append(_Sighting(rows, np.full(len(rows), time), corners))
        if len(sightings) >= _SIGHTINGS_AT_ONCE:
            samples.append(_convert_sightings(impacts, sightings))
            sightings = []
            yield 1.0
    if sightings:
        samples.append(_convert_sightings(impacts, sightings))
    return samples


def _convert_sightings(impacts: Array, sightings: list[_Sighting]) -> Array:
    """Return a sample for each triangle that was there. In bulk that is far quicker."""
    rows = np.concatenate([sighting.rows for sighting in sightings])
    times = np.concatenate([sighting.times for sighting in sightings])
    corners = np.concatenate([sighting.corners for sighting in sightings])
    is_there = np.isfinite(corners).all(axis=(1, 2))
    rows = rows[is_there]
    corners = corners[is_there]
    triangle_rotations = to_quaternions(orient_to_triangles(corners))
    rotations = multiply(triangle_rotations, invert(impacts["turn"][rows]))
    points = place_on_triangles(corners, impacts["weights"][rows])
    return build_samples(impacts["number"][rows], times[is_there], points, rotations)


def sample_flare(
    impact: Array, trail: Paths | None, duration: float, offset: Array, rotation: Array
) -> Array:
    """Return samples of a flare that rides on its spot's `trail` for `duration` frames.

    `impact` is a (1,) impact row. `offset` from the spot, (1, 3), and `rotation`, (1, 4), are the
    flare's at the impact.
    """
    samples = _sample_at_impacts(impact)
    if trail is not None:
        ages = trail["start"] - impact["time"]
        samples = np.append(samples, trail[(ages > SHORTEST_GAP) & (ages <= duration)])
    points, rotations = attach_to_trail(samples, offset, rotation)
    return build_samples(samples["shot"], samples["start"], points, rotations)


def has_motion(locations: Array, rotations: Array) -> bool:
    """Return whether (N, 3) locations or (N, 4) continuous rotations vary beyond rounding."""
    moves = np.ptp(locations, axis=0).max() > 1e-6 * (1 + np.abs(locations).max())
    return bool(moves or np.ptp(rotations, axis=0).max() > 1e-5)
