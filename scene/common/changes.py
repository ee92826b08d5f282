"""Telling that the scene was edited, without playing the animation again.

A checksum is of what is the same on every frame: keys, and the values that nothing animates. It
leaves out names, and all that a search wrote.
"""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Object

from .animation import animated_paths, playing_curves, strips_of
from .arrays import read_property
from .lookup import mesh_of
from .metadata import OVERLAY_ROLES, role_of
from .nodes import input_path, inputs_of
from .timeline import animatable_parts, gather_dependencies
from .visibility import is_barrier, may_be_seen

_POSE = ("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale")
_NOT_MOTION = {"color", '["size"]', '["glow"]', '["pattern"]', '["until_struck"]'}
_ONLY_INTERFACE = ("active", "is_active", "is_override", "show_expanded", "show_in_", "show_on_")
_NOT_SETTINGS = {*ID.bl_rna.properties.keys(), "trail_count"}
"""Blender changes the last as it opens a file."""


def checksum_of(objects: Iterable[Object]) -> str:
    return checksums_of(objects)[0]


def checksums_of(objects: Iterable[Object], *also: object) -> list[str]:
    """Of the objects and all that moves them, in any order.

    The second leaves out the settings, whose defaults differ between versions of Blender.
    """
    whole = []
    portable = []
    for obj in gather_dependencies(objects):
        facts = list(_facts(obj))
        plain = [fact for fact in facts if not isinstance(fact, _Settings)]
        whole.append(_digest(facts))
        portable.append(whole[-1] if len(plain) == len(facts) else _digest(plain))
    fps = bpy.context.scene.render.fps
    return [_digest([*sorted(digests), *also, fps]) for digests in (whole, portable)]


class _Settings(tuple[object, ...]):
    """Of a constraint, a modifier or a particle system."""


def _digest(facts: Iterable[object]) -> str:
    digest = hashlib.blake2b(digest_size=8)
    for fact in facts:
        digest.update(fact.tobytes() if isinstance(fact, np.ndarray) else repr(fact).encode())
    return digest.hexdigest()


def _facts(obj: Object) -> Iterator[object]:
    yield bool(obj.users_collection), is_barrier(obj) and may_be_seen(obj)
    yield bool(obj.parent), np.array(obj.matrix_parent_inverse, float)
    for block in animatable_parts(obj):
        yield from _keys(block)
    animated = animated_paths(obj)
    bones = obj.pose.bones[:] if obj.pose else []
    for holder in bones if obj.rigid_body else [obj, *bones]:
        yield _still_values(holder, _POSE, animated)
    if role_of(obj):
        fields = {f'["{name}"]': value for name, value in obj.items() if name[0] != "_"}
        yield [_plain(fields[path]) for path in sorted(fields.keys() - animated - _NOT_MOTION)]
    for constraint in (c for holder in [obj, *bones] for c in holder.constraints):
        if role_of(getattr(constraint, "target", None)) not in OVERLAY_ROLES:
            yield _Settings((constraint.type, _settings(constraint, animated)))
    yield from _shape(obj, animated)


def _keys(block: ID) -> Iterator[object]:
    for curve in playing_curves(block):
        if curve.data_path not in _NOT_MOTION:
            points = curve.keyframe_points
            yield from (
                read_property(points, name, 2) for name in ("co", "handle_left", "handle_right")
            )
            yield read_property(points, "interpolation", 0, np.int32)
            yield curve.mute, curve.extrapolation, len(curve.modifiers)
    for strip in strips_of(block):
        yield strip.frame_start, strip.frame_end, strip.action_frame_start, strip.repeat
        yield from ["reversed"] * strip.use_reverse


def _shape(obj: Object, animated: set[str]) -> Iterator[object]:
    if obj.type == "MESH":
        yield read_property(mesh_of(obj).vertices, "co", 3)
    for system in obj.particle_systems:
        yield _Settings((system.seed, _settings(system.settings, animated_paths(system.settings))))
    for modifier in obj.modifiers:
        group = getattr(modifier, "node_group", None)
        if role_of(group) or modifier.type == "PARTICLE_SYSTEM":
            continue
        yield _Settings((modifier.type, _settings(modifier, animated)))
        if group and not group.animation_data:
            sockets = [socket for node in group.nodes for socket in node.inputs]
            yield _Settings(
                (len(group.links), [_plain(getattr(s, "default_value", 0)) for s in sockets])
            )
            for name, value in inputs_of(modifier).items():
                yield input_path(modifier, name) in animated or _plain(value)


def _settings(holder: Any, animated: set[str]) -> list[object]:
    """Those that are not at their defaults, so that a setting which Blender gains is no edit."""
    names = [
        prop.identifier
        for prop in holder.bl_rna.properties
        if prop.type in {"FLOAT", "INT", "BOOLEAN", "ENUM"} and not prop.is_readonly
        if not prop.identifier.startswith(_ONLY_INTERFACE) and prop.identifier not in _NOT_SETTINGS
        if getattr(holder, prop.identifier) != prop.default
    ]
    return _still_values(holder, names, animated)


def _still_values(holder: Any, names: Iterable[str], animated: set[str]) -> list[object]:
    prefix = "" if isinstance(holder, ID) else f"{holder.path_from_id()}."
    return [
        (name, _plain(getattr(holder, name))) for name in names if prefix + name not in animated
    ]


def _plain(value: Any) -> object:
    """Addresses change for no reason."""
    if isinstance(value, int | float | str):
        return value
    is_numbers = hasattr(value, "__len__") and not hasattr(value, "keys")
    return [_plain(part) for part in value] if is_numbers and not isinstance(value, set) else None
