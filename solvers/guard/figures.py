"""A body, and how its spine and its neck bend.

Arrays have a row for each frame, or for each time that was sampled. Lengths are in metres for a
person of 1.8 m. A part's own axes are X to its left, Y to its back and Z up. A heading is an angle
around Z, in radians: it is 0 straight ahead, and grows to the left.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import (
    IDENTITY,
    from_axis_angle,
    from_rotation_vectors,
    invert,
    multiply,
    normalize,
    rotate_vectors,
)
from .rows import row_lengths
from .timing import sample_at

LEFT = np.array([1.0, 0, 0])
BACK = np.array([0, 1.0, 0])

# How far the face can look aside from straight ahead, and up or down from level.
_MAX_NECK_YAW = math.radians(70)
_MAX_NECK_PITCH = math.radians(35)


class Rigid(NamedTuple):
    """N transforms with no scale. Each rotates, and then translates.

    It is either a pose, which says where a part is, or a move, which takes a part from where the
    artist has it to where the guard wants it. As with Blender's matrices, `move @ pose` is the
    moved pose. Points and vectors are (N, 3).
    """

    turn: Array
    """(N, 4) the rotations, as quaternions."""
    origin: Array
    """(N, 3) the translations."""

    def __matmul__(self, other: "Rigid") -> "Rigid":
        """Return the transforms that apply `other` first, and then these."""
        return Rigid(multiply(self.turn, other.turn), self.transform(other.origin))

    def transform(self, points: Array) -> Array:
        """Apply the transforms to `points`. A pose takes them from its local space to the outer."""
        return rotate_vectors(self.turn, points) + self.origin

    def points_to_local(self, points: Array) -> Array:
        """Return `points` in the local space of this pose. That undoes `transform`."""
        return self.vectors_to_local(points - self.origin)

    def vectors_to_local(self, vectors: Array) -> Array:
        """Return directions or offsets in the local space of this pose."""
        return rotate_vectors(invert(self.turn), vectors)

    def sample(self, times: Array) -> "Rigid":
        """Return the transforms at `times`, interpolated between those of whole frames."""
        return Rigid(normalize(sample_at(self.turn, times)), sample_at(self.origin, times))

    def invert(self) -> "Rigid":
        """Return the transforms that undo these."""
        return Rigid(invert(self.turn), self.vectors_to_local(-self.origin))

    def move_child(self, joint: Array, rotation: Array) -> "Rigid":
        """Return the move of a part that stays attached at `joint` to the part that has this move.

        `rotation` is the child's whole rotation, with that of its parent included.
        """
        return Rigid(rotation, self.transform(joint) - rotate_vectors(rotation, joint))


class Arm(NamedTuple):
    """One arm as the artist animated it. Its four joints are (F, 3) points."""

    side: int
    """1 for the left, and -1 for the right."""
    collar: Array
    shoulder: Array
    elbow: Array
    wrist: Array
    elbow_tip: Array
    """(F, 3) the direction in which the elbow would point, if the arm were bent."""
    hand: Array
    """(F, 4) the hand's rotation, with Y along the fingers and Z out of the palm."""

    def convert_to_local(self, pose: Rigid) -> "Arm":
        """Return the same arm in the local space of `pose`."""
        return Arm(
            side=self.side,
            collar=pose.points_to_local(self.collar),
            shoulder=pose.points_to_local(self.shoulder),
            elbow=pose.points_to_local(self.elbow),
            wrist=pose.points_to_local(self.wrist),
            elbow_tip=pose.vectors_to_local(self.elbow_tip),
            hand=multiply(invert(pose.turn), self.hand),
        )

    @property
    def bone_lengths(self) -> tuple[Array, Array]:
        """Return the lengths of the upper arm and of the forearm, each (F,)."""
        return row_lengths(self.elbow - self.shoulder), row_lengths(self.wrist - self.elbow)

    def sample_length(self, times: Array) -> Array:
        """Return the length of the straightened arm, from shoulder to wrist, at `times`."""
        upper_arm, forearm = self.bone_lengths
        return sample_at(upper_arm + forearm, times)


