"""Add Demo Scene."""

from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Context

from ..demo import build_demo
from ..errors import n_
from ..scene.core.values import Outcome
from .base import Command, refuse


class SHIELD_CAST_OT_demo(Command):
    """Add a scene with an animated character, a live shield and a volley"""

    bl_idname = "shield_cast.demo"
    bl_label = "Add Demo Scene"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return context.mode in {"OBJECT", "POSE"} or refuse(cls, n_("Switch to Object Mode first"))

    def run(self, context: Context) -> Outcome:
        scene = build_demo()
        return Outcome((), rpt_('Added the scene "{}": press Space to play it').format(scene.name))
