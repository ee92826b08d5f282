"""Operators on the selected results."""

from typing import Any

import bpy
from bpy.types import Context, Object

from ..scene import commands, following
from ..scene.keys import is_baked
from ..scene.options import BakeOptions, FrameOptions
from ..scene.placing import update
from ..scene.recipes import Outcome
from ..scene.records import role_of
from ..scene.results import remove
from ..scene.timeline import Job
from ..scene.wording import counted
from .base import LongCommand, ResultCommand, refuse


class SHIELD_CAST_OT_update(ResultCommand):
    """Solve the selected results again, at the current frame and pose"""

    bl_idname = "shield_cast.update"
    bl_label = "Update"

    def run(self, context: Context) -> Outcome:
        return commands.noted(context, update(self.results(context)))


class SHIELD_CAST_OT_make_live(ResultCommand):
    """Make the selected shields follow their sources, even in a file opened without the add-on"""

    bl_idname = "shield_cast.make_live"
    bl_label = "Make Live"

    def run(self, context: Context) -> Outcome:
        return following.make_live(self.results(context))


class SHIELD_CAST_OT_pin(ResultCommand):
    """Keep the selected results on their spot of the surface as it deforms"""

    bl_idname = "shield_cast.pin"
    bl_label = "Pin to Skin"

    def run(self, context: Context) -> Outcome:
        return following.pin(self.results(context))


class SHIELD_CAST_OT_bake(LongCommand, ResultCommand, FrameOptions, BakeOptions):
    """Solve the selected results on every frame, and write the motion as keys"""

    bl_idname = "shield_cast.bake"
    bl_label = "Bake"
    settings_group = "bake"

    def start(self, context: Context) -> Job[Any]:
        baked = yield from commands.bake(self.results(context), self.chosen_options(context))
        self.frame_start, self.frame_end = baked.frames[0], baked.frames[-1]
        return commands.noted(bpy.context, baked)


class SHIELD_CAST_OT_clear_bake(ResultCommand):
    """Remove the baked keys of the selected results. Those that were live are live again"""

    bl_idname = "shield_cast.clear_bake"
    bl_label = "Clear Bake"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return any(map(is_baked, cls.results(context))) or refuse(cls, "Select a baked result")

    def run(self, context: Context) -> Outcome:
        return following.clear_bake(self.results(context))


class SHIELD_CAST_OT_remove(ResultCommand):
    """Delete the selected shields, impacts and cylinders, with their helpers and keys"""

    bl_idname = "shield_cast.remove"
    bl_label = "Remove"

    @staticmethod
    def results(context: Context) -> list[Object]:
        return [obj for obj in context.selected_objects if role_of(obj)]

    def run(self, context: Context) -> Outcome:
        remove(objects := self.results(context))
        return Outcome((), f"Removed {counted(len(objects), 'object')}")
