"""Find Impacts."""

from typing import Any

from bpy.types import Context

from ..scene import commands
from ..scene.options import FindImpactsOptions
from ..scene.timeline import Job
from .base import LongCommand, form
from .layouts import draw_look, draw_switches


class SHIELD_CAST_OT_find_impacts(LongCommand, FindImpactsOptions):
    """Find when and where each projectile first meets a shield, a cylinder or a posed mesh"""

    bl_idname = "shield_cast.find_impacts"
    bl_label = "Find Impacts"
    settings_group = "impacts"

    def start(self, context: Context) -> Job[Any]:
        found = yield from commands.find_impacts(context, self.chosen_options(context))
        self.frame_start, self.frame_end = found.frames[0], found.frames[-1]
        return found

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        for name in ("frame_start", "frame_end", "radius", "substeps", "duration"):
            layout.prop(self, name)
        draw_look(layout, self)
        draw_switches(layout, self, "shields", "ride", "markers")
