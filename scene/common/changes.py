"""Checksums, which tell that the scene was edited without playing the animation again.

A checksum is of what is the same on every frame: keys, and the values that nothing animates. It
leaves out names, and all that a solve wrote. A digest is the checksum of one object.

Files store checksums. Any change to what is hashed, to its order or to its `repr` makes every saved
fight out of date. So what was added later is hashed only `in_detail`, which also leaves out the
settings of the viewport. Fights are hashed in detail, and bakes are not.
"""

import hashlib
import zlib
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Constraint, FCurve, Object

from .animation import find_animated_paths, get_drivers, get_playing_curves, get_playing_strips
from .arrays import read_property
from .guard_constraints import Switches, find_switches
from .jobs import Job
from .lookup import get_mesh
from .metadata import OVERLAY_ROLES, get_role
from .modifiers import get_input_path, read_modifier_inputs
from .simulations import is_collider, is_force
from .timeline import gather_animated_blocks, gather_dependencies, is_path_switch
from .visibility import is_barrier, may_be_seen

POSE_PROPERTIES = (
    "location",
    "rotation_euler",
    "rotation_quaternion",
    "rotation_axis_angle",
    "scale",
)
_DETAILS = (
    "delta_location",
    "delta_rotation_euler",
    "delta_rotation_quaternion",
    "delta_scale",
    "rotation_mode",
    "parent_type",
)
_NLA_SETTINGS = ("use_nla", "action_influence", "action_blend_type", "action_extrapolation")
_STRIP_SETTINGS = ("action_frame_end", "blend_in", "blend_out", "blend_type", "extrapolation")
_VIEWPORT_SETTINGS = ("show_viewport", "levels", "steps", "viewport_resolution")
"""The settings of modifiers that a render takes no notice of."""
_TRANSFORM_WIDTHS = {
    "location": 3,
    "rotation_euler": 3,
    "scale": 3,
    "delta_location": 3,
    "delta_rotation_euler": 3,
    "delta_scale": 3,
    "rotation_quaternion": 4,
    "delta_rotation_quaternion": 4,
    "rotation_axis_angle": 4,
    "matrix_parent_inverse": 16,
}
"""The properties that place a plain object, and how many numbers each has."""
_LOOK_PATHS = {"color", '["size"]', '["glow"]', '["pattern"]', '["until_struck"]'}
"""The data paths that change only how an object looks, and not how it moves."""
_SETTING_TYPES = {"FLOAT", "INT", "BOOLEAN", "ENUM"}
_INTERFACE_PREFIXES = (
    "active",
    "is_active",
    "is_override",
    "show_expanded",
    "show_in_",
    "show_on_",
)
# Blender changes `trail_count` as it opens a file.
_NOT_SETTINGS = {*ID.bl_rna.properties.keys(), "trail_count"}


def compute_checksum(objects: Iterable[Object]) -> str:
    """Return a checksum of the objects and all that moves them, in any order."""
    digests = [digest_object(obj)[0] for obj in gather_dependencies(objects)]
    return combine_digests(digests)


def compute_checksums_job(
    objects: Iterable[Object],
    *also: object,
    leave_out: Container[Object] = (),
    in_detail: bool = True,
) -> Job[tuple[str, str]]:
    """Work out two checksums of the objects, all that moves them and `also`, in short steps.

    The second leaves out the settings, whose defaults differ between versions of Blender.
    """
    plain_digester = _PlainDigester()
    plain_digests = []
    other_objects = []
    for obj in dict.fromkeys(objects):
        if is_plain(obj) and not (in_detail and is_force(obj)):
            plain_digests.append(plain_digester.digest(obj))
        else:
            other_objects.append(obj)
        yield 0.0
    whole_digests = list(plain_digests)
    portable_digests = list(plain_digests)
    for obj in gather_dependencies(other_objects):
        if obj in leave_out:
            continue
        with_settings, without_settings = digest_object(obj, in_detail)
        whole_digests.append(with_settings)
        portable_digests.append(without_settings)
        yield 1.0
    return combine_digests(whole_digests, *also), combine_digests(portable_digests, *also)


def digest_object(obj: Object, in_detail: bool = False) -> tuple[str, str]:
    """Return the digests of one object, with its settings and without."""
    facts = list(_read_facts(obj, in_detail))
    portable_facts = [fact for fact in facts if not isinstance(fact, _Settings)]
    whole = _hash_facts(facts)
    if len(portable_facts) == len(facts):
        return whole, whole
    return whole, _hash_facts(portable_facts)


