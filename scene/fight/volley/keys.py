"""The keys with which the artist retimes a volley in the timeline.

Each shot is a key on its volley, at its landing frame. The list follows only what the artist does
to those very keys: moving, deleting or duplicating them. So the action that they were written to
has a stamp, and each key has its shot's number in a setting that only its duplicates inherit.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import FCurve, Object

from ...common.animation import (
    CONSTANT,
    find_curves_on,
    make_action_single_user,
    remove_keys,
    write_keys,
)
from ...common.arrays import read_property
from ...common.compat import get_action_curves, get_played_curves, has_users, split_action
from ...common.ownership import read_written, store_written
from .shots import ADDED, StoredShot, count_free_numbers, sort_by_time

_PROPERTY = "_shots"
"""The custom property that carries the keys. It is an array, with a curve on each element."""
_DATA_PATH = f'["{_PROPERTY}"]'
_CURVE_COUNT = 64
"""How many curves the shots take turns on.

Blender merges the keys of one curve that come to stand on one frame, so neighbours get curves of
their own.
"""
_STAMP = "shield_cast_shots"
"""A custom property of an action: a checksum of the list whose keys were written to it."""
_FIRST_SIGN = 1000
"""A key's Back setting, which constant keys do not use, is this plus its shot's number."""
_GENERATING = {
    f'["{name}"]': name for name in ("count", "seed", "rhythm", "at", "miss_share", "body_share")
}
"""By data path, the custom properties of a volley whose change generates a new list."""


class _Key(NamedTuple):
    """Describes one key on the curves of the shots."""

    frame: float
    number: int
    is_signed: bool
    """Whether we wrote it, or the key that it is a duplicate of."""


def apply_key_edits(volley: Object, shots: list[StoredShot]) -> list[StoredShot]:
    """Return the shots as their keys have them, which the artist may move, delete or duplicate."""
    if _PROPERTY not in volley:
        return shots
    stamp = read_written(volley).get(_STAMP)
    curves = _find_curves(volley)
    if not curves:
        return [] if stamp and _were_all_keys_deleted(volley, stamp) else shots
    # An earlier release stamped nothing.
    if stamp and volley.animation_data.action.get(_STAMP) != stamp:
        return shots

    keys = _read_keys(curves)
    keyed_all = _find_frames_keyed_all(curves, keys)
    frames_by_number = defaultdict(list)
    inserted_by_number = defaultdict(list)
    for key in keys:
        is_inserted = key.frame in keyed_all and not key.is_signed
        by_number = inserted_by_number if is_inserted else frames_by_number
        by_number[key.number].append(round(key.frame))
    free_numbers = count_free_numbers(shots)
    edited = []
    for shot in shots:
        frames = _sort_by_distance(frames_by_number[shot.number], shot.frame)
        if not frames and not stamp:
            frames = _sort_by_distance(inserted_by_number[shot.number], shot.frame)[:1]
        if not frames:
            continue
        # Of a key and its duplicates, the one that has moved least is the shot itself.
        nearest, *duplicates = frames
        edited.append(shot if nearest == shot.frame else shot.with_edits(frame=nearest))
        for frame in duplicates:
            edited.append(replace(shot, frame=frame, number=next(free_numbers), origin=ADDED))
    return sort_by_time(edited)


def key_shots(volley: Object, shots: Iterable[StoredShot]) -> None:
    """Give the volley a key for each of these shots, and no others."""
    _hold_keyed_settings(volley)
    keys = [_Key(shot.frame, shot.number, is_signed=True) for shot in sort_by_time(shots)]
    stamp = f"{zlib.crc32(np.array(keys, np.int64).tobytes()):08x}"
    # Writing them again would lose which of them are selected.
    if not keys or _PROPERTY not in volley or keys != sorted(_read_keys(_find_curves(volley))):
        _write_shot_keys(volley, keys)
    store_written(volley, read_written(volley) | {_STAMP: stamp})
    for action in bpy.data.actions:
        # One that the artist once emptied must not empty a later list.
        if action.get(_STAMP) == stamp and not action.library and not _has_shot_curves(action):
            del action[_STAMP]
    if keys and volley.animation_data.action.get(_STAMP) != stamp:
        make_action_single_user(volley).action[_STAMP] = stamp  # pyright: ignore[reportOptionalSubscript]


def _write_shot_keys(volley: Object, keys: list[_Key]) -> None:
    """Replace the curves of the shots. The volley keeps its action, unless that is left empty."""
    if not keys:
        remove_keys(volley, {_DATA_PATH})
    elif _find_curves(volley):
        make_action_single_user(volley)
        for curve in _find_curves(volley):
            get_action_curves(volley).remove(curve)
    shots_by_frame = Counter(key.frame for key in keys)
    most_on_one_frame = max(shots_by_frame.values(), default=1)
    curve_count = min(len(keys), max(_CURVE_COUNT, most_on_one_frame))
    volley[_PROPERTY] = [0] * max(curve_count, 1)
    for index in range(curve_count):
        frames, numbers, _ = np.array(keys[index::curve_count], np.float32).T
        (curve,) = write_keys(volley, _DATA_PATH, frames, numbers, CONSTANT, first_part=index)
        curve.keyframe_points.foreach_set("back", numbers + _FIRST_SIGN)


def _hold_keyed_settings(volley: Object) -> None:
    """Give the keys of a setting that generates the list the value that it was generated with.

    Pressing I keys these too. The next change of frame would bring the old value back, and the next
    Update the old list. A curve that does animate its setting is left alone.
    """
    outdated = []
    for curve in find_curves_on(volley, *_GENERATING):
        values = list({point.co.y for point in curve.keyframe_points})
        setting = volley.get(_GENERATING[curve.data_path])
        if len(values) == 1 and setting is not None and not np.allclose(values, setting):
            outdated.append(curve.data_path)
    if not outdated:
        return
    make_action_single_user(volley)
    for curve in find_curves_on(volley, *outdated):
        setting = volley[_GENERATING[curve.data_path]]
        for point in curve.keyframe_points:
            point.co.y = point.handle_left.y = point.handle_right.y = setting


def _were_all_keys_deleted(volley: Object, stamp: str) -> bool:
    """Return whether the action that had the shots' keys has none now.

    If it still has them or is gone, it was only unlinked, replaced or pushed down into the NLA.
    """
    action = volley.animation_data.action if volley.animation_data else None
    # Blender may unlink an action as its last key is deleted.
    candidates = [action] if action else bpy.data.actions
    stamped = [each for each in candidates if each.get(_STAMP) == stamp]
    if not action:
        stamped = [each for each in stamped if not has_users(each, beyond=each.use_fake_user)]
    return bool(stamped) and not any(map(_has_shot_curves, stamped))


def _has_shot_curves(action: bpy.types.Action) -> bool:
    for part in split_action(action):
        if any(curve.data_path == _DATA_PATH for curve in get_played_curves(part)):
            return True
    return False


def _find_curves(volley: Object) -> list[FCurve]:
    return find_curves_on(volley, _DATA_PATH)


def _read_keys(curves: list[FCurve]) -> list[_Key]:
    """Return the keys of these curves. One that we did not sign has its number as its value."""
    keys = []
    for curve in curves:
        points = read_property(curve.keyframe_points, "co", 2).tolist()
        signs = read_property(curve.keyframe_points, "back").tolist()
        for (frame, value), sign in zip(points, signs, strict=True):
            is_signed = sign >= _FIRST_SIGN
            keys.append(_Key(frame, round(sign - _FIRST_SIGN if is_signed else value), is_signed))
    return keys


def _find_frames_keyed_all(curves: list[FCurve], keys: list[_Key]) -> set[float]:
    """Return the frames on which every curve has a key, as after Insert Keyframes or a bake."""
    counts = Counter(key.frame for key in keys)
    return {frame for frame, count in counts.items() if count >= len(curves)}


def _sort_by_distance(frames: list[int], origin: int) -> list[int]:
    return sorted(frames, key=lambda frame: abs(frame - origin))
