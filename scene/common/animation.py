"""Keys, constraints and simple-expression drivers: motion that needs no Python and no add-on."""

import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal

import bpy
import numpy as np
from bpy.types import ID, Constraint, DriverVariable, FCurve, Light, Object, PoseBone
from numpy.typing import ArrayLike

from .arrays import read_property
from .compat import action_curves, curves_of, ensure_curve, has_users, is_action_empty
from .data import discard

Input = Callable[[DriverVariable], None]
"""Points a driver variable at something."""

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

CONSTANT = 0
LINEAR = 1
BEZIER = 2
MOTION_PATHS = frozenset(
    f"{delta}{channel}"
    for delta in ("", "delta_")
    for channel in ("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle")
)
_CUSTOM_PROPERTY = re.compile(r'(.*)\["((?:[^"\\]|\\.)*)"\]')

_CONSTRAINT_PREFIX = "Shield Cast "
_LONGEST_EXPRESSION = 255

# Blender 4.5 and later read and write back every driven value as an update starts. A driver
# whose path ends in "] does not wait for that, and loses its value about once in 10,000 frames.
# A closing dot names the same property, and the driver waits.
_WAIT = "."


# Drivers.


def value_of(obj: ID, path: str) -> Input:
    def connect(variable: DriverVariable) -> None:
        variable.type = "SINGLE_PROP"
        variable.targets[0].id_type = obj.id_type
        variable.targets[0].id = obj
        variable.targets[0].data_path = path

    return connect


def fields_of(obj: Object, *names: str) -> dict[str, Input]:
    """Its custom properties, as inputs under their own names. No variable starts with _."""
    return {name.lstrip("_"): value_of(obj, f'["{name}"]') for name in names}


def render_setting(name: str) -> Input:
    """Of whichever scene is current, so that appending brings no scene along."""

    def connect(variable: DriverVariable) -> None:
        variable.type = "CONTEXT_PROP"
        variable.targets[0].data_path = f"render.{name}"

    return connect


def world_channel(obj: Object, channel: str, bone: str = "", euler_order: str = "AUTO") -> Input:
    """A channel such as LOC_X or SCALE_Z, in world space."""

    def connect(variable: Any) -> None:
        variable.type = "TRANSFORMS"
        target = variable.targets[0]
        target.id = obj
        target.bone_target = bone
        target.transform_type = channel
        target.rotation_mode = euler_order

    return connect


def drive(obj: ID, path: str, index: int, expression: str, inputs: Mapping[str, Input]) -> None:
    """Drive a value, with a variable for each of `inputs` that `expression` names."""
    assert len(expression) <= _LONGEST_EXPRESSION, "Blender would cut the expression short"
    curve = obj.driver_add(path, index)
    assert isinstance(curve, FCurve)
    # A new driver's own keys (5.x) snap values near zero to zero.
    curve.keyframe_points.clear()
    for modifier in list(curve.modifiers):
        curve.modifiers.remove(modifier)
    for name in sorted(inputs.keys() & re.findall(r"[A-Za-z_]\w*", expression)):
        variable = curve.driver.variables.new()
        variable.name = name
        inputs[name](variable)
    curve.driver.expression = expression


def drive_field(obj: Object, name: str, expression: str, inputs: Mapping[str, Input]) -> Input:
    """Adds a driven custom property, and returns it as an input for other drivers."""
    path = f'["{name}"]'
    remove_field(obj, name)
    obj[name] = 0.0
    drive(obj, path + _WAIT, -1, expression, inputs)
    return value_of(obj, path)


def remove_field(obj: Object, name: str) -> None:
    """A custom property, if it is there, with its driver."""
    path = f'["{name}"]'
    remove_drivers(obj, {path, path + _WAIT})
    obj.pop(name, None)


def drivers_of(obj: Any) -> list[FCurve]:
    return list(obj.animation_data.drivers) if obj.animation_data else []


