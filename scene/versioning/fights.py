"""Fights of formats 1 to 3, in which each search had a record and outputs of its own.

They become one fight with the same impacts. What plays is left as it is until the next solve.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Object
from mathutils import Vector

from ...errors import ShieldCastError
from ...solvers.sweep.flights import points_at
from ..common.arrays import as_triple, read_rows
from ..common.choices import At
from ..common.data import discard
from ..common.helpers import get_helpers
from ..common.lookup import as_objects, get_mesh
from ..common.metadata import (
    METADATA_KEY,
    Role,
    find_local_objects,
    find_objects,
    get_if_in_scene,
    get_role,
    is_artists,
    pack,
    pack_list,
    read_metadata,
    unpack_objects,
    update_metadata,
)
from ..common.visibility import has_surface, is_barrier
from ..fight.freshness import store_checksums
from ..fight.guard.settings import read_guard_settings, store_guard
from ..fight.impacts.found import Impact
from ..fight.impacts.records import ROW, add_holder, store_impacts
from ..fight.impacts.settings import Search
from ..fight.projectiles.particles import REPLAYED
from ..fight.settings import read_fight
from ..fight.volley.aim import LEAD
from ..fight.volley.bolts import ARC, show_bolts, shown_arcs
from ..fight.volley.keys import key_shots
from ..fight.volley.listing import note_fates
from ..fight.volley.shots import (
    ADDED,
    AT_A_SHIELD,
    AT_THE_BODY,
    BY_HAND,
    DEALT,
    StoredShot,
    restored_guns,
    store_shots,
)
from ..fight.volley.stored import generation_key, read_volley_settings
from .anchoring import anchor_shots
from .checksums import judge_older_checksums, replace_checksums
from .ticks import upgrade_ticks

_RECORD_KEYS = ("shield_cast_impacts", "shield_cast_searches")
_FROM_THE_PANEL = (
    "radius",
    "own_size",
    "response",
    "bounciness",
    "fall",
    "substeps",
    "duration",
    "ride",
)


def upgrade_fight(*, may_sample: bool = True) -> None:
    """Convert the scene's fight if an earlier release stored it.

    This runs as a file opens, and before every command, as such a fight can be appended at any
    time. A step that has to pose the scene waits until it `may_sample`.
    """
    if is_older_fight():
        convert_fight()
        upgrade_ticks()
        for holder in find_local_objects(Role.FIGHT):
            store_checksums(holder, read_fight())
    # The checksums of format 4 cover the ticks, so they are judged before those go.
    verdicts = judge_older_checksums()
    upgrade_ticks()
    replace_checksums(verdicts)
    if may_sample:
        anchor_shots()


def is_older_fight() -> bool:
    scene = bpy.context.scene
    parts = find_local_objects(Role.VOLLEY, Role.GUARD, Role.FLARE)
    is_unconverted = any(obj[METADATA_KEY]["format"] < 4 for obj in parts)
    return scene.is_editable and (is_unconverted or any(key in scene for key in _RECORD_KEYS))


def convert_fight() -> None:
    scene = bpy.context.scene
    records = [scene.pop(_RECORD_KEYS[0], None), *(scene.get(_RECORD_KEYS[1]) or {}).values()]
    records = list(filter(None, records))
    scene.pop(_RECORD_KEYS[1], None)
    flares = _unconverted(Role.FLARE)
    volleys = _unconverted(Role.VOLLEY)
    guards = _unconverted(Role.GUARD)
    found = {record: _impacts_in(record) for record in records}
    if flares and not records:
        found = {None: sorted(map(_impact_of, flares), key=lambda hit: hit.frame)}
    hits = sorted(_once_each(found.values()), key=lambda hit: hit.frame)
    notes = [read_metadata(block) for block in [*records, *flares]]
    markers = [
        m for own in notes for m in [own.get("marker"), *own.get("markers", {}).values()] if m
    ]
    helpers = [helper for block in [*records, *volleys, *guards] for helper in get_helpers(block)]
    for record, own in found.items():
        if search := _search_of(record, own):
            holder = add_holder(f"Search {search.name}".strip(), Role.SEARCH)
            update_metadata(holder, options=pack(search))
    for obj in [*flares, *volleys, *guards]:
        for layer in get_helpers(obj):
            update_metadata(layer, role=Role.LAYER.value)
        update_metadata(obj, helpers=None, marker=None, checksum=None, search=None, flying=None)
    for volley in volleys:
        helpers += _list_shots(volley, hits)
    for guard in guards:
        met = {(h.projectile, h.index or 0): h.target for h in reversed(hits) if h.kind == "SHIELD"}
        with suppress(ShieldCastError):
            store_guard(guard, read_guard_settings(guard), met)
    for replay in find_local_objects(Role.REPLAY) + find_objects(Role.REPLAY, helpers):
        if emitter := (own := read_metadata(replay)).get("emitter"):
            emitter[REPLAYED] = {**emitter.get(REPLAYED, {}), str(own["modifier"]): own["rendered"]}
    fight = add_holder("Fight", Role.FIGHT)
    update_metadata(fight, markers=pack_list(markers), helpers=pack_list(filter(None, helpers)))
    store_impacts(fight, hits)
    others = [other for other in bpy.data.scenes if any(key in other for key in _RECORD_KEYS)]
    # A copy of the scene has the same records.
    discard([] if others else records)


def _unconverted(role: Role) -> list[Object]:
    return [obj for obj in find_local_objects(role) if obj[METADATA_KEY]["format"] < 4]


def _shot_named(name: str) -> tuple[Any, int | None]:
    """Its object, and its index. An emitter with several systems adds theirs to its own name."""
    objects = bpy.context.scene.objects
    stem, _, index = name.rpartition(" #")
    if name in objects or not index.isdigit():
        return objects.get(name), None
    return objects.get(stem) or objects.get(stem.rpartition(" ")[0]), int(index)


def _impacts_in(record: Any) -> list[Impact]:
    notes = read_metadata(record)
    shots = as_objects(unpack_objects(notes.get("options", {}).get("projectiles")))
    hits = []
    for place, row in enumerate(read_rows(record, ROW, "location")):
        name = notes["names"][place]
        shot, index = _shot_named(name)
        hit = Impact(
            shots[0] if len(shots) == 1 else shot,
            notes.get("targets", {}).get(str(row["target"])),
            notes["kinds"][place],
            float(row["frame"]),
            index=index,
            name=name,
            broke=place in notes.get("breaking", ()),
            **{vector: row[vector] for vector in ("location", "normal", "local", "local_normal")},
        )
        hits.append(hit)
    return hits


def _impact_of(flare: Object) -> Impact:
    """Format 1 has no record, only flares."""
    objects = bpy.context.scene.objects
    name = flare.get("impact_projectile", "")
    target: Any = objects.get(flare.get("impact_target", ""))
    normal = np.array(flare.rotation_quaternion @ Vector((0, 0, 1)))
    where = flare.get("impact_kind", ""), flare.get("impact_frame", 0), np.array(flare.location)
    return Impact(_shot_named(name)[0], target, *where, normal, name=name)


def _once_each(lists: Iterable[list[Impact]]) -> Iterable[Impact]:
    """A search of a volley's shots listed their hits again."""
    return {(hit.name, round(hit.frame, 2)): hit for hits in lists for hit in hits}.values()


