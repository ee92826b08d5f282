"""The operators that keep what Shield Cast made in step with the scene, or remove it."""

from dataclasses import dataclass

import bpy
from bpy.types import Object

from ..errors import ShieldCastError, n_
from ..scene.common.jobs import Job
from ..scene.common.lookup import rpt_
from ..scene.common.metadata import Role, get_role, is_artists, is_strapped
from ..scene.common.options import Arguments, object_name_option, with_options
from ..scene.common.values import Outcome
from ..scene.fight.commands.update import remove_job, update_job
from ..scene.fight.freshness import is_out_of_date
from ..scene.fight.settings import HOLDERS
from ..scene.fight.solve import update_fight_job
from .base import CommandOperator
from .options import gather_options


class SHIELD_CAST_OT_update_fight(CommandOperator):
    bl_idname = "shield_cast.update_fight"
    bl_label = "Update Fight"
    bl_description = "Solve the fight again, for the scene as it is now"

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Solve the scene's fight."""
        return update_fight_job()


@dataclass(frozen=True, kw_only=True)
class FightCheck(Outcome):
    """Holds the answer of Check Fight, for the command line's report and exit status."""

    out_of_date: bool


class SHIELD_CAST_OT_is_out_of_date(CommandOperator):
    bl_idname = "shield_cast.is_out_of_date"
    bl_label = "Check Fight"
    bl_description = "Play the fight, and report whether anything has changed since it was solved"
    # It only reports, so there is nothing to undo.
    bl_options = set()

    @classmethod
    def run(cls, values: Arguments) -> FightCheck:
        """Check the scene's fight."""
        if is_out_of_date():
            return FightCheck((), rpt_("The fight is out of date: update it"), out_of_date=True)
        return FightCheck((), rpt_("Nothing is out of date"), out_of_date=False)


@with_options
def _require_shield_cast_objects(
    name: Object | None = object_name_option("Name", "What to act on, in place of the selection"),
) -> list[Object]:
    """Return the named object, or else the selected objects that Shield Cast made or strapped."""
    if name:
        if is_artists(name) and not is_strapped(name):
            raise ShieldCastError(
                n_('"{}" was not made by Shield Cast: name a shield or a volley'), name.name
            )
        return [name]
    objects = [obj for obj in bpy.context.selected_objects if get_role(obj) or is_strapped(obj)]
    if not objects:
        raise ShieldCastError(n_("Select a shield, a volume, a volley or a guard first"))
    return objects


class SHIELD_CAST_OT_update(CommandOperator):
    bl_idname = "shield_cast.update"
    bl_label = "Update"
    bl_description = "Work it out again, for the scene as it is now"

    declared_options = gather_options(_require_shield_cast_objects)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Update the selected results and parts of the fight. Volumes have Fit Again."""
        objects = _require_shield_cast_objects(values["name"])
        updatable_roles = {Role.RESULT, Role.FIGHT, *HOLDERS}
        return update_job([obj for obj in objects if get_role(obj) in updatable_roles])


class SHIELD_CAST_OT_remove(CommandOperator):
    bl_idname = "shield_cast.remove"
    bl_label = "Remove"
    bl_description = "Remove it, with all that it added to the scene"

    declared_options = gather_options(_require_shield_cast_objects)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Remove the selected objects that Shield Cast made."""
        return remove_job(_require_shield_cast_objects(values["name"]))
