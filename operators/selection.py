"""Reads the selection, in the ways that several operators or the sidebar share.

A script or the command line can name an object where the artist would select it. A function that
allows this declares the option for it.
"""

from contextlib import suppress
from itertools import islice

import bpy
from bpy.types import Collection, Object

from ..errors import ShieldCastError, n_
from ..scene.common.choices import Targets
from ..scene.common.lookup import Objects, as_objects, deduplicate
from ..scene.common.metadata import (
    Role,
    find_objects,
    get_role,
    is_artists,
    is_volume,
    read_metadata,
)
from ..scene.common.options import (
    Arguments,
    Rules,
    object_name_option,
    option,
    pointer_option,
    with_options,
)
from ..scene.common.values import Outcome
from ..scene.common.visibility import find_character, is_a_body
from ..scene.fight.volley.stored import read_characters
from ..scene.rigs.sources import gather_selected_bones
from ..scene.shields.characters import find_owning_character, gather_character_barriers
from ..scene.shields.settings import read_settings
from ..scene.shields.volumes.traits import find_volume_owner
from .context import get_settings

CHARACTER_OPTION = object_name_option("Character", "The character, in place of the active one")
_TARGETS_IN_COLLECTION = ("targets", Targets.COLLECTION)


# The artist's own objects.


def find_selected_artist_objects(limit: int | None = None) -> list[Object]:
    """Return the selected objects that Shield Cast did not make, at most `limit` of them."""
    artist_objects = filter(is_artists, bpy.context.selected_objects)
    return list(islice(artist_objects, limit))


def find_other_selected_objects(characters: Objects) -> list[Object]:
    """Return the artist's selected objects that are no part of these characters."""
    excluded = {find_owning_character(obj) for obj in as_objects(characters)}
    return [
        obj for obj in find_selected_artist_objects() if find_owning_character(obj) not in excluded
    ]


def find_selected_pose_bones(obj: Object) -> list[str]:
    """Return the names of the object's selected bones, or none if it is not in Pose Mode."""
    return gather_selected_bones(obj) if obj.mode == "POSE" else []


def prefer_active(objects: list[Object]) -> Object | None:
    """Return the active object if it is among these, or else the first of them."""
    active = bpy.context.active_object
    if active in objects:
        return active
    return objects[0] if objects else None


# Results: shields, markers and beams.


def find_selected_results() -> list[Object]:
    """Return the selected results."""
    return find_objects(Role.RESULT, bpy.context.selected_objects)


def require_selected_results() -> list[Object]:
    """Return the selected results, and refuse if there are none."""
    results = find_selected_results()
    if not results:
        raise ShieldCastError(n_("Select a shield, an empty or a beam that was placed"))
    return results


def find_results_to_change(values: Arguments) -> list[Object]:
    """Return the results that the command line put among `values`, or else the selected ones."""
    if "results" in values:
        return values["results"]
    return require_selected_results()


def find_active_result() -> Object | None:
    """Return the selected result that the sidebar shows."""
    return prefer_active(find_selected_results())


def select_new_results(outcome: Outcome) -> None:
    """Select the new results in place of older ones, ready for Bake. Nothing else is deselected."""
    if not outcome.results:
        return
    for result in find_selected_results():
        result.select_set(False)
    for result in outcome.results:
        result.select_set(True)


# Characters.


def find_only_rig() -> Object | None:
    """Return the scene's armature, if it has exactly one."""
    rigs = [obj for obj in bpy.context.scene.objects if obj.pose]
    return rigs[0] if len(rigs) == 1 else None


@with_options
def require_active_character(character: Object | None = CHARACTER_OPTION) -> Object:
    """Return the named character, or else the active object, or else the scene's only rig."""
    character = character or bpy.context.active_object
    # A volley, a gun or a guard stands for the character that it was made for.
    while character and get_role(character) in {Role.GUN, Role.VOLLEY, Role.GUARD}:
        character = character.parent or read_metadata(character).get("character")
    character = character or find_only_rig()
    if not character:
        raise ShieldCastError(n_("No character is active: click one"))
    return character


