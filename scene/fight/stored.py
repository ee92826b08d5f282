"""What is stored as a recipe over time. Each kind has the same verbs: update, remove, changed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import bpy
from bpy.types import ID

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_choice
from ..blender.lookup import Objects, as_objects, by_name, require_local
from ..core.changes import checksum_of
from ..core.stamps import STAMP, Role, role_of
from ..core.timeline import Job, finish
from ..core.values import Outcome
from ..guard.commands import guard_checksum, remove_guard, updating_guard
from ..impacts.commands import clear_impacts, updating_impacts
from ..impacts.records import records_of, search_in, search_name
from ..impacts.search import setting_of
from ..shields.objects import remove_made
from ..shields.place import update_results
from ..volley.commands import remove_volley, updating_volley, volley_checksum


class Verbs(NamedTuple):
    updating: Callable[[Any], Job[Any]]
    remove: Callable[[Any], Outcome]
    checksum: Callable[[Any], str]
    """Of all that it rests on, as that is now."""


def _search_checksum(record: ID) -> str:
    stored = record[STAMP]
    if "options" not in stored:
        return checksum_of(filter(None, stored["watched"].values()))
    return setting_of(search_in(record)).checksum()


VERBS: dict[str | None, Verbs] = {
    Role.LOG: Verbs(
        lambda record: updating_impacts(search_name(record)),
        lambda record: clear_impacts(search_name(record)),
        _search_checksum,
    ),
    Role.VOLLEY: Verbs(updating_volley, remove_volley, volley_checksum),
    Role.GUARD: Verbs(updating_guard, remove_guard, guard_checksum),
}
_first_seen: dict[int, str] = {}


def update(results: Objects) -> Outcome:
    """Solve results again at the current frame, and plan volleys and guards again."""
    objects = as_objects(results)
    plain = [obj for obj in objects if role_of(obj) not in VERBS]
    outcomes = [update_results(plain)] if plain or not objects else []
    outcomes += [finish(VERBS[role_of(obj)].updating(obj)) for obj in objects if obj not in plain]
    if len(outcomes) == 1:
        return outcomes[0]
    return Outcome(
        tuple(result for outcome in outcomes for result in outcome.results),
        "; ".join(outcome.summary for outcome in outcomes),
        tuple(warning for outcome in outcomes for warning in outcome.warnings),
    )


def remove(objects: Objects) -> None:
    """Delete results, flares, volumes, volleys or guards, with all that they added."""
    objects = as_objects(objects)
    stored = [obj for obj in objects if role_of(obj) in VERBS]
    for obj in stored:
        require_local(obj)
    remove_made([obj for obj in objects if obj not in stored])
    # A volley takes its guard with it.
    for obj in sorted(stored, key=lambda obj: role_of(obj) != Role.GUARD):
        VERBS[role_of(obj)].remove(obj)


def stored_named(role: str, name: str) -> ID:
    scene = bpy.context.scene
    require_choice("role", role, list(map(str, VERBS)))
    if role == Role.LOG:
        return by_name(records_of(scene), name, n_("search"))
    return by_name(
        {obj.name: obj for obj in scene.objects if role_of(obj) == role}, name, n_("object")
    )


def has_changed(block: ID) -> bool:
    try:
        now = VERBS[role_of(block)].checksum(block)
    except ShieldCastError:
        return True
    # Format 2 summed fewer things, so its searches are compared with the scene as it was opened.
    if "options" not in block[STAMP]:
        return _first_seen.setdefault(block.session_uid, now) != now
    return now != block[STAMP]["checksum"]
