"""The operators that choose how results move: Make Live, Pin to Skin, Bake and Clear Bake."""

import bpy
from bpy.types import Context

from ..errors import ShieldCastError, n_
from ..scene.common.jobs import Job
from ..scene.common.options import Arguments
from ..scene.common.values import Outcome
from ..scene.fight.commands.polish import clear_bake_job
from ..scene.fight.guard.baked_strip import has_baked_guard
from ..scene.shields.bake import Baked, bake_job
from ..scene.shields.settings import is_baked
from ..scene.shields.switching import make_live, pin
from .base import CommandOperator, poll_with
from .guard import find_chosen_blocks
from .options import call_with_options, gather_options
from .selection import find_results_to_change, find_selected_results, require_selected_results


class SHIELD_CAST_OT_make_live(CommandOperator):
    bl_idname = "shield_cast.make_live"
    bl_label = "Make Live"
    bl_description = (
        "Make what is selected follow its source, even in a file opened without the add-on"
    )

    declared_options = gather_options(make_live)
    settings_group = ""
    changes_results = True

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, require_selected_results)

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Make the selected results live."""
        return call_with_options(make_live, values, results=find_results_to_change(values))


class SHIELD_CAST_OT_pin(CommandOperator):
    bl_idname = "shield_cast.pin"
    bl_label = "Pin to Skin"
    bl_description = "Keep what is selected on its spot of the surface as it deforms"

    changes_results = True

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, require_selected_results)

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Pin the selected results."""
        return pin(find_results_to_change(values))


class SHIELD_CAST_OT_bake(CommandOperator):
    bl_idname = "shield_cast.bake"
    bl_label = "Bake"
    bl_description = "Solve what is selected on every frame, and write the motion as keys"

    declared_options = gather_options(bake_job)
    settings_group = "bake"
    changes_results = True

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, require_selected_results)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Bake the selected results."""
        return call_with_options(bake_job, values, results=find_results_to_change(values))

    def store_outcome(self, outcome: Baked) -> None:
        """Show the frames that were baked in the redo panel."""
        self.set_properties(frame_start=outcome.frames[0], frame_end=outcome.frames[-1])


def _has_baked_selection() -> bool:
    return any(is_baked(result) for result in find_selected_results())


def _require_any_bake() -> None:
    if not _has_baked_selection() and not any(map(has_baked_guard, bpy.context.scene.objects)):
        raise ShieldCastError(n_("Select a character, a shield, an empty or a beam that is baked"))


class SHIELD_CAST_OT_clear_bake(CommandOperator):
    bl_idname = "shield_cast.clear_bake"
    bl_label = "Clear Bake"
    bl_description = "Remove the baked keys of what is selected. What was live is live again"

    declared_options = gather_options(find_chosen_blocks)
    changes_results = True

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, _require_any_bake)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Clear the bakes of the selected results, or else the baked blocks of a character."""
        is_of_results = any(map(is_baked, values.get("results", ()))) or _has_baked_selection()
        if is_of_results and not (values["character"] or values["name"]):
            return clear_bake_job(find_results_to_change(values))
        return clear_bake_job(*call_with_options(find_chosen_blocks, values))
