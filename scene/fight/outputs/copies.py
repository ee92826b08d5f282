"""Lists the objects that the fight has made, and hands their duplicates to the artist."""

import bpy
from bpy.types import Object

from ...common.helpers import get_helpers
from ...common.metadata import (
    METADATA_KEY,
    Role,
    find_local_objects,
    find_objects,
    get_role,
    pack_list,
    read_metadata,
    write_metadata,
)
from ...common.modifiers import read_modifier_inputs
from ...common.ownership import find_copies, list_as_made
from ..volley.shots import unpack_guns

_MADE_ROLES = (Role.EFFECT, Role.FLARE, Role.REPLAY, Role.GUN)
"""The roles of the scene's objects that a solve rewrites or deletes."""


def list_made_objects(fight: Object) -> None:
    """Store on the fight's object that it has made the scene's effects, flares and guns."""
    list_as_made(fight, find_local_objects(*_MADE_ROLES))


def release_copies() -> None:
    """Make the duplicates of the fight's objects the artist's, so that no solve touches them."""
    objects = find_local_objects(Role.FIGHT, *_MADE_ROLES)
    fights = find_objects(Role.FIGHT, objects)
    # The list went with the fight's object, if the artist has deleted that.
    copies = find_copies(objects, fights) if fights else []
    if not copies:
        return
    # One may be shared with another scene, and a gun may have been copied with its volley.
    all_fights = find_objects(Role.FIGHT, bpy.data.objects)
    named_guns = gather_named_guns(find_objects(Role.VOLLEY))
    for copy in find_copies(copies, all_fights):
        if copy not in named_guns:
            _release(copy)


def gather_named_guns(volleys: list[Object]) -> set[Object | None]:
    """Return the objects that these volleys have stored as their guns, or as those of a shot."""
    guns = set()
    for volley in volleys:
        metadata = read_metadata(volley)
        for key in ("guns", "fired_by"):
            guns.update(gun.object for gun in unpack_guns(metadata.get(key, {})) if gun)
    return guns


def _release(copy: Object) -> None:
    """Free a duplicate from the fight. A lamp or a gun becomes an object like any other."""
    # Both kinds of parent stand at the origin.
    if get_role(copy.parent) in {Role.FIGHT, Role.VOLLEY}:
        copy.parent = None
    if copy.type == "LIGHT" or get_role(copy) == Role.GUN:
        del copy[METADATA_KEY]
        for lock in ("lock_location", "lock_rotation", "lock_scale"):
            setattr(copy, lock, (False, False, False))
        return
    helpers = set(get_helpers(copy))
    for modifier in copy.modifiers:
        if get_role(getattr(modifier, "node_group", None)):
            inputs = read_modifier_inputs(modifier).values()
            helpers.update(obj for obj in inputs if isinstance(obj, Object) and get_role(obj))
    write_metadata(copy, Role.COPY, helpers=pack_list(helpers))
