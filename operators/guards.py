"""Guard and Clear Guard."""

from typing import Any

from bpy.types import Context

from ..scene.controls import commands
from ..scene.controls.declaring import with_options
from ..scene.controls.layouts import draw_guard, form
from ..scene.controls.options import CharacterName, GuardCommandOptions
from ..scene.controls.selection import character_in_hand
from ..scene.controls.settings import settings_of
from ..scene.core.options import stored_options
from ..scene.core.timeline import Job
from ..scene.core.values import Outcome
from ..scene.guard.commands import clear_guard
from ..scene.guard.recipe import GuardOptions, guard_of
from ..scene.shields.recipes import character_behind
from .base import Command, LongCommand


@with_options(GuardCommandOptions)
class SHIELD_CAST_OT_guard(LongCommand):
    """Move the shields to meet the shots that would reach the body"""

    bl_idname = "shield_cast.guard"
    bl_label = "Guard"

    def start(self, context: Context) -> Job[Any]:
        # Once there is a guard, the panel shows its settings.
        character = character_in_hand(context, self.chosen(CharacterName, None))
        if guard := guard_of(character_behind(character)):
            self.show(stored_options(guard, GuardOptions) | self.given())
        options = self.chosen(GuardCommandOptions, settings_of(context).guard)
        return (yield from commands.guard(context, options))

    def draw(self, context: Context) -> None:
        draw_guard(form(self.layout), self)


@with_options(CharacterName)
class SHIELD_CAST_OT_clear_guard(Command):
    """Give the character's shields and arms their own motion back"""

    bl_idname = "shield_cast.clear_guard"
    bl_label = "Clear Guard"

    def run(self, context: Context) -> Outcome:
        return clear_guard(character_in_hand(context, self.chosen(CharacterName, None)))
