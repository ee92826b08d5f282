"""Fits a tight ellipsoid around some points."""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import cross, length

_ROUNDS = 200
_WORTH_ROTATING = 1.12
"""The object's own axes are kept, unless they take this many times the volume of the best."""


class Ellipsoid(NamedTuple):
    """An ellipsoid, in the space of the points that it was fitted to."""

    centre: Array
    axes: Array
    """(3, 3) as columns. Z is the one that is nearest to upright, and Y the longer other."""
    radii: Array
    """The (3,) radius along each of `axes`."""


def find_enclosing_ellipsoid(points: Array, own_axes: Array) -> Ellipsoid:
    """Return nearly the smallest ellipsoid that holds (N, 3) points, which are not in one plane.

    It keeps to the columns of the (3, 3) `own_axes`, unless other axes make it clearly smaller.
    """
    homogeneous = np.column_stack([points - points.mean(axis=0), np.ones(len(points))])
    weights = np.full(len(points), 1 / len(points))
    # Weight flows to the points that the ellipsoid touches, and their spread is then its shape.
    for _ in range(_ROUNDS):
        moments = homogeneous.T * weights @ homogeneous
        distances_squared = (homogeneous @ np.linalg.inv(moments) * homogeneous).sum(axis=1)
        # Their weighted mean is 4, the number of columns, so the weights go on adding up to 1.
        weights *= distances_squared / 4
    centre = weights @ points
    offsets = points - centre
    covariance = offsets.T * weights @ offsets

    def fit_along(axes: Array) -> Ellipsoid:
        proportions = np.sqrt((axes.T @ covariance @ axes).diagonal())
        radii = proportions * length((offsets @ axes / proportions).T).max()
        upright = int(np.abs(axes[2]).argmax())
        shorter, longer = sorted({0, 1, 2} - {upright}, key=lambda axis: radii[axis])
        y = axes[:, longer]
        z = axes[:, upright] * np.copysign(1, axes[2, upright])
        return Ellipsoid(centre, np.array([cross(y, z), y, z]).T, radii[[shorter, longer, upright]])

    aligned = fit_along(own_axes)
    _, principal_axes = np.linalg.eigh(covariance)
    best = fit_along(principal_axes)
    return aligned if aligned.radii.prod() <= _WORTH_ROTATING * best.radii.prod() else best
