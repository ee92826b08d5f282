"""Orders points along a Hilbert curve, so that neighbours in the order are neighbours in space.

A Morton curve is simpler, but its jumps make a ray test 1.6 times as many boxes.
"""

from functools import cache

import numpy as np

from ..checks import Array
from ..vectors import batches

_AXIS_BITS = 12
_CELLS = 1 << _AXIS_BITS
_STEP_BITS = 12
"""Bits of a cell's interleaved coordinates that one table look-up converts: four octree levels."""
_STEP_MASK = (1 << _STEP_BITS) - 1


def order_of(points: Array) -> Array:
    """Like `curve_order`, for columns of any size and place."""
    points = np.nan_to_num(points.astype(float), posinf=0, neginf=0)
    points -= points.mean(axis=1, keepdims=True)
    return curve_order(points / max(np.abs(points).max(), 1e-30))


def curve_order(points: Array) -> Array:
    """The order of `points`, which are columns within [-1, 1], along the curve."""
    spread, steps = _tables()
    high, low = keys = np.empty((2, points.shape[1]), np.uint16)
    for part in batches(points.shape[1], 16384):
        with np.errstate(invalid="ignore"):
            cells = ((points[:, part] + 1) * (_CELLS // 2)).astype(np.int32)
        x, y, z = spread.take(cells, mode="clip")
        interleaved = x | (y << 1) | (z << 2)
        place = step = 0
        for shift in (2 * _STEP_BITS, _STEP_BITS, 0):
            state = step & ~_STEP_MASK
            cell_bits = (interleaved >> shift) & _STEP_MASK
            step = steps.take(state | cell_bits)
            place = (place << _STEP_BITS) | (step & _STEP_MASK)
        # The top 32 of the place's 36 bits, in two halves.
        keys[:, part] = place >> 20, place >> 4
    # NumPy sorts 16-bit keys by radix: two such passes are five times faster than one argsort.
    order = low.argsort(kind="stable")
    return order.take(high.take(order).argsort(kind="stable"))


@cache
def _tables() -> tuple[Array, Array]:
    """A cell number's bits spread three apart; and (state, cell bits) -> (state, curve bits).

    The state is how the curve lies in a cube: the corner it enters by and the axis it leaves
    along, as in Hamilton's "Compact Hilbert Indices".
    """
    # Spread bits go beyond the 32 of NumPy 1's default integer on Windows.
    bits = np.arange(_AXIS_BITS, dtype=np.int64)
    digits = (np.arange(_CELLS)[:, None] >> bits) & 1
    spread = (digits << (3 * bits)).sum(axis=1)

    place_of_octant = np.array([0, 1, 3, 2, 7, 6, 4, 5])
    entry_of_place = np.array([0, 0, 0, 3, 3, 6, 6, 5])
    turn_of_place = np.array([0, 1, 1, 2, 2, 1, 1, 0])
    entry, axis, cell = np.ogrid[:8, :3, : 1 << _STEP_BITS]
    places = 0
    for shift in range(_STEP_BITS - 3, -1, -3):
        octant = (cell >> shift) & 0b111
        place = place_of_octant[_roll(octant ^ entry, 2 - axis)]
        entry = entry ^ _roll(entry_of_place[place], axis + 1)
        axis = (axis + turn_of_place[place] + 1) % 3
        places = (places << 3) | place
    state = entry * 3 + axis
    steps = (state << _STEP_BITS) | places
    return spread, steps.astype(np.int64)


def _roll(three_bits: Array, left: Array) -> Array:
    """The bits moved to the left, with those that fall off coming back on the right."""
    return ((three_bits << left) | (three_bits >> (3 - left))) & 0b111
