"""The operator that adds the demo scene."""

from bpy.types import Context

from ..demo import build_demo
from ..errors import n_
from ..scene.common.lookup import rpt_
from ..scene.common.options import Arguments
from ..scene.common.values import Outcome
from .base import CommandOperator, fail_poll


class SHIELD_CAST_OT_demo(CommandOperator):
    bl_idname = "shield_cast.demo"
    bl_label = "Add Demo Scene"
    bl_description = "Add a scene with an animated character, a live shield and a volley"

    # The command line has a `demo` of its own, which writes files.
    cli_name = None

    @classmethod
    def poll(cls, context: Context) -> bool:
        if context.mode in {"OBJECT", "POSE"}:
            return True
        return fail_poll(cls, n_("Switch to Object Mode first"))

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Build the demo in a new scene, and switch to it."""
        scene = build_demo()
        return Outcome((), rpt_('Added the scene "{}": press Space to play it').format(scene.name))
