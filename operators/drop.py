"""Drop to Surface."""

from bpy.props import BoolProperty, EnumProperty, FloatProperty, FloatVectorProperty
from bpy.types import Context

from ..scene.drop import drop_to_surface
from ..scene.recipes import Outcome
from .base import Command, refuse


class SHIELD_CAST_OT_drop_to_surface(Command):
    """Move the selected objects onto the meshes below them"""

    bl_idname = "shield_cast.drop_to_surface"
    bl_label = "Drop to Surface"

    direction: FloatVectorProperty(
        name="Direction", description="The way to move", default=(0, 0, -1), subtype="XYZ"
    )
    by: EnumProperty(
        name="Land By",
        description="The part of each object that touches the surface",
        items=(
            ("LOWEST", "Lowest Point", "The lowest point of the object and its children"),
            ("ORIGIN", "Origin", "The origin of the object"),
        ),
    )
    offset: FloatProperty(
        name="Offset", description="Stop this far above the surface", subtype="DISTANCE"
    )
    align: BoolProperty(name="Align to Normal", description="Turn each object's Z to the normal")

    @classmethod
    def poll(cls, context: Context) -> bool:
        if context.mode != "OBJECT":
            return refuse(cls, "Switch to Object Mode first")
        return bool(context.selected_objects) or refuse(cls, "Select the objects to drop")

    def run(self, context: Context) -> Outcome:
        return drop_to_surface(
            context.selected_objects,
            direction=self.direction,
            by=self.by,
            offset=self.offset,
            align=self.align,
        )
