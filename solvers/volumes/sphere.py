"""Where segments first cross a sphere, by bisection."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ...errors import ShieldCastError, n_
from ..checks import Array, as_point, as_point_pairs, as_points, require_number
from ..vectors import dot, unit
from .bisection import (
    DEFAULT_MAX_ITERATIONS,
    DEFAULT_TOLERANCE,
    WALL,
    Crossings,
    check_limits,
    in_batches,
    narrow,
)


@dataclass(frozen=True, eq=False)
class Sphere:
    """The solid within `radius` of `centre`."""

    centre: Array
    radius: float

    def __init__(self, centre: ArrayLike, radius: float) -> None:
        require_number("radius", radius, above=0)
        vars(self).update(centre=as_point("centre", centre), radius=float(radius))


def _require_sphere(given: object) -> None:
    if not isinstance(given, Sphere):
        raise ShieldCastError(
            n_("Expected a Sphere, not {!r}: for one in the scene, pass sphere_of(obj)"), given
        )


def is_in_sphere(sphere: Sphere, points: ArrayLike) -> Array:
    """For each point, whether it is inside the sphere or on its surface."""
    _require_sphere(sphere)
    offsets = (as_points("points", points) - sphere.centre).T
    return dot(offsets, offsets) <= sphere.radius**2


def intersect_sphere(
    sphere: Sphere,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
) -> Crossings:
    """Like `intersect_cylinder`. All of a sphere is wall."""
    _require_sphere(sphere)
    starts, ends = as_point_pairs(starts=starts, ends=ends)
    check_limits(tolerance, max_iterations)

    def solve(part: slice) -> Crossings:
        start = (starts[part] - sphere.centre).T
        end = (ends[part] - sphere.centre).T
        local = bisect_sphere(start, end, sphere.radius, tolerance, max_iterations)
        return replace(local, location=local.location + sphere.centre)

    return in_batches(solve, len(starts))


def bisect_sphere(
    start: Array, end: Array, radius: Array | float, tolerance: float, max_iterations: Array | int
) -> Crossings:
    """`intersect_sphere` around the origin. `start` and `end` are columns."""
    step = end - start

    def inside(points: Array) -> Array:
        return dot(points, points) <= radius * radius

    deepest = np.clip(-dot(start, step) / np.maximum(dot(step, step), 1e-200), 0, 1)
    enters = inside(start + step * deepest)
    hit, found = narrow(inside, start, step, deepest, enters, tolerance, max_iterations)
    surface = np.full(len(hit), WALL)
    return Crossings(hit, found.location.T, unit(found.location).T, surface, *found[1:])
