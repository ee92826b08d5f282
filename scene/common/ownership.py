"""Tells what a solve wrote from what the artist has made of it: we own only the values we wrote.

Whoever writes something keeps a copy of it. What later differs from that copy is the artist's,
and stays theirs until they set it back. In the same way, whoever makes objects keeps a list of
them, and one that looks like ours but is on no list is the artist's copy.

owned_animation.py applies this to keys and drivers, and owned_constraints.py to constraints.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from bpy.types import ID, Object

from .data import set_if_changed
from .formats import Entries
from .metadata import METADATA_KEY, get_role, pack_list

WRITTEN = "written"
"""The entry of metadata that holds the copy of what we wrote."""
_MADE = "made"
"""The entry that lists the objects which a data-block has made."""
_LISTED = "listed"
"""The entry that marks an object as being on such a list. A duplicate has the mark, too."""

_VALUE_TYPES = {"BOOLEAN", "INT", "FLOAT", "ENUM", "STRING"}
_NOT_SETTINGS = {"active", "is_override_data", "show_expanded", "tag"}
_setting_names_by_type: dict[str, tuple[str, ...]] = {}


# Values.


def read_written(block: Any) -> Entries:
    """Return a copy of what was stored as written for a data-block or a strip, or nothing."""
    written = block[METADATA_KEY].get(WRITTEN)
    return written.to_dict() if written else {}


def store_written(block: Any, written: Entries) -> None:
    """Store what was written for a data-block or a strip, and leave its other metadata as it is."""
    block[METADATA_KEY][WRITTEN] = written


def read_values(holder: Any, names: Iterable[str] | None = None) -> Entries:
    """Return these properties, or else all settings, in a form that metadata can hold."""
    if names is None:
        names = _list_setting_names(holder)
    return {name: to_storable(getattr(holder, name)) for name in names}


def write_values(holder: Any, values: Mapping[str, Any]) -> None:
    """Set these properties, but for any that the holder does not have in this Blender."""
    for name, value in values.items():
        if hasattr(holder, name):
            set_if_changed(holder, name, value)


def find_changes(written: Mapping[str, Any], current: Mapping[str, Any]) -> Entries:
    """Return the `current` values that are the artist's, as they differ from those `written`."""
    return {name: value for name, value in current.items() if written.get(name, value) != value}


def write_unless_changed(holder: Any, name: str, value: Any, written: Entries) -> None:
    """Set a property and note that in `written`, unless the artist has changed it since."""
    if not find_changes(written, read_values(holder, [name])):
        set_if_changed(holder, name, value)
        # It is read back, as Blender rounds a float.
        written |= read_values(holder, [name])


def to_storable(value: Any) -> Any:
    """Return a vector or an array as a list, and any other value as it is."""
    if isinstance(value, str | float | int) or not hasattr(value, "__len__"):
        return value
    return list(value[:])


def _list_setting_names(holder: Any) -> tuple[str, ...]:
    """Return the names of the numbers, ticks, choices and texts that can be set on the holder."""
    type_name = type(holder).__name__
    if type_name not in _setting_names_by_type:
        names = []
        for prop in holder.bl_rna.properties:
            is_plain = prop.type in _VALUE_TYPES and not (prop.is_readonly or prop.is_enum_flag)
            is_matrix = getattr(prop, "array_length", 0) > 4
            is_unwanted = prop.identifier in _NOT_SETTINGS or getattr(prop, "is_deprecated", False)
            if is_plain and not is_matrix and not is_unwanted:
                names.append(prop.identifier)
        _setting_names_by_type[type_name] = tuple(names)
    return _setting_names_by_type[type_name]


# Objects.


def list_as_made(maker: ID, objects: list[Object]) -> None:
    """Store that `maker` has made these objects, and no others."""
    maker[METADATA_KEY][_MADE] = pack_list(objects)
    for obj in objects:
        obj[METADATA_KEY][_LISTED] = True


def has_list(maker: ID) -> bool:
    """Return whether `maker` lists what it made, which one from an earlier release does not."""
    return _MADE in maker[METADATA_KEY]


def read_made(maker: ID) -> list[Object]:
    """Return the objects that `maker` has made. Those that the artist deleted live on here."""
    return [obj for obj in maker[METADATA_KEY].get(_MADE, {}).values() if get_role(obj)]


def find_copies(objects: Iterable[Object], makers: Iterable[ID]) -> list[Object]:
    """Return those of our `objects` that are duplicates, which none of the `makers` has made."""
    made = set()
    for maker in makers:
        made.update(read_made(maker))
    return [obj for obj in objects if _LISTED in obj[METADATA_KEY] and obj not in made]


def copy_as_ours(obj: Object) -> Object:
    """Return a copy of one of our objects, which is not taken for a duplicate of the artist's."""
    copy = obj.copy()
    assert copy
    copy[METADATA_KEY].pop(_LISTED, None)
    return copy
