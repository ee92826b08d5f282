"""The commands Guard and Clear Guard."""

from bpy.types import Object

from ...common.jobs import Job
from ...common.lookup import get_original, require_local, rpt_
from ...common.rendered import go_by_render
from ...common.values import Outcome
from ...shields.characters import find_owning_character
from ..guard.baked_strip import has_baked_guard
from ..guard.character import GuardedCharacter
from ..guard.settings import GuardSettings, add_guard_object, find_guard
from ..projectiles.gather import gather_shot_objects
from ..reports import Guarded
from ..solve import load_fight, solve_job
from .update import remove_job


def guard_job(settings: GuardSettings) -> Job[Guarded]:
    """Give one character a guard, or replace the one that it has, and solve the fight."""
    outcomes = yield from guard_all_job([require_plannable(settings)])
    return outcomes[0]


@go_by_render()
def require_plannable(settings: GuardSettings) -> GuardSettings:
    """Return the settings, or refuse them if their guard could not be planned or stored."""
    # These refuse a character that has nothing to block with, and shots that have no pose.
    GuardedCharacter(settings)
    gather_shot_objects(settings.shots)
    guard = find_guard(settings.character)
    if guard:
        require_local(guard)
    return settings


def guard_all_job(all_settings: list[GuardSettings]) -> Job[list[Guarded]]:
    """Guard several characters in one solve, and return a report for each."""
    fight = load_fight()
    guards = []
    for settings in all_settings:
        # An earlier guard keeps its object, and so the keys on its slider.
        guard = find_guard(settings.character) or fight.adopt(add_guard_object(settings.character))
        guards.append(guard)
    for guard, settings in zip(guards, all_settings, strict=True):
        fight.set_guard(guard, settings)
    solved = yield from solve_job(fight)
    return [solved.report_guard(guard) for guard in guards]


def clear_guard_job(character: Object) -> Job[Outcome]:
    """Give the character's shields and arms their own motion back."""
    character = find_owning_character(get_original(character))
    guard = find_guard(character)
    if not guard:
        return Outcome((), rpt_('"{}" has no guard').format(character.name))
    outcome = yield from remove_job(guard)
    if not has_baked_guard(character):
        return outcome
    return outcome.with_remark(rpt_("Its baked keys stay, until Clear Bake removes them"))
