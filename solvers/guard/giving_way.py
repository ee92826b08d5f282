"""Keep a character's shields out of each other's way.

The hands swing outward around the chest until their shields are apart. A shield stands firm at its
own stops, and there the other one does all of the giving way. In a burst there may be no time for
that, so a shield that is still in the line of the other's shot also slips aside or back.

Paths have a row for each of F frames, and lengths are in metres for a person.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import rotate_vectors
from .figures import Figure, Rigid
from .hand_paths import HandPath
from .parries import BRACE_SECONDS, Defender, Incoming, Parries, Shield
from .rows import normalize_rows, row_dots, row_lengths
from .spaces import FigureSpace
from .timelines import Timeline
from .timing import blend_toward_events, ease_around, sample_at, smoothstep

_GAP = 0.09
"""The room that is left between two rims."""
_LINE_MARGIN = 0.03
"""And between a rim and a shot."""
_SHIELD_DEPTH = 0.2
"""How far a shield bulges, in widths."""
_EASE_SECONDS = 0.17
_WIDEST_SWING = math.radians(60)
_LEAST_MOBILITY = 0.3
"""Two hands that are both less free than this, in all, no longer make all of the room."""
_FIXED_SEPARATION = math.radians(55)
"""A guard that is not lively keeps its shields this far apart, whatever their size and height."""

# The seconds before and after a stop in which the other hand makes way, in which the hand that is
# there makes way for nothing, and in which two shields that brace belong together.
_MAKE_WAY_WINDOW = (0.45, 0.5)
_STAND_FIRM_WINDOW = (0.22, 0.25)
_BRACE_WINDOW = (BRACE_SECONDS / 0.3, 0.8)


def find_outward_angles(
    defender: Defender,
    figure: Figure,
    space: FigureSpace,
    timelines: Sequence[Timeline],
    paths: Sequence[HandPath],
) -> Array:
    """Return the (2, F) angles by which each arm swings outward, in radians.

    `space` has every frame. `timelines` and `paths` have one for each arm.
    """
    shields = [defender.shields[defender.find_held_shield(arm)] for arm in range(len(paths))]
    if len(shields) < 2 or any(shield.is_bare_hand for shield in shields):
        return np.zeros((2, defender.frame_count))

    def fade_around(times: Array, window: tuple[float, float]) -> Array:
        nothing = np.zeros((len(times), 1))
        return blend_toward_events(defender.frame_count, times, nothing, window, defender.second)[1]

    sides = [path.arm.side for path in paths]
    at_rest = [
        figure.chest.points_to_local(space.points_from_world(shield.pose.origin))
        for shield in shields
    ]
    mobility = 1 - np.array([fade_around(each.times, _STAND_FIRM_WINDOW) for each in timelines])
    are_braced = [np.array([stop.is_braced for stop in each.parries], bool) for each in timelines]
    if not defender.is_lively:
        centres, needs_room = [], []
        for timeline, resting, is_braced in zip(timelines, at_rest, are_braced, strict=True):
            at_stops = defender.sample_space(timeline.times).points_from_world(timeline.centres)
            at_stops = figure.chest.sample(timeline.times).points_to_local(at_stops)
            centres.append(timeline.schedule.blend_vectors(resting, at_stops))
            needs_room.append(fade_around(timeline.times[~is_braced], _MAKE_WAY_WINDOW))
        shortfalls = _FIXED_SEPARATION - _measure_separations(centres, sides)
        return shortfalls.clip(0, _FIXED_SEPARATION) * np.array(needs_room[::-1]) * mobility

    centres = [
        _trace_shield(timeline, path, resting)
        for timeline, path, resting in zip(timelines, paths, at_rest, strict=True)
    ]
    needed = _measure_needed_separations(centres, shields, defender.metre)
    shortfalls = (needed - _measure_separations(centres, sides)).clip(0, _WIDEST_SWING)
    # Where neither hand guards, the shields stay as the artist has them.
    shortfalls *= smoothstep(2 * np.maximum(*(each.schedule.engagement for each in timelines)))
    if are_braced[0].any():
        shortfalls *= 1 - fade_around(timelines[0].times[are_braced[0]], _BRACE_WINDOW)
    mobility[[shield.is_prop for shield in shields]] = 0
    return shortfalls * mobility / np.maximum(mobility.sum(axis=0), _LEAST_MOBILITY)


def measure_rims(normals: Array, ways: Array, width: float) -> Array:
    """Return (N,) how far shields with these normals reach from their middles along unit `ways`."""
    facings = np.abs(row_dots(ways, normals)).clip(0, 1)
    return width * (np.sqrt(1 - facings**2) / 2 + _SHIELD_DEPTH * facings)


def leave_lines_of_fire(
    defender: Defender,
    shots: list[Incoming],
    parries: Parries,
    shield_index: int,
    timeline: Timeline,
    poses: Rigid,
) -> Rigid:
    """Return the (F,) `poses` of one shield in the world, off the lines of the others' shots."""
    shield = defender.shields[shield_index]
    backed = {gesture.shot for gesture in parries.gestures if gesture.shield == shield_index}
    blocks = [
        parry
        for parry in parries.met.values()
        if parry.shield != shield_index and parry.shot not in backed
    ]
    if not blocks:
        return poses
    times = np.array([block.time for block in blocks])
    directions = np.array([block.direction for block in blocks])
    margins = np.array([shots[block.shot].size for block in blocks]) + _LINE_MARGIN * defender.metre
    offsets = sample_at(poses.origin, times) - np.array([block.point for block in blocks])
    depths = row_dots(offsets, directions)
    asides = offsets - directions * depths[:, None]
    farthest_rim = shield.width * math.hypot(0.5, _SHIELD_DEPTH)
    if (row_lengths(asides) > farthest_rim + margins).all():
        return poses

    normals = rotate_vectors(poses.sample(times).turn, UP)
    ways = normalize_rows(asides)
    to_go_aside = measure_rims(normals, ways, shield.width) + margins - row_lengths(asides)
    to_go_back = measure_rims(normals, directions, shield.width) + margins - depths
    to_go_back -= _SHIELD_DEPTH * shield.width / 2

    shifts = np.zeros_like(poses.origin)
    frames = _EASE_SECONDS * defender.second
    for row in np.flatnonzero((to_go_aside > 0) & (to_go_back > 0)):
        # Back is toward its own hand, so there is less room for that.
        goes_back = 2 * to_go_back[row] < to_go_aside[row]
        shift = directions[row] * to_go_back[row] if goes_back else ways[row] * to_go_aside[row]
        shifts += np.outer(ease_around(len(shifts), times[row], frames, frames), shift)
    shifts[timeline.is_at_stop] = 0
    return Rigid(poses.turn, poses.origin + shifts)


