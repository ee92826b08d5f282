"""What the sweep may ask about its targets. The scene's sampler answers, so no solver sees bpy."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ..checks import Array
from ..vectors import mark_run_starts
from .obstacles import Parts


class Reach(NamedTuple):
    """Where each moving target may be, from each of some frames to the next."""

    boxes: Array
    """(2, 3, frames, targets)"""
    spin_substeps: Array
    """(frames, targets) how many substeps it takes to follow what spins between frames; or 0."""


class Targets(Protocol):
    """Numbered objects that shots can meet."""

    is_moving: Array
    """(targets,) False for each that is the same at every moment."""
    is_defended: Array
    """(targets,) True for characters, shields and volumes."""

    def bound_still(self, targets: Array) -> Array:
        """Return the (2, 3, N) boxes around targets that do not move."""
        ...

    def load_still(self, targets: Array) -> None:
        """Get ready for questions about these targets, which is quicker for many at once."""
        ...

    def survey_job(self, frames: Array, targets: Array) -> Iterator[None]:
        """Sample moving targets on some frames and on the frame after each, yielding in between."""
        ...

    def reach_on(self, frames: Array, targets: Array) -> Reach:
        """Return where moving targets may be on frames that were surveyed."""
        ...

    def parts_at(self, target: int, time: float) -> Parts:
        """Return a target as it is at any time."""
        ...

    def outline_at(self, target: int, time: float) -> Parts:
        """Return the same, or something quicker to pose that it stays within a `margin` of."""
        ...

    def resplit(self, target: int, time: float) -> None:
        """Read again how a deforming target's faces split into triangles, which is slow."""
        ...

    def count_frames_held(self) -> int:
        """Return how many frames of the moving targets fit in memory at once."""
        ...


def group_rows(keys: Array, rows: Array) -> Iterator[tuple[int, Array]]:
    """Yield each whole number among `keys` in rising order, with the `rows` that have it."""
    order = keys.argsort(kind="stable")
    keys = keys[order]
    rows = rows[order]
    starts = np.flatnonzero(mark_run_starts(keys)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(keys)], strict=False):
        yield int(keys[start]), rows[start:stop]