class Leg(NamedTuple):
    """One leg as the artist animated it. Its three joints are (F, 3) points."""

    hip: Array
    knee: Array
    ankle: Array
    knee_tip: Array
    """(F, 3) the direction in which the knee would point, if the leg were bent."""

    @property
    def bone_lengths(self) -> tuple[Array, Array]:
        """Return the lengths of the thigh and of the shin, each (F,)."""
        return row_lengths(self.knee - self.hip), row_lengths(self.ankle - self.knee)


class Figure(NamedTuple):
    """The body as the artist animated it, on each frame, in figure space."""

    hips: Rigid
    chest: Rigid
    """Its origin lies between the shoulders."""
    head: Rigid
    """Its origin lies in the middle of the skull."""
    spine: list[Array]
    neck: list[Array]
    """The (F, 3) joints of each, from the lowest up. Either list may be empty."""
    arms: list[Arm]
    girth: float
    """The radius of the torso."""
    skull: float
    """The radius of the head."""
    legs: list[Leg] = []
    """Two, or none if they cannot be found."""

    def sample(self, times: Array) -> "Figure":
        """Return the figure with a row for each of `times`."""
        arms = []
        for arm in self.arms:
            *vectors, hand = [sample_at(values, times) for values in arm[1:]]
            arms.append(Arm(arm.side, *vectors, hand=normalize(hand)))
        return self._replace(
            hips=self.hips.sample(times),
            chest=self.chest.sample(times),
            head=self.head.sample(times),
            spine=[sample_at(joint, times) for joint in self.spine],
            neck=[sample_at(joint, times) for joint in self.neck],
            arms=arms,
            legs=[Leg(*(sample_at(values, times) for values in leg)) for leg in self.legs],
        )


def make_identity(count: int) -> Rigid:
    """Return `count` moves that change nothing."""
    return Rigid(np.tile(IDENTITY, (count, 1)), np.zeros((count, 3)))


def measure_headings(directions: Array) -> Array:
    """Return the headings of (N, 3) directions, from -180 to 180 degrees, in radians."""
    return np.arctan2(directions[:, 0], -directions[:, 1])


def measure_outward_headings(directions: Array, side: int) -> Array:
    """Return headings that grow toward the `side` of an arm, in radians.

    They run from -135 to 225 degrees: on past the back, as far as that arm might go.
    """
    lowest = -0.75 * math.pi
    return (side * measure_headings(directions) - lowest) % math.tau + lowest


def bend_chain(root: Rigid, joints: list[Array], bend: Array) -> list[Rigid]:
    """Return the move `root`, and then the move of each joint of a chain that hangs from it.

    The joints share the (N, 3) rotation vectors `bend` equally, so the last has all of it.
    """
    moves = [root]
    for number, joint in enumerate(joints, 1):
        rotation = multiply(from_rotation_vectors(bend * (number / len(joints))), root.turn)
        moves.append(moves[-1].move_child(joint, rotation))
    return moves


def aim_face(chest: Rigid, head: Rigid, directions: Array, factors: Array) -> Array:
    """Return the (F, 3) rotation vectors that have the head look along `directions`.

    It looks only as far as a neck can, and goes only the (F,) `factors` of the way.
    """
    facing = chest.vectors_to_local(rotate_vectors(head.turn, -BACK))
    wanted = chest.vectors_to_local(directions)
    heading = measure_headings(facing)
    yaw = measure_headings(wanted).clip(-_MAX_NECK_YAW, _MAX_NECK_YAW) - heading
    wanted_elevation = _measure_elevations(wanted).clip(-_MAX_NECK_PITCH, _MAX_NECK_PITCH)
    pitch = _measure_elevations(facing) - wanted_elevation
    # It pitches about the line through its ears, as that lies halfway through the yaw.
    ear_axis = rotate_vectors(from_axis_angle(UP[None], heading + yaw * factors / 2), LEFT)
    rotation = UP * yaw[:, None] + ear_axis * pitch[:, None]
    return rotate_vectors(chest.turn, rotation * factors[:, None])


def _measure_elevations(directions: Array) -> Array:
    """Return the angles above level."""
    return np.arctan2(directions[:, 2], np.hypot(directions[:, 0], directions[:, 1]))
