"""Changing Blender's data: custom properties, changes that are taken back, and deleting."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import bpy
from bpy.types import ID, Object
from rna_prop_ui import rna_idprop_ui_create

_gathered: list[list[ID]] = []


def discard(blocks: Iterable[ID]) -> None:
    """Delete them now, or at the end of `discarding_together`."""
    if _gathered:
        for block in blocks:
            # What replaces it can have its name at once.
            block.name = f".{block.session_uid}"
            _gathered[0].append(block)
    elif doomed := list(set(blocks)):
        bpy.data.batch_remove(doomed)


@contextmanager
def discarding_together() -> Iterator[None]:
    _gathered.append([])
    try:
        yield
    finally:
        discard(_gathered.pop())


@contextmanager
def discarding_nothing() -> Iterator[None]:
    """For a depsgraph handler, as Blender goes on to use every block of the update."""
    _gathered.insert(0, [])
    try:
        yield
    finally:
        _gathered.pop(0)


LARGEST = 3.4e38
"""The largest number that Blender's 32-bit floats hold."""


def add_field(
    obj: Object, name: str, value: float, description: str, subtype: str, least: float = -LARGEST
) -> None:
    rna_idprop_ui_create(
        obj,
        name,
        default=float(value),
        min=least,  # pyright: ignore[reportArgumentType]
        max=LARGEST,  # pyright: ignore[reportArgumentType]
        description=description,
        subtype=subtype,
        step=1,
        overridable=True,
    )


def add_share(obj: Object, name: str, value: float, description: str) -> None:
    rna_idprop_ui_create(
        obj,
        name,
        default=float(value),
        description=description,
        subtype="FACTOR",
        step=1,
        overridable=True,
    )


def add_switch(obj: Object, name: str, value: bool, description: str) -> None:
    rna_idprop_ui_create(obj, name, default=value, description=description, overridable=True)


def add_choice(
    obj: Object,
    name: str,
    number: int,
    description: str,
    items: Iterable[tuple[str, str, str, int]],
) -> None:
    """`items` are as for an EnumProperty."""
    with_icons = [(key, label, tip, 0, place) for key, label, tip, place in items]
    rna_idprop_ui_create(
        obj, name, default=number, description=description, items=with_icons, overridable=True
    )


def set_colour(obj: Any, colour: Iterable[float]) -> None:
    obj.color = (*colour, 1)


def lock_in_place(obj: Object) -> None:
    """For an object whose nodes work in the world's space."""
    for lock in ("lock_location", "lock_rotation", "lock_scale"):
        setattr(obj, lock, (True, True, True))


def set_until(undo: ExitStack, holder: object, name: str, value: object) -> None:
    """Set a property, and have `undo` put it back."""
    undo.callback(set_if_changed, holder, name, getattr(holder, name))
    set_if_changed(holder, name, value)


def set_if_changed(holder: object, name: str, value: object) -> None:
    # Setting a property can make Blender evaluate the whole scene again.
    with suppress(ReferenceError):
        if getattr(holder, name) != value:
            setattr(holder, name, value)
