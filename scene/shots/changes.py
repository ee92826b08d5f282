"""Telling that a shot or a target was changed, without playing the animation again."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from bpy.types import ID, Object

from ..blender.arrays import read
from ..blender.keys import animated_paths, playing_curves, strips_of
from ..blender.lookup import node_groups_of
from ..model.stamps import role_of
from ..reading.ranges import animatable_parts

_TRANSFORM = ("location", "rotation_euler", "rotation_quaternion", "scale")
_NOT_MOTION = {"color", '["glow"]', '["pattern"]', '["until_struck"]'}


def checksum_of(objects: Iterable[Object | None]) -> str:
    """Of their keys, their unkeyed transforms and fields, and the settings that make shots."""
    total = 0
    for obj in objects:
        for fact in _facts(obj) if obj and obj.users_collection else ["deleted"]:
            total = zlib.crc32(fact if isinstance(fact, bytes) else repr(fact).encode(), total)
    return f"{total:08x}"


def _facts(obj: Object) -> Iterator[object]:
    for block in animatable_parts(obj):
        for curve in playing_curves(block):
            if curve.data_path not in _NOT_MOTION:
                yield read(curve.keyframe_points, "co", 2).tobytes()
        yield [(strip.frame_start, strip.frame_end) for strip in strips_of(block)]
    animated = animated_paths(obj)
    if not obj.rigid_body:
        yield [tuple(getattr(obj, path)) for path in _TRANSFORM if path not in animated]
    if role_of(obj):
        paths = {f'["{name}"]': value for name, value in obj.items() if isinstance(value, float)}
        yield [
            value
            for path, value in sorted(paths.items())
            if path not in animated | _NOT_MOTION and not path.startswith('["_')
        ]
    for system in obj.particle_systems:
        yield system.seed, _settings(system.settings)
    for group in node_groups_of(obj):
        if not role_of(group) and not group.animation_data:
            inputs = [socket for node in group.nodes for socket in node.inputs]
            yield (
                len(group.links),
                [_plain(getattr(socket, "default_value", 0)) for socket in inputs],
            )


def _settings(block: ID) -> list[object]:
    animated = animated_paths(block)
    return [
        _plain(getattr(block, prop.identifier))
        for prop in block.bl_rna.properties
        if prop.type in {"FLOAT", "INT"}
        and not prop.is_readonly
        and prop.identifier not in animated
        and not prop.identifier.startswith("active")
    ]


def _plain(value: Any) -> object:
    """Numbers only, as names and addresses change for no reason."""
    if isinstance(value, int | float):
        return value
    return tuple(value) if hasattr(value, "__len__") and not isinstance(value, str) else None
