"""Adding, finding and removing drivers, constraints and keys.

All of this motion plays without the add-on and without Python: drivers use simple expressions.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import bpy
import numpy as np
from bpy.types import ID, Constraint, DriverVariable, FCurve, Light, Object, PoseBone
from numpy.typing import ArrayLike

from .arrays import read_property
from .compat import ensure_curve, get_action_curves, get_played_curves, has_users, is_action_empty
from .data import discard

DriverInput = Callable[[DriverVariable], None]
"""A function that points a driver variable at the value that it is to read."""

ConstraintKind = Literal[
    "CHILD_OF",
    "COPY_LOCATION",
    "COPY_ROTATION",
    "COPY_SCALE",
    "COPY_TRANSFORMS",
    "DAMPED_TRACK",
    "LOCKED_TRACK",
    "TRANSFORM",
]

# The values of Keyframe.interpolation, as `foreach_set` takes them.
CONSTANT = 0
LINEAR = 1
BEZIER = 2

_MOTION_CHANNELS = ("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle")
MOTION_PATHS = frozenset([*_MOTION_CHANNELS, *(f"delta_{name}" for name in _MOTION_CHANNELS)])
"""The data paths that move or rotate an object."""

_CUSTOM_PROPERTY_PATH = re.compile(r'(.*)\["((?:[^"\\]|\\.)*)"\]')
"""Splits a data path into that of the property's holder, and the property's escaped name."""
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")

_CONSTRAINT_PREFIX = "Shield Cast "
_LONGEST_EXPRESSION = 255

# Blender 4.5 and later read and write back every driven value as an update starts. A driver
# whose path ends in "] does not wait for that, and loses its value about once in 10,000 frames.
# A closing dot names the same property, and the driver waits.
_WAIT_SUFFIX = "."

_pointer_names_by_type: dict[str, tuple[str, ...]] = {}


# Drivers.


def make_property_input(obj: ID, path: str) -> DriverInput:
    """Return a driver input that reads the property at the data path `path` of `obj`."""

    def connect(variable: DriverVariable) -> None:
        variable.type = "SINGLE_PROP"
        target = variable.targets[0]
        target.id_type = obj.id_type
        target.id = obj
        target.data_path = path

    return connect


def make_custom_property_inputs(obj: Object, *names: str) -> dict[str, DriverInput]:
    """Return a driver input for each of these custom properties, under the property's name.

    A leading underscore is dropped, as no driver variable may start with one.
    """
    return {name.lstrip("_"): make_property_input(obj, f'["{name}"]') for name in names}


def make_render_input(name: str) -> DriverInput:
    """Return a driver input that reads a render setting.

    It reads whichever scene is current, so that appending the object brings no scene along.
    """

    def connect(variable: DriverVariable) -> None:
        variable.type = "CONTEXT_PROP"
        variable.targets[0].data_path = f"render.{name}"

    return connect


def make_transform_input(
    obj: Object, channel: str, bone: str = "", euler_order: str = "AUTO"
) -> DriverInput:
    """Return a driver input that reads a channel such as LOC_X or SCALE_Z, in world space."""

    def connect(variable: Any) -> None:
        variable.type = "TRANSFORMS"
        target = variable.targets[0]
        target.id = obj
        target.bone_target = bone
        target.transform_type = channel
        target.rotation_mode = euler_order

    return connect


def drive(
    obj: ID, path: str, index: int, expression: str, inputs: Mapping[str, DriverInput]
) -> None:
    """Add a driver, with a variable for each of `inputs` that `expression` names.

    `index` is the component of an array property, or -1 for a single value.
    """
    assert len(expression) <= _LONGEST_EXPRESSION, "Blender would cut the expression short"
    curve = obj.driver_add(path, index)
    assert isinstance(curve, FCurve)
    # A new driver's own keys (5.x) snap values near zero to zero.
    curve.keyframe_points.clear()
    for modifier in curve.modifiers[:]:
        curve.modifiers.remove(modifier)
    driver = curve.driver
    used_names = inputs.keys() & _IDENTIFIER.findall(expression)
    for name in sorted(used_names):
        variable = driver.variables.new()
        variable.name = name
        inputs[name](variable)
    driver.expression = expression


def drive_custom_property(
    obj: Object, name: str, expression: str, inputs: Mapping[str, DriverInput]
) -> DriverInput:
    """Add a driven custom property, and return it as an input for other drivers."""
    path = f'["{name}"]'
    remove_custom_property(obj, name)
    obj[name] = 0.0
    drive(obj, path + _WAIT_SUFFIX, -1, expression, inputs)
    return make_property_input(obj, path)


def remove_custom_property(obj: Object, name: str) -> None:
    """Remove a custom property and its driver, if they are there."""
    path = f'["{name}"]'
    remove_drivers(obj, {path, path + _WAIT_SUFFIX})
    obj.pop(name, None)


def get_drivers(obj: Any) -> list[FCurve]:
    """Return the F-curves of the drivers on a data-block."""
    animation = obj.animation_data
    return animation.drivers[:] if animation else []


def remove_drivers(obj: Any, paths: set[str]) -> None:
    """Remove the data-block's drivers on these data paths."""
    for curve in get_drivers(obj):
        if curve.data_path in paths:
            obj.animation_data.drivers.remove(curve)


