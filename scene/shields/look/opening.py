"""Opening: a modifier that grows a shield out of its hand for each hit, and folds it away again.

A shield appears When Needed exactly if it has the property `_open`. A driver's curve gives that
its value on each frame, and a helper rides on the hand. The shield's own keys are never touched, so
its Strength applies on top. A solve switches the modifier off, and so finds the shield up.
"""

import math

import numpy as np
from bpy.types import DriverVariable, NodeTree, Object

from ....solvers.look.opening import build_opening_keys
from ...common.animation import (
    LINEAR,
    DriverInput,
    constrain,
    drive_custom_property,
    get_drivers,
    make_property_input,
    remove_custom_property,
)
from ...common.helpers import ensure_node_group, find_modifiers, new_helper, remove_with_table
from ...common.lookup import get_frame_rate
from ...common.metadata import Role, get_role
from ...common.modifiers import add_modifier, drive_input, read_modifier_inputs
from ...common.nodes import GeometryTree
from ...common.values import Source
from .ripples import read_rings
from .shaping import has_look
from .wear import read_break_frame

OPENING = "OPENING"
"""The purpose of the modifier's node group."""
OPEN = "_open"
"""The driven custom property that is the shield's size, from 0 while it is away to 1."""
_HAND_INPUT = "Hand"


def can_open(obj: Object) -> bool:
    """Return whether this is a shield of energy, which can come and go."""
    return get_role(obj) == Role.RESULT and has_look(obj)


def opens_when_needed(obj: Object) -> bool:
    """Return whether this is a shield that shows only around its hits."""
    return OPEN in obj


def find_opener(obj: Object) -> Object | None:
    """Return the helper at the point that a shield opens from, if it appears When Needed."""
    modifiers = find_modifiers(obj, OPENING)
    return read_modifier_inputs(modifiers[0])[_HAND_INPUT] if modifiers else None


def make_opening_input(shield: Object) -> DriverInput:
    """Return a driver input for how far a shield is open, which is 1 while it appears Always."""

    def connect(variable: DriverVariable) -> None:
        make_property_input(shield, f'["{OPEN}"]')(variable)
        variable.targets[0].use_fallback_value = True
        variable.targets[0].fallback_value = 1

    return connect


def show_opening(shield: Object, source: Source) -> None:
    """Have a shield open from its `source` for each of the hits that it shows, and for a break."""
    remove_opening(shield)
    times = read_rings(shield)["frame"].tolist()
    if read_break_frame(shield) < math.inf:
        times.append(read_break_frame(shield))
    size = drive_custom_property(shield, OPEN, "frame", {})
    curve = next(curve for curve in get_drivers(shield) if f'["{OPEN}"]' in curve.data_path)
    keys = np.column_stack(build_opening_keys(times, get_frame_rate()))
    curve.extrapolation = "CONSTANT"
    curve.keyframe_points.add(len(keys))
    curve.keyframe_points.foreach_set("co", keys.astype(np.float32).ravel())
    curve.keyframe_points.foreach_set("interpolation", np.full(len(keys), LINEAR, np.int32))
    curve.update()

    opener = new_helper(f"Opening {shield.name}", None)
    if source.object and source.bone:
        constrain(opener, "COPY_LOCATION", source.object, subtarget=source.bone)
    else:
        constrain(opener, "COPY_LOCATION", shield)
    group = ensure_node_group(OPENING, 1, _build_opening_group)
    modifier = add_modifier(shield, "When Needed", group, {_HAND_INPUT: opener})
    drive_input(shield, modifier, "Size", "size", {"size": size})


def remove_opening(obj: Object) -> None:
    """Remove the object's Opening modifier, with its helper and its driver, if it has them."""
    if OPEN in obj:
        remove_custom_property(obj, OPEN)
    remove_with_table(obj, OPENING, _HAND_INPUT)


def _build_opening_group() -> NodeTree:
    tree, geometry = GeometryTree.start_modifier_group("Shield Cast Opening")
    opener = tree.input(_HAND_INPUT, "Object", "It opens from here")
    size = tree.input("Size", "Float", "At 0 it is folded away", 1.0)
    hand = tree.object_info(opener, "RELATIVE")["Location"]
    growing = tree.place(geometry, tree.mix(size, hand, tree.position))
    shown = tree.switch(size > 0.9999, growing, geometry)
    return tree.finish_geometry(tree.switch(size > 1e-4, None, shown))
