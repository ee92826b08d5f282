"""Sources and targets, from the options and what is selected."""

from contextlib import suppress
from itertools import islice

from bpy.types import Collection, Context, Object

from ...errors import ShieldCastError, n_
from ..blender.lookup import Objects, as_objects, by_name
from ..core.choices import SourceType, Targets
from ..core.stamps import STAMP, Role, is_volume, objects_with, role_of, stamp_of
from ..core.values import Source
from ..core.visibility import character_of, has_surface, unless_ours
from ..guard.recipe import guard_of, guarded_shots
from ..impacts.records import searches_of
from ..rigs.sources import cursor_source, first_of_fan, first_vertex_sources, selected_bones
from ..shields.recipes import character_behind, read_recipe
from ..volumes.traits import owner_of
from .options import (
    CharacterName,
    CharacterNames,
    GunNames,
    NamedTargets,
    RaycastOptions,
    ShotNames,
    Sources,
)


def selected_results(context: Context) -> list[Object]:
    return objects_with(Role.RESULT, context.selected_objects)


def scene_object(context: Context, name: str) -> Object | None:
    return by_name(context.scene.objects, name, n_("object")) if name else None


def result_in_hand(context: Context) -> Object | None:
    """The selected result that the panel shows."""
    results = selected_results(context)
    return context.active_object if context.active_object in results else next(iter(results), None)


def character_in_hand(context: Context, options: CharacterName) -> Object:
    character = scene_object(context, options.character) or context.active_object
    # A volley, a gun or a guard stands for the character that it was made for.
    while character and role_of(character) in {Role.GUN, Role.VOLLEY, Role.GUARD}:
        character = character.parent or stamp_of(character).get("character")
    if not (character := character or _only_rig(context)):
        raise ShieldCastError(n_("No character is active: click one"))
    return character


def chosen_guns(context: Context, options: GunNames, character: Object) -> list[Source]:
    """Those named, or else all that is selected and no part of the character."""
    if options.guns:
        return [Source(obj, options.bone) for obj in as_objects(options.guns)]
    guns = []
    own = character_behind(character)
    for obj in context.selected_objects:
        if not role_of(obj) and character_behind(obj) != own:
            bones = selected_bones(obj) if obj.pose and obj.mode == "POSE" else []
            guns += [Source(obj, bone) for bone in bones or [""]]
    return guns


def chosen_shots(context: Context, options: ShotNames, character: Object) -> Objects:
    """Those named or selected; else those that are guarded against, fired, or searched already."""
    if options.shots:
        return options.shots
    own = character_behind(character)
    others = [o for o in context.selected_objects if not role_of(o) and character_behind(o) != own]
    volleys = [obj for obj in objects_with(Role.VOLLEY) if obj[STAMP].get("character") == own]
    known = as_objects(guarded_shots(guard)) if (guard := guard_of(own)) else []
    searches = searches_of(context.scene.objects)
    searched = [obj for search in searches for obj in as_objects(search.projectiles)]
    panel = context.scene.shield_cast.impacts  # pyright: ignore[reportAttributeAccessIssue]
    shots = [*others, *known, *volleys] or searched or panel.projectile or panel.projectiles
    if not shots:
        raise ShieldCastError(
            n_("There are no shots to guard against: press Add Volley, or select your own too")
        )
    return shots


def stored_in_hand(context: Context, role: Role) -> Object | None:
    """The active volley or guard, the active character's, or the last."""
    everyone = objects_with(role)
    active = context.active_object
    if active and (chosen := {active, active.parent}.intersection(everyone)):
        return chosen.pop()
    with suppress(ShieldCastError):
        character = active and character_behind(active)
        everyone = [obj for obj in everyone if obj[STAMP].get("character") == character] or everyone
    return everyone[-1] if everyone else None


def character_and_bones(context: Context, options: CharacterNames) -> tuple[Object, list[str]]:
    """For Add Shields. With no bones, it finds the hands."""
    character = character_in_hand(context, options)
    if options.bone:
        return character, [options.bone]
    is_posing = character.mode == "POSE" and not options.character
    return character, selected_bones(character) if is_posing else []


def shield_sources(context: Context, options: Sources, most: int | None = None) -> list[Source]:
    sources = _named_sources(context, options, most)
    if sources is None:
        objects = _selected_objects(context, most)
        if rig := next(filter(_is_a_body, objects), None):
            raise ShieldCastError(
                n_(
                    '"{}" is a character, and no bone is selected: '
                    "press Add Shields, or select a hand in Pose Mode"
                ),
                rig.name,
            )
        sources = [Source(obj, aim=options.aim) for obj in objects]
    return first_of_fan(sources, options.count, options.spread, most)


def _is_a_body(obj: Object) -> bool:
    """An armature, or a mesh that one deforms. A prop in its hand is a source like any other."""
    return bool(obj.pose) or any(modifier.type == "ARMATURE" for modifier in obj.modifiers)


def raycast_sources(
    context: Context, options: RaycastOptions, most: int | None = None
) -> list[Source]:
    """Objects that are selected as targets do not cast. With no others, the cursor does."""
    sources = _named_sources(context, options, most)
    if sources is None:
        objects = _selected_objects(context, most)
        if options.targets == Targets.SELECTED:
            objects = [obj for obj in objects if not has_surface(obj) and not obj.pose]
        elif options.targets == Targets.ACTIVE and not options.target:
            objects = [obj for obj in objects if obj != context.active_object]
        sources = [Source(obj, aim=options.aim) for obj in objects] or [cursor_source(options.aim)]
    return first_of_fan(sources, options.count, options.spread, most)


def _selected_objects(context: Context, most: int | None) -> list[Object]:
    return list(islice((obj for obj in context.selected_objects if not role_of(obj)), most))


def _named_sources(context: Context, options: Sources, most: int | None) -> list[Source] | None:
    """The cursor, vertices, bones or the named object; None leaves it to the selected objects."""
    named = scene_object(context, options.source)
    aim = options.aim
    lead = named or context.active_object
    if options.source_type == SourceType.CURSOR:
        return [cursor_source(aim)]
    if options.source_type == SourceType.VERTEX_GROUP:
        if not lead or not lead.vertex_groups:
            raise ShieldCastError(n_("There is no vertex group: make a mesh that has one active"))
        group = options.vertex_group or lead.vertex_groups.active.name
        return first_vertex_sources(lead, group, aim, most)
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
    return _only_rig(context)


def _only_rig(context: Context) -> Object | None:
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


def volume_in_hand(context: Context) -> Object | None:
    """The active volume, the chosen one, the selected shield's, the character's, or the first."""
    active = context.active_object
    result = result_in_hand(context)
    everyone = [obj for obj in context.scene.objects if is_volume(obj)]
    likely = [active, context.scene.shield_cast.cylinder]  # pyright: ignore[reportAttributeAccessIssue]
    with suppress(ShieldCastError):
        likely.append(result and read_recipe(result).volume)
        likely += [
            volume for volume in everyone if active and owner_of(volume) == character_of(active)
        ]
    return next((obj for obj in [*likely, *everyone] if obj in everyone), None)
