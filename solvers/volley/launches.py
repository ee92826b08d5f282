"""Find when a shot must leave a moving gun, and when a ricochet meets a moving target.

A track is (F, 3): a point on each frame, which moves straight between frames.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import length

_BISECTIONS = 40


def find_launch_times(track: Array, points: Array, landings: Array, speed: float | Array) -> Array:
    """Return when shots must leave a gun on `track`, to be at (N, 3) `points` at (N,) `landings`.

    Times count frames from the track's first, and `speed` is in units a frame.
    """
    is_moving = has_motion(track)
    muzzles = track if is_moving else track[:1]
    distances = length((points - muzzles[:, None]).T).max(axis=1)
    early = landings - distances / speed
    late = landings
    for _ in range(_BISECTIONS):
        middle = (early + late) / 2
        if is_moving:
            distances = length((points - sample_track(track, middle)).T)
        is_in_time = distances <= speed * (landings - middle)
        early = np.where(is_in_time, middle, early)
        late = np.where(is_in_time, late, middle)
    return early


def sample_track(track: Array, times: Array) -> Array:
    """Return a track's (N, 3) points at times that count frames from its first."""
    rows = np.arange(len(track))
    return np.column_stack([np.interp(times, rows, coordinates) for coordinates in track.T])


def has_motion(track: Array) -> bool:
    """Return whether a track's point moves at all."""
    return bool(np.ptp(track, axis=0).any())


class DeflectTarget(NamedTuple):
    """A point that a ricochet is sent at, on each frame from `first` on."""

    first: int
    points: Array
    """(F, 3)"""

    def locate(self, time: float) -> Array:
        """Return where it is at a time of the scene."""
        return sample_track(self.points, np.array([time - self.first]))[0]

    def find_arrival_time(self, point: Array, start: float, speed: float | Array) -> float:
        """Return when a shot gets there that leaves `point` at `start`, in units a frame."""
        # This is a launch, with time in reverse.
        last = self.first + len(self.points) - 1
        times = find_launch_times(self.points[::-1], point[None], np.array([last - start]), speed)
        return last - times[0]


def build_deflect_target(first: int, poses: Array, corners: Array) -> DeflectTarget:
    """Return the middle of (N, 3) `corners`, which ride on (F, 4, 4) `poses` from frame `first`."""
    return DeflectTarget(first, poses[:, :3, :3] @ corners.mean(axis=0) + poses[:, :3, 3])
