"""The sphere and ellipsoid volumes, and the drivers of a live shield on them.

The drivers and the nodes restate `stand_on_solid` in closed form. Change all three, and a test
compares them.
"""

import math
from collections.abc import Callable

import bmesh
import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.vectors import length, unit
from ....solvers.volumes.fitting import fit_ellipsoid, fit_sphere, lay_out_ellipsoid_cells
from ....solvers.volumes.segments import Sphere
from ....solvers.volumes.shield import CAP_CENTRE, FRONT, INSIDE, LEAST_DROP, NO_HEADING
from ....solvers.volumes.solids import UNIT_SPHERE, Solid
from ...common.animation import find_animated_paths, make_transform_input
from ...common.choices import Dimension
from ...common.lookup import get_mesh, get_original
from ...common.nodes import GeometryTree, Value
from ..drivers import Expressions, LiveDrivers, express_dot_with_axis
from ..look.meshes import (
    FINEST_QUARTERED,
    build_cell_patch,
    build_field_mesh,
    build_primitive_mesh,
    build_sphere_patch,
)
from ..target import Enclosure, Inside
from .base import BodyPoints, Extent, Form, VolumeTarget

_LAID_OUT_FOR = "radii"
"""A custom property of a force field's mesh. A mesh without it is for a round sphere."""


class SphereTarget(VolumeTarget):
    """Stands shields on a sphere, which the object's own scale may stretch."""

    KIND = "SPHERE"
    NAME = "Sphere"
    ICON = "MESH_UVSPHERE"
    DOMED = True
    RING = 0.28, 0.96
    EXTENTS = {
        Dimension.RADIUS: Extent(
            (0, 1, 2), 1, n_("The sphere's radius, before the object's own scale")
        ),
    }

    def solid(self, depsgraph: Depsgraph | None = None) -> Solid:
        """Return the unit sphere."""
        return UNIT_SPHERE

    def build_mesh(self, drawn: bool) -> bpy.types.Mesh:
        """Return a unit sphere: for wire, or if `drawn` with cells that suit its present radii."""
        if not drawn:
            return build_primitive_mesh(
                self.NAME, bmesh.ops.create_uvsphere, u_segments=24, v_segments=12, radius=1
            )
        radii = self.measure_half_sizes()
        if _is_round(radii):
            return build_field_mesh(self.NAME, build_sphere_patch(self.cell_size), fixed=True)
        cells = lay_out_ellipsoid_cells(radii, self.cell_size)
        subdivide = self.cell_size > FINEST_QUARTERED
        patch = build_cell_patch(cells, lambda points: unit(points.T).T, fine=subdivide)
        mesh = build_field_mesh(self.NAME, patch, fixed=True)
        mesh[_LAID_OUT_FOR] = radii.tolist()
        return mesh

    def needs_new_cells(self) -> bool:
        """Return whether its cells have another size, or were stretched since they were made."""
        assert self.volume
        stretch = self.measure_half_sizes() / get_mesh(self.volume).get(_LAID_OUT_FOR, 1)
        is_stretched = stretch.max() > 1.05 * stretch.min()
        # With keys, the cells would be those of whichever frame was edited last.
        is_keyed = find_animated_paths(self.volume) & self.list_size_paths()
        return super().needs_new_cells() or (is_stretched and not is_keyed)

    @classmethod
    def fit_form(cls, body: BodyPoints, margin: float) -> Form:
        """Return a sphere around the body. `margin` is a share of its radius."""
        return Form(body.centre, fit_sphere(body.points, body.centre, margin))

    def get_enclosure(self) -> Enclosure:
        """Return itself, as nodes can find where a ray leaves it."""
        return self

    def build_inside_nodes(self, tree: GeometryTree) -> Inside:
        """Describe the inside of the unit sphere for nodes."""

        def add_exit_nodes(start: Value, direction: Value) -> tuple[Value, Value]:
            ahead = start.dot(direction)
            distance = (ahead * ahead + (1 - start.dot(start)).max(0)) ** 0.5 - ahead
            return distance, start + direction * distance

        return Inside((0.0, 0.0, 0.0), add_exit_nodes, UNIT_SPHERE.INSIDE)

    def find_formula_drivers(self) -> Callable[[LiveDrivers, float], None]:
        """Return the function that adds the drivers of a live shield."""
        return _add_drivers


class EllipsoidTarget(SphereTarget):
    """Stands shields on a sphere that has three radii, and rotates with its owner."""

    KIND = "ELLIPSOID"
    NAME = "Ellipsoid"
    ICON = "META_ELLIPSOID"
    HUGS_BODY = True
    EXTENTS = {
        Dimension.RADIUS: Extent((0,), 1, n_("The radius across, before the object's own scale")),
        Dimension.RADIUS_Y: Extent((1,), 1, n_("The radius along, before the object's own scale")),
        Dimension.RADIUS_Z: Extent((2,), 1, n_("The radius upward, before the object's own scale")),
    }

    @classmethod
    def fit_form(cls, body: BodyPoints, margin: float) -> Form:
        """Return an ellipsoid that leaves the length `margin` around the body."""
        centre, half_sizes, axes = fit_ellipsoid(body.points, body.axes, margin)
        return Form(centre, half_sizes, axes)


