"""Geometry Nodes modifiers: adding and removing them, and setting or driving their inputs."""

from collections.abc import Mapping
from typing import Any

import bpy
from bpy.types import Modifier, NodeTree, Object

from .animation import DriverInput, drive, get_drivers, remove_drivers
from .compat import get_modifier_input, get_modifier_input_path, set_modifier_input


def add_modifier(
    obj: Object, name: str, group: NodeTree, inputs: Mapping[str, object] = {}
) -> Modifier:
    """Add a Geometry Nodes modifier that runs `group`, with `inputs` set by name."""
    modifier = obj.modifiers.new(name, "NODES")
    assert isinstance(modifier, bpy.types.NodesModifier)
    modifier.node_group = group
    modifier.show_expanded = False
    if inputs:
        identifiers = _find_identifiers(modifier)
        for input_name, value in inputs.items():
            set_modifier_input(modifier, identifiers[input_name], value)
        obj.update_tag()
    return modifier


def set_input(modifier: Any, name: str, value: object) -> None:
    """Set the input of a Geometry Nodes modifier that has this name."""
    set_modifier_input(modifier, _find_identifiers(modifier)[name], value)
    modifier.id_data.update_tag()


def read_modifier_inputs(modifier: Any) -> dict[str, Any]:
    """Return the value of each input of a Geometry Nodes modifier, by name."""
    identifiers = _find_identifiers(modifier)
    return {name: get_modifier_input(modifier, key) for name, key in identifiers.items()}


def get_input_path(modifier: Any, name: str) -> str:
    """Return the data path from the object to the modifier's input of this name."""
    return get_modifier_input_path(modifier, _find_identifiers(modifier)[name])


def drive_input(
    obj: Object, modifier: Any, name: str, expression: str, inputs: Mapping[str, DriverInput]
) -> None:
    """Add a driver to the modifier's input of this name."""
    drive(obj, get_input_path(modifier, name), -1, expression, inputs)


def remove_modifier(obj: Object, modifier: Modifier) -> None:
    """Remove the modifier, and the drivers on its inputs."""
    prefix = modifier.path_from_id()
    driven_paths = [curve.data_path for curve in get_drivers(obj)]
    remove_drivers(obj, {path for path in driven_paths if path.startswith(prefix)})
    obj.modifiers.remove(modifier)


def _find_identifiers(modifier: Any) -> dict[str, str]:
    """Return the identifier of each of the modifier's inputs, by name."""
    items = modifier.node_group.interface.items_tree[:]
    return {item.name: item.identifier for item in items if getattr(item, "in_out", "") == "INPUT"}
