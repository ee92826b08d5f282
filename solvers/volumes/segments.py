"""Cylinders and spheres for scripts: which points are inside, and where segments first cross."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ...errors import ShieldCastError, n_
from ..checks import Array, as_point, as_point_pairs, as_points, require_number
from ..vectors import batches, frame_around, in_frame, length, unit
from .bisection import (
    DEFAULT_MAX_ITERATIONS,
    DEFAULT_TOLERANCE,
    Crossings,
    bisect_cylinder,
    bisect_sphere,
    check_limits,
    within_cylinder,
    within_sphere,
)

_BATCH = 8192


@dataclass(frozen=True, eq=False)
class Cylinder:
    """The solid between two cap centres, `low` and `high`, out to `radius`."""

    low: Array
    high: Array
    radius: float

    def __init__(self, low: ArrayLike, high: ArrayLike, radius: float) -> None:
        vars(self).update(low=as_point("low", low), high=as_point("high", high))
        require_number("radius", radius, above=0)
        vars(self).update(radius=float(radius))
        if self.height == 0:
            raise ShieldCastError(n_("The cylinder has zero height: low and high must differ"))

    @property
    def centre(self) -> Array:
        return (self.low + self.high) / 2

    @property
    def height(self) -> float:
        return float(length(self.high - self.low))

    @property
    def axis(self) -> Array:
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
    """For each point, whether it is inside the cylinder or on its surface."""
    _require(Cylinder, cylinder)
    offsets = as_points("points", points) - cylinder.centre
    local = in_frame(frame_around(cylinder.axis), offsets.T)
    return within_cylinder(cylinder.radius, cylinder.height / 2, local)


def is_in_sphere(sphere: Sphere, points: ArrayLike) -> Array:
    """For each point, whether it is inside the sphere or on its surface."""
    _require(Sphere, sphere)
    offsets = as_points("points", points) - sphere.centre
    return within_sphere(sphere.radius, offsets.T)


def intersect_cylinder(
    cylinder: Cylinder,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
) -> Crossings:
    """The first crossing of the surface on each segment, whether it enters or leaves.

    `tolerance` is a length: a converged location is within it of the true crossing.
    """
    _require(Cylinder, cylinder)
    bisect = partial(bisect_cylinder, cylinder.radius, cylinder.height / 2)
    axes = frame_around(cylinder.axis)
    return _intersect(bisect, cylinder.centre, axes, starts, ends, tolerance, max_iterations)


def intersect_sphere(
    sphere: Sphere,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
) -> Crossings:
    """Like `intersect_cylinder`. All of a sphere is wall."""
    _require(Sphere, sphere)
    bisect = partial(bisect_sphere, sphere.radius)
    return _intersect(bisect, sphere.centre, np.eye(3), starts, ends, tolerance, max_iterations)


def _require(kind: type, given: object) -> None:
    if not isinstance(given, kind):
        raise ShieldCastError(
            n_("Expected a {}, not {!r}: for one in the scene, pass {}_of(obj)"),
            kind.__name__,
            given,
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
    """`bisect` works in the frame that `centre` and `axes` give."""
    starts, ends = as_point_pairs(starts=starts, ends=ends)
    check_limits(tolerance, max_iterations)

    def solve(part: slice) -> dict[str, Array]:
        start, end = (in_frame(axes, (points[part] - centre).T) for points in (starts, ends))
        local = bisect(start, end, tolerance, max_iterations)
        location = in_frame(axes.T, local.location.T).T + centre
        normal = in_frame(axes.T, local.normal.T).T
        return vars(local) | {"location": location, "normal": normal}

    # Solving no segments gives each column's type and width.
    whole = {
        name: np.empty((len(starts), *column.shape[1:]), column.dtype)
        for name, column in solve(slice(0)).items()
    }
    for part in batches(len(starts), _BATCH):
        for name, column in solve(part).items():
            whole[name][part] = column
    return Crossings(**whole)
