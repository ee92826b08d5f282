"""The API's cylinders and spheres: which points are inside them, and where segments cross them.

These functions check a script's input, take it into the solid's own frame for bisection.py, and
bring the answers back. Points are rows here, of shape (N, 3).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ...errors import ShieldCastError, n_
from ..checks import Array, as_point, as_point_pairs, as_points, require_number
from ..vectors import build_axes_around, length, project_onto_axes, split_into_batches, unit
from .bisection import (
    DEFAULT_MAX_ITERATIONS,
    DEFAULT_TOLERANCE,
    Crossings,
    bisect_cylinder,
    bisect_sphere,
    check_limits,
    is_within_cylinder,
    is_within_sphere,
)

_BATCH_SIZE = 8192


@dataclass(frozen=True, eq=False)
class Cylinder:
    """The solid between two cap centres, `low` and `high`, out to `radius`."""

    low: Array
    high: Array
    radius: float

    def __init__(self, low: ArrayLike, high: ArrayLike, radius: float) -> None:
        # The class is frozen, so its fields cannot be assigned in the usual way.
        vars(self).update(low=as_point("low", low), high=as_point("high", high))
        require_number("radius", radius, above=0)
        vars(self).update(radius=float(radius))
        if self.height == 0:
            raise ShieldCastError(n_("The cylinder has zero height: low and high must differ"))

    @property
    def centre(self) -> Array:
        """The (3,) point halfway between the caps."""
        return (self.low + self.high) / 2

    @property
    def height(self) -> float:
        """The distance between the caps."""
        return float(length(self.high - self.low))

    @property
    def axis(self) -> Array:
        """The (3,) unit direction from `low` to `high`."""
        return unit(self.high - self.low)


@dataclass(frozen=True, eq=False)
class Sphere:
    """The solid within `radius` of `centre`."""

    centre: Array
    radius: float

    def __init__(self, centre: ArrayLike, radius: float) -> None:
        require_number("radius", radius, above=0)
        vars(self).update(centre=as_point("centre", centre), radius=float(radius))


def is_in_cylinder(cylinder: Cylinder, points: ArrayLike) -> Array:
    """Return whether each of (N, 3) points is inside the cylinder or on its surface."""
    _require_type(Cylinder, cylinder)
    offsets = as_points("points", points) - cylinder.centre
    local = project_onto_axes(build_axes_around(cylinder.axis), offsets.T)
    return is_within_cylinder(cylinder.radius, cylinder.height / 2, local)


def is_in_sphere(sphere: Sphere, points: ArrayLike) -> Array:
    """Return whether each of (N, 3) points is inside the sphere or on its surface."""
    _require_type(Sphere, sphere)
    offsets = as_points("points", points) - sphere.centre
    return is_within_sphere(sphere.radius, offsets.T)


def intersect_cylinder(
    cylinder: Cylinder,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
) -> Crossings:
    """Return the first crossing of the surface on each segment, whether it enters or leaves.

    `starts` and `ends` are (N, 3) points. `tolerance` is a length: a converged location is within
    it of the true crossing.
    """
    _require_type(Cylinder, cylinder)
    bisect = partial(bisect_cylinder, cylinder.radius, cylinder.height / 2)
    axes = build_axes_around(cylinder.axis)
    return _intersect(bisect, cylinder.centre, axes, starts, ends, tolerance, max_iterations)


def intersect_sphere(
    sphere: Sphere,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
) -> Crossings:
    """Return each segment's first crossing, as `intersect_cylinder` does. A sphere is all wall."""
    _require_type(Sphere, sphere)
    bisect = partial(bisect_sphere, sphere.radius)
    return _intersect(bisect, sphere.centre, np.eye(3), starts, ends, tolerance, max_iterations)


def _require_type(kind: type, value: object) -> None:
    if not isinstance(value, kind):
        raise ShieldCastError(
            n_("Expected a {}, not {!r}: for one in the scene, pass {}_of(obj)"),
            kind.__name__,
            value,
            kind.__name__.lower(),
        )


def _intersect(
    bisect: Callable[..., Crossings],
    centre: Array,
    axes: Array,
    starts: ArrayLike,
    ends: ArrayLike,
    tolerance: float,
    max_iterations: int,
) -> Crossings:
    """Run `bisect` on the segments in batches, in the frame that `centre` and `axes` give."""
    starts, ends = as_point_pairs(starts=starts, ends=ends)
    check_limits(tolerance, max_iterations)

    def solve_batch(rows: slice) -> dict[str, Array]:
        local_starts = project_onto_axes(axes, (starts[rows] - centre).T)
        local_ends = project_onto_axes(axes, (ends[rows] - centre).T)
        local = bisect(local_starts, local_ends, tolerance, max_iterations)
        location = project_onto_axes(axes.T, local.location.T).T + centre
        normal = project_onto_axes(axes.T, local.normal.T).T
        return vars(local) | {"location": location, "normal": normal}

    # Solving no segments gives each field's type and width.
    fields = {}
    for name, values in solve_batch(slice(0)).items():
        fields[name] = np.empty((len(starts), *values.shape[1:]), values.dtype)
    for rows in split_into_batches(len(starts), _BATCH_SIZE):
        for name, values in solve_batch(rows).items():
            fields[name][rows] = values
    return Crossings(**fields)
