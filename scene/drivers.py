"""Constraints and simple-expression drivers: motion that needs no Python and no add-on."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from bpy.types import DriverVariable, Object

Input = Callable[[DriverVariable], None]
"""Points a driver variable at something."""

_CONSTRAINT_PREFIX = "Shield Cast "
_LONGEST_EXPRESSION = 255


def value_of(obj: Object, path: str) -> Input:
    def connect(variable: Any) -> None:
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


def drive(obj: Object, path: str, index: int, expression: str, inputs: Mapping[str, Input]) -> None:
    """Drive a value, with a variable for each of `inputs` that `expression` names."""
    assert len(expression) <= _LONGEST_EXPRESSION, "Blender would cut the expression short"
    curve: Any = obj.driver_add(path, index)
    # A new driver's own keys (5.x) snap values near zero to zero.
    curve.keyframe_points.clear()
    for modifier in list(curve.modifiers):
        curve.modifiers.remove(modifier)
    for name in sorted(inputs.keys() & re.findall(r"[A-Za-z_]\w*", expression)):
        variable = curve.driver.variables.new()
        variable.name = name
        inputs[name](variable)
    curve.driver.expression = expression


def constrain(obj: Object, kind: str, target: Object, **settings: Any) -> None:
    constraints: Any = obj.constraints
    constraint = constraints.new(kind)
    constraint.name = _CONSTRAINT_PREFIX + constraint.name
    constraint.show_expanded = False
    for name, value in {"target": target, **settings}.items():
        setattr(constraint, name, value)


def remove_constraints(obj: Object) -> None:
    """Only those that `constrain` made."""
    for constraint in list(obj.constraints):
        if constraint.name.startswith(_CONSTRAINT_PREFIX):
            obj.constraints.remove(constraint)
