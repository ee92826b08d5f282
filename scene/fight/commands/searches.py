"""Find Impacts and Clear Impacts: the named searches of the artist's own shots."""

from ....errors import n_
from ...common.jobs import Job
from ...common.lookup import find_by_name, format_count, rpt_
from ...common.metadata import Role, find_local_objects
from ...common.options import optional, with_options
from ...common.values import Outcome
from ..impacts.records import add_holder
from ..impacts.settings import Search, searches_by_name
from ..reports import Impacts
from ..settings import require_searchable
from ..solve import load_fight, solve_job
from .update import impacts, release_shots, remove


def find_impacts_job(search: Search) -> Job[Impacts]:
    require_searchable(search)
    fight = load_fight()
    name = f"Search {search.name}".strip()
    holder = searches_by_name().get(search.name) or fight.new_holder(add_holder(name, Role.SEARCH))
    # The newest comes first, and so has the say where two disagree.
    fight.searches = {holder: search} | fight.searches | {holder: search}
    return (yield from solve_job(fight)).of_group(holder)


def update_impacts_job(name: str = "") -> Job[Impacts]:
    """Solve the fight again, and give the impacts of the search of this name."""
    volleys = {volley.name: volley for volley in find_local_objects(Role.VOLLEY)}
    holder = find_by_name(volleys | searches_by_name(), name, n_("search"))
    return (yield from solve_job(load_fight(about=holder))).of_group(holder)


@with_options
def clear_impacts(
    name: str | None = optional("", "Name", "The search to clear; if left out, all"),
) -> Outcome:
    """Put the shots back on their own paths, and remove all that the search of this name left.

    None clears every search.
    """
    before = len(impacts())
    holders = find_local_objects(Role.SEARCH)
    if name is not None:
        searches = searches_by_name()
        holders = [find_by_name(searches, name, n_("search"))] if name or name in searches else []
    warnings = remove(holders).warnings if holders else ()
    if name is None and not holders:
        warnings = release_shots()
    cleared = format_count(max(before - len(impacts()), 0), "impact")
    return Outcome((), rpt_("Cleared {}").format(cleared), warnings)
