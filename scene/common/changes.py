"""Telling that the scene was edited, without playing the animation again.

A checksum is of what is the same on every frame: keys, and the values that nothing animates. It
leaves out names, and all that a search wrote.
"""

import hashlib
import zlib
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Object

from .animation import find_animated_paths, get_playing_curves, get_playing_strips
from .arrays import read_property
from .jobs import Job
from .lookup import get_mesh
from .metadata import OVERLAY_ROLES, get_role
from .modifiers import get_input_path, read_modifier_inputs
from .timeline import gather_animated_blocks, gather_dependencies
from .visibility import is_barrier, may_be_seen

_POSE = ("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale")
_CHANNELS = {
    **dict.fromkeys(("location", "rotation_euler", "scale"), 3),
    **dict.fromkeys(("delta_location", "delta_rotation_euler", "delta_scale"), 3),
    **dict.fromkeys(("rotation_quaternion", "delta_rotation_quaternion", "rotation_axis_angle"), 4),
    "matrix_parent_inverse": 16,
}
_NOT_MOTION = {"color", '["size"]', '["glow"]', '["pattern"]', '["until_struck"]'}
_ONLY_INTERFACE = ("active", "is_active", "is_override", "show_expanded", "show_in_", "show_on_")
_NOT_SETTINGS = {*ID.bl_rna.properties.keys(), "trail_count"}
"""Blender changes the last as it opens a file."""


def compute_checksum(objects: Iterable[Object]) -> str:
    """Return a checksum of the objects and all that moves them, in any order."""
    digests = [digest_object(obj)[0] for obj in gather_dependencies(objects)]
    return combine_digests(digests)


def checksums_job(
    objects: Iterable[Object], *also: object, leave_out: Container[Object] = ()
) -> Job[tuple[str, str]]:
    """Work out two checksums of the objects, all that moves them and `also`, in short steps.

    The second leaves out the settings, whose defaults differ between versions of Blender.
    """
    plain = _PlainDigests()
    others = []
    plain_digests = []
    for obj in dict.fromkeys(objects):
        if is_plain(obj):
            plain_digests.append(plain.digest(obj))
        else:
            others.append(obj)
        yield 0.0
    whole = list(plain_digests)
    portable = list(plain_digests)
    for obj in gather_dependencies(others):
        if obj in leave_out:
            continue
        with_settings, without_settings = digest_object(obj)
        whole.append(with_settings)
        portable.append(without_settings)
        yield 1.0
    return combine_digests(whole, *also), combine_digests(portable, *also)


def digest_object(obj: Object) -> tuple[str, str]:
    """Return the digests of one object, with its settings and without."""
    facts = list(_facts(obj))
    portable_facts = [fact for fact in facts if not isinstance(fact, _Settings)]
    whole = _digest(facts)
    return whole, whole if len(portable_facts) == len(facts) else _digest(portable_facts)


def combine_digests(digests: Iterable[str], *also: object) -> str:
    """Return one checksum of digests in any order, of `also` and of the frame rate."""
    return _digest([*sorted(digests), *also, bpy.context.scene.render.fps])


def is_plain(obj: Object) -> bool:
    """Return whether its transform, its mesh and those of its parents say all about its shape."""
    if obj.modifiers or obj.rigid_body or obj.instance_type != "NONE" or get_role(obj):
        return False
    # What a fight lays over an object comes and goes, and must not change the answer.
    for constraint in obj.constraints:
        if get_role(getattr(constraint, "target", None)) not in OVERLAY_ROLES:
            return False
    if obj.animation_data and _has_artists_animation(obj):
        return False
    if obj.type == "MESH":
        mesh = get_mesh(obj)
        if mesh.shape_keys or mesh.animation_data or obj.mode != "OBJECT":
            return False
    elif obj.type != "EMPTY":
        return False
    return not obj.parent or (obj.parent_type == "OBJECT" and is_plain(obj.parent))


