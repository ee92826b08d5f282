"""Describe an arm by the seven angles of its joints, and pose it from them.

They are: two for the swing of the upper arm and one for its roll, the bend of the elbow, the twist
of the forearm, and two for the bend of the wrist. The same angles give mirrored poses on the two
sides. Everything is in chest space, with a row for each of N poses.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import orient_to_normals
from ..quaternions import from_matrices
from .figures import Arm, Rigid
from .rows import normalize_rows, row_cross, row_lengths

ANGLE_COUNT = 7
UPPER_ARM, FOREARM, HAND = range(3)
"""The links of an arm."""
ELBOW, TWIST = 3, 4
"""The indices of those angles. The two after them are the wrist's."""

# With the angles of the shoulder at 0, a left arm guards the chest.
_EASY_UPPER_ARM = np.array([0.35, -0.6, -0.72])
_EASY_FOREARM = np.array([-0.7, -0.6, 0.35])
_CYCLE = np.array(
    [[0, 0, 0, 0, 0, -1, 0, 1, 0], [0, 0, 1, 0, 0, 0, -1, 0, 0], [0, -1, 0, 1, 0, 0, 0, 0, 0]]
)
"""Takes a vector to the matrix of the cross product with it."""


class ArmPose(NamedTuple):
    """An arm at some angles."""

    moves: Array
    """(N, 3 links, 4, 4) what takes each link there, from where its `Chain` has it."""
    axes: Array
    pivots: Array
    """Both (N, 7, 3): the axis about which each angle turns the arm, and a point on it."""


class Chain(NamedTuple):
    """An arm in the poses that its moves start from."""

    side: int
    twist_share: float
    """How much of the twist the forearm takes. The hand takes all of it."""
    joints: Array
    """(N, 3, 3) the shoulder, the elbow and the wrist."""
    frames: Array
    """(N, 3, 3, 3) the axes that `angles` give each link."""
    angles: Array
    """(N, 7)"""

    def take(self, rows: Array) -> "Chain":
        """Return the chain of these rows."""
        return Chain(*self[:2], self.joints[rows], self.frames[rows], self.angles[rows])

    def pose(self, angles: Array) -> ArmPose:
        """Return the arm at the (N, 7) `angles`."""
        frames, axes = _build_frames(self.side, self.twist_share, angles)
        rotations = frames @ self.frames.swapaxes(2, 3)
        bones = np.einsum("nlij,nlj->nli", rotations[:, :2], np.diff(self.joints, axis=1))
        joints = np.concatenate([self.joints[:, :1], bones], axis=1).cumsum(axis=1)
        moves = np.zeros((len(angles), 3, 4, 4))
        moves[..., :3, :3] = rotations
        moves[..., :3, 3] = joints - np.einsum("nlij,nlj->nli", rotations, self.joints)
        moves[..., 3, 3] = 1
        return ArmPose(moves, axes, joints[:, [0, 0, 0, 1, 1, 2, 2]])

    def list_shares(self) -> Array:
        """Return (3 links, 7) how much of each angle turns each link."""
        return np.array(
            [[1, 1, 1, 0, 0, 0, 0], [1, 1, 1, 1, self.twist_share, 0, 0], [1] * 7], float
        )


def build_chain(arm: Arm, twist_share: float) -> Chain:
    """Return the chain of an arm, which is in chest space."""
    upper_arm = normalize_rows(arm.elbow - arm.shoulder)
    forearm = normalize_rows(arm.wrist - arm.elbow)
    # A straight arm does not show the axis of its elbow.
    bend = row_cross(upper_arm, forearm)
    straightness = np.maximum(0.3 - row_lengths(bend), 0)[:, None]
    upper_frames = orient_to_normals(
        upper_arm, bend + row_cross(arm.elbow_tip, upper_arm) * straightness
    )
    across, _, along = np.einsum("nij,ni->jn", upper_frames, forearm)
    elbow = np.arctan2(across, along)

    angles = np.empty((len(elbow), ANGLE_COUNT))
    angles[:, :2], angles[:, 2] = _split_rotations(
        _get_easy_frame(arm.side).T @ upper_frames, False
    )
    angles[:, ELBOW] = elbow
    forearm_frames = upper_frames @ _rotate_about(1, elbow)
    palms = to_matrices(Rigid(arm.hand, arm.wrist))[:, :3, :3]
    easy_palm = np.array([[-arm.side, 0, 0], [0, 0, arm.side], [0, 1, 0]])
    at_wrist = forearm_frames.swapaxes(1, 2) @ palms @ easy_palm.T
    angles[:, TWIST + 1 :], angles[:, TWIST] = _split_rotations(at_wrist, True)
    angles *= _get_signs(arm.side)
    joints = np.stack([arm.shoulder, arm.elbow, arm.wrist], axis=1)
    return Chain(
        arm.side, twist_share, joints, _build_frames(arm.side, twist_share, angles)[0], angles
    )


