"""What a command acts on: that which is named, or else what is selected."""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import bpy
from bpy.types import Collection, Object

from ..errors import ShieldCastError, n_
from ..scene.common.choices import Aim, SourceType, Targets
from ..scene.common.lookup import Objects, as_objects, deduplicate
from ..scene.common.metadata import (
    Role,
    is_artists,
    is_volume,
    local_objects,
    objects_with,
    read_metadata,
    role_of,
)
from ..scene.common.options import Rules, named, option, reference, with_options
from ..scene.common.values import Source
from ..scene.common.visibility import character_of, has_surface, is_a_body, unless_ours
from ..scene.fight.guard.plan import movable_shields
from ..scene.fight.guard.settings import guard_of, guarded_shots
from ..scene.fight.impacts.settings import read_search
from ..scene.fight.volley.stored import characters_of, read_volley_settings
from ..scene.rigs.sources import cursor_source, first_of_fan, first_vertex_sources, selected_bones
from ..scene.shields.look.commands import has_strength
from ..scene.shields.look.shaping import has_look
from ..scene.shields.settings import barriers_of, character_behind, read_settings
from ..scene.shields.volumes.traits import owner_of
from .options import panel_settings, require_editable_scene

_FROM_SELECTION = ("source_type", SourceType.SELECTION)
_FROM_GROUP = ("source_type", SourceType.VERTEX_GROUP)
_IN_COLLECTION = ("targets", Targets.COLLECTION)


_CHARACTER = named("Character", "The character, in place of the active one")


def selected_results() -> list[Object]:
    return objects_with(Role.RESULT, bpy.context.selected_objects)


def results_to_change() -> list[Object]:
    if not (results := selected_results()):
        raise ShieldCastError(n_("Select a shield or a marker first"))
    return results


def _active_or_first(objects: list[Object]) -> Object | None:
    active = bpy.context.active_object
    return active if active in objects else next(iter(objects), None)


def result_in_hand() -> Object | None:
    """The selected result that the panel shows."""
    return _active_or_first(selected_results())


def glowing_in_hand() -> Object | None:
    """The selected shield, force field, beam or volley whose look the panel shows."""
    selected = bpy.context.selected_objects
    return _active_or_first([o for o in selected if has_strength(o) or role_of(o) == Role.VOLLEY])


@with_options
def ours_in_hand(
    name: Object | None = named("Name", "What to act on, in place of the selection"),
) -> list[Object]:
    if name and is_artists(name):
        raise ShieldCastError(
            n_('"{}" was not made by Shield Cast: name a shield or a volley'), name.name
        )
    objects = [name] if name else list(filter(role_of, bpy.context.selected_objects))
    if not objects:
        raise ShieldCastError(n_("Select a shield, a volume, a volley or a guard first"))
    return objects


@with_options
def character_in_hand(character: Object | None = _CHARACTER) -> Object:
    character = character or bpy.context.active_object
    # A volley, a gun or a guard stands for the character that it was made for.
    while character and role_of(character) in {Role.GUN, Role.VOLLEY, Role.GUARD}:
        character = character.parent or read_metadata(character).get("character")
    if not (character := character or _only_rig()):
        raise ShieldCastError(n_("No character is active: click one"))
    return character


def characters_in_hand(character: Object | None) -> list[Object]:
    """The one that is named; or else the active one, and then all others that are selected."""
    lead = character_in_hand(character)
    others = [] if character or lead.mode == "POSE" else _others_selected(lead)
    return deduplicate(map(character_behind, [lead, *others]))


@with_options
def characters_to_shield(character: Object | None = _CHARACTER) -> list[Object]:
    everyone = characters_in_hand(character)
    return [obj for obj in everyone if obj.type not in {"LIGHT", "CAMERA"}] or everyone


@with_options
def characters_with_shields(character: Object | None = _CHARACTER) -> list[Object]:
    """A prop in a hand does not stand for its holder. With no shield anywhere, the active one."""
    everyone = characters_in_hand(character)
    whole = {character_behind(obj) for obj in bpy.context.selected_objects if not _is_held(obj)}
    shielded = list(filter(barriers_of, everyone))
    return [obj for obj in shielded if obj in whole or character] or shielded or everyone[:1]


