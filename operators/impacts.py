"""The operators that find, list and clear impacts: where shots meet shields and meshes."""

import bpy
from bpy.types import Collection, Object

from ..errors import ShieldCastError, n_
from ..scene.common.jobs import Job
from ..scene.common.lookup import Objects, format_count, rpt_
from ..scene.common.metadata import Role, get_role, is_artists
from ..scene.common.options import Arguments, Rules, pointer_option, with_options
from ..scene.common.values import Outcome
from ..scene.fight.commands.searches import clear_impacts_job, find_impacts_job
from ..scene.fight.commands.update import impacts
from ..scene.fight.reports import Impacts
from .base import CommandOperator
from .options import call_with_options, gather_options
from .selection import find_chosen_targets


@with_options
def require_chosen_shots(
    projectiles: Collection | None = pointer_option(
        Collection,
        "Shots",
        "A collection of moving objects, emitters and node objects",
        is_artists,
        Rules(or_object=True, implies=("projectile", "")),
    ),
    projectile: Object | None = pointer_option(
        Object,
        "Shot",
        "One moving object, emitter, node object or volley, in place of a collection",
        lambda obj: get_role(obj) in {None, Role.VOLLEY},
        Rules(implies=("projectiles", "")),
    ),
) -> Objects:
    """Return the one shot or else the collection of shots, and refuse if neither is chosen."""
    shots = projectile or projectiles
    if not shots:
        raise ShieldCastError(n_("No shots are chosen: pick an object, an emitter or a collection"))
    return shots


class SHIELD_CAST_OT_find_impacts(CommandOperator):
    bl_idname = "shield_cast.find_impacts"
    bl_label = "Find Impacts"
    bl_description = (
        "Find when and where each shot meets a shield, a volume or a posed mesh, and block it"
    )

    declared_options = gather_options(require_chosen_shots, find_chosen_targets, find_impacts_job)
    hidden_options = ("projectiles", "projectile", "name", "pattern")
    settings_group = "impacts"
    cli_name = "impacts"

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Find the impacts of the chosen shots on the chosen targets."""
        shots = call_with_options(require_chosen_shots, values)
        targets = call_with_options(find_chosen_targets, values)
        return call_with_options(find_impacts_job, values, projectiles=shots, targets=targets)

    def store_outcome(self, outcome: Impacts) -> None:
        """Show the frames that were searched in the redo panel."""
        self.set_properties(frame_start=outcome.frames[0], frame_end=outcome.frames[-1])


class SHIELD_CAST_OT_impacts(CommandOperator):
    bl_idname = "shield_cast.impacts"
    bl_label = "List Impacts"
    bl_description = "Report the impacts of the fight as it was last solved"
    # It only reports, so there is nothing to undo.
    bl_options = set()

    cli_name = "list-impacts"

    @classmethod
    def run(cls, values: Arguments) -> Impacts:
        """Return the impacts that the scene's fight has stored."""
        hits = impacts()
        scene = bpy.context.scene
        summary = rpt_("The fight has {}").format(format_count(len(hits), "impact"))
        frames = range(scene.frame_start, scene.frame_end + 1)
        return Impacts((), summary, frames=frames, impacts=hits, missed=())


class SHIELD_CAST_OT_clear_impacts(CommandOperator):
    bl_idname = "shield_cast.clear_impacts"
    bl_label = "Clear Impacts"
    bl_description = (
        "Put the shots back on their own paths, and remove the flashes, the ripples and the list"
    )

    declared_options = gather_options(clear_impacts_job)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Clear the impacts. The selection plays no part."""
        return call_with_options(clear_impacts_job, values)
