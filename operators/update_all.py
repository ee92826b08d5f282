"""The sidebar's one Update button, for the fight and for what is selected."""

from contextlib import suppress

from bpy.types import Context, Object

from ..errors import ShieldCastError, n_
from ..scene.common.jobs import Job
from ..scene.common.metadata import Role, find_local_objects
from ..scene.common.options import Arguments
from ..scene.common.values import Outcome
from ..scene.fight.commands.update import update_job
from ..scene.fight.settings import HOLDERS
from ..scene.fight.solve import update_fight_job
from ..scene.shields.rollback import roll_back_on_failure
from ..scene.shields.settings import read_editable_settings
from ..scene.shields.stranded import has_lost_volume
from .base import CommandOperator, fail_poll
from .selection import find_selected_results
from .watching import is_outdated


def _has_fight() -> bool:
    return bool(find_local_objects(Role.FIGHT, *HOLDERS))


def _can_update(result: Object) -> bool:
    with suppress(ShieldCastError):
        return has_lost_volume(result) or not read_editable_settings(result)[result].is_baked
    return False


class SHIELD_CAST_OT_update_all(CommandOperator):
    bl_idname = "shield_cast.update_all"
    bl_label = "Update"
    bl_description = "Solve the selected shields and the fight again, for the scene as it is now"

    # The command line has `update` and `update-fight`.
    cli_name = None

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not find_selected_results() and not _has_fight() and not is_outdated():
            return fail_poll(cls, n_("Select a shield, an empty or a beam, or add a volley"))
        return super().poll(context)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Update the selected results, and then the fight."""
        results = find_selected_results()
        if results and not _has_fight():
            return (yield from update_job(results))
        # A linked or baked shield that happens to be selected must not hold the fight back.
        results = list(filter(_can_update, results))
        with roll_back_on_failure(results):
            outcomes = [(yield from update_job(results))] if results else []
            return Outcome.joined([*outcomes, (yield from update_fight_job())])
