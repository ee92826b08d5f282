"""The motion of a result that Blender solves again by itself, with no Python."""

from dataclasses import dataclass
from typing import Self

from bpy.types import Constraint, Depsgraph, Object

from ...errors import n_
from ..blender.drivers import constraints_to, drivers_of, remove_constraints, remove_drivers
from ..model.values import Source
from ..targets.base import Target
from ..targets.live_rig import SCRATCH_PREFIX
from .base import Motion, Recipe, Status

DRIVEN = frozenset({"location", "rotation_euler", "delta_rotation_euler"})


@dataclass(frozen=True)
class Live(Motion):
    KIND = "LIVE"

    def require_possible(
        self, name: str, source: Source, target: Target, depsgraph: Depsgraph
    ) -> None:
        target.require_live(name, source, depsgraph)

    def start(self, result: Object, recipe: Recipe) -> Self:
        result.rotation_mode = "XYZ"
        recipe.target.add_live_rig(result, recipe.source, recipe.bend)
        return self

    def stop(self, result: Object, recipe: Recipe) -> None:
        remove_drivers(result, self.channels(result, recipe))
        remove_constraints(result, self.constraints(result, recipe))
        for name in list(result.keys()):
            if name.startswith(SCRATCH_PREFIX):
                del result[name]

    def constraints(self, result: Object, recipe: Recipe) -> list[Constraint]:
        return constraints_to(result, {"COPY_TRANSFORMS", "COPY_SCALE"}, [recipe.volume, None])

    def channels(self, result: Object, recipe: Recipe) -> set[str]:
        driven = (curve.data_path for curve in drivers_of(result))
        scratch = {path for path in driven if path.startswith(f'["{SCRATCH_PREFIX}')}
        depth = {"delta_scale"} if recipe.bend else set()
        return {*DRIVEN, *scratch, *depth}

    def status(self) -> Status:
        return Status(n_("Live"), "DRIVER")
