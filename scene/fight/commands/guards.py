"""Guard, and Clear Guard."""

from bpy.types import Object

from ...common.jobs import Job
from ...common.lookup import get_original, require_local, rpt_
from ...common.values import Outcome
from ...shields.characters import find_owning_character
from ..guard.character import GuardedCharacter
from ..guard.settings import GuardSettings, add_guard_object, guard_of
from ..projectiles.gather import shot_objects
from ..reports import Guarded
from ..solve import load_fight, solve_job
from .update import remove


def guard_job(recipe: GuardSettings) -> Job[Guarded]:
    return (yield from guard_all_job([require_plannable(recipe)]))[0]


def require_plannable(recipe: GuardSettings) -> GuardSettings:
    GuardedCharacter(recipe)
    shot_objects(recipe.shots)
    if guard := guard_of(recipe.character):
        require_local(guard)
    return recipe


def guard_all_job(recipes: list[GuardSettings]) -> Job[list[Guarded]]:
    fight = load_fight()
    # An earlier guard keeps its object, and so the keys on its slider.
    guards = [
        guard_of(own.character) or fight.new_holder(add_guard_object(own.character))
        for own in recipes
    ]
    for guard, recipe in zip(guards, recipes, strict=True):
        fight.set_guard(guard, recipe)
    return list(map((yield from solve_job(fight)).of_guard, guards))


def clear_guard(character: Object) -> Outcome:
    """Give the character's shields and arms their own motion back."""
    character = find_owning_character(get_original(character))
    if guard := guard_of(character):
        return remove(guard)
    return Outcome((), rpt_('"{}" has no guard').format(character.name))