def _is_round(radii: Array) -> bool:
    return bool(np.ptp(radii) <= 1e-4 * radii[0])


def _add_drivers(drivers: LiveDrivers, bend: float) -> None:
    """Drive a shield to where its ray leaves the unit sphere. `bend` is 0 for a flat one."""
    for name, axis in zip("xyz", "XYZ", strict=True):
        drivers.step(name, drivers.express_start_along(axis))
    # `ry` and `rz`, the X radius over the others, take a direction to the unit sphere and back.
    drivers.inputs["q"] = make_transform_input(drivers.volume, "SCALE_Y")
    drivers.step("ry", "abs(r)/max(abs(q),1e-15)")
    drivers.step("rz", "abs(r)/max(abs(h),1e-15)")
    _add_direction_steps(drivers)

    # The source is brought inside by the factor `k`, and the ray leaves after `t` directions.
    start_squared = "(x*x+y*y+z*z)"
    direction_squared = "(u*u+v*v+w*w)"
    drivers.step("k", f"{INSIDE}/max(sqrt{start_squared},{INSIDE})")
    ahead = "k*(x*u+y*v+z*w)"
    room = f"max(1-{start_squared},{1 - INSIDE**2:.9g})"
    root = f"sqrt(pow({ahead},2)+{direction_squared}*{room})"
    drivers.step("t", f"({root}-{ahead})/max({direction_squared},1e-30)")
    x = "(k*x+t*u)"
    y = "(k*y+t*v)"
    z = "(k*z+t*w)"
    # The normal is (x, y*ry, z*rz).
    across = f"sqrt(pow({x},2)+pow({y}*ry,2))"
    height = z
    tilt = f"atan2({across},{z}*rz)"
    lowest = drivers.lowest()
    if lowest:
        # A shield that the floor holds up becomes more upright, the nearer it gets to its hand.
        height = f"max({z},{lowest})"
        upright = f"min(({height}-{z})/max(z-{z},{LEAST_DROP}),1)"
        drivers.step("tilt", f"atan2({across},({z}-min({z},0)*{upright})*rz)")
        tilt = "tilt"
    azimuth = f"(atan2({y}*ry,{x}) if {across}>{CAP_CENTRE} else {FRONT:.8f})"
    lift = "offset/max(abs(r),1e-15)"
    channels = {
        ("location", 0): f"{x}+{lift}*sin({tilt})*cos{azimuth}",
        ("location", 1): f"{y}+{lift}*ry*sin({tilt})*sin{azimuth}",
        ("location", 2): f"{height}+{lift}*rz*cos({tilt})",
        ("delta_rotation_euler", 0): tilt,
        ("delta_rotation_euler", 2): f"{azimuth}+pi/2",
    }
    if bend:
        channels["delta_scale", 2] = drivers.depth(bend)
    drivers.finish(channels)


def _add_direction_steps(drivers: LiveDrivers) -> None:
    """Add the steps `u`, `v` and `w`: the ray's direction in the unit sphere, at any length."""
    cos = f"{math.cos(drivers.source.turn):.7f}"
    sin = f"{math.sin(drivers.source.turn):.7f}"

    def rotate_in_fan(x: str, y: str, z: str) -> Expressions:
        return f"{x}*{cos}-{y}*{sin}", f"({x}*{sin}+{y}*{cos})*ry", z

    # At the very centre, outward is to the front.
    outward = rotate_in_fan("x*ry", f"(y if x*x+y*y+z*z>{NO_HEADING**2:g} else -1)", "z*ry")
    if not drivers.direction:
        for name, expression in zip("uvw", outward, strict=True):
            drivers.step(name, expression)
        return
    x = express_dot_with_axis("X", drivers.direction)
    y = express_dot_with_axis("Y", drivers.direction)
    z = express_dot_with_axis("Z", drivers.direction)
    aimed = rotate_in_fan(x, f"{y}*ry", f"{z}*rz*rz")
    for name, expression, fallback in zip("uvw", aimed, outward, strict=True):
        drivers.step(name, f"{expression} if {drivers.direction_squared} else {fallback}")


def sphere_of(obj: Object) -> Sphere:
    """Return a scene sphere's centre and radius in the world, at the current frame."""
    obj = get_original(obj)
    if not SphereTarget.claims(obj):
        raise ShieldCastError(n_('"{}" is not a Shield Cast sphere: use Add Sphere'), obj.name)
    matrix = SphereTarget(obj).matrix()
    if not _is_round(length(matrix[:3, :3])):
        raise ShieldCastError(
            n_('"{}" has an uneven scale, so it has no one radius: give X, Y, Z the same'), obj.name
        )
    return Sphere(matrix[:3, 3], float(length(matrix[:3, 0])))
