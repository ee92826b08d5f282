"""Add Cylinder, Place Shield and Raycast."""

from bpy.types import Context

from ..scene import commands
from ..scene.cylinders import add_cylinder, cylinder_of
from ..scene.options import FitOptions, PlaceShieldOptions, RaycastOptions
from ..scene.recipes import Outcome
from ..scene.records import role_of
from ..scene.wording import length_text
from .base import Command, form, refuse
from .layouts import draw_aim, draw_look, draw_switches, draw_targets


class SHIELD_CAST_OT_add_cylinder(Command, FitOptions):
    """Fit an upright cylinder around the active object, or around all meshes of an armature"""

    bl_idname = "shield_cast.add_cylinder"
    bl_label = "Add Cylinder"

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not context.active_object or role_of(context.active_object):
            return refuse(cls, "Make a character or a mesh active first")
        return super().poll(context)

    def run(self, context: Context) -> Outcome:
        options = self.chosen_options(context)
        assert context.active_object
        made = add_cylinder(
            context.active_object,
            margin=options.margin,
            follow=options.follow,
            whole_clip=options.whole_clip,
        )
        fitted = cylinder_of(made)
        size = f"radius {length_text(fitted.radius)}, height {length_text(fitted.height)}"
        return Outcome((made,), f'Added "{made.name}": {size}')


class SHIELD_CAST_OT_place_shield(Command, PlaceShieldOptions):
    """Place a shield where the line from each selected bone or object leaves the cylinder"""

    bl_idname = "shield_cast.place_shield"
    bl_label = "Place Shield"

    def run(self, context: Context) -> Outcome:
        return commands.place_shield(context, self.chosen_options(context))

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        draw_aim(layout, self)
        layout.prop(self, "caps")
        layout.prop(self, "live")
        draw_look(layout, self)
        layout.prop(self, "tolerance")
        layout.prop(self, "max_iterations")


class SHIELD_CAST_OT_raycast(Command, RaycastOptions):
    """Place a result where the ray from each selected bone or object meets a posed mesh"""

    bl_idname = "shield_cast.raycast"
    bl_label = "Raycast"

    def run(self, context: Context) -> Outcome:
        # A miss still finishes, so that the redo panel is there to change the aim.
        return commands.raycast(context, self.chosen_options(context))

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        draw_aim(layout, self)
        draw_targets(layout, self)
        draw_look(layout, self, can_curve=False)
        draw_switches(layout, self, "pin", "smooth", "backfaces", "skip_limb")
