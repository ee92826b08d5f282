"""Constraints and simple-expression drivers: motion that needs no Python and no add-on."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import bpy
from bpy.types import ID, Constraint, DriverVariable, FCurve, Object, PoseBone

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

_CONSTRAINT_PREFIX = "Shield Cast "
_LONGEST_EXPRESSION = 255

# Blender 4.5 and later read and write back every driven value as an update starts. A driver
# whose path ends in "] does not wait for that, and loses its value about once in 10,000 frames.
# A closing dot names the same property, and the driver waits.
_WAIT = "."


def value_of(obj: Object, path: str) -> Input:
    def connect(variable: DriverVariable) -> None:
        variable.type = "SINGLE_PROP"
        variable.targets[0].id, variable.targets[0].data_path = obj, path

    return connect


def world_channel(obj: Object, channel: str, bone: str = "", euler_order: str = "AUTO") -> Input:
    """A channel such as LOC_X or SCALE_Z, in world space."""

    def connect(variable: Any) -> None:
        variable.type = "TRANSFORMS"
        target = variable.targets[0]
        target.id, target.bone_target, target.transform_type = obj, bone, channel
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
    obj[name] = 0.0
    drive(obj, path + _WAIT, -1, expression, inputs)
    return value_of(obj, path)


def drivers_of(obj: Any) -> list[FCurve]:
    return list(obj.animation_data.drivers) if obj.animation_data else []


def remove_drivers(obj: Any, paths: set[str]) -> None:
    for curve in drivers_of(obj):
        if curve.data_path in paths:
            obj.animation_data.drivers.remove(curve)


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
        for prop in holder.bl_rna.properties:
            if prop.type == "POINTER" and not prop.is_readonly:
                target = getattr(holder, prop.identifier)
                if target in swaps:
                    setattr(holder, prop.identifier, swaps[target])
