"""Where a hand's shield meets a shot, and how the body stands for that.

A stance depends only on its own shot and on the artist's animation, so no other shot moves it.
Arrays have a row for each of N shots. Lengths are in metres for a person.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import from_axis_angle, rotate_vectors
from .arms import Capsule
from .figures import (
    BACK,
    Arm,
    Figure,
    Rigid,
    bend_chain,
    make_identity,
    measure_headings,
    measure_outward_headings,
)
from .rows import normalize_rows, row_cross, row_dots, row_lengths, soft_clamp
from .timing import sample_at

HOLD_DISTANCE = 0.38
"""Farther than this from its wrist, a shield is on its own."""

# From the palm to the shield: room for curled fingers. Within these it stays on its volume.
_MIN_PALM_GAP = 0.21
_MAX_PALM_GAP = 0.25
_PALM_HEIGHT = 0.07
"""How far the middle of the palm is above the wrist."""
# From the shoulder to the wrist, over the length of the arm.
_EASY_REACH = 0.86
_LONGEST_REACH = 0.93
_MAX_OFF_CENTRE = 0.22
"""How far from a shield's middle it may take a shot that is hard to reach, in widths."""

# The headings of a wrist, outward from the chest's.
_FARTHEST_ACROSS = math.radians(-25)
_EASIEST_HEADING = math.radians(25)
_FARTHEST_BEHIND = math.radians(100)

_MAX_TWIST = math.radians(65)
"""How far the chest twists on the hips."""
# How far the spine leans toward a low shot, and away from a high one.
_MAX_STOOP = math.radians(32)
_MAX_ARCH = math.radians(-12)


class Stances(NamedTuple):
    """How one arm would parry each of N shots."""

    centres: Array
    """(N, 3) the middle of the shield."""
    wrists: Array
    """(N, 3)"""
    bends: Array
    """(N, 3) the bend of the spine, as rotation vectors in chest space."""
    strains: Array
    """(N,) 0 for an easy parry, and about 1 for an awkward one."""


class _ShotLines(NamedTuple):
    """The lines that shots come in on. A distance counts from the entry, back toward the gun."""

    entries: Array
    backward: Array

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
    arm: Arm,
    times: Array,
    entries: Array,
    directions: Array,
    distances_to_body: Array,
    shield_width: float,
) -> Stances:
    """Return how `arm` would parry each shot. Points are in figure space.

    At the (N,) `times` the shots enter the shield's volume at the (N, 3) `entries`. They fly on
    along the unit `directions`, and would strike the body after `distances_to_body`.
    """
    # All that follows is in chest space.
    chest = figure.chest.sample(times)
    lines = _ShotLines(chest.points_to_local(entries), chest.vectors_to_local(-directions))
    arm_lengths = arm.sample_length(times)

    def sample_joint(joint: Array) -> Array:
        return chest.points_to_local(sample_at(joint, times))

    # The spine bends toward where the shot comes within about an arm's length.
    approaches = lines.find_points(lines.intersect_spheres(np.zeros(3), 1.2 * arm_lengths))
    headings = measure_outward_headings(approaches, arm.side)
    twists = np.zeros(len(times))
    bends = np.zeros((len(times), 3))
    if figure.spine:
        twists = _choose_twists(figure.hips.sample(times), chest, arm.side, headings)
        bends = _choose_leans(approaches) + np.outer(twists * arm.side, UP)
    spine = [sample_joint(joint) for joint in figure.spine]
    chest_move = bend_chain(make_identity(len(times)), spine, bends)[-1]

    # The palm meets the line at an easy reach from the shoulder, and clear of the head.
    shoulders = sample_joint(arm.shoulder)
    reach_centres = chest_move.transform(shoulders + UP * _PALM_HEIGHT)
    skulls = chest_move.transform(sample_joint(figure.head.origin))
    palm_distances = np.maximum(
        lines.intersect_spheres(reach_centres, _EASY_REACH * arm_lengths),
        lines.intersect_spheres(skulls, figure.skull + 2 * _PALM_HEIGHT),
    )

    # A shot may end on this very forearm or hand, which will not be where the shot found it.
    elbows = sample_joint(arm.elbow)
    animated_wrists = sample_joint(arm.wrist)
    forearm = Capsule(elbows, animated_wrists + (animated_wrists - elbows) * 0.7, 0.12)
    impacts = lines.find_points(-distances_to_body)
    ends_on_forearm = row_lengths(forearm.measure_offsets(impacts)) < forearm.radius
    distances_to_body = np.where(ends_on_forearm, arm_lengths, distances_to_body)

    # The shield stays on its volume, at distance 0, if the palm's gap and the body allow that.
    shield_distances = np.clip(0, palm_distances + _MIN_PALM_GAP, palm_distances + _MAX_PALM_GAP)
    shield_distances = np.maximum(shield_distances, 0.08 - distances_to_body)
    palm_distances = np.maximum(palm_distances, shield_distances - _MAX_PALM_GAP)

    # Where the wrist falls short of the line, the shield takes the shot off its centre.
    palms = chest_move.points_to_local(lines.find_points(palm_distances))
    wanted_wrists = palms - UP * _PALM_HEIGHT
    wrists = clamp_to_reach(arm.side, shoulders, wanted_wrists, arm_lengths)
    shortfalls = rotate_vectors(chest_move.turn, wrists - wanted_wrists)
    shortfalls -= lines.backward * row_dots(shortfalls, lines.backward)[:, None]
    off_centre = soft_clamp(shortfalls, _MAX_OFF_CENTRE * shield_width)
    centres = lines.find_points(shield_distances) + off_centre

    across_the_chest = np.maximum(_EASIEST_HEADING - headings + twists, 0)
    strains = twists**2 + across_the_chest**2 + 5 * row_lengths(shortfalls)
    wrists = chest_move.transform(wrists)
    return Stances(chest.transform(centres), chest.transform(wrists), bends, strains)


def clamp_to_reach(side: int, shoulders: Array, wrists: Array, arm_lengths: Array) -> Array:
    """Return the points nearest to the (N, 3) `wrists` that an arm can reach, in chest space."""
    headings = measure_outward_headings(wrists, side)
    corrections = headings.clip(_FARTHEST_ACROSS, _FARTHEST_BEHIND) - headings
    reaches = rotate_vectors(from_axis_angle(UP[None], corrections * side), wrists) - shoulders
    spans = row_lengths(reaches).clip(arm_lengths / 2, _LONGEST_REACH * arm_lengths)
    return shoulders + normalize_rows(reaches) * spans[:, None]


def _choose_twists(hips: Rigid, chest: Rigid, side: int, headings: Array) -> Array:
    """Return how far the spine twists outward for shots from those outward `headings`.

    The twist that the artist has given it counts toward the limit.
    """
    chest_forward = hips.vectors_to_local(rotate_vectors(chest.turn, -BACK))
    animated_twists = measure_headings(chest_forward) * side
    least = (-_MAX_TWIST - animated_twists).clip(-_MAX_TWIST, 0)
    most = (_MAX_TWIST - animated_twists).clip(0, _MAX_TWIST)
    return (0.55 * (headings - _EASIEST_HEADING)).clip(least, most)


def _choose_leans(approaches: Array) -> Array:
    """Return rotation vectors that stoop toward low points, and arch away from high ones."""
    heights = approaches[:, 2]
    stoops = (0.08 - 0.9 * (heights + 0.15)).clip(0.08, _MAX_STOOP)
    angles = np.maximum(stoops - 0.5 * np.maximum(heights - 0.2, 0), _MAX_ARCH)
    return row_cross(UP[None], normalize_rows(approaches)) * angles[:, None]
