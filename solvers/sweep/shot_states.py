"""Working out the states of shots from the arrays that are read from the scene."""

from collections.abc import Sequence

import numpy as np

from ..checks import Array
from ..quaternions import IDENTITY, from_matrices
from ..vectors import length
from .rules import ShotStates

_TURNED_ASIDE = 0.1
"""A rigid body was turned aside if it strayed from its arc by this share of its step."""


def build_object_states(columns: Array, half_extents: Array, is_shown: Array) -> ShotStates:
    """Return the states of N objects, whose transposed world matrices are `columns`, (N, 4, 4).

    An object's radius is the middle one of its (N, 3) `half_extents`, once they are scaled.
    """
    points = columns[:, 3, :3].astype(float)
    points[~is_shown] = np.nan
    axes = columns[:, :3, :3].transpose(0, 2, 1)
    radii = np.sort(half_extents * length(axes.transpose(1, 0, 2)), axis=1)[:, 1]
    return ShotStates(points, radii, lambda numbers: from_matrices(axes[numbers].astype(float)))


def build_point_states(
    all_ids: Array, ids: Array, points: Array, radii: Array, rotations: Array
) -> ShotStates:
    """Return a state for each of the sorted (S,) `all_ids`, of which the (N,) `ids` are there."""
    count = len(all_ids)
    numbers = np.minimum(all_ids.searchsorted(ids), count - 1)
    # What exists on no whole frame is never seen.
    is_known = all_ids[numbers] == ids
    numbers = numbers[is_known]
    all_points = np.full((count, 3), np.nan)
    all_points[numbers] = points[is_known]
    all_radii = np.zeros(count)
    all_radii[numbers] = radii[is_known]
    all_rotations = np.tile(IDENTITY, (count, 1))
    all_rotations[numbers] = rotations[is_known]
    return ShotStates(all_points, all_radii, all_rotations.__getitem__)


def build_absent_states(count: int) -> ShotStates:
    """Return the states of shots that are not there."""
    rotations = np.tile(IDENTITY, (count, 1))
    return ShotStates(np.full((count, 3), np.nan), np.zeros(count), rotations.__getitem__)


def concatenate_states(states: Sequence[ShotStates]) -> ShotStates:
    """Return the states of several sets of shots as one, numbered one set after another."""
    if len(states) == 1:
        return states[0]

    def find_rotations(numbers: Array) -> Array:
        rotations = np.empty((len(numbers), 4))
        first = 0
        for state in states:
            stop = first + len(state.points)
            is_in_set = (numbers >= first) & (numbers < stop)
            if is_in_set.any():
                rotations[is_in_set] = state.turns(numbers[is_in_set] - first)
            first = stop
        return rotations

    points = np.concatenate([np.empty((0, 3)), *[state.points for state in states]])
    radii = np.concatenate([[], *[state.sizes for state in states]])
    return ShotStates(points, radii, find_rotations)


def find_turned_aside(
    before: Array, now: Array, after: Array, gravity: Array
) -> tuple[Array, Array]:
    """Return (N,) flags for the bodies that leave their arcs, and the (N, 3) ends of those arcs.

    The locations are (N, 3) on three frames in a row. `gravity` is in units a frame squared.
    """
    steps = now - before + gravity
    is_turned = length((after - now - steps).T) > _TURNED_ASIDE * length(steps.T)
    return is_turned, now + steps