def combine_digests(digests: Iterable[str], *also: object) -> str:
    """Return one checksum of digests in any order, of `also` and of the frame rate."""
    return _hash_facts([*sorted(digests), *also, bpy.context.scene.render.fps])


def _hash_facts(facts: Iterable[object]) -> str:
    """Return the hash of a sequence of facts: arrays by their bytes, all else by its `repr`."""
    hasher = hashlib.blake2b(digest_size=8)
    for fact in facts:
        hasher.update(fact.tobytes() if isinstance(fact, np.ndarray) else repr(fact).encode())
    return hasher.hexdigest()


# Plain objects.


def is_plain(obj: Object) -> bool:
    """Return whether its transform, its mesh and those of its parents say all about its shape."""
    if obj.modifiers or obj.rigid_body or obj.instance_type != "NONE" or get_role(obj):
        return False
    # What a fight lays over an object comes and goes, and must not change the answer.
    for constraint in obj.constraints[:]:
        if not _is_overlay(constraint):
            return False
    if obj.animation_data and _has_artists_animation(obj):
        return False
    if obj.type == "MESH":
        mesh = get_mesh(obj)
        if mesh.shape_keys or mesh.animation_data or obj.mode != "OBJECT":
            return False
    elif obj.type != "EMPTY":
        return False
    if not obj.parent:
        return True
    return obj.parent_type == "OBJECT" and is_plain(obj.parent)


def _is_overlay(constraint: Constraint) -> bool:
    """Return whether a solve added the constraint."""
    return get_role(getattr(constraint, "target", None)) in OVERLAY_ROLES


def _has_artists_animation(obj: Object) -> bool:
    """Return whether the object has any animation but drivers on its constraints."""
    animation = obj.animation_data
    if animation.action or animation.nla_tracks:
        return True
    return not all(curve.data_path.startswith("constraints[") for curve in animation.drivers)


class _PlainDigester:
    """Digests plain objects. A set has thousands, so their transforms are read all at once."""

    def __init__(self) -> None:
        self._mesh_digests: dict[ID, str] = {}
        self._object_digests: dict[Object, str] = {}

    def digest(self, obj: Object) -> str:
        """Return the digest of a plain object, which covers its parents too."""
        if obj not in self._object_digests:
            transform = self._transforms.get(obj, b"")
            mesh_digest = self._digest_mesh(get_mesh(obj)) if obj.type == "MESH" else ""
            parent_digest = self.digest(obj.parent) if obj.parent else ""
            text = f"{obj.rotation_mode} {mesh_digest} {parent_digest}".encode()
            self._object_digests[obj] = hashlib.blake2b(transform + text, digest_size=8).hexdigest()
        return self._object_digests[obj]

    @cached_property
    def _transforms(self) -> dict[Object, bytes]:
        """The transform properties of each of the scene's objects, as bytes."""
        objects = bpy.context.scene.objects
        columns = [read_property(objects, name, width) for name, width in _TRANSFORM_WIDTHS.items()]
        return dict(zip(objects, map(bytes, np.hstack(columns)), strict=True))

    def _digest_mesh(self, mesh: Any) -> str:
        if mesh not in self._mesh_digests:
            checksum = 0
            if mesh.vertices:
                positions = read_property(mesh.attributes["position"].data, "vector", 3)
                checksum = zlib.crc32(positions.data)
            self._mesh_digests[mesh] = f"{checksum} {len(mesh.polygons)}"
        return self._mesh_digests[mesh]


# The facts of any other object.


class _Settings(tuple[object, ...]):
    """Marks a fact as the settings of a constraint, a modifier or a particle system."""


