"""Update and Remove, for all that Shield Cast has stored in the scene."""

from ...common.jobs import Job, run_job
from ...common.lookup import Objects, as_objects, format_names, require_local, rpt_
from ...common.metadata import Role, find_local_objects, find_objects, get_role, is_artists
from ...common.values import Outcome
from ...common.visibility import is_barrier
from ...shields.objects import remove_our_objects, warn_about_detached
from ...shields.place import update_results
from ..freshness import is_out_of_date
from ..impacts.found import Impact
from ..impacts.records import stored_impacts
from ..outputs.blocked import blocks
from ..reports import Impacts
from ..settings import HOLDERS
from ..solve import load_fight, solve_job, update_fight_job


def impacts() -> tuple[Impact, ...]:
    """The impacts of the scene's fight as it was last solved, in order of time."""
    hits = [hit for fight in find_objects(Role.FIGHT) for hit in stored_impacts(fight)]
    return tuple(sorted(hits, key=lambda hit: hit.frame))


def update_if_stale_job() -> Job[Impacts | None]:
    """For what hands the fight on, and so must not hand on an old one."""
    return (yield from update_fight_job()) if is_out_of_date() else None


def update_job(results: Objects) -> Job[Outcome]:
    """Solve results again at the current frame. A volley, a guard or a search solves the fight."""
    objects = as_objects(results)
    holders = [obj for obj in objects if get_role(obj) in {*HOLDERS, Role.FIGHT}]
    plain = [obj for obj in objects if obj not in holders]
    fight = load_fight(about=holders[0]) if holders else None
    outcomes = [update_results(plain)] if plain or not objects else []
    if fight:
        solved = yield from solve_job(fight)
        outcomes += [solved.of(holder) for holder in holders]
    return Outcome.joined(outcomes)


def remove(objects: Objects) -> Outcome:
    """Delete results, volumes, volleys, searches or guards, with all that they added."""
    objects = as_objects(objects)
    if find_objects(Role.FIGHT, objects):
        objects = [obj for obj in objects if get_role(obj) != Role.FIGHT] + find_local_objects(
            *HOLDERS
        )
    holders = [obj for obj in dict.fromkeys(objects) if get_role(obj) in HOLDERS]
    for obj in holders:
        require_local(obj)
    summary = rpt_("Removed {}").format(format_names([obj.name for obj in objects]))
    could_be_hit = any(map(is_barrier, objects)) and find_local_objects(Role.FIGHT)
    with warn_about_detached() as warnings:
        remove_our_objects([obj for obj in objects if obj not in holders])
    if holders or could_be_hit:
        fight = load_fight()
        for holder in holders:
            fight.drop(holder)
        warnings += run_job(solve_job(fight)).warnings
    return Outcome((), summary, tuple(warnings))


def release_shots() -> tuple[str, ...]:
    """Those that are still blocked, though the artist has deleted their search's object."""
    is_needed = any(is_artists(block.owner) for block in blocks())
    return run_job(update_fight_job()).warnings if is_needed else ()
