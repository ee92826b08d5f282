"""Frozen values as the nested dictionaries that a stamp can hold, and back."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np
from bpy.types import ID, Collection, Object

from ...errors import ShieldCastError, n_
from ..blender.lookup import Objects, as_objects
from .migrations import Entries
from .stamps import role_of

_T = TypeVar("_T")


def packed(value: object) -> Entries:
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
        return packed(value)
    if isinstance(value, tuple) and all(isinstance(item, ID) for item in value):
        return as_group(value)
    return value.item() if isinstance(value, np.generic) else value


def storable(objects: Objects) -> tuple[Object, ...] | Collection:
    """A collection stays one, so what joins it later counts. A scene's own cannot be stored."""
    members = tuple(as_objects(objects))
    if not isinstance(objects, Collection):
        return members
    if objects.is_embedded_data:
        return tuple(obj for obj in members if obj.visible_get() and not role_of(obj))
    return objects


def restored_objects(entry: Entries | Collection | None) -> tuple[Object, ...] | Collection:
    """What was deleted reads as None: one of the objects, or the whole collection."""
    return entry if isinstance(entry, Collection) else tuple(filter(None, (entry or {}).values()))


def unpacked(kind: type[_T], entries: Entries, **ready: object) -> _T:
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
