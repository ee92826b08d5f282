"""How an arm brings its palm to a place. Bones only turn, so nothing stretches.

All is as the chest sees it. An arm moves by its swing from the way that it points most easily,
so a hand goes around the body in an arc, and the elbow never spins.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP, facing, quaternions
from ..quaternions import (
    blend,
    from_axis_angle,
    from_rotation_vectors,
    invert,
    multiply,
    rotate_vectors,
    rotation_between,
    to_rotation_vectors,
)
from ..vectors import dot, length, unit
from .figures import LEFT, Arm, Rigid
from .timing import soft_clamp

_ELBOW_OUT = math.radians(20)
"""From straight down."""
_WRIST_BACK = math.radians(68)
_WRIST_TWIST = math.radians(115)
_WRIST_PLAY = math.radians(18)
"""Beyond those, in any direction."""
_SHRUG = 0.16
"""The share of the wrist's move that the shoulder makes."""
_THICKNESS = 0.05
_ALONG = np.array([0, 0.35, 0.7, 1, 1.3])[:, None, None]
"""The places that are kept out of the body, from the elbow to the knuckles."""


class Capsule(NamedTuple):
    start: Array
    end: Array
    radius: float

    def offsets(self, points: Array) -> Array:
        """From its axis."""
        axis = self.end - self.start
        along = ((points - self.start) * axis).sum(axis=-1) / (dot(axis.T, axis.T) + 1e-12)
        return points - self.start - axis * along.clip(0, 1)[..., None]


def easiest(side: int) -> Array:
    """(1, 3) the way that an arm points with the least strain."""
    return np.array([[0.6 * side, -0.8, 0]])


def as_swings(arm: Arm, reaches: Array) -> Array:
    """From the shoulder to the wrist, as a rotation vector and a length."""
    swings = to_rotation_vectors(rotation_between(easiest(arm.side), reaches))
    return np.column_stack([swings, length(reaches.T)])


def as_reaches(arm: Arm, swings: Array) -> Array:
    return rotate_vectors(from_rotation_vectors(swings[:, :3]), easiest(arm.side)) * swings[:, 3:]


def reaching(
    arm: Arm, wrists: Array, normals: Array, engaged: Array, body: list[list[Capsule]]
) -> list[Rigid]:
    """The moves of the collar bone, the upper arm, the forearm and the hand.

    As far as it is `engaged`, the elbow is down and the palm faces along `normals`. `body` has
    each part to keep out of, as it is animated and as it is now.
    """
    collar_bone = arm.shoulder - arm.collar
    shrug = soft_clamp((wrists - arm.wrist) * _SHRUG, 0.05)
    turn = rotation_between(
        collar_bone, collar_bone + shrug * _dots(collar_bone, collar_bone) / 0.03
    )
    collar = Rigid(turn, arm.collar - rotate_vectors(turn, arm.collar))
    shoulder = collar.placed(arm.shoulder)

    own_tip = _elbow_tip(arm)
    own = _limb(arm, arm.shoulder, arm.wrist, own_tip)
    swivel = _swivel(arm, arm.wrist - arm.shoulder, own_tip)
    swivel += (arm.side * _ELBOW_OUT - swivel) * engaged
    way = unit((wrists - shoulder).T).T
    tip = rotate_vectors(from_axis_angle(way, swivel), _downward(arm, way))
    # A push moves the arm aside, and never locks its elbow.
    longest = np.maximum(length((wrists - shoulder).T), 0.96 * np.add(*arm.bones))
    for _ in range(8):
        limb = _limb(arm, shoulder, wrists, tip)
        pushes = sum(_pushes(own, limb, engaged, *part) for part in body)
        reach = limb.wrist - shoulder + (pushes * _ALONG).sum(axis=0) / 2.5
        wrists = shoulder + reach / np.maximum(length(reach.T) / longest, 1)[:, None]
        tip = tip + (pushes * (1 - _ALONG).clip(0)).sum(axis=0) * 3
    limb = _limb(arm, shoulder, wrists, tip)

    upper = collar.swung(arm.shoulder, multiply(limb.upper, invert(own.upper)))
    carried = multiply(limb.fore, invert(own.fore))
    twist, palm = _facing(arm, limb, multiply(carried, arm.hand), normals)
    along = rotate_vectors(carried, unit((arm.wrist - arm.elbow).T).T)
    # The forearm takes half of the twist, which spares the skin of the wrist.
    fore = upper.swung(arm.elbow, multiply(from_axis_angle(along, twist * engaged / 2), carried))
    twisted = multiply(from_axis_angle(along, twist * engaged), carried)
    hand = blend(twisted, multiply(palm, invert(arm.hand)), engaged**2)
    return [collar, upper, fore, fore.swung(arm.wrist, hand)]


