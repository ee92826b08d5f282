"""Decide which frames belong to which block, and on which a guard plays again what it played.

`times` are those of N blocks, and `second` is the frame rate.
"""

import numpy as np

from ..checks import Array
from ..vectors import find_runs

# In seconds.
_BLOCK_REACH = 1.0
"""A block moves the body for this long before and after it."""
_HANDOVER = 0.35
"""How long one motion takes to give way to another, if it has the time."""


def spread_flags(flags: Array, distance: float) -> Array:
    """Return the (F,) `flags`, with all frames within `distance` of a set one set too."""
    reach = round(distance)
    return np.convolve(flags, np.ones(2 * reach + 1))[reach : reach + len(flags)] > 0


def keep_runs_touching(flags: Array, others: Array) -> Array:
    """Return the (F,) `flags`, less each run of them that has none of the `others` in it."""
    kept = flags.copy()
    for start, stop in find_runs(flags):
        kept[start:stop] = others[start:stop].any()
    return kept


def mark_times(frame_count: int, times: Array) -> Array:
    """Return (F,) flags for the whole frames on both sides of each of some times."""
    rows = np.concatenate([np.floor(times), np.ceil(times)]).astype(int)
    return np.isin(np.arange(frame_count), rows)


def assign_polish(is_polished: Array, times: Array, second: float) -> Array:
    """Return for each of F frames the block whose polish it is, or -1.

    A stretch of polish is shared among the blocks within it. With none, it is the nearest one's.
    """
    owners = np.full(len(is_polished), -1)
    for start, stop in find_runs(is_polished) if len(times) else ():
        gaps = np.maximum(np.maximum(start - 0.5 - times, times - (stop - 0.5)), 0)
        if gaps.min() <= _BLOCK_REACH * second:
            blocks = np.flatnonzero(gaps == gaps.min())
            owners[start:stop] = blocks[_find_nearest(np.arange(start, stop), times[blocks])]
    return owners


def weigh_replay(is_held: Array, changed_times: Array, is_renewed: Array, second: float) -> Array:
    """Return for each of F frames how far the earlier motion is played, from 0 to 1.

    That is fully on the held frames, and around them too, as the plan there now rests on polished
    poses. The new plan has its say only near the blocks that have changed, at `changed_times`,
    and near the frames that have a new performance.
    """
    is_changed = (mark_times(len(is_held), changed_times) | is_renewed) & ~is_held
    is_near = spread_flags(is_held, 2 * _BLOCK_REACH * second)
    is_replayed = is_held | (is_near & ~spread_flags(is_changed, _BLOCK_REACH * second))
    is_planned = is_changed | ~spread_flags(is_replayed, _HANDOVER * second)
    return _ease_between(is_replayed, is_planned)


def weigh_blocks(is_away: Array, times: Array, is_chosen: Array, second: float) -> Array:
    """Return for each of F frames the share of the guard's motion that the chosen blocks have.

    Where the guard goes straight on from a chosen block to another, the share eases to 0.
    """
    shares = np.zeros(len(is_away))
    for start, stop in find_runs(is_away):
        frames = np.arange(start, stop)
        blocks = np.flatnonzero((times > start - 1) & (times < stop))
        if not len(blocks):
            blocks = np.arange(len(times))
        is_ours = is_chosen[blocks[_find_nearest(frames, times[blocks])]]
        is_at_block = mark_times(len(frames), times[blocks] - start)
        margin = _HANDOVER * second / 2
        is_full = is_ours & (is_at_block | ~spread_flags(~is_ours, margin))
        is_none = ~is_ours & (is_at_block | ~spread_flags(is_ours, margin))
        shares[start:stop] = _ease_between(is_full, is_none)
    return shares


def _find_nearest(frames: Array, times: Array) -> Array:
    """Return for each frame the index of the nearest of some times."""
    return np.abs(frames[:, None] - times).argmin(axis=1)


def _ease_between(is_one: Array, is_zero: Array) -> Array:
    """Return (F,) values that are 1 and 0 on the flagged frames, and ease from one to the other."""
    pinned = np.flatnonzero(is_one | is_zero)
    if not len(pinned):
        return np.zeros(len(is_one))
    values = np.interp(np.arange(len(is_one)), pinned, is_one[pinned].astype(float))
    return values * values * (3 - 2 * values)
