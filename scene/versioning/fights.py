"""Bringing the scene's fight up to date, and converting one of formats 1 to 3.

In those, each search had a record and outputs of its own. They become one fight with the same
impacts. What plays is left as it is until the next solve.
"""

from contextlib import suppress
from typing import Any

import bpy
from bpy.types import ID, Object

from ...errors import ShieldCastError
from ..common.data import discard
from ..common.helpers import get_helpers
from ..common.metadata import (
    METADATA_KEY,
    Role,
    find_local_objects,
    find_objects,
    pack,
    pack_list,
    read_metadata,
    update_metadata,
)
from ..fight.freshness import store_checksums
from ..fight.guard.settings import Met, read_guard_settings, store_guard
from ..fight.impacts.found import Impact
from ..fight.impacts.records import add_holder, store_impacts
from ..fight.projectiles.particles import REPLAYED
from ..fight.settings import read_fight
from .anchoring import anchor_shots
from .checksums import judge_older_checksums, replace_checksums
from .outputs import own_older_outputs
from .played import find_older_guards, keep_snapshots, remember_older_guards
from .searches import merge_impacts, read_flare_impacts, read_record_impacts, rebuild_search
from .shot_lists import convert_shot_list
from .ticks import upgrade_ticks

_UNNAMED_RECORD = "shield_cast_impacts"
_NAMED_RECORDS = "shield_cast_searches"
"""The scene's custom properties that pointed at the record of each search, which was a mesh."""


def upgrade_fight(*, may_sample: bool = True) -> None:
    """Convert the scene's fight if an earlier release stored it.

    This runs as a file opens, and before every command, as such a fight can be appended at any
    time. A step that has to pose the scene waits until it `may_sample`.
    """
    guards = find_local_objects(Role.GUARD)
    # As a file opens, the characters of its other scenes are about to be edited too.
    older_guards = find_older_guards(guards if may_sample else bpy.data.objects)
    if is_older_fight():
        _convert_fight()
        upgrade_ticks()
        for holder in find_local_objects(Role.FIGHT):
            store_checksums(holder, read_fight())
    # The checksums of format 4 cover the ticks, so they are judged before those go.
    verdicts = judge_older_checksums()
    upgrade_ticks()
    replace_checksums(verdicts)
    own_older_outputs()
    keep_snapshots(older_guards)
    if may_sample:
        anchor_shots()
        remember_older_guards(guards)


def is_older_fight() -> bool:
    """Return whether the scene has parts of a fight of formats 1 to 3 that can be converted."""
    scene = bpy.context.scene
    has_older_parts = bool(_find_unconverted(Role.VOLLEY, Role.GUARD, Role.FLARE))
    return scene.is_editable and (has_older_parts or _has_records(scene))


def _find_unconverted(*roles: Role) -> list[Object]:
    return [obj for obj in find_local_objects(*roles) if obj[METADATA_KEY]["format"] < 4]


def _has_records(scene: ID) -> bool:
    return _UNNAMED_RECORD in scene or _NAMED_RECORDS in scene


def _convert_fight() -> None:
    """Add the fight's object, and hand it the impacts, markers and helpers of all older parts."""
    records = _pop_records()
    flares = _find_unconverted(Role.FLARE)
    volleys = _find_unconverted(Role.VOLLEY)
    guards = _find_unconverted(Role.GUARD)

    hits_by_record: dict[ID | None, list[Impact]] = {
        record: read_record_impacts(record) for record in records
    }
    if flares and not records:
        hits_by_record[None] = read_flare_impacts(flares)
    hits = merge_impacts(hits_by_record.values())
    markers = _gather_markers([*records, *flares])
    helpers = []
    for owner in [*records, *volleys, *guards]:
        helpers += get_helpers(owner)

    for record, record_hits in hits_by_record.items():
        search = rebuild_search(record, record_hits)
        if search:
            holder = add_holder(f"Search {search.name}".strip(), Role.SEARCH)
            update_metadata(holder, options=pack(search))
    for obj in [*flares, *volleys, *guards]:
        _release_helpers(obj)
    for volley in volleys:
        helpers += convert_shot_list(volley, hits)
    for guard in guards:
        _convert_guard(guard, hits)
    for replay in [*find_local_objects(Role.REPLAY), *find_objects(Role.REPLAY, helpers)]:
        _mark_replayed_emitter(replay)

    fight = add_holder("Fight", Role.FIGHT)
    helpers = [helper for helper in helpers if helper]
    update_metadata(fight, markers=pack_list(markers), helpers=pack_list(helpers))
    store_impacts(fight, hits)
    # A copy of the scene has the same records.
    if not any(_has_records(scene) for scene in bpy.data.scenes):
        discard(records)


def _pop_records() -> list[Any]:
    """Take the records of all searches off the scene, and return them."""
    scene = bpy.context.scene
    records = [scene.pop(_UNNAMED_RECORD, None)]
    records += (scene.get(_NAMED_RECORDS) or {}).values()
    scene.pop(_NAMED_RECORDS, None)
    return [record for record in records if record]


def _gather_markers(owners: list[ID]) -> list[Any]:
    """Return the metadata entries of the timeline markers that records and flares added."""
    markers = []
    for owner in owners:
        metadata = read_metadata(owner)
        markers += [metadata.get("marker"), *metadata.get("markers", {}).values()]
    return [marker for marker in markers if marker]


def _release_helpers(obj: Object) -> None:
    """Make an object's helpers the targets of guard constraints, and drop its unused entries."""
    for helper in get_helpers(obj):
        update_metadata(helper, role=Role.LAYER.value)
    update_metadata(obj, helpers=None, marker=None, checksum=None, search=None, flying=None)


def _convert_guard(guard: Object, hits: list[Impact]) -> None:
    """Store a guard again, with the first shield that each shot struck as the one that met it."""
    met = {}
    for hit in reversed(hits):
        if hit.kind == "SHIELD":
            met[hit.projectile, hit.index or 0] = Met(hit.target)
    # The next command names whatever is wrong with it.
    with suppress(ShieldCastError):
        store_guard(guard, read_guard_settings(guard), met)


def _mark_replayed_emitter(replay: Object) -> None:
    """Copy to an emitter whether its particles were rendered before the replay stood in."""
    metadata = read_metadata(replay)
    emitter = metadata.get("emitter")
    if emitter:
        others = emitter.get(REPLAYED, {})
        emitter[REPLAYED] = {**others, str(metadata["modifier"]): metadata["rendered"]}
