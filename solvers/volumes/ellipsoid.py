"""The smallest ellipsoid around some points."""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import cross, length

_ROUNDS = 200
_WORTH_TURNING = 1.12
"""The object's own axes are kept, unless they take this many times the volume."""


class Frame(NamedTuple):
    centre: Array
    axes: Array
    """(3, 3) as columns. Z is the one that is nearest to upright, and Y the longer other."""
    radii: Array


def ellipsoid_around(points: Array, own_axes: Array) -> Frame:
    """`points` are (N, 3), and must not lie in one plane."""
    lifted = np.column_stack([points - points.mean(axis=0), np.ones(len(points))])
    weights = np.full(len(points), 1 / len(points))
    # Weight flows to the points that the ellipsoid touches, and their spread is then its shape.
    for _ in range(_ROUNDS):
        weights *= (lifted @ np.linalg.inv(lifted.T * weights @ lifted) * lifted).sum(axis=1) / 4
    centre = weights @ points
    offsets = points - centre
    spread = offsets.T * weights @ offsets

    def along(axes: Array) -> Frame:
        radii = np.sqrt((axes.T @ spread @ axes).diagonal())
        radii = radii * length((offsets @ axes / radii).T).max()
        up = int(np.abs(axes[2]).argmax())
        order = [*sorted({0, 1, 2} - {up}, key=radii.__getitem__), up]
        _, y, z = axes[:, order].T
        z = z * np.copysign(1, z[2])
        return Frame(centre, np.array([cross(y, z), y, z]).T, radii[order])

    own = along(own_axes)
    best = along(np.linalg.eigh(spread)[1])
    return own if own.radii.prod() <= _WORTH_TURNING * best.radii.prod() else best
