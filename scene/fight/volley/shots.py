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
from ...common.lookup import deduplicate, get_mesh
from ...common.metadata import METADATA_KEY, get_if_in_scene, pack, pack_list, update_metadata
from ...common.values import Source
from ...rigs.sources import build_source_hints, restore_source
from ...shields.look.meshes import swap_mesh

AT_A_SHIELD, AT_THE_BODY, A_MISS, BY_HAND = range(4)
"""What a shot is for."""
DEALT, EDITED, ADDED = range(3)
"""Where a shot comes from. Dealing again replaces only the first kind."""
_OWN = ("size", "damage", "arc", "swerve")
_OBJECTS = ("target", "deflect_to")
_ROW = np.dtype(
    [
        *((name, float, 3) for name in ("spot", "colour")),
        *((name, float) for name in _OWN),
        *((name, int) for name in ("number", "frame", "goal", "origin", "gun", *_OBJECTS)),
    ]
)
"""NaN stands for None. Guns are places in the stamp's `fired_by`, and objects in `aimed_at`."""


@dataclass(frozen=True)
class StoredShot:
    """One shot of a volley. A gun or a target that was deleted is None."""

    number: int
    frame: int
    """On which it lands."""
    gun: Source | None
    target: Object | None
    spot: Triple
    """In the target's own space; on a character, in that of its chest."""
    goal: int
    origin: int = DEALT
    size: float | None = None
    colour: Triple | None = None
    damage: float | None = None
    arc: float | None = None
    swerve: float | None = None
    """With None, it has the volley's."""
    deflect_to: Object | None = None

    def edited(self, **changes: Any) -> "StoredShot":
        return replace(self, origin=max(self.origin, EDITED), **changes)


def shots_in(volley: Object, rows: slice = slice(None)) -> list[StoredShot]:
    entries = volley[METADATA_KEY]
    guns = restored_guns(entries["fired_by"].to_dict())
    objects = {int(place): get_if_in_scene(obj) for place, obj in entries["aimed_at"].items()}
    shots = []
    for row in read_rows(get_mesh(volley), _ROW, "spot")[rows].tolist():
        own = dict(zip(_ROW.names or (), row, strict=True))
        own |= {name: objects.get(own[name]) for name in _OBJECTS}
        own |= {name: None for name in _OWN if math.isnan(own[name])}
        own["colour"] = None if math.isnan(own["colour"][0]) else as_triple(own["colour"])
        own["spot"] = as_triple(own["spot"])
        own["gun"] = guns[own["gun"]]
        shots.append(StoredShot(**own))
    return shots


def store_shots(volley: Object, shots: Iterable[StoredShot]) -> None:
    shots = in_time_order(shots)
    guns = deduplicate(shot.gun for shot in shots)
    objects = deduplicate(getattr(shot, name) for shot in shots for name in _OBJECTS)
    rows = np.zeros(len(shots), _ROW)
    for row, shot in enumerate(shots):
        own = vars(shot) | {name: objects.index(getattr(shot, name)) for name in _OBJECTS}
        own["gun"] = guns.index(shot.gun)
        rows[row] = tuple(np.nan if own[name] is None else own[name] for name in _ROW.names or ())
    swap_mesh(volley, mesh := build_table_from_rows(volley.name, rows, "spot"))
    mesh.name = volley.name
    update_metadata(volley, fired_by=stored_guns(guns), aimed_at=pack_list(objects))


def in_time_order(shots: Iterable[StoredShot]) -> list[StoredShot]:
    return sorted(shots, key=lambda shot: (shot.frame, shot.number))


def free_numbers(shots: Iterable[StoredShot]) -> Iterator[int]:
    return itertools.count(max((shot.number for shot in shots), default=-1) + 1)


def stored_guns(guns: Iterable[Source | None]) -> Entries:
    return pack_list(
        {"source": pack(gun), **build_source_hints(gun)} if gun else {} for gun in guns
    )


def restored_guns(stored: Entries) -> list[Source | None]:
    """None for each that was deleted."""
    guns = []
    for entries in stored.values():
        gun = restore_source(entries) if entries else None
        guns.append(
            gun if gun and (get_if_in_scene(gun.object) or not entries["had_object"]) else None
        )
    return guns