class _Limb(NamedTuple):
    elbow: Array
    wrist: Array
    upper: Array
    fore: Array
    """Turns with Z along the bone, and Y on the elbow's hinge."""


def _limb(arm: Arm, shoulder: Array, wrist: Array, tip: Array) -> _Limb:
    upper, fore = arm.bones
    way = unit((wrist - shoulder).T).T
    span = length((wrist - shoulder).T).clip(abs(upper - fore) + 1e-6, upper + fore)
    along = (upper**2 - fore**2 + span**2) / (2 * span)
    aside = np.sqrt((upper**2 - along**2).clip(0))
    hinge = unit(np.cross(tip, way).T).T
    elbow = shoulder + way * along[:, None] + np.cross(way, hinge) * aside[:, None]
    wrist = shoulder + way * span[:, None]
    turns = (quaternions(facing(bone, hinge)) for bone in (elbow - shoulder, wrist - elbow))
    return _Limb(elbow, wrist, *turns)


def _elbow_tip(arm: Arm) -> Array:
    """A straight arm does not show which way its elbow points."""
    way = unit((arm.wrist - arm.shoulder).T).T
    upper = arm.elbow - arm.shoulder
    aside = upper - way * _dots(upper, way)
    return aside + arm.elbow_tip * (0.06 - length(aside.T) / 2).clip(0)[:, None]


def _swivel(arm: Arm, reaches: Array, tips: Array) -> Array:
    way = unit(reaches.T).T
    return _angles(_downward(arm, way), tips, way)


def _downward(arm: Arm, ways: Array) -> Array:
    return rotate_vectors(rotation_between(easiest(arm.side), ways), -UP)


def _pushes(own: _Limb, limb: _Limb, engaged: Array, was: Capsule, now: Capsule) -> Array:
    """Out of the capsule. A resting arm may be as deep in it as the artist has it."""
    room = now.radius + _THICKNESS
    own_gaps = length(was.offsets(own.elbow + (own.wrist - own.elbow) * _ALONG).T).T
    wanted = room - (room - own_gaps).clip(0) * (1 - engaged)
    offsets = now.offsets(limb.elbow + (limb.wrist - limb.elbow) * _ALONG)
    return unit(offsets.T).T * (wanted - length(offsets.T).T).clip(0)[..., None]


def _facing(arm: Arm, limb: _Limb, hand: Array, normals: Array) -> tuple[Array, Array]:
    """The twist about the forearm that turns `hand` to `normals`, and the hand's turn then."""
    along = rotate_vectors(limb.fore, UP)
    # With the forearm straight at the shot, the fingers go up and a little inward.
    across = np.cross(along + 0.7 * UP - 0.15 * arm.side * LEFT, normals)
    # At ease, the thumb is on the inside of the elbow.
    easy = rotate_vectors(limb.fore, LEFT) * -arm.side
    wanted = _angles(easy, across, along).clip(-_WRIST_TWIST, _WRIST_TWIST)
    across = rotate_vectors(from_axis_angle(along, wanted), easy)
    flat = np.cross(across, along)
    back = _angles(flat, normals, across).clip(-_WRIST_BACK, _WRIST_BACK / 3)
    flexed = from_axis_angle(across, back)
    play = from_rotation_vectors(
        soft_clamp(
            to_rotation_vectors(rotation_between(rotate_vectors(flexed, flat), normals)),
            _WRIST_PLAY,
        )
    )
    flexed = multiply(play, flexed)
    palm = quaternions(facing(rotate_vectors(flexed, flat), rotate_vectors(flexed, along)))
    return wanted - _angles(easy, rotate_vectors(hand, LEFT), along), palm


def _angles(starts: Array, ends: Array, axes: Array) -> Array:
    """About the unit `axes`, to which `starts` are square."""
    return np.arctan2(dot(np.cross(starts, ends).T, axes.T), dot(starts.T, ends.T))


def _dots(one: Array, other: Array) -> Array:
    return dot(one.T, other.T)[:, None]
