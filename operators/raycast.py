"""The operators that cast rays at posed meshes: Raycast and Drop to Surface."""

from dataclasses import replace
from itertools import compress

import bpy
from bpy.types import Context, Object

from ..errors import ShieldCastError, n_
from ..scene.common.choices import Aim, Spawn, Targets
from ..scene.common.lookup import Objects, deduplicate, format_names, rpt_
from ..scene.common.options import Arguments
from ..scene.common.values import Outcome, Source
from ..scene.common.visibility import find_character, gather_meshes, has_surface, prefer_artists
from ..scene.raycast.drop import drop_to_surface
from ..scene.shields.mesh_target import MeshTarget
from ..scene.shields.place import build_mesh_target, place_on_meshes
from .base import CommandOperator, poll_with
from .options import call_with_options, gather_options
from .selection import find_chosen_targets, find_other_selected_objects, select_new_results
from .sources import find_raycast_sources


def _find_meshes_to_hit(values: Arguments) -> Objects | None:
    """Return the targets that Raycast's options stand for. None means all that is visible."""
    targets = call_with_options(find_chosen_targets, values)
    if not isinstance(targets, list):
        return targets
    if not targets:
        raise ShieldCastError(n_("There is no target: select a mesh, or choose other targets"))
    return prefer_artists(targets)


def build_raycast_target(
    sources: list[Source], meshes: Objects | None, values: Arguments
) -> MeshTarget:
    """Return the target that Raycast casts at, with the options among `values`."""
    switches = {
        name: bool(values[name]) for name in ("backfaces", "smooth", "skip_limb", "shields")
    }
    return build_mesh_target(sources, meshes, **switches)


def plan_raycast(
    values: Arguments, max_rays: int | None = None
) -> tuple[list[Source], Objects | None]:
    """Return the rays of Raycast, and the meshes that they go to.

    With Auto aim, a source whose rays all miss is aimed at the target instead. A beam is not, as it
    needs no hit; nor is a ray at all that is visible, as that names no target.
    """
    sources = call_with_options(find_raycast_sources, values, max_rays=max_rays)
    meshes = _find_meshes_to_hit(values)
    if values["aim"] != Aim.AUTO or values["spawn"] == Spawn.BEAM or meshes is None:
        return sources, meshes
    hitting = _find_hitting_sources(sources, meshes, values)
    others = [] if hitting else _find_meshes_beside_posed_rig(sources, values)
    if others:
        meshes = others
        hitting = _find_hitting_sources(sources, meshes, values)
    aimed = []
    for source in sources:
        # Beside sources that hit, a mesh that misses is more likely to have been left selected.
        is_bystander = hitting and source.object and has_surface(source.object)
        is_kept = is_bystander or (source.object, source.bone) in hitting
        aimed.append(source if is_kept else replace(source, aim=Aim.TARGET))
    return aimed, meshes


def _find_hitting_sources(
    sources: list[Source], meshes: Objects, values: Arguments
) -> set[tuple[Object | None, str]]:
    """Return the object and the bone of each source that has a ray which hits the meshes."""
    target = build_raycast_target(sources, meshes, values)
    is_hit = target.solve_now(sources, bpy.context.evaluated_depsgraph_get()).poses.hit
    return {(source.object, source.bone) for source in compress(sources, is_hit)}


def _find_meshes_beside_posed_rig(sources: list[Source], values: Arguments) -> list[Object]:
    """Return the meshes that are selected beside a rig, which is active only to be in Pose Mode."""
    active = bpy.context.active_object
    if values["targets"] != Targets.ACTIVE or values["target"] or not active:
        return []
    if not all(source.bone and source.object == find_character(active) for source in sources):
        return []
    return gather_meshes(find_other_selected_objects(active))


class SHIELD_CAST_OT_raycast(CommandOperator):
    bl_idname = "shield_cast.raycast"
    bl_label = "Raycast"
    bl_description = (
        "Place a shield or an empty where each selected bone's or object's ray meets a posed mesh"
    )

    declared_options = gather_options(find_raycast_sources, find_chosen_targets, place_on_meshes)
    hidden_options = ("source_type", "vertex_group", "curved")
    settings_group = ""

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Place a result for each selected bone or object, and select the results."""
        sources, meshes = plan_raycast(values)
        outcome = call_with_options(place_on_meshes, values, sources=sources, objects=meshes)
        turned = [
            source.label for source, hit in outcome.rays if hit and source.aim != values["aim"]
        ]
        if turned:
            remark = rpt_("Aimed at the target, as the ray from {} missed it")
            outcome = outcome.with_remark(remark.format(format_names(deduplicate(turned))))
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