def _has_artists_animation(obj: Object) -> bool:
    animation = obj.animation_data
    if animation.action or animation.nla_tracks:
        return True
    return not all(curve.data_path.startswith("constraints[") for curve in animation.drivers)


class _PlainDigests:
    """Digests plain objects. A set has thousands, so their channels are read all at once."""

    def __init__(self) -> None:
        self._meshes: dict[ID, str] = {}
        self._digests: dict[Object, str] = {}

    def digest(self, obj: Object) -> str:
        if obj not in self._digests:
            channels = self._channels.get(obj, b"")
            mesh = self._digest_mesh(get_mesh(obj)) if obj.type == "MESH" else ""
            parent = self.digest(obj.parent) if obj.parent else ""
            text = f"{obj.rotation_mode} {mesh} {parent}".encode()
            self._digests[obj] = hashlib.blake2b(channels + text, digest_size=8).hexdigest()
        return self._digests[obj]

    @cached_property
    def _channels(self) -> dict[Object, bytes]:
        objects = bpy.context.scene.objects
        columns = [read_property(objects, name, width) for name, width in _CHANNELS.items()]
        return dict(zip(objects, map(bytes, np.hstack(columns)), strict=True))

    def _digest_mesh(self, mesh: Any) -> str:
        if mesh not in self._meshes:
            checksum = 0
            if mesh.vertices:
                checksum = zlib.crc32(
                    read_property(mesh.attributes["position"].data, "vector", 3).data
                )
            self._meshes[mesh] = f"{checksum} {len(mesh.polygons)}"
        return self._meshes[mesh]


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
    for block in gather_animated_blocks(obj):
        yield from _keys(block)
    animated = find_animated_paths(obj)
    bones = obj.pose.bones[:] if obj.pose else []
    for holder in bones if obj.rigid_body else [obj, *bones]:
        yield _still_values(holder, _POSE, animated)
    if get_role(obj):
        fields = {f'["{name}"]': value for name, value in obj.items() if name[0] != "_"}
        yield [_plain(fields[path]) for path in sorted(fields.keys() - animated - _NOT_MOTION)]
    for constraint in (c for holder in [obj, *bones] for c in holder.constraints):
        if get_role(getattr(constraint, "target", None)) not in OVERLAY_ROLES:
            yield _Settings((constraint.type, _settings(constraint, animated)))
    yield from _shape(obj, animated)


def _keys(block: ID) -> Iterator[object]:
    for curve in get_playing_curves(block):
        if curve.data_path not in _NOT_MOTION:
            points = curve.keyframe_points
            yield from (
                read_property(points, name, 2) for name in ("co", "handle_left", "handle_right")
            )
            yield read_property(points, "interpolation", 0, np.int32)
            yield curve.mute, curve.extrapolation, len(curve.modifiers)
    for strip in get_playing_strips(block):
        yield strip.frame_start, strip.frame_end, strip.action_frame_start, strip.repeat
        yield from ["reversed"] * strip.use_reverse


def _shape(obj: Object, animated: set[str]) -> Iterator[object]:
    if obj.type == "MESH":
        yield read_property(get_mesh(obj).vertices, "co", 3)
    for system in obj.particle_systems:
        yield _Settings(
            (system.seed, _settings(system.settings, find_animated_paths(system.settings)))
        )
    for modifier in obj.modifiers:
        group = getattr(modifier, "node_group", None)
        if get_role(group) or modifier.type == "PARTICLE_SYSTEM":
            continue
        yield _Settings((modifier.type, _settings(modifier, animated)))
        if group and not group.animation_data:
            sockets = [socket for node in group.nodes for socket in node.inputs]
            yield _Settings(
                (len(group.links), [_plain(getattr(s, "default_value", 0)) for s in sockets])
            )
            for name, value in read_modifier_inputs(modifier).items():
                yield get_input_path(modifier, name) in animated or _plain(value)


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