# Constraints.


def constrain(
    obj: Object | PoseBone, kind: ConstraintKind, target: Object, **settings: Any
) -> Constraint:
    """Add a constraint to an object or a bone. `settings` are the constraint's properties."""
    constraint = obj.constraints.new(kind)
    constraint.name = _CONSTRAINT_PREFIX + constraint.name
    constraint.show_expanded = False
    for name, value in {"target": target, **settings}.items():
        setattr(constraint, name, value)
    return constraint


def find_constraints_to(
    obj: Object, kinds: set[str], targets: Iterable[Object | None]
) -> list[Constraint]:
    """Return the object's constraints that have one of these types and one of these targets.

    That is how we know our own, as the artist can rename them.
    """
    targets = set(targets)
    return [
        constraint
        for constraint in obj.constraints
        if constraint.type in kinds and getattr(constraint, "target", None) in targets
    ]


def remove_constraints(obj: Object, constraints: Iterable[Constraint]) -> None:
    """Remove these constraints from the object."""
    for constraint in constraints:
        obj.constraints.remove(constraint)


def get_constraint_holders(obj: Object) -> list[Object | PoseBone]:
    """Return the object and its pose bones, each of which can have constraints."""
    pose = obj.pose
    return [obj, *pose.bones[:]] if pose else [obj]


def find_all_constraints_to(
    targets: Iterable[Object],
) -> list[tuple[Object | PoseBone, Constraint]]:
    """Return the scene's constraints to `targets`, each after the object or bone that has it.

    Linked objects are left out, as they cannot be changed.
    """
    targets = set(targets)
    if not targets:
        return []
    matches = []
    for obj in bpy.context.scene.objects:
        for holder in get_constraint_holders(obj):
            # A slice is quicker than iterating a collection, above all an empty one.
            for constraint in holder.constraints[:]:
                if getattr(constraint, "target", None) in targets and not obj.library:
                    matches.append((holder, constraint))
    return matches


def remove_constraints_to(targets: Iterable[Object]) -> None:
    """Remove the scene's constraints to `targets`.

    The drivers on their influence go too, and so does animation data that held nothing else.
    """
    for holder, constraint in find_all_constraints_to(targets):
        obj: Any = holder.id_data
        animation = obj.animation_data
        had_driver = animation and obj.driver_remove(constraint.path_from_id("influence"))
        if had_driver and not (animation.drivers or animation.action or animation.nla_tracks):
            obj.animation_data_clear()
        holder.constraints.remove(constraint)


