"""Adjusting the poses that rays found: ending beams, and applying a result's offset and roll."""

import numpy as np

from .checks import Array
from .orientation import orient_to_normals, roll_rotations


def place_beams(
    locations: Array,
    rotations: Array,
    hit: Array,
    starts: Array,
    directions: Array,
    is_beam: Array,
    reach: Array | float,
) -> tuple[Array, Array, Array]:
    """Return the locations (N, 3), rotations (N, 3, 3) and lengths (N,) of N rays' results.

    `starts` and `directions` are (N, 3), `hit` and `is_beam` (N,), and `reach` a number or (N,).
    A beam ends at its hit, or else at its reach, with +Z pointing back along its ray. Other rows
    keep their pose, and have no length.
    """
    far_ends = starts + (directions.T * reach).T
    missed = is_beam & ~hit
    locations = np.where(missed[:, None], far_ends, locations)
    rotations = np.where(is_beam[:, None, None], orient_to_normals(-directions), rotations)
    lengths = np.where(is_beam, np.linalg.norm(locations - starts, axis=1), 0)
    return locations, rotations, lengths


def lift_and_roll(
    locations: Array, rotations: Array, offset: Array | float, roll: Array | float
) -> tuple[Array, Array]:
    """Return `locations` (N, 3) moved along +Z of `rotations` (N, 3, 3), and those rolled about it.

    `offset` is a distance and `roll` is in radians. Each is a number or (N,).
    """
    normals = rotations[..., 2]
    lift = (normals.T * offset).T
    return locations + lift, roll_rotations(rotations, roll)
