"""Each shot is a key on its volley, at its landing frame. The key's value is the shot's number."""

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
from .shots import ADDED, StoredShot, free_numbers, in_time_order

_FIELD = "_shots"
_PATH = f'["{_FIELD}"]'
_LANES = 64
"""Blender merges the keys of one curve that come to stand on one frame, so neighbours get curves
of their own."""


def keyed_shots(volley: Object, shots: list[StoredShot]) -> list[StoredShot]:
    """The list, after what the artist has done to its keys since they were written."""
    in_strips = [
        c
        for strip in get_playing_strips(volley)
        for c in get_played_curves(strip)
        if c.data_path == _PATH
    ]
    if _FIELD not in volley or in_strips:
        return shots
    frames = defaultdict(list)
    for frame, number in _keys(volley):
        frames[number].append(frame)
    numbers = free_numbers(shots)
    kept = []
    for shot in shots:
        # Of a key and its duplicates, the one that has stayed is the shot itself.
        own = sorted(frames[shot.number], key=lambda frame, at=shot.frame: abs(frame - at))
        kept += [shot if frame == shot.frame else shot.edited(frame=frame) for frame in own[:1]]
        kept += [
            replace(shot, frame=frame, number=next(numbers), origin=ADDED) for frame in own[1:]
        ]
    return in_time_order(kept)


def key_shots(volley: Object, shots: Iterable[StoredShot]) -> None:
    keys = np.reshape([(shot.frame, shot.number) for shot in in_time_order(shots)], (-1, 2))
    # Writing them again would lose which of them are selected.
    if _FIELD in volley and np.array_equal(keys, sorted(_points(volley))):
        return
    remove_keys(volley, {_PATH})
    crowd = max(Counter(keys[:, 0]).values(), default=1)
    lanes = min(len(keys), max(_LANES, crowd))
    volley[_FIELD] = [0] * max(lanes, 1)
    for lane in range(lanes):
        frames, numbers = keys[lane::lanes].T
        write_keys(volley, _PATH, frames, numbers, CONSTANT, first_part=lane)


def _points(volley: Object) -> list[list[float]]:
    curves = find_curves_on(volley, _PATH)
    return [
        point
        for curve in curves
        for point in read_property(curve.keyframe_points, "co", 2).tolist()
    ]


def _keys(volley: Object) -> list[tuple[int, int]]:
    return [(round(frame), round(number)) for frame, number in _points(volley)]
