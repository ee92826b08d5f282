"""Custom properties that the artist can edit and key, and drivers can read with no add-on."""

from collections.abc import Iterable
from typing import Any

from bpy.types import Object
from rna_prop_ui import rna_idprop_ui_create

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
