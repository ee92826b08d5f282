"""Motion that straight steps would get wrong: jumps, and what spins between two frames.

A jump, as by a constant key, is no path. Where a step looks like one, it is split until the jump
is found or ruled out. That needs no knowledge of what causes it: keys, cycles, drivers or strips.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..checks import Array
from ..vectors import length
from .obstacles import Parts

_SHORTEST = 1 / 256
"""In frames. What still happens within a step this short is a jump."""
_SURPRISE = 0.5
"""A step is suspect if it differs from what was expected by this share of that."""
_PERSISTS = 0.6
"""A jump stays whole in one part of a split step. A change of speed is shared among the parts."""

INSTANT = 1 / 37
"""In frames. No round number of turns a frame brings a thing back in this time."""
_SPINS = 1 / 8
"""A part spins if it leaves its straight way faster than this share of its size in a frame."""
_STEPS_PER_SIZE = 16
_MOST_SUBSTEPS = 128


def split_at_jumps(
    probes_at: Callable[[float], Array], start: float, end: float, expected: Array, slack: Array
) -> Iterator[tuple[float, float, Array]]:
    """Yield the parts of a step, each with its two times and a flag for each probe that jumps.

    `probes_at` gives (N, 3) watched points, with NaN for those that are not there. `expected` has
    their usual velocities, and `slack` how far each may be from that without suspicion.
    """

    def measure_surprise(first: float, last: float) -> Array:
        before = probes_at(first)
        after = probes_at(last)
        astray = length((after - before - expected * (last - first)).T)
        came_or_went = np.isnan(before[:, 0]) != np.isnan(after[:, 0])
        return np.where(came_or_went, np.inf, np.where(np.isnan(astray), 0, astray))

    surprise = measure_surprise(start, end)

    def split(first: float, last: float, suspects: Array) -> Iterator[tuple[float, float, Array]]:
        if last - first <= _SHORTEST * 1.01 or not suspects.any():
            yield first, last, suspects
            return
        is_likely = (first, last) != (start, end) or surprise[suspects].min() == np.inf
        middle = _choose_split(first, last, is_likely)
        for part in ((first, middle), (middle, last)):
            yield from split(*part, suspects & (measure_surprise(*part) >= _PERSISTS * surprise))

    return split(start, end, surprise > _SURPRISE * length(expected.T) * (end - start) + slack)


def _choose_split(start: float, end: float, is_jump_likely: bool) -> float:
    """Keys stand on whole frames, so that is where most jumps are."""
    if is_jump_likely and not end % 1:
        return end - _SHORTEST
    if is_jump_likely and not start % 1:
        return start + _SHORTEST
    return (start + end) / 2


def measure_spin(before: Parts, soon: Parts, after: Parts) -> tuple[int, float]:
    """Find motion that whole frames do not show, such as a propeller's, whatever causes it.

    The parts are one target's on a frame, an INSTANT later, and on the next frame. Returns the
    substeps that it takes to follow them, and how far they may get from their boxes; or zeros.
    """
    substeps = 0.0
    reach = 0.0
    for instance in range(min(before.count, soon.count, after.count)):
        steps = [parts.get(instance) for parts in (before, soon, after)]
        first, early, last = steps
        if not (first and early and last):
            continue
        if not (early.continues(first) and last.continues(first)):  # pyright: ignore[reportArgumentType]
            continue
        start = first.sample_points()
        astray = (early.sample_points() - start) / INSTANT - (last.sample_points() - start)
        speed = float(np.fmax.reduce(length(astray.T)))
        if speed > _SPINS * last.size > 0:
            substeps = max(substeps, speed / last.size * _STEPS_PER_SIZE)
            reach = max(reach, speed / 2)
    return math.ceil(min(substeps, _MOST_SUBSTEPS)), reach
