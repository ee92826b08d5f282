"""Which frames need substeps: those in which a shot may touch a part while either is on an arc."""

import numpy as np

from ....solvers.checks import Array
from ....solvers.sweeps.impacts import Moves
from ....solvers.vectors import length
from .moments import Step
from .obstacles import BULGE, Sweep, near_parts

_STRAIGHT = 1e-5
"""A bend below this share of a shot's stride is rounding."""


class Bends:
    """How far each shot is from where the frame before would have taken it."""

    def __init__(self, count: int) -> None:
        self._strides = np.zeros((count, 3))

    def over(self, frame: Step) -> Array:
        """Ask for every frame, in order."""
        before, strides = self._strides, frame.end.shots.points - frame.start.shots.points
        self._strides = np.where(np.isnan(strides), 0, strides)
        return length((self._strides - before).T)


def has_arrivals(frame: Step, shots: Array) -> bool:
    """Whether a flagged shot came or went, so that its path is unknown."""
    before, after = (np.isnan(moment.shots.points[:, 0]) for moment in (frame.start, frame.end))
    return bool((shots & (before != after)).any())


def needs_substeps(
    frame: Step, pairs: list[Sweep], moves: Moves, bends: Array, can_fall: bool
) -> bool:
    """Straight moves against still parts are exact in one step. All else that is near is not."""
    strides = length((moves.ends - moves.starts).T)
    padded = moves._replace(radii=moves.radii + BULGE * bends)
    earlier, later = frame.start.obstacles, frame.end.obstacles
    # Where a part came, went or was rebuilt, only substeps tell when.
    changed = [(p, old, old) for p, old in earlier.items() if p not in later]
    changed += [pair for pair in pairs if pair[1] is not earlier.get(pair[0])]
    changed += [(p, earlier[p], earlier[p]) for p, _, _ in changed if p in earlier and p in later]
    if any(near_parts(changed, padded._replace(radii=padded.radii + strides))):
        return True
    moving = [pair for pair in pairs if pair[1] is not pair[2]]
    if _any_meets(moving, padded):
        return True
    still = [pair for pair in pairs if pair[1] is pair[2]]
    doubtful = can_fall | (bends > _STRAIGHT * strides)
    # A bounce off a still part could send a shot anywhere within its stride.
    around = padded._replace(ends=moves.starts, radii=padded.radii + strides)
    for _, rows in near_parts(moving if still else [], around):
        doubtful[rows] = True
    return _any_meets(still, padded.pick(doubtful))


def _any_meets(pairs: list[Sweep], moves: Moves) -> bool:
    near = near_parts(pairs, moves, on_arcs=True)
    return any(after.may_meet(before, moves.pick(rows)) for (_, before, after), rows in near)
