"""The commands Update and Remove, for all that Shield Cast has stored in the scene."""

from contextlib import ExitStack
from dataclasses import replace

import bpy
from bpy.types import Object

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
from ...common.metadata import (
    Role,
    find_local_objects,
    find_objects,
    find_whole,
    get_role,
    is_artists,
    is_strapped,
)
from ...common.rendered import leave_out_of_render
from ...common.values import Outcome
from ...common.visibility import is_barrier
from ...shields.objects import remove_our_objects, warn_about_detached
from ...shields.place import update_results
from ...shields.rollback import roll_back_on_failure
from ...shields.stranded import stop_stranded_results
from ...shields.strap import unstrap
from ..freshness import glance_job, is_out_of_date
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
    with roll_back_on_failure(others):
        if others or not objects:
            outcomes.append(update_results(others))
        if fight:
            solved = yield from solve_job(fight)
            outcomes += [solved.report_holder(holder) for holder in holders]
    return Outcome.joined(outcomes)


def remove_job(objects: Objects) -> Job[Outcome]:
    """Delete results, volumes, volleys, searches or guards, with all that they added.

    A strapped prop is not deleted, but given back as it was.
    """
    objects = as_objects(objects)
    is_whole_fight = bool(find_objects(Role.FIGHT, objects))
    if is_whole_fight:
        # The fight's object stands for all its parts, and goes with the last of them.
        objects = [obj for obj in objects if get_role(obj) != Role.FIGHT]
        objects += find_local_objects(*HOLDERS)
    holders = [obj for obj in deduplicate(objects) if get_role(obj) in HOLDERS]
    props = list(filter(is_strapped, objects))
    others = [obj for obj in objects if obj not in {*holders, *props}]
    for obj in objects:
        require_local(obj)
    if any(map(is_artists, others)):
        # This refuses them by name, and deletes nothing.
        remove_our_objects(others)
    summary = rpt_("Removed {}").format(format_names([obj.name for obj in objects]))
    could_be_hit = bool(props or any(map(is_barrier, objects))) and find_local_objects(Role.FIGHT)
    warnings = []
    # The solve comes before any deleting, so that a refusal or Esc leaves everything there.
    with ExitStack() as undo:
        for prop in props:
            unstrap(prop, undo)
        if is_whole_fight or holders or could_be_hit:
            warnings += yield from _solve_without_job(holders, others, is_whole_fight)
        undo.pop_all()
    with warn_about_detached() as detached:
        remove_our_objects([obj for obj in others if _still_exists(obj)])
    message = rpt_("Left standing still, as what it followed is gone: {}")
    warnings += [*detached, *warn_about(message, stop_stranded_results())]
    # More may have changed than what can be hit, as when a volume went with its force field.
    if could_be_hit and run_job(glance_job(at_pose=False)):
        warnings += run_job(solve_job(load_fight())).warnings
    return Outcome((), summary, tuple(deduplicate(warnings)))


def _solve_without_job(
    holders: list[Object], others: list[Object], is_whole_fight: bool
) -> Job[list[str]]:
    """Solve the fight less these holders, and as if the `others` were gone. Return its warnings."""
    gone = set(others)
    with leave_out_of_render(obj for obj in bpy.context.scene.objects if find_whole(obj) in gone):
        fight = load_fight()
        if is_whole_fight:
            fight.cancel_breaks()
        for holder in holders:
            fight.drop(holder)
        for volley, listed in fight.volleys.items():
            shots = [replace(s, target=None) if s.target in gone else s for s in listed.shots]
            fight.volleys[volley] = replace(listed, shots=tuple(shots))
        solved = yield from solve_job(fight)
    return solved.warnings


def _still_exists(obj: Object) -> bool:
    """Return whether the object outlived the solve, which removes the effects that it had made."""
    try:
        return bool(obj.name)
    except ReferenceError:
        return False
