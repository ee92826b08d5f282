"""Recognises the pins and the bakes of older releases, which go on working as they were made."""

import zlib

from bpy.types import Constraint, Object

from ..common.animation import find_constraints_to, get_playing_curves
from ..common.arrays import read_property
from ..common.changes import compute_checksum
from ..common.helpers import get_helpers
from ..common.metadata import is_artists
from ..common.timeline import gather_animated_blocks, gather_dependencies


def has_pin_empties(result: Object, skin: Object) -> bool:
    """Return whether a pin hangs on three empties that follow `skin`, as in format 1.

    A duplicate of such a pin does not count: its empties follow the original's skin.
    """
    empties = [helper for helper in get_helpers(result) if helper.type == "EMPTY"]
    return skin in gather_dependencies(empties)


def find_pin_empty_constraints(result: Object) -> list[Constraint]:
    """Return the constraints by which a pin of format 1 copies the transform of its first empty."""
    return find_constraints_to(result, {"COPY_TRANSFORMS"}, [*get_helpers(result), None])


def compute_comparable_checksum(stored: str, objects: list[Object]) -> str:
    """Return a checksum of the objects' animation, of the same kind as the `stored` one.

    A bake of format 1 stored none, and one of format 2 covered only the keys.
    """
    if not stored:
        return stored
    if not stored.startswith("keys "):
        return compute_checksum(objects)
    total = 0
    for obj in filter(is_artists, gather_dependencies(objects)):
        for data_block in gather_animated_blocks(obj):
            for curve in get_playing_curves(data_block):
                total ^= zlib.crc32(read_property(curve.keyframe_points, "co", 2).tobytes())
    return f"keys {total:08x}"
