"""Find a rig's two legs by where its bones lie at rest."""

import math
from typing import NamedTuple

import numpy as np

from ...solvers.checks import Array
from ...solvers.vectors import unit
from .skeleton import Skeleton

# Heights above the lowest joint, as shares of that of the top of the leg.
_HIP = 0.85
_ANKLE = 0.35
_ANKLE_TURN = math.radians(20)
"""A foot points at least this far from the line of its shin."""


class LegJoints(NamedTuple):
    """Holds the joints of one leg."""

    pelvis: list[str]
    """Those between the trunk and the thigh, which go with the hips. There may be none."""
    parts: list[list[str]]
    """The joints of the thigh, the shin and the foot."""


def find_legs(skeleton: Skeleton, trunk: list[str], up: Array) -> list[LegJoints]:
    """Return the two legs that hang from the `trunk` joints, or none unless there are just two.

    `up` is a unit vector in the rig's space.
    """
    heights = {joint: float(skeleton.head[joint] @ up) for joint in skeleton.joints}
    chains = []
    tops = [child for joint in trunk for child in skeleton.children[joint] if child not in trunk]
    # The list grows as it is walked.
    for top in tops:
        chain = skeleton.list_path_to(min(skeleton.branch(top), key=heights.__getitem__))
        chains.append(chain[next(i for i, joint in enumerate(chain) if joint not in trunk) :])
        # Both legs may hang from one pelvis.
        tops += [child for child in skeleton.children[top] if child not in chain]
    if not chains:
        return []

    sole = min(heights[chain[-1]] for chain in chains)
    hip_height = heights[trunk[-1]] - sole
    legs = []
    for chain in chains:
        shares = np.array([heights[joint] - sole for joint in chain]) / max(hip_height, 1e-9)
        leg = _divide_leg(skeleton, chain, shares)
        if leg and leg not in legs:
            legs.append(leg)
    return legs if len(legs) == 2 else []


def _divide_leg(skeleton: Skeleton, chain: list[str], heights: Array) -> LegJoints | None:
    """Return the parts of a chain, or None if it is no leg. The hips are at a height of 1."""
    if heights[0] < 0.5 or heights[-1] > _ANKLE:
        return None
    heights = heights / heights.max()
    hip = int(np.flatnonzero(heights >= _HIP)[-1])
    ankle = len(chain) - 1
    for index in reversed(range(hip + 2, len(chain) - 1)):
        above, here, below = (skeleton.head[joint] for joint in chain[index - 1 : index + 2])
        turns = unit(here - above) @ unit(below - here) < math.cos(_ANKLE_TURN)
        if turns and heights[index] < _ANKLE:
            ankle = index
    if ankle - hip < 2:
        return None
    halfway = (heights[hip] + heights[ankle]) / 2
    knee = hip + 1 + int(np.abs(heights[hip + 1 : ankle] - halfway).argmin())
    # The toes are named too, so that they stay put under a leg that is scaled unevenly.
    foot = [chain[ankle], *skeleton.children[chain[ankle]]]
    return LegJoints(chain[:hip], [chain[hip:knee], chain[knee:ankle], foot])
