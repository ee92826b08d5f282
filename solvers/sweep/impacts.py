"""Moving spheres, the boxes that they may meet, and their impacts as arrays."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..checks import Array
from ..vectors import batches, run_starts

_GROUP = 16
_PAIRS_AT_ONCE = 65_536
_FEW_PAIRS = 16_384
"""Up to this many pairs of a move and a box, testing them all is faster than grouping boxes."""

IMPACT = np.dtype(
    [
        # A solver fills these: which move, how far through its step, and the spot that it met.
        ("move", np.intp),
        ("fraction", float),
        ("vertices", np.intp, 3),
        ("weights", float, 3),
        ("normal", float, 3),
        # The search fills the rest.
        ("number", np.intp),
        ("shot", np.intp),
        ("part", np.intp),
        ("group", np.intp),
        ("time", float),
        ("point", float, 3),
        ("local", float, 3),
        ("local_normal", float, 3),
        ("turn", float, 4),
        ("velocity", float, 3),
        ("target_velocity", float, 3),
        ("size", float),
    ]
)
"""A shot meets a part of a target.

The spot is `point` in the world and `local` in the target's space, on a triangle that is turned by
`turn`. The normal points from there to the shot. Velocities are in units a frame.
"""


class Moves(NamedTuple):
    """Spheres over one step."""

    starts: Array
    ends: Array
    """(P, 3) their centres."""
    radii: Array
    spans: Array
    """(P, 2) the fractions of the step between which each exists."""

    @classmethod
    def whole(cls, starts: Array, ends: Array, radii: Array | float) -> Self:
        """For spheres that exist all through the step."""
        return cls(
            starts, ends, np.zeros(len(starts)) + radii, np.tile([0.0, 1.0], (len(starts), 1))
        )

    def pick(self, rows: Array) -> "Moves":
        return Moves(*(column[rows] for column in self))

    def joined(self, other: "Moves") -> "Moves":
        return Moves(*map(np.concatenate, zip(self, other, strict=True)))

    def at(self, fractions: Array) -> Array:
        return self.starts + (self.ends - self.starts) * fractions[:, None]


def earliest(impacts: Array, among: str = "move") -> Array:
    """The first in the step for each move, or for each shot."""
    impacts = impacts[np.lexsort((impacts["fraction"], impacts[among]))]
    return impacts[run_starts(impacts[among])]


# Boxes are (2, 3, N): their low and high corners.


def placed(matrix: Array, boxes: Array) -> Array:
    """The boxes around `boxes` taken through a 4x4 matrix."""
    middles = matrix[:3, :3] @ (boxes[0] + boxes[1]) / 2 + matrix[:3, 3:]
    reach = np.abs(matrix[:3, :3]) @ (boxes[1] - boxes[0]) / 2
    # Far more than the rounding of these sums, even where the boxes are float32.
    reach += 1e-6 * (np.abs(matrix[:3, :3]) @ np.abs(boxes[1]) + reach)
    return np.array([middles - reach, middles + reach])


def swept(before: Array, after: Array, bulge: float = 0.0) -> Array:
    """Around each box's whole way, which may stray from a line by `bulge` times its length."""
    boxes = np.array([np.fmin(before[0], after[0]), np.fmax(before[1], after[1])])
    return grown(boxes, bulge * np.fmax.reduce(np.abs(after - before), (0, 1))) if bulge else boxes


def grown(boxes: Array, margin: Array | float) -> Array:
    return np.array([boxes[0] - margin, boxes[1] + margin])


class Boxes:
    """They are searched in groups, which is quickest when neighbours are listed together."""

    def __init__(self, corners: Array) -> None:
        self.corners = corners

    def met_by(self, moves: Moves) -> Iterator[tuple[Array, Array]]:
        """Batches of (move, box) that meet."""
        count = self.corners.shape[2]
        if count <= _GROUP or len(moves.radii) * count <= _FEW_PAIRS:
            yield self._crossed(moves, *self._overlapping(moves))
            return
        for move, group in self._groups.met_by(moves):
            for part in batches(len(move), _PAIRS_AT_ONCE // _GROUP):
                box = (group[part, None] * _GROUP + np.arange(_GROUP)).ravel()
                yield self._crossed(moves, move[part].repeat(_GROUP)[box < count], box[box < count])

    @cached_property
    def _groups(self) -> "Boxes":
        low, high = self.corners
        firsts = np.arange(0, low.shape[1], _GROUP)
        return Boxes(
            np.array([np.fmin.reduceat(low, firsts, 1), np.fmax.reduceat(high, firsts, 1)])
        )

    def _overlapping(self, moves: Moves) -> tuple[Array, Array]:
        low, high = self.corners
        starts = moves.starts.T
        ends = moves.ends.T
        within = (np.maximum(starts, ends) + moves.radii)[..., None] >= low[:, None]
        within &= (np.minimum(starts, ends) - moves.radii)[..., None] <= high[:, None]
        return np.divmod(np.flatnonzero(within[0] & within[1] & within[2]), low.shape[1])

    def _crossed(self, moves: Moves, move: Array, box: Array) -> tuple[Array, Array]:
        if not len(move):
            return move, box
        sides = self.corners.take(box, axis=2) - moves.starts.T.take(move, axis=1)
        steps = (moves.ends - moves.starts).T
        slowness = 1 / np.copysign(np.maximum(np.abs(steps), 1e-150), steps)
        # The hair keeps a move that lies in a box's side from dividing zero by nearly zero.
        one, other = grown(sides, moves.radii.take(move) + 1e-100) * slowness.take(move, axis=1)
        entry = np.minimum(one, other).max(axis=0, initial=0)
        meet = entry <= np.maximum(one, other).min(axis=0, initial=1) + 1e-9
        return move[meet], box[meet]
