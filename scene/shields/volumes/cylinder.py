"""The cylinder volume, and the drivers of a live shield on it.

The drivers restate `stand_on_cylinder` in closed form. Change both, and a test compares them.
"""

import math
from collections.abc import Callable

import bmesh
import bpy
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.vectors import length
from ....solvers.volumes.fitting import build_cylinder_outline, fit_cylinder
from ....solvers.volumes.segments import Cylinder
from ....solvers.volumes.shield import (
    CAP_CENTRE,
    FRONT,
    INSIDE,
    NO_HEADING,
    ShieldPoses,
    SolverSettings,
    Volumes,
    stand_on_cylinder,
)
from ....solvers.volumes.solids import UNIT_CYLINDER, Solid
from ...common.choices import Caps, Dimension
from ...common.lookup import get_original
from ...common.values import FLATTENED
from ..drivers import LiveDrivers, express_axis_squared, express_dot_with_axis
from ..look.meshes import build_cylinder_patches, build_field_mesh, build_primitive_mesh
from .base import BodyPoints, Extent, Form, VolumeTarget


class CylinderTarget(VolumeTarget):
    """Stands shields on a capped cylinder, whose axis is its Z."""

    KIND = "CYLINDER"
    NAME = "Cylinder"
    ICON = "MESH_CYLINDER"
    EXTENTS = {
        Dimension.RADIUS: Extent(
            (0, 1), 1, n_("The cylinder's radius, before the object's own scale")
        ),
        Dimension.HEIGHT: Extent(
            (2,), 2, n_("The cylinder's height, before the object's own scale")
        ),
    }
    MUST_BE_ROUND = True
    RING = 1, -1

    def solid(self, depsgraph: Depsgraph | None = None) -> Solid:
        """Return the unit cylinder."""
        return UNIT_CYLINDER

    def build_mesh(self, drawn: bool) -> bpy.types.Mesh:
        """Return a unit cylinder: with a force field's pattern if `drawn`, and else for wire."""
        if drawn:
            return build_field_mesh(self.NAME, *build_cylinder_patches(self.cell_size), fixed=False)
        create = bmesh.ops.create_cone
        return build_primitive_mesh(
            self.NAME, create, cap_ends=True, segments=32, radius1=1, radius2=1, depth=2
        )

    def build_outline(self, depsgraph: Depsgraph) -> Array:
        """Return the (N, 2, 3) lines of its rims and some uprights, in its own space."""
        return build_cylinder_outline()

    @classmethod
    def fit_form(cls, body: BodyPoints, margin: float) -> Form:
        """Return an upright cylinder around the body. `margin` is a share of its radius."""
        centre, half_sizes = fit_cylinder(body.points, body.centre, margin)
        return Form(centre, half_sizes)

    def find_formula_drivers(self) -> Callable[[LiveDrivers, float], None]:
        """Return the function that adds the drivers of a live shield."""
        return self._add_drivers

    def solve_stands(
        self, volumes: Volumes, rays: Array, turns: Array, effort: SolverSettings
    ) -> ShieldPoses:
        """Call the cylinder's solver, which can keep shields off the caps."""
        return stand_on_cylinder(volumes, rays, turns, effort, keep_on_wall=self.caps == Caps.WALL)

    def _add_drivers(self, drivers: LiveDrivers, bend: float) -> None:
        """Drive a shield to where its ray leaves the unit cylinder. `bend` is 0 for a flat one."""
        drivers.step("x", drivers.express_start_along("X"))
        drivers.step("y", drivers.express_start_along("Y"))
        _add_direction_steps(drivers)

        # Seen from above, the ray runs `aside` of the axis. It starts `ahead` of the point nearest
        # the axis, once brought inside, and is at the height `rise` when it gets to the `wall`.
        shrink = f"{INSIDE}/max(sqrt(x*x+y*y),{INSIDE})"
        drivers.step("aside", f"(x*sin(heading)-y*cos(heading))*{shrink}")
        ahead = f"(x*cos(heading)+y*sin(heading))*{shrink}"
        wall = "sqrt(max(1-aside*aside,0))"
        start_height = f"clamp({drivers.express_start_along('Z')},-{INSIDE},{INSIDE})"
        drivers.step("rise", f"{start_height}+slope*({wall}-{ahead})")

        # `cap` is -1, 0 or 1, and `end` is how far past the axis the ray leaves.
        cap = "0"
        end = wall
        if self.caps == Caps.FLAT:
            cap = "((rise>1)-(rise<-1))"
            end = f"({wall}-((rise-clamp(rise,-1,1))/slope if slope else 0))"
        # The shield's offset moves it out from the wall, or else up or down from a cap.
        lift = f"(1 if {cap} else 1+offset/max(abs(r),1e-15))"
        off_centre = f"pow({end},2)+aside*aside>{CAP_CENTRE**2:g}"
        azimuth = f"heading-atan2(aside,{end}) if {off_centre} else {FRONT:.8f}"
        height = "clamp(rise,-1,1)"
        lowest = drivers.lowest()
        if lowest:
            height = f"max({height},{lowest})"
        channels = {
            ("location", 0): f"({end}*cos(heading)+aside*sin(heading))*{lift}",
            ("location", 1): f"({end}*sin(heading)-aside*cos(heading))*{lift}",
            ("location", 2): f"{height}+{cap}*offset/max(abs(h),1e-15)",
            ("delta_rotation_euler", 0): f"(1-{cap})*pi/2",
            ("delta_rotation_euler", 2): f"({azimuth})+pi/2",
        }
        if bend:
            channels["delta_scale", 2] = f"{FLATTENED} if {cap} else {drivers.depth(bend)}"
        drivers.finish(channels)


def _add_direction_steps(drivers: LiveDrivers) -> None:
    """Add the steps `slope` and `heading`: the ray's rise for each unit across, and its azimuth."""
    # A Radial ray, or one along the axis, heads away from the axis.
    slope = "0"
    heading = f"atan2(y,x) if x*x+y*y>{NO_HEADING**2:g} else {FRONT:.8f}"
    if drivers.direction:
        u = express_dot_with_axis("X", drivers.direction)
        v = express_dot_with_axis("Y", drivers.direction)
        w = express_dot_with_axis("Z", drivers.direction)
        sine = f"{w}/max(sqrt({express_axis_squared('Z')}*{drivers.direction_squared}),1e-30)"
        # In the unit cylinder, a slope is steeper by the radius over the half height.
        slope = f"tan(asin(clamp({sine},-1,1)))*abs(r)/max(sqrt{express_axis_squared('Z')},1e-15)"
        has_heading = f"{drivers.direction_squared} and abs(slope)<{1 / NO_HEADING:g}"
        heading = f"atan2({v},{u}) if {has_heading} else {heading}"
    drivers.step("slope", slope)
    drivers.step("heading", f"({heading})+{drivers.source.turn % math.tau:.7f}")


def cylinder_of(obj: Object) -> Cylinder:
    """Return a scene cylinder's ends and radius in the world, at the current frame."""
    obj = get_original(obj)
    if not CylinderTarget.claims(obj):
        raise ShieldCastError(n_('"{}" is not a Shield Cast cylinder: use Add Cylinder'), obj.name)
    matrix = CylinderTarget(obj).matrix()
    centre = matrix[:3, 3]
    half_axis = matrix[:3, 2]
    return Cylinder(centre - half_axis, centre + half_axis, float(length(matrix[:3, 0])))
