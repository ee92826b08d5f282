"""Find a volley's turrets: the objects that its shots leave through."""

from collections.abc import Sequence

from bpy.types import Object

from ...common.metadata import is_artists
from ...common.values import Source
from ...common.visibility import (
    find_character,
    gather_barriers,
    gather_family_meshes,
    gather_meshes,
    gather_scenery,
)
from ...rigs.carriers import find_wielder
from ...shields.characters import find_owning_character


def gather_turrets(guns: Sequence[Source], characters: Sequence[Object]) -> list[Object]:
    """Return what the guns are, carry or stand behind, when they fire at these `characters`."""
    gun_objects = [gun.object for gun in guns if gun.object and is_artists(gun.object)]
    if not gun_objects:
        return []
    meshes = set(gather_family_meshes(gun_objects))
    wielders = list(map(find_wielder, gun_objects))
    meshes.update(gather_meshes(wielders))
    shooters = set(map(find_owning_character, wielders)).difference(characters)

    turrets = []
    for obj in gather_scenery():
        if obj in meshes and find_character(obj) not in characters:
            turrets.append(obj)
    for barrier in gather_barriers():
        if find_owning_character(barrier) in shooters:
            turrets.append(barrier)
    return turrets
