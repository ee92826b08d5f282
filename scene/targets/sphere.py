"""The target that is a sphere."""

import math

import bpy
import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.outlines import circle, loop, quads_between
from ...solvers.vectors import length
from ...solvers.volumes.bisection import Crossings
from ...solvers.volumes.distances import to_sphere
from ...solvers.volumes.shield import (
    CAP_CENTRE,
    FRONT,
    INSIDE,
    LEAST_DROP,
    NO_HEADING,
    Effort,
    Stands,
    Volumes,
    stand_on_sphere,
)
from ...solvers.volumes.sphere import Sphere, bisect_sphere
from ..blender.lookup import original_of
from ..model.choices import Dimension
from ..model.stamps import Role
from ..results.field_meshes import Patch, bubble_patches
from .live_rig import Expressions, LiveRig, along
from .volume import Extent, VolumeTarget

_AROUND, _RINGS = 24, 11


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

    @staticmethod
    def unit_mesh() -> tuple[Array, list[list[int]]]:
        angles = np.linspace(math.pi, 0, _RINGS + 2)[1:-1]
        rings = [circle(_AROUND) * math.sin(a) + (0, 0, math.cos(a)) for a in angles]
        points = np.concatenate([*rings, [(0, 0, -1), (0, 0, 1)]])
        south, north = len(points) - 2, len(points) - 1
        grid = np.arange(south).reshape(_RINGS, _AROUND)
        after = np.roll(grid, -1, axis=1)
        bottom = np.column_stack([np.full(_AROUND, south), after[0], grid[0]])
        top = np.column_stack([np.full(_AROUND, north), grid[-1], after[-1]])
        return points, [*quads_between(grid).tolist(), *bottom.tolist(), *top.tolist()]

    @staticmethod
    def unit_guides() -> Array:
        return np.concatenate([loop(np.roll(circle(64), axis, axis=1)) for axis in range(3)])

    @staticmethod
    def field_patches() -> list[Patch]:
        return bubble_patches()

    @staticmethod
    def unit_bisect(start: Array, end: Array, tolerance: float) -> Crossings:
        return bisect_sphere(start, end, 1.0, tolerance, 64)

    @staticmethod
    def nearest(points: Array, half_sizes: Array) -> tuple[Array, Array]:
        return to_sphere(points, half_sizes)

    @staticmethod
    def half_sizes_around(offsets: Array) -> Array:
        return np.full(3, length(offsets.T).max())

    def stand(self, volumes: Volumes, rays: Array, turns: Array, effort: Effort) -> Stands:
        return stand_on_sphere(volumes, rays, turns, effort)

    def drive(self, rig: LiveRig, bend: float) -> None:
        for name, axis in zip("xyz", "XYZ", strict=True):
            rig.step(name, rig.start_along(axis))
        _step_direction(rig)

        # The source is brought inside by the factor `k`, and the ray leaves after `t` directions.
        reach, pace = "(x*x+y*y+z*z)", "(u*u+v*v+w*w)"
        rig.step("k", f"{INSIDE}/max(sqrt{reach},{INSIDE})")
        ahead, room = "k*(x*u+y*v+z*w)", f"max(1-{reach},{1 - INSIDE**2:.9g})"
        rig.step("t", f"(sqrt(pow({ahead},2)+{pace}*{room})-{ahead})/max({pace},1e-30)")
        x, y, z = "(k*x+t*u)", "(k*y+t*v)", "(k*z+t*w)"
        across = f"sqrt(pow({x},2)+pow({y},2))"

        height, tilt = z, f"atan2({across},{z})"
        if lowest := rig.lowest():
            height = f"max({z},{lowest})"
            upright = f"min(({height}-{z})/max(z-{z},{LEAST_DROP}),1)"
            rig.step("tilt", f"atan2({across},{z}-min({z},0)*{upright})")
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
            channels["delta_scale", 2] = rig.depth(bend)
        rig.finish(channels)


def _step_direction(rig: LiveRig) -> None:
    """`u`, `v` and `w`: the ray's direction in the unit sphere, turned, at any length."""
    cos, sin = f"{math.cos(rig.source.turn):.7f}", f"{math.sin(rig.source.turn):.7f}"

    def turned(x: str, y: str, z: str) -> Expressions:
        return f"{x}*{cos}-{y}*{sin}", f"{x}*{sin}+{y}*{cos}", z

    # At the very centre, outward is to the front.
    ways = turned("x", f"(y if x*x+y*y+z*z>{NO_HEADING**2:g} else -1)", "z")
    if rig.direction:
        aimed = turned(*(along(axis, rig.direction) for axis in "XYZ"))
        has_aim = rig.direction_squared
        ways = [f"{a} if {has_aim} else {outward}" for a, outward in zip(aimed, ways, strict=True)]
    for name, way in zip("uvw", ways, strict=True):
        rig.step(name, way)


def sphere_of(obj: Object) -> Sphere:
    """A scene sphere as it stands at the current frame."""
    obj = original_of(obj)
    if not SphereTarget.claims(obj):
        raise ShieldCastError(n_('"{}" is not a Shield Cast sphere: use Add Sphere'), obj.name)
    matrix = SphereTarget(obj).matrix(bpy.context.evaluated_depsgraph_get())
    return Sphere(matrix[:3, 3], float(length(matrix[:3, 0])))
