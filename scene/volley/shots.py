"""A volley's list of shots. Its own mesh keeps that, with a vertex for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ..blender.arrays import Triple, read_rows, rows_mesh, triple
from ..blender.lookup import mesh_of
from ..core.stamps import as_group, if_in_scene, packed, restamp, stamp_of
from ..core.values import Source
from ..look.meshes import swap_mesh
from ..older.stamps import Entries
from ..rigs.sources import source_notes, stored_source

AT_A_SHIELD, AT_THE_BODY, A_MISS, BY_HAND = range(4)
"""What a shot is for."""
_ROW = np.dtype(
    [
        ("spot", float, 3),
        ("frame", float),
        *((name, int) for name in ("number", "goal", "gun", "target")),
    ]
)
"""`gun` and `target` are places in the stamp's `fired_by` and `aimed_at`."""


@dataclass(frozen=True)
class ListedShot:
    """One shot of a volley. A gun or a target that was deleted is None."""

    number: int
    frame: float
    """On which it lands."""
    gun: Source | None
    target: Object | None
    spot: Triple
    """In the target's own space; on a character, in that of its chest."""
    goal: int


def shots_in(volley: Object) -> list[ListedShot]:
    entries = stamp_of(volley)
    guns = restored_guns(entries["fired_by"])
    targets = {int(place): if_in_scene(obj) for place, obj in entries["aimed_at"].items()}
    return [
        ListedShot(number, frame, guns[gun], targets.get(target), triple(spot), goal)
        for spot, frame, number, goal, gun, target in read_rows(
            mesh_of(volley), _ROW, "spot"
        ).tolist()
    ]


def store_shots(volley: Object, shots: Sequence[ListedShot]) -> None:
    guns = list(dict.fromkeys(shot.gun for shot in shots))
    targets = list(dict.fromkeys(shot.target for shot in shots))
    rows = [
        (s.spot, s.frame, s.number, s.goal, guns.index(s.gun), targets.index(s.target))
        for s in shots
    ]
    swap_mesh(volley, mesh := rows_mesh(volley.name, np.array(rows, _ROW), "spot"))
    mesh.name = volley.name
    restamp(volley, fired_by=stored_guns(guns), aimed_at=as_group(targets))


def stored_guns(guns: Iterable[Source | None]) -> Entries:
    return as_group({"source": packed(gun), **source_notes(gun)} if gun else {} for gun in guns)


def restored_guns(stored: Entries) -> list[Source | None]:
    """None for each that was deleted."""
    guns = []
    for entries in stored.values():
        gun = stored_source(entries) if entries else None
        guns.append(gun if gun and (if_in_scene(gun.object) or not entries["had_object"]) else None)
    return guns
