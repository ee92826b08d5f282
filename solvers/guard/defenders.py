"""Turn the sampled matrices of a character's shields and rig into the planner's `Defender`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..quaternions import from_matrices
from ..vectors import length
from ..wear import Charge
from .figures import Figure, Rigid
from .parries import Defender, Shield


class ShieldSamples(NamedTuple):
    """A shield and the volume that it slides over, on each frame, as the artist animated them."""

    poses: Array
    """(F, 4, 4) the shield's world matrices."""
    are_up: Array
    """(F,) whether it is there, and strong enough to block."""
    volume_poses: Array
    """(F, 4, 4)"""
    solids: Array
    """(F,) the volume's `Solid`."""
    lowest: Array
    """(F,) the height that the shield stays above, which is not finite if there is no floor."""
    width: float
    roll: float
    """Its angle about its normal, in radians."""


def build_shield(samples: ShieldSamples, charge: Charge, arm: int | None) -> Shield:
    """Return a shield for the planner. `arm` is the index of the arm that holds it."""
    volume = samples.volume_poses
    # A volume with no floor ends where it does.
    bottom = volume[:, 2, 3] - length(volume[:, 2, :3].T) + samples.width / 2
    lowest = np.where(np.isfinite(samples.lowest), samples.lowest, bottom)
    width = max(samples.width, 1e-6)
    return Shield(
        _to_rigid(samples.poses), _to_rigid(volume), lowest, width, samples.roll, charge, arm
    )


def to_rig_space(rig_poses: Array, bones: Array) -> Array:
    """Return the (F, bones, 4, 4) world matrices of `bones` in the space of (F, 4, 4) rig poses."""
    return np.linalg.pinv(rig_poses)[:, None] @ bones


def build_defender(
    shields: Sequence[Shield],
    figure: Figure | None,
    rig_poses: Array | None,
    scale: float,
    top_speed: float,
    second: float,
) -> Defender:
    """Return a character for the planner. With no figure and no rig, only its shields move.

    `scale` is its size in the rig's space, where a person's is 1. `top_speed` is in units a frame,
    and `second` is the frame rate.
    """
    if rig_poses is None:
        rig_poses = np.tile(np.eye(4), (len(shields[0].lowest), 1, 1))
    rig_scale = float(np.median(np.abs(np.linalg.det(rig_poses)))) ** (1 / 3)
    space = rig_poses * (scale, scale, scale, 1)
    return Defender(list(shields), figure, space, scale * rig_scale, top_speed, second)


def _to_rigid(matrices: Array) -> Rigid:
    """Return the rotations and locations of (F, 4, 4) matrices."""
    return Rigid(from_matrices(matrices[:, :3, :3]), matrices[:, :3, 3])
