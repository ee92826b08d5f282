"""The table in which a fight keeps the pose hashes of each of its frames."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ..common.arrays import read_rows
from ..common.lookup import get_mesh
from ..common.metadata import pack_list, read_metadata, unpack_objects
from .impacts.records import POSE_TABLE, find_table_helper, store_table
from .sampling.hashing import ShotHashes

_SHOT_PREFIXES = {False: "shot_", True: "guarded_shot_"}
"""What the columns for the artist's own shots start with, by whether the guards were on."""
_PREFIXES = ("", "free_", *_SHOT_PREFIXES.values())
_ROW = np.dtype(
    [
        *((prefix + name, float, 3) for prefix in _PREFIXES for name in ("sines", "cosines")),
        ("frame", int),
    ]
)


class PoseTable(NamedTuple):
    """Holds the hashes of F frames. Once stored, a hash has only its first six numbers."""

    frames: range
    whole: Array
    """(F, 6) of all that is watched."""
    free: Array
    """(F, 6) of the part that the fight does not move."""
    shots: Mapping[bool, ShotHashes]
    """Of the artist's own shots, by whether the guards were on."""


def store_pose_table(holder: Object, table: PoseTable) -> None:
    """Keep the table on the fight's object."""
    rows = np.zeros(len(table.frames), _ROW)
    rows["frame"] = table.frames
    columns = {"": table.whole, "free_": table.free}
    entries = {}
    for is_guarded, shots in table.shots.items():
        prefix = _SHOT_PREFIXES[is_guarded]
        unread = np.full(6, np.nan)
        hashes = [shots.by_frame.get(frame, unread)[:6] for frame in table.frames]
        columns[prefix] = np.reshape(hashes, (-1, 6))
        entries[prefix + "objects"] = pack_list(shots.objects)
        entries[prefix + "frames"] = [shots.rehearsed.start, shots.rehearsed.stop]
    for prefix, hashes in columns.items():
        rows[prefix + "sines"] = hashes[:, :3]
        rows[prefix + "cosines"] = hashes[:, 3:6]
    store_table(holder, POSE_TABLE, rows, "sines", **entries)


def read_pose_table(holder: Object) -> PoseTable | None:
    """Return the table that the fight's object keeps. One of an earlier release may have none."""
    helper = find_table_helper(holder, POSE_TABLE)
    if not helper:
        return None
    rows = read_rows(get_mesh(helper), _ROW, "sines")
    first = int(rows["frame"][0]) if len(rows) else 0
    frames = range(first, first + len(rows))
    columns = {
        prefix: np.column_stack([rows[prefix + "sines"], rows[prefix + "cosines"]])
        for prefix in _PREFIXES
    }
    entries = read_metadata(helper)
    shots = {}
    for is_guarded, prefix in _SHOT_PREFIXES.items():
        if prefix + "objects" in entries:
            hashes = zip(frames, columns[prefix], strict=True)
            by_frame = {frame: row for frame, row in hashes if not np.isnan(row[0])}
            objects = list(unpack_objects(entries[prefix + "objects"]))  # pyright: ignore
            shots[is_guarded] = ShotHashes(objects, range(*entries[prefix + "frames"]), by_frame)
    return PoseTable(frames, columns[""], columns["free_"], shots)
