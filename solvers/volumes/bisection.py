"""Finds where segments cross a surface by bisection, given only a test for being inside it.

Points are columns, of shape (3, N), in the solid's own frame: it is centred on the origin, and a
cylinder has its axis along Z. A segment runs from `start` to `start + step`, and a place on it is
a fraction from 0 to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..checks import Array, require_number, require_whole
from ..vectors import dot, length, unit

# The parts of a surface. A cap's value is also the Z of its normal.
WALL = 0
BOTTOM = -1
TOP = 1

DEFAULT_TOLERANCE = 1e-4
DEFAULT_MAX_ITERATIONS = 40
_MAX_USEFUL_ITERATIONS = 52
"""After this many, a float64 fraction of a segment has no more bits to halve."""
_TINY = 1e-200
"""Stands in for a divisor of zero."""

Size = Array | float
"""One length, or (N,) with one for each segment."""


@dataclass(frozen=True)
class Crossings:
    """One row for each segment. Where `hit` is False the vectors and `error` are NaN."""

    hit: Array
    location: Array
    """The (N, 3) points where the segments first cross the surface."""
    normal: Array
    """The (N, 3) unit normals, which point out of the solid whichever way a segment runs."""
    surface: Array
    """WALL (0), BOTTOM (-1) or TOP (1)."""
    iterations: Array
    converged: Array
    """Whether `error` came within the tolerance."""
    error: Array
    """The true crossing is no farther than this from `location`."""


def check_limits(tolerance: float, max_iterations: int) -> None:
    """Raise `ShieldCastError` unless bisection can run with this tolerance and iteration cap."""
    require_number("tolerance", tolerance, above=0)
    require_whole("max_iterations", max_iterations, at_least=0)


def bisect_segments(
    is_inside: Callable[[Array], Array],
    find_normals: Callable[[Array], Array],
    start: Array,
    step: Array,
    deepest: Array | float,
    enters: Array | bool,
    tolerance: float,
    max_iterations: Array | int,
) -> Crossings:
    """Return where segments first cross the surface of a convex solid, to within `tolerance`.

    `is_inside` and `find_normals` describe the solid, and each takes (3, N) points. For a segment
    that starts outside, `enters` says whether it ever gets inside, and `deepest` is a fraction at
    which it then is.
    """
    # The crossing lies between the fractions `low` and `low + width`.
    starts_inside = is_inside(start)
    hit = np.where(starts_inside, ~is_inside(start + step), enters)
    width = np.where(starts_inside, 1.0, deepest) * hit
    low = np.zeros_like(width)

    # Each segment takes only the halvings that it needs, so no answer depends on its batch.
    first_length = width * length(step)
    needed = np.ceil(np.log2(np.maximum(first_length, tolerance)) - np.log2(tolerance))
    iterations = np.minimum(needed, np.minimum(max_iterations, _MAX_USEFUL_ITERATIONS)).astype(int)
    for iteration in range(iterations.max(initial=0)):
        is_active = iterations > iteration
        width *= 1 - 0.5 * is_active
        is_before_crossing = is_inside(start + step * (low + width)) == starts_inside
        low += width * (is_active & is_before_crossing)

    middle = start + step * (low + width / 2)
    location = np.where(hit, middle, np.nan).T
    normal = np.where(hit, find_normals(middle), np.nan).T
    error = np.where(hit, first_length * 0.5 ** (iterations + 1), np.nan)
    surface = np.full(len(hit), WALL)
    return Crossings(hit, location, normal, surface, iterations, error <= tolerance, error)


def is_within_sphere(radius: float, points: Array) -> Array:
    """Return (N,) whether each point is in a sphere about the origin, or on it."""
    return dot(points, points) <= radius * radius


def bisect_sphere(
    radius: float, start: Array, end: Array, tolerance: float, max_iterations: int
) -> Crossings:
    """Return where segments from `start` to `end` first cross a sphere about the origin."""
    step = end - start
    is_inside = partial(is_within_sphere, radius)
    # A segment is deepest where it is nearest to the centre.
    deepest = np.clip(-dot(start, step) / np.maximum(dot(step, step), _TINY), 0, 1)
    enters = is_inside(start + step * deepest)
    return bisect_segments(is_inside, unit, start, step, deepest, enters, tolerance, max_iterations)


def is_within_cylinder(radius: Size, half_height: Size, points: Array) -> Array:
    """Return (N,) whether each point is in a cylinder about the Z axis, or on it."""
    x, y, z = points
    return (x * x + y * y <= radius * radius) & (np.abs(z) <= half_height)


def bisect_cylinder(
    radius: Size,
    half_height: Size,
    start: Array,
    end: Array,
    tolerance: float,
    max_iterations: Array | int,
) -> Crossings:
    """Return where segments from `start` to `end` first cross a cylinder's wall or its caps."""
    step = end - start
    is_inside = partial(is_within_cylinder, radius, half_height)
    deepest, enters = _find_deepest_in_cylinder(start, step, radius, half_height)
    surface = _find_surface_crossed(start, step, radius, half_height, is_inside(start))

    def find_normals(points: Array) -> Array:
        x, y = points[:2] * (surface == WALL)
        return unit(np.array([x, y, surface]))

    crossings = bisect_segments(
        is_inside, find_normals, start, step, deepest, enters, tolerance, max_iterations
    )
    return replace(crossings, surface=surface * crossings.hit)


def _find_deepest_in_cylinder(
    start: Array, step: Array, radius: Size, half_height: Size
) -> tuple[Array, Array]:
    """Return the fraction between the caps that is nearest the axis, and whether it is inside.

    A segment with both ends outside passes through the cylinder only if this point is inside.
    """
    rise = np.where(step[2] == 0, _TINY, step[2])
    at_bottom = (-half_height - start[2]) / rise
    at_top = (half_height - start[2]) / rise
    stays_between_caps = (step[2] == 0) & (np.abs(start[2]) <= half_height)
    first = np.where(stays_between_caps, 0, np.maximum(np.minimum(at_bottom, at_top), 0))
    last = np.where(stays_between_caps, 1, np.minimum(np.maximum(at_bottom, at_top), 1))

    run_squared = np.maximum(step[0] * step[0] + step[1] * step[1], _TINY)
    nearest_axis = -(start[0] * step[0] + start[1] * step[1]) / run_squared
    fraction = np.clip(np.minimum(np.maximum(nearest_axis, first), last), 0, 1)
    x, y = start[:2] + step[:2] * fraction
    return fraction, (first <= last) & (x * x + y * y <= radius * radius)


def _find_surface_crossed(
    start: Array, step: Array, radius: Size, half_height: Size, starts_inside: Array
) -> Array:
    """Return WALL, BOTTOM or TOP for the part of the cylinder that each segment would cross first.

    The bisected point cannot tell: near the rim it is within the tolerance of both surfaces.
    """
    # Only one cap can be crossed first, and it is if the segment meets its plane within the rim.
    is_beyond_cap = np.abs(start[2]) > half_height
    cap = np.sign(np.where(starts_inside, step[2], start[2] * is_beyond_cap))
    at_cap = (cap * half_height - start[2]) / np.where(step[2] == 0, 1, step[2])
    x, y = start[:2] + step[:2] * np.clip(at_cap, -2, 2)
    return (cap * (x * x + y * y <= radius * radius)).astype(int)