def _read_facts(obj: Object, in_detail: bool) -> Iterator[object]:
    """Yield all that decides the object's motion and shape, and is the same on every frame."""
    yield bool(obj.users_collection), not in_detail and is_barrier(obj) and may_be_seen(obj)
    yield bool(obj.parent), np.array(obj.matrix_parent_inverse, float)
    for block in gather_animated_blocks(obj):
        yield from _read_animation_facts(block, in_detail)

    animated_paths = find_animated_paths(obj)
    bones = obj.pose.bones[:] if obj.pose else []
    if not obj.rigid_body:
        yield _read_still_values(obj, POSE_PROPERTIES, animated_paths)
    for bone in bones:
        yield _read_still_values(bone, POSE_PROPERTIES, animated_paths)
    if get_role(obj):
        yield _read_custom_properties(obj, animated_paths)
    switches = find_switches(obj) if bones else {}
    for path in switches:
        # A guard switches this constraint off on some frames. A mute shows in two properties.
        animated_paths.update([path, path.removesuffix("mute") + "enabled"])
    has_mutes = in_detail and any(path.endswith((".mute", ".enabled")) for path in animated_paths)
    for holder in [obj, *bones]:
        for constraint in holder.constraints[:]:
            if _is_overlay(constraint):
                continue
            if has_mutes:
                yield from _read_switch_facts(constraint, switches, animated_paths)
            yield _Settings((constraint.type, _read_settings(constraint, animated_paths)))
    if in_detail:
        yield _read_still_values(obj, _DETAILS, animated_paths)
        yield len(get_mesh(obj).polygons) if obj.type == "MESH" else 0
        for modifier in obj.modifiers:
            prefix = modifier.path_from_id()
            animated_paths.update(f"{prefix}.{name}" for name in _VIEWPORT_SETTINGS)
        yield from _read_physics_facts(obj, animated_paths)
        if obj.type == "CURVE":
            yield from _read_path_facts(obj.data)
    yield from _read_shape_facts(obj, animated_paths, in_detail)


def _read_physics_facts(obj: Object, animated_paths: set[str]) -> Iterator[object]:
    """Yield how the object pushes or deflects what is simulated, and how that moves its own."""
    holders: list[Any] = [obj.field] if is_force(obj) else []
    if is_collider(obj):
        holders.append(obj.collision)
    if obj.rigid_body:
        # A solve drives this, to stop the body.
        animated_paths.add("rigid_body.kinematic")
        holders.append(obj.rigid_body)
    for holder in holders:
        yield _Settings(_read_settings(holder, animated_paths))
    for system in obj.particle_systems:
        settings = system.settings
        yield _Settings(_read_settings(settings.effector_weights, find_animated_paths(settings)))


def _read_path_facts(curve: Any) -> Iterator[object]:
    """Yield the course of a curve that something may follow, less what is animated."""
    animated_paths = find_animated_paths(curve)
    names = ("use_path", "path_duration", "use_path_clamp", "resolution_u", "dimensions")
    yield _read_still_values(curve, names, animated_paths)
    for index, spline in enumerate(curve.splines):
        yield spline.type, spline.use_cyclic_u, spline.use_endpoint_u, spline.order_u
        if any(path.startswith(f"splines[{index}]") for path in animated_paths):
            continue
        yield read_property(spline.points, "co", 4)
        for name in ("co", "handle_left", "handle_right"):
            yield read_property(spline.bezier_points, name, 3)


def _read_switch_facts(
    constraint: Constraint, switches: Switches, animated_paths: set[str]
) -> Iterator[object]:
    """Yield the influence of a constraint whose mute the artist animates, as a guard may switch it.

    What is not to be read again is added to the `animated_paths`.
    """
    prefix = constraint.path_from_id()
    mute, enabled, influence = (f"{prefix}.{name}" for name in ("mute", "enabled", "influence"))
    if animated_paths.isdisjoint([mute, enabled]) or mute in switches:
        return
    if influence in switches or influence not in animated_paths:
        yield round(switches.get(influence, constraint.influence), 6)
    animated_paths.update([mute, enabled, influence])


def _read_animation_facts(block: ID, in_detail: bool) -> Iterator[object]:
    """Yield the keys and the NLA strips that play on a data-block."""
    for curve in get_playing_curves(block):
        path = curve.data_path
        if path not in _LOOK_PATHS and not (in_detail and path.endswith("_viewport")):
            yield from _read_curve_facts(curve, in_detail)
    for strip in get_playing_strips(block):
        yield strip.frame_start, strip.frame_end, strip.action_frame_start, strip.repeat
        if strip.use_reverse:
            yield "reversed"
    if in_detail and not get_role(block):
        yield from _read_animation_details(block)


def _read_curve_facts(curve: FCurve, in_detail: bool) -> Iterator[object]:
    """Yield the keys of an F-curve, and what decides its course between and beyond them."""
    keys = curve.keyframe_points
    for name in ("co", "handle_left", "handle_right"):
        yield read_property(keys, name, 2)
    yield read_property(keys, "interpolation", 0, np.int32)
    modifier_count = len(curve.modifiers)
    yield curve.mute, curve.extrapolation, modifier_count
    for modifier in curve.modifiers if in_detail and modifier_count else ():
        values = [getattr(modifier, name) for name in _list_changed_settings(modifier)]
        yield _Settings((modifier.type, _to_plain_value(values)))


