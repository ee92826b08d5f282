"""Reading the searches and the impacts of formats 1 to 3.

A record is the mesh that kept one search's impacts. Format 1 had no records, only flares.
"""

from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Object
from mathutils import Vector

from ..common.arrays import read_rows
from ..common.formats import Entries
from ..common.helpers import get_helpers
from ..common.lookup import as_objects
from ..common.metadata import (
    METADATA_KEY,
    Role,
    find_objects,
    get_if_in_scene,
    get_role,
    is_artists,
    read_metadata,
    unpack_objects,
)
from ..common.visibility import has_surface
from ..fight.impacts.found import Impact
from ..fight.impacts.records import IMPACT_ROW
from ..fight.impacts.settings import Search, unpack_search

_PANEL_OPTIONS = (
    "radius",
    "own_size",
    "response",
    "bounciness",
    "fall",
    "substeps",
    "duration",
    "ride",
)
"""The options that a search from before format 3 takes from the sidebar."""


def read_record_impacts(record: Any) -> list[Impact]:
    """Return the impacts that a record lists."""
    metadata = read_metadata(record)
    projectiles = as_objects(unpack_objects(metadata.get("options", {}).get("projectiles")))
    hits = []
    for number, row in enumerate(read_rows(record, IMPACT_ROW, "location")):
        name = metadata["names"][number]
        named_object, index = _find_named_shot(name)
        hit = Impact(
            projectiles[0] if len(projectiles) == 1 else named_object,
            metadata.get("targets", {}).get(str(row["target"])),
            metadata["kinds"][number],
            float(row["frame"]),
            index=index,
            name=name,
            broke=number in metadata.get("breaking", ()),
            **{vector: row[vector] for vector in ("location", "normal", "local", "local_normal")},
        )
        hits.append(hit)
    return hits


def read_flare_impacts(flares: Iterable[Object]) -> list[Impact]:
    """Return the impacts that flares of format 1 mark, in order of time."""
    hits = []
    for flare in flares:
        name = flare.get("impact_projectile", "")
        projectile, _ = _find_named_shot(name)
        target: Any = bpy.context.scene.objects.get(flare.get("impact_target", ""))
        hit = Impact(
            projectile,
            target,
            flare.get("impact_kind", ""),
            flare.get("impact_frame", 0),
            np.array(flare.location),
            np.array(flare.rotation_quaternion @ Vector((0, 0, 1))),
            name=name,
        )
        hits.append(hit)
    return sorted(hits, key=lambda hit: hit.frame)


def merge_impacts(hit_lists: Iterable[list[Impact]]) -> list[Impact]:
    """Return each impact once, in order of time. A search of a volley listed its hits again."""
    unique = {}
    for hits in hit_lists:
        for hit in hits:
            unique[hit.name, round(hit.frame, 2)] = hit
    return sorted(unique.values(), key=lambda hit: hit.frame)


def rebuild_search(record: ID | None, hits: list[Impact]) -> Search | None:
    """Return the search that found these hits, or None if a volley ran it for its own shots."""
    metadata = read_metadata(record) if record else {}
    if "options" not in metadata:
        return _guess_search(record, metadata, hits)
    search = unpack_search(metadata["options"])
    for volley in find_objects(Role.VOLLEY, as_objects(search.projectiles)):
        if volley[METADATA_KEY].get("search") == search.name:
            return None
    return search


def _guess_search(record: ID | None, metadata: Entries, hits: list[Impact]) -> Search:
    """Return a search from before format 3. None was stored then, so the sidebar stands in."""
    panel = bpy.context.scene.path_resolve("shield_cast.impacts")
    shots = {hit.projectile for hit in hits if hit.projectile}
    collection = panel.path_resolve("projectiles")
    if collection and shots <= set(collection.all_objects):
        shots = collection

    struck_kinds = {hit.kind for hit in hits}
    targets = []
    for obj in metadata.get("watched", {}).values():
        if not get_if_in_scene(obj) or not has_surface(obj):
            continue
        if is_artists(obj) or get_role(obj) in struck_kinds:
            targets.append(obj)
    targets += [hit.target for hit in hits if hit.target]

    options = {name: getattr(panel, name) for name in _PANEL_OPTIONS}
    helpers = get_helpers(record) if record else []
    # Only a shot that was blocked has a path, whatever the sidebar says by now.
    if options["response"] == "PASS" and find_objects(Role.PATH, helpers):
        options["response"] = "BOUNCE"
    has_markers = "markers" in metadata or not record
    return Search(
        shots, targets, markers=has_markers, sparks=0, lights=False, is_lively=False, **options
    )


def _find_named_shot(name: str) -> tuple[Any, int | None]:
    """Return the object and the index of a shot such as "Arrow" or "Emitter #12"."""
    objects = bpy.context.scene.objects
    stem, _, index = name.rpartition(" #")
    if name in objects or not index.isdigit():
        return objects.get(name), None
    # An emitter with several particle systems adds the system's name to its own.
    emitter_name = stem.rpartition(" ")[0]
    return objects.get(stem) or objects.get(emitter_name), int(index)
