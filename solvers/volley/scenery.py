"""Find how much of a line of fire is clear of the scenery."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..sweep.boxes import Moves
from ..sweep.lines import cast_lines
from ..sweep.obstacles import Obstacle
from ..sweep.targets import Targets


class Scenery(NamedTuple):
    """All that may stand between the guns and the characters."""

    scene: Targets
    targets: Array
    """The numbers that `scene` knows the scenery by."""
    frames: range
    """The frames on which it is posed. Each stands for those up to the next."""
    muzzles: Array
    """(frames, G, 3) the artist's guns on those frames."""
    chests: Array
    """(frames, C, 2, 3) the characters' chests on those frames."""


def measure_clearances(scenery: Scenery, frames: range, starts: Array, ends: Array) -> Array:
    """Return the share of each line that comes before any scenery, which is 1 for a clear one.

    `starts` and `ends` broadcast to (frames, ..., 3), and the answer is (frames, ...).
    """
    starts, ends = np.broadcast_arrays(starts, ends)
    frames_since_posed = (np.array(frames) - scenery.frames.start) % scenery.frames.step
    lines_per_frame = starts[0].size // 3
    times = np.repeat(frames - frames_since_posed, lines_per_frame)
    lines = Moves.whole(starts.reshape(-1, 3), ends.reshape(-1, 3), 0)
    shares = cast_lines(scenery.scene, scenery.targets, lines, times, partial(_is_turret, scenery))
    return np.minimum(shares, 1).reshape(starts.shape[:-1])


def _is_turret(scenery: Scenery, obstacle: Obstacle, times: Array) -> Array:
    """Return whether, on each of these frames, the obstacle holds a gun and no character."""
    if not scenery.muzzles.size:
        return np.zeros(len(times), bool)
    frames, frame_indices = np.unique(times, return_inverse=True)
    flags = np.zeros(len(frames), bool)
    for index, frame in enumerate(frames.tolist()):
        row = scenery.frames.index(frame)
        if obstacle.holds(scenery.muzzles[row]).any():
            flags[index] = not obstacle.holds(scenery.chests[row].reshape(-1, 3)).any()
    return flags[frame_indices]
