"""Custom properties that the artist can edit and key, and drivers can read with no add-on."""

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
