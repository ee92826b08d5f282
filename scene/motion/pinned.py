"""The motion of a result that keeps to one spot of a deforming surface, and turns with it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import bpy
import numpy as np
from bpy.types import Constraint, Depsgraph, Modifier, Object
from mathutils import Euler

from ...errors import n_
from ..blender.arrays import column, read, triple
from ..blender.compat import CAN_FOLLOW_EVALUATED_VERTICES, follow_evaluated_vertex
from ..blender.drivers import (
    constrain,
    constraints_to,
    drive,
    remove_constraints,
    remove_drivers,
    value_of,
)
from ..blender.lookup import mesh_of
from ..model.migrations import Entries
from ..model.packing import unpacked
from ..model.stamps import Role, restamp, stamp
from ..model.values import Pin
from ..results.objects import helpers_of, remove_helpers
from .base import Motion, Recipe, Status
from .live import DRIVEN

_KEEP_VERTICES = frozenset(
    """ARMATURE CAST CLOTH COLLISION CORRECTIVE_SMOOTH CURVE DATA_TRANSFER DISPLACE HOOK
    LAPLACIANDEFORM LAPLACIANSMOOTH LATTICE MESH_CACHE MESH_DEFORM NORMAL_EDIT PARTICLE_SYSTEM
    SHRINKWRAP SIMPLE_DEFORM SMOOTH SOFT_BODY SURFACE SURFACE_DEFORM UV_PROJECT UV_WARP
    VERTEX_WEIGHT_EDIT VERTEX_WEIGHT_MIX VERTEX_WEIGHT_PROXIMITY WARP WAVE WEIGHTED_NORMAL
    """.split()  # noqa: SIM905 - a list literal would take thirty lines
)


@dataclass(frozen=True)
class Pinned(Motion):
    KIND = "PINNED"

    spot: Pin
    follows: bool
    """Whether Blender follows the spot by itself. If not, it takes a bake."""

    def start(self, result: Object, recipe: Recipe) -> Self:
        if self.follows:
            result.rotation_mode = "XYZ"
            _add_rig(result, self.spot, bpy.context.view_layer.depsgraph)
        return self

    def stop(self, result: Object, recipe: Recipe) -> None:
        remove_drivers(result, self.channels(result, recipe))
        remove_constraints(result, self.constraints(result, recipe))
        remove_helpers(result)

    def constraints(self, result: Object, recipe: Recipe) -> list[Constraint]:
        return constraints_to(result, {"COPY_TRANSFORMS"}, [*helpers_of(result), None])

    def channels(self, result: Object, recipe: Recipe) -> set[str]:
        return set(DRIVEN) if self.follows else set()

    def status(self) -> Status:
        return Status(n_("Pinned") if self.follows else n_("Pinned: bake to follow"), "PINNED")

    @property
    def pin(self) -> Pin:
        return self.spot

    @classmethod
    def restored(cls, entries: Entries, restore: Callable[[Entries], Motion]) -> Self:
        return cls(unpacked(Pin, entries["spot"]), bool(entries["follows"]))


def can_be_live(pin: Pin, depsgraph: Depsgraph) -> bool:
    """Whether Blender can follow the pin's vertices by itself, in the viewport and in renders."""
    obj = pin.object
    if obj.type != "MESH" or obj.mode == "EDIT" or pin.instance:
        return False
    vertices = len(mesh_of(obj.evaluated_get(depsgraph)).vertices)
    if vertices != int(pin.topology.split()[0]):
        return False
    rebuilders = _rebuilders(obj)
    if any(not m.show_viewport or not m.show_render for m in rebuilders):
        return False
    if any(getattr(m, "levels", 0) != getattr(m, "render_levels", 0) for m in rebuilders):
        return False
    return CAN_FOLLOW_EVALUATED_VERTICES or not _has_new_vertices(pin, depsgraph)


def _rebuilders(obj: Object) -> list[Modifier]:
    enabled = (m for m in obj.modifiers if m.show_viewport or m.show_render)
    return [modifier for modifier in enabled if modifier.type not in _KEEP_VERTICES]


def _has_new_vertices(pin: Pin, depsgraph: Depsgraph) -> bool:
    """Geometry Nodes may only shade or deform, so for them the edges are compared."""
    obj = pin.object
    kinds = {modifier.type for modifier in _rebuilders(obj)}
    if kinds != {"NODES"}:
        return bool(kinds)
    meshes = mesh_of(obj), mesh_of(obj.evaluated_get(depsgraph))
    before, after = (read(mesh.edges, "vertices", 2, np.int32) for mesh in meshes)
    return not np.array_equal(before, after)


def _add_rig(result: Object, pin: Pin, depsgraph: Depsgraph) -> None:
    """An empty on each corner; the first gathers the triangle's frame for the result to ride on.

    The empties are in no collection. Blender evaluates them because the result depends on them,
    and they go with it when it is deleted.
    """
    helpers = [bpy.data.objects.new(f".Pin {result.name}", None) for _ in pin.vertices]
    rebuilt = _has_new_vertices(pin, depsgraph)
    for helper, vertex in zip(helpers, pin.vertices, strict=True):
        stamp(helper, Role.HELPER)
        # Appending links them into the scene; even then they draw nothing.
        helper.empty_display_size, helper.hide_select = 0, True
        if rebuilt:
            follow_evaluated_vertex(helper, pin.object, vertex)
        else:
            helper.parent, helper.parent_type = pin.object, "VERTEX"
            helper.parent_vertices = (vertex, 0, 0)  # pyright: ignore[reportAttributeAccessIssue]
    restamp(result, helpers={str(index): helper for index, helper in enumerate(helpers)})

    anchor, second, third = helpers
    a, b, c = pin.weights
    constrain(anchor, "DAMPED_TRACK", second, track_axis="TRACK_X")
    constrain(anchor, "LOCKED_TRACK", third, track_axis="TRACK_Y", lock_axis="LOCK_X")
    constrain(anchor, "COPY_LOCATION", second, influence=b / (a + b))
    constrain(anchor, "COPY_LOCATION", third, influence=c)

    turn = Euler(pin.rotation)
    result.rotation_euler, result.delta_rotation_euler = (0, 0, 0), turn
    inputs = {name: value_of(result, f'["{name}"]') for name in ("offset", "roll")}
    for index, part in enumerate(triple(column(turn.to_matrix(), 2))):
        drive(result, "location", index, f"offset*{part:.8f}", inputs)
    drive(result, "rotation_euler", 2, "roll", inputs)
    constrain(result, "COPY_TRANSFORMS", anchor, mix_mode="BEFORE")
