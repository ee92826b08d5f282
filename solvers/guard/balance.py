"""Tell what bears a body's weight on each frame: its feet, or a hand on the floor or on a rung."""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from .figures import BACK, Figure
from .rows import row_dots, row_lengths
from .spaces import FigureSpace
from .timing import sample_at, smoothstep

# For how many seconds before and after a frame a wrist stays within how many metres.
_PLANTED = (0.06, 0.025)
_GRIPPING = (0.22, 0.15)
"""A wrist swings about its bar. At the top of a jump it would fall farther than this."""
_ON_THE_FLOOR = 0.17
"""A wrist that is this near the floor rests on it, in metres."""
_PROPPING = 0.6
"""An arm props a shoulder up that is this share of its length above its wrist."""
_IN_THE_AIR = 0.18
"""Ankles that are this far above the floor do not stand on it."""
_SETTLE_SECONDS = 0.3
"""A guard lets go of a hand over this time before it takes weight, and takes it back as slowly."""


class Balance(NamedTuple):
    """How freely a guard may move a body, on each of N frames or times."""

    down: Array
    """(N, 3) the direction of gravity in figure space."""
    footing: Array
    """(N,) 1 where the hips may move over the feet, and 0 where they stay."""
    supports: Array
    """(N, arms) 1 where a hand bears weight, and so stays where it is."""

    @property
    def freedom(self) -> Array:
        """Return (N,) how far the trunk may move. It stays while a hand holds it up."""
        return 1 - self.supports.max(axis=1)

    def sample(self, times: Array) -> "Balance":
        """Return the balance at `times`."""
        return Balance(*(sample_at(values, times) for values in self))


class Grips(NamedTuple):
    """What the hands hold on to without bearing weight, on each of N frames or times.

    Both fields are (N, arms), and are 1 where a hand has that hold.
    """

    on_the_set: Array
    """Such as on a handrail, or on anything else that the guard does not move."""
    on_the_other_hand: Array
    """As the second hand on a two-handed weapon has."""

    @property
    def on_anything(self) -> Array:
        """Return (N, arms) 1 where a hand has either kind of hold."""
        return np.maximum(*self)

    def sample(self, times: Array) -> "Grips":
        """Return the grips at `times`."""
        return Grips(*(sample_at(values, times) for values in self))


def measure_footing(figure: Figure, down: Array) -> Array:
    """Return (F,) 1 where a foot is well under the hips, and 0 where it lies or is upended."""
    footing = np.zeros(len(down))
    for leg in figure.legs:
        depth = row_dots(leg.ankle - leg.hip, down) / np.add(*leg.bone_lengths)
        footing = np.maximum(footing, smoothstep((depth - 0.35) / 0.3))
    return footing


def measure_supports(
    figure: Figure, space: FigureSpace, floor: Array, metre: float, second: float
) -> Array:
    """Return (F, arms) 1 where a hand bears weight, which fades to 0 around those frames.

    `floor` is its (F,) height in the world, and `metre` and `second` are as a `Defender` has them.
    """

    def measure_heights(points: Array) -> Array:
        return (space.points_to_world(points) @ UP - floor) / metre

    hips = measure_heights(figure.hips.origin)
    head = measure_heights(figure.head.origin)
    ankles = [measure_heights(leg.ankle) for leg in figure.legs] or [hips - 0.9]
    is_off_its_feet = np.min(ankles, axis=0) > _IN_THE_AIR
    back = figure.chest.transform(BACK)
    is_on_its_back = measure_heights(back) - measure_heights(figure.chest.origin) < -0.7

    supports = []
    for arm in figure.arms:
        wrist = measure_heights(arm.wrist)
        path = space.points_to_world(arm.wrist) / metre
        is_under_the_body = (wrist < _ON_THE_FLOOR) | ((wrist < head) & (head < hips))
        # On its back, a body lies on the floor by itself, unless the arm props it up.
        is_slack = measure_heights(arm.shoulder) - wrist < _PROPPING * np.add(*arm.bone_lengths)
        is_under_the_body &= ~(is_on_its_back & is_slack)
        is_planted = _mark_staying(path, _PLANTED[0] * second, _PLANTED[1])
        is_overhead = (head > hips) & (wrist > measure_heights(arm.shoulder) + 0.1)
        is_gripping = _mark_staying(path, _GRIPPING[0] * second, _GRIPPING[1])
        # Lower down, a grip shows only while the body climbs past the hand.
        shoulder = space.points_to_world(arm.shoulder) / metre
        climbs = _mark_staying(path, _GRIPPING[0] * second, _GRIPPING[1] / 2)
        climbs &= ~_mark_staying(shoulder, _GRIPPING[0] * second, _GRIPPING[1] * 0.8)
        hangs = is_off_its_feet & ((is_overhead & is_gripping) | climbs)
        supports.append(fade_around((is_under_the_body & is_planted) | hangs, second))
    return np.column_stack(supports)


def _mark_staying(path: Array, frames: float, distance: float) -> Array:
    """Return (F,) whether an (F, 3) path is within `distance`, so many frames before and after."""
    now = np.arange(len(path))
    before = row_lengths(sample_at(path, now - frames) - path)
    after = row_lengths(sample_at(path, now + frames) - path)
    return np.maximum(before, after) < distance


def fade_around(flags: Array, second: float) -> Array:
    """Return (F,) 1 on the flagged frames, easing to 0 before and after them."""
    lasting = np.flatnonzero(flags)
    if not len(lasting):
        return np.zeros(len(flags))
    frames = np.arange(len(flags))
    after = np.searchsorted(lasting, frames).clip(max=len(lasting) - 1)
    before = np.maximum(after - 1, 0)
    gaps = np.minimum(np.abs(frames - lasting[before]), np.abs(frames - lasting[after]))
    return smoothstep(1 - (gaps - 1) / (_SETTLE_SECONDS * second))
