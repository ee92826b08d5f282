"""A volley's list of shots. Its own mesh keeps that, with a vertex for each."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Object

from ...common.arrays import Triple, as_triple, build_table_from_rows, read_rows
from ...common.formats import Entries
from ...common.lookup import get_mesh
from ...common.metadata import METADATA_KEY, get_if_in_scene, pack, pack_list, update_metadata
from ...common.values import Source
from ...rigs.sources import build_source_hints, restore_source
from ...shields.look.meshes import swap_mesh

GENERATED, EDITED, ADDED = range(3)
"""The values of a shot's `origin`. Generating the list again replaces only the first kind."""
OVERRIDES = ("size", "damage", "arc", "swerve")
"""The numbers in which a shot can differ from its volley."""
_OBJECT_FIELDS = ("target", "deflect_to")
_SHOT_ROW = np.dtype(
    [
        *((name, float, 3) for name in ("spot", "colour")),
        *((name, float) for name in OVERRIDES),
        *((name, int) for name in ("number", "frame", "goal", "origin", "gun", *_OBJECT_FIELDS)),
        ("side", int),
        ("defence", int),
    ]
)
"""One stored shot. NaN stands for None.

A gun is an index into the metadata's `fired_by`, and an object is one into its `aimed_at`.
"""
_COLUMNS = _SHOT_ROW.names or ()


@dataclass(frozen=True)
class StoredShot:
    """Holds one shot of a volley. A gun or a target that was deleted is None.

    Where its size, colour, damage, arc or swerve is None, it has the volley's.
    """

    number: int
    frame: int
    """The frame on which it lands."""
    gun: Source | None
    target: Object | None
    spot: Triple
    """Where it lands, in the target's own space. On a character, that is the space of its chest."""
    goal: int
    origin: int = GENERATED
    size: float | None = None
    colour: Triple | None = None
    damage: float | None = None
    arc: float | None = None
    swerve: float | None = None
    deflect_to: Object | None = None
    side: int = 0
    """The arm that it was generated for: 1 for the left, -1 for the right, or 0 for either."""
    defence: int = 0
    """The number of its `Defence`, which is 0 for Auto."""

    def with_edits(self, **changes: Any) -> "StoredShot":
        """Return the shot with these fields changed, and marked so that a new list keeps it."""
        return replace(self, origin=max(self.origin, EDITED), **changes)


def read_stored_shots(volley: Object, rows: slice = slice(None)) -> list[StoredShot]:
    """Return the shots as they were last stored, or some `rows` of them, in order of time."""
    metadata = volley[METADATA_KEY]
    guns = unpack_guns(metadata["fired_by"].to_dict())
    objects = {int(index): get_if_in_scene(obj) for index, obj in metadata["aimed_at"].items()}
    shots = []
    for row in read_rows(get_mesh(volley), _SHOT_ROW, "spot")[rows].tolist():
        values = dict(zip(_COLUMNS, row, strict=True))
        for name in _OBJECT_FIELDS:
            values[name] = objects.get(values[name])
        for name in OVERRIDES:
            if math.isnan(values[name]):
                values[name] = None
        colour = values["colour"]
        values["colour"] = None if math.isnan(colour[0]) else as_triple(colour)
        values["spot"] = as_triple(values["spot"])
        values["gun"] = guns[values["gun"]]
        shots.append(StoredShot(**values))
    return shots


def store_shots(volley: Object, shots: Iterable[StoredShot]) -> None:
    """Replace the volley's mesh with one that lists these shots, in order of time."""
    guns: dict[Source | None, int] = {}
    objects: dict[Object | None, int] = {}
    rows = []
    for shot in sort_by_time(shots):
        values = dict(vars(shot))
        values["gun"] = guns.setdefault(shot.gun, len(guns))
        for name in _OBJECT_FIELDS:
            values[name] = objects.setdefault(values[name], len(objects))
        rows.append(tuple(math.nan if values[name] is None else values[name] for name in _COLUMNS))
    mesh = build_table_from_rows(volley.name, np.array(rows, _SHOT_ROW), "spot")
    swap_mesh(volley, mesh)
    # The old mesh had this name until now.
    mesh.name = volley.name
    update_metadata(volley, fired_by=pack_guns(guns), aimed_at=pack_list(objects))


def sort_by_time(shots: Iterable[StoredShot]) -> list[StoredShot]:
    """Return the shots sorted by the frame on which they land, and then by number."""
    return sorted(shots, key=lambda shot: (shot.frame, shot.number))


def find_shot(shots: Iterable[StoredShot], number: int | None) -> StoredShot | None:
    """Return the shot with this number, if there is one."""
    for shot in shots:
        if shot.number == number:
            return shot
    return None


def count_free_numbers(shots: Iterable[StoredShot]) -> Iterator[int]:
    """Return an endless count of the numbers above those that the shots have."""
    highest = max((shot.number for shot in shots), default=-1)
    return itertools.count(highest + 1)


def pack_guns(guns: Iterable[Source | None]) -> Entries:
    """Return guns as metadata entries. A deleted one keeps its index, with an empty entry."""
    entries = [{"source": pack(gun), **build_source_hints(gun)} if gun else {} for gun in guns]
    return pack_list(entries)


def unpack_guns(packed: Entries) -> list[Source | None]:
    """Return the guns that `pack_guns` stored, with None for each that was deleted."""
    return [_unpack_gun(entries) for entries in packed.values()]


def _unpack_gun(entries: Entries) -> Source | None:
    gun = restore_source(entries) if entries else None
    if not gun:
        return None
    was_deleted = not get_if_in_scene(gun.object) and entries["had_object"]
    return None if was_deleted else gun
