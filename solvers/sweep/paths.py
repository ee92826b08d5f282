"""Paths: where shots go, each as a run of flights in which one ends as the next starts.

A path's last flight lasts no time: the shot stays there. Paths are made from samples, which are
such flights too, by `join_flights`.
"""

import math
from collections.abc import Iterable

import numpy as np

from ..checks import Array
from ..quaternions import blend, multiply, rotate_vectors
from ..vectors import length, mark_run_starts
from .flights import FLIGHT, aim_flights, points_at, rotations_at, spin_flights
from .impacts import Swept
from .rules import VANISHING, Outcome


def _build_path_dtype() -> np.dtype:
    fields: list[tuple] = [("shot", np.int32)]
    for name in FLIGHT.names or ():
        # There can be millions of rows, and Blender keeps vectors in single precision anyway.
        shape = FLIGHT[name].shape
        fields.append((name, np.float32, shape) if shape else (name, FLIGHT[name]))
    return np.dtype(fields, align=True)


SHOT_FLIGHT = _build_path_dtype()
"""The fields of FLIGHT, and the number of the `shot` that flies it."""

Paths = Array
"""SHOT_FLIGHT rows, by shot and then by time."""

SHORTEST_GAP = 0.011
"""Blender merges keyframes that are closer than a hundredth of a frame."""

_LOCATION_TOLERANCE = 1e-4
_ROTATION_TOLERANCE = math.cos(math.radians(0.2) / 2)
"""The dot product of two quaternions that are 0.2 degrees apart."""
_FALL_SHARES = (np.arange(1, 17) / 16) ** 2
"""Where a falling ricochet is cut. It swings unevenly, and most of all early on."""


def build_samples(
    shots: Array,
    times: Array | float,
    points: Array,
    rotations: Array,
    accelerations: Array | float = 0,
) -> Array:
    """Return (N,) SHOT_FLIGHT rows that last no time, at (N, 3) `points` with (N, 4) `rotations`.

    `accelerations`, in units a frame squared, bend the flights that `join_flights` makes of them.
    """
    samples = np.zeros(len(shots), SHOT_FLIGHT)
    samples["shot"] = shots
    samples["start"] = times
    samples["end"] = times
    samples["point"] = points
    samples["turn"] = rotations
    samples["pull"] = accelerations
    return samples


def sort_flights(parts: Iterable[Array]) -> Array:
    """Return several arrays of SHOT_FLIGHT rows as one, by shot and then by time."""
    flights = np.concatenate([np.empty(0, SHOT_FLIGHT), *parts])
    return flights.take(np.lexsort((flights["start"], flights["shot"])))


def join_flights(flights: Array) -> Paths:
    """Lead each of the sorted `flights` to where its shot's next one starts, and return them.

    They are changed in place.
    """
    following = np.arange(len(flights)) + ~mark_last_flights(flights)
    aim_flights(flights, flights["start"][following], flights["point"][following])
    spin_flights(flights, flights["turn"][following])
    return flights


def mark_last_flights(paths: Paths) -> Array:
    """Return (N,) flags for the flights that end their shots' paths."""
    return np.roll(mark_run_starts(paths["shot"]), -1)


def split_by_shot(paths: Paths) -> dict[int, Paths]:
    """Return each shot's path, by the shot's number."""
    first_rows = np.flatnonzero(mark_run_starts(paths["shot"]))
    # The first shot starts at row 0, so the piece before it is empty.
    pieces = np.split(paths, first_rows)[1:]
    return dict(zip(paths["shot"][first_rows].tolist(), pieces, strict=True))


def slice_shots(paths: Paths, first: int, stop: int) -> Paths:
    """Return the paths of the shots from `first` up to `stop`, numbered from 0."""
    selected = paths[(paths["shot"] >= first) & (paths["shot"] < stop)]
    selected["shot"] -= first
    return selected


def simplify_paths(flights: Array) -> Paths:
    """Return paths through the starts of the sorted `flights`, in as few flights as will do."""
    while True:
        count = len(flights)
        # Every other one at a time, so that none goes on the word of one that also goes.
        for first in (1, 2):
            before = flights[first - 1 : -2 : 2]
            is_implied = _is_implied(before, flights[first:-1:2], flights[first + 1 :: 2])
            is_kept = np.ones(len(flights), bool)
            is_kept[first:-1:2] = ~is_implied
            flights = flights.compress(is_kept)
        if len(flights) >= 0.98 * count:
            return join_flights(flights)


