"""Speeds far from the origin, where Blender's float32 places make two close samples noisy."""

from collections import deque
from collections.abc import Callable

import numpy as np

from ....solvers.checks import Array
from .moments import Moment, Step

_FRAMES_KEPT = 16
_FAR = 64
"""From here on, the noise of a substep's speed would show within a second."""


class Past:
    """The latest whole frames, kept only while some target is far out."""

    def __init__(self) -> None:
        self._moments: deque[Moment] = deque(maxlen=_FRAMES_KEPT)

    def note(self, moment: Moment) -> None:
        if not moment.time % 1 and any(
            np.abs(o.box).max() > _FAR for o in moment.obstacles.values()
        ):
            self._moments.append(moment)

    def steadied(self, velocities: Array, step: Step, places: Callable[[Moment], Array]) -> Array:
        """Each over the longest time in which it has kept its speed, as far as noise can tell."""
        if not self._moments:
            return velocities
        ends, steady = places(step.end), velocities.copy()
        noise = np.spacing(np.abs(np.nan_to_num(ends)).max(axis=1).astype(np.float32))[:, None]
        doubt, going = 2 * noise / step.span, np.ones(len(ends), bool)
        for moment in reversed(self._moments):
            span = step.end.time - moment.time
            longer = (ends - places(moment)) / span
            going &= (np.abs(longer - steady) <= doubt + 2 * noise / span).all(axis=1)
            steady[going], doubt = longer[going], 2 * noise / span
        return steady
