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
from ..projectiles.base import format_shot_name
from .found import Impact, format_body_name
from .settings import BODY

IMPACTS = "Impacts"
POSE_TABLE = "Poses"
"""The names of the fight's two tables."""
_VECTORS = ("location", "normal", "velocity", "local", "local_normal")
IMPACT_ROW = np.dtype(
    [
        *((name, float, 3) for name in _VECTORS),
        *((name, float) for name in ("frame", "size")),
        *((name, int) for name in ("projectile", "target", "index", "broke")),
    ]
)
"""One stored `Impact`. `projectile` and `target` are indices into the metadata's `objects`."""
_NO_INDEX = -(2**31)
"""The `index` of a shot that is a whole object."""


def find_fight_object() -> Object | None:
    """Return the scene's own fight object, or else one that was linked with its characters."""
    fights = find_local_objects(Role.FIGHT) or find_objects(Role.FIGHT)
    return fights[0] if fights else None


def add_holder(name: str, role: Role) -> Object:
    """Add an object that only keeps data, so that copying and appending take that data along."""
    holder = bpy.data.objects.new(name, None)
    write_metadata(holder, role)
    lock_in_place(holder)
    holder.empty_display_size = 0
    put_in_scene(holder)
    return holder


def store_table(fight: Object, name: str, rows: Array, position: str, **entries: object) -> None:
    """Store (N,) rows as a mesh of the fight's. The column `position` becomes its vertices.

    `entries` go into the metadata of the table's helper.
    """
    # It goes on a helper, as appending a mesh that no object has would put it in the scene.
    helper = new_helper(name, build_table_from_rows(name, rows, position))
    update_metadata(helper, table=name, **entries)
    hold_helpers(fight, [*get_helpers(fight), helper])


def find_table_helper(fight: Object, name: str) -> Object | None:
    """Return the helper that carries the fight's table with this name, if it has one."""
    for helper in fight[METADATA_KEY].get("helpers", {}).values():
        if helper and helper[METADATA_KEY].get("table") == name:
            return helper
    return None


def find_table(fight: Object, name: str) -> bpy.types.Mesh | None:
    """Return the mesh of the fight's table with this name, if it has one."""
    helper = find_table_helper(fight, name)
    return get_mesh(helper) if helper else None


def store_impacts(fight: Object, hits: Sequence[Impact]) -> None:
    """Store the impacts on the fight's object: numbers in a table, and the rest in its metadata."""
    object_indices: dict[Object, int] = {}
    for hit in hits:
        object_indices.setdefault(hit.projectile, len(object_indices))
        object_indices.setdefault(hit.target, len(object_indices))
    rows = np.zeros(len(hits), IMPACT_ROW)
    if hits:
        for name in (*_VECTORS, "frame", "size", "broke"):
            rows[name] = [getattr(hit, name) for hit in hits]
    rows["projectile"] = [object_indices[hit.projectile] for hit in hits]
    rows["target"] = [object_indices[hit.target] for hit in hits]
    rows["index"] = [_NO_INDEX if hit.index is None else hit.index for hit in hits]
    store_table(fight, IMPACTS, rows, "location")

    body_hits = [hit for hit in hits if hit.kind == BODY]
    update_metadata(
        fight,
        objects=pack_list(object_indices),
        names=[hit.name for hit in hits],
        kinds=[str(hit.kind) for hit in hits],
        reached_body=len({hit.name for hit in body_hits}),
        body=format_body_name(body_hits[0]) if body_hits else None,
    )


def read_impacts(fight: Object, wanted: slice = slice(None)) -> list[Impact]:
    """Return the impacts that the fight's object keeps, or only the `wanted` rows of them."""
    metadata = fight[METADATA_KEY]
    rows = read_rows(find_table(fight, IMPACTS), IMPACT_ROW, "location")[wanted]
    names = metadata["names"][wanted]
    kinds = metadata["kinds"][wanted]
    hits = []
    for row, name, kind in zip(rows, names, kinds, strict=True):
        projectile = metadata["objects"].get(str(row["projectile"]))
        target = metadata["objects"].get(str(row["target"]))
        index = int(row["index"])
        hit = Impact(
            projectile,
            target,
            kind,
            float(row["frame"]),
            index=None if index == _NO_INDEX else index,
            # A copied or renamed volley's shots go by its name.
            name=format_shot_name(projectile.name, index) if get_role(projectile) else name,
            size=float(row["size"]),
            broke=bool(row["broke"]),
            **{vector: row[vector] for vector in _VECTORS},
        )
        hits.append(hit)
    return hits


def find_impact_markers() -> list[TimelineMarker]:
    """Return the timeline markers that a solve added, known by their names and frames."""
    ours = set()
    for fight in find_objects(Role.FIGHT):
        for entry in fight[METADATA_KEY].get("markers", {}).values():
            ours.add((entry["name"], entry["frame"]))
    markers = bpy.context.scene.timeline_markers
    return [marker for marker in markers if (marker.name, marker.frame) in ours]


def read_marker_frames() -> list[int]:
    """Return the frames of the artist's markers, in order. One that cuts to a camera is no beat."""
    markers = set(bpy.context.scene.timeline_markers).difference(find_impact_markers())
    return sorted({marker.frame for marker in markers if not marker.camera})
