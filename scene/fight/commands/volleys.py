"""Add Volley, and dealing it again."""

from dataclasses import replace

from bpy.types import Object

from ...common.jobs import Job
from ...common.lookup import get_original
from ...common.options import optional, with_options
from ..reports import Volley
from ..settings import Fight, require_fireable
from ..solve import load_fight, solve_job
from ..volley.listing import ListedShot, listing
from ..volley.settings import VolleySettings
from ..volley.stored import ListedVolley, add_volley_object, read_volley, read_volley_settings


def add_volley_job(recipe: VolleySettings) -> Job[Volley]:
    fight = load_fight()
    require_fireable(recipe)
    volley = fight.new_holder(add_volley_object(recipe))
    fight.volleys[volley] = ListedVolley(recipe)
    if recipe.guard:
        fight.guard_requests[volley] = True
    return (yield from solve_job(fight)).of_volley(volley)


@with_options
def deal_again_job(
    volley: Object, seed: int | None = optional(0, "Seed", "If left out, the next one", min=0)
) -> Job[Volley]:
    """Deal a volley's list again. Shots that were edited or placed by hand stay."""
    fight, volley = fight_of(volley)
    own = fight.volleys[volley]
    recipe = replace(own.recipe, seed=own.recipe.seed + 1 if seed is None else seed)
    fight.volleys[volley] = replace(own, recipe=recipe, dealt="")
    return (yield from solve_job(fight)).of_volley(volley)


def fight_of(volley: Object) -> tuple[Fight, Object]:
    """With the caller's volley, checked."""
    read_volley_settings(volley := get_original(volley))
    return load_fight(about=volley), volley


def shots_of(volley: Object) -> tuple[ListedShot, ...]:
    """A volley's shots, in order of time."""
    return listing(volley := get_original(volley), read_volley(volley).shots)
