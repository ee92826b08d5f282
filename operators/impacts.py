"""Find Impacts, Clear Impacts and Break Here."""

from dataclasses import dataclass
from typing import Any

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Object

from ..errors import ShieldCastError, n_
from ..scene.blender.lookup import by_name
from ..scene.controls import commands
from ..scene.controls.declaring import with_options
from ..scene.controls.layouts import draw_look, draw_response, draw_switches, draw_wear, form
from ..scene.controls.options import FindImpactsOptions
from ..scene.controls.settings import settings_of
from ..scene.core.options import option
from ..scene.core.timeline import Job
from ..scene.core.values import Outcome
from ..scene.impacts.commands import clear_impacts
from ..scene.look.shaping import has_look
from ..scene.wear.commands import break_here, cancel_break, nearest_hit
from .base import Command, LongCommand


@with_options(FindImpactsOptions)
class SHIELD_CAST_OT_find_impacts(LongCommand):
    """Find when and where each shot meets a shield, a volume or a posed mesh, and block it"""

    bl_idname = "shield_cast.find_impacts"
    bl_label = "Find Impacts"

    def start(self, context: Context) -> Job[Any]:
        options = self.chosen(FindImpactsOptions, settings_of(context).impacts)
        found = yield from commands.find_impacts(context, options)
        self.show_frames(found.frames)
        return found

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        draw_response(layout, self)
        layout.prop(self, "body_response")
        layout.prop(self, "scenery_response")
        for name in ("frame_start", "frame_end", "radius", "substeps", "duration", "sparks"):
            layout.prop(self, name)
        draw_wear(layout, self)
        draw_look(layout, self, is_flare=True)
        draw_switches(layout, self, "own_size", "shields", "ride", "markers", "lights")


class SHIELD_CAST_OT_clear_impacts(Command):
    """Put the shots back on their own paths, and remove the flares, the ripples and the list"""

    bl_idname = "shield_cast.clear_impacts"
    bl_label = "Clear Impacts"

    name: StringProperty(
        name="Name", description="The search to clear; if left out, all", options={"SKIP_SAVE"}
    )

    def run(self, context: Context) -> Outcome:
        return clear_impacts(self.given().get("name"))


@dataclass(frozen=True)
class _ShieldName:
    shield: str = option("", "Shield", "The shield or force field, in place of the one being hit")


@with_options(_ShieldName)
class SHIELD_CAST_OT_break_here(Command):
    """Break the shield on this frame, or at the hit that it shows. Earlier hits lead up to it"""

    bl_idname = "shield_cast.break_here"
    bl_label = "Break Here"

    def run(self, context: Context) -> Outcome:
        frame = context.scene.frame_current_final
        name = self.chosen(_ShieldName, None).shield
        shields = _shields_meant(context, name)
        if hit := nearest_hit(shields or filter(has_look, context.scene.objects), frame):
            return break_here(*hit)
        if not shields:
            raise ShieldCastError(n_("No shield is hit on this frame: select the one to break"))
        return break_here(shields[0], frame)


@with_options(_ShieldName)
class SHIELD_CAST_OT_cancel_break(Command):
    """Take Break Here back, so that the shield breaks only when its charge runs out"""

    bl_idname = "shield_cast.cancel_break"
    bl_label = "Cancel Break"

    def run(self, context: Context) -> Outcome:
        if not (shields := _shields_meant(context, self.chosen(_ShieldName, None).shield)):
            raise ShieldCastError(n_("No shield is selected: select the one that breaks"))
        return cancel_break(shields[0])


def _shields_meant(context: Context, name: str) -> list[Object]:
    if name:
        return [by_name(bpy.data.objects, name, n_("object"))]
    return list(filter(has_look, context.selected_objects))
