"""Shares a few lamps or props among many things that each need one for a while."""

from collections.abc import Iterator

import numpy as np

from .checks import Array

KEY_GAP = 0.05
"""The frames for which a lamp is dark while it changes place."""
KEY_SHARES = np.array([0, 0.3, 0.6, 1])
"""When a lamp is keyed, as shares of the time for which it serves one thing."""


def share_pool(starts: Array, ends: Array, most: int) -> list[tuple[Array, Array]]:
    """Share at most `most` lamps among rows that each need one from their start to their end.

    `starts` and `ends` are (N,) frames. Return a pair for each lamp: its rows in order of time,
    and the frame on which each gives the lamp up. With no lamp free, the row that has had its
    lamp longest loses it.
    """
    rows_by_lamp: list[list[int]] = []
    for row in np.argsort(starts, kind="stable").tolist():
        free = [rows for rows in rows_by_lamp if ends[rows[-1]] <= starts[row]]
        if not free and len(rows_by_lamp) < most:
            rows_by_lamp.append([row])
        else:
            oldest = min(free or rows_by_lamp, key=lambda rows: starts[rows[-1]])
            oldest.append(row)

    schedules = []
    for rows in rows_by_lamp:
        next_starts = np.append(starts[rows[1:]], np.inf)
        schedules.append((np.array(rows), np.minimum(ends[rows], next_starts)))
    return schedules


def schedule_lamp_keys(starts: Array, ends: Array, most: int) -> Iterator[tuple[Array, Array]]:
    """Yield for each lamp the (R,) rows that it serves, and the (R, 4) frames of their keys.

    A row that would have its lamp too briefly to be seen gets none.
    """
    for rows, handovers in share_pool(starts, ends, most):
        durations = handovers - KEY_GAP - starts[rows]
        is_seen = durations > 3 * KEY_GAP
        if is_seen.any():
            seen_rows = rows[is_seen]
            yield seen_rows, starts[seen_rows, None] + np.outer(durations[is_seen], KEY_SHARES)


def count_most_at_once(starts: Array, ends: Array) -> int:
    """Return the greatest number of the (N,) intervals that overlap at any time."""
    starts = np.sort(starts)
    started = np.arange(1, len(starts) + 1)
    ended = np.sort(ends).searchsorted(starts, "right")
    return int((started - ended).max(initial=0))
