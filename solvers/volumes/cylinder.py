"""Where segments first cross a capped cylinder, by bisection."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ...errors import ShieldCastError, n_
from ..checks import Array, as_point, as_point_pairs, as_points, require_number
from ..vectors import frame_around, in_frame, length, unit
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
class Cylinder:
    """The solid between two cap centres, `low` and `high`, out to `radius`."""

    low: Array
    high: Array
    radius: float

    def __init__(self, low: ArrayLike, high: ArrayLike, radius: float) -> None:
        for name, value in (("low", low), ("high", high)):
            object.__setattr__(self, name, as_point(name, value))
        require_number("radius", radius, above=0)
        object.__setattr__(self, "radius", float(radius))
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


def _require_cylinder(given: object) -> None:
    if not isinstance(given, Cylinder):
        raise ShieldCastError(
            n_("Expected a Cylinder, not {!r}: for one in the scene, pass cylinder_of(obj)"), given
        )


def is_in_cylinder(cylinder: Cylinder, points: ArrayLike) -> Array:
    """For each point, whether it is inside the cylinder or on its surface."""
    _require_cylinder(cylinder)
    offsets = as_points("points", points) - cylinder.centre
    x, y, z = in_frame(frame_around(cylinder.axis), offsets.T)
    return (x * x + y * y <= cylinder.radius**2) & (np.abs(z) <= cylinder.height / 2)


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
    _require_cylinder(cylinder)
    starts, ends = as_point_pairs(starts=starts, ends=ends)
    check_limits(tolerance, max_iterations)
    axes = frame_around(cylinder.axis)
    centre = cylinder.centre[:, None]
    size = cylinder.radius, cylinder.height / 2

    def solve(part: slice) -> Crossings:
        start, end = (in_frame(axes, points[part].T - centre) for points in (starts, ends))
        local = bisect_cylinder(start, end, *size, tolerance, max_iterations)
        location = in_frame(axes.T, local.location.T) + centre
        return replace(local, location=location.T, normal=in_frame(axes.T, local.normal.T).T)

    return in_batches(solve, len(starts))


def bisect_cylinder(
    start: Array,
    end: Array,
    radius: Array | float,
    half_height: Array | float,
    tolerance: Array | float,
    max_iterations: Array | int,
) -> Crossings:
    """`intersect_cylinder` in the cylinder's own frame: centred, with its axis along Z.

    `start` and `end` are columns. Each other argument is one number, or one for each segment.
    """
    step = end - start

    def inside(points: Array) -> Array:
        x, y, z = points
        return (x * x + y * y <= radius * radius) & (np.abs(z) <= half_height)

    deepest, enters = _deepest_point(start, step, radius, half_height)
    hit, found = narrow(inside, start, step, deepest, enters, tolerance, max_iterations)
    surface = _surface_crossed(start, step, radius, half_height, inside(start)) * hit
    x, y, _ = found.location
    outward = np.array([x, y]) / np.maximum(np.hypot(x, y), 1e-300)
    normal = np.where(hit, [*(outward * (surface == WALL)), surface], np.nan)
    return Crossings(hit, found.location.T, normal.T, surface, *found[1:])


def _deepest_point(
    start: Array, step: Array, radius: Array | float, half_height: Array | float
) -> tuple[Array, Array]:
    """The fraction between the caps that is nearest the axis, and whether it is inside.

    A segment with both ends outside passes through the cylinder only if this point is inside.
    """
    rise = np.where(step[2] == 0, 1e-200, step[2])
    bottom = (-half_height - start[2]) / rise
    top = (half_height - start[2]) / rise
    level = (step[2] == 0) & (np.abs(start[2]) <= half_height)
    first = np.where(level, 0, np.maximum(np.minimum(bottom, top), 0))
    last = np.where(level, 1, np.minimum(np.maximum(bottom, top), 1))
    run = np.maximum(step[0] * step[0] + step[1] * step[1], 1e-200)
    nearest = -(start[0] * step[0] + start[1] * step[1]) / run
    fraction = np.clip(np.minimum(np.maximum(nearest, first), last), 0, 1)
    x, y = start[:2] + step[:2] * fraction
    return fraction, (first <= last) & (x * x + y * y <= radius * radius)


def _surface_crossed(
    start: Array, step: Array, radius: Array | float, half_height: Array | float, leaving: Array
) -> Array:
    """Only one cap can be crossed first, and it is if the segment meets its plane within the rim.

    The bisected point cannot tell: near the rim it is within the tolerance of both surfaces.
    """
    cap = np.sign(np.where(leaving, step[2], start[2] * (np.abs(start[2]) > half_height)))
    fraction = (cap * half_height - start[2]) / np.where(step[2] == 0, 1, step[2])
    x, y = start[:2] + step[:2] * np.clip(fraction, -2, 2)
    return (cap * (x * x + y * y <= radius * radius)).astype(int)
