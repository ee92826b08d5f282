"""Turning an arm of two bones to reach for a point. Bones only turn, so nothing stretches."""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import about, inverted, product, turned
from ..vectors import dot, length, unit

_STRAIGHTEST, _MOST_BENT = 0.96, 0.55
"""From the shoulder to the wrist, over the length of the arm."""
_FARTHEST_ACROSS, _OUT_OF_REACH = math.radians(118), math.radians(165)
"""From straight out to the side."""


class Arm(NamedTuple):
    """A row for each frame, in the world."""

    joints: Array
    """(F, 3, 3) the shoulder, the elbow and the wrist."""
    turns: Array
    """(F, 3, 4) of the upper arm, the forearm and the hand."""
    outward: Array
    """(F, 3) from the trunk to the shoulder."""


def reaching(arm: Arm, points: Array, shares: Array) -> Array:
    """The arm's turns when it has gone `shares` of the way to bring its wrist to `points`."""
    shoulder, elbow, wrist = arm.joints.transpose(1, 0, 2)
    upper = elbow - shoulder
    fore = wrist - elbow
    outward = unit(arm.outward.T).T
    now = _swing(outward, wrist - shoulder)
    wanted = _swing(outward, points - shoulder)
    across = np.maximum(length(wanted.T), 1e-9)
    shares = shares * np.clip((_OUT_OF_REACH - across) / math.radians(25), 0, 1)
    wanted *= np.minimum(_FARTHEST_ACROSS / across, 1)[:, None]

    a = length(upper.T)
    b = length(fore.T)
    span = np.clip(length((points - shoulder).T), _MOST_BENT * (a + b), _STRAIGHTEST * (a + b))
    bend = np.arccos(np.clip((span**2 - a * a - b * b) / np.maximum(2 * a * b, 1e-30), -1, 1))
    hinge = _hinge(arm, unit(upper.T).T, unit(fore.T).T)
    bent = np.arctan2(dot(np.cross(upper, fore).T, hinge.T), dot(upper.T, fore.T))
    fold = about(hinge, (bend - bent) * shares)

    # Swings are taken from the side, where a shoulder is at ease, so the elbow never spins.
    back = inverted(_as_turn(_swing(outward, upper + turned(fold, fore))))
    swing = product(_as_turn(now + (wanted - now) * shares[:, None]), back)
    changes = (swing, product(swing, fold), product(swing, fold))
    return np.stack([product(change, arm.turns[:, n]) for n, change in enumerate(changes)], axis=1)


def _swing(outward: Array, ways: Array) -> Array:
    """From `outward` to `ways`, as an axis times an angle."""
    axes = np.cross(outward, ways)
    return (unit(axes.T) * np.arctan2(length(axes.T), dot(outward.T, ways.T))).T


def _as_turn(swings: Array) -> Array:
    return about(unit(swings.T).T, length(swings.T))


def _hinge(arm: Arm, upper: Array, fore: Array) -> Array:
    """The elbow's axis. Where the arm is nearly straight, it is the one that it mostly has."""
    seen = np.cross(upper, fore)
    own = arm.turns[:, 0]
    # An arm that is never bent lets its elbow hang.
    hanging = 1e-3 * np.cross(upper, UP + 0.1 * arm.outward)
    usual = unit(turned(inverted(own), seen + hanging).sum(axis=0))
    hinge = seen + 0.2 * turned(own, usual[None])
    return unit((hinge - upper * dot(hinge.T, upper.T)[:, None]).T).T
