"""Add Cylinder, Place Shield and Raycast."""

from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Context

from ..errors import n_
from ..scene.actions.fitting import add_cylinder
from ..scene.blender.wording import length_text
from ..scene.controls import commands
from ..scene.controls.declaring import with_options
from ..scene.controls.layouts import draw_aim, draw_look, draw_switches, draw_targets, form
from ..scene.controls.options import FitOptions, PlaceShieldOptions, RaycastOptions
from ..scene.controls.settings import settings_of
from ..scene.model.outcomes import Outcome
from ..scene.model.stamps import role_of
from ..scene.targets.cylinder import cylinder_of
from .base import Command, refuse


@with_options(FitOptions)
class SHIELD_CAST_OT_add_cylinder(Command):
    """Fit an upright cylinder around the active object, or around all meshes of an armature"""

    bl_idname = "shield_cast.add_cylinder"
    bl_label = "Add Cylinder"

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not context.active_object or role_of(context.active_object):
            return refuse(cls, n_("Make a character or a mesh active first"))
        return super().poll(context)

    def run(self, context: Context) -> Outcome:
        options = self.chosen(FitOptions, settings_of(context))
        assert context.active_object
        made = add_cylinder(
            context.active_object,
            margin=options.margin,
            follow=options.follow,
            whole_clip=options.whole_clip,
        )
        fitted = cylinder_of(made)
        radius, height = length_text(fitted.radius), length_text(fitted.height)
        return Outcome(
            (made,), rpt_('Added "{}": radius {}, height {}').format(made.name, radius, height)
        )


@with_options(PlaceShieldOptions)
class SHIELD_CAST_OT_place_shield(Command):
    """Place a shield where the line from each selected bone or object leaves the cylinder"""

    bl_idname = "shield_cast.place_shield"
    bl_label = "Place Shield"

    def run(self, context: Context) -> Outcome:
        return commands.place_shield(context, self.chosen(PlaceShieldOptions, settings_of(context)))

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        draw_aim(layout, self)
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
        draw_switches(layout, self, "pin", "smooth", "backfaces", "skip_limb")
