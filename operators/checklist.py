"""A list of names to tick, which Blender keeps among an operator's properties."""

from typing import Any

from bpy.props import BoolProperty, CollectionProperty
from bpy.types import PropertyGroup


class ShieldCastTick(PropertyGroup):
    """Holds one entry of a checklist: a `name`, and whether it is ticked."""

    use: BoolProperty(name="Use", description="Whether this one is chosen", default=True)


def build_checklist_property(name: str, description: str) -> Any:
    """Return an operator property that holds a list of `ShieldCastTick`."""
    return CollectionProperty(
        name=name, description=description, type=ShieldCastTick, options={"SKIP_SAVE"}
    )
