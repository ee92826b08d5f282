"""Which character a shield belongs to, and which shields a character has."""

from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..model.stamps import Role, is_volume, role_of, stamp_of, whole_of
from ..reading.characters import barriers, character_of
from ..targets.owners import owner_of
from .recipes import read_recipe


def character_behind(obj: Object) -> Object:
    """Given any part of it, its volume or one of its shields."""
    whole = whole_of(obj)
    if is_volume(whole):
        obj = owner_of(whole) or obj
    elif role_of(whole) == Role.RESULT:
        recipe = read_recipe(whole, partial=True)
        source, owner = recipe.source.object, recipe.volume and owner_of(recipe.volume)
        obj = source if source and character_of(source).pose else owner or source or obj
    character = character_of(obj)
    # An importer may put the armature under an empty.
    rigs = [child for child in character.children_recursive if child.pose]
    return rigs[0] if not character.pose and len(rigs) == 1 else character


def rig_of(obj: Object) -> Object:
    if not (rig := character_behind(obj)).pose:
        raise ShieldCastError(
            n_(
                '"{}" is not part of one rigged character: '
                "make an armature or its mesh active, or use Place Shield"
            ),
            rig.name,
        )
    return rig


def barriers_of(character: Object) -> list[Object]:
    """Its shields and force fields. A shield that has parts is named once."""
    wholes = dict.fromkeys(map(whole_of, barriers()))
    return sorted(
        (obj for obj in wholes if character_behind(obj) == character), key=lambda obj: obj.name
    )


def stored_character(obj: Object) -> Object:
    """That of a volley or a guard."""
    character = stamp_of(obj).get("character")
    if not character or not character.users_scene:
        raise ShieldCastError(n_('The character of "{}" was deleted: remove it'), obj.name)
    return character
