"""The commands Update and Remove, for all that Shield Cast has stored in the scene."""

from ...common.jobs import Job, run_job
from ...common.lookup import (
    Objects,
    as_objects,
    deduplicate,
    format_names,
    require_local,
    rpt_,
    warn_about,
)
from ...common.metadata import Role, find_local_objects, find_objects, get_role, is_strapped
from ...common.values import Outcome
from ...common.visibility import is_barrier
from ...shields.objects import remove_our_objects, warn_about_detached
from ...shields.place import update_results
from ...shields.stranded import stop_stranded_results
from ...shields.strap import unstrap
from ..freshness import is_out_of_date
from ..impacts.found import Impact
from ..impacts.records import read_impacts
from ..reports import Impacts
from ..settings import HOLDERS
from ..solve import load_fight, solve_job, update_fight_job


def impacts() -> tuple[Impact, ...]:
    """Return the impacts of the scene's fight as it was last solved, in order of time."""
    hits = []
    for holder in find_objects(Role.FIGHT):
        hits += read_impacts(holder)
    return tuple(sorted(hits, key=lambda hit: hit.frame))


def update_if_stale_job() -> Job[Impacts | None]:
    """Solve the fight if it is out of date, so that an export does not hand on an old one."""
    if not is_out_of_date():
        return None
    return (yield from update_fight_job())


def update_job(results: Objects) -> Job[Outcome]:
    """Solve results again at the current frame. A volley, a guard or a search solves the fight."""
    objects = as_objects(results)
    holders = [obj for obj in objects if get_role(obj) in {*HOLDERS, Role.FIGHT}]
    others = [obj for obj in objects if obj not in holders]
    # The fight is read first, so that nothing has changed if it is refused.
    fight = load_fight(about=holders[0]) if holders else None
    outcomes: list[Outcome] = []
    if others or not objects:
        outcomes.append(update_results(others))
    if fight:
        solved = yield from solve_job(fight)
        outcomes += [solved.report_holder(holder) for holder in holders]
    return Outcome.joined(outcomes)


def remove(objects: Objects) -> Outcome:
    """Delete results, volumes, volleys, searches or guards, with all that they added.

    A strapped prop is not deleted, but given back as it was.
    """
    objects = as_objects(objects)
    if find_objects(Role.FIGHT, objects):
        # The fight's object stands for all its parts, and goes with the last of them.
        objects = [obj for obj in objects if get_role(obj) != Role.FIGHT]
        objects += find_local_objects(*HOLDERS)
    holders = [obj for obj in deduplicate(objects) if get_role(obj) in HOLDERS]
    props = list(filter(is_strapped, objects))
    for obj in [*holders, *props]:
        require_local(obj)
    summary = rpt_("Removed {}").format(format_names([obj.name for obj in objects]))
    could_be_hit = bool(props or any(map(is_barrier, objects))) and find_local_objects(Role.FIGHT)
    with warn_about_detached() as warnings:
        remove_our_objects([obj for obj in objects if obj not in {*holders, *props}])
    message = rpt_("Left standing still, as what it followed is gone: {}")
    warnings += warn_about(message, stop_stranded_results())
    for prop in props:
        unstrap(prop)
    if holders or could_be_hit:
        fight = load_fight()
        for holder in holders:
            fight.drop(holder)
        warnings += run_job(solve_job(fight)).warnings
    return Outcome((), summary, tuple(warnings))
