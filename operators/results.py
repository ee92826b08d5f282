"""Operators on the selected results."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.app.translations import pgettext_tip as tip_
from bpy.types import Context, Object

from ..errors import n_
from ..scene.blender.lookup import counted
from ..scene.controls import commands
from ..scene.controls.declaring import with_options
from ..scene.controls.options import BakeOptions, EditOptions, MissOptions
from ..scene.controls.selection import scene_object
from ..scene.controls.settings import settings_of
from ..scene.core.stamps import role_of
from ..scene.core.timeline import Job
from ..scene.core.values import Outcome
from ..scene.fight.stored import remove, update
from ..scene.shields import switching
from ..scene.shields.edit import edit
from ..scene.shields.objects import noting_let_go
from ..scene.shields.recipes import is_baked
from .base import LongCommand, ResultCommand, refuse


class SHIELD_CAST_OT_update(ResultCommand):
    """Solve the selected results again, at the current frame and pose"""

    bl_idname = "shield_cast.update"
    bl_label = "Update"

    def run(self, context: Context) -> Outcome:
        return commands.noted(context, update(self.results(context)))


@with_options(EditOptions)
class SHIELD_CAST_OT_edit(ResultCommand):
    """Change this for all the selected results"""

    bl_idname = "shield_cast.edit"
    bl_label = "Edit Results"
    # A redo panel would show defaults for all that was left as it is.
    bl_options = {"UNDO"}

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        is_toggle = properties.is_property_set("curved")
        return tip_("Bend the selected shields to the surface of their volume") if is_toggle else ""

    def run(self, context: Context) -> Outcome:
        given = self.given()
        if named := scene_object(context, given.pop("cylinder", "")):
            given["volume"] = named
        return edit(self.results(context), **given)


@with_options(MissOptions)
class SHIELD_CAST_OT_make_live(ResultCommand):
    """Make the selected results follow their sources, even in a file opened without the add-on"""

    bl_idname = "shield_cast.make_live"
    bl_label = "Make Live"

    def run(self, context: Context) -> Outcome:
        options = self.chosen(MissOptions, settings_of(context))
        return switching.make_live(self.results(context), on_miss=options.on_miss)


class SHIELD_CAST_OT_pin(ResultCommand):
    """Keep the selected results on their spot of the surface as it deforms"""

    bl_idname = "shield_cast.pin"
    bl_label = "Pin to Skin"

    def run(self, context: Context) -> Outcome:
        return switching.pin(self.results(context))


@with_options(BakeOptions)
class SHIELD_CAST_OT_bake(LongCommand, ResultCommand):
    """Solve the selected results on every frame, and write the motion as keys"""

    bl_idname = "shield_cast.bake"
    bl_label = "Bake"

    def start(self, context: Context) -> Job[Any]:
        options = self.chosen(BakeOptions, settings_of(context).bake)
        baked = yield from commands.bake(self.results(context), options)
        self.show_frames(baked.frames)
        return commands.noted(bpy.context, baked)


class SHIELD_CAST_OT_clear_bake(ResultCommand):
    """Remove the baked keys of the selected results. Those that were live are live again"""

    bl_idname = "shield_cast.clear_bake"
    bl_label = "Clear Bake"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return any(map(is_baked, cls.results(context))) or refuse(cls, n_("Select a baked result"))

    def run(self, context: Context) -> Outcome:
        return switching.clear_bake(self.results(context))


class SHIELD_CAST_OT_remove(ResultCommand):
    """Delete the selected shields, flares and volumes, with their helpers and keys"""

    bl_idname = "shield_cast.remove"
    bl_label = "Remove"

    @staticmethod
    def results(context: Context) -> list[Object]:
        return [obj for obj in context.selected_objects if role_of(obj)]

    def run(self, context: Context) -> Outcome:
        objects = self.results(context)
        with noting_let_go() as warnings:
            remove(objects)
        return Outcome(
            (), rpt_("Removed {}").format(counted(len(objects), "object")), tuple(warnings)
        )