def _is_held(obj: Object) -> bool:
    return is_artists(obj) and not is_a_body(obj) and bool(character_of(obj).pose)


def objects_to_restyle() -> list[Object] | None:
    """What is selected, with its shields and volleys. With none of those it is the whole scene."""
    selected = bpy.context.selected_objects
    sides = set(map(character_behind, _selected_objects()))
    chosen = [obj for obj in selected if has_look(obj) or role_of(obj) == Role.VOLLEY]
    chosen += [shield for side in sides for shield in barriers_of(side)]
    for volley in objects_with(Role.VOLLEY):
        with suppress(ShieldCastError):
            chosen += [volley] if read_volley_settings(volley).side in sides else []
    return chosen or None


@with_options
def bones_to_shield(
    character: Object | None,
    bone: str = option(
        "", "Bone", "A bone to shield, in place of the hands", Rules(in_panel=False)
    ),
) -> list[str]:
    """With none, Add Shields finds the hands."""
    if bone:
        return [bone]
    return [] if character else _posed_bones(character_in_hand())


def _posed_bones(obj: Object) -> list[str]:
    return selected_bones(obj) if obj.mode == "POSE" else []


def _others_selected(characters: Objects) -> list[Object]:
    own = set(map(character_behind, as_objects(characters)))
    return [obj for obj in _selected_objects() if character_behind(obj) not in own]


def _selected_objects(most: int | None = None) -> list[Object]:
    return list(islice(filter(is_artists, bpy.context.selected_objects), most))


def _objects_option(name: str, description: str, **rules: Any) -> Collection | None:
    return reference(Collection, name, description, is_artists, Rules(or_object=True, **rules))


@with_options
def chosen_guns(
    character: list[Object],
    guns: Collection | None = _objects_option(
        "Guns", "A gun, or a collection of them, in place of the selection", in_panel=False
    ),
    bone: str = option("", "Bone", "The bone of that gun to fire from", Rules(in_panel=False)),
) -> list[Source]:
    if guns:
        return [Source(obj, bone) for obj in as_objects(guns)]
    return [
        Source(obj, name)
        for obj in _others_selected(character)
        for name in _posed_bones(obj) or [""]
    ]


SHOTS = _objects_option(
    "Shots", "A shot, an emitter or a collection of them, in place of the selection and the volleys"
)


@with_options
def shots_to_guard(own: Object, squad: list[Object], shots: Objects | None = SHOTS) -> Objects:
    """Those named or selected; else those that are guarded against, fired, or searched already."""
    movable_shields(own)
    volleys = [obj for obj in objects_with(Role.VOLLEY) if own in characters_of(obj)]
    known = as_objects(guarded_shots(guard)) if (guard := guard_of(own)) else []
    searches = map(read_search, local_objects(Role.SEARCH))
    searched = [obj for search in searches for obj in as_objects(search.projectiles)]
    panel = panel_settings("impacts")
    shots = shots or [*_others_selected(squad), *known, *volleys] or searched
    if not (shots := shots or panel.projectile or panel.projectiles):
        raise ShieldCastError(
            n_("There are no shots to guard against: press Add Volley, or select your own too")
        )
    return shots


@with_options
def shots_to_find(
    projectiles: Collection | None = _objects_option(
        "Shots",
        "A collection of moving objects, emitters and node objects",
        implies=("projectile", ""),
    ),
    projectile: Object | None = reference(
        Object,
        "Shot",
        "One moving object, emitter, node object or volley, in place of a collection",
        lambda obj: role_of(obj) in {None, Role.VOLLEY},
        Rules(implies=("projectiles", "")),
    ),
) -> Objects:
    if not (shots := projectile or projectiles):
        raise ShieldCastError(n_("No shots are chosen: pick an object, an emitter or a collection"))
    return shots


