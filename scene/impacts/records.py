"""Records: each search's recipe and its list of impacts, as the scene stores them.

A record is a mesh with a vertex for each impact, as a panel can list those by the thousand.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import ID, Object, Scene

from ...errors import ShieldCastError, n_
from ..blender.arrays import read_attribute
from ..blender.lookup import as_objects
from ..core.stamps import STAMP, Role, as_group, role_of, stamp_of
from ..shields.objects import find_collection
from .recipe import BODY, Search

_RECORDS = "shield_cast_searches"
_FORMAT_2_RECORD = "shield_cast_impacts"


def search_name(block: ID) -> str:
    """Of the search that made it."""
    return block[STAMP].get("search", "")


def number_for(name: str) -> int:
    """For a table, which holds no text. The search with no name is 0."""
    return zlib.crc32(name.encode()) >> 1


def records_of(scene: Scene) -> dict[str, bpy.types.Mesh]:
    records = [scene.get(_FORMAT_2_RECORD), *scene.get(_RECORDS, {}).values()]
    return {search_name(record): record for record in records if role_of(record) == Role.LOG}


def record_named(name: str) -> bpy.types.Mesh | None:
    return records_of(bpy.context.scene).get(name)


def set_record(name: str, record: bpy.types.Mesh | None) -> None:
    scene = bpy.context.scene
    records = records_of(scene) | {name: record}
    for key in (_FORMAT_2_RECORD, _RECORDS):
        scene.pop(key, None)
    if kept := as_group(filter(None, records.values())):
        scene[_RECORDS] = kept


def scenes_with(record: ID) -> list[Scene]:
    """A copy of a scene has the same records. Blender 5 counts stale users in older files."""
    return [scene for scene in bpy.data.scenes if record in records_of(scene).values()]


def search_in(record: ID) -> Search:
    if not (entries := stamp_of(record).get("options")):
        raise ShieldCastError(
            n_("These impacts are from a release that stored no search: press Find Impacts")
        )
    return Search.restored(entries)


@dataclass(frozen=True)
class ImpactList:
    """What the panel lists: the collection property `rows` of `holder`."""

    holder: ID
    rows: str
    count: int
    reached_body: int
    breaking: Sequence[int]
    """The rows of the hits that broke a shield."""
    entry: Callable[[int], tuple[str, str, float]]
    """For a row: the shot's name, the target's kind, and the frame."""


def impact_list(scene: Any, name: str = "") -> ImpactList | None:
    """That of this name, or else the last."""
    if records := records_of(scene):
        record = records.get(name, [*records.values()][-1])
        stored = record[STAMP]
        frames = read_attribute(record, "frame") if record.vertices else []

        def entry(row: int) -> tuple[str, str, float]:
            return stored["names"][row], stored["kinds"][row], float(frames[row])

        return ImpactList(
            record,
            "vertices",
            len(record.vertices),
            stored["reached_body"],
            list(stored.get("breaking", ())),
            entry,
        )
    # Format 1 has no record, only flares.
    if not (collection := find_collection(Role.FLARE)):
        return None
    flares = collection.objects

    def flare_entry(row: int) -> tuple[str, str, float]:
        notes = flares[row].get
        return notes("impact_projectile", ""), notes("impact_kind", ""), notes("impact_frame", 0)

    through = sum(flare.get("impact_kind") == BODY for flare in flares)
    return ImpactList(collection, "objects", len(flares), through, (), flare_entry)


def artists_markers() -> list[int]:
    """The frames of the timeline markers that no search added."""
    scene = bpy.context.scene
    stored = [record[STAMP].get("markers", {}).values() for record in records_of(scene).values()]
    ours = {(marker["name"], marker["frame"]) for markers in stored for marker in markers}
    return sorted({m.frame for m in scene.timeline_markers if (m.name, m.frame) not in ours})


def searches_of(shots: Iterable[Object]) -> list[Search]:
    """The stored searches that follow any of these."""
    records = records_of(bpy.context.scene).values()
    wanted = set(shots)
    searches = [search_in(record) for record in records if "options" in record[STAMP]]
    return [search for search in searches if not wanted.isdisjoint(as_objects(search.projectiles))]
