"""The log: a scene's list of impacts, and what its last search rested on.

It is a mesh with a vertex for each impact, as a panel can list those by the thousand.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import ID, Object, Scene

from ..blender.attributes import table_mesh
from ..blender.discarding import discard
from ..model.migrations import Entries
from ..model.packing import as_group
from ..model.stamps import STAMP, Role, role_of, stamp, stamp_of
from ..reading.ranges import with_all_that_moves
from ..results.objects import find_collection
from .changes import checksum_of
from .flares import Impact

_LOG = "shield_cast_impacts"


class Entry(NamedTuple):
    name: str
    kind: str
    frame: float


def log_of(scene: Scene) -> bpy.types.Mesh | None:
    log = scene.get(_LOG)
    return log if role_of(log) == Role.LOG else None


def write_log(
    impacts: Sequence[Impact],
    involved: Iterable[Object],
    helpers: Sequence[Object],
    markers: list[Entries],
) -> None:
    """It also holds `helpers`, which are in no collection and would be lost on saving."""
    frames = np.array([impact.frame for impact in impacts], float)
    log = table_mesh(
        ".Impacts", np.reshape([impact.location for impact in impacts], (-1, 3)), {"frame": frames}
    )
    watched = [obj for obj in with_all_that_moves(involved) if not role_of(obj) or obj.users_scene]
    stamp(
        log,
        Role.LOG,
        names=[impact.name for impact in impacts],
        kinds=[str(impact.kind) for impact in impacts],
        reached_body=len({impact.name for impact in impacts if impact.kind == "BODY"}),
        markers=as_group(markers),
        helpers=as_group(helpers),
        watched=as_group(watched),
        checksum=checksum_of(watched),
    )
    bpy.context.scene[_LOG] = log


def entry_of(log: bpy.types.Mesh, row: int) -> Entry:
    stored, frames = log[STAMP], log.attributes["frame"]
    assert isinstance(frames, bpy.types.FloatAttribute)
    return Entry(stored["names"][row], stored["kinds"][row], frames.data[row].value)


def take_log(scene: Scene) -> list[Object]:
    """Remove the scene's log. Returns the helpers that only it held."""
    if not (log := log_of(scene)):
        return []
    del scene[_LOG]
    # A copy of the scene has the same log.
    if log.users:
        return []
    helpers = list(filter(None, stamp_of(log)["helpers"].values()))
    discard([log])
    return helpers


def is_outdated(log: bpy.types.Mesh) -> bool:
    stored = log[STAMP]
    return checksum_of(stored["watched"].values()) != stored["checksum"]


@dataclass(frozen=True)
class ImpactList:
    """What the panel lists: the collection property `rows` of `holder`."""

    holder: ID
    rows: str
    count: int
    reached_body: int
    entry: Callable[[int], Entry]


def impact_list(scene: Any) -> ImpactList | None:
    if log := log_of(scene):
        return ImpactList(
            log, "vertices", len(log.vertices), log[STAMP]["reached_body"], partial(entry_of, log)
        )
    # Format 1 has no log, only flares.
    if not (collection := find_collection(Role.FLARE)):
        return None

    def entry(row: int) -> Entry:
        flare = collection.objects[row]
        return Entry(
            flare.get("impact_projectile", flare.name),
            flare.get("impact_kind", ""),
            flare.get("impact_frame", 0),
        )

    through = sum(flare.get("impact_kind") == "BODY" for flare in collection.objects)
    return ImpactList(collection, "objects", len(collection.objects), through, entry)
