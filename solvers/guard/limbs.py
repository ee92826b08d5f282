"""Two bones with a hinge between them, as an arm or a leg has, and the capsules of a body."""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import orient_to_normals, to_quaternions
from .rows import normalize_rows, row_cross, row_dots, row_lengths


class Capsule(NamedTuple):
    """All that lies within `radius` of the line from `start` to `end`, which are (N, 3)."""

    start: Array
    end: Array
    radius: float

    def measure_offsets(self, points: Array) -> Array:
        """Return the vectors to the (..., N, 3) `points` from the nearest points of the line."""
        axis = self.end - self.start
        offsets = points - self.start
        along = row_dots(offsets, axis) / (row_dots(axis, axis) + 1e-12)
        return offsets - axis * along.clip(0, 1)[..., None]


class Limb(NamedTuple):
    """The three joints of an arm or a leg, and the unit axis of its hinge. All are (N, 3)."""

    root: Array
    middle: Array
    tip: Array
    hinge: Array

    def orient_bones(self) -> tuple[Array, Array]:
        """Return the (N, 4) rotations of both bones, with Z along each and Y on the hinge."""
        upper = to_quaternions(orient_to_normals(self.middle - self.root, self.hinge))
        lower = to_quaternions(orient_to_normals(self.tip - self.middle, self.hinge))
        return upper, lower


def solve_two_bones(
    bone_lengths: tuple[Array, Array], root: Array, goal: Array, pole: Array
) -> Limb:
    """Return the limb whose tip comes nearest to `goal`, with its hinge bent toward `pole`."""
    upper, lower = bone_lengths
    direction = normalize_rows(goal - root)
    span = row_lengths(goal - root).clip(abs(upper - lower) + 1e-6, upper + lower)
    # By the law of cosines, the hinge lies this far along the line to the tip, and this far off.
    along = (upper**2 - lower**2 + span**2) / (2 * span)
    off = np.sqrt(np.maximum(upper**2 - along**2, 0))
    hinge = normalize_rows(row_cross(pole, direction))
    middle = root + direction * along[:, None] + row_cross(direction, hinge) * off[:, None]
    return Limb(root, middle, root + direction * span[:, None], hinge)


def measure_bend(root: Array, middle: Array, tip: Array) -> Array:
    """Return the (N, 3) vectors to a limb's `middle` joint from the line between its ends."""
    direction = normalize_rows(tip - root)
    upper = middle - root
    return upper - direction * row_dots(upper, direction)[:, None]