def stored_in_hand(role: Role) -> Object | None:
    """The active volley or guard, the active character's, or the last."""
    everyone = objects_with(role)
    active = bpy.context.active_object
    if active and (chosen := {active, active.parent}.intersection(everyone)):
        return chosen.pop()
    with suppress(ShieldCastError):
        character = active and character_behind(active)
        everyone = [obj for obj in everyone if character in characters_of(obj)] or everyone
    return everyone[-1] if everyone else None


@with_options
def volley_in_hand(
    volley: Object | None = named("Volley", "The volley, in place of the one in the panel"),
) -> Object:
    if not (volley := volley or stored_in_hand(Role.VOLLEY)):
        raise ShieldCastError(n_("Add a volley first"))
    return volley


@dataclass(frozen=True)
class Sources:
    source: Object | None = named("Source", "The object or armature to cast from", _FROM_SELECTION)
    bone: str = option("", "Bone", "The bone to cast from", Rules(_FROM_SELECTION, in_panel=False))
    source_type: SourceType = option(SourceType.SELECTION, "From", "Where the rays start")
    vertex_group: str = option(
        "",
        "Group",
        "The vertex group to cast from; if empty, the active one",
        Rules(_FROM_GROUP, shown=lambda source_type: source_type == SourceType.VERTEX_GROUP),
    )
    aim: Aim = option(Aim.AUTO, "Aim", "Which way the ray points")
    count: int = option(1, "Count", "Rays from each source", min=1, soft_max=64)
    spread: float = option(
        math.tau,
        "Spread",
        "The angle that the rays fan out over. A full turn makes a ring",
        Rules(shown=lambda count: count > 1),
        min=0,
        max=math.tau,
        step=100,
        subtype="ANGLE",
    )
    most: int | None = None
    """A preview needs only the first few."""


def shield_sources(chosen: Sources) -> list[Source]:
    sources = _named_sources(chosen)
    if sources is None:
        objects = _selected_objects(chosen.most)
        if rig := next(filter(is_a_body, objects), None):
            raise ShieldCastError(
                n_(
                    '"{}" is a character, and no bone is selected: '
                    "press Add Shields, or select a hand in Pose Mode"
                ),
                rig.name,
            )
        sources = [Source(obj, aim=chosen.aim) for obj in objects]
    return first_of_fan(sources, chosen.count, chosen.spread, chosen.most)


def raycast_sources(chosen: Sources, targets: Targets, target: Object | None) -> list[Source]:
    """Objects that are selected as targets do not cast. With no others, the cursor does."""
    sources = _named_sources(chosen)
    if sources is None:
        objects = _selected_objects(chosen.most)
        if targets == Targets.SELECTED:
            objects = [obj for obj in objects if not has_surface(obj) and not obj.pose]
        elif targets == Targets.ACTIVE and not target:
            objects = [obj for obj in objects if obj != bpy.context.active_object]
        sources = [Source(obj, aim=chosen.aim) for obj in objects] or [cursor_source(chosen.aim)]
    return first_of_fan(sources, chosen.count, chosen.spread, chosen.most)


def _named_sources(chosen: Sources) -> list[Source] | None:
    """The cursor, vertices, bones or the named object; None leaves it to the selected objects."""
    aim = chosen.aim
    lead = chosen.source or bpy.context.active_object
    if chosen.source_type == SourceType.CURSOR:
        return [cursor_source(aim)]
    if chosen.source_type == SourceType.VERTEX_GROUP:
        if not lead or not lead.vertex_groups:
            raise ShieldCastError(n_("There is no vertex group: make a mesh that has one active"))
        group = chosen.vertex_group or lead.vertex_groups.active.name
        return first_vertex_sources(lead, group, aim, chosen.most)
    if chosen.bone:
        has_rig = lead and (chosen.source or character_of(lead).pose)
        return [Source(character_of(lead) if lead and has_rig else _only_rig(), chosen.bone, aim)]
    rigs = _rigs_in_hand(chosen.source)
    if bones := [Source(rig, bone, aim) for rig in rigs for bone in selected_bones(rig)]:
        return bones
    if chosen.source:
        return [Source(chosen.source, aim=aim)]
    if rigs:
        raise ShieldCastError(n_("No bone is selected: select the hand"))
    return None


