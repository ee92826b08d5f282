"""The keys with which the artist retimes a volley in the timeline.

Each shot is a key on its volley, at its landing frame. The key's value is the shot's number.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...common.animation import (
    CONSTANT,
    find_curves_on,
    get_playing_strips,
    remove_keys,
    write_keys,
)
from ...common.arrays import read_property
from ...common.compat import get_played_curves
from .shots import ADDED, StoredShot, count_free_numbers, sort_by_time

_PROPERTY = "_shots"
"""The custom property that carries the keys. It is an array, with a curve on each element."""
_DATA_PATH = f'["{_PROPERTY}"]'
_CURVE_COUNT = 64
"""How many curves the shots take turns on.

Blender merges the keys of one curve that come to stand on one frame, so neighbours get curves of
their own.
"""


def apply_key_edits(volley: Object, shots: list[StoredShot]) -> list[StoredShot]:
    """Return the shots as their keys have them, which the artist may move, delete or duplicate."""
    if _PROPERTY not in volley or _are_keys_in_a_strip(volley):
        return shots
    frames_by_number = defaultdict(list)
    for frame, number in _read_keys(volley):
        frames_by_number[round(number)].append(round(frame))
    free_numbers = count_free_numbers(shots)
    edited = []
    for shot in shots:
        frames = _sort_by_distance(frames_by_number[shot.number], shot.frame)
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
    keys = [(shot.frame, shot.number) for shot in sort_by_time(shots)]
    # Writing them again would lose which of them are selected.
    if keys and _PROPERTY in volley and keys == sorted(_read_keys(volley)):
        return
    remove_keys(volley, {_DATA_PATH})
    shots_by_frame = Counter(frame for frame, _ in keys)
    most_on_one_frame = max(shots_by_frame.values(), default=1)
    curve_count = min(len(keys), max(_CURVE_COUNT, most_on_one_frame))
    volley[_PROPERTY] = [0] * max(curve_count, 1)
    for index in range(curve_count):
        frames, numbers = np.transpose(keys[index::curve_count])
        write_keys(volley, _DATA_PATH, frames, numbers, CONSTANT, first_part=index)


def _are_keys_in_a_strip(volley: Object) -> bool:
    """Return whether the keys were pushed down into the NLA, which is not the same as deleted."""
    for strip in get_playing_strips(volley):
        if any(curve.data_path == _DATA_PATH for curve in get_played_curves(strip)):
            return True
    return False


def _read_keys(volley: Object) -> list[tuple[float, float]]:
    """Return the frame and the value of each key."""
    keys = []
    for curve in find_curves_on(volley, _DATA_PATH):
        points = read_property(curve.keyframe_points, "co", 2).tolist()
        keys += [(frame, value) for frame, value in points]
    return keys


def _sort_by_distance(frames: list[int], origin: int) -> list[int]:
    return sorted(frames, key=lambda frame: abs(frame - origin))