def _is_implied(before: Array, middle: Array, after: Array) -> Array:
    """Return (N,) flags: whether one flight from `before` to `after` passes through `middle`."""
    ages = middle["start"] - before["start"]
    remaining = after["start"] - middle["start"]
    durations = ages + remaining
    shares = ages / np.where(durations > 0, durations, 1)
    on_chord = before["point"] + (after["point"] - before["point"]) * shares[:, None]
    points = on_chord - before["pull"] * (ages * remaining / 2)[:, None]
    rotations = blend(before["turn"], after["turn"], shares.clip(0, 1))
    # How far the rest of the arc would move, with the earlier acceleration in place of its own.
    bends = length((middle["pull"] - before["pull"]).T) * remaining**2 / 8
    return (
        (before["shot"] == after["shot"])
        & (length((points - middle["point"]).T) + bends <= _LOCATION_TOLERANCE)
        & (np.abs((rotations * middle["turn"]).sum(axis=1)) >= _ROTATION_TOLERANCE)
    )


def sample_for_keyframes(path: Paths) -> Array:
    """Return samples of one shot's path for linear keyframes. A fall gets one every half frame."""
    parts = [path]
    for row in np.flatnonzero(path["pull"][:-1].any(axis=1)):
        flight = path[row]
        times = np.arange(math.floor(2 * flight["start"]) + 1, 2 * flight["end"] - 0.1) / 2
        parts.append(_sample_flights(flight["shot"].repeat(len(times)), path[[row]], times))
    samples = sort_flights(parts)
    # Of two that are too near, the later stays.
    return samples[np.diff(samples["start"], append=np.inf) >= SHORTEST_GAP]


def _sample_flights(shots: Array, flights: Array, times: Array) -> Array:
    """Return a sample at each of the (N,) `times`, of (N,) `flights` or of a single one."""
    flights = np.broadcast_to(flights, times.shape)
    points = points_at(flights, times)
    return build_samples(shots, times, points, rotations_at(flights, times), flights["pull"])


def attach_to_trail(trail: Array, offsets: Array, rotations: Array) -> tuple[Array, Array]:
    """Return the (N, 3) locations and (N, 4) rotations of what is fixed to a struck spot.

    They are for the start of each of the spot's (N,) flights. `offsets` from the spot and
    `rotations` are as they were at the impact, in the world.
    """
    points = trail["point"] + rotate_vectors(trail["turn"], offsets)
    return points, multiply(trail["turn"], rotations)


def trace_paths(swept: Swept, end: float) -> Paths:
    """Return the paths of the shots that were blocked, from their first impacts until `end`."""
    log = swept.log
    log = log[np.isin(log["outcome"], [*VANISHING, Outcome.STOP, Outcome.BOUNCE])]
    log = log[np.lexsort((log["number"], log["shot"]))]
    vanished = log[np.isin(log["outcome"], VANISHING)]
    samples = [
        build_samples(
            vanished["shot"], vanished["time"], vanished["centre"], vanished["shot_turn"]
        ),
        *_sample_ricochets(log, end),
        _sample_stuck_shots(log[log["outcome"] == Outcome.STOP], swept.trails),
    ]
    return join_flights(sort_flights(samples))


def _sample_ricochets(log: Array, end: float) -> list[Array]:
    """Return samples of the flights after bounces. `log` has impacts by shot and then by time."""
    # A flight ends just short of its next impact, so that it rotates there and not before.
    ends = np.where(mark_last_flights(log), end, np.roll(log["time"], -1) - 2 * SHORTEST_GAP)
    is_bounce = log["outcome"] == Outcome.BOUNCE
    shots = log["shot"][is_bounce]
    flights = log["ricochet"][is_bounce]
    starts = flights["start"]
    samples = [build_samples(shots, starts, flights["point"], flights["turn"], flights["pull"])]
    durations = ends[is_bounce] - starts
    falls = flights["pull"].any(axis=1)
    for share in _FALL_SHARES if falls.any() else [1.0]:
        is_cut = (durations > 0) & (falls | (share == 1))
        times = starts[is_cut] + durations[is_cut] * share
        samples.append(_sample_flights(shots[is_cut], flights[is_cut], times))
    return samples


def _sample_stuck_shots(impacts: Array, trails: Paths) -> Array:
    """Return samples of the shots that stuck at `impacts`, as the struck spots carry them."""
    impacts = impacts[impacts["number"].argsort()]
    trails = trails.compress(np.isin(trails["shot"], impacts["number"]))
    rows = impacts["number"].searchsorted(trails["shot"])
    offsets = (impacts["centre"] - impacts["point"])[rows]
    points, rotations = attach_to_trail(trails, offsets, impacts["shot_turn"][rows])
    return build_samples(impacts["shot"][rows], trails["start"], points, rotations)
