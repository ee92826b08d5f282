"""Keep a weapon low while the hand that holds it blocks with an energy shield.

With the grip as the artist has it, a raised forearm would stand the blade before the face.
Everything is in chest space, in metres for a person, with a row for each of N poses.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import transform_each
from .arm_fitting import Goal, measure_point_rates
from .joint_angles import HAND, ArmPose, Chain
from .pieces import Loads
from .rows import row_lengths

_HIGHEST = -0.15
"""The middle of a weapon stays this far under the shoulders, unless the artist has it higher."""
_LOWERING_WEIGHT = 3.0
"""A metre above that counts as much as this many radians of strain."""


class Weapon(NamedTuple):
    """What a hand holds."""

    middles: Array
    """(N, 3) where the arm's `Chain` has its middle."""
    weights: Array
    """(N,) how much it minds being raised."""

    def take(self, rows: Array) -> "Weapon":
        """Return the weapon of these rows."""
        return Weapon(self.middles[rows], self.weights[rows])


def find_weapon(
    loads: Loads, arm_index: int, chain: Chain, poses: Sequence[Array], blocking: Array
) -> Weapon | None:
    """Return what sticks out farthest from a hand, or None if that is empty or never blocks.

    `poses` has the (N, 4, 4) poses of all the pieces, and `blocking` is (N,), from 0 to 1.
    """
    paths = [
        pose[:, :3, :3] @ piece.points.mean(axis=0) + pose[:, :3, 3]
        for piece, pose in zip(loads.pieces, poses, strict=True)
        if piece.is_load and piece.arm == arm_index and piece.link == HAND
    ]
    if not paths or not blocking.any():
        return None
    middles = max(paths, key=lambda path: row_lengths(path - chain.joints[:, HAND]).mean())
    return Weapon(middles, _LOWERING_WEIGHT * np.sqrt(blocking))


def add_lowering_goal(goal: Goal, weapon: Weapon) -> Goal:
    """Return a goal that also keeps the middle of a `weapon` from rising toward the face."""
    ceilings = np.maximum(weapon.middles[:, 2], _HIGHEST)

    def measure_errors(pose: ArmPose) -> tuple[Array, Array]:
        errors, rates = goal(pose)
        middles = transform_each(pose.moves[:, HAND], weapon.middles)
        rises = middles[:, 2] - ceilings
        weights = weapon.weights * (rises > 0)
        rise_rates = measure_point_rates(pose, middles)[:, 2:] * weights[:, None, None]
        return np.column_stack([errors, rises * weights]), np.hstack([rates, rise_rates])

    return measure_errors
