"""The volumes that are spheres and ellipsoids."""

import math
from collections.abc import Callable

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.outlines import circle, loop, quads_between
from ...solvers.vectors import length, unit
from ...solvers.volumes.cells import even_cells
from ...solvers.volumes.distances import to_ellipsoid
from ...solvers.volumes.ellipsoid import ellipsoid_around
from ...solvers.volumes.shield import CAP_CENTRE, FRONT, INSIDE, LEAST_DROP, NO_HEADING
from ...solvers.volumes.solids import BALL, Solid
from ...solvers.volumes.sphere import Sphere
from ..blender.arrays import read
from ..blender.compat import action_curves
from ..blender.lookup import original_of
from ..blender.nodes import GeometryTree, Value
from ..core.choices import Dimension
from ..core.stamps import Role
from ..look.meshes import bubble_patches, cell_patches, field_mesh
from ..shields.drivers import Expressions, LiveDrivers, along
from ..shields.target import Enclosure, Inside
from .base import Extent, VolumeTarget
from .forms import Cloud, Form

_AROUND = 24
_RINGS = 11


class SphereTarget(VolumeTarget):
    KIND = "SPHERE"
    ROLE = Role.SPHERE
    NAME = "Sphere"
    ICON = "MESH_UVSPHERE"
    DOMED = True
    EXTENTS = {
        Dimension.RADIUS: Extent(
            (0, 1, 2), 1, "The sphere's radius, before the object's own scale"
        ),
    }

    def solid(self, depsgraph: Depsgraph | None = None) -> Solid:
        return BALL

    def mesh(self, drawn: bool) -> bpy.types.Mesh:
        if not drawn:
            return self.wire_mesh(*_globe())
        if _is_round(radii := self._radii()):
            return field_mesh(self.NAME, bubble_patches(), fixed=True)

        def project(points: Array) -> Array:
            heights, normals = to_ellipsoid(points.T, radii)
            return points - (normals * heights).T

        cells = even_cells(lambda ways: ways / length((ways / radii).T)[:, None], project, radii)
        cells = cells._replace(middles=cells.middles / radii)
        patches = cell_patches(cells, lambda points: unit(points.T).T, fine=True)
        return field_mesh(self.NAME, patches, fixed=True)

    def unit_guides(self, depsgraph: Depsgraph) -> Array:
        return np.concatenate([loop(np.roll(circle(64), axis, axis=1)) for axis in range(3)])

    @classmethod
    def form_around(cls, cloud: Cloud, margin: float) -> Form:
        radius = length((cloud.points - cloud.centre).T).max()
        return Form(cloud.centre, np.full(3, radius * (1 + margin)))

    def enclosure(self) -> Enclosure:
        return self

    def parts(self) -> list[Object]:
        return [self.volume] if self.volume else []

    def inside_nodes(self, tree: GeometryTree) -> Inside:
        def leaving(start: Value, way: Value) -> tuple[Value, Value]:
            ahead = start.dot(way)
            distance = (ahead * ahead + (1 - start.dot(start)).max(0)) ** 0.5 - ahead
            return distance, start + way * distance

        return Inside((0.0, 0.0, 0.0), leaving, BALL.INSIDE)

    def closed_form(self) -> Callable[[LiveDrivers, float], None] | None:
        assert self.volume
        return self._drive if _is_round(self._radii()) and not _may_stretch(self.volume) else None

    def _radii(self) -> Array:
        return length(self.matrix(bpy.context.evaluated_depsgraph_get())[:3, :3])

    def _drive(self, drivers: LiveDrivers, bend: float) -> None:
        for name, axis in zip("xyz", "XYZ", strict=True):
            drivers.step(name, drivers.start_along(axis))
        _step_direction(drivers)

        # The source is brought inside by the factor `k`, and the ray leaves after `t` directions.
        reach = "(x*x+y*y+z*z)"
        pace = "(u*u+v*v+w*w)"
        drivers.step("k", f"{INSIDE}/max(sqrt{reach},{INSIDE})")
        ahead = "k*(x*u+y*v+z*w)"
        room = f"max(1-{reach},{1 - INSIDE**2:.9g})"
        drivers.step("t", f"(sqrt(pow({ahead},2)+{pace}*{room})-{ahead})/max({pace},1e-30)")
        x = "(k*x+t*u)"
        y = "(k*y+t*v)"
        z = "(k*z+t*w)"
        across = f"sqrt(pow({x},2)+pow({y},2))"

        height = z
        tilt = f"atan2({across},{z})"
        if lowest := drivers.lowest():
            height = f"max({z},{lowest})"
            upright = f"min(({height}-{z})/max(z-{z},{LEAST_DROP}),1)"
            drivers.step("tilt", f"atan2({across},{z}-min({z},0)*{upright})")
            tilt = "tilt"
        around = f"(atan2({y},{x}) if {across}>{CAP_CENTRE} else {FRONT:.8f})"
        lift = "offset/max(abs(r),1e-15)"
        channels = {
            ("location", 0): f"{x}+{lift}*sin({tilt})*cos{around}",
            ("location", 1): f"{y}+{lift}*sin({tilt})*sin{around}",
            ("location", 2): f"{height}+{lift}*cos({tilt})",
            ("delta_rotation_euler", 0): tilt,
            ("delta_rotation_euler", 2): f"{around}+pi/2",
        }
        if bend:
            channels["delta_scale", 2] = drivers.depth(bend)
        drivers.finish(channels)


