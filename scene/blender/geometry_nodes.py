"""The builder's words for Geometry Nodes, and the modifiers that run them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import bpy
from bpy.types import Material, Modifier, NodeTree, Object
from mathutils import Matrix

from .compat import modifier_input, modifier_input_path, set_modifier_input, transform_by_matrix
from .drivers import Input, drive, drivers_of, remove_drivers
from .nodes import Built, Operand, Tree, Value

_SWITCH_KINDS = {"VALUE": "FLOAT", "VECTOR": "VECTOR", "GEOMETRY": "GEOMETRY", "INT": "INT"}


class GeometryTree(Tree):
    @classmethod
    def modifier_group(cls, name: str) -> tuple[Self, Value]:
        """A new group, and the geometry that comes into it."""
        tree = cls.group(name, "GeometryNodeTree")
        return tree, tree.input("Geometry", "Geometry")

    def give(self, geometry: Value) -> NodeTree:
        return self.finish({"Geometry": ("Geometry", geometry)})

    def step(
        self, name: str, inputs: Mapping[str, Operand] | Sequence[Operand] = (), **settings: object
    ) -> Value:
        """The first output of the node GeometryNode<name>."""
        return self.node(f"GeometryNode{name}", inputs, **settings).first

    def function(self, name: str, *inputs: Operand) -> Built:
        return self.node(f"FunctionNode{name}", inputs)

    @cached_property
    def position(self) -> Value:
        return self.step("InputPosition")

    @cached_property
    def index(self) -> Value:
        return self.step("InputIndex")

    @cached_property
    def frame(self) -> Value:
        return self.node("GeometryNodeInputSceneTime")["Frame"]

    @cached_property
    def itself(self) -> Built:
        """The Object Info of the modifier's object. Using it runs the nodes whenever that moves."""
        return self.object_info(self.step("SelfObject"))

    def object_info(self, obj: Operand, space: str = "ORIGINAL") -> Built:
        return self.node("GeometryNodeObjectInfo", {"Object": obj}, transform_space=space)

    def driven(self, expression: str, inputs: Mapping[str, Input]) -> Value:
        value = self.node("ShaderNodeValue").first
        drive(self.tree, value.socket.path_from_id("default_value"), -1, expression, inputs)
        return value

    def attribute(self, name: str, kind: str = "FLOAT") -> Value:
        return self.step("InputNamedAttribute", {"Name": name}, data_type=kind)

    def store(
        self, geometry: Value, name: str, value: Operand, kind: str = "FLOAT", domain: str = "POINT"
    ) -> Value:
        inputs = {"Geometry": geometry, "Name": name, "Value": value}
        return self.step("StoreNamedAttribute", inputs, data_type=kind, domain=domain)

    def sample(
        self,
        geometry: Value,
        value: Value,
        index: Operand,
        kind: str = "FLOAT",
        domain: str = "POINT",
    ) -> Value:
        """`value` as it is on another element, or on another geometry."""
        inputs = {"Geometry": geometry, "Value": value, "Index": index}
        return self.step("SampleIndex", inputs, data_type=kind, domain=domain)

    def look_up(self, geometry: Value, name: str, index: Operand, kind: str = "FLOAT") -> Value:
        return self.sample(geometry, self.attribute(name, kind), index, kind)

    def switch(self, condition: Value, if_false: Operand, if_true: Value) -> Value:
        """With a single condition, the branch that is not taken does not run."""
        inputs = {"Switch": condition, "False": if_false, "True": if_true}
        given = {name: value for name, value in inputs.items() if value is not None}
        return self.step("Switch", given, input_type=_SWITCH_KINDS[if_true.socket.type])

    def delete(self, geometry: Value, selection: Value, domain: str = "POINT") -> Value:
        return self.step(
            "DeleteGeometry", {"Geometry": geometry, "Selection": selection}, domain=domain
        )

    def place(self, geometry: Value, position: Value) -> Value:
        return self.step("SetPosition", {"Geometry": geometry, "Position": position})

    def random(self, seed: int, key: Value, low: Operand = 0.0, high: Operand = 1.0) -> Value:
        """A number, or between two triples a vector. The same `key` always gives the same."""
        kind = "FLOAT_VECTOR" if isinstance(low, tuple) else "FLOAT"
        inputs = {"Min": low, "Max": high, "ID": key, "Seed": seed}
        return self.node("FunctionNodeRandomValue", inputs, data_type=kind).first

    def copies(self, points: Value, amount: Operand) -> tuple[Value, Value]:
        """Each point `amount` times, and the number of each copy."""
        node = self.node("GeometryNodeDuplicateElements", {"Geometry": points, "Amount": amount})
        return node["Geometry"], node["Duplicate Index"]

    def painted(self, geometry: Value, material: Material) -> Value:
        return self.step("SetMaterial", {"Geometry": geometry, "Material": material})

    def count(self, geometry: Value, component: str = "MESH") -> Value:
        """Of its points."""
        size = self.node("GeometryNodeAttributeDomainSize", [geometry], component=component)
        return size["Point Count"]

    def join(self, parts: Sequence[Value]) -> Value:
        if len(parts) == 1:
            return parts[0]
        joiner = self.node("GeometryNodeJoinGeometry")
        for part in reversed(parts):
            joiner.feed([part])
        return joiner.first

    def transform(self, geometry: Value, matrix: Operand) -> Value:
        node = self.node("GeometryNodeTransform")
        transform_by_matrix(node.node)
        return node.feed({"Geometry": geometry, "Transform": matrix}).first

    def constant_matrix(self, matrix: Matrix) -> Value:
        location, rotation, scale = matrix.decompose()
        return self.function("CombineTransform", location, rotation.to_euler(), scale).first

    def repeat(
        self, times: Operand, geometry: Value, body: Callable[[Value, Value], Value]
    ) -> Value:
        """`body(geometry, round)`, over and over."""
        start = self.node("GeometryNodeRepeatInput")
        end = self.node("GeometryNodeRepeatOutput")
        start.node.pair_with_output(end.node)
        end.node.repeat_items.clear()
        end.node.repeat_items.new("GEOMETRY", "State")
        end.node.repeat_items.new("INT", "Round")
        start.feed({"Iterations": times, "State": geometry})
        end.feed({"State": body(start["State"], start["Round"]), "Round": start["Round"] + 1})
        return end["State"]


