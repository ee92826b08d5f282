"""Find where a hand and its shield meet a shot, once the trunk has a posture for it.

A stance depends only on its own shot and on the artist's animation, so no other shot moves it.
Arrays have a row for each of N shots. Lengths are in metres for a person.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import from_axis_angle, rotate_vectors
from .balance import Balance
from .figures import (
    Arm,
    Figure,
    Rigid,
    measure_outward_headings,
)
from .limbs import Capsule
from .postures import take_postures
from .rows import normalize_rows, row_dots, row_lengths, soft_clamp

HOLD_DISTANCE = 0.38
"""Farther than this from its wrist, a shield is on its own."""

# From the palm to the shield: room for curled fingers. Within these it stays on its volume.
PALM_GAP = 0.21
_MAX_PALM_GAP = 0.25
PALM_HEIGHT = 0.07
"""How far the middle of the palm is above the wrist."""
# From the shoulder to the wrist, over the length of the arm.
_EASY_REACH = 0.86
LONGEST_REACH = 0.93
_MAX_OFF_CENTRE = 0.22
"""How far from a shield's middle it may take a shot that is hard to reach, in widths."""
_STRETCHED_OFF_CENTRE = 0.3
"""The same for a lively guard."""

_BIG_SKULL = 0.25
"""The radius of a cartoon's head. A person's is about half of that."""

# The headings of a wrist, outward from the chest's.
_FARTHEST_ACROSS = math.radians(-25)
_FARTHEST_BEHIND = math.radians(100)


class Stances(NamedTuple):
    """How one arm would parry each of N shots."""

    centres: Array
    """(N, 3) the middle of the shield."""
    wrists: Array
    """(N, 3)"""
    strains: Array
    """(N,) 0 for what is in easy reach, and about 1 for what is 20 cm beyond it."""


class ShotLines(NamedTuple):
    """The lines that shots come in on. A distance counts from the entry, back toward the gun."""

    entries: Array
    backward: Array
    """Both are (N, 3)."""

    def convert_to_local(self, pose: Rigid) -> "ShotLines":
        """Return the same lines in the local space of `pose`."""
        return ShotLines(pose.points_to_local(self.entries), pose.vectors_to_local(self.backward))

    def find_points(self, distances: Array) -> Array:
        """Return the (N, 3) points at those distances."""
        return self.entries + self.backward * distances[:, None]

    def intersect_spheres(self, centres: Array, radii: Array | float) -> Array:
        """Return the distance at which each shot enters its sphere.

        One that grazes or misses it gets a point somewhat before it passes the centre.
        """
        nearest = row_dots(centres - self.entries, self.backward)
        miss = row_lengths(self.find_points(nearest) - centres)
        return nearest + np.sqrt(np.maximum(radii**2 - miss**2, radii**2 / 2))


