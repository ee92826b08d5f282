"""Work out the values that are keyed on a guard's helpers. F is the number of frames."""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import mark_run_starts
from .figures import Rigid
from .parries import Shield
from .rows import row_lengths


class SlideCurves(NamedTuple):
    """A shield's guarded path, as (F, 3) angles, radii and heights around its volume's centre."""

    coordinates: Array
    shifts: Array
    """How much of each coordinate is the guard's doing."""


def mark_slid_frames(shield: Shield, guarded: Rigid) -> Array:
    """Return (F,) flags for the frames on which the `guarded` shield is off its animated path."""
    return row_lengths(guarded.origin - shield.pose.origin) > 1e-5 * shield.width


def build_slide_curves(animated: Array, guarded: Array) -> SlideCurves:
    """Return a shield's guarded path. Both paths are (F, 3) offsets from its volume's centre."""
    coordinates = _to_cylindrical(guarded)
    shifts = coordinates - _to_cylindrical(animated)
    # It goes the shorter way around.
    shifts[:, 0] = (shifts[:, 0] + math.pi) % math.tau - math.pi
    return SlideCurves(coordinates, shifts)


def build_switch_keys(frames: Array, is_away: Array) -> tuple[Array, Array]:
    """Return the frames and the values, 0 or 1, of stepped keys that are 1 while `is_away`.

    Both arguments are (F,). The keys are 0 before the first frame, and from the last.
    """
    # It takes over a frame sooner, while the helper and the animation still agree.
    is_on = is_away | np.append(is_away[1:], False)
    is_on[-1] = False
    switches = mark_run_starts(is_on)
    return np.append(frames[0] - 1, frames[switches]), np.append(0, is_on[switches])


def _to_cylindrical(offsets: Array) -> Array:
    x, y, z = offsets.T
    return np.column_stack([np.unwrap(np.arctan2(y, x)), np.hypot(x, y), z])
