"""Metadata: a custom property on everything that Shield Cast makes, which says what it is.

docs/architecture.md describes the format. It is plain custom properties, as those are kept with
no add-on, and in the same way in Blender 4 and 5.
"""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from enum import StrEnum
from typing import Any, TypeVar

import bpy
import numpy as np
from bpy.types import ID, Collection, Object

from ...errors import ShieldCastError, n_
from .compat import drop_system_copy
from .formats import FORMAT, Entries, migrate_entries
from .lookup import is_linked

_T = TypeVar("_T")

METADATA_KEY = "shield_cast"
STRENGTH = "strength"
"""The custom property that raises and lowers a shield, from 0 to 1."""
STRAP = "strap"
"""The one entry of a prop that is a shield. It has no role, as it is still the artist's object."""
_OVERRIDE_KEY = "shield_cast_override"
"""The custom property of an action that holds a library override's metadata."""


class Role(StrEnum):
    """What one of our data-blocks is. The values are stored in .blend files."""

    CYLINDER = "CYLINDER"
    SPHERE = "SPHERE"
    ELLIPSOID = "ELLIPSOID"
    HULL = "HULL"
    RESULT = "RESULT"
    """The object that stands where a ray hits: a shield, an empty, a copy or a beam."""
    PART = "PART"
    """A copy of a template's child, under a result or a flare."""
    FLARE = "IMPACT"
    """The object that marks one impact."""
    HELPER = "HELPER"
    """A hidden object that carries nodes, keys or a table for another."""
    PATH = "COURSE"
    """A helper that says where a blocked shot goes after its impact."""
    REPLAY = "REPLAY"
    """An object that stands in for a particle system whose shots are blocked."""
    FIGHT = "FIGHT"
    """The object that holds what the last solve found, and all the helpers that it made."""
    SEARCH = "SEARCH"
    VOLLEY = "VOLLEY"
    GUN = "GUN"
    GUARD = "GUARD"
    LAYER = "LAYER"
    """The target of a guard constraint, which pulls a shield, a bone or a gun off its motion."""
    EFFECT = "EFFECT"
    """The sparks, the flashes or the lights of the fight."""
    COPY = "COPY"
    """The artist's duplicate of an effect or a flare. No solve changes it, and shots pass it."""
    STAND_IN = "STAND_IN"
    """The effect layer's holdout for the solid parts of a collection instance that has fog."""
    NODES = "NODES"
    COLLECTION = "COLLECTION"
    MATERIAL = "MATERIAL"


VOLUME_ROLES = frozenset({Role.CYLINDER, Role.SPHERE, Role.ELLIPSOID, Role.HULL})
OVERLAY_ROLES = frozenset({Role.PATH, Role.LAYER, Role.GUARD})
"""The roles of what we worked out from the artist's animation, and so is no part of it."""


# Asking what something is.


def get_role(block: ID | None) -> str | None:
    """Return the data-block's role, or None for everything that is the artist's own."""
    # This runs for every object of the scene, and `in` is several times quicker than `get`.
    if not block or METADATA_KEY not in block:
        return None
    metadata = block[METADATA_KEY]
    return metadata.get("role") if hasattr(metadata, "to_dict") else None


def is_artists(block: ID) -> bool:
    """Return whether the data-block is the artist's own, and not made by Shield Cast."""
    return not get_role(block)


def is_volume(obj: Object | None) -> bool:
    """Return whether the object is one of our cylinders, spheres, ellipsoids or hulls."""
    return get_role(obj) in VOLUME_ROLES


def is_field(obj: Object) -> bool:
    """Return whether the object is a volume that is drawn as a force field."""
    return is_volume(obj) and bool(obj[METADATA_KEY].get("field"))


def is_beam(obj: Object) -> bool:
    """Return whether the object is a result that is drawn as a beam."""
    return get_role(obj) == Role.RESULT and bool(obj[METADATA_KEY].get("beam"))


def is_strapped(obj: Object) -> bool:
    """Return whether the object is a prop of the artist's that Strap Shield has put on an arm."""
    if METADATA_KEY not in obj:
        return False
    metadata = obj[METADATA_KEY]
    if not hasattr(metadata, "to_dict") or STRAP not in metadata:
        return False
    # The artist may have taken it, or a copy of it, off its bone.
    while obj.parent and not obj.parent.pose:
        obj = obj.parent
    return bool(obj.parent) and obj.parent_type == "BONE"


def find_whole(obj: Object) -> Object:
    """Return the result, flare or strapped prop that a part belongs to, or else the object."""
    while get_role(obj) == Role.PART and obj.parent:
        obj = obj.parent
    parent = obj.parent
    while parent:
        if is_strapped(parent) and is_artists(obj):
            return parent
        parent = parent.parent
    return obj


def find_objects(role: Role, objects: Iterable[Object] | None = None) -> list[Object]:
    """Return those of `objects`, or of the whole scene, that have this role."""
    if objects is None:
        objects = _find_objects_with_metadata()
    return [obj for obj in objects if get_role(obj) == role]