def _is_round(radii: Array) -> bool:
    return bool(np.ptp(radii) <= 1e-4 * radii[0])


def _may_stretch(volume: Object) -> bool:
    """Whether keys give its axes different scales at some time."""
    curves = [curve for curve in action_curves(volume) if curve.data_path == "scale"]
    keys = {read(curve.keyframe_points, "co", 2).tobytes() for curve in curves}
    return bool(curves) and (len(curves) < 3 or len(keys) > 1)


def _globe() -> tuple[Array, list[list[int]]]:
    angles = np.linspace(math.pi, 0, _RINGS + 2)[1:-1]
    rings = [circle(_AROUND) * math.sin(a) + (0, 0, math.cos(a)) for a in angles]
    points = np.concatenate([*rings, [(0, 0, -1), (0, 0, 1)]])
    south = len(points) - 2
    north = len(points) - 1
    grid = np.arange(south).reshape(_RINGS, _AROUND)
    after = np.roll(grid, -1, axis=1)
    bottom = np.column_stack([np.full(_AROUND, south), after[0], grid[0]])
    top = np.column_stack([np.full(_AROUND, north), grid[-1], after[-1]])
    return points, [*quads_between(grid).tolist(), *bottom.tolist(), *top.tolist()]


def _step_direction(drivers: LiveDrivers) -> None:
    """`u`, `v` and `w`: the ray's direction in the unit sphere, turned, at any length."""
    cos = f"{math.cos(drivers.source.turn):.7f}"
    sin = f"{math.sin(drivers.source.turn):.7f}"

    def turned(x: str, y: str, z: str) -> Expressions:
        return f"{x}*{cos}-{y}*{sin}", f"{x}*{sin}+{y}*{cos}", z

    # At the very centre, outward is to the front.
    ways = turned("x", f"(y if x*x+y*y+z*z>{NO_HEADING**2:g} else -1)", "z")
    if drivers.direction:
        aimed = turned(*(along(axis, drivers.direction) for axis in "XYZ"))
        has_aim = drivers.direction_squared
        ways = [f"{a} if {has_aim} else {outward}" for a, outward in zip(aimed, ways, strict=True)]
    for name, way in zip("uvw", ways, strict=True):
        drivers.step(name, way)


def sphere_of(obj: Object) -> Sphere:
    """A scene sphere as it stands at the current frame."""
    obj = original_of(obj)
    if not SphereTarget.claims(obj):
        raise ShieldCastError(n_('"{}" is not a Shield Cast sphere: use Add Sphere'), obj.name)
    matrix = SphereTarget(obj).matrix(bpy.context.evaluated_depsgraph_get())
    if not _is_round(length(matrix[:3, :3])):
        raise ShieldCastError(
            n_('"{}" has an uneven scale, so it has no one radius: give X, Y, Z the same'), obj.name
        )
    return Sphere(matrix[:3, 3], float(length(matrix[:3, 0])))


class EllipsoidTarget(SphereTarget):
    KIND = "ELLIPSOID"
    ROLE = Role.ELLIPSOID
    NAME = "Ellipsoid"
    ICON = "META_ELLIPSOID"
    HUGS = True
    EXTENTS = {
        Dimension.RADIUS: Extent((0,), 1, "The radius across, before the object's own scale"),
        Dimension.RADIUS_Y: Extent((1,), 1, "The radius along, before the object's own scale"),
        Dimension.RADIUS_Z: Extent((2,), 1, "The radius upward, before the object's own scale"),
    }

    @classmethod
    def form_around(cls, cloud: Cloud, margin: float) -> Form:
        centre, axes, radii = ellipsoid_around(cloud.points, cloud.axes)
        radii = radii + max(margin, 0.01 * radii.max())
        points = ((cloud.points - centre) @ axes).T
        # Longer radii alone leave less than the margin at the shoulders of a long shape.
        for _ in range(8):
            radii = radii + max(margin + to_ellipsoid(points, radii)[0].max(), 0)
        return Form(centre, radii, axes)

    def closed_form(self) -> None:
        """Any of its radii may be dragged later, and drivers know only one."""
