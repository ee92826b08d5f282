"""Special forms of the offset that a guard gives a control. Matrices are (F, 4, 4)."""

import numpy as np

from ..checks import Array
from ..quaternions import compose, decompose, from_axis_angle
from ..vectors import transform_each
from .tracks import tile_identity

_ALONG_BONE = np.array([[0.0, 1, 0]])


def keep_translation(moves: Array, points: Array) -> Array:
    """Return moves that shift the (F, 3) `points` as `moves` do, and do not rotate."""
    shifts = tile_identity(len(moves))
    shifts[:, :3, 3] = transform_each(moves, points) - points
    return shifts


def keep_rotation(offsets: Array) -> Array:
    """Return the offsets with neither translation nor scale."""
    locations, rotations, _ = decompose(offsets)
    return compose(np.zeros_like(locations), rotations, np.ones_like(locations))


def measure_twist(before: Array, after: Array) -> Array:
    """Return the rotations about a bone's Y axis that lie between two of its local poses."""
    half_angles = []
    for poses in (before, after):
        _, rotations, _ = decompose(poses)
        half_angles.append(np.arctan2(rotations[:, 2], rotations[:, 0]))
    rotations = from_axis_angle(_ALONG_BONE, 2 * (half_angles[1] - half_angles[0]))
    return compose(np.zeros((len(before), 3)), rotations, np.ones((len(before), 3)))
