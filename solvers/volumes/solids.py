"""The shapes of volumes, each in its own space, before the volume's matrix stretches it.

Points and directions are columns, of shape (3, N).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ..checks import Array
from ..sweep.convex import find_deepest_fractions
from ..vectors import dot, length, unit
from .bisection import Crossings, bisect_segments, is_within_sphere

_NEWTON_STEPS = 14

UNIT = np.ones(3)
"""The half sizes of a solid that is not stretched."""


class Solid(ABC):
    """A shape that is convex, or very nearly."""

    INSIDE = 1 - 1e-6
    """A source outside is brought this far in, so that rounding cannot leave it outside."""
    centre: Array = np.zeros(3)
    bounds: Array = np.array([-UNIT, UNIT])
    """The (2, 3) lowest and highest corners of the box around it."""

    @abstractmethod
    def measure_nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        """Return the (N,) signed distances to the surface, and the (3, N) outward normals there.

        The solid is first stretched by `half_sizes`, which are (3,) or (3, N). A distance is
        negative inside.
        """

    @abstractmethod
    def reach(self, directions: Array, /) -> Array:
        """Return the (N,) distances from the centre to the surface, along unit `directions`."""

    def holds(self, points: Array) -> Array:
        """Return (N,) whether each point is inside the solid, or on its surface."""
        offsets = points - self.centre.reshape(3, -1)
        # The tiny addition gives the centre itself a direction.
        return length(offsets) <= self.reach(unit(offsets + 1e-300))

    def bisect(self, start: Array, end: Array, tolerance: float) -> Crossings:
        """Return where segments from `start` to `end` first cross the surface, either way."""
        step = end - start

        def measure_distances(fractions: Array) -> Array:
            points = (start[:, None] + step[:, None] * fractions).reshape(3, -1)
            distances, _ = self.measure_nearest(points, UNIT)
            return distances.reshape(fractions.shape)

        def find_normals(points: Array) -> Array:
            _, normals = self.measure_nearest(points, UNIT)
            return normals

        deepest = np.ones(start.shape[1])
        # A segment with an end inside needs no search for its deepest point.
        if not (self.holds(start) | self.holds(end)).all():
            deepest = find_deepest_fractions(measure_distances, np.zeros_like(deepest), deepest)
        enters = measure_distances(deepest[None])[0] <= 0
        return bisect_segments(
            self.holds, find_normals, start, step, deepest, enters, tolerance, max_iterations=64
        )


class UnitCylinder(Solid):
    """A cylinder about the Z axis, with a radius and a half height of 1."""

    def measure_nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        """Return the signed distances and the normals. X and Y must have one half size."""
        from_axis = np.hypot(points[0], points[1])
        past_wall = from_axis - half_sizes[0]
        past_cap = np.abs(points[2]) - half_sizes[2]
        overshoot = np.maximum([past_wall, past_cap], 0)
        distances = np.hypot(*overshoot) + np.minimum(np.maximum(past_wall, past_cap), 0)
        # Outside, the normal goes round the rim. Inside, it is that of the nearer surface.
        nearer_surface = [past_wall >= past_cap, past_wall < past_cap]
        wall_share, cap_share = np.where(distances > 0, overshoot, nearer_surface)
        x, y = points[:2] / np.maximum(from_axis, 1e-300) * wall_share
        return distances, unit(np.array([x, y, np.sign(points[2]) * cap_share]))

    def reach(self, directions: Array, /) -> Array:
        """Return the distance along each direction to the wall or a cap, whichever is first."""
        x, y, z = directions
        return 1 / np.maximum(np.hypot(x, y), np.abs(z))


class UnitSphere(Solid):
    """A sphere with a radius of 1, which uneven half sizes stretch into an ellipsoid."""

    def measure_nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        """Return the signed distances and the normals, by Newton's method for an ellipsoid."""
        radii = np.broadcast_to(half_sizes.reshape(3, -1), points.shape)
        is_sphere = (np.ptp(radii, axis=0) <= 1e-6 * radii[0]).all()
        if is_sphere:
            return length(points) - radii[0], unit(points)
        # On a plane of symmetry there may be two nearest points. A nudge picks one.
        points = np.copysign(np.maximum(np.abs(points), 1e-6 * radii), points)
        # The nearest point lies `t` unnormalised normals back from each point. The right `t` puts
        # `foot`, which is that point over the radii, on the unit sphere.
        radii_squared = radii**2
        scaled = radii * points
        t = (np.abs(scaled) - radii_squared).max(axis=0)
        for _ in range(_NEWTON_STEPS):
            foot = scaled / (t + radii_squared)
            foot_squared = dot(foot, foot)
            slope = dot(foot, foot / (t + radii_squared))
            t = t + foot_squared * (np.sqrt(foot_squared) - 1) / slope
        normals = points / (t + radii_squared)
        return t * length(normals), unit(normals)

    def holds(self, points: Array) -> Array:
        """Return whether each point is within 1 of the origin."""
        return is_within_sphere(1, points)

    def reach(self, directions: Array, /) -> Array:
        """Return 1 for each direction."""
        return np.ones(directions.shape[1])


class _SolidPerColumn(Solid):
    """Another solid for each column. A hull that follows its meshes has one for each frame.

    Its centre and its bounds have a last axis for the columns.
    """

    def __init__(self, solids: Sequence[Solid] | Array) -> None:
        self.INSIDE = solids[0].INSIDE
        solid_array = np.array(solids)
        self._mask_by_solid = {solid: solid_array == solid for solid in set(solids)}
        self.centre = np.column_stack([solid.centre for solid in solids])
        self.bounds = np.stack([solid.bounds for solid in solids], axis=-1)

    def measure_nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        """Ask each column's own solid. With more points than solids, the solids repeat in turn."""
        sizes = np.broadcast_to(half_sizes.reshape(3, -1), points.shape)
        distances = np.empty(points.shape[1])
        normals = np.empty_like(points)
        for solid, mask in self._mask_by_solid.items():
            columns = np.resize(mask, len(distances))
            distances[columns], normals[:, columns] = solid.measure_nearest(
                points[:, columns], sizes[:, columns]
            )
        return distances, normals

    def reach(self, directions: Array, /) -> Array:
        """Ask each column's own solid."""
        distances = np.empty(directions.shape[1])
        for solid, columns in self._mask_by_solid.items():
            distances[columns] = solid.reach(directions[:, columns])
        return distances


def combine_solids(solids: Sequence[Solid] | Array) -> Solid:
    """Return one solid that answers for column N as `solids[N]` does."""
    if len(set(solids)) > 1:
        return _SolidPerColumn(solids)
    # With no columns at all, any solid will do.
    return solids[0] if len(solids) else UNIT_SPHERE


UNIT_CYLINDER = UnitCylinder()
UNIT_SPHERE = UnitSphere()
