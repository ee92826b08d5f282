"""Bisection: where segments cross a surface, given only a test for being inside it.

Points are columns, in the solid's own frame: centred, and a cylinder with its axis along Z.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..checks import Array, require_number, require_whole
from ..vectors import dot, length, unit

WALL = 0
BOTTOM = -1
TOP = 1

DEFAULT_TOLERANCE = 1e-4


DEFAULT_MAX_ITERATIONS = 40


# A float64 fraction of a segment has no more bits to halve.
_MOST_USEFUL_ITERATIONS = 52


Size = Array | float
"""One length, or one for each segment."""


@dataclass(frozen=True)
class Crossings:
    """One row for each segment. Where `hit` is False the vectors and `error` are NaN."""

    hit: Array
    location: Array
    normal: Array
    """Points out of the solid, whichever way the segment runs."""
    surface: Array
    """WALL (0), BOTTOM (-1) or TOP (1)."""
    iterations: Array
    converged: Array
    error: Array
    """The true crossing is no farther than this from `location`."""


def check_limits(tolerance: float, max_iterations: int) -> None:
    require_number("tolerance", tolerance, above=0)
    require_whole("max_iterations", max_iterations, at_least=0)


def narrow(
    inside: Callable[[Array], Array],
    normal_at: Callable[[Array], Array],
    start: Array,
    step: Array,
    deepest: Array | float,
    enters: Array | bool,
    tolerance: float,
    max_iterations: Array | int,
) -> Crossings:
    """Where segments first cross a convex solid.

    A segment from outside that `enters` is inside at the fraction `deepest`.
    """
    # Bracket the crossing between fraction 0 and fraction `width`.
    leaving = inside(start)
    hit = np.where(leaving, ~inside(start + step), enters)
    width = np.where(leaving, 1.0, deepest) * hit
    bracket = width * length(step)
    needed = np.ceil(np.log2(np.maximum(bracket, tolerance)) - np.log2(tolerance))
    iterations = np.minimum(needed, np.minimum(max_iterations, _MOST_USEFUL_ITERATIONS)).astype(int)

    near = np.zeros_like(width)
    for done in range(iterations.max(initial=0)):
        halving = iterations > done
        width *= 1 - 0.5 * halving
        near += width * (halving & (inside(start + step * (near + width)) == leaving))

    middle = start + step * (near + width / 2)
    location = np.where(hit, middle, np.nan).T
    normal = np.where(hit, normal_at(middle), np.nan).T
    error = np.where(hit, bracket * 0.5 ** (iterations + 1), np.nan)
    surface = np.full(len(hit), WALL)
    return Crossings(hit, location, normal, surface, iterations, error <= tolerance, error)


def within_sphere(radius: float, points: Array) -> Array:
    return dot(points, points) <= radius * radius


def bisect_sphere(
    radius: float, start: Array, end: Array, tolerance: float, max_iterations: int
) -> Crossings:
    step = end - start
    inside = partial(within_sphere, radius)
    deepest = np.clip(-dot(start, step) / np.maximum(dot(step, step), 1e-200), 0, 1)
    enters = inside(start + step * deepest)
    return narrow(inside, unit, start, step, deepest, enters, tolerance, max_iterations)


def within_cylinder(radius: Size, half_height: Size, points: Array) -> Array:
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
    step = end - start
    inside = partial(within_cylinder, radius, half_height)
    deepest, enters = _deepest_point(start, step, radius, half_height)
    surface = _surface_crossed(start, step, radius, half_height, inside(start))

    def normal_at(points: Array) -> Array:
        return unit(np.array([*points[:2] * (surface == WALL), surface]))

    found = narrow(inside, normal_at, start, step, deepest, enters, tolerance, max_iterations)
    return replace(found, surface=surface * found.hit)


def _deepest_point(
    start: Array, step: Array, radius: Size, half_height: Size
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
    start: Array, step: Array, radius: Size, half_height: Size, leaving: Array
) -> Array:
    """Only one cap can be crossed first, and it is if the segment meets its plane within the rim.

    The bisected point cannot tell: near the rim it is within the tolerance of both surfaces.
    """
    cap = np.sign(np.where(leaving, step[2], start[2] * (np.abs(start[2]) > half_height)))
    fraction = (cap * half_height - start[2]) / np.where(step[2] == 0, 1, step[2])
    x, y = start[:2] + step[:2] * np.clip(fraction, -2, 2)
    return (cap * (x * x + y * y <= radius * radius)).astype(int)