def find_stances(
    figure: Figure,
    balance: Balance,
    arm: Arm,
    postures: Array,
    lines: ShotLines,
    offsets: Array,
    distances_to_body: Array,
    shield_width: float,
    is_lively: bool,
) -> Stances:
    """Return how `arm` would parry each shot, with the trunk in the (N, 9) `postures`.

    The figure, its balance and its arm have a row for each shot, and all is in figure space. The
    `lines` enter the shield's volume, and strike the body after `distances_to_body`. The middle
    of the shield is to be beside each line, by the (N, 3) `offsets`.
    """
    # All that follows is in chest space.
    chest = figure.chest
    chest_move = chest.invert() @ take_postures(figure, balance, postures).chest @ chest
    shot_lines = lines.convert_to_local(chest)
    lines = lines._replace(entries=lines.entries + offsets).convert_to_local(chest)
    arm = arm.convert_to_local(chest)
    arm_lengths = np.add(*arm.bone_lengths)

    # The palm meets the line at an easy reach from the shoulder, and clear of the head.
    reach_centres = chest_move.transform(arm.shoulder + UP * PALM_HEIGHT)
    skulls = chest_move.transform(chest.points_to_local(figure.head.origin))
    palm_distances = lines.intersect_spheres(reach_centres, _EASY_REACH * arm_lengths)
    past_the_head = lines.intersect_spheres(skulls, figure.skull + 2 * PALM_HEIGHT)
    if is_lively and figure.skull > _BIG_SKULL:
        # No arm reaches past a cartoon's head, so there the hand goes only as far out as it can.
        past_the_head = np.minimum(
            past_the_head, lines.intersect_spheres(reach_centres, 1.1 * arm_lengths)
        )
    palm_distances = np.maximum(palm_distances, past_the_head)

    # A shot may end on this very forearm or hand, which will not be where the shot found it.
    forearm = Capsule(arm.elbow, arm.wrist + (arm.wrist - arm.elbow) * 0.7, 0.12)
    impacts = shot_lines.find_points(-distances_to_body)
    ends_on_forearm = row_lengths(forearm.measure_offsets(impacts)) < forearm.radius
    distances_to_body = np.where(ends_on_forearm, arm_lengths, distances_to_body)

    # The shield stays on its volume, at distance 0, if the palm's gap and the body allow that.
    shield_distances = np.clip(0, palm_distances + PALM_GAP, palm_distances + _MAX_PALM_GAP)
    shield_distances = np.maximum(shield_distances, 0.08 - distances_to_body)
    palm_distances = np.maximum(palm_distances, shield_distances - _MAX_PALM_GAP)

    # Where the wrist falls short of the line, the shield takes the shot off its centre.
    palms = chest_move.points_to_local(lines.find_points(palm_distances))
    wanted_wrists = palms - UP * PALM_HEIGHT
    wrists = clamp_to_reach(arm.side, arm.shoulder, wanted_wrists, arm_lengths)
    shortfalls = rotate_vectors(chest_move.turn, wrists - wanted_wrists)
    shortfalls -= lines.backward * row_dots(shortfalls, lines.backward)[:, None]
    farthest = _MAX_OFF_CENTRE * shield_width
    off_centre = lines.entries - shot_lines.entries + soft_clamp(shortfalls, farthest)
    if is_lively:
        # It stays with a hand that falls short: nearer to its rim, and nearer to the body.
        farthest = _STRETCHED_OFF_CENTRE * shield_width
        off_centre = lines.entries - shot_lines.entries + shortfalls
        reached = row_dots(
            chest_move.transform(wrists + UP * PALM_HEIGHT) - lines.entries, lines.backward
        )
        nearest = np.maximum(reached + _MAX_PALM_GAP, 0.08 - distances_to_body)
        shield_distances = np.minimum(shield_distances, nearest)
    limits = np.maximum(row_lengths(offsets), farthest)
    off_centre /= np.maximum(row_lengths(off_centre) / limits, 1)[:, None]

    return Stances(
        centres=chest.transform(shot_lines.find_points(shield_distances) + off_centre),
        wrists=chest.transform(chest_move.transform(wrists)),
        strains=5 * row_lengths(shortfalls),
    )


def clamp_to_reach(
    side: int,
    shoulders: Array,
    wrists: Array,
    arm_lengths: Array,
    longest: Array | float = LONGEST_REACH,
) -> Array:
    """Return the points nearest to the (N, 3) `wrists` that an arm can reach, in chest space.

    `longest` is the share of its length that it may stretch to.
    """
    headings = measure_outward_headings(wrists, side)
    corrections = headings.clip(_FARTHEST_ACROSS, _FARTHEST_BEHIND) - headings
    reaches = rotate_vectors(from_axis_angle(UP[None], corrections * side), wrists) - shoulders
    spans = row_lengths(reaches).clip(arm_lengths / 2, longest * arm_lengths)
    return shoulders + normalize_rows(reaches) * spans[:, None]
