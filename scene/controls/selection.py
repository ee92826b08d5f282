"""Sources and targets, from the options and what is selected."""

from bpy.types import Collection, Context, Object

from ...errors import ShieldCastError, n_
from ..blender.lookup import by_name
from ..model.choices import SourceType, Targets
from ..model.stamps import Role, objects_with, role_of
from ..model.values import Source
from ..reading.characters import character_of, has_surface, unless_ours
from ..reading.sources import cursor_source, fan, selected_bones, vertex_sources
from .options import NamedTargets, RaycastOptions, Sources


def selected_results(context: Context) -> list[Object]:
    return objects_with(Role.RESULT, context.selected_objects)


def scene_object(context: Context, name: str) -> Object | None:
    return by_name(context.scene.objects, name, n_("object")) if name else None


def shield_sources(context: Context, options: Sources) -> list[Source]:
    sources = _named_sources(context, options)
    if sources is None:
        sources = [Source(obj, aim=options.aim) for obj in _selected_objects(context)]
    return fan(sources, options.count, options.spread)


def raycast_sources(context: Context, options: RaycastOptions) -> list[Source]:
    """Objects that are selected as targets do not cast. With no others, the cursor does."""
    sources = _named_sources(context, options)
    if sources is None:
        objects = _selected_objects(context)
        if options.targets == Targets.SELECTED:
            objects = [obj for obj in objects if not has_surface(obj) and not obj.pose]
        elif options.targets == Targets.ACTIVE and not options.target:
            objects = [obj for obj in objects if obj != context.active_object]
        sources = [Source(obj, aim=options.aim) for obj in objects] or [cursor_source(options.aim)]
    return fan(sources, options.count, options.spread)


def _selected_objects(context: Context) -> list[Object]:
    return [obj for obj in context.selected_objects if not role_of(obj)]


def _named_sources(context: Context, options: Sources) -> list[Source] | None:
    """The cursor, vertices, bones or the named object; None leaves it to the selected objects."""
    named, aim = scene_object(context, options.source), options.aim
    lead = named or context.active_object
    if options.source_type == SourceType.CURSOR:
        return [cursor_source(aim)]
    if options.source_type == SourceType.VERTEX_GROUP:
        if not lead or not lead.vertex_groups:
            raise ShieldCastError(n_("There is no vertex group: make a mesh that has one active"))
        return vertex_sources(lead, options.vertex_group or lead.vertex_groups.active.name, aim)
    if options.bone:
        return [Source(_rig_for(context, lead, named is not None), options.bone, aim)]
    rigs = _rigs_in_hand(context, named)
    if bones := [Source(rig, bone, aim) for rig in rigs for bone in selected_bones(rig)]:
        return bones
    if named:
        return [Source(named, aim=aim)]
    if rigs:
        raise ShieldCastError(n_("No bone is selected: select the hand"))
    return None


def _rigs_in_hand(context: Context, named: Object | None) -> list[Object]:
    """The armatures whose bones are being selected."""
    lead = named or context.active_object
    if not named and context.mode == "PAINT_WEIGHT":
        lead = context.pose_object or lead
    if not lead or lead.type != "ARMATURE" or lead.mode == "OBJECT":
        return []
    if named:
        return [named]
    return [obj for obj in context.objects_in_mode or () if obj.pose] or [lead]


def _rig_for(context: Context, lead: Object | None, named: bool) -> Object | None:
    """The armature that a bone's name is meant for: the lead's own, or the scene's only one."""
    if lead and (named or character_of(lead).pose):
        return character_of(lead)
    rigs = [obj for obj in context.scene.objects if obj.pose]
    return rigs[0] if len(rigs) == 1 else None


def raycast_targets(context: Context, options: NamedTargets) -> list[Object] | Collection | None:
    targets = chosen_targets(context, options)
    if not isinstance(targets, list):
        return targets
    if not targets:
        raise ShieldCastError(n_("There is no target: select a mesh, or choose other targets"))
    return unless_ours(targets)


def chosen_targets(context: Context, options: NamedTargets) -> list[Object] | Collection | None:
    """None stands for all that is visible."""
    if options.targets == Targets.VISIBLE:
        return None
    if options.targets == Targets.SELECTED:
        return list(context.selected_objects)
    if options.targets == Targets.ACTIVE:
        target = scene_object(context, options.target) or context.active_object
        return [target] if target else []
    if not options.collection:
        raise ShieldCastError(n_("No collection of targets is chosen: pick one, or other targets"))
    return options.collection
