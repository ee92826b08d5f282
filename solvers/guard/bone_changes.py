"""From the moves of a body's parts to the change that each bone needs, relative to its parent.

A move takes a part from where the artist has it to where the guard wants it. Matrices are
(F, 4, 4), one for each frame, and poses and moves are in the rig's own space.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..matrices import invert_matrices
from ..quaternions import blend, compose, decompose
from .figures import Rigid

_STRAIGHTEN = 0.8
"""How far the fingers straighten for a parry."""
_IDENTITY = np.eye(4)
_TOLERANCES = np.array([1e-5, 1e-5, 1e-5, 1e-3])
"""How far a matrix's three axes and its translation may be off, and still change nothing."""


class BoneTrack:
    """A bone's poses as the artist animated them, and after its move, if it has one."""

    def __init__(self, animated: Array, move: Array | None) -> None:
        self.animated = animated
        self.guarded = animated if move is None else move @ animated

    @cached_property
    def animated_inverse(self) -> Array:
        """Return the inverse of `animated`, which all of the bone's children need."""
        return invert_matrices(self.animated)

    @cached_property
    def guarded_inverse(self) -> Array:
        """Return the inverse of `guarded`."""
        return invert_matrices(self.guarded)


class BoneChange(NamedTuple):
    """Two ways to say what a guard does to a bone."""

    on_parent: Array
    """Its guarded pose, in the space of its guarded parent."""
    offset: Array
    """What to apply after its animated pose, in its own space, to get there."""


def move_to_matrices(move: Rigid, scale: float) -> Array:
    """Convert a move from figure space to the rig's, in which a person's metre is `scale` long."""
    return compose(move.origin * scale, move.turn, np.ones_like(move.origin))


def measure_change(bone: BoneTrack, parent: BoneTrack) -> BoneChange:
    """Return what takes a bone to its guarded pose, once its parent is at its own."""
    animated = parent.animated_inverse @ bone.animated
    guarded = parent.guarded_inverse @ bone.guarded
    return BoneChange(guarded, invert_matrices(animated) @ guarded)


def straighten_finger(
    bone: BoneTrack, parent: BoneTrack, rest_rotation: Array, openings: Array
) -> BoneChange:
    """Return what rotates a finger's bone toward its rest, by the (F,) `openings` from 0 to 1.

    `rest_rotation` is a (4,) quaternion in the space of the parent.
    """
    animated = parent.animated_inverse @ bone.animated
    is_opening = openings > 0
    locations, rotations, scales = decompose(animated[is_opening])
    rotations = blend(rotations, rest_rotation[None], openings[is_opening] * _STRAIGHTEN)
    guarded = animated.copy()
    guarded[is_opening] = compose(locations, rotations, scales)
    return BoneChange(guarded, invert_matrices(animated) @ guarded)


def mark_changed_frames(changes: Array) -> Array:
    """Return (F,) flags for the matrices that differ from the identity."""
    return (np.abs(changes - _IDENTITY) / _TOLERANCES).max(axis=(1, 2)) > 1
