"""Moving spheres, and finding the axis-aligned boxes that they pass through.

An array of boxes has the shape (2, 3, N): the low and the high corner of each, as columns.
A box of NaN stands for something that is not there, and nothing meets it.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..checks import Array
from ..vectors import split_into_batches

BULGE = 0.5
"""How far an arc of up to half a turn strays from its chord, as a share of the chord."""

_GROUP = 16
_PAIRS_AT_ONCE = 65_536
_FEW_PAIRS = 16_384
"""Up to this many pairs of a move and a box, testing them all is faster than grouping boxes."""


class Moves(NamedTuple):
    """Spheres that each move in a straight line over one step of time."""

    starts: Array
    ends: Array
    """(N, 3) their centres."""
    radii: Array
    spans: Array
    """(N, 2) the fractions of the step between which each exists."""

    @classmethod
    def whole(cls, starts: Array, ends: Array, radii: Array | float) -> Self:
        """Return spheres that exist all through the step."""
        spans = np.zeros((len(starts), 2))
        spans[:, 1] = 1
        return cls(starts, ends, np.zeros(len(starts)) + radii, spans)

    def pick(self, rows: Array | slice) -> "Moves":
        """Return the moves in these rows."""
        return Moves(self.starts[rows], self.ends[rows], self.radii[rows], self.spans[rows])

    def at(self, fractions: Array) -> Array:
        """Return the (N, 3) centres, each at its own fraction of the step."""
        return self.starts + (self.ends - self.starts) * fractions[:, None]


def transform_boxes(matrix: Array, boxes: Array) -> Array:
    """Return the boxes around `boxes` after they are taken through one 4x4 matrix."""
    stretch = np.abs(matrix[:3, :3])
    middles = matrix[:3, :3] @ (boxes[0] + boxes[1]) / 2 + matrix[:3, 3:]
    reach = stretch @ (boxes[1] - boxes[0]) / 2
    # Far more than the rounding of these sums, even where the boxes are float32.
    reach += 1e-6 * (stretch @ np.abs(boxes[1]) + reach)
    return np.array([middles - reach, middles + reach])


def transform_each_box(matrices: Array, bounds: Array) -> Array:
    """Return the boxes around (N, 2, 3) bounds, each taken through its own 4x4 matrix."""
    axes = matrices[:, :3, :3]
    middles = np.einsum("nij,nj->in", axes, bounds[:, 0] + bounds[:, 1]) / 2 + matrices[:, :3, 3].T
    reach = np.einsum("nij,nj->in", np.abs(axes), bounds[:, 1] - bounds[:, 0]) / 2
    reach += 1e-6 * (np.abs(middles) + reach)
    return np.array([middles - reach, middles + reach])


def sweep_boxes(before: Array, after: Array, bulge: float = 0.0) -> Array:
    """Return a box around each box's whole way, which may stray by `bulge` times its length."""
    boxes = np.array([np.fmin(before[0], after[0]), np.fmax(before[1], after[1])])
    if not bulge:
        return boxes
    return grow_boxes(boxes, bulge * np.fmax.reduce(np.abs(after - before), (0, 1)))


def grow_boxes(boxes: Array, margins: Array | float) -> Array:
    """Return the boxes with every side moved outward by its box's margin."""
    return np.array([boxes[0] - margins, boxes[1] + margins])


def measure_boxes(boxes: Array) -> Array:
    """Return the longest side of each box."""
    return (boxes[1] - boxes[0]).max(axis=0)


def are_crossed(boxes: Array, moves: Moves) -> Array:
    """Return whether each move meets the box in the same column."""
    steps = (moves.ends - moves.starts).T
    slowness = 1 / np.copysign(np.maximum(np.abs(steps), 1e-150), steps)
    # The hair keeps a move that lies in a box's side from dividing zero by nearly zero.
    low, high = grow_boxes(boxes - moves.starts.T, moves.radii + 1e-100) * slowness
    entries = np.minimum(low, high).max(axis=0, initial=0)
    exits = np.maximum(low, high).min(axis=0, initial=1)
    return entries <= exits + 1e-9


class Boxes:
    """Boxes to search. They are searched in groups, so list neighbours together."""

    def __init__(self, corners: Array) -> None:
        self.corners = corners

    def find_met_boxes(self, moves: Moves) -> Iterator[tuple[Array, Array]]:
        """Yield batches of the rows of moves, and the numbers of the boxes that they meet."""
        count = self.corners.shape[2]
        if count <= _GROUP or len(moves.radii) * count <= _FEW_PAIRS:
            yield self._keep_crossed(moves, *self._find_overlaps(moves))
            return
        for rows, groups in self._groups.find_met_boxes(moves):
            for batch in split_into_batches(len(rows), _PAIRS_AT_ONCE // _GROUP):
                boxes = (groups[batch, None] * _GROUP + np.arange(_GROUP)).ravel()
                exists = boxes < count
                yield self._keep_crossed(moves, rows[batch].repeat(_GROUP)[exists], boxes[exists])

    def find_pairs(self, moves: Moves) -> tuple[Array, Array]:
        """Return all of `met_by` at once."""
        none = np.empty(0, np.intp)
        rows, boxes = zip((none, none), *self.find_met_boxes(moves), strict=True)
        return np.concatenate(rows), np.concatenate(boxes)

    @cached_property
    def _groups(self) -> "Boxes":
        low, high = self.corners
        firsts = np.arange(0, low.shape[1], _GROUP)
        return Boxes(
            np.array([np.fmin.reduceat(low, firsts, 1), np.fmax.reduceat(high, firsts, 1)])
        )

    def _find_overlaps(self, moves: Moves) -> tuple[Array, Array]:
        low, high = self.corners
        starts = moves.starts.T
        ends = moves.ends.T
        within = (np.maximum(starts, ends) + moves.radii)[..., None] >= low[:, None]
        within &= (np.minimum(starts, ends) - moves.radii)[..., None] <= high[:, None]
        return np.divmod(np.flatnonzero(within[0] & within[1] & within[2]), max(low.shape[1], 1))

    def _keep_crossed(self, moves: Moves, rows: Array, boxes: Array) -> tuple[Array, Array]:
        if not len(rows):
            return rows, boxes
        crossed = are_crossed(self.corners.take(boxes, axis=2), moves.pick(rows))
        return rows[crossed], boxes[crossed]
