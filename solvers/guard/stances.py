"""Where a shield meets a shot, and how the body stands for that.

A stance depends only on its own shot and on the artist's animation, so no other shot moves it.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import from_axis_angle, rotate_vectors
from ..vectors import dot, length, unit
from .arms import Capsule
from .figures import BACK, Arm, Figure, bent, headings, unmoved
from .timing import at_times, soft_clamp

HELD = 0.38
"""Farther than this from its wrist, a shield is on its own."""

_STAND_OFF = (0.21, 0.25)
"""From the palm to the shield: room for curled fingers. Within these it stays on its volume."""
_PALM = 0.07
"""Above the wrist."""
_BENT, _STRAIGHTEST = 0.86, 0.93
"""From the shoulder to the wrist, over the length of the arm."""
_OFF_CENTRE = 0.22
"""How far from a shield's middle it may take a shot that is hard to reach, in widths."""

# Headings, outward from the chest's.
_ACROSS = math.radians(-25)
_EASIEST = math.radians(25)
_BEHIND = math.radians(100)
_TWIST = math.radians(65)
"""Of the chest on the hips."""
_STOOP, _ARCH = math.radians(32), math.radians(-12)


class Stances(NamedTuple):
    """A row for each shot."""

    centres: Array
    wrists: Array
    bends: Array
    """Of the spine, as rotation vectors that the chest sees."""
    strains: Array
    """About 1 for a block that is awkward."""


def stances(
    figure: Figure, arm: Arm, times: Array, entries: Array, ways: Array, room: Array, width: float
) -> Stances:
    """For shots that enter the volume at `entries`, and fly along `ways` for `room` more."""
    chest = figure.chest.at(times)
    entries = chest.seen(entries)
    outward = chest.seen_way(-ways)
    full = arm.length_at(times)

    def out_to(centres: Array, radii: Array) -> Array:
        """From each entry, back along the shot to where it is that far from its centre."""
        nearest = dot((centres - entries).T, outward.T)
        aside = length((entries + outward * nearest[:, None] - centres).T)
        return nearest + np.sqrt(np.maximum(radii**2 - aside**2, radii**2 / 2))

    places = entries + outward * out_to(0 * entries, 1.2 * full)[:, None]
    heading = headings(places, arm.side)
    twisted = headings(figure.hips.at(times).seen_way(rotate_vectors(chest.turn, -BACK))) * arm.side
    least = (-_TWIST - twisted).clip(-_TWIST, 0)
    most = (_TWIST - twisted).clip(0, _TWIST)
    twist = (0.55 * (heading - _EASIEST)).clip(least, most) * bool(figure.spine)
    stoop = (0.08 - 0.9 * (places[:, 2] + 0.15)).clip(0.08, _STOOP)
    stoop = (stoop - 0.5 * (places[:, 2] - 0.2).clip(0)).clip(_ARCH) * bool(figure.spine)
    bends = np.cross(UP, unit(places.T).T) * stoop[:, None] + np.outer(twist * arm.side, UP)
    spine = [chest.seen(at_times(joint, times)) for joint in figure.spine]
    leaning = bent(unmoved(len(times)), spine, bends)[-1]

    shoulders = chest.seen(at_times(arm.shoulder, times))
    palms = out_to(leaning.placed(shoulders + UP * _PALM), _BENT * full)
    skulls = leaning.placed(chest.seen(figure.head.at(times).origin))
    palms = np.maximum(palms, out_to(skulls, np.array(figure.skull + 2 * _PALM)))
    # Its own arm will not be where the shot found it.
    struck = entries - outward * room[:, None]
    elbows, wrists = (chest.seen(at_times(joint, times)) for joint in (arm.elbow, arm.wrist))
    forearm = Capsule(elbows, wrists + (wrists - elbows) * 0.7, 0.12)
    room = np.where(length(forearm.offsets(struck).T) < forearm.radius, full, room)
    out = np.maximum(np.clip(0, *(palms + gap for gap in _STAND_OFF)), 0.08 - room)
    palms = np.maximum(palms, out - _STAND_OFF[1])
    wanted = leaning.seen(entries + outward * palms[:, None]) - UP * _PALM
    wrists = within_reach(arm, shoulders, wanted, full)
    short = rotate_vectors(leaning.turn, wrists - wanted)
    short -= outward * dot(short.T, outward.T)[:, None]
    centres = entries + outward * out[:, None] + soft_clamp(short, _OFF_CENTRE * width)
    across = (_EASIEST - heading + twist).clip(0)
    strains = twist**2 + across**2 + 5 * length(short.T)
    return Stances(chest.placed(centres), chest.placed(leaning.placed(wrists)), bends, strains)


def within_reach(arm: Arm, shoulders: Array, wrists: Array, full: Array) -> Array:
    """The nearest places that the arm can take, as the chest sees them."""
    heading = headings(wrists, arm.side)
    back = from_axis_angle(UP[None], (heading.clip(_ACROSS, _BEHIND) - heading) * arm.side)
    reaches = rotate_vectors(back, wrists) - shoulders
    spans = length(reaches.T).clip(full / 2, _STRAIGHTEST * full)
    return shoulders + unit(reaches.T).T * spans[:, None]
