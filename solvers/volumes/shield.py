"""Finds where a shield stands on a volume, for any ray at all: it is never lost.

A volume here is a solid and a matrix that places it, so every ray can have its own. A source that
is outside casts from just inside, and a ray with no direction aims outward. The modules in
scene/shields state the same rules as drivers and as nodes.

A heading is an angle in radians about the volume's Z axis, from its X axis.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import orient_to_normals
from ..vectors import length, project_onto_axes, rotate, unit
from .bisection import WALL, Crossings, bisect_cylinder, bisect_segments
from .solids import Solid, combine_solids

INSIDE = Solid.INSIDE
"""The share of the way to the surface at which a source that is outside is taken to be."""
NO_HEADING = 1e-5
"""A direction with a smaller level part is along the axis, and a source this near is on it."""
CAP_CENTRE = 1e-3
"""This near a pole or the middle of a cap, a shield stops turning to face the axis."""
FRONT = -math.pi / 2
"""The heading when nothing else gives one: -Y, the way a character faces in Blender."""
LEAST_DROP = 1e-3
"""A shield counts as at least this far below its hand, as a share of the radius."""

_UP = np.array([[0.0], [0.0], [1.0]])


@dataclass(frozen=True)
class ShieldPoses:
    """Where shields stand, with one row for each ray, in world space."""

    start: Array
    direction: Array
    """The ray as it was cast, each (N, 3): from inside the volume, and after any turn."""
    location: Array
    rotation: Array
    """(N, 3, 3) with the axes as columns, and Z along the normal."""
    on_cap: Array
    outside: Array
    """Whether the source was outside the volume."""
    crossings: Crossings
    """The bisection's own answer, in the volume's frame."""


@dataclass(frozen=True)
class SolverSettings:
    """How far the bisection goes, and how much the rays are steadied first."""

    tolerance: float
    max_iterations: Array | int
    smoothing: float = 0
    """Over how many frames to each side the rays are averaged."""
    tracks: int = 1
    """With `smoothing`, the rays are this many runs of consecutive frames. They are smoothed as
    the volume sees them, so the shields stay exactly on its surface."""


class Volumes(NamedTuple):
    """The volume that each of N rays is cast in."""

    matrices: Array
    """The (N, 4, 4) world matrices of the unit solids."""
    lowest: Array
    """The (N,) least height of a shield's centre in the world, which keeps it off the floor."""
    solids: Sequence[Solid]


class _LocalRays:
    """Rays as their volumes see them: (3, N) columns along its axes, but in world units."""

    def __init__(self, volumes: Volumes, rays: Array, effort: SolverSettings) -> None:
        # The shape is (4 columns of a matrix, 3 components, N).
        columns = volumes.matrices[:, :3].T
        self.half_sizes = length(columns[:3].transpose(1, 0, 2))
        self._axes = columns[:3] / self.half_sizes[:, None]
        self._centre = columns[3]
        self.radius = self.half_sizes[0]
        self.half_height = self.half_sizes[2]
        self.lowest = volumes.lowest - self._centre[2]
        source = project_onto_axes(self._axes, rays[:, 0].T - self._centre)
        direction = project_onto_axes(self._axes, unit(rays[:, 1].T))
        self.source = _smooth_tracks(source, effort.smoothing, effort.tracks)
        self.direction = unit(_smooth_tracks(direction, effort.smoothing, effort.tracks))

    def to_world_directions(self, directions: Array) -> Array:
        """Return (3, N) local directions as (N, 3) in the world."""
        return project_onto_axes(self._axes.transpose(1, 0, 2), directions).T

    def to_world_points(self, points: Array) -> Array:
        """Return (3, N) local points as (N, 3) in the world."""
        return self.to_world_directions(points) + self._centre.T

    def find_directions_from_axis(self, points: Array) -> Array:
        """Return the level unit direction from the axis to each point, or the front if on it."""
        x, y, _ = points
        is_on_axis = np.hypot(x, y) < CAP_CENTRE * self.radius
        return _heading_to_direction(np.where(is_on_axis, FRONT, np.arctan2(y, x)))


def stand_on_cylinder(
    volumes: Volumes, rays: Array, turns: Array, effort: SolverSettings, *, keep_on_wall: bool
) -> ShieldPoses:
    """Return where a shield stands for each ray, as it leaves its cylinder.

    `rays` are (N, 2, 3) origins and directions in the world, and each is first rotated about the
    axis by its one of (N,) `turns`, in radians. A shield whose ray leaves through a cap lies flat
    there, or with `keep_on_wall` stands at the rim.
    """
    local = _LocalRays(volumes, rays, effort)
    source = local.source
    direction = local.direction
    radius = local.radius
    half_height = local.half_height

    share_of_radius = np.hypot(source[0], source[1]) / radius
    start = source * INSIDE / np.maximum(share_of_radius, INSIDE)
    start[2] = np.clip(source[2], -INSIDE * half_height, INSIDE * half_height)

    # The heading is the ray's own, else the way from the axis to its source, else the front.
    level_length = np.hypot(direction[0], direction[1])
    has_heading = level_length / radius > NO_HEADING * np.abs(direction[2]) / half_height
    source_heading = np.where(share_of_radius > NO_HEADING, np.arctan2(source[1], source[0]), FRONT)
    heading = turns + np.where(has_heading, np.arctan2(direction[1], direction[0]), source_heading)
    outward = _heading_to_direction(heading)
    direction = np.where(direction[2] == 0, outward, outward * level_length + direction * _UP)

    def cast_along(directions: Array) -> Crossings:
        end = start + directions * 2 * (radius + half_height)
        return bisect_cylinder(
            radius, half_height, start, end, effort.tolerance, effort.max_iterations
        )

    crossings = cast_along(direction)
    location = crossings.location.T.copy()
    surface = crossings.surface
    if keep_on_wall:
        # A ray that met a cap is cast again level, and its shield goes to that cap's height.
        crossings = cast_along(np.where(surface == WALL, direction, outward))
        location = crossings.location.T.copy()
        location[2] = np.where(surface == WALL, location[2], surface * half_height)
        surface = crossings.surface
    location[2] = np.maximum(location[2], local.lowest)

    # On a cap the shield lies as if folded over the rim, so it never spins on the way there.
    up = np.where(surface == WALL, _UP, -surface * local.find_directions_from_axis(location))
    normal = crossings.normal.T
    return ShieldPoses(
        start=local.to_world_points(start),
        direction=local.to_world_directions(direction),
        location=local.to_world_points(location),
        rotation=orient_to_normals(
            local.to_world_directions(normal), local.to_world_directions(up)
        ),
        on_cap=surface != WALL,
        outside=(share_of_radius > 1) | (np.abs(source[2]) > half_height),
        crossings=crossings,
    )


