"""Keeps the Particle Info node working for particles that a replay stands in for.

That node reads only real particles. So a replay stores the same values on its instances, and each
output that a shader uses gets a Mix node, which takes the stored value wherever there is one.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import bpy
from bpy.types import Object

from ...common.metadata import METADATA_KEY
from ...common.nodes import GeometryTree, Value

_MIX_SOCKETS = {"VALUE": ("FLOAT", 2, 3, 0), "VECTOR": ("VECTOR", 4, 5, 1)}
"""By the type of a socket: a Mix node's data type, and the indices of its A, B and Result."""


def find_info_nodes(models: Iterable[Object]) -> set[Any]:
    """Return the Particle Info nodes in the materials of these objects."""
    materials = {slot.material for obj in models for slot in obj.material_slots}
    trees = [material.node_tree for material in materials if material]
    return {node for tree in trees for node in _walk_nodes(tree) if node.type == "PARTICLE_INFO"}


def store_info(tree: GeometryTree, points: Value, values: Mapping[str, Value]) -> Value:
    """Store `values` on a replay's points. Each is named after an output of Particle Info."""
    for name, value in values.items():
        points = tree.store(points, _name_attribute(name), value)
    return points


def read_stored_info(info: Any) -> None:
    """Have all that a Particle Info node feeds read a replay's values. A linked one is left."""
    tree = info.id_data
    if not tree.is_editable:
        return
    for row, output in enumerate(info.outputs):
        sockets = [link.to_socket for link in output.links if METADATA_KEY not in link.to_node]
        if not sockets:
            continue
        data_type, first, second, result = _MIX_SOCKETS[output.type]
        stored = tree.nodes.new("ShaderNodeAttribute")
        stored.attribute_type = "INSTANCER"
        stored.attribute_name = _name_attribute(output.name)
        mix = tree.nodes.new("ShaderNodeMix")
        mix.data_type = data_type
        for column, node in enumerate((stored, mix)):
            node[METADATA_KEY] = True
            node.label = f"Blocked {output.name}"
            node.hide = True
            node.parent = info.parent
            node.location = info.location.x + 160 * column, info.location.y - 240 - 40 * row
        # Alpha is 0 on an object that lacks the attribute.
        tree.links.new(stored.outputs["Alpha"], mix.inputs[0])
        tree.links.new(output, mix.inputs[first])
        tree.links.new(stored.outputs["Vector"], mix.inputs[second])
        for socket in sockets:
            tree.links.new(mix.outputs[result], socket)


def restore_info_nodes() -> None:
    """Take all that `read_stored_info` added out of the file's shaders."""
    groups = [group for group in bpy.data.node_groups if group.type == "SHADER"]
    trees: list[Any] = [*groups, *(material.node_tree for material in bpy.data.materials)]
    for tree in trees:
        if not tree or not tree.is_editable:
            continue
        added = [node for node in tree.nodes if METADATA_KEY in node]
        for mix in added:
            if mix.type != "MIX":
                continue
            _, first, _, result = _MIX_SOCKETS["VALUE" if mix.data_type == "FLOAT" else "VECTOR"]
            for incoming in mix.inputs[first].links:
                for outgoing in mix.outputs[result].links:
                    tree.links.new(incoming.from_socket, outgoing.to_socket)
        for node in added:
            tree.nodes.remove(node)


def _name_attribute(output_name: str) -> str:
    return f"particle_{output_name.lower().replace(' ', '_')}"


def _walk_nodes(tree: Any) -> Iterator[Any]:
    """Yield the nodes of a tree, and those of the groups in it."""
    for node in tree.nodes if tree else ():
        yield node
        yield from _walk_nodes(getattr(node, "node_tree", None))
