"""Turn the sampled matrices of a character's shields and rig into the planner's `Defender`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import from_matrices
from ..vectors import length
from ..wear import Charge
from .balance import Balance, measure_footing, measure_supports
from .figures import Figure, Rigid
from .parries import Defender, Shield
from .spaces import FigureSpace

_HAND_WIDTH = 0.16
_CLEARANCE = 0.32
"""How far above the floor a volume keeps its shields. Both are in metres for a person."""


class ShieldSamples(NamedTuple):
    """A shield and the volume that it slides over, on each frame, as the artist animated them."""

    poses: Array
    """(F, 4, 4) the shield's world matrices."""
    are_up: Array
    """(F,) whether it is there, and strong enough to block."""
    volume_poses: Array
    """(F, 4, 4)"""
    solids: Array | None
    """(F,) the volume's `Solid`. A prop that is strapped to an arm has none."""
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
    poses = _to_rigid(samples.poses), _to_rigid(volume)
    return Shield(*poses, lowest, width, samples.roll, charge, arm, is_prop=samples.solids is None)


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
    return add_bare_hands(
        Defender(list(shields), figure, space, scale * rig_scale, top_speed, second)
    )


def add_bare_hands(defender: Defender) -> Defender:
    """Return the character with a stand-in for the shield of each arm that holds none."""
    figure = defender.figure
    if not figure:
        return defender
    shields = list(defender.shields)
    for arm_index, arm in enumerate(figure.arms):
        if any(shield.arm == arm_index for shield in shields):
            continue
        space = FigureSpace(defender.space)
        bare_hand = Shield(
            pose=Rigid(arm.hand, space.points_to_world(arm.wrist)),
            volume=Rigid(figure.hips.turn, space.points_to_world(figure.hips.origin)),
            lowest=np.full(defender.frame_count, -np.finfo(np.float32).max),
            width=_HAND_WIDTH * defender.metre,
            roll=0.0,
            charge=Charge(),
            arm=arm_index,
            is_bare_hand=True,
        )
        shields.append(bare_hand)
    return defender._replace(shields=shields)


def add_balance(defender: Defender) -> Defender:
    """Return the character with what bears its weight."""
    figure = defender.figure
    if not figure:
        return defender
    count = defender.frame_count
    space = FigureSpace(defender.space)
    down = space.directions_from_world(np.tile(-UP, (count, 1)))
    footing = measure_footing(figure, down) if defender.uses_legs else np.zeros(count)
    supports = np.zeros((count, len(figure.arms)))
    if defender.is_lively:
        floor = _find_floor(defender, figure, space)
        supports = measure_supports(figure, space, floor, defender.metre, defender.second)
    return defender._replace(balance=Balance(down, footing, supports))


def _find_floor(defender: Defender, figure: Figure, space: FigureSpace) -> Array:
    """Return its (F,) height: under the shields, or with none, under the lowest joint."""
    for shield in defender.shields:
        if not (shield.is_bare_hand or shield.is_prop):
            # The volume keeps a wider shield no higher than an ordinary one.
            return shield.lowest - min(shield.width / 2, _CLEARANCE * defender.metre)
    joints = [leg.ankle for leg in figure.legs] or [figure.hips.origin]
    lowest = min(space.points_to_world(joint)[:, 2].min() for joint in joints)
    under_the_joint = 0.08 if figure.legs else 1.0
    return np.full(defender.frame_count, lowest - under_the_joint * defender.metre)


def _to_rigid(matrices: Array) -> Rigid:
    """Return the rotations and locations of (F, 4, 4) matrices."""
    return Rigid(from_matrices(matrices[:, :3, :3]), matrices[:, :3, 3])
