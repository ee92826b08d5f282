"""The fight's own object, and the list of impacts that it keeps.

The list is a mesh with a vertex for each impact, as a panel can show those by the thousand.
"""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Object, TimelineMarker

from ....solvers.checks import Array
from ...common.arrays import build_table_from_rows, read_rows
from ...common.data import lock_in_place
from ...common.helpers import get_helpers, hold_helpers, new_helper
from ...common.lookup import get_mesh
from ...common.metadata import (
    METADATA_KEY,
    Role,
    find_local_objects,
    find_objects,
    get_role,
    pack_list,
    update_metadata,
    write_metadata,
)
from ...shields.objects import put_in_scene
from ..projectiles.base import numbered
from .found import Impact, body_name
from .settings import BODY

IMPACTS = "Impacts"
POSE_TABLE = "Poses"
_VECTORS = ("location", "normal", "velocity", "local", "local_normal")
ROW = np.dtype(
    [
        *((name, float, 3) for name in _VECTORS),
        *((name, float) for name in ("frame", "size")),
        *((name, int) for name in ("projectile", "target", "index", "broke")),
    ]
)
"""`projectile` and `target` are places in the stamp's `objects`."""
_NO_INDEX = -(2**31)


def fight_object() -> Object | None:
    """The scene's own, or else one that was linked with its characters."""
    return next(iter(find_local_objects(Role.FIGHT) or find_objects(Role.FIGHT)), None)


def add_holder(name: str, role: Role) -> Object:
    """An object that only keeps data, so that copying and appending take that along."""
    holder = bpy.data.objects.new(name, None)
    write_metadata(holder, role)
    lock_in_place(holder)
    holder.empty_display_size = 0
    put_in_scene(holder)
    return holder


def keep_table(fight: Object, name: str, rows: Array, position: str) -> None:
    """On a helper, as appending a mesh that no object has would put it in the scene."""
    helper = new_helper(name, build_table_from_rows(name, rows, position))
    update_metadata(helper, table=name)
    hold_helpers(fight, [*get_helpers(fight), helper])


def kept_table(fight: Object, name: str) -> bpy.types.Mesh | None:
    helpers = filter(None, fight[METADATA_KEY].get("helpers", {}).values())
    return next(
        (get_mesh(helper) for helper in helpers if helper[METADATA_KEY].get("table") == name), None
    )


def store_impacts(fight: Object, hits: Sequence[Impact]) -> None:
    objects = dict.fromkeys(obj for hit in hits for obj in (hit.projectile, hit.target))
    places = {obj: place for place, obj in enumerate(objects)}
    rows = np.zeros(len(hits), ROW)
    for name in (*_VECTORS, "frame", "size", "broke") if hits else ():
        rows[name] = [getattr(hit, name) for hit in hits]
    rows["projectile"] = [places[hit.projectile] for hit in hits]
    rows["target"] = [places[hit.target] for hit in hits]
    rows["index"] = [_NO_INDEX if hit.index is None else hit.index for hit in hits]
    keep_table(fight, IMPACTS, rows, "location")
    update_metadata(
        fight,
        objects=pack_list(objects),
        names=[hit.name for hit in hits],
        kinds=[str(hit.kind) for hit in hits],
        reached_body=len({hit.name for hit in hits if hit.kind == BODY}),
        body=next((body_name(hit) for hit in hits if hit.kind == BODY), None),
    )


def stored_impacts(fight: Object, wanted: slice = slice(None)) -> list[Impact]:
    entries = fight[METADATA_KEY]
    rows = read_rows(kept_table(fight, IMPACTS), ROW, "location")[wanted]
    hits = []
    for row, name, kind in zip(
        rows, entries["names"][wanted], entries["kinds"][wanted], strict=True
    ):
        shot, target = (entries["objects"].get(str(row[key])) for key in ("projectile", "target"))
        index = None if row["index"] == _NO_INDEX else int(row["index"])
        hit = Impact(
            shot,
            target,
            kind,
            float(row["frame"]),
            index=index,
            # A copied or renamed volley's shots go by its name.
            name=numbered(shot.name, int(row["index"])) if get_role(shot) else name,
            size=float(row["size"]),
            broke=bool(row["broke"]),
            **{vector: row[vector] for vector in _VECTORS},
        )
        hits.append(hit)
    return hits


def markers_of_impacts() -> list[TimelineMarker]:
    stored = [fight[METADATA_KEY].get("markers", {}).values() for fight in find_objects(Role.FIGHT)]
    ours = {(marker["name"], marker["frame"]) for markers in stored for marker in markers}
    return [m for m in bpy.context.scene.timeline_markers if (m.name, m.frame) in ours]


def artists_markers() -> list[int]:
    """Their frames. One that cuts to a camera is no beat."""
    others = set(bpy.context.scene.timeline_markers).difference(markers_of_impacts())
    return sorted({marker.frame for marker in others if not marker.camera})
