"""Work out how far a shape falls onto a ground of many shapes. Down is -Z."""

from collections.abc import Callable

import numpy as np

from ..checks import Array
from ..orientation import UP
from .landing import Shell, find_landings

# Both are shares of the falling shape's size.
_NARROWING = 2e-5
"""It is narrowed by this, so that it slides past a shape that stands flush beside it."""
_TOUCHING = 1e-4
"""A surface that is this far inside it still holds it up."""


def join_shells(shells: list[Shell]) -> Shell:
    """Return one shell with the points and the triangles of all `shells`."""
    triangles = []
    first_point = 0
    for shell in shells:
        triangles.append(shell.triangles.astype(np.intp) + first_point)
        first_point += len(shell.points)
    points = [shell.points for shell in shells]
    return Shell(np.concatenate(points), np.concatenate(triangles))


class Ground:
    """Holds what can be landed on: first the scenery, and then each shape that has landed.

    `scenery_boxes` is (N, 2, 3), the low and the high corner of each piece of scenery.
    `read_scenery` returns the piece with an index, and is called only once something is above it.
    `is_overlapping` says whether the triangles of two shells cut through each other. There is
    room to `add` as many shapes as `falling_count`.
    """

    def __init__(
        self,
        scenery_boxes: Array,
        falling_count: int,
        read_scenery: Callable[[int], Shell],
        is_overlapping: Callable[[Shell, Shell], bool],
    ) -> None:
        self._read_scenery = read_scenery
        self._is_overlapping = is_overlapping
        self._shells: dict[int, Shell] = {}
        self._count = len(scenery_boxes)
        self._boxes = np.full((self._count + falling_count, 2, 3), np.nan)
        self._boxes[: self._count] = scenery_boxes

    def add(self, shell: Shell) -> None:
        """Add a shape that has landed, so that later ones can land on it."""
        self._shells[self._count] = shell
        self._boxes[self._count] = shell.points.min(axis=0), shell.points.max(axis=0)
        self._count += 1

    def measure_fall(self, shape: Shell, sink_depth: float) -> tuple[float, Array | None]:
        """Return how far `shape` falls, and the (3,) normal of the nearest face below it.

        The fall is inf with nothing below. It is negative where the shape rises: out of what it
        has sunk into, and out of a surface that is up to `sink_depth` above its underside.
        """
        low = shape.points.min(axis=0)
        high = shape.points.max(axis=0)
        middle = (low + high) / 2
        narrowing = (middle - shape.points) * (_NARROWING, _NARROWING, 0)
        narrowed = Shell(shape.points + narrowing, shape.triangles)
        slack = sink_depth + _TOUCHING * (high - low).max() + 1e-6 * (1 + np.abs(middle).max())

        fall = np.inf
        fall_to_face = np.inf
        normal = None
        for index in self._find_below(low, high + UP * slack):
            top = self._boxes[index, 1, 2]
            if low[2] - top > fall:
                break
            ground = self._ensure_shell(index).crop_to_box(low, high)
            is_sunk = top > low[2] + slack and self._is_overlapping(narrowed, ground)
            if is_sunk:
                # A wall that it cuts into holds nothing up.
                ground = ground.select_triangles(np.abs(ground.compute_normals()[:, 2]) > 1e-3)
            for contacts in find_landings(narrowed, ground):
                is_below = contacts.falls >= -slack
                is_in_lower_half = is_sunk & (contacts.heights <= middle[2])
                falls = np.where(is_below | is_in_lower_half, contacts.falls, np.inf)
                shortest = falls.min(initial=np.inf)
                fall = min(fall, shortest)
                if contacts.normals is not None and shortest < fall_to_face:
                    fall_to_face = shortest
                    normal = contacts.normals[falls.argmin()]
        return fall, normal

    def _find_below(self, low: Array, high: Array) -> list[int]:
        """Return the indices of the shapes that reach into a box or lie under it, highest first."""
        boxes = self._boxes
        is_below = (boxes[:, 1, :2] >= low[:2]).all(axis=1) & (boxes[:, 0] <= high).all(axis=1)
        return sorted(np.flatnonzero(is_below).tolist(), key=lambda index: -boxes[index, 1, 2])

    def _ensure_shell(self, index: int) -> Shell:
        if index not in self._shells:
            self._shells[index] = self._read_scenery(index)
        return self._shells[index]
