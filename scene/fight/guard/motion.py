"""A guard's motion: a track for each constraint that it lays on a bone or a shield."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.polish.tracks import Track, blend_tracks, build_idle_track, weaken_offsets
from ....solvers.vectors import widen_flags


class Purpose(StrEnum):
    """Says what a track's matrices are, in the order of its constraints. The values are stored."""

    SETTLE = "SETTLE"
    """The offset from a bone's own pose to the one that IK gives it."""
    LET_GO = "LET_GO"
    """The offset to the pose that its constraints give it. Those are muted meanwhile."""
    OFFSET = "OFFSET"
    """The guard's offset to a bone, after either of those. The guard's Influence fades it."""
    SLIDE = "SLIDE"
    """A shield's pose in the world."""
    GRIP = "GRIP"
    """The same pose in the space of its hand."""
    UNGUARDED = "UNGUARDED"
    VOLUME = "VOLUME"
    """The poses of a shield and its volume with no guard, which a low Influence goes back to."""


class Channel(NamedTuple):
    """Says what a track moves, and how."""

    purpose: Purpose
    bone: str = ""
    """The bone that is moved, or the hand that grips."""
    shield: Object | None = None

    @property
    def is_of_bone(self) -> bool:
        """Return whether its track moves a bone, and not a shield."""
        return self.purpose in {Purpose.SETTLE, Purpose.LET_GO, Purpose.OFFSET}


Motion = dict[Channel, Track]


def replay_motion(planned: Motion, earlier: Motion, weights: Array) -> Motion:
    """Return the planned motion, with the (F,) `weights` of the earlier one in its place."""
    if not weights.any():
        return planned
    idle = build_idle_track(len(weights))
    motion = {}
    for channel in planned | earlier:
        new = planned.get(channel)
        old = earlier.get(channel)
        if not channel.is_of_bone:
            # A shield has a pose even where it is not away.
            idle_shield = idle._replace(matrices=(new or old or idle).matrices)
            track = blend_tracks(new or idle_shield, old or idle_shield, weights)
        elif channel.purpose == Purpose.OFFSET:
            track = blend_tracks(new or idle, old or idle, weights)
        else:
            track = _replay_settling(new or idle, old or idle, weights)
        if track.away.any() or not channel.is_of_bone:
            motion[channel] = track
    return motion


def subtract_baked(motion: Motion, baked: Array) -> Motion:
    """Return what is left for constraints to do, if keys have the (F,) shares that are `baked`."""
    if not baked.any():
        return motion
    left = {}
    for channel, (matrices, away) in motion.items():
        if channel.purpose == Purpose.OFFSET:
            track = Track(weaken_offsets(matrices, 1 - baked), away & (baked < 1))
        elif channel.is_of_bone:
            # Its driver would override baked keys on `mute`, so it goes on to cover their frames.
            is_needed = (away & (baked < 1)).any()
            track = Track(weaken_offsets(matrices, 1.0 * (baked == 0)), away & is_needed)
        else:
            track = Track(matrices, away)
        if track.away.any():
            left[channel] = track
    return left


def _replay_settling(new: Track, old: Track, weights: Array) -> Track:
    """Take each frame from one track or the other, as half of a settling is no pose at all."""
    is_old = (weights == 1) | ((weights > 0) & ~widen_flags(new.away))
    matrices = np.where(is_old[:, None, None], old.matrices, new.matrices)
    return Track(matrices, (old.away & (weights > 0)) | (new.away & (weights < 1)))
