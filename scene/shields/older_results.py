"""Pins and bakes that keep working the way that an older release made them."""

import zlib

from bpy.types import Constraint, Object

from ..common.animation import constraints_to, playing_curves
from ..common.arrays import read_property
from ..common.changes import checksum_of
from ..common.helpers import helpers_of
from ..common.metadata import is_artists
from ..common.timeline import animatable_parts, gather_dependencies


def has_own_empties(result: Object, skin: Object) -> bool:
    """Whether a pin hangs on three empties, as in format 1. A duplicate's are on another skin."""
    empties = [helper for helper in helpers_of(result) if helper.type == "EMPTY"]
    return skin in gather_dependencies(empties)


def constraints_to_empties(result: Object) -> list[Constraint]:
    """Such a pin copies the transform of the first."""
    return constraints_to(result, {"COPY_TRANSFORMS"}, [*helpers_of(result), None])


def checksum_like(stored: str, objects: list[Object]) -> str:
    """Of the kind that a bake stored: none in format 1, and only of keys in format 2."""
    if not stored.startswith("keys "):
        return stored and checksum_of(objects)
    total = 0
    for obj in filter(is_artists, gather_dependencies(objects)):
        for block in animatable_parts(obj):
            for curve in playing_curves(block):
                total ^= zlib.crc32(read_property(curve.keyframe_points, "co", 2).tobytes())
    return f"keys {total:08x}"
