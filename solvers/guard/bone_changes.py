"""The moves of a body's parts, as matrices.

A move takes a part from where the artist has it to where the guard wants it. Matrices are
(F, 4, 4), one for each frame, and moves are in the rig's own space.
"""

import numpy as np

from ..checks import Array
from ..quaternions import compose
from .figures import Rigid

_IDENTITY = np.eye(4)
_TOLERANCES = np.array([1e-5, 1e-5, 1e-5, 1e-3])
"""How far a matrix's three axes and its translation may be off, and still change nothing."""


def move_to_matrices(move: Rigid, scale: float) -> Array:
    """Convert a move from figure space to the rig's, in which a person's metre is `scale` long."""
    return compose(move.origin * scale, move.turn, np.ones_like(move.origin))


def mark_changed_frames(changes: Array) -> Array:
    """Return (F,) flags for the matrices that differ from the identity."""
    return (np.abs(changes - _IDENTITY) / _TOLERANCES).max(axis=(1, 2)) > 1
