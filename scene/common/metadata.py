"""The stamp: a custom property on everything that Shield Cast makes, saying what it is.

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
from .formats import FORMAT, Entries, migrated
from .lookup import is_linked

METADATA_KEY = "shield_cast"
STRENGTH = "strength"
_NOTE = "shield_cast_override"


class Role(StrEnum):
    CYLINDER = "CYLINDER"
    SPHERE = "SPHERE"
    ELLIPSOID = "ELLIPSOID"
    HULL = "HULL"
    RESULT = "RESULT"
    PART = "PART"
    """A copy of a template's child, under a result or a flare."""
    FLARE = "IMPACT"
    HELPER = "HELPER"
    PATH = "COURSE"
    """Where a blocked shot goes after its impact."""
    REPLAY = "REPLAY"
    """Stands in for a particle system whose shots are blocked."""
    FIGHT = "FIGHT"
    """Holds what the last solve found, and all the helpers that it made."""
    SEARCH = "SEARCH"
    VOLLEY = "VOLLEY"
    GUN = "GUN"
    GUARD = "GUARD"
    LAYER = "LAYER"
    """A helper that pulls a shield, a bone or a gun off its own motion."""
    EFFECT = "EFFECT"
    """The sparks, the flashes or the lights of the fight."""
    NODES = "NODES"
    COLLECTION = "COLLECTION"
    MATERIAL = "MATERIAL"


VOLUME_ROLES = frozenset({Role.CYLINDER, Role.SPHERE, Role.ELLIPSOID, Role.HULL})
OVERLAY_ROLES = frozenset({Role.PATH, Role.LAYER, Role.GUARD})
"""What we worked out from the artist's animation, and so is no part of it."""


def write_metadata(block: ID, role: Role, **entries: object) -> None:
    block[METADATA_KEY] = {"format": FORMAT, "role": role.value, **entries}


def role_of(block: ID | None) -> str | None:
    """None for everything that is the artist's own."""
    stored = block.get(METADATA_KEY) if block else None
    return stored.get("role") if stored is not None and hasattr(stored, "to_dict") else None


def is_artists(block: ID) -> bool:
    return not role_of(block)


def is_volume(obj: Object | None) -> bool:
    return role_of(obj) in VOLUME_ROLES


def is_field(obj: Object) -> bool:
    """A volume that is drawn as a force field."""
    return is_volume(obj) and bool(obj[METADATA_KEY].get("field"))


def is_beam(obj: Object) -> bool:
    return role_of(obj) == Role.RESULT and bool(obj[METADATA_KEY].get("beam"))


def whole_of(obj: Object) -> Object:
    """The result or the flare that a part belongs to; any other object is its own."""
    while role_of(obj) == Role.PART and obj.parent:
        obj = obj.parent
    return obj


def objects_with(role: Role, objects: Iterable[Object] | None = None) -> list[Object]:
    """Among `objects`, or in the whole scene."""
    among = bpy.context.scene.objects if objects is None else objects
    return [obj for obj in among if role_of(obj) == role]


def read_metadata(block: ID) -> Entries:
    """A copy, in today's format. Reading writes nothing, so linked data of any age works."""
    notes = _notes_of(block)
    entries = (notes[_NOTE] if notes and _NOTE in notes else block[METADATA_KEY]).to_dict()
    require_known_format(block, entries["format"])
    return migrated(entries)


def update_metadata(block: ID, **changes: object) -> None:
    """Change some entries, and store the whole in today's format. None removes an entry."""
    entries = read_metadata(block) | changes
    block[METADATA_KEY] = {name: entry for name, entry in entries.items() if entry is not None}
    if notes := _notes_of(block):
        notes[_NOTE] = block[METADATA_KEY].to_dict()


def _notes_of(block: ID) -> ID | None:
    """An override takes its stamp from the library again on loading, but keeps a local action."""
    animation = block.override_library and getattr(block, "animation_data", None)
    action = animation and animation.action
    return action if action and not action.library else None


def require_known_format(block: ID, version: int) -> None:
    if version > FORMAT:
        raise ShieldCastError(
            n_('"{}" was saved by a newer Shield Cast (format {}): update the add-on'),
            block.name,
            version,
        )


_T = TypeVar("_T")


def pack(value: object) -> Entries:
    """A dataclass's fields, less those marked transient, with its KIND if it has one."""
    assert is_dataclass(value)
    entries = {"kind": getattr(value, "KIND", None)}
    for part in fields(value):
        if not part.metadata.get("transient"):
            entries[part.name] = _packed_field(getattr(value, part.name))
    return {name: entry for name, entry in entries.items() if entry is not None}


def as_group(items: Iterable[object]) -> Entries:
    """A list as a stamp can hold it: an array property takes only numbers."""
    return {str(place): item for place, item in enumerate(items)}


def _packed_field(value: Any) -> Any:
    if is_dataclass(value):
        return pack(value)
    if isinstance(value, tuple) and all(isinstance(item, ID) for item in value):
        return as_group(value)
    return value.item() if isinstance(value, np.generic) else value


def unpack_objects(entry: Entries | Collection | None) -> tuple[Object, ...] | Collection:
    """What was deleted reads as None: one of the objects, or the whole collection."""
    return entry if isinstance(entry, Collection) else tuple(filter(None, (entry or {}).values()))


def unpack(kind: type[_T], entries: Entries, **ready: object) -> _T:
    """`ready` gives the fields that the caller has unpacked itself."""
    assert is_dataclass(kind)
    known = {part.name: entries[part.name] for part in fields(kind) if part.name in entries}
    arrays = {name: tuple(entry) for name, entry in known.items() if isinstance(entry, list)}
    return kind(**known | arrays | ready)


def kind_named(entries: Entries, kinds: Iterable[type[_T]]) -> type[_T]:
    for kind in kinds:
        if getattr(kind, "KIND", None) == entries["kind"]:
            return kind
    raise ShieldCastError(
        n_('This Shield Cast does not know the kind "{}": update the add-on'), entries["kind"]
    )


def local_objects(*roles: Role) -> list[Object]:
    """The scene's own of these roles, which a solve may rewrite. The order is always the same."""
    found = [obj for obj in bpy.context.scene.objects if role_of(obj) in roles]
    return sorted((obj for obj in found if not is_linked(obj)), key=lambda obj: obj.name)


def if_in_scene(obj: Object | None) -> Object | None:
    """A deleted object lives on for as long as a stamp points at it."""
    return obj if obj and bpy.context.scene in obj.users_scene else None
