"""Keeping shots on their spots when the artist applies a target's transforms or sets its origin.

A spot is in its target's own space, which those commands change. So the volley also keeps a few
points of each target, its anchors, and a spot is moved as they have moved since.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Object

from ....solvers.anchors import find_common_transform
from ....solvers.checks import Array
from ....solvers.vectors import transform_points
from ...common.arrays import as_triple
from ...common.lookup import deduplicate
from ...common.metadata import METADATA_KEY, is_artists, pack_list, update_metadata
from ...rigs.skeleton import Skeleton
from .shots import StoredShot

_ANCHOR_COUNT = 24


def store_anchors(volley: Object, shots: Iterable[StoredShot]) -> None:
    """Keep the anchors of the artist's objects that these shots land on."""
    entries = []
    for target in deduplicate(shot.target for shot in shots):
        items, name = _find_points(target) if target and is_artists(target) else ((), "")
        if len(items):
            indices = _spread_indices(len(items))
            points = _read_points(items, name, indices).ravel().tolist()
            entries.append({"target": target, "indices": indices, "points": points})
    update_metadata(volley, anchors=pack_list(entries) or None)


def follow_anchors(volley: Object, shots: list[StoredShot]) -> list[StoredShot]:
    """Return the shots with their spots in the spaces that their targets have now."""
    matrices = {}
    for entry in volley[METADATA_KEY].get("anchors", {}).values():
        matrix = _find_change_of_space(entry) if entry.get("target") else None
        if matrix is not None:
            matrices[entry["target"]] = matrix
    followed = []
    for shot in shots:
        if shot.target in matrices:
            spot = transform_points(matrices[shot.target], np.array(shot.spot))
            followed.append(replace(shot, spot=as_triple(spot.astype(np.float32))))
        else:
            followed.append(shot)
    return followed


def _find_change_of_space(entry: Any) -> Array | None:
    """Return the (4, 4) matrix from a target's stored space to today's, if they differ."""
    target = entry["target"]
    items, name = _find_points(target)
    indices = np.array(entry["indices"])
    is_left = indices < len(items)
    if not is_left.any():
        return None
    before = np.reshape(entry["points"], (-1, 3))[is_left]
    after = _read_points(items, name, indices[is_left].tolist())
    if np.array_equal(before, after) or not np.isfinite([before, after]).all():
        return None
    matrix = find_common_transform(before, after)
    # A spot on a character is in the space of its chest bone, of which only the scale changes.
    if matrix is not None and target.pose and Skeleton(target).find_chest():
        scale = np.cbrt(abs(np.linalg.det(matrix)))
        return np.diag([scale, scale, scale, 1])
    return matrix


def _find_points(obj: Object) -> tuple[Any, str]:
    """Return the vertices, bones or control points of an object, and the name of their place."""
    data: Any = obj.data
    if obj.type == "MESH":
        return data.vertices, "co"
    if obj.type == "ARMATURE":
        return data.bones, "tail_local"
    splines = data.splines if obj.type in {"CURVE", "SURFACE"} else ()
    return [point for spline in splines for point in (*spline.points, *spline.bezier_points)], "co"


def _spread_indices(count: int) -> list[int]:
    """Return a few indices below `count`. The gaps are uneven, so as to follow no row of a grid."""
    if count <= _ANCHOR_COUNT:
        return list(range(count))
    shares = np.sqrt(np.arange(_ANCHOR_COUNT) * 1.618 + 2) * 7 % 1
    return sorted(set((shares * count).astype(int).tolist()))


def _read_points(items: Any, name: str, indices: list[int]) -> Array:
    """Return the (N, 3) places of some of the items."""
    return np.array([getattr(items[index], name)[:3] for index in indices], float)
