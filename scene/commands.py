"""Options and the selection, turned into calls. The operators and the command line share these."""

from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

import bpy
from bpy.types import Collection, Context, Object

from ..solvers.checks import ShieldCastError
from . import placing
from .bake import Baked, baking
from .characters import character_of, has_surface, unless_ours
from .impacts import Impacts, finding_impacts
from .lookup import by_name
from .recipes import Look, Outcome, Source
from .records import Role, role_of
from .results import objects_with
from .settings import panel_values, settings_of
from .sources import cursor_source, fan, selected_bones, vertex_sources
from .timeline import Job

Options = SimpleNamespace


def options_from(context: Context, given: Mapping[str, Any], group: str = "") -> Options:
    """`given`, with whatever it leaves out taken from the panel."""
    values = {"source": "", "bone": "", "target": ""} | panel_values(context, group) | dict(given)
    # Naming a thing is enough to choose it.
    if "source_type" not in given:
        if given.get("vertex_group"):
            values["source_type"] = "VERTEX_GROUP"
        elif given.get("source") or given.get("bone"):
            values["source_type"] = "SELECTION"
    if "targets" not in given and (given.get("target") or given.get("collection")):
        values["targets"] = "ACTIVE" if given.get("target") else "COLLECTION"
    if "spawn" not in given and given.get("template"):
        values["spawn"] = "OBJECT"
    return Options(**values)


def place_shield(context: Context, options: Options) -> Outcome:
    outcome = placing.place_shield(
        sources_of(context, options),
        cylinder=scene_object(context, options.cylinder),
        caps=options.caps,
        look=look_of(options),
        live=options.live,
        tolerance=options.tolerance,
        max_iterations=options.max_iterations,
    )
    return placed(context, outcome)


def raycast(context: Context, options: Options) -> Outcome:
    outcome = placing.place_on_meshes(
        sources_of(context, options, at_meshes=True),
        objects=raycast_targets(context, options),
        look=look_of(options),
        pin=options.pin,
        **mesh_switches(options),
    )
    return placed(context, outcome)


def bake(results: Iterable[Object], options: Options) -> Job[Baked]:
    return baking(results, **_pick(options, "frame_start frame_end smoothing on_miss"))


def find_impacts(context: Context, options: Options) -> Job[Impacts]:
    if not options.projectiles:
        raise ShieldCastError("No projectiles are chosen: pick a collection of moving objects")
    return finding_impacts(
        by_name(bpy.data.collections, options.projectiles, "collection"),
        _targets(context, options),
        look=look_of(options),
        **_pick(options, "frame_start frame_end radius substeps shields duration ride markers"),
    )


def placed(context: Context, outcome: Outcome) -> Outcome:
    """Select the new results in place of older ones, ready for Bake. Nothing else is deselected."""
    if outcome.results:
        for result in selected_results(context):
            result.select_set(False)
    for result in outcome.results:
        result.select_set(True)
    return noted(context, outcome)


def noted(context: Context, outcome: Outcome) -> Outcome:
    """Keep the bisection's figures for the Solver panel."""
    if outcome.iterations or outcome.error:
        settings = settings_of(context)
        settings.last_iterations, settings.last_error = outcome.iterations, outcome.error
    return outcome


def selected_results(context: Context) -> list[Object]:
    return objects_with(Role.RESULT, context.selected_objects)


def scene_object(context: Context, name: str) -> Object | None:
    return by_name(context.scene.objects, name, "object") if name else None


def look_of(options: Options) -> Look:
    copying = options.spawn == "OBJECT" and options.template
    template = by_name(bpy.data.objects, options.template, "object") if copying else None
    return Look(template=template, **_pick(options, "spawn shape curved size offset roll"))


def mesh_switches(options: Options) -> dict[str, bool]:
    return _pick(options, "backfaces smooth skip_limb")


def sources_of(context: Context, options: Options, *, at_meshes: bool = False) -> list[Source]:
    return fan(_sources(context, options, at_meshes), options.count, options.spread)


def _sources(context: Context, options: Options, at_meshes: bool) -> list[Source]:
    named, aim = scene_object(context, options.source), options.aim
    lead: Any = named or context.active_object
    if options.source_type == "CURSOR":
        return [cursor_source(aim)]
    if options.source_type == "VERTEX_GROUP":
        if not lead or not lead.vertex_groups:
            raise ShieldCastError("There is no vertex group: make a mesh that has one active")
        return vertex_sources(lead, options.vertex_group or lead.vertex_groups.active.name, aim)
    if options.bone:
        return [Source(_rig_for(context, lead, named is not None), options.bone, aim)]
    if not named and context.mode == "PAINT_WEIGHT":
        lead = context.pose_object or lead
    if lead and lead.type == "ARMATURE" and lead.mode != "OBJECT":
        posing = [obj for obj in context.objects_in_mode or () if obj.pose]
        rigs = [named] if named else posing or [lead]
        bones = [Source(rig, bone, aim) for rig in rigs for bone in selected_bones(rig)]
        if not (bones or named):
            raise ShieldCastError("No bone is selected: select the hand")
        return bones or [Source(named, aim=aim)]
    if named:
        return [Source(named, aim=aim)]
    objects = [obj for obj in context.selected_objects if not role_of(obj)]
    if not at_meshes:
        return [Source(obj, aim=aim) for obj in objects]
    # What is selected to be hit is no source. With nothing else selected, the cursor is.
    if options.targets == "SELECTED":
        objects = [obj for obj in objects if not has_surface(obj) and not obj.pose]
    elif options.targets == "ACTIVE" and not options.target:
        objects = [obj for obj in objects if obj != context.active_object]
    return [Source(obj, aim=aim) for obj in objects] or [cursor_source(aim)]


def _rig_for(context: Context, lead: Object | None, named: bool) -> Object | None:
    """The armature that a bone's name is meant for: the lead's own, or the scene's only one."""
    if lead and (named or character_of(lead).pose):
        return character_of(lead)
    rigs = [obj for obj in context.scene.objects if obj.pose]
    return rigs[0] if len(rigs) == 1 else None


def raycast_targets(context: Context, options: Options) -> list[Object] | Collection | None:
    targets = _targets(context, options)
    if isinstance(targets, list) and not targets:
        raise ShieldCastError("There is no target: select a mesh, or choose other targets")
    return unless_ours(targets) if isinstance(targets, list) else targets


def _targets(context: Context, options: Options) -> list[Object] | Collection | None:
    if options.targets == "VISIBLE":
        return None
    if options.targets == "SELECTED":
        return list(context.selected_objects)
    if options.targets == "ACTIVE":
        target = scene_object(context, options.target) or context.active_object
        return [target] if target else []
    if not options.collection:
        raise ShieldCastError("No collection of targets is chosen: pick one, or other targets")
    return by_name(bpy.data.collections, options.collection, "collection")


def _pick(options: Options, names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names.split()}