def find_local_objects(*roles: Role) -> list[Object]:
    """Return the scene's objects of these roles that are not linked, so a solve may rewrite them.

    They are sorted by name, so that the order is always the same.
    """
    objects = [
        obj
        for obj in _find_objects_with_metadata()
        if get_role(obj) in roles and not is_linked(obj)
    ]
    return sorted(objects, key=lambda obj: obj.name)


def _find_objects_with_metadata() -> list[Object]:
    """Return the scene's objects that may be ours, without a call of `get_role` for each."""
    return [obj for obj in bpy.context.scene.objects if METADATA_KEY in obj]


def get_if_in_scene(obj: Object | None) -> Object | None:
    """Return the object if it is in the current scene, else None.

    A deleted object lives on for as long as some metadata points at it.
    """
    return obj if obj and bpy.context.scene in obj.users_scene else None


# Reading and writing.


def write_metadata(block: ID, role: Role, **entries: object) -> None:
    """Mark the data-block as ours, replacing any metadata that it had."""
    block[METADATA_KEY] = {"format": FORMAT, "role": role.value, **entries}
    drop_system_copy(block, METADATA_KEY)


def read_metadata(block: ID) -> Entries:
    """Return a copy of the data-block's metadata, in today's format.

    Reading writes nothing, so linked data of any age works.
    """
    action = _find_override_action(block)
    if action and _OVERRIDE_KEY in action:
        entries = action[_OVERRIDE_KEY].to_dict()
    else:
        entries = block[METADATA_KEY].to_dict()
    if entries["format"] == FORMAT:
        return entries
    require_known_format(block, entries["format"])
    return migrate_entries(entries)


def update_metadata(block: ID, **changes: object) -> None:
    """Change some entries, and store the whole in today's format. None removes an entry."""
    entries = read_metadata(block) | changes
    block[METADATA_KEY] = {name: entry for name, entry in entries.items() if entry is not None}
    drop_system_copy(block, METADATA_KEY)
    action = _find_override_action(block)
    if action:
        action[_OVERRIDE_KEY] = block[METADATA_KEY].to_dict()


def _find_override_action(block: ID) -> ID | None:
    """Return the local action of a library override, which keeps a copy of its metadata.

    On loading, an override takes its metadata from the library again, but keeps such an action.
    """
    if not block.override_library:
        return None
    animation = getattr(block, "animation_data", None)
    action = animation.action if animation else None
    return action if action and not action.library else None


def require_known_format(block: ID, version: int) -> None:
    """Refuse data that a newer release saved."""
    if version > FORMAT:
        raise ShieldCastError(
            n_('"{}" was saved by a newer Shield Cast (format {}): update the add-on'),
            block.name,
            version,
        )


# Storing dataclasses as metadata.


def pack(value: object) -> Entries:
    """Return a dataclass's fields as entries, with its KIND if it has one.

    Fields that are None or marked as transient are left out.
    """
    assert is_dataclass(value)
    entries = {"kind": getattr(value, "KIND", None)}
    for field in fields(value):
        if not field.metadata.get("transient"):
            entries[field.name] = _pack_field(getattr(value, field.name))
    return {name: entry for name, entry in entries.items() if entry is not None}


def pack_list(items: Iterable[object]) -> Entries:
    """Return a list as entries "0", "1" and so on, as an array property takes only numbers."""
    return {str(index): item for index, item in enumerate(items)}


def _pack_field(value: Any) -> Any:
    """Return a field's value in a form that a custom property can hold."""
    if is_dataclass(value):
        return pack(value)
    if isinstance(value, tuple) and all(isinstance(item, ID) for item in value):
        return pack_list(value)
    if isinstance(value, np.generic):
        return value.item()
    return value


def unpack_objects(entry: Entries | Collection | None) -> tuple[Object, ...] | Collection:
    """Return the collection or the objects that `pack` stored, less any that were deleted.

    What was deleted reads as None: one of the objects, or the whole collection.
    """
    if isinstance(entry, Collection):
        return entry
    if not entry:
        return ()
    return tuple(obj for obj in entry.values() if obj)


def unpack(kind: type[_T], entries: Entries, **ready: object) -> _T:
    """Build the dataclass `kind` from `entries`: the reverse of `pack`.

    `ready` gives the fields that the caller has unpacked itself.
    """
    assert is_dataclass(kind)
    values = {}
    for field in fields(kind):
        if field.name in entries:
            entry = entries[field.name]
            values[field.name] = tuple(entry) if isinstance(entry, list) else entry
    return kind(**(values | ready))


def find_kind(entries: Entries, kinds: Iterable[type[_T]]) -> type[_T]:
    """Return the one of `kinds` whose KIND the entries name, or refuse an unknown one."""
    for kind in kinds:
        if getattr(kind, "KIND", None) == entries["kind"]:
            return kind
    raise ShieldCastError(
        n_('This Shield Cast does not know the kind "{}": update the add-on'), entries["kind"]
    )
