"""Writing and removing keys in bulk."""

import zlib
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, FCurve, Light, Object
from numpy.typing import ArrayLike

from .arrays import read
from .compat import action_curves, curves_of, ensure_curve, is_action_empty
from .discarding import discard
from .drivers import drivers_of

CONSTANT, LINEAR = 0, 1

MOTION_PATHS = frozenset(
    f"{delta}{channel}"
    for delta in ("", "delta_")
    for channel in ("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle")
)


def write_keys(
    obj: Object | Light,
    path: str,
    frames: ArrayLike,
    values: ArrayLike,
    interpolation: ArrayLike = LINEAR,
) -> list[FCurve]:
    """Key every part of `path`. `values` has a row for each frame."""
    animation = own_action(obj)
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


def own_action(obj: Object | Light) -> bpy.types.AnimData:
    """The object's animation data, with an action that nothing else uses. A duplicate shares it."""
    animation = obj.animation_data_create()
    assert animation
    action = animation.action
    if action and (action.users > 1 or action.library):
        animation.action = action.copy()
    return animation


def remove_keys(obj: Object, paths: set[str]) -> None:
    """An action that is left empty goes too."""
    if not any(curve.data_path in paths for curve in action_curves(obj)):
        return
    action = own_action(obj).action
    curves = action_curves(obj)
    for curve in [curve for curve in curves if curve.data_path in paths]:
        curves.remove(curve)
    if action and is_action_empty(action):
        obj.animation_data.action = None
        discard([action])


def strips_of(block: Any) -> list[bpy.types.NlaStrip]:
    """Those that play."""
    tracks = block.animation_data.nla_tracks if block.animation_data else ()
    return [strip for track in tracks if not track.mute for strip in track.strips if not strip.mute]


def playing_curves(block: ID) -> list[FCurve]:
    """Those of the block's action and of its NLA strips."""
    return [*action_curves(block), *(c for strip in strips_of(block) for c in curves_of(strip))]


def animated_paths(block: ID) -> set[str]:
    """What keys or drivers change."""
    curves = [*playing_curves(block), *drivers_of(block)]
    return {curve.data_path for curve in curves if not curve.mute}


def is_as_written(curve: FCurve, interpolation: int) -> bool:
    """Whether the artist left alone all that `checksum` does not see."""
    kinds = read(curve.keyframe_points, "interpolation", 0, np.int32)
    plain = not curve.modifiers and not curve.mute and curve.extrapolation == "CONSTANT"
    return plain and bool((kinds == interpolation).all())


def checksum(obj: Object, path: str) -> str:
    """Changes when the keys on `path` do."""
    curves = [curve for curve in action_curves(obj) if curve.data_path == path]
    curves.sort(key=lambda curve: curve.array_index)
    keys = b"".join(read(curve.keyframe_points, "co", 2).tobytes() for curve in curves)
    return f"{zlib.crc32(keys):08x}"
