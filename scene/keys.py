"""Writing keys in bulk, and telling a bake's keys from the artist's own."""

import zlib
from collections.abc import Mapping
from typing import Any

import bpy
import numpy as np
from bpy.types import FCurve, Object
from numpy.typing import ArrayLike

from ..solvers.checks import Array, ShieldCastError
from .compat import action_curves, ensure_curve, is_action_empty
from .meshes import read
from .records import KEY, record_of

CONSTANT, LINEAR = 0, 1

MOTION_PATHS = frozenset(
    f"{delta}{channel}"
    for delta in ("", "delta_")
    for channel in ("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle")
)


def write_keys(
    obj: Object, path: str, frames: ArrayLike, values: ArrayLike, interpolation: ArrayLike = LINEAR
) -> list[FCurve]:
    """Key every part of `path`. `values` has a row for each frame."""
    animation = _own_action(obj)
    if not animation.action:
        animation.action = bpy.data.actions.new(obj.name)
    frames = np.asarray(frames)
    curves = []
    for index, column in enumerate(np.reshape(values, (len(frames), -1)).T):
        curve = ensure_curve(obj, path, index)
        points = curve.keyframe_points
        points.add(len(frames))
        points.foreach_set("co", np.column_stack([frames, column]).astype(np.float32).ravel())
        points.foreach_set("interpolation", np.full(len(frames), interpolation, np.int32))
        curve.update()
        curves.append(curve)
    return curves


def _own_action(obj: Object) -> Any:
    """The object's animation data, with an action that nothing else uses. A duplicate shares it."""
    animation: Any = obj.animation_data_create()
    action = animation.action
    if action and (action.users > 1 or action.library):
        animation.action = action.copy()
    return animation


def is_baked(result: Object) -> bool:
    return "baked" in result[KEY]


def write_bake(result: Object, frames: ArrayLike, tracks: Mapping[str, tuple[Array, int]]) -> None:
    """`tracks` gives each path its values and its interpolation."""
    record_of(result)["baked"] = {
        path: _fingerprint(write_keys(result, path, frames, *track))
        for path, track in tracks.items()
    }


def remove_bake(result: Object) -> None:
    paths = set(record_of(result).pop("baked", {}))
    if not any(curve.data_path in paths for curve in action_curves(result)):
        return
    animation = _own_action(result)
    curves = action_curves(result)
    for curve in [curve for curve in curves if curve.data_path in paths]:
        curves.remove(curve)
    if is_action_empty(animation.action):
        bpy.data.actions.remove(animation.action)


def require_no_artist_keys(result: Object, paths: frozenset[str]) -> None:
    """Refuse if any of `paths` has keys other than an untouched bake's."""
    baked = record_of(result).get("baked", {})
    curves = list(action_curves(result))
    for path in sorted({curve.data_path for curve in curves} & {*paths, *baked}):
        if baked.get(path) != _fingerprint([c for c in curves if c.data_path == path]):
            way_out = "use Clear Bake to discard them" if path in baked else "delete them first"
            raise ShieldCastError(f'"{result.name}" has your own keys on {path}: {way_out}')


def _fingerprint(curves: list[FCurve]) -> str:
    curves = sorted(curves, key=lambda curve: curve.array_index)
    keys = b"".join(read(curve.keyframe_points, "co", 2).tobytes() for curve in curves)
    return f"{zlib.crc32(keys):08x}"
