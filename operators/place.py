"""Add Shields, Place Shield and Raycast."""

from bpy.types import Context

from ..scene.controls import commands
from ..scene.controls.declaring import with_options
from ..scene.controls.layouts import draw_aim, draw_look, draw_switches, draw_targets, form
from ..scene.controls.options import AddShieldsOptions, PlaceShieldOptions, RaycastOptions
from ..scene.controls.settings import settings_of
from ..scene.core.timeline import finish
from ..scene.core.values import Outcome
from .base import Command


@with_options(AddShieldsOptions)
class SHIELD_CAST_OT_add_shields(Command):
    """Give the character a live shield for each hand, or in Pose Mode for each selected bone"""

    bl_idname = "shield_cast.add_shields"
    bl_label = "Add Shields"

    def run(self, context: Context) -> Outcome:
        options = self.chosen(AddShieldsOptions, settings_of(context))
        return finish(commands.add_shields(context, options))

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        layout.row().prop(self, "hands", expand=True)
        layout.row().prop(self, "volume", expand=True)
        draw_look(layout, self)


@with_options(PlaceShieldOptions)
class SHIELD_CAST_OT_place_shield(Command):
    """Place a shield where the line from each selected bone or object leaves its volume"""

    bl_idname = "shield_cast.place_shield"
    bl_label = "Place Shield"

    def run(self, context: Context) -> Outcome:
        return commands.place_shield(context, self.chosen(PlaceShieldOptions, settings_of(context)))

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        draw_aim(layout, self)
        layout.prop(self, "volume")
        layout.prop(self, "caps")
        layout.prop(self, "live")
        draw_look(layout, self)
        layout.prop(self, "tolerance")
        layout.prop(self, "max_iterations")


@with_options(RaycastOptions)
class SHIELD_CAST_OT_raycast(Command):
    """Place a result where the ray from each selected bone or object meets a posed mesh"""

    bl_idname = "shield_cast.raycast"
    bl_label = "Raycast"

    def run(self, context: Context) -> Outcome:
        # A miss still finishes, so that the redo panel is there to change the aim.
        return commands.raycast(context, self.chosen(RaycastOptions, settings_of(context)))

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        draw_aim(layout, self)
        draw_targets(layout, self)
        draw_look(layout, self, can_curve=False)
        layout.prop(self, "on_miss")
        draw_switches(layout, self, "live", "pin", "shields", "smooth", "backfaces", "skip_limb")
