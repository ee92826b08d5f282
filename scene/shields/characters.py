"""Finds the character that an object belongs to, and what shields a character."""

from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.metadata import Role, find_whole, get_role, is_volume, read_metadata
from ..common.rendered import go_by_render
from ..common.visibility import find_character, gather_barriers
from .settings import read_settings
from .volumes.traits import find_volume_owner


def find_owning_character(obj: Object) -> Object:
    """Return the character that `obj` belongs to, as a part of it, its volume or its shield."""
    whole = find_whole(obj)
    if is_volume(whole):
        obj = find_volume_owner(whole) or obj
    elif get_role(whole) == Role.RESULT:
        settings = read_settings(whole, partial=True)
        source_object = settings.source.object
        volume_owner = find_volume_owner(settings.volume) if settings.volume else None
        if source_object and find_character(source_object).pose:
            obj = source_object
        else:
            obj = volume_owner or source_object or obj
    character = find_character(obj)
    # An importer may put the armature under an empty.
    rigs = [child for child in character.children_recursive if child.pose]
    if not character.pose and len(rigs) == 1:
        return rigs[0]
    return character


@go_by_render()
def gather_character_barriers(character: Object) -> list[Object]:
    """Return a character's shields and force fields by name. A shield with parts counts once."""
    wholes = dict.fromkeys(find_whole(obj) for obj in gather_barriers())
    barriers = [obj for obj in wholes if find_owning_character(obj) == character]
    return sorted(barriers, key=lambda obj: obj.name)


def read_stored_character(obj: Object) -> Object:
    """Return the character that a volley or a guard was made for, or raise if it was deleted."""
    character = read_metadata(obj).get("character")
    if not character or not character.users_scene:
        raise ShieldCastError(n_('The character of "{}" was deleted: remove it'), obj.name)
    return character
