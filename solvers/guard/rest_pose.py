"""Work out a body's proportions, and the axes of its elbows and palms, from its rest pose.

Points and directions are (3,) or (N, 3), all in one space. Axes are (3, 3), as columns.
"""

from collections.abc import Sequence

import numpy as np

from ..checks import Array
from ..orientation import orient_to_normals
from ..vectors import length, unit

# How far out along an arm its joints are, as shares of the distance from the spine to the wrist.
_SHOULDER = 0.25
_ELBOW = 0.63

_USUAL_TORSO_RADIUS = 0.13
"""A torso with no skin has this radius, in metres for a person."""


def find_shoulder_and_elbow(distances: Array) -> tuple[int, int]:
    """Return the indices of the shoulder and the elbow among three or more joints of an arm.

    `distances` is (joints,): how far along the arm each is from the spine. The last is the wrist.
    """
    shoulder = int(np.abs(distances[:-2] / distances[-1] - _SHOULDER).argmin())
    later_shares = distances[shoulder + 1 : -1] / distances[-1]
    return shoulder, shoulder + 1 + int(np.abs(later_shares - _ELBOW).argmin())


def find_elbow_axes(shoulder: Array, elbow: Array, wrist: Array, back: Array) -> Array:
    """Return axes with Z along the arm, and Y where the elbow points.

    That is the direction in which it is bent at rest, or for a straight arm `back`.
    """
    tip = unit(elbow - shoulder) - unit(wrist - elbow) + 0.1 * back
    return orient_to_normals((wrist - shoulder)[None], tip)[0]


def find_palm_axes(
    elbow: Array, wrist: Array, fingers: Sequence[Array], back: Array, side: int
) -> Array:
    """Return axes with Y along the fingers and Z out of the palm.

    `fingers` are the heads of their joints, if there are any. `side` is 1 for the left hand and -1
    for the right.
    """
    forearm = wrist - elbow
    offsets = np.array([finger - wrist for finger in fingers] or [forearm])
    # Fingers that are curled at rest point too far toward the palm.
    along = unit(unit(offsets.mean(axis=0)) + unit(forearm))
    # With no fingers to show it, the thumb is in front, as in a T-pose or an A-pose.
    palm = np.cross(back, along) * side
    # Seen from their tips, the fingers lie in a row across the hand.
    offsets -= offsets.mean(axis=0)
    offsets -= np.outer(offsets @ along, along)
    _, spreads, directions = np.linalg.svd(np.concatenate([offsets, -offsets]))
    if len(fingers) > 3 and spreads[0] > 1.2 * spreads[1]:
        normal = np.cross(directions[0], along)
        palm = normal * np.copysign(1, normal @ (palm - 0.7 * back))
    return orient_to_normals(palm[None], along)[0]


def measure_body_height(skull: Array, up: Array, sole_height: float, joint_span: float) -> float:
    """Return the height from the sole to the top of the (N, 3) points of the `skull`.

    `joint_span` is the height from the sole to the top joint, and keeps the answer plausible.
    """
    crown = (skull @ up).max() - sole_height
    return float(np.clip(crown, 1.1 * joint_span, 1.5 * joint_span))


def measure_torso_radius(torso: Array, centre: Array, up: Array, scale: float) -> float:
    """Return the radius, around the upright line through `centre`, that holds most of `torso`.

    It is in metres for a person, and `scale` is the length of such a metre.
    """
    if not len(torso):
        return _USUAL_TORSO_RADIUS
    radii = length(np.cross(torso - centre, up).T) / scale
    return float(np.percentile(radii, 75))


def measure_skull(skull: Array) -> tuple[Array, float]:
    """Return the centre and the radius of a ball that holds most of the (N, 3) points `skull`."""
    centre = (skull.min(axis=0) + skull.max(axis=0)) / 2
    return centre, float(np.percentile(length((skull - centre).T), 75))
