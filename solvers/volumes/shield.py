"""Where a shield stands on a volume, for any ray at all: it is never lost.

A volume here is a solid and a matrix that places it, so every ray can have its own. The modules in
scene/shields/volumes state the same rules as drivers and as nodes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import facing
from ..vectors import in_frame, length, rotate, unit
from .bisection import WALL, Crossings, bisect_cylinder, narrow
from .solids import Solid, by_column

INSIDE = Solid.INSIDE
NO_HEADING = 1e-5
"""A direction with a smaller level part is along the axis; a source this near is on it."""
CAP_CENTRE = 1e-3
"""This near a pole or the middle of a cap, a shield stops turning to face the axis."""
FRONT = -math.pi / 2
"""The heading when nothing else gives one: -Y, the way a character faces in Blender."""
LEAST_DROP = 1e-3
"""As a share of the radius: a shield counts as at least this far below its hand."""

_UPWARD = np.array([[0.0], [0.0], [1.0]])


@dataclass(frozen=True)
class Stands:
    """One row for each ray, in world space."""

    start: Array
    direction: Array
    """The ray as it was cast: from inside the volume, after any turn."""
    location: Array
    rotation: Array
    on_cap: Array
    outside: Array
    """The source was outside the volume."""
    crossings: Crossings
    """The bisection's own answer, in the volume's frame."""


@dataclass(frozen=True)
class Effort:
    """How far the bisection goes, and how much the rays are steadied first."""

    tolerance: float
    max_iterations: Array | int
    smoothing: float = 0
    tracks: int = 1
    """With `smoothing`, the rays are this many runs of consecutive frames. They are smoothed as
    the volume sees them, so the shields stay exactly on its surface."""


class Volumes(NamedTuple):
    """One row for each ray."""

    matrices: Array
    lowest: Array
    """The least height of a shield's centre in the world, which keeps it off the floor."""
    solids: Sequence[Solid]


class _View:
    """Rays as their volumes see them: columns, from the centre, in world units."""

    def __init__(self, volumes: Volumes, rays: Array, effort: Effort) -> None:
        columns = volumes.matrices[:, :3].T
        sizes = length(columns[:3].transpose(1, 0, 2))
        self._axes = columns[:3] / sizes[:, None]
        self._centre = columns[3]
        self.sizes = sizes
        self.radius = sizes[0]
        self.half_height = sizes[2]
        self.lowest = volumes.lowest - self._centre[2]
        source = in_frame(self._axes, rays[:, 0].T - self._centre)
        direction = in_frame(self._axes, unit(rays[:, 1].T))
        self.source = _smoothed(source, effort.smoothing, effort.tracks)
        self.direction = unit(_smoothed(direction, effort.smoothing, effort.tracks))

    def world_way(self, vectors: Array) -> Array:
        return in_frame(self._axes.transpose(1, 0, 2), vectors).T

    def world_point(self, points: Array) -> Array:
        return self.world_way(points) + self._centre.T

    def around(self, location: Array) -> Array:
        """The level direction from the axis to each location."""
        x, y, _ = location
        centred = np.hypot(x, y) < CAP_CENTRE * self.radius
        return _level(np.where(centred, FRONT, np.arctan2(y, x)))


def stand_on_cylinder(
    volumes: Volumes, rays: Array, turns: Array, effort: Effort, *, keep_on_wall: bool
) -> Stands:
    """Shields for rays, (N, 2, 3), each turned about the axis. A zero direction aims outward."""
    view = _View(volumes, rays, effort)
    source = view.source
    direction = view.direction
    radius = view.radius
    half_height = view.half_height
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
    direction = np.where(direction[2] == 0, outward, outward * level + direction * _UPWARD)

    def cross_along(way: Array) -> Crossings:
        end = start + way * 2 * (radius + half_height)
        return bisect_cylinder(
            radius, half_height, start, end, effort.tolerance, effort.max_iterations
        )

    crossings = cross_along(direction)
    location = crossings.location.T.copy()
    cap = crossings.surface
    if keep_on_wall:
        crossings = cross_along(np.where(cap == WALL, direction, outward))
        location = crossings.location.T.copy()
        location[2] = np.where(cap == WALL, location[2], cap * half_height)
        cap = crossings.surface
    location[2] = np.maximum(location[2], view.lowest)

    # On a cap the shield lies as if folded over the rim, so it never spins on the way there.
    up = np.where(cap == WALL, _UPWARD, -cap * view.around(location))
    return Stands(
        start=view.world_point(start),
        direction=view.world_way(direction),
        location=view.world_point(location),
        rotation=facing(view.world_way(crossings.normal.T), view.world_way(up)),
        on_cap=cap != WALL,
        outside=(from_axis > 1) | (np.abs(source[2]) > half_height),
        crossings=crossings,
    )


def stand_on_solid(volumes: Volumes, rays: Array, turns: Array, effort: Effort) -> Stands:
    """Like `stand_on_cylinder`, on any smooth solid. Outward is from its centre."""
    view = _View(volumes, rays, effort)
    solid = by_column(volumes.solids)
    sizes = view.sizes
    centre = solid.centre.reshape(3, -1) * sizes
    offset = view.source - centre
    reach = solid.reach(unit(offset / sizes + 1e-300))
    from_centre = length(offset / sizes) / reach
    start = centre + offset * solid.INSIDE / np.maximum(from_centre, solid.INSIDE)
    outward = np.where(from_centre > NO_HEADING, unit(offset), _level(np.array([FRONT])))
    aimed = np.where(view.direction.any(axis=0), view.direction, outward)
    direction = rotate(aimed, _UPWARD, turns)

    def inside(points: Array) -> Array:
        return solid.holds(points / sizes)

    def normal_at(points: Array) -> Array:
        return solid.nearest(points, sizes)[1]

    widths = np.ptp(solid.bounds, axis=0).reshape(3, -1) * sizes
    step = direction * 1.5 * widths.max(axis=0)
    crossings = narrow(
        inside, normal_at, start, step, 1, False, effort.tolerance, effort.max_iterations
    )

    x, y, z = crossings.location.T
    sideways, ahead, upward = facing_out = crossings.normal.T
    lifted = np.maximum(z, view.lowest)
    # A shield that the floor lifts goes on facing away from the hand, until it stands upright.
    to_hand = np.maximum(view.source[2] - z, LEAST_DROP * view.radius)
    upright = np.minimum((lifted - z) / to_hand, 1)
    tilt = np.arctan2(np.hypot(sideways, ahead), upward - np.minimum(upward, 0) * upright)
    around = view.around(facing_out * view.radius)
    normal = around * np.sin(tilt) + _UPWARD * np.cos(tilt)
    up = _UPWARD * np.sin(tilt) - around * np.cos(tilt)
    return Stands(
        start=view.world_point(start),
        direction=view.world_way(direction),
        location=view.world_point(np.array([x, y, lifted])),
        rotation=facing(view.world_way(normal), view.world_way(up)),
        on_cap=np.zeros(len(z), bool),
        outside=from_centre > 1,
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
