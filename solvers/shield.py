"""Where a shield stands on a cylinder, for any ray at all: it is never lost.

A cylinder here is a matrix that places the unit cylinder (radius 1, caps at z = ±1), so every
ray can have its own. scene/targets/cylinder.py states the same rules as driver expressions.
"""

import math
from dataclasses import dataclass

import numpy as np

from .checks import Array
from .cylinder import WALL, Crossings, bisect
from .orientation import facing
from .vectors import in_frame, length, unit

INSIDE = 1 - 1e-6
"""A source outside is brought this far in, so that rounding cannot leave it outside."""
NO_HEADING = 1e-5
"""A direction with a smaller level part is along the axis; a source this near is on it."""
CAP_CENTRE = 1e-3
"""This near the middle of a cap, a shield stops turning to face the axis."""
FRONT = -math.pi / 2
"""The heading when nothing else gives one: -Y, the way a character faces in Blender."""


@dataclass(frozen=True)
class Stands:
    """One row for each ray, in world space."""

    start: Array
    direction: Array
    """The ray as it was cast: from inside the cylinder, after any turn."""
    location: Array
    rotation: Array
    on_cap: Array
    outside: Array
    """The source was outside the cylinder."""
    crossings: Crossings
    """The bisection's own answer, in the cylinder's frame."""


@dataclass(frozen=True)
class Effort:
    """How far the bisection goes, and how much the rays are steadied first."""

    tolerance: float
    max_iterations: Array | int
    smoothing: float = 0
    tracks: int = 1
    """With `smoothing`, the rays are this many runs of consecutive frames. They are smoothed as
    the volume sees them, so the shields stay exactly on its surface."""


def stand_on_cylinder(
    matrices: Array, rays: Array, turns: Array, effort: Effort, *, keep_on_wall: bool
) -> Stands:
    """Shields for rays, (N, 2, 3), each turned about the axis. A zero direction aims outward."""
    origins, directions = rays[:, 0], rays[:, 1]
    columns = matrices[:, :3].T
    sizes = length(columns[:3].transpose(1, 0, 2))
    axes, centre = columns[:3] / sizes[:, None], columns[3]
    radius, half_height = sizes[0], sizes[2]

    source = _smoothed(in_frame(axes, origins.T - centre), effort.smoothing, effort.tracks)
    direction = unit(_smoothed(in_frame(axes, unit(directions.T)), effort.smoothing, effort.tracks))
    from_axis = np.hypot(source[0], source[1]) / radius
    start = source * INSIDE / np.maximum(from_axis, INSIDE)
    start[2] = np.clip(source[2], -INSIDE * half_height, INSIDE * half_height)

    level = np.hypot(direction[0], direction[1])
    heading = turns + np.where(
        level / radius > NO_HEADING * np.abs(direction[2]) / half_height,
        np.arctan2(direction[1], direction[0]),
        np.where(from_axis > NO_HEADING, np.arctan2(source[1], source[0]), FRONT),
    )
    outward = _level(heading)
    direction = np.where(direction[2] == 0, outward, outward * level + direction * [[0], [0], [1]])

    def cross_along(way: Array) -> Crossings:
        end = start + way * 2 * (radius + half_height)
        return bisect(start, end, radius, half_height, effort.tolerance, effort.max_iterations)

    crossings = cross_along(direction)
    location, cap = crossings.location.T, crossings.surface
    if keep_on_wall:
        crossings = cross_along(np.where(cap == WALL, direction, outward))
        location = crossings.location.T.copy()
        location[2] = np.where(cap == WALL, location[2], cap * half_height)
        cap = crossings.surface

    # On a cap the shield lies as if folded over the rim, so it never spins on the way there.
    centred = np.hypot(location[0], location[1]) < CAP_CENTRE * radius
    around = _level(np.where(centred, FRONT, np.arctan2(location[1], location[0])))
    up = np.where(cap == WALL, [[0], [0], [1]], -cap * around)

    def to_world(vectors: Array) -> Array:
        return in_frame(axes.transpose(1, 0, 2), vectors).T

    return Stands(
        start=to_world(start) + centre.T,
        direction=to_world(direction),
        location=to_world(location) + centre.T,
        rotation=facing(to_world(crossings.normal.T), to_world(up)),
        on_cap=cap != WALL,
        outside=(from_axis > 1) | (np.abs(source[2]) > half_height),
        crossings=crossings,
    )


def _level(heading: Array) -> Array:
    return np.array([np.cos(heading), np.sin(heading), np.zeros_like(heading)])


def _smoothed(columns: Array, frames: float, tracks: int) -> Array:
    """A Gaussian blur along each track that reaches `frames` to each side."""
    if frames <= 0:
        return columns
    reach = math.ceil(frames)
    weights = np.exp(-2 * (np.arange(-reach, reach + 1) / frames) ** 2)
    padded = np.pad(columns.reshape(3 * tracks, -1), [(0, 0), (reach, reach)], mode="edge")
    blurred = [np.convolve(row, weights / weights.sum(), "valid") for row in padded]
    return np.reshape(blurred, columns.shape)
