"""Update and Remove, for what is stored as a recipe."""

from dataclasses import dataclass
from typing import Any

from bpy.types import Context

from ..scene.controls.declaring import with_options
from ..scene.core.options import option
from ..scene.core.stamps import Role
from ..scene.core.timeline import Job
from ..scene.core.values import Outcome
from ..scene.fight.stored import VERBS, stored_named
from ..scene.shields.objects import noting_let_go
from .base import Command, LongCommand


@dataclass(frozen=True)
class _Named:
    role: str = option(Role.LOG.value, "Role", "LOG for a search, or VOLLEY or GUARD")
    name: str = option("", "Name", "Which one")


@with_options(_Named)
class SHIELD_CAST_OT_update_stored(LongCommand):
    """Work it out again, for the scene as it is now"""

    bl_idname = "shield_cast.update_stored"
    bl_label = "Update"
    bl_options = {"UNDO", "INTERNAL"}

    def start(self, context: Context) -> Job[Any]:
        named = self.chosen(_Named, None)
        block = stored_named(named.role, named.name)
        return (yield from VERBS[named.role].updating(block))


@with_options(_Named)
class SHIELD_CAST_OT_remove_stored(Command):
    """Remove it, with all that it added to the scene"""

    bl_idname = "shield_cast.remove_stored"
    bl_label = "Remove"
    bl_options = {"UNDO", "INTERNAL"}

    def run(self, context: Context) -> Outcome:
        named = self.chosen(_Named, None)
        block = stored_named(named.role, named.name)
        with noting_let_go() as warnings:
            outcome = VERBS[named.role].remove(block)
        return outcome.warned(*(text for text in warnings if text not in outcome.warnings))
