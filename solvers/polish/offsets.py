"""Work out and combine the offsets that a guard gives a control.

An offset is added to a bone's own channels one by one, as the NLA's Combine does: its translation
to the location, its rotation after the rotation, and its scale times the scale. So it means the
same in a constraint and in baked keys. Matrices are (F, 4, 4), and a local pose is from the rest.
"""

import numpy as np

from ..checks import Array
from ..matrices import invert_matrices
from ..quaternions import blend, compose, decompose, from_axis_angle, invert, multiply
from ..vectors import transform_each
from .tracks import tile_identity

_ALONG_BONE = np.array([[0.0, 1, 0]])
_STRAIGHTEN = 0.8
"""How far the fingers straighten for a block."""


def measure_offsets(before: Array, after: Array, with_scale: bool = False) -> Array:
    """Return the offsets that come nearest to taking one local pose to another."""
    locations, rotations, scales = decompose(before)
    new_locations, new_rotations, new_scales = decompose(after)
    ratios = np.ones_like(scales)
    if with_scale:
        np.divide(new_scales, scales, out=ratios, where=np.abs(scales) > 1e-9)
    return compose(new_locations - locations, multiply(invert(rotations), new_rotations), ratios)


def measure_twist(before: Array, after: Array) -> Array:
    """Return the offsets that only turn a bone about its length, from one local pose to another."""
    half_angles = []
    for poses in (before, after):
        _, rotations, _ = decompose(poses)
        half_angles.append(np.arctan2(rotations[:, 2], rotations[:, 0]))
    return _to_matrices(from_axis_angle(_ALONG_BONE, 2 * (half_angles[1] - half_angles[0])))


def straighten_finger(on_parent: Array, rest_rotation: Array, openings: Array) -> Array:
    """Return the offsets that turn a finger's bone toward its rest, by (F,) `openings` from 0 to 1.

    Its poses and the (4,) quaternion `rest_rotation` are in the space of its parent.
    """
    offsets = tile_identity(len(openings))
    is_opening = openings > 0
    _, rotations, _ = decompose(on_parent[is_opening])
    opened = blend(rotations, rest_rotation[None], openings[is_opening] * _STRAIGHTEN)
    offsets[is_opening] = _to_matrices(multiply(invert(rotations), opened))
    return offsets


def apply_offsets(poses: Array, offsets: Array) -> Array:
    """Return local poses, or other offsets, with the offsets added."""
    locations, rotations, scales = decompose(poses)
    shifts, turns, ratios = decompose(offsets)
    return compose(locations + shifts, multiply(rotations, turns), scales * ratios)


def invert_offsets(offsets: Array) -> Array:
    """Return the offsets that undo some others, which do not scale."""
    inverses = invert_matrices(offsets)
    inverses[:, :3, 3] = -offsets[:, :3, 3]
    return inverses


def is_rigid(matrices: Array) -> bool:
    """Return whether none of the matrices scales or shears."""
    axes = matrices[:, :3, :3]
    return bool(np.abs(axes @ axes.swapaxes(1, 2) - np.eye(3)).max() < 1e-4)


def keep_translation(moves: Array, points: Array) -> Array:
    """Return moves that shift the (F, 3) `points` as `moves` do, and do not rotate."""
    shifts = tile_identity(len(moves))
    shifts[:, :3, 3] = transform_each(moves, points) - points
    return shifts


def _to_matrices(rotations: Array) -> Array:
    return compose(np.zeros((len(rotations), 3)), rotations, np.ones((len(rotations), 3)))