def stand_on_solid(
    volumes: Volumes, rays: Array, turns: Array, effort: SolverSettings
) -> ShieldPoses:
    """Return what `stand_on_cylinder` does, on any smooth solid. Outward is from its centre."""
    local = _LocalRays(volumes, rays, effort)
    solid = combine_solids(volumes.solids)
    half_sizes = local.half_sizes

    centre = solid.centre.reshape(3, -1) * half_sizes
    offset = local.source - centre
    # The tiny addition gives a source at the very centre a direction.
    to_surface = solid.reach(unit(offset / half_sizes + 1e-300))
    share_of_radius = length(offset / half_sizes) / to_surface
    start = centre + offset * solid.INSIDE / np.maximum(share_of_radius, solid.INSIDE)

    front = _heading_to_direction(np.array([FRONT]))
    outward = np.where(share_of_radius > NO_HEADING, unit(offset), front)
    direction = np.where(local.direction.any(axis=0), local.direction, outward)
    direction = rotate(direction, _UP, turns)

    def is_inside(points: Array) -> Array:
        return solid.holds(points / half_sizes)

    def find_normals(points: Array) -> Array:
        _, normals = solid.measure_nearest(points, half_sizes)
        return normals

    # Every segment starts inside, and is long enough to end outside.
    widths = np.ptp(solid.bounds, axis=0).reshape(3, -1) * half_sizes
    step = direction * 1.5 * widths.max(axis=0)
    crossings = bisect_segments(
        is_inside,
        find_normals,
        start,
        step,
        deepest=1,
        enters=False,
        tolerance=effort.tolerance,
        max_iterations=effort.max_iterations,
    )

    location, normal, up = _lift_off_floor(local, crossings)
    return ShieldPoses(
        start=local.to_world_points(start),
        direction=local.to_world_directions(direction),
        location=local.to_world_points(location),
        rotation=orient_to_normals(
            local.to_world_directions(normal), local.to_world_directions(up)
        ),
        on_cap=np.zeros(len(crossings.hit), bool),
        outside=share_of_radius > 1,
        crossings=crossings,
    )


def _lift_off_floor(local: _LocalRays, crossings: Crossings) -> tuple[Array, Array, Array]:
    """Return each shield's (3, N) local location, normal and up, once it is above the floor."""
    x, y, z = crossings.location.T
    normal_x, normal_y, normal_z = crossings.normal.T
    lifted_z = np.maximum(z, local.lowest)
    # A shield that the floor lifts goes on facing away from the hand, until it stands upright.
    drop_from_hand = np.maximum(local.source[2] - z, LEAST_DROP * local.radius)
    uprightness = np.minimum((lifted_z - z) / drop_from_hand, 1)
    normal_z = normal_z - np.minimum(normal_z, 0) * uprightness
    angle_from_up = np.arctan2(np.hypot(normal_x, normal_y), normal_z)
    outward = local.find_directions_from_axis(crossings.normal.T * local.radius)
    normal = outward * np.sin(angle_from_up) + _UP * np.cos(angle_from_up)
    up = _UP * np.sin(angle_from_up) - outward * np.cos(angle_from_up)
    return np.array([x, y, lifted_z]), normal, up


def _heading_to_direction(heading: Array) -> Array:
    """Return (3, N) level unit directions for (N,) headings."""
    return np.array([np.cos(heading), np.sin(heading), np.zeros_like(heading)])


def _smooth_tracks(columns: Array, frames: float, tracks: int) -> Array:
    """Return (3, N) columns blurred along each track, by a Gaussian of `frames` to each side."""
    if frames <= 0:
        return columns
    margin = math.ceil(frames)
    weights = np.exp(-2 * (np.arange(-margin, margin + 1) / frames) ** 2)
    weights /= weights.sum()
    padded = np.pad(columns.reshape(3 * tracks, -1), [(0, 0), (margin, margin)], mode="edge")
    blurred = [np.convolve(row, weights, "valid") for row in padded]
    return np.reshape(blurred, columns.shape)


def compute_size_on_volume(matrix: Array) -> float:
    """Return the default width of a shield on a volume with this (4, 4) world matrix."""
    radius, _, half_height = np.linalg.norm(matrix[:3, :3], axis=0)
    return float(min(radius, 0.6 * half_height))