def remove_drivers(obj: Any, paths: set[str]) -> None:
    for curve in drivers_of(obj):
        if curve.data_path in paths:
            obj.animation_data.drivers.remove(curve)


# Constraints.


def constrain(
    obj: Object | PoseBone, kind: ConstraintKind, target: Object, **settings: Any
) -> Constraint:
    constraint = obj.constraints.new(kind)
    constraint.name = _CONSTRAINT_PREFIX + constraint.name
    constraint.show_expanded = False
    for name, value in {"target": target, **settings}.items():
        setattr(constraint, name, value)
    return constraint


def constraints_to(
    obj: Object, kinds: set[str], targets: Iterable[Object | None]
) -> list[Constraint]:
    """We know our own by their kind and their target, as the artist can rename them."""
    wanted = set(targets)
    return [c for c in obj.constraints if c.type in kinds and getattr(c, "target", None) in wanted]


def remove_constraints(obj: Object, constraints: Iterable[Constraint]) -> None:
    for constraint in constraints:
        obj.constraints.remove(constraint)


def constraint_holders(obj: Object) -> list[Object | PoseBone]:
    return [obj, *(obj.pose.bones[:] if obj.pose else ())]


def all_constraints_to(targets: Iterable[Object]) -> list[tuple[Object | PoseBone, Constraint]]:
    """On every object and bone of the scene that can be changed, each with its holder."""
    wanted = set(targets)
    objects = [obj for obj in bpy.context.scene.objects if not obj.library] if wanted else []
    holders = (holder for obj in objects for holder in constraint_holders(obj))
    return [(h, c) for h in holders for c in h.constraints if getattr(c, "target", None) in wanted]


def remove_constraints_to(targets: Iterable[Object]) -> None:
    """With the drivers on their influence, and animation data that held nothing else."""
    for holder, constraint in all_constraints_to(targets):
        obj: Any = holder.id_data
        if obj.animation_data and obj.driver_remove(constraint.path_from_id("influence")):
            animation = obj.animation_data
            if not (animation.drivers or animation.action or animation.nla_tracks):
                obj.animation_data_clear()
        holder.constraints.remove(constraint)


def retarget(obj: Object, swaps: Mapping[Object, Object]) -> None:
    """Point the object's constraints, modifiers and drivers at other objects."""
    variables = [variable for curve in drivers_of(obj) for variable in curve.driver.variables]
    ends = [end for variable in variables for end in variable.targets]
    for holder in [*obj.constraints, *obj.modifiers, *ends]:
        for name in pointer_names(holder):
            if (target := getattr(holder, name)) in swaps:
                setattr(holder, name, swaps[target])


def pointer_names(holder: Any) -> list[str]:
    """Of the pointers that can be set."""
    properties = holder.bl_rna.properties
    return [
        prop.identifier for prop in properties if prop.type == "POINTER" and not prop.is_readonly
    ]


# Keys.


def write_keys(
    obj: Object | Light,
    path: str,
    frames: ArrayLike,
    values: ArrayLike,
    interpolation: ArrayLike = LINEAR,
    first_part: int = 0,
) -> list[FCurve]:
    """Key every part of `path`. `values` has a row for each frame."""
    animation = own_action(obj)
    if not animation.action:
        animation.action = bpy.data.actions.new(obj.name)
    frames = np.asarray(frames)
    curves = []
    for index, column in enumerate(np.reshape(values, (len(frames), -1)).T, first_part):
        curve = ensure_curve(obj, path, index)
        points = curve.keyframe_points
        points.add(len(frames))
        points.foreach_set("co", np.column_stack([frames, column]).astype(np.float32).ravel())
        points.foreach_set("interpolation", np.full(len(frames), interpolation, np.int32))
        curve.update()
        curves.append(curve)
    return curves