def _rigs_in_hand(given: Object | None) -> list[Object]:
    """The armatures whose bones are being selected."""
    context = bpy.context
    lead = given or context.active_object
    if not given and context.mode == "PAINT_WEIGHT":
        lead = context.pose_object or lead
    if not lead or lead.type != "ARMATURE" or lead.mode == "OBJECT":
        return []
    if given:
        return [given]
    return [obj for obj in context.objects_in_mode or () if obj.pose] or [lead]


def _only_rig() -> Object | None:
    rigs = [obj for obj in bpy.context.scene.objects if obj.pose]
    return rigs[0] if len(rigs) == 1 else None


@with_options
def chosen_targets(
    target: Object | None = named(
        "Target", "An object to hit, in place of the active one", ("targets", Targets.ACTIVE)
    ),
    targets: Targets = option(Targets.ACTIVE, "Targets", "What can be hit"),
    collection: Collection | None = reference(
        Collection,
        "Collection",
        "The collection of targets",
        is_artists,
        Rules(_IN_COLLECTION, _IN_COLLECTION, lambda targets: targets == Targets.COLLECTION),
    ),
) -> Objects | None:
    """None stands for all that is visible."""
    if targets == Targets.VISIBLE:
        return None
    if targets == Targets.SELECTED:
        return list(bpy.context.selected_objects)
    if targets == Targets.ACTIVE:
        return list(filter(None, [target or bpy.context.active_object]))
    if not collection:
        raise ShieldCastError(n_("No collection of targets is chosen: pick one, or other targets"))
    return collection


def meshes_to_hit(aimed_at: Objects | None) -> Objects | None:
    if aimed_at == []:
        raise ShieldCastError(n_("There is no target: select a mesh, or choose other targets"))
    return unless_ours(aimed_at) if isinstance(aimed_at, list) else aimed_at


def volume_in_hand() -> Object | None:
    """The active volume, the chosen one, the selected shield's, the character's, or the first."""
    active = bpy.context.active_object
    result = result_in_hand()
    everyone = list(filter(is_volume, bpy.context.scene.objects))
    likely = [active, panel_settings().cylinder]
    with suppress(ShieldCastError):
        likely.append(result and read_settings(result).volume)
        likely += [
            volume for volume in everyone if active and owner_of(volume) == character_of(active)
        ]
    return next((obj for obj in [*likely, *everyone] if obj in everyone), None)


def volume_to_change() -> Object:
    if not (volume := volume_in_hand()):
        raise ShieldCastError(n_("There is no volume: add shields, or a force field"))
    return volume


def body_to_fit() -> Object:
    require_editable_scene()
    active = bpy.context.active_object
    if not active or role_of(active):
        raise ShieldCastError(n_("Make a character or a mesh active first"))
    return active


@with_options
def objects_to_fit(
    around: Object | None = named("Object", "What to put it around, in place of the selection"),
) -> list[Object]:
    """The one that leads comes first."""
    if around:
        return [around]
    chosen = dict.fromkeys([bpy.context.active_object, *bpy.context.selected_objects])
    return [
        obj for obj in chosen if obj and not role_of(obj) and obj.type not in {"LIGHT", "CAMERA"}
    ]


def objects_to_drop() -> list[Object]:
    if bpy.context.mode != "OBJECT":
        raise ShieldCastError(n_("Switch to Object Mode first"))
    if not bpy.context.selected_objects:
        raise ShieldCastError(n_("Select the objects to drop"))
    return list(bpy.context.selected_objects)


@with_options
def objects_to_key(
    field: bool = option(False, "Force Field", "Key the force field in hand, not the selection"),
) -> list[Object]:
    return (
        [volume_to_change()] if field else list(filter(has_strength, bpy.context.selected_objects))
    )


@with_options
def shields_in_hand(
    shield: Object | None = named(
        "Shield", "The shield or force field, in place of the one being hit"
    ),
) -> list[Object]:
    return [shield] if shield else list(filter(has_look, bpy.context.selected_objects))