def find_selected_characters(character: Object | None) -> list[Object]:
    """Return the named character; or else the active one, and then all others that are selected."""
    active = require_active_character(character)
    objects = [active]
    if not character and active.mode != "POSE":
        objects += find_other_selected_objects(active)
    return deduplicate(find_owning_character(obj) for obj in objects)


@with_options
def find_shielded_characters(character: Object | None = CHARACTER_OPTION) -> list[Object]:
    """Return the named or selected characters that have shields, or else the active one."""
    characters = find_selected_characters(character)
    # A selected prop in a hand does not stand for its holder: it may be the gun.
    selected = {
        find_owning_character(obj) for obj in bpy.context.selected_objects if not _is_held_prop(obj)
    }
    shielded = [obj for obj in characters if gather_character_barriers(obj)]
    preferred = [obj for obj in shielded if character or obj in selected]
    return preferred or shielded or characters[:1]


def _is_held_prop(obj: Object) -> bool:
    return is_artists(obj) and not is_a_body(obj) and bool(find_character(obj).pose)


# Volleys and guards.


def find_active_volley() -> Object | None:
    """Return the volley that the sidebar shows."""
    return _find_active_with_role(Role.VOLLEY)


def find_active_guard() -> Object | None:
    """Return the guard that the sidebar shows."""
    return _find_active_with_role(Role.GUARD)


def _find_active_with_role(role: Role) -> Object | None:
    """Return the active volley or guard, or else the active character's, or else the last."""
    candidates = find_objects(role)
    active = bpy.context.active_object
    if active:
        for obj in (active, active.parent):
            if obj in candidates:
                return obj
    with suppress(ShieldCastError):
        character = find_owning_character(active) if active else None
        for_character = [obj for obj in candidates if character in read_characters(obj)]
        candidates = for_character or candidates
    return candidates[-1] if candidates else None


@with_options
def require_active_volley(
    volley: Object | None = object_name_option(
        "Volley", "The volley, in place of the one in the panel"
    ),
) -> Object:
    """Return the named volley or else the sidebar's, and refuse if there is none."""
    volley = volley or find_active_volley()
    if not volley:
        raise ShieldCastError(n_("Add a volley first"))
    return volley


# Volumes.


def find_active_volume() -> Object | None:
    """Return the volume that the sidebar shows.

    That is the first that exists of: the active volume, the one chosen under Place & Raycast, the
    selected shield's, the active character's, and any in the scene.
    """
    active = bpy.context.active_object
    result = find_active_result()
    volumes = [obj for obj in bpy.context.scene.objects if is_volume(obj)]
    candidates = [active, get_settings().cylinder]
    with suppress(ShieldCastError):
        if result:
            candidates.append(read_settings(result).volume)
        if active:
            candidates += [
                obj for obj in volumes if find_volume_owner(obj) == find_character(active)
            ]
    for candidate in candidates:
        if candidate in volumes:
            return candidate
    return volumes[0] if volumes else None


def require_active_volume() -> Object:
    """Return the volume that the sidebar shows, and refuse if there is none."""
    volume = find_active_volume()
    if not volume:
        raise ShieldCastError(n_("There is no volume: add shields, or a force field"))
    return volume


# What rays and shots can hit.


@with_options
def find_chosen_targets(
    target: Object | None = object_name_option(
        "Target", "An object to hit, in place of the active one", ("targets", Targets.ACTIVE)
    ),
    targets: Targets = option(Targets.ACTIVE, "Targets", "What can be hit"),
    collection: Collection | None = pointer_option(
        Collection,
        "Collection",
        "The collection of targets",
        is_artists,
        Rules(
            implies=_TARGETS_IN_COLLECTION,
            needs=_TARGETS_IN_COLLECTION,
            shown=lambda targets: targets == Targets.COLLECTION,
        ),
    ),
) -> Objects | None:
    """Return the objects that the Targets option stands for. None means all that is visible."""
    if targets == Targets.VISIBLE:
        return None
    if targets == Targets.SELECTED:
        return list(bpy.context.selected_objects)
    if targets == Targets.ACTIVE:
        target = target or bpy.context.active_object
        return [target] if target else []
    if not collection:
        raise ShieldCastError(n_("No collection of targets is chosen: pick one, or other targets"))
    return collection