def _trace_shield(timeline: Timeline, path: HandPath, at_rest: Array) -> Array:
    """Return (F, 3) about where the middle of a shield is, as its hand follows `path`."""
    offsets = timeline.schedule.blend_vectors(
        at_rest - path.arm.wrist, path.stop_centres - sample_at(path.wrists, timeline.times)
    )
    return path.wrists + rotate_vectors(path.turns, offsets)


def _measure_separations(centres: Sequence[Array], sides: Sequence[int]) -> Array:
    """Return the (F,) angles around the chest between two (F, 3) paths, negative if they cross."""
    # The angles from straight ahead, each toward its own side, add up to that between the two.
    # A shield behind the back counts as well out to its side.
    angles = [
        np.arctan2(side * x + np.maximum(y, 0), np.abs(y))
        for (x, y, _), side in zip((each.T for each in centres), sides, strict=True)
    ]
    return np.add(*angles)


def _measure_needed_separations(
    centres: Sequence[Array], shields: Sequence[Shield], metre: float
) -> Array:
    """Return the (F,) angles around the chest that leave `_GAP` between two shields."""
    span = sum(shield.width for shield in shields) / 2 / metre + _GAP
    left, right = (np.hypot(each[:, 0], each[:, 1]) for each in centres)
    angles = 2 * np.arcsin(span / np.maximum(left + right, 1.15 * span))
    # One that is well above the other needs less.
    rises = (centres[0][:, 2] - centres[1][:, 2]) / span
    return angles * (1 - rises**2 / 1.5)
