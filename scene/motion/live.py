"""The motion of a result that Blender solves again by itself, with no Python."""

from dataclasses import dataclass, replace
from typing import Self

from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Constraint, Depsgraph, Object

from ...errors import n_
from ..blender.arrays import Triple, column, triple
from ..blender.drivers import constraints_to, drivers_of, remove_constraints, remove_drivers
from ..model.choices import OnMiss
from ..reading.rays import RayReader
from ..targets.live_rays import RayWish, require_steady_vertices
from ..targets.live_rig import SCRATCH_PREFIX
from ..targets.seats import Rig, Seat, leave_helpers, scale_constraints
from .base import Motion, Recipe, Status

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
        recipe.target.add_live_rig(result, recipe.source, recipe.bend)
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

    def shared_helper(self, result: Object, recipe: Recipe) -> tuple[Rig, Seat] | None:
        wish = RayWish(
            recipe.source,
            recipe.reach,
            self.on_miss == OnMiss.HIDE,
            self.held_point,
            self.held_normal,
        )
        return recipe.target.live_seat(result, wish)

    def status(self) -> Status:
        return Status(n_("Live"), "DRIVER")
