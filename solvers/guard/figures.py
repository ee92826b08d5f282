"""A body from the hips up, and how its spine and its neck turn. Arrays have a row for each frame.

Lengths are in metres for a person of 1.8 m. A part's own axes are X to its left, Y to its back and
Z up, so a heading is 0 ahead and grows to the left.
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
from ..vectors import length
from .timing import at_times

LEFT = np.array([1.0, 0, 0])
BACK = np.array([0, 1.0, 0])

# From straight ahead, and from level.
_NECK_TURN = math.radians(70)
_NECK_NOD = math.radians(35)


class Rigid(NamedTuple):
    """Where something is, or how it has been moved."""

    turn: Array
    origin: Array

    def placed(self, points: Array) -> Array:
        return rotate_vectors(self.turn, points) + self.origin

    def seen(self, points: Array) -> Array:
        return self.seen_way(points - self.origin)

    def seen_way(self, ways: Array) -> Array:
        return rotate_vectors(invert(self.turn), ways)

    def at(self, times: Array) -> "Rigid":
        return Rigid(normalize(at_times(self.turn, times)), at_times(self.origin, times))

    def undone(self) -> "Rigid":
        return Rigid(invert(self.turn), self.seen_way(-self.origin))

    def carrying(self, other: "Rigid") -> "Rigid":
        return Rigid(multiply(self.turn, other.turn), self.placed(other.origin))

    def swung(self, joint: Array, turn: Array) -> "Rigid":
        """The move of a part that hangs from this one at `joint`, and has `turn` in all."""
        return Rigid(turn, self.placed(joint) - rotate_vectors(turn, joint))


class Arm(NamedTuple):
    side: int
    """1 for the left, and -1 for the right."""
    collar: Array
    shoulder: Array
    elbow: Array
    wrist: Array
    elbow_tip: Array
    """The way that the elbow would point, if the arm were bent."""
    hand: Array
    """Its turn, with Y along the fingers and Z out of the palm."""

    def seen_from(self, pose: Rigid) -> "Arm":
        joints = map(pose.seen, (self.collar, self.shoulder, self.elbow, self.wrist))
        hand = multiply(invert(pose.turn), self.hand)
        return Arm(self.side, *joints, elbow_tip=pose.seen_way(self.elbow_tip), hand=hand)

    @property
    def bones(self) -> tuple[Array, Array]:
        """The lengths of the upper arm and the forearm."""
        return length((self.elbow - self.shoulder).T), length((self.wrist - self.elbow).T)

    def length_at(self, times: Array) -> Array:
        return at_times(np.add(*self.bones), times)


class Figure(NamedTuple):
    """As the artist animated it."""

    hips: Rigid
    chest: Rigid
    """Between the shoulders."""
    head: Rigid
    """In the middle of the skull."""
    spine: list[Array]
    neck: list[Array]
    """Their joints, from below. Either may have none."""
    arms: list[Arm]
    girth: float
    skull: float
    """The radii of the torso and of the head."""


def headings(ways: Array, side: int = 0) -> Array:
    """For a `side`, they count outward, and run on past the back as far as that arm might go."""
    angles = np.arctan2(ways[:, 0], -ways[:, 1])
    return (side * angles + 0.75 * math.pi) % math.tau - 0.75 * math.pi if side else angles


def bent(root: Rigid, joints: list[Array], bend: Array) -> list[Rigid]:
    """The moves of `root` and of a chain on it, whose joints share a rotation vector."""
    moves = [root]
    for place, joint in enumerate(joints, 1):
        turn = multiply(from_rotation_vectors(bend * place / len(joints)), root.turn)
        moves.append(moves[-1].swung(joint, turn))
    return moves


def looking(chest: Rigid, head: Rigid, sights: Array, shares: Array) -> Array:
    """The rotation vector that turns the face `shares` of the way to look along `sights`."""
    own = chest.seen_way(rotate_vectors(head.turn, -BACK))
    wanted = chest.seen_way(sights)
    turn = headings(wanted).clip(-_NECK_TURN, _NECK_TURN) - headings(own)
    nod = _rise(own) - _rise(wanted).clip(-_NECK_NOD, _NECK_NOD)
    ears = rotate_vectors(from_axis_angle(UP[None], headings(own) + turn * shares / 2), LEFT)
    return rotate_vectors(chest.turn, (UP * turn[:, None] + ears * nod[:, None]) * shares[:, None])


def _rise(ways: Array) -> Array:
    return np.arctan2(ways[:, 2], np.hypot(ways[:, 0], ways[:, 1]))


def unmoved(count: int) -> Rigid:
    return Rigid(np.tile(IDENTITY, (count, 1)), np.zeros((count, 3)))
