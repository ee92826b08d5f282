"""The motion of a result that Blender solves again by itself, with no Python."""

from dataclasses import dataclass, replace
from typing import Self

from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Constraint, Depsgraph, Object
from mathutils import Euler

from ...errors import n_
from ..blender.arrays import Triple, column, triple
from ..blender.drivers import constraints_to, drivers_of, remove_constraints, remove_drivers
from ..model.choices import Aim, OnMiss
from ..model.values import Source
from ..reading.rays import RayReader
from ..results.helpers import helpers_of, hold_helpers, new_helper
from ..targets.live_rig import SCRATCH_PREFIX, LiveRig
from .base import Motion, Recipe, Status
from .live_rays import RayRig, RayWish, depth_of, require_steady_vertices
from .slots import Rig, Slot, drive_offset_and_roll, leave_helpers, scale_constraints

DRIVEN = frozenset({"location", "rotation_euler", "delta_rotation_euler"})


@dataclass(frozen=True)
class Live(Motion):
    KIND = "LIVE"

    on_miss: str = OnMiss.HIDE
    held_point: Triple = (0.0, 0.0, 0.0)
    held_normal: Triple = (0.0, 0.0, 1.0)
    """Where it was started. With HOLD it waits there during a miss."""

    def require_possible(self, name: str, recipe: Recipe, depsgraph: Depsgraph) -> None:
        RayReader([recipe.source], depsgraph)
        require_steady_vertices(recipe.source)
        recipe.target.require_live(name, bool(recipe.reach), depsgraph)

    def warnings(self, recipe: Recipe) -> list[str]:
        warnings = recipe.target.live_warnings()
        if self.on_miss == OnMiss.HOLD and not recipe.volume and not recipe.reach:
            warnings.append(
                rpt_(
                    "A live ray has no memory of its last hit, so during a miss it waits "
                    "where it is now: Bake to hold the last hit"
                )
            )
        return warnings

    def start(self, result: Object, recipe: Recipe) -> Self:
        normal = column(result.matrix_world, 2).normalized()
        point = result.matrix_world.translation - normal * result.get("offset", 0.0)
        result.rotation_mode = "XYZ"
        if recipe.reach:
            result.delta_scale.z = 1
        if (add_drivers := not recipe.reach and recipe.target.closed_form()) and recipe.volume:
            source = _for_drivers(result, recipe.source)
            add_drivers(LiveRig(result, source, recipe.volume), recipe.bend)
        else:
            drive_offset_and_roll(result, Euler())
        if self.on_miss == OnMiss.HIDE:
            return self
        return replace(self, held_point=triple(point), held_normal=triple(normal))

    def stop(self, result: Object, recipe: Recipe) -> None:
        remove_drivers(result, self.channels(result, recipe))
        remove_constraints(result, self.constraints(result, recipe))
        leave_helpers(result)
        for name in list(result.keys()):
            if name.startswith(SCRATCH_PREFIX):
                del result[name]

    def constraints(self, result: Object, recipe: Recipe) -> list[Constraint]:
        kinds = {"COPY_TRANSFORMS", "COPY_SCALE"}
        return constraints_to(result, kinds, [recipe.volume, None]) + scale_constraints(result)

    def channels(self, result: Object, recipe: Recipe) -> set[str]:
        driven = (curve.data_path for curve in drivers_of(result))
        scratch = {path for path in driven if path.startswith(f'["{SCRATCH_PREFIX}')}
        depth = {"delta_scale"} if recipe.bend else set()
        return {*DRIVEN, *scratch, *depth}

    def shared_helper(self, result: Object, recipe: Recipe) -> tuple[Rig, Slot] | None:
        source = recipe.source
        if scope := recipe.target.node_scope():
            hides = self.on_miss == OnMiss.HIDE
            wish = RayWish(source, recipe.reach, hides, self.held_point, self.held_normal)
            return RayRig(scope, depth_of(source)), Slot(result, wish)
        has_drivers = any(name.startswith(SCRATCH_PREFIX) for name in result.keys())  # noqa: SIM118
        if not has_drivers and (enclosure := recipe.target.enclosure()):
            return RayRig(None, depth_of(source), enclosure), Slot(
                result, RayWish(source, recipe.reach)
            )
        if source.vertex < 0 or not helpers_of(result):
            return None
        along = replace(source, turn=0, aim=Aim.AUTO if source.aim == Aim.RADIAL else source.aim)
        return RayRig(None, depth_of(along)), Slot(helpers_of(result)[0], RayWish(along))

    def status(self) -> Status:
        return Status(n_("Live"), "DRIVER")


def _for_drivers(result: Object, source: Source) -> Source:
    """Drivers cannot read a vertex, so they read an empty that moves with it."""
    if source.vertex < 0:
        return source
    stand_in = new_helper(f"Vertex {result.name}", None)
    hold_helpers(result, [stand_in])
    return Source(stand_in, aim=Aim.RADIAL if source.aim == Aim.RADIAL else Aim.Z, turn=source.turn)
