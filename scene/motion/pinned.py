"""The motion of a result that keeps to one spot of a deforming surface, and turns with it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import bpy
from bpy.types import Constraint, Object
from mathutils import Euler

from ...errors import n_
from ...solvers.checks import Array
from ..blender.attributes import read_attribute
from ..blender.drivers import constraints_to, remove_constraints, remove_drivers
from ..blender.lookup import mesh_of
from ..blender.temporary import set_until
from ..model.migrations import Entries
from ..model.packing import unpacked
from ..model.values import Pin
from ..reading.ranges import with_all_that_moves
from ..reading.rebuilding import is_only_subdivided, renders_as_shown
from ..results.helpers import helpers_of
from .base import Motion, Recipe, Status
from .live import DRIVEN
from .pin_nodes import PinRig
from .pins import vertex_count
from .slots import Rig, Slot, drive_offset_and_roll, leave_helpers


@dataclass(frozen=True)
class Pinned(Motion):
    KIND = "PINNED"

    spot: Pin
    follows: bool
    """Whether Blender follows the spot by itself. If not, it takes a bake."""
    rest: tuple[float, ...] | None = None
    """Under Subdivision, the rest positions of the spot's corners."""

    def start(self, result: Object, recipe: Recipe) -> Self:
        if self.follows:
            result.rotation_mode = "XYZ"
            drive_offset_and_roll(result, Euler(self.spot.rotation))
        return self

    def stop(self, result: Object, recipe: Recipe) -> None:
        remove_drivers(result, self.channels(result, recipe))
        remove_constraints(result, self.constraints(result, recipe))
        leave_helpers(result)

    def constraints(self, result: Object, recipe: Recipe) -> list[Constraint]:
        """In format 1, a pin copies the transform of the first of three empties."""
        return constraints_to(result, {"COPY_TRANSFORMS"}, [*helpers_of(result), None])

    def channels(self, result: Object, recipe: Recipe) -> set[str]:
        return set(DRIVEN) if self.follows else set()

    def shared_helper(self, result: Object, recipe: Recipe) -> tuple[Rig, Slot] | None:
        if not self.follows or self._has_own_empties(result):
            return None
        return PinRig(self.spot.object), Slot(result, self)

    def status(self) -> Status:
        return Status(n_("Pinned") if self.follows else n_("Pinned: bake to follow"), "PINNED")

    @property
    def pin(self) -> Pin:
        return self.spot

    @classmethod
    def restored(cls, entries: Entries, restore: Callable[[Entries], Motion]) -> Self:
        return unpacked(
            cls, entries, spot=unpacked(Pin, entries["spot"]), follows=bool(entries["follows"])
        )

    def _has_own_empties(self, result: Object) -> bool:
        """Those of format 1, unless they are on the mesh that this one was duplicated from."""
        empties = [helper for helper in helpers_of(result) if helper.type == "EMPTY"]
        return bool(empties) and self.spot.object in with_all_that_moves(empties)


def pinned_to(spots: Sequence[Pin]) -> list[Pinned]:
    """The motions, live wherever Blender can follow the vertices in viewports and in renders."""
    rests = {obj: _rest_positions(obj) for obj in {spot.object for spot in spots}}
    depsgraph, motions = bpy.context.evaluated_depsgraph_get(), []
    for spot in spots:
        obj, rest = spot.object, rests[spot.object]
        is_plain = obj.type == "MESH" and obj.mode != "EDIT" and not spot.instance
        is_plain = is_plain and len(mesh_of(obj.evaluated_get(depsgraph)).vertices) == vertex_count(
            spot
        )
        if is_plain and rest is not None:
            motions.append(Pinned(spot, True, tuple(rest[list(spot.vertices)].ravel().tolist())))
        else:
            motions.append(Pinned(spot, is_plain and renders_as_shown(obj)))
    return motions


def _rest_positions(obj: Object) -> Array | None:
    if obj.type != "MESH" or obj.mode == "EDIT" or obj.library or not is_only_subdivided(obj):
        return None
    with ExitStack() as undo:
        set_until(undo, obj, "add_rest_position_attribute", True)
        return read_attribute(
            obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data, "rest_position"
        )
