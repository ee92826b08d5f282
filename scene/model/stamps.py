"""The stamp: a custom property on everything that Shield Cast makes, saying what it is.

docs/architecture.md describes the format. It is plain custom properties, as those are kept with
no add-on, and in the same way in Blender 4 and 5.
"""

from collections.abc import Iterable
from enum import StrEnum

import bpy
from bpy.types import ID, Object

from ...errors import ShieldCastError, n_
from .migrations import FORMAT, Entries, migrated

STAMP = "shield_cast"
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
    LOG = "LOG"
    VOLLEY = "VOLLEY"
    GUN = "GUN"
    GUARD = "GUARD"
    LAYER = "LAYER"
    """A helper that a guard pulls a shield or a bone to."""
    EFFECT = "EFFECT"
    """The sparks, the flashes or the lights of a search."""
    NODES = "NODES"
    COLLECTION = "COLLECTION"
    MATERIAL = "MATERIAL"


VOLUME_ROLES = frozenset({Role.CYLINDER, Role.SPHERE, Role.ELLIPSOID, Role.HULL})
LAID_OVER = frozenset({Role.PATH, Role.LAYER, Role.GUARD})
"""What we worked out from the artist's animation, and so is no part of it."""


def stamp(block: ID, role: Role, **entries: object) -> None:
    block[STAMP] = {"format": FORMAT, "role": role.value, **entries}


def role_of(block: ID | None) -> str | None:
    """None for everything that is the artist's own."""
    stored = block.get(STAMP) if block else None
    return stored.get("role") if stored is not None and hasattr(stored, "to_dict") else None


def is_artists(block: ID) -> bool:
    return not role_of(block)


def is_volume(obj: Object | None) -> bool:
    return role_of(obj) in VOLUME_ROLES


def is_field(obj: Object) -> bool:
    """A volume that is drawn as a force field."""
    return is_volume(obj) and bool(obj[STAMP].get("field"))


def is_beam(obj: Object) -> bool:
    return role_of(obj) == Role.RESULT and bool(obj[STAMP].get("beam"))


def whole_of(obj: Object) -> Object:
    """The result or the flare that a part belongs to; any other object is its own."""
    while role_of(obj) == Role.PART and obj.parent:
        obj = obj.parent
    return obj


def objects_with(role: Role, objects: Iterable[Object] | None = None) -> list[Object]:
    """Among `objects`, or in the whole scene."""
    among = bpy.context.scene.objects if objects is None else objects
    return [obj for obj in among if role_of(obj) == role]


def stamp_of(block: ID) -> Entries:
    """A copy, in today's format. Reading writes nothing, so linked data of any age works."""
    notes = _notes_of(block)
    entries = (notes[_NOTE] if notes and _NOTE in notes else block[STAMP]).to_dict()
    require_known_format(block, entries["format"])
    return migrated(entries)


def restamp(block: ID, **changes: object) -> None:
    """Change some entries, and store the whole in today's format. None removes an entry."""
    entries = stamp_of(block) | changes
    block[STAMP] = {name: entry for name, entry in entries.items() if entry is not None}
    if notes := _notes_of(block):
        notes[_NOTE] = block[STAMP].to_dict()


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
