"""The table of one shield's damage events, built from its impacts and compared with another."""

from collections.abc import Sequence

import numpy as np

from ..checks import Array
from ..wear import DamageEvent

DAMAGE_COLUMN = DamageEvent._fields.index("damage")


def build_damage_rows(
    dtype: np.dtype, impacts: Array, shot_events: Array, shard_speeds: Array
) -> Array:
    """Return a row of `dtype` for each of (I,) impact rows of a sweep, with (I,) `shard_speeds`.

    `shot_events` has a row for each shot, whose columns are the first fields of a `DamageEvent`.
    """
    rows = np.zeros(len(impacts), dtype)
    columns = shot_events[impacts["shot"]].T
    for name, column in zip(DamageEvent._fields, columns, strict=False):
        rows[name] = column
    rows["frame"] = impacts["time"]
    rows["place"] = impacts["local"]
    rows["velocity"] = impacts["velocity"]
    rows["shard_speed"] = shard_speeds
    return rows


def are_stored_as(rows: Array, stored: Array) -> bool:
    """Return whether `stored` is what a mesh keeps of `rows`, which is 32 bits of each number."""
    if len(rows) != len(stored):
        return False
    columns = rows.dtype.names or ()
    return all((stored[name] == rows[name].astype(np.float32)).all() for name in columns)


def is_any_near(frames: Sequence[float], other_frames: Array, margin: float) -> bool:
    """Return whether any of `frames` is less than `margin` from one of (N,) `other_frames`."""
    gaps = np.abs(other_frames - np.array(frames)[:, None])
    return bool((gaps < margin).any())
