"""Find Impacts and Clear Impacts."""

from typing import Any

from bpy.props import StringProperty
from bpy.types import Context

from ..scene.actions.impacts import clear_impacts
from ..scene.controls import commands
from ..scene.controls.declaring import with_options
from ..scene.controls.layouts import draw_look, draw_response, draw_switches, form
from ..scene.controls.settings import settings_of
from ..scene.controls.shot_options import FindImpactsOptions
from ..scene.model.outcomes import Outcome
from ..scene.reading.timeline import Job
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