def _search_of(record: ID | None, hits: list[Impact]) -> Search | None:
    """None for a volley's own. Before format 3 none was stored, so the panel stands in."""
    notes = read_metadata(record) if record else {}
    if "options" in notes:
        search = Search.restored(notes["options"])
        names = [
            obj[METADATA_KEY].get("search")
            for obj in find_objects(Role.VOLLEY, as_objects(search.projectiles))
        ]
        return None if search.name in names else search
    panel = bpy.context.scene.path_resolve("shield_cast.impacts")
    watched = list(filter(get_if_in_scene, notes.get("watched", {}).values()))
    shots = {hit.projectile for hit in hits if hit.projectile}
    if (chosen := panel.path_resolve("projectiles")) and shots <= set(chosen.all_objects):
        shots = chosen
    kinds = {hit.kind for hit in hits}
    targets = [o for o in watched if has_surface(o) and (is_artists(o) or get_role(o) in kinds)]
    options = {name: getattr(panel, name) for name in _FROM_THE_PANEL}
    if options["response"] == "PASS" and find_objects(
        Role.PATH, get_helpers(record) if record else []
    ):
        options["response"] = "BOUNCE"
    targets += [hit.target for hit in hits if hit.target]
    return Search(
        shots, targets, markers="markers" in notes or not record, sparks=0, lights=False, **options
    )


def _list_shots(volley: Object, hits: list[Impact]) -> list[Object]:
    """Its mesh held a straight leg for each shot. Returns the helpers of its new nodes."""
    notes = read_metadata(volley)
    volley["scorch"] = False
    legs = read_rows(get_mesh(volley), ARC)
    shown = shown_arcs(volley)
    firsts = {hit.index: hit for hit in reversed(hits) if hit.projectile == volley}
    added = {shot["frame"]: shot for shot in notes["added"].values() if shot.get("target")}
    guns = list(filter(None, restored_guns(notes["guns"])))
    shots = []
    for number, leg in enumerate(legs):
        first = firsts.get(number)
        frame = round(leg["end"] - max(volley["lifetime"], 8))
        if first and (
            volley["response"] == "STOP" or abs(first.frame - round(first.frame)) < 2 * LEAD
        ):
            frame = round(first.frame)
        point = points_at(legs[number : number + 1], frame - LEAD)[0]
        is_on_spot = first and abs(first.frame - frame) < 0.05 and volley["at"] == At.SHIELDS.number
        if first and frame in added and added[frame]["target"] == first.target:
            place = first.target, tuple(added[frame]["point"]), BY_HAND
        elif first and first.target and is_barrier(first.target) and is_on_spot:
            place = first.target, as_triple(first.local), AT_A_SHIELD
        else:
            place = volley, as_triple(point), AT_THE_BODY
        origin = ADDED if place[2] == BY_HAND else DEALT
        shots.append(StoredShot(number, frame, guns[0] if guns else None, *place, origin))
    store_shots(volley, shots)
    key_shots(volley, shots)
    note_fates(volley, hits, {})
    departures = np.column_stack([legs["start"], legs["point"]]).ravel().tolist()
    with suppress(ShieldCastError):
        update_metadata(volley, dealt=generation_key(read_volley_settings(volley)))
    update_metadata(volley, departures=departures, added=None)
    return show_bolts(volley, shown if len(shown) else legs, volley.get("model"))
