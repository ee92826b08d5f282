"""The commands Find Impacts and Clear Impacts, for named searches of the artist's own shots."""

from bpy.types import Object

from ....errors import n_
from ...common.jobs import Job
from ...common.lookup import find_by_name, format_count, rpt_
from ...common.metadata import Role, find_local_objects, is_artists
from ...common.options import optional, with_options
from ...common.values import Outcome
from ..impacts.records import add_holder
from ..impacts.settings import Search, find_searches
from ..outputs.blocked import gather_path_overrides
from ..reports import Impacts
from ..settings import require_searchable
from ..solve import load_fight, solve_job, update_fight_job
from .update import impacts, remove_job


def find_impacts_job(search: Search) -> Job[Impacts]:
    """Add a search, or replace the one of the same name, and solve the fight."""
    require_searchable(search)
    fight = load_fight()
    holder = find_searches().get(search.name)
    if not holder:
        holder = fight.adopt(add_holder(f"Search {search.name}".strip(), Role.SEARCH))
    # The newest comes first, and so has the say where two disagree.
    fight.searches.pop(holder, None)
    fight.searches = {holder: search, **fight.searches}
    solved = yield from solve_job(fight)
    return solved.report_group(holder)


def update_impacts_job(name: str = "") -> Job[Impacts]:
    """Solve the fight again, and give the impacts of the search of this name."""
    volleys = {volley.name: volley for volley in find_local_objects(Role.VOLLEY)}
    holder = find_by_name(volleys | find_searches(), name, n_("search"))
    solved = yield from solve_job(load_fight(about=holder))
    return solved.report_group(holder)


@with_options
def clear_impacts_job(
    name: str | None = optional("", "Name", "The search to clear; if left out, all"),
) -> Job[Outcome]:
    """Put the shots back on their own paths, and remove all that the search of this name left.

    None clears every search.
    """
    count_before = len(impacts())
    holders = _find_searches_to_clear(name)
    if holders:
        warnings = (yield from remove_job(holders)).warnings
    elif name is None:
        warnings = yield from _release_shots_job()
    else:
        warnings = ()
    cleared = format_count(max(count_before - len(impacts()), 0), "impact")
    return Outcome((), rpt_("Cleared {}").format(cleared), warnings)


def _find_searches_to_clear(name: str | None) -> list[Object]:
    """Return all searches for None, or else the named one. Only the unnamed one may be missing."""
    if name is None:
        return find_local_objects(Role.SEARCH)
    searches = find_searches()
    if not name and name not in searches:
        return []
    return [find_by_name(searches, name, n_("search"))]


def _release_shots_job() -> Job[tuple[str, ...]]:
    """Free the shots that are still blocked though their search was deleted. Return warnings."""
    if not any(is_artists(override.owner) for override in gather_path_overrides()):
        return ()
    return (yield from update_fight_job()).warnings
