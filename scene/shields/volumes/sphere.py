"""The volumes that are spheres and ellipsoids, and the drivers of a live shield on them."""

import math
from collections.abc import Callable

import bmesh
import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.vectors import length, unit
from ....solvers.volumes.cells import even_cells
from ....solvers.volumes.ellipsoid import ellipsoid_around
from ....solvers.volumes.segments import Sphere
from ....solvers.volumes.shield import CAP_CENTRE, FRONT, INSIDE, LEAST_DROP, NO_HEADING
from ....solvers.volumes.solids import BALL, Solid
from ...common.animation import animated_paths, world_channel
from ...common.choices import Dimension
from ...common.lookup import mesh_of, original_of
from ...common.nodes import GeometryTree, Value
from ..drivers import Expressions, LiveDrivers, along
from ..look.meshes import FINEST_QUARTERED, bubble_patch, cell_patch, field_mesh, wire_mesh
from ..target import Enclosure, Inside
from .base import Cloud, Extent, Form, VolumeTarget

_LAID_OUT_FOR = "radii"
"""On a field's mesh. One without it is for a round sphere."""


class SphereTarget(VolumeTarget):
    KIND = "SPHERE"
    NAME = "Sphere"
    ICON = "MESH_UVSPHERE"
    DOMED = True
    RING = 0.28, 0.96
    EXTENTS = {
        Dimension.RADIUS: Extent(
            (0, 1, 2), 1, "The sphere's radius, before the object's own scale"
        ),
    }

    def solid(self, depsgraph: Depsgraph | None = None) -> Solid:
        return BALL

    def mesh(self, drawn: bool) -> bpy.types.Mesh:
        if not drawn:
            return wire_mesh(
                self.NAME, bmesh.ops.create_uvsphere, u_segments=24, v_segments=12, radius=1
            )
        if _is_round(radii := self.radii()):
            return field_mesh(self.NAME, bubble_patch(self.cell_size), fixed=True)

        def project(points: Array) -> Array:
            heights, normals = BALL.nearest(points.T, radii)
            return points - (normals * heights).T

        cells = even_cells(
            lambda ways: ways / length((ways / radii).T)[:, None], project, radii, self.cell_size
        )
        cells = cells._replace(middles=cells.middles / radii)
        patch = cell_patch(
            cells, lambda points: unit(points.T).T, fine=self.cell_size > FINEST_QUARTERED
        )
        mesh = field_mesh(self.NAME, patch, fixed=True)
        mesh[_LAID_OUT_FOR] = radii.tolist()
        return mesh

    def needs_new_cells(self) -> bool:
        assert self.volume
        stretch = self.radii() / mesh_of(self.volume).get(_LAID_OUT_FOR, 1)
        # With keys, the cells would be those of whichever frame was edited last.
        is_keyed = animated_paths(self.volume) & {
            "scale",
            *(f'["{name}"]' for name in self.EXTENTS),
        }
        return super().needs_new_cells() or (stretch.max() > 1.05 * stretch.min() and not is_keyed)

    @classmethod
    def form_around(cls, cloud: Cloud, margin: float) -> Form:
        radius = length((cloud.points - cloud.centre).T).max()
        return Form(cloud.centre, np.full(3, radius * (1 + margin)))

    def enclosure(self) -> Enclosure:
        return self

    def inside_nodes(self, tree: GeometryTree) -> Inside:
        def leaving(start: Value, way: Value) -> tuple[Value, Value]:
            ahead = start.dot(way)
            distance = (ahead * ahead + (1 - start.dot(start)).max(0)) ** 0.5 - ahead
            return distance, start + way * distance

        return Inside((0.0, 0.0, 0.0), leaving, BALL.INSIDE)

    def closed_form(self) -> Callable[[LiveDrivers, float], None]:
        return _drive


class EllipsoidTarget(SphereTarget):
    KIND = "ELLIPSOID"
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
            radii = radii + max(margin + BALL.nearest(points, radii)[0].max(), 0)
        return Form(centre, radii, axes)


def _is_round(radii: Array) -> bool:
    return bool(np.ptp(radii) <= 1e-4 * radii[0])


def _drive(drivers: LiveDrivers, bend: float) -> None:
    for name, axis in zip("xyz", "XYZ", strict=True):
        drivers.step(name, drivers.start_along(axis))
    # The X radius over each of the others. They turn a direction into the unit sphere's, and back.
    drivers.inputs["q"] = world_channel(drivers.volume, "SCALE_Y")
    drivers.step("ry", "abs(r)/max(abs(q),1e-15)")
    drivers.step("rz", "abs(r)/max(abs(h),1e-15)")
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
    # The normal is (x, y*ry, z*rz).
    across = f"sqrt(pow({x},2)+pow({y}*ry,2))"
    height = z
    tilt = f"atan2({across},{z}*rz)"
    if lowest := drivers.lowest():
        height = f"max({z},{lowest})"
        upright = f"min(({height}-{z})/max(z-{z},{LEAST_DROP}),1)"
        drivers.step("tilt", f"atan2({across},({z}-min({z},0)*{upright})*rz)")
        tilt = "tilt"
    around = f"(atan2({y}*ry,{x}) if {across}>{CAP_CENTRE} else {FRONT:.8f})"
    lift = "offset/max(abs(r),1e-15)"
    channels = {
        ("location", 0): f"{x}+{lift}*sin({tilt})*cos{around}",
        ("location", 1): f"{y}+{lift}*ry*sin({tilt})*sin{around}",
        ("location", 2): f"{height}+{lift}*rz*cos({tilt})",
        ("delta_rotation_euler", 0): tilt,
        ("delta_rotation_euler", 2): f"{around}+pi/2",
    }
    if bend:
        channels["delta_scale", 2] = drivers.depth(bend)
    drivers.finish(channels)


def _step_direction(drivers: LiveDrivers) -> None:
    """`u`, `v` and `w`: the ray's direction in the unit sphere, turned, at any length."""
    cos = f"{math.cos(drivers.source.turn):.7f}"
    sin = f"{math.sin(drivers.source.turn):.7f}"

    def turned(x: str, y: str, z: str) -> Expressions:
        return f"{x}*{cos}-{y}*{sin}", f"({x}*{sin}+{y}*{cos})*ry", z

    # At the very centre, outward is to the front.
    ways = turned("x*ry", f"(y if x*x+y*y+z*z>{NO_HEADING**2:g} else -1)", "z*ry")
    if drivers.direction:
        x, y, z = (along(axis, drivers.direction) for axis in "XYZ")
        aimed = turned(x, f"{y}*ry", f"{z}*rz*rz")
        has_aim = drivers.direction_squared
        ways = [f"{a} if {has_aim} else {outward}" for a, outward in zip(aimed, ways, strict=True)]
    for name, way in zip("uvw", ways, strict=True):
        drivers.step(name, way)


def sphere_of(obj: Object) -> Sphere:
    """A scene sphere as it stands at the current frame."""
    obj = original_of(obj)
    if not SphereTarget.claims(obj):
        raise ShieldCastError(n_('"{}" is not a Shield Cast sphere: use Add Sphere'), obj.name)
    matrix = SphereTarget(obj).matrix()
    if not _is_round(length(matrix[:3, :3])):
        raise ShieldCastError(
            n_('"{}" has an uneven scale, so it has no one radius: give X, Y, Z the same'), obj.name
        )
    return Sphere(matrix[:3, 3], float(length(matrix[:3, 0])))
