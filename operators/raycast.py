"""The operators that cast rays at posed meshes: Raycast and Drop to Surface."""

import bpy
from bpy.types import Context, Object

from ..errors import ShieldCastError, n_
from ..scene.common.lookup import Objects
from ..scene.common.options import Arguments
from ..scene.common.values import Outcome
from ..scene.common.visibility import prefer_artists
from ..scene.raycast.drop import drop_to_surface
from ..scene.shields.place import place_on_meshes
from .base import CommandOperator, poll_with
from .options import call_with_options, gather_options
from .selection import find_chosen_targets, select_new_results
from .sources import find_raycast_sources


def find_meshes_to_hit(values: Arguments) -> Objects | None:
    """Return the targets that Raycast's options stand for. None means all that is visible."""
    targets = call_with_options(find_chosen_targets, values)
    if not isinstance(targets, list):
        return targets
    if not targets:
        raise ShieldCastError(n_("There is no target: select a mesh, or choose other targets"))
    return prefer_artists(targets)


class SHIELD_CAST_OT_raycast(CommandOperator):
    bl_idname = "shield_cast.raycast"
    bl_label = "Raycast"
    bl_description = (
        "Place a result where the ray from each selected bone or object meets a posed mesh"
    )

    declared_options = gather_options(find_raycast_sources, find_chosen_targets, place_on_meshes)
    hidden_options = ("source_type", "vertex_group", "curved")
    settings_group = ""

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Place a result for each selected bone or object, and select the results."""
        sources = call_with_options(find_raycast_sources, values)
        meshes = find_meshes_to_hit(values)
        outcome = call_with_options(place_on_meshes, values, sources=sources, objects=meshes)
        select_new_results(outcome)
        return outcome


def _require_objects_to_drop() -> list[Object]:
    if bpy.context.mode != "OBJECT":
        raise ShieldCastError(n_("Switch to Object Mode first"))
    if not bpy.context.selected_objects:
        raise ShieldCastError(n_("Select the objects to drop"))
    return list(bpy.context.selected_objects)


class SHIELD_CAST_OT_drop_to_surface(CommandOperator):
    bl_idname = "shield_cast.drop_to_surface"
    bl_label = "Drop to Surface"
    bl_description = "Move the selected objects onto the meshes below them"

    declared_options = gather_options(drop_to_surface)
    # It has no panel in the sidebar to keep them.
    remembers_options = True

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, _require_objects_to_drop)

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Drop all the selected objects."""
        return call_with_options(drop_to_surface, values, objects=_require_objects_to_drop())
