"""A posture is what a guard asks of the trunk. It is a row of nine numbers, which blend linearly.

All three of its parts are changes to the artist's pose, so a row of zeros asks for nothing.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..quaternions import from_rotation_vectors, rotate_vectors
from .balance import Balance
from .figures import Figure, Rigid, bend_chain, make_identity
from .legs import lower_into_reach

POSTURE_SIZE = 9
BEND = slice(0, 3)
"""The bend of the spine, as a rotation vector in chest space."""
HIPS_SHIFT = slice(3, 6)
HIPS_TURN = slice(6, 9)
"""An offset and a rotation vector, both in figure space."""


class TrunkMoves(NamedTuple):
    """The moves, in figure space, with which a trunk takes N postures."""

    hips: Rigid
    spine: list[Rigid]
    """One for each joint, from the lowest up."""

    @property
    def chest(self) -> Rigid:
        """Return the move of the chest."""
        return self.spine[-1] if self.spine else self.hips


def take_postures(figure: Figure, balance: Balance, postures: Array) -> TrunkMoves:
    """Return the moves for (N, 9) `postures`, as far as the body's balance allows them.

    `figure` and `balance` have the same N rows.
    """
    postures = postures * balance.freedom[:, None]
    hips_move = make_identity(len(postures))
    if balance.footing.any():
        on_feet = postures * balance.footing[:, None]
        rotation = from_rotation_vectors(on_feet[:, HIPS_TURN])
        pivot = figure.hips.origin
        offset = pivot + on_feet[:, HIPS_SHIFT] - rotate_vectors(rotation, pivot)
        hips_move = lower_into_reach(figure.legs, Rigid(rotation, offset), balance.down)
    chest_rotation = (hips_move @ figure.chest).turn
    bends = rotate_vectors(chest_rotation, postures[:, BEND])
    return TrunkMoves(hips_move, bend_chain(hips_move, figure.spine, bends)[1:])


def measure_deepest_sink(figure: Figure) -> Array:
    """Return (N,) how far the hips may sink. A body that crouches already has less to give."""
    if not figure.legs:
        return np.zeros(len(figure.hips.origin))
    spans = [np.linalg.norm(leg.ankle - leg.hip, axis=1) for leg in figure.legs]
    leg_length = np.add(*figure.legs[0].bone_lengths)
    return np.maximum(np.max(spans, axis=0) - 0.58 * leg_length, 0)
