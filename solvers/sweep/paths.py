"""Paths: where blocked shots go, as keys that are joined by arcs."""

import math
from collections.abc import Iterable

import numpy as np

from ..checks import Array
from ..quaternions import blend, multiply, rotate_vectors
from ..vectors import length, mark_run_starts
from .flights import points_at, turns_at
from .impacts import Swept
from .rules import Outcome

KEY = np.dtype(
    [
        ("shot", np.int32),
        ("time", float),
        ("point", np.float32, 3),
        ("turn", np.float32, 4),
        ("pull", np.float32, 3),
    ]
)
"""From a key to the next, a shot falls with `pull`, in units per frame squared."""


Paths = Array
"""KEY rows, by shot and then by time."""


SHORTEST_GAP = 0.011
"""Blender merges keys that are closer than a hundredth of a frame."""


_NEAR_ENOUGH = 1e-4


_ALIGNED = math.cos(math.radians(0.2) / 2)


def keys(
    shots: Array, time: Array | float, points: Array, turns: Array, pull: Array | float = 0
) -> Array:
    rows = np.empty(len(shots), KEY)
    rows["shot"] = shots
    rows["time"] = time
    rows["pull"] = pull
    rows["point"] = points
    rows["turn"] = turns
    return rows


def in_order(parts: Iterable[Array]) -> Paths:
    rows = np.concatenate([np.empty(0, KEY), *parts])
    return rows[np.lexsort((rows["time"], rows["shot"]))]


def by_shot(paths: Paths) -> list[Paths]:
    return np.split(paths, np.flatnonzero(mark_run_starts(paths["shot"])))[1:]


def thinned(paths: Paths) -> Paths:
    """Without the keys that their neighbours imply. Most flights come down to a few."""
    while True:
        count = len(paths)
        # Every other key at a time, so that no key goes on the word of one that also goes.
        for first in (1, 2):
            middle = np.arange(first, len(paths) - 1, 2)
            implied = _implied(paths[middle - 1], paths[middle], paths[middle + 1])
            paths = np.delete(paths, middle[implied])
        if len(paths) >= 0.98 * count:
            return paths


def _implied(before: Array, key: Array, after: Array) -> Array:
    point, turn = on_arcs(before, after, key["time"])
    bent = length((key["pull"] - before["pull"]).T) * (after["time"] - key["time"]) ** 2 / 8
    return (
        (before["shot"] == after["shot"])
        & (length((point - key["point"]).T) + bent <= _NEAR_ENOUGH)
        & (np.abs((turn * key["turn"]).sum(axis=1)) >= _ALIGNED)
    )


def keys_between(key: Array, after: Array, times: Array) -> Array:
    """Keys at `times`, on the arc from one key to the next."""
    before = np.repeat(key, len(times))
    after = np.repeat(after, len(times))
    return keys(before["shot"], times, *on_arcs(before, after, times), before["pull"])


def straightened(path: Paths) -> Paths:
    """For what runs straight between keys: a fall gets one every half frame."""
    rows = [path]
    for place in np.flatnonzero(path["pull"][:-1].any(axis=1)):
        key = path[place]
        after = path[place + 1]
        times = np.arange(math.floor(2 * key["time"]) + 1, 2 * after["time"] - 0.1) / 2
        rows.append(keys_between(key, after, times))
    path = in_order(rows)
    # Of two that are too near, the later stays.
    return path[np.diff(path["time"], append=np.inf) >= SHORTEST_GAP]


def on_arcs(
    before: Array, after: Array, times: Array | float, with_turns: bool = True
) -> tuple[Array, Array]:
    elapsed = times - before["time"]
    span = after["time"] - before["time"]
    share = elapsed / np.where(span > 0, span, 1)
    sag = before["pull"] * (elapsed * (elapsed - span) / 2)[:, None]
    points = before["point"] + (after["point"] - before["point"]) * share[:, None] + sag
    if not with_turns:
        return points, before["turn"]
    return points, blend(before["turn"], after["turn"], np.clip(share, 0, 1))


def carried(trail: Paths, offset: Array, turn: Array) -> tuple[Array, Array]:
    """Return the points and turns of a thing fixed to a spot, `offset` from it when struck."""
    points = trail["point"] + rotate_vectors(trail["turn"], offset)
    return points, multiply(trail["turn"], turn)


def trace_paths(swept: Swept, end: float) -> Paths:
    """Return the paths of the shots that were blocked, from their first impacts until `end`."""
    log = swept.log
    log = log[np.isin(log["outcome"], [Outcome.VANISH, Outcome.STOP, Outcome.BOUNCE])]
    log = log[np.lexsort((log["number"], log["shot"]))]
    vanished = log[log["outcome"] == Outcome.VANISH]
    rows = [keys(vanished["shot"], vanished["time"], vanished["centre"], vanished["shot_turn"])]

    # A flight ends just short of its next impact, so that it turns there and not before.
    is_last = np.roll(mark_run_starts(log["shot"]), -1)
    ends = np.where(is_last, end, np.roll(log["time"], -1) - 2 * SHORTEST_GAP)
    bounces = log["outcome"] == Outcome.BOUNCE
    shots = log["shot"][bounces]
    flights = log["ricochet"][bounces]
    rows.append(keys(shots, flights["start"], flights["point"], flights["turn"], flights["pull"]))
    durations = ends[bounces] - flights["start"]
    falls = flights["pull"].any(axis=1)
    # A falling shot turns unevenly, most of all early on, so its arc gets keys on the way.
    for share in (np.arange(1, 17) / 16) ** 2 if falls.any() else [1.0]:
        is_keyed = (durations > 0) & (falls | (share == 1))
        keyed = flights[is_keyed]
        times = keyed["start"] + durations[is_keyed] * share
        points = points_at(keyed, times)
        rows.append(keys(shots[is_keyed], times, points, turns_at(keyed, times), keyed["pull"]))

    stuck = log[log["outcome"] == Outcome.STOP]
    stuck = stuck[stuck["number"].argsort()]
    trails = swept.trails[np.isin(swept.trails["shot"], stuck["number"])]
    holders = stuck["number"].searchsorted(trails["shot"])
    offsets = (stuck["centre"] - stuck["point"])[holders]
    points, turns = carried(trails, offsets, stuck["shot_turn"][holders])
    rows.append(keys(stuck["shot"][holders], trails["time"], points, turns))
    return in_order(rows)
