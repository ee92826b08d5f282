"""Find the parts of a body that shots go for: its head, its flanks and its thighs."""

from itertools import pairwise

import numpy as np

from ....solvers.checks import Array
from ....solvers.vectors import unit
from ....solvers.volley.samples import ARMS, FLANK, HEAD, SIDES, THIGH, ZONES
from ...rigs.anatomy import Anatomy

_ABOVE_THE_NECK = 0.04
"""In statures: how far the middle of a face is above the head's joint."""
_THIGH_HEIGHT = 0.8
"""As a share of the height of the hips."""
_LEAST_SPAN = 0.38
"""In statures: how far under the head a shot at a thigh goes, if the knee is that low."""
_FLANK_WEIGHTS = (0.3, 0.4, 0.3)
"""A flank lies between the shoulder, the chest and the thigh, by these weights."""


def track_zones(anatomy: Anatomy | None, bones: Array, chests: Array, stature: float) -> Array:
    """Return (F, ZONES, ARMS, 3) points in the world, inside each part of a body on each side.

    `bones` are (F, bones, 4, 4) world matrices, and `chests` are the chest's (F, 2, 3) ends. The
    middle of the chest stands in for any part that the character lacks.
    """
    middles = chests.mean(axis=1)
    zones = np.tile(middles[:, None, None], (1, ZONES, ARMS, 1))
    if not anatomy or len(anatomy.limbs) < ARMS:
        return zones
    rest = anatomy.skeleton.head

    def track(joint: str, point: Array) -> Array:
        matrices = anatomy.compute_deform_matrices(bones, joint)
        return matrices[:, :3, :3] @ point + matrices[:, :3, 3]

    shoulders = [limb.parts[1][0] for limb in anatomy.limbs]
    left, right = rest[shoulders[0]], rest[shoulders[1]]
    up = unit((left + right) / 2 - rest[anatomy.hips])
    if anatomy.neck:
        head = anatomy.neck[-1]
        bases = track(head, rest[head])
        upward = unit((track(head, rest[head] + up) - bases).T).T
        zones[:, HEAD] = (bases + upward * _ABOVE_THE_NECK * stature)[:, None]
    for arm, (side, shoulder) in enumerate(zip(SIDES, shoulders, strict=True)):
        thigh = _find_thigh(anatomy, up, (left - right) * side)
        if thigh:
            joint, middle, end = thigh
            highs, lows = track(joint, middle), track(joint, end)
            # In a crouch, a shot has to go for the knee to be a low one.
            excess = highs[:, 2] - zones[:, HEAD, arm, 2] + _LEAST_SPAN * stature
            shares = (excess / np.maximum(highs[:, 2] - lows[:, 2], 1e-9)).clip(0, 1)
            shares *= zones[:, HEAD, arm, 2] > highs[:, 2]
            zones[:, THIGH, arm] = highs + (lows - highs) * shares[:, None]
        corners = [track(shoulder, rest[shoulder]), middles, zones[:, THIGH, arm]]
        zones[:, FLANK, arm] = np.average(corners, axis=0, weights=_FLANK_WEIGHTS)
    return zones


def _find_thigh(anatomy: Anatomy, up: Array, outward: Array) -> tuple[str, Array, Array] | None:
    """Return the joint of the thigh on the `outward` side, a point in it at rest, and its end."""
    skeleton = anatomy.skeleton
    rest = skeleton.head
    hips = rest[anatomy.hips]
    heights = {joint: float((rest[joint] - hips) @ up) for joint in skeleton.joints}
    trunk = skeleton.list_path_to(anatomy.hips)
    on_this_side = []
    for joint in skeleton.joints:
        # Some rigs hang the feet from the root, and such a foot leads to no thigh.
        is_on_a_limb = skeleton.parent[joint] and skeleton.parent[joint] not in trunk
        if is_on_a_limb and (rest[joint] - hips) @ outward > 0:
            on_this_side.append(joint)
    foot = min(on_this_side, key=heights.__getitem__, default=anatomy.hips)
    level = (1 - _THIGH_HEIGHT) * heights[foot]
    for upper, lower in pairwise(skeleton.list_path_to(foot)):
        if heights[upper] > level >= heights[lower]:
            share = (heights[upper] - level) / (heights[upper] - heights[lower])
            return upper, rest[upper] + (rest[lower] - rest[upper]) * share, rest[lower]
    return None
