"""Finds the character that an object belongs to, and what shields a character."""

from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.metadata import Role, is_volume, read_metadata, role_of, whole_of
from ..common.visibility import character_of, gather_barriers
from .settings import read_settings
from .volumes.traits import owner_of


def character_behind(obj: Object) -> Object:
    """Return the character that `obj` belongs to, as a part of it, its volume or its shield."""
    whole = whole_of(obj)
    if is_volume(whole):
        obj = owner_of(whole) or obj
    elif role_of(whole) == Role.RESULT:
        settings = read_settings(whole, partial=True)
        source_object = settings.source.object
        volume_owner = owner_of(settings.volume) if settings.volume else None
        if source_object and character_of(source_object).pose:
            obj = source_object
        else:
            obj = volume_owner or source_object or obj
    character = character_of(obj)
    # An importer may put the armature under an empty.
    rigs = [child for child in character.children_recursive if child.pose]
    if not character.pose and len(rigs) == 1:
        return rigs[0]
    return character


def barriers_of(character: Object) -> list[Object]:
    """Return a character's shields and force fields by name. A shield with parts counts once."""
    wholes = dict.fromkeys(whole_of(obj) for obj in gather_barriers())
    barriers = [obj for obj in wholes if character_behind(obj) == character]
    return sorted(barriers, key=lambda obj: obj.name)


def stored_character(obj: Object) -> Object:
    """Return the character that a volley or a guard was made for, or raise if it was deleted."""
    character = read_metadata(obj).get("character")
    if not character or not character.users_scene:
        raise ShieldCastError(n_('The character of "{}" was deleted: remove it'), obj.name)
    return character
