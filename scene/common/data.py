"""Changing Blender's data: deleting it, adding custom properties, and temporary changes."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import bpy
from bpy.types import ID, Object
from rna_prop_ui import rna_idprop_ui_create

LARGEST_FLOAT = 3.4e38
"""The largest number that Blender's 32-bit floats hold."""

_discard_queues: list[list[ID]] = []
"""A queue for each open `batch_discards` or `suppress_discards`. Only the first is added to."""


# Deleting.


def discard(blocks: Iterable[ID]) -> None:
    """Delete the data-blocks now, or within `batch_discards` at its end."""
    if _discard_queues:
        for block in blocks:
            # What replaces it can have its name at once.
            block.name = f".{block.session_uid}"
            _discard_queues[0].append(block)
        return
    unique_blocks = list(set(blocks))
    if unique_blocks:
        bpy.data.batch_remove(unique_blocks)


@contextmanager
def batch_discards() -> Iterator[None]:
    """Put off every `discard`, and delete all at once as the outermost batch ends.

    Each deletion has Blender go over the whole file.
    """
    _discard_queues.append([])
    try:
        yield
    finally:
        discard(_discard_queues.pop())


@contextmanager
def suppress_discards() -> Iterator[None]:
    """Have `discard` rename data-blocks, but never delete them.

    This is for a depsgraph handler, as Blender goes on to use every data-block of the update.
    """
    _discard_queues.insert(0, [])
    try:
        yield
    finally:
        _discard_queues.pop(0)


# Custom properties. A library override can change each of these.


def add_float_property(
    obj: Object,
    name: str,
    value: float,
    description: str,
    subtype: str,
    least: float = -LARGEST_FLOAT,
) -> None:
    """Add a float custom property that goes no lower than `least`."""
    rna_idprop_ui_create(
        obj,
        name,
        default=float(value),
        min=least,  # pyright: ignore[reportArgumentType]
        max=LARGEST_FLOAT,  # pyright: ignore[reportArgumentType]
        description=description,
        subtype=subtype,
        step=1,
        overridable=True,
    )


def add_factor_property(obj: Object, name: str, value: float, description: str) -> None:
    """Add a float custom property that goes from 0 to 1."""
    rna_idprop_ui_create(
        obj,
        name,
        default=float(value),
        description=description,
        subtype="FACTOR",
        step=1,
        overridable=True,
    )


def add_bool_property(obj: Object, name: str, value: bool, description: str) -> None:
    """Add a boolean custom property."""
    rna_idprop_ui_create(obj, name, default=value, description=description, overridable=True)


def add_enum_property(
    obj: Object,
    name: str,
    number: int,
    description: str,
    items: Iterable[tuple[str, str, str, int]],
) -> None:
    """Add an enum custom property, set to the item `number`. `items` are as for an EnumProperty."""
    no_icon = 0
    with_icons = [(key, label, tooltip, no_icon, value) for key, label, tooltip, value in items]
    rna_idprop_ui_create(
        obj, name, default=number, description=description, items=with_icons, overridable=True
    )


# Setting properties.


def set_colour(obj: Any, colour: Iterable[float]) -> None:
    """Set the object's colour from linear RGB, with an alpha of 1."""
    obj.color = (*colour, 1)


def lock_in_place(obj: Object) -> None:
    """Lock the whole transform of an object whose nodes work in world space."""
    for lock in ("lock_location", "lock_rotation", "lock_scale"):
        setattr(obj, lock, (True, True, True))


def set_temporarily(undo: ExitStack, holder: object, name: str, value: object) -> None:
    """Set a property, and have `undo` put the old value back as it closes."""
    undo.callback(set_if_changed, holder, name, getattr(holder, name))
    set_if_changed(holder, name, value)


def set_if_changed(holder: object, name: str, value: object) -> None:
    """Set a property, unless it has that value already or its holder was deleted."""
    # Setting a property can make Blender evaluate the whole scene again.
    with suppress(ReferenceError):
        if getattr(holder, name) != value:
            setattr(holder, name, value)
