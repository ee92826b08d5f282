"""Order points along a Hilbert curve, so that neighbours in the order are neighbours in space.

A Morton curve is simpler, but its jumps make a ray test 1.6 times as many boxes.
"""

from functools import cache

import numpy as np

from ..checks import Array
from ..vectors import split_into_batches

_AXIS_BITS = 12
_CELLS = 1 << _AXIS_BITS
"""The number of grid cells along each axis."""
_STEP_BITS = 12
"""Bits of a cell's interleaved coordinates that one table look-up converts: four octree levels."""
_STEP_MASK = (1 << _STEP_BITS) - 1


def sort_spatially(points: Array) -> Array:
    """Return the indices that sort (3, N) `points` along the curve, wherever the points lie."""
    points = np.nan_to_num(points.astype(float), posinf=0, neginf=0)
    points -= points.mean(axis=1, keepdims=True)
    return sort_along_curve(points / max(np.abs(points).max(), 1e-30))


def sort_along_curve(points: Array) -> Array:
    """Return the indices that sort (3, N) `points`, which lie within [-1, 1], along the curve."""
    spread_bits, steps = _build_tables()
    keys = np.empty((2, points.shape[1]), np.uint16)
    for batch in split_into_batches(points.shape[1], 16384):
        with np.errstate(invalid="ignore"):
            cells = ((points[:, batch] + 1) * (_CELLS // 2)).astype(np.int32)
        x, y, z = spread_bits.take(cells, mode="clip")
        interleaved = x | (y << 1) | (z << 2)
        # The rank is how far along the curve a cell lies. Each step finds 12 more of its bits.
        rank = 0
        step = 0
        for shift in (2 * _STEP_BITS, _STEP_BITS, 0):
            state = step & ~_STEP_MASK
            cell_bits = (interleaved >> shift) & _STEP_MASK
            step = steps.take(state | cell_bits)
            rank = (rank << _STEP_BITS) | (step & _STEP_MASK)
        # The top 32 of the rank's 36 bits, in two halves.
        keys[:, batch] = rank >> 20, rank >> 4
    # NumPy sorts 16-bit keys by radix: two such passes are five times faster than one argsort.
    high_keys, low_keys = keys
    order = low_keys.argsort(kind="stable")
    return order.take(high_keys.take(order).argsort(kind="stable"))


@cache
def _build_tables() -> tuple[Array, Array]:
    """Return two look-up tables.

    The first spreads a cell number's bits three apart. The second maps (state, cell bits) to
    (next state, rank bits). The state is how the curve lies in a cube: the corner that it enters by
    and the axis that it leaves along, as in Hamilton's "Compact Hilbert Indices".
    """
    # Spread bits go beyond the 32 of NumPy 1's default integer on Windows.
    bits = np.arange(_AXIS_BITS, dtype=np.int64)
    digits = (np.arange(_CELLS)[:, None] >> bits) & 1
    spread_bits = (digits << (3 * bits)).sum(axis=1)

    rank_by_octant = np.array([0, 1, 3, 2, 7, 6, 4, 5])
    entry_by_rank = np.array([0, 0, 0, 3, 3, 6, 6, 5])
    axis_change_by_rank = np.array([0, 1, 1, 2, 2, 1, 1, 0])
    entry, axis, cell = np.ogrid[:8, :3, : 1 << _STEP_BITS]
    rank_bits = 0
    for shift in range(_STEP_BITS - 3, -1, -3):
        octant = (cell >> shift) & 0b111
        rank = rank_by_octant[_rotate_bits(octant ^ entry, 2 - axis)]
        entry = entry ^ _rotate_bits(entry_by_rank[rank], axis + 1)
        axis = (axis + axis_change_by_rank[rank] + 1) % 3
        rank_bits = (rank_bits << 3) | rank
    state = entry * 3 + axis
    steps = (state << _STEP_BITS) | rank_bits
    return spread_bits, steps.astype(np.int64)


def _rotate_bits(three_bits: Array, left: Array) -> Array:
    """Return the bits moved to the left, with those that fall off coming back on the right."""
    return ((three_bits << left) | (three_bits >> (3 - left))) & 0b111
