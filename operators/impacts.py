"""Find Impacts."""

from typing import Any

from bpy.types import Context

from ..scene.controls import commands
from ..scene.controls.declaring import with_options
from ..scene.controls.layouts import draw_look, draw_switches, form
from ..scene.controls.options import FindImpactsOptions
from ..scene.controls.settings import settings_of
from ..scene.reading.timeline import Job
from .base import LongCommand


@with_options(FindImpactsOptions)
class SHIELD_CAST_OT_find_impacts(LongCommand):
    """Find when and where each projectile first meets a shield, a cylinder or a posed mesh"""

    bl_idname = "shield_cast.find_impacts"
    bl_label = "Find Impacts"

    def start(self, context: Context) -> Job[Any]:
        options = self.chosen(FindImpactsOptions, settings_of(context).impacts)
        found = yield from commands.find_impacts(context, options)
        self.show_frames(found.frames)
        return found

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        for name in ("frame_start", "frame_end", "radius", "substeps", "duration"):
            layout.prop(self, name)
        draw_look(layout, self)
        draw_switches(layout, self, "shields", "ride", "markers")