def _read_animation_details(block: Any) -> Iterator[object]:
    """Yield how the NLA strips of a data-block are mixed, and what its drivers work out."""
    animation = block.animation_data
    yield [getattr(animation, name) for name in _NLA_SETTINGS]
    yield [track.is_solo for track in animation.nla_tracks if not track.mute]
    for strip in get_playing_strips(block):
        yield [getattr(strip, name) for name in _STRIP_SETTINGS]
        for curve in strip.fcurves:
            yield from _read_curve_facts(curve, True)
    for curve in get_drivers(block):
        # A note adds and removes drivers on constraints.
        is_left_out = "constraints[" in curve.data_path or curve.data_path.endswith("_viewport")
        if not (is_left_out or is_path_switch(curve)):
            yield curve.driver.type, curve.driver.expression
            yield from _read_curve_facts(curve, True)


def _read_custom_properties(obj: Object, animated_paths: set[str]) -> list[object]:
    """Return the values of the custom properties that are neither animated nor only for looks."""
    values_by_path = {f'["{name}"]': value for name, value in obj.items() if name[0] != "_"}
    paths = sorted(values_by_path.keys() - animated_paths - _LOOK_PATHS)
    return [_to_plain_value(values_by_path[path]) for path in paths]


def _read_shape_facts(obj: Object, animated_paths: set[str], in_detail: bool) -> Iterator[object]:
    """Yield the object's vertices, its particle systems and the artist's modifiers."""
    if obj.type == "MESH":
        yield read_property(get_mesh(obj).vertices, "co", 3)
    for system in obj.particle_systems:
        left_out = {"display_percentage"} if in_detail else set()
        settings = _read_settings(system.settings, find_animated_paths(system.settings) | left_out)
        yield _Settings((system.seed, settings))
    for modifier in obj.modifiers:
        group = getattr(modifier, "node_group", None)
        if get_role(group) or modifier.type == "PARTICLE_SYSTEM":
            continue
        yield _Settings((modifier.type, _read_settings(modifier, animated_paths)))
        if group and not group.animation_data:
            yield from _read_node_facts(modifier, animated_paths)


def _read_node_facts(modifier: Any, animated_paths: set[str]) -> Iterator[object]:
    """Yield the socket values of a Geometry Nodes modifier's tree, and the modifier's inputs."""
    group = modifier.node_group
    socket_values = []
    for node in group.nodes:
        for socket in node.inputs:
            socket_values.append(_to_plain_value(getattr(socket, "default_value", 0)))
    yield _Settings((len(group.links), socket_values))
    for name, value in read_modifier_inputs(modifier).items():
        is_animated = get_input_path(modifier, name) in animated_paths
        yield True if is_animated else _to_plain_value(value)


def _read_settings(holder: Any, animated_paths: set[str]) -> list[object]:
    """Return (name, value) for each setting that is neither animated nor at its default."""
    return _read_still_values(holder, _list_changed_settings(holder), animated_paths)


def _list_changed_settings(holder: Any) -> list[str]:
    """Return the names of the settings that are not at their defaults.

    The others are left out so that a setting which Blender gains is no edit.
    """
    names = []
    for prop in holder.bl_rna.properties:
        if prop.type not in _SETTING_TYPES or prop.is_readonly:
            continue
        name = prop.identifier
        if name.startswith(_INTERFACE_PREFIXES) or name in _NOT_SETTINGS:
            continue
        if getattr(holder, name) != prop.default:
            names.append(name)
    return names


def _read_still_values(holder: Any, names: Iterable[str], animated_paths: set[str]) -> list[object]:
    """Return (name, value) for each of these properties that is not animated."""
    prefix = "" if isinstance(holder, ID) else f"{holder.path_from_id()}."
    return [
        (name, _to_plain_value(getattr(holder, name)))
        for name in names
        if prefix + name not in animated_paths
    ]


def _to_plain_value(value: Any) -> object:
    """Return a number or a string as it is, a sequence as a list, and anything else as None.

    The `repr` of anything else may hold an address, which changes for no reason.
    """
    if isinstance(value, int | float | str):
        return value
    if not hasattr(value, "__len__") or hasattr(value, "keys") or isinstance(value, set):
        return None
    return [_to_plain_value(item) for item in value]