def retarget(obj: Object, swaps: Mapping[Object, Object]) -> None:
    """Point the object's constraints, modifiers and drivers away from each key of `swaps`."""
    holders: list[Any] = [*obj.constraints, *obj.modifiers]
    for curve in get_drivers(obj):
        for variable in curve.driver.variables:
            holders.extend(variable.targets)
    for holder in holders:
        for name in get_pointer_names(holder):
            target = getattr(holder, name)
            if target in swaps:
                setattr(holder, name, swaps[target])


def get_pointer_names(holder: Any) -> tuple[str, ...]:
    """Return the names of the pointers that can be set on a constraint, a modifier or the like."""
    type_name = type(holder).__name__
    if type_name not in _pointer_names_by_type:
        _pointer_names_by_type[type_name] = tuple(
            prop.identifier
            for prop in holder.bl_rna.properties
            if prop.type == "POINTER" and not prop.is_readonly
        )
    return _pointer_names_by_type[type_name]


# Keys.


def write_keys(
    obj: Object | Light,
    path: str,
    frames: ArrayLike,
    values: ArrayLike,
    interpolation: ArrayLike = LINEAR,
    first_part: int = 0,
) -> list[FCurve]:
    """Key the property at `path`, and return an F-curve for each of its components.

    `frames` is (F,). `values` is (F,) or (F, components), and its first column goes to the array
    index `first_part`. `interpolation` is one value for all keys, or (F,).
    """
    animation = make_action_single_user(obj)
    if not animation.action:
        animation.action = bpy.data.actions.new(obj.name)
    frames = np.asarray(frames)
    count = len(frames)
    interpolations = np.full(count, interpolation, np.int32)
    keys = np.empty((count, 2), np.float32)
    keys[:, 0] = frames
    curves = []
    for index, component in enumerate(np.reshape(values, (count, -1)).T, first_part):
        keys[:, 1] = component
        curve = ensure_curve(obj, path, index)
        points = curve.keyframe_points
        points.add(count)
        points.foreach_set("co", keys.ravel())
        points.foreach_set("interpolation", interpolations)
        curve.update()
        curves.append(curve)
    return curves


def make_action_single_user(obj: Object | Light) -> bpy.types.AnimData:
    """Return the object's animation data, after copying an action that is linked or shared.

    A duplicated object shares the action of its original.
    """
    animation = obj.animation_data_create()
    assert animation
    action = animation.action
    # An action that is being tweaked is used by its strip too, and cannot be replaced.
    if animation.use_tweak_mode:
        return animation
    if action and (has_users(action, beyond=1) or action.library):
        animation.action = action.copy()
    return animation


def remove_keys(obj: Object, paths: set[str]) -> None:
    """Remove the object's F-curves on these data paths, and its action if that is left empty."""
    if not find_curves_on(obj, *paths):
        return
    action = make_action_single_user(obj).action
    for curve in find_curves_on(obj, *paths):
        get_action_curves(obj).remove(curve)
    if action and is_action_empty(action) and not obj.animation_data.use_tweak_mode:
        obj.animation_data.action = None
        discard([action])


def get_playing_strips(block: Any) -> list[bpy.types.NlaStrip]:
    """Return the data-block's NLA strips, with those in meta strips, less all that are muted."""
    animation = block.animation_data
    if not animation:
        return []
    strips = []
    for track in animation.nla_tracks[:]:
        if not track.mute:
            strips += [strip for strip in track.strips if not strip.mute]
    # The list grows as it is walked, so nested meta strips are opened too.
    for strip in strips:
        strips += [inner for inner in strip.strips[:] if not inner.mute]
    return strips


def get_playing_curves(block: ID) -> list[FCurve]:
    """Return the F-curves of the data-block's action, and of its NLA strips that play."""
    curves = list(get_action_curves(block)[:])
    for strip in get_playing_strips(block):
        curves.extend(get_played_curves(strip))
    return curves


