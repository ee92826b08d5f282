"""Where segments first cross a capped cylinder, by bisection."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ShieldCastError, n_
from .checks import Array, as_point, as_point_pairs, as_points, require_number, require_whole
from .vectors import batches, frame_around, in_frame, length, unit

WALL, BOTTOM, TOP = 0, -1, 1
DEFAULT_TOLERANCE = 1e-4
DEFAULT_MAX_ITERATIONS = 40

_BATCH = 8192
# A float64 fraction of a segment has no more bits to halve.
_MOST_USEFUL_ITERATIONS = 52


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


@dataclass(frozen=True)
class Crossings:
    """One row for each segment. Where `hit` is False the vectors and `error` are NaN."""

    hit: Array
    location: Array
    normal: Array
    """Points out of the cylinder, whichever way the segment runs."""
    surface: Array
    """WALL (0), BOTTOM (-1) or TOP (1)."""
    iterations: Array
    converged: Array
    error: Array
    """The true crossing is no farther than this from `location`."""


def check_limits(tolerance: float, max_iterations: int) -> None:
    require_number("tolerance", tolerance, above=0)
    require_whole("max_iterations", max_iterations, at_least=0)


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
    axes, centre = frame_around(cylinder.axis), cylinder.centre[:, None]
    size = cylinder.radius, cylinder.height / 2

    def solve(part: slice) -> Crossings:
        start, end = (in_frame(axes, points[part].T - centre) for points in (starts, ends))
        return bisect(start, end, *size, tolerance, max_iterations)

    # Solving no segments gives each column's type and width.
    whole = {
        name: np.empty((len(starts), *column.shape[1:]), column.dtype)
        for name, column in vars(solve(slice(0))).items()
    }
    for part in batches(len(starts), _BATCH):
        local = solve(part)
        for field in fields(local):
            whole[field.name][part] = getattr(local, field.name)
        whole["location"][part] = (in_frame(axes.T, local.location.T) + centre).T
        whole["normal"][part] = in_frame(axes.T, local.normal.T).T
    return Crossings(**whole)


def bisect(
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

    def inside(t: Array | float) -> Array:
        x, y, z = start + step * t
        return (x * x + y * y <= radius * radius) & (np.abs(z) <= half_height)

    # Bracket the crossing between fraction 0 and fraction `far`.
    leaving = inside(0.0)
    deepest, enters = _deepest_point(start, step, radius, half_height)
    hit = np.where(leaving, ~inside(1.0), enters)
    far = np.where(leaving, 1.0, deepest) * hit

    bracket = far * length(step)
    needed = np.ceil(np.log2(np.maximum(bracket, tolerance)) - np.log2(tolerance))
    iterations = np.minimum(needed, np.minimum(max_iterations, _MOST_USEFUL_ITERATIONS))
    near, width = np.zeros_like(far), far.copy()
    for done in range(int(iterations.max(initial=0))):
        halving = iterations > done
        width *= 1 - 0.5 * halving
        near += width * (halving & (inside(near + width) == leaving))

    location = np.where(hit, start + step * (near + width / 2), np.nan)
    surface = _surface_crossed(start, step, radius, half_height, leaving) * hit
    outward = location[:2] / np.maximum(np.hypot(location[0], location[1]), 1e-300)
    normal = np.where(hit, [*(outward * (surface == WALL)), surface], np.nan)
    error = np.where(hit, bracket * 0.5 ** (iterations + 1), np.nan)
    return Crossings(
        hit, location.T, normal.T, surface, iterations.astype(int), error <= tolerance, error
    )


def _deepest_point(
    start: Array, step: Array, radius: Array | float, half_height: Array | float
) -> tuple[Array, Array]:
    """The fraction between the caps that is nearest the axis, and whether it is inside.

    A segment with both ends outside passes through the cylinder only if this point is inside.
    """
    rise = np.where(step[2] == 0, 1e-200, step[2])
    bottom, top = (-half_height - start[2]) / rise, (half_height - start[2]) / rise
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
