"""Sharing a few lamps among many things that glow for a while."""

import numpy as np

from .checks import Array


def shared_out(starts: Array, ends: Array, most: int) -> list[tuple[Array, Array]]:
    """For each lamp: its rows in order of time, and when each has to give the lamp up.

    With none free, the row that has had its lamp longest loses it.
    """
    lamps: list[list[int]] = []
    for row in np.argsort(starts, kind="stable").tolist():
        free = [lamp for lamp in lamps if ends[lamp[-1]] <= starts[row]]
        if not free and len(lamps) < most:
            lamps.append([row])
        else:
            min(free or lamps, key=lambda lamp: starts[lamp[-1]]).append(row)
    return [
        (np.array(rows), np.minimum(ends[rows], np.append(starts[rows[1:]], np.inf)))
        for rows in lamps
    ]


def most_at_once(starts: Array, ends: Array) -> int:
    starts = np.sort(starts)
    return int(
        (np.arange(1, len(starts) + 1) - np.sort(ends).searchsorted(starts, "right")).max(initial=0)
    )