def find_curves_on(obj: Object, *paths: str) -> list[FCurve]:
    """Return the F-curves that the object's action has on these data paths."""
    return [curve for curve in get_action_curves(obj) if curve.data_path in paths]


def find_animated_paths(block: ID) -> set[str]:
    """Return the data paths that the data-block's keys or drivers change."""
    curves = [*get_playing_curves(block), *get_drivers(block)]
    return {curve.data_path for curve in curves if not curve.mute}


def is_as_written(curve: FCurve, interpolation: int) -> bool:
    """Return whether the artist left alone all of the curve that `checksum_keys` does not see."""
    if curve.modifiers or curve.mute or curve.extrapolation != "CONSTANT":
        return False
    interpolations = read_property(curve.keyframe_points, "interpolation", 0, np.int32)
    return bool((interpolations == interpolation).all())


def checksum_keys(obj: Object, path: str) -> str:
    """Return a checksum of the frames and values of the keys on `path`."""
    curves = sorted(find_curves_on(obj, path), key=lambda curve: curve.array_index)
    keys = b"".join(read_property(curve.keyframe_points, "co", 2).tobytes() for curve in curves)
    return f"{zlib.crc32(keys):08x}"


def find_animated_blocks() -> list[ID]:
    """Return the file's data-blocks that have animation data.

    They include the node trees inside materials, worlds and the like.
    """
    candidates: list[Any] = []
    data_properties: Any = bpy.data.bl_rna.properties
    for prop in data_properties:
        if prop.type != "COLLECTION" or "animation_data" not in prop.fixed_type.properties:
            continue
        blocks = getattr(bpy.data, prop.identifier)[:]
        candidates += blocks
        if "node_tree" in prop.fixed_type.properties:
            candidates += [block.node_tree for block in blocks if block.node_tree]
    return [block for block in candidates if block.animation_data]


class UnkeyedValues:
    """Remembers each keyed property's value, so that it can be put back after a change of frame.

    That change would lose whatever the artist has posed and not keyed yet.
    """

    def __init__(self, also: Iterable[tuple[ID, str]] = (), but: Iterable[ID] = ()) -> None:
        """Read the values now.

        `also` has the data-block and the data path of values that other actions will animate.
        `but` has data-blocks to leave out, as their keys will change.
        """
        properties = set(also)
        for block in set(find_animated_blocks()).difference(but):
            paths = {curve.data_path for curve in get_playing_curves(block)}
            properties.update((block, path) for path in paths)
        self._values: list[tuple[ID, str, Any]] = []
        for block, path in properties:
            try:
                self._values.append((block, path, _read_path(block, path)))
            except ValueError:
                # A curve may name a bone or a property that is gone.
                continue

    def restore(self) -> None:
        """Put back each value that has changed."""
        for block, path, value in self._values:
            try:
                if _read_path(block, path) != value:
                    _write_path(block, path, value)
            except (ValueError, ReferenceError, TypeError):
                # In a second window, the artist may have deleted it or resized an array meanwhile.
                continue


def _read_path(block: ID, path: str) -> Any:
    """Return the value at a data path. An array is copied into a tuple."""
    value: Any = block.path_resolve(path)
    is_array = hasattr(value, "__len__") and not isinstance(value, str)
    return tuple(value) if is_array else value


def _write_path(block: ID, path: str, value: Any) -> None:
    """Set the value at a data path, which may end in a custom property."""
    custom = _CUSTOM_PROPERTY_PATH.fullmatch(path)
    if custom:
        holder_path, name = custom.groups()
    else:
        holder_path, _, name = path.rpartition(".")
    holder: Any = block.path_resolve(holder_path) if holder_path else block
    if not custom:
        setattr(holder, name, value)
        return
    name = bpy.utils.unescape_identifier(name)
    if isinstance(value, tuple):
        holder[name][:] = value
    else:
        holder[name] = value
    block.update_tag()
