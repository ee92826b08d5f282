"""The operators that break a shield on a chosen frame: Break Here and Cancel Break."""

import bpy
from bpy.types import Object

from ..errors import ShieldCastError, n_
from ..scene.common.jobs import Job
from ..scene.common.options import Arguments, object_name_option, with_options
from ..scene.common.values import Outcome
from ..scene.fight.commands.breaks import break_here_job, cancel_break_job, find_nearest_hit
from ..scene.shields.look.shaping import has_look
from .base import CommandOperator
from .options import gather_options


@with_options
def _find_selected_shields(
    shield: Object | None = object_name_option(
        "Shield", "The shield or force field, in place of the one being hit"
    ),
) -> list[Object]:
    """Return the named shield, or else the selected shields and force fields."""
    if shield:
        return [shield]
    return [obj for obj in bpy.context.selected_objects if has_look(obj)]


class SHIELD_CAST_OT_break_here(CommandOperator):
    bl_idname = "shield_cast.break_here"
    bl_label = "Break Here"
    bl_description = (
        "Break the shield on this frame, or at the hit that it shows. Earlier hits lead up to it"
    )

    declared_options = gather_options(_find_selected_shields)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Break the shield that is being hit: one of those selected, or else any in the scene."""
        scene = bpy.context.scene
        selected = _find_selected_shields(values["shield"])
        candidates = selected or [obj for obj in scene.objects if has_look(obj)]
        hit = find_nearest_hit(candidates, scene.frame_current_final)
        if hit:
            return break_here_job(*hit)
        if not selected:
            raise ShieldCastError(n_("No shield is hit on this frame: select the one to break"))
        return break_here_job(selected[0])


class SHIELD_CAST_OT_cancel_break(CommandOperator):
    bl_idname = "shield_cast.cancel_break"
    bl_label = "Cancel Break"
    bl_description = "Take Break Here back, so that the shield breaks only when its charge runs out"

    declared_options = gather_options(_find_selected_shields)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Cancel the break of the first selected shield."""
        selected = _find_selected_shields(values["shield"])
        if not selected:
            raise ShieldCastError(n_("No shield is selected: select the one that breaks"))
        return cancel_break_job(selected[0])
