"""Telling which shots an earlier sweep still speaks for."""

from collections.abc import Generator, Iterable
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import length, mark_run_starts
from .boxes import BULGE, Moves, are_crossed
from .flights import points_at
from .impacts import Swept, find_followed_times
from .legs import cut_at_frames
from .rules import Outcome, Rules, ShotTable
from .targets import Targets

_SAME = 1e-5
"""A list of shots is stored in 32 bits, so a shot is not read back quite as it was made."""


class Change(NamedTuple):
    """Some moving targets, and the frames on which they are not posed as in the earlier sweep."""

    targets: Array
    frames: Array

    @property
    def strides(self) -> Array:
        """The frames from which the way to the next frame has changed, in rising order."""
        return np.union1d(self.frames - 1, self.frames).astype(int)


def describe_shots(shots: ShotTable, rules: Rules) -> Array:
    """Return a row of numbers for each shot, with all that its sweep depends on but the targets.

    The first two are the times between which it is followed.
    """
    deflections = np.zeros(len(shots.sizes))
    for shot, target in shots.deflect_targets.items():
        deflections[shot] = 1 + np.sin(target.points * (1, 2, 3)).sum()
    flights = [shots.flights[name] for name in ("start", "point", "velocity", "pull")]
    times = find_followed_times(shots, rules)
    return np.nan_to_num(np.column_stack([times, *flights, shots.sizes, shots.damage, deflections]))


def renumber(earlier: Swept, sources: Array, targets: Array) -> tuple[Swept, Array]:
    """Return an earlier sweep in today's numbers, and flags for the shots that it has whole.

    `sources` has the earlier number of each of today's shots, and `targets` today's number of each
    earlier target. Both have -1 for one that is missing.
    """
    is_known = sources >= 0
    shots = np.full(len(earlier.gone), -1)
    shots[sources[is_known]] = np.flatnonzero(is_known)
    log = earlier.log[shots[earlier.log["shot"]] >= 0]
    log["shot"] = shots[log["shot"]]
    log["target"] = targets[log["target"]]
    is_known[log["shot"][log["target"] < 0]] = False
    return Swept(log, np.append(earlier.gone, np.inf)[sources], earlier.trails), is_known


def find_untouched_job(
    scene: Targets,
    shots: ShotTable,
    earlier: Swept,
    described: tuple[Array, Array],
    changes: Iterable[Change],
) -> Generator[float, None, Array]:
    """Flag the shots that are as they were, and that no changed target met or could now meet.

    `described` has the shots' descriptions now and before. The `earlier` sweep is in today's
    numbers.
    """
    now, before = described
    is_kept = np.abs(now - before).max(axis=1) <= _SAME
    starts = now[:, 0]
    ends = np.minimum(now[:, 1], earlier.gone)
    has_flight = ~np.isnan(shots.flights["start"])
    for change in changes:
        # Only the scene knows where the artist's own shots are, so they may be anywhere.
        first = change.strides.searchsorted(np.floor(starts))
        last = change.strides.searchsorted(np.ceil(ends))
        is_kept &= has_flight | (first >= last)
        is_kept[_find_shots_on_changed(earlier, change)] = False

        numbers = np.flatnonzero(is_kept & has_flight)
        owners, frames, moves = _retrace_shots(shots, earlier.log, numbers, starts, ends)
        rows = np.flatnonzero(np.isin(frames, change.strides))
        surveyed, frame_rows = np.unique(frames[rows], return_inverse=True)
        for _ in scene.survey_job(surveyed, change.targets):
            yield 0.0
        boxes = scene.reach_on(surveyed, change.targets).boxes
        for column in range(len(change.targets)):
            is_near = are_crossed(boxes[:, :, frame_rows, column], moves.pick(rows))
            is_kept[owners[rows[is_near]]] = False
    return is_kept


def _find_shots_on_changed(earlier: Swept, change: Change) -> Array:
    """Return the shots that met a target where it has changed, or whose spot rides on it there."""
    log = earlier.log[np.isin(earlier.log["target"], change.targets)]
    trails = earlier.trails[np.isin(np.floor(earlier.trails["start"]), change.strides)]
    is_met = np.isin(np.floor(log["time"]), change.strides)
    return log["shot"][is_met | np.isin(log["number"], trails["shot"])]


def _retrace_shots(
    shots: ShotTable, log: Array, numbers: Array, starts: Array, ends: Array
) -> tuple[Array, Array, Moves]:
    """Return the way that some shots with flights took: a shot, a frame and a move for each piece.

    `starts` and `ends` have the times between which each of all the shots was followed.
    """
    log = log[np.isin(log["shot"], numbers)]
    bounces = log[log["outcome"] == Outcome.BOUNCE]
    stops = log[log["outcome"] == Outcome.STOP]
    ends = ends.copy()
    np.minimum.at(ends, stops["shot"], stops["time"])

    owners = np.concatenate([numbers, bounces["shot"]])
    launches = np.concatenate([starts[numbers], bounces["time"]])
    order = np.lexsort((launches, owners))
    owners = owners[order]
    launches = launches[order]
    flights = np.concatenate([shots.flights[numbers], bounces["ricochet"]])[order]
    is_last = np.roll(mark_run_starts(owners), -1)
    landings = np.where(is_last, ends[owners], np.roll(launches, -1))

    # A shot that no group follows has no finite times.
    flown = np.flatnonzero(launches < landings)
    picks, frames = cut_at_frames(launches[flown], landings[flown])
    rows = flown[picks]
    pieces = flights[rows]
    radii = np.fmax(shots.radii, shots.sizes)[owners[rows]] + BULGE * length(pieces["pull"].T)
    first_points = points_at(pieces, np.maximum(frames, launches[rows]))
    last_points = points_at(pieces, np.minimum(frames + 1, landings[rows]))
    return owners[rows], frames, Moves.whole(first_points, last_points, radii)