def own_action(obj: Object | Light) -> bpy.types.AnimData:
    """The object's animation data, with an action that nothing else uses. A duplicate shares it."""
    animation = obj.animation_data_create()
    assert animation
    action = animation.action
    if action and (has_users(action, beyond=1) or action.library):
        animation.action = action.copy()
    return animation


def remove_keys(obj: Object, paths: set[str]) -> None:
    """An action that is left empty goes too."""
    if not curves_on(obj, *paths):
        return
    action = own_action(obj).action
    for curve in curves_on(obj, *paths):
        action_curves(obj).remove(curve)
    if action and is_action_empty(action):
        obj.animation_data.action = None
        discard([action])


def strips_of(block: Any) -> list[bpy.types.NlaStrip]:
    """Those that play."""
    tracks = block.animation_data.nla_tracks if block.animation_data else ()
    return [strip for track in tracks if not track.mute for strip in track.strips if not strip.mute]


def playing_curves(block: ID) -> list[FCurve]:
    """Those of the block's action and of its NLA strips."""
    return [*action_curves(block), *(c for strip in strips_of(block) for c in curves_of(strip))]


def curves_on(obj: Object, *paths: str) -> list[FCurve]:
    """Those of its action."""
    return [curve for curve in action_curves(obj) if curve.data_path in paths]


def animated_paths(block: ID) -> set[str]:
    """What keys or drivers change."""
    curves = [*playing_curves(block), *drivers_of(block)]
    return {curve.data_path for curve in curves if not curve.mute}


def is_as_written(curve: FCurve, interpolation: int) -> bool:
    """Whether the artist left alone all that `checksum` does not see."""
    kinds = read_property(curve.keyframe_points, "interpolation", 0, np.int32)
    plain = not curve.modifiers and not curve.mute and curve.extrapolation == "CONSTANT"
    return plain and bool((kinds == interpolation).all())


def checksum(obj: Object, path: str) -> str:
    """Changes when the keys on `path` do."""
    curves = sorted(curves_on(obj, path), key=lambda curve: curve.array_index)
    keys = b"".join(read_property(curve.keyframe_points, "co", 2).tobytes() for curve in curves)
    return f"{zlib.crc32(keys):08x}"


def animated_blocks() -> list[ID]:
    """All in the file that have animation data, with the node trees inside materials and worlds."""
    kinds = [prop.identifier for prop in bpy.data.bl_rna.properties if prop.type == "COLLECTION"]
    blocks = {block for kind in kinds for block in getattr(bpy.data, kind)}
    blocks |= {getattr(block, "node_tree", None) for block in blocks}
    return [block for block in blocks if getattr(block, "animation_data", None)]


class UnkeyedValues:
    """What the artist has changed and not keyed yet. A change of frame would lose it."""

    def __init__(self, also: Iterable[tuple[ID, str]] = (), but: Iterable[ID] = ()) -> None:
        """`also` names values that other actions will animate. The keys of `but` will change."""
        self._values: list[tuple[ID, str, Any]] = []
        blocks = set(animated_blocks()).difference(but)
        playing = {(b, curve.data_path) for b in blocks for curve in playing_curves(b)}
        for block, path in playing.union(also):
            # A curve may name a bone or a property that is gone.
            with suppress(ValueError):
                self._values.append((block, path, _value(block, path)))

    def restore(self) -> None:
        for block, path, before in self._values:
            # In a second window, the artist may have deleted it meanwhile. An array may be resized.
            with suppress(ValueError, ReferenceError, TypeError):
                if _value(block, path) != before:
                    _set(block, path, before)


def _value(block: ID, path: str) -> Any:
    value = block.path_resolve(path)
    return tuple(value) if hasattr(value, "__len__") and not isinstance(value, str) else value  # pyright: ignore[reportArgumentType]


def _set(block: ID, path: str, value: Any) -> None:
    custom = _CUSTOM_PROPERTY.fullmatch(path)
    holder_path, name = custom.groups() if custom else path.rpartition(".")[::2]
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
