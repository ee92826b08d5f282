"""A shield's wear as a table that nodes can read, and the hits that its cracks start from."""

from collections.abc import Sequence

import numpy as np

from ..checks import Array
from ..vectors import length
from ..wear import Charge

SPAN = np.dtype(
    [(name, float) for name in ("since", "level", "gain", "wait", "back", "healed", "until")]
)
"""A shield's charge from one damage event, on frame `since`, `until` the frame of the next.

It starts at `level`, and after `wait` frames rises by `gain` a frame. On frame `back` it is full,
and on frame `healed` the cracks of this event are gone.
"""
_NEVER = 1e9


def build_spans(states: Sequence[tuple[Charge, int]], event_count: int) -> Array:
    """Return a SPAN row for each damage event, and a last one for a break on a set frame.

    `states` are those of `replay_damage`. The span of an event that changed nothing never begins.
    """
    spans = np.full(event_count + 1, _NEVER, SPAN)
    healed = until = _NEVER
    # Backwards, as cracks last until the next break or the next full charge.
    for charge, row in reversed(states):
        back = min(charge.full_again, _NEVER)
        if not charge.level:
            healed = charge.since
        elif back < until:
            healed = back
        spans[row] = (charge.since, charge.level, charge.rate, charge.delay, back, healed, until)
        until = charge.since
    return spans


def find_open_cracks(spans: Array, frame: float) -> Array:
    """Return a mask of the SPAN rows whose cracks show just before `frame`."""
    return (spans["since"] < frame) & (spans["healed"] >= frame)


def find_nearest_centres(points: Array, centres: Array) -> Array:
    """Return for each of (N, 3) `points` the nearest of (C, 3) `centres`."""
    distances = length((points - centres[:, None]).T)
    return centres[distances.argmin(axis=1)]
