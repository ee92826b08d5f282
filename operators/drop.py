"""Drop to Surface."""

from bpy.types import Context

from ..errors import n_
from ..scene.controls.declaring import with_options
from ..scene.controls.options import DropOptions
from ..scene.core.values import Outcome
from ..scene.raycast.drop import drop_to_surface
from .base import Command, refuse


@with_options(DropOptions, remembered=True)
class SHIELD_CAST_OT_drop_to_surface(Command):
    """Move the selected objects onto the meshes below them"""

    bl_idname = "shield_cast.drop_to_surface"
    bl_label = "Drop to Surface"

    @classmethod
    def poll(cls, context: Context) -> bool:
        if context.mode != "OBJECT":
            return refuse(cls, n_("Switch to Object Mode first"))
        return bool(context.selected_objects) or refuse(cls, n_("Select the objects to drop"))

    def run(self, context: Context) -> Outcome:
        options = self.chosen(DropOptions, None)
        return drop_to_surface(
            context.selected_objects,
            direction=options.direction,
            by=options.by,
            offset=options.offset,
            align=options.align,
        )
