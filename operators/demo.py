"""Add Demo Scene."""

from bpy.types import Context

from ..demo import build_demo
from ..scene.recipes import Outcome
from .base import Command, refuse


class SHIELD_CAST_OT_demo(Command):
    """Add a scene with an animated character, a live shield and a volley of projectiles"""

    bl_idname = "shield_cast.demo"
    bl_label = "Add Demo Scene"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return context.mode in {"OBJECT", "POSE"} or refuse(cls, "Switch to Object Mode first")

    def run(self, context: Context) -> Outcome:
        scene = build_demo()
        return Outcome((), f'Added the scene "{scene.name}": press Space to play it')
