"""Guard, and Clear Guard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import ShieldCastError
from ...solvers.checks import Array
from ..blender.animation import UnkeyedValues
from ..blender.lookup import as_objects, counted, listed, original_of, require_local, translated
from ..core.changes import checksum_of
from ..core.helpers import hold_helpers
from ..core.options import values_of
from ..core.stamps import restamp
from ..core.timeline import Job, finish
from ..core.values import Outcome
from ..core.visibility import barriers, scenery
from ..fight.outputs import outputs_suspended
from ..impacts.commands import Impacts, finding_impacts
from ..impacts.records import searches_of
from ..shields.objects import remove_made
from ..shields.recipes import character_behind
from .layers import add_slide_layer, add_turn_layer, layers_suspended, take_layers_off
from .plan import ShieldMoves, Unblocked, planning_guard
from .recipe import GuardOptions, GuardRecipe, guard_of, guard_recipe, guarded_shots, store_guard


@dataclass(frozen=True, kw_only=True)
class Guarded(Outcome):
    """Its `results` hold the guard's own object, which has the slider."""

    unblocked: tuple[Unblocked, ...]
    """The shots that still reach the body, each with its `frame` and the `reason`."""
    searches: dict[str, Impacts]
    """What the stored searches of these shots now find, by their names."""
    blind_spots: tuple[str, ...]
    """The warnings which say that the motion could not be seen."""


def guarding(recipe: GuardRecipe) -> Job[Guarded]:
    earlier = list(filter(None, [guard_of(recipe.character)]))
    for guard in earlier:
        require_local(guard)
    # Nothing is written until the plan is whole, so cancelling has nothing to undo.
    with outputs_suspended(), layers_suspended(earlier):
        plan = yield from planning_guard(recipe)
    shots = [obj for guard in earlier for obj in as_objects(guarded_shots(guard))]
    unkeyed = UnkeyedValues()
    guard = store_guard(recipe)
    take_layers_off(guard)
    hold_helpers(
        guard, [helper for moves in plan.all_moves for helper in _lay(guard, moves, plan.frames)]
    )
    unkeyed.restore()
    bpy.context.view_layer.update()
    restamp(guard, checksum=guard_checksum(guard))
    searches, warnings = _search_again([*shots, *as_objects(recipe.shots)])
    summary = rpt_("Guarded against {:,} of {} at the body").format(
        plan.threats - len(plan.unblocked), counted(plan.threats, "shot")
    )
    warnings = (*_unblocked(plan.unblocked), *plan.warnings, *plan.blind_spots, *warnings)
    return Guarded(
        (guard,),
        summary,
        warnings,
        unblocked=plan.unblocked,
        searches=searches,
        blind_spots=plan.blind_spots,
    )


def updating_guard(guard: Object) -> Job[Guarded]:
    return guarding(guard_recipe(guard))


def clear_guard(character: Object) -> Outcome:
    """Give the character's shields and arms their own motion back."""
    character = character_behind(original_of(character))
    if guard := guard_of(character):
        return remove_guard(guard)
    return Outcome((), rpt_('"{}" has no guard').format(character.name))


def remove_guard(guard: Object) -> Outcome:
    require_local(guard)
    name = guard.name
    shots = as_objects(guarded_shots(guard))
    unkeyed = UnkeyedValues()
    take_layers_off(guard)
    remove_made([guard])
    unkeyed.restore()
    bpy.context.view_layer.update()
    _, warnings = _search_again(shots)
    return Outcome((), rpt_("Removed {}").format(listed([name])), warnings)


def guard_checksum(guard: Object) -> str:
    recipe = guard_recipe(guard)
    everything = [recipe.character, *as_objects(recipe.shots), *scenery(), *barriers()]
    return checksum_of(everything, values_of(recipe, GuardOptions))


def _lay(guard: Object, moves: ShieldMoves, frames: Array) -> list[Object]:
    if not moves.slid.away.any():
        return []
    helpers = [add_slide_layer(guard, moves.shield, frames, moves.course, moves.slid)]
    for place, bone in enumerate(moves.arm.bones if moves.arm else ()):
        turns = moves.arm_turns[:, place]
        helpers.append(add_turn_layer(guard, bone, frames, turns, moves.slid.engaged > 0))
    return helpers


def _search_again(shots: list[Object]) -> tuple[dict[str, Impacts], tuple[str, ...]]:
    """The shields have moved, so the shots must stop in other places."""
    searches = {}
    warnings = []
    for search in searches_of(shots):
        try:
            searches[search.name] = finish(finding_impacts(search))
        except ShieldCastError as error:
            warnings.append(rpt_("The impacts were not found again. {}").format(translated(error)))
    return searches, tuple(warnings)


def _unblocked(shots: Sequence[Unblocked]) -> Iterator[str]:
    for reason in dict.fromkeys(shot.reason for shot in shots):
        own = [shot for shot in shots if shot.reason == reason]
        frames = ", ".join(str(round(shot.frame)) for shot in own[:5])
        yield rpt_("Not blocked: {}, on frame {}, as {}").format(
            listed([shot.name for shot in own]), frames, reason
        )