def add_modifier(
    obj: Object, name: str, group: NodeTree, inputs: Mapping[str, object] = {}
) -> Modifier:
    modifier = obj.modifiers.new(name, "NODES")
    assert isinstance(modifier, bpy.types.NodesModifier)
    modifier.node_group, modifier.show_expanded = group, False
    for input_name, value in inputs.items():
        set_input(modifier, input_name, value)
    return modifier


def set_input(modifier: Any, name: str, value: object) -> None:
    set_modifier_input(modifier, _identifier(modifier.node_group, name), value)
    modifier.id_data.update_tag()


def inputs_of(modifier: Any) -> dict[str, Any]:
    return {
        item.name: modifier_input(modifier, item.identifier)
        for item in _inputs(modifier.node_group)
    }


def input_path(modifier: Any, name: str) -> str:
    return modifier_input_path(modifier, _identifier(modifier.node_group, name))


def drive_input(
    obj: Object, modifier: Any, name: str, expression: str, inputs: Mapping[str, Input]
) -> None:
    drive(obj, input_path(modifier, name), -1, expression, inputs)


def remove_modifier(obj: Object, modifier: Modifier) -> None:
    """With the drivers on its inputs."""
    prefix = modifier.path_from_id()
    remove_drivers(obj, {c.data_path for c in drivers_of(obj) if c.data_path.startswith(prefix)})
    obj.modifiers.remove(modifier)


def _inputs(group: Any) -> list[Any]:
    return [item for item in group.interface.items_tree if getattr(item, "in_out", "") == "INPUT"]


def _identifier(group: Any, name: str) -> str:
    return next(item.identifier for item in _inputs(group) if item.name == name)
