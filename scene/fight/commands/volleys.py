"""The commands that add a volley, generate its shots again, and list them."""

from dataclasses import replace

from bpy.types import Object

from ...common.jobs import Job
from ...common.lookup import get_original
from ...common.options import optional, with_options
from ..reports import Volley
from ..settings import Fight, require_fireable
from ..solve import load_fight, solve_job
from ..volley.listing import ListedShot, describe_shots
from ..volley.settings import VolleySettings
from ..volley.stored import ListedVolley, add_volley_object, read_volley, read_volley_settings


def add_volley_job(settings: VolleySettings) -> Job[Volley]:
    """Add a volley, and solve the fight, which generates its shots."""
    fight = load_fight()
    require_fireable(settings)
    volley = fight.adopt(add_volley_object(settings))
    fight.volleys[volley] = ListedVolley(settings)
    fight.add_shooter_guards(settings.guns)
    if settings.guard:
        fight.guard_requests[volley] = True
    solved = yield from solve_job(fight)
    return solved.report_volley(volley)


@with_options
def deal_again_job(
    volley: Object, seed: int | None = optional(0, "Seed", "If left out, the next one", min=0)
) -> Job[Volley]:
    """Generate a volley's list again. Shots that were edited or placed by hand stay."""
    fight, volley = load_fight_with_volley(volley)
    listed = fight.volleys[volley]
    if seed is None:
        seed = listed.settings.seed + 1
    settings = replace(listed.settings, seed=seed)
    # With no generation key, even the same seed gives a new list.
    fight.volleys[volley] = ListedVolley(settings, listed.shots)
    solved = yield from solve_job(fight)
    return solved.report_volley(volley)


def load_fight_with_volley(volley: Object) -> tuple[Fight, Object]:
    """Return the scene's fight, and the original of the volley that a caller passed."""
    volley = get_original(volley)
    # This refuses what is not a volley.
    read_volley_settings(volley)
    return load_fight(about=volley), volley


def shots_of(volley: Object) -> tuple[ListedShot, ...]:
    """Return a volley's shots, in order of time."""
    volley = get_original(volley)
    return describe_shots(volley, read_volley(volley).shots)