def to_matrices(rigid: Rigid) -> Array:
    """Return N rigid transforms as (N, 4, 4) matrices."""
    crosses = _to_cross_matrices(rigid.turn[:, 1:])
    matrices = np.tile(np.eye(4), (len(crosses), 1, 1))
    matrices[:, :3, :3] += 2 * (rigid.turn[:, 0, None, None] * crosses + crosses @ crosses)
    matrices[:, :3, 3] = rigid.origin
    return matrices


def _get_signs(side: int) -> Array:
    """Return the (7,) signs that take the angles to those about the links' own axes."""
    return np.array([side, 1, side, 1, side, side, 1])


def _get_easy_frame(side: int) -> Array:
    """Return the (3, 3) axes of an upper arm at no angle: Z along it, and Y on the elbow's axis."""
    mirror = np.array([side, 1, 1])
    upper_arm = _EASY_UPPER_ARM * mirror
    return orient_to_normals(upper_arm[None], np.cross(upper_arm, _EASY_FOREARM * mirror))[0]


def _build_frames(side: int, twist_share: float, angles: Array) -> tuple[Array, Array]:
    """Return the (N, 3, 3, 3) axes of the links, and the (N, 7, 3) axes of the angles."""
    signs = _get_signs(side)
    own = angles * signs
    easy = _get_easy_frame(side)
    swing, swing_axes = _swing(own[:, :2])
    upper_arm = easy @ swing @ _rotate_about(2, own[:, 2])
    bent = upper_arm @ _rotate_about(1, own[:, ELBOW])
    twisted = bent @ _rotate_about(2, own[:, TWIST])
    wrist, wrist_axes = _swing(own[:, TWIST + 1 :])
    forearm = bent @ _rotate_about(2, own[:, TWIST] * twist_share)
    columns = [easy @ swing_axes, upper_arm[..., [2, 1]], bent[..., 2:], twisted @ wrist_axes]
    axes = (np.concatenate(columns, axis=2) * signs).swapaxes(1, 2)
    return np.stack([upper_arm, forearm, twisted @ wrist], axis=1), axes


def _swing(vectors: Array) -> tuple[Array, Array]:
    """Return the (N, 3, 3) rotations by (N, 2) rotation vectors in the XY plane.

    Also returns the (N, 3, 2) axes about which a change of each of the two numbers turns them.
    """
    crosses = _to_cross_matrices(np.column_stack([vectors, np.zeros(len(vectors))]))
    squared = crosses @ crosses
    angles = np.maximum(np.hypot(*vectors.T), 1e-4)[:, None, None]
    sine, versine = np.sin(angles) / angles, (1 - np.cos(angles)) / angles**2
    axes = np.eye(3) + versine * crosses + (1 - sine) / angles**2 * squared
    return np.eye(3) + sine * crosses + versine * squared, axes[..., :2]


def _split_rotations(rotations: Array, is_twist_outside: bool) -> tuple[Array, Array]:
    """Split (N, 3, 3) rotations into (N, 2) swings, and (N,) twists about Z.

    They are the swing times the twist, or with `is_twist_outside` the twist times the swing.
    """
    quaternions = from_matrices(rotations)
    w, x, y, z = (quaternions * np.copysign(1, quaternions[:, :1])).T
    half = np.arctan2(z, w)
    cosine, sine = np.cos(half), np.sin(half) * (1 if is_twist_outside else -1)
    swings = np.column_stack([x * cosine + y * sine, y * cosine - x * sine])
    sizes = np.maximum(np.hypot(x, y), 1e-12)
    return swings * (2 * np.arctan2(sizes, np.hypot(w, z)) / sizes)[:, None], 2 * half


def _rotate_about(axis: int, angles: Array) -> Array:
    """Return the (N, 3, 3) rotations about X, Y or Z, which are 0, 1 and 2."""
    one, other = (axis + 1) % 3, (axis + 2) % 3
    rotations = np.zeros((len(angles), 3, 3))
    rotations[:, axis, axis] = 1
    rotations[:, one, one] = rotations[:, other, other] = np.cos(angles)
    rotations[:, other, one] = np.sin(angles)
    rotations[:, one, other] = -rotations[:, other, one]
    return rotations


def _to_cross_matrices(vectors: Array) -> Array:
    return (vectors @ _CYCLE).reshape(-1, 3, 3)
