"""Animate a shield: from where the artist has it to each of its parries, and back.

A shield swings about a pivot, which is its wrist or else its volume, so it goes around the body
and never across. Everything is in the world, with a row for each of F frames.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import orient_to_normals, roll_rotations, to_quaternions
from ..quaternions import multiply, rotate_vectors
from .figures import Rigid
from .parries import Defender, Shield
from .rows import normalize_rows, row_lengths
from .timelines import Timeline
from .timing import limit_speed, sample_at

_CORRECTION_SECONDS = 0.25


class Pivot(NamedTuple):
    """The poses of what carries a shield: as the artist has it, and with the guard on."""

    animated: Rigid
    guarded: Rigid


def make_volume_pivot(shield: Shield, timeline: Timeline) -> Pivot:
    """Return the pivot of a shield that no arm holds: its volume, shifted by the recoil."""
    volume = shield.volume
    return Pivot(volume, Rigid(volume.turn, volume.origin + timeline.recoil_offsets))


def animate_shield(defender: Defender, shield: Shield, timeline: Timeline, pivot: Pivot) -> Rigid:
    """Return the shield's pose on each frame."""
    stop_rotations = to_quaternions(
        roll_rotations(orient_to_normals(timeline.normals), shield.roll)
    )
    stop_centres = timeline.centres + sample_at(timeline.recoil_offsets, timeline.times)

    # Blend the poses relative to the pivot.
    at_rest = pivot.animated.invert() @ shield.pose
    at_stops = pivot.guarded.sample(timeline.times).invert() @ Rigid(stop_rotations, stop_centres)
    local_rotations = timeline.schedule.blend_rotations(at_rest.turn, at_stops.turn)
    rotations = multiply(pivot.guarded.turn, local_rotations)
    # The offset from the pivot is blended along the shield's own axes, which makes the path an arc.
    offsets = timeline.schedule.blend_vectors(
        at_rest.vectors_to_local(at_rest.origin), at_stops.vectors_to_local(at_stops.origin)
    )
    centres = pivot.guarded.origin + rotate_vectors(rotations, offsets)
    if defender.is_lively and timeline.parries:
        is_at_stop = timeline.is_at_stop
        rotations[is_at_stop] = stop_rotations[timeline.stop_indices[is_at_stop]]
        centres += _correct_at_stops(shield, timeline, centres, defender.second)

    # It stays off the floor, unless the artist has it lower.
    lowest = np.minimum(shield.lowest, shield.pose.origin[:, 2])
    centres[:, 2] = np.maximum(centres[:, 2], lowest)
    centres = _apply_top_speed(shield, centres, timeline.is_at_stop, defender.top_speed)
    return Rigid(rotations, centres)


def _correct_at_stops(shield: Shield, timeline: Timeline, centres: Array, fps: float) -> Array:
    """Return (F, 3) offsets that put the shield just where each stop was planned.

    Other shots move the wrist a little, and this keeps that from moving the hit.
    """
    frames = np.flatnonzero(timeline.is_at_stop)
    stops = timeline.stop_indices[frames]
    origins = shield.volume.origin
    on_volume = timeline.centres - sample_at(origins, timeline.times)
    thrusts = timeline.thrusts[stops] * (frames - timeline.times[stops])[:, None]
    errors = origins[frames] + on_volume[stops] + thrusts - centres[frames]

    # It fades to nothing on the frames that are far from every stop.
    reach = round(_CORRECTION_SECONDS * fps)
    is_near = np.convolve(timeline.is_at_stop, np.ones(2 * reach + 1))[reach:][: len(centres)] > 0
    known = np.flatnonzero(timeline.is_at_stop | ~is_near)
    offsets = np.zeros_like(centres)
    offsets[frames] = errors
    all_frames = np.arange(len(centres))
    return np.column_stack([np.interp(all_frames, known, values[known]) for values in offsets.T])


def _apply_top_speed(shield: Shield, centres: Array, is_at_stop: Array, top_speed: float) -> Array:
    """Return the (F, 3) `centres`, slowed to the top speed, or to the artist's if that is more."""
    # What a fast volume adds, as on a moving train, is not the shield's doing.
    volume_steps = np.diff(shield.volume.origin, axis=0, prepend=shield.volume.origin[:1])
    excess_speeds = np.maximum(row_lengths(volume_steps) - top_speed / 2, 0)
    drift = np.cumsum(normalize_rows(volume_steps) * excess_speeds[:, None], axis=0)

    animated_steps = row_lengths(np.diff(shield.pose.origin - drift, axis=0))
    longest_steps = np.maximum(animated_steps, 0.999 * top_speed)
    return limit_speed(centres - drift, longest_steps, is_at_stop) + drift
