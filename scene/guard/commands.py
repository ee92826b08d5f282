"""Guard, and Clear Guard."""

from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ..blender.lookup import original_of, require_local
from ..core.timeline import Job
from ..core.values import Outcome
from ..fight.reports import Guarded
from ..fight.solve import solving, stored_fight
from ..fight.stored import remove
from ..shields.recipes import character_behind
from ..shots.gather import shot_objects
from .plan import needs_of
from .recipe import GuardRecipe, add_guard_object, guard_of


def guarding(recipe: GuardRecipe) -> Job[Guarded]:
    needs_of(recipe)
    shot_objects(recipe.shots)
    fight = stored_fight()
    # An earlier guard keeps its object, and so the keys on its slider.
    if guard := guard_of(recipe.character):
        require_local(guard)
    guard = guard or fight.new_holder(add_guard_object())
    fight.set_guard(guard, recipe)
    return (yield from solving(fight)).of_guard(guard)


def clear_guard(character: Object) -> Outcome:
    """Give the character's shields and arms their own motion back."""
    character = character_behind(original_of(character))
    if guard := guard_of(character):
        return remove(guard)
    return Outcome((), rpt_('"{}" has no guard').format(character.name))
