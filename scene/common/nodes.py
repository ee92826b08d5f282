"""A small builder for shader and geometry node trees, in which sockets can be calculated with.

Sockets are found by name, never by place, as places differ between versions of Blender.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import bpy
from bpy.types import Material, Modifier, NodeSocket, NodeTree, Object
from mathutils import Matrix

from .animation import Input, drive, drivers_of, remove_drivers
from .compat import (
    RENAMED_SOCKETS,
    modifier_input,
    modifier_input_path,
    node_tree_of,
    set_modifier_input,
    transform_by_matrix,
)

Operand = Any
"""A `Value`, or a constant for an input."""
Inputs = Mapping[str, Operand] | Sequence[Operand]
VECTOR = "FLOAT_VECTOR"

_COLUMN = 220
_ROW = 190


def _math(operation: str) -> Callable[..., "Value"]:
    return lambda value, *others: value.tree.math(operation, value, *others)


def _function(name: str) -> Callable[..., "Value"]:
    return lambda value, *others: value.tree.node(f"FunctionNode{name}", [value, *others]).first


class Value:
    """An output socket. Arithmetic adds Math nodes, or Vector Math nodes if a vector takes part."""

    def __init__(self, tree: "Tree", socket: NodeSocket) -> None:
        self.tree = tree
        self.socket = socket

    __add__ = __radd__ = _math("ADD")
    __sub__ = _math("SUBTRACT")
    __mul__ = __rmul__ = _math("MULTIPLY")
    __truediv__ = _math("DIVIDE")  # In nodes, a division by zero gives zero.
    __pow__ = _math("POWER")
    __lt__ = _math("LESS_THAN")
    __gt__ = _math("GREATER_THAN")
    __abs__ = _math("ABSOLUTE")
    min = _math("MINIMUM")
    max = _math("MAXIMUM")
    floor = _math("FLOOR")
    dot = _math("DOT_PRODUCT")
    cross = _math("CROSS_PRODUCT")
    length = _math("LENGTH")
    unit = _math("NORMALIZE")
    moved = _function("TransformPoint")
    turned = _function("TransformDirection")
    inverse = _function("InvertMatrix")
    transposed = _function("TransposeMatrix")

    def __rsub__(self, other: Operand) -> "Value":
        return self.tree.math("SUBTRACT", other, self)

    def __rtruediv__(self, other: Operand) -> "Value":
        return self.tree.math("DIVIDE", other, self)

    def xyz(self) -> tuple["Value", "Value", "Value"]:
        parts = self.tree.node("ShaderNodeSeparateXYZ", {"Vector": self})
        return parts["X"], parts["Y"], parts["Z"]

    def ramp(self, at_zero: float, at_one: float) -> "Value":
        """Rises smoothly from 0 to 1 between two values, given in either order."""
        inputs = {"Value": self, "From Min": at_zero, "From Max": at_one}
        return self.tree.node("ShaderNodeMapRange", inputs, interpolation_type="SMOOTHSTEP").first


class Built:
    """A node, whose outputs are found by name."""

    def __init__(self, tree: "Tree", node: Any) -> None:
        self.tree = tree
        self.node = node

    def __getitem__(self, name: str) -> Value:
        return Value(self.tree, _socket(self.node.outputs, name))

    @property
    def first(self) -> Value:
        return Value(self.tree, _usable(self.node.outputs)[0])

    def feed(self, inputs: Inputs) -> Self:
        """By name, or in order for nodes such as Math, whose inputs share one name."""
        sockets = _usable(self.node.inputs)
        if isinstance(inputs, Mapping):
            sockets = [_socket(sockets, name) for name in inputs]
            inputs = list(inputs.values())
        for socket, value in zip(sockets, inputs, strict=False):
            if isinstance(value, Value):
                self.tree.tree.links.new(value.socket, socket)
            elif socket.type == "VECTOR" and isinstance(value, int | float):
                socket.default_value = (value, value, value)
            elif value is not None:
                socket.default_value = value
        return self


class Tree:
    def __init__(self, tree: NodeTree) -> None:
        self.tree = tree

    @classmethod
    def group(
        cls, name: str, kind: Literal["GeometryNodeTree", "ShaderNodeTree", "CompositorNodeTree"]
    ) -> Self:
        tree = bpy.data.node_groups.new(name, kind)
        assert tree
        return cls(tree)

    def input(self, name: str, kind: str, description: str = "", default: Operand = None) -> Value:
        """A new input of the group. `kind` is Float, Vector, Geometry and so on."""
        socket = self._new_socket(name, kind, "INPUT")
        socket.description = description
        if default is not None:
            socket.default_value = default
        return self._inputs[name]

    def finish(self, outputs: Mapping[str, tuple[str, Value]]) -> NodeTree:
        """Give the group its outputs, each a kind and a value, and lay it out."""
        for name, (kind, _) in outputs.items():
            self._new_socket(name, kind, "OUTPUT")
        last = self.node("NodeGroupOutput", {name: value for name, (_, value) in outputs.items()})
        self.arrange(last)
        return self.tree

    def node(self, kind: str, inputs: Inputs = (), **settings: object) -> Built:
        node = self.tree.nodes.new(kind)
        for name, value in settings.items():
            setattr(node, name, value)
        return Built(self, node).feed(inputs)

    def math(self, operation: str, *operands: Operand) -> Value:
        kind = "ShaderNodeVectorMath" if any(map(_is_vector, operands)) else "ShaderNodeMath"
        return self.node(kind, operands, operation=operation).first

    def vector(self, x: Operand, y: Operand, z: Operand) -> Value:
        return self.node("ShaderNodeCombineXYZ", [x, y, z]).first

    def mix(self, share: Value, at_zero: Operand, at_one: Operand) -> Value:
        kind = "VECTOR" if _is_vector(at_zero) or _is_vector(at_one) else "FLOAT"
        return self.node("ShaderNodeMix", [share, at_zero, at_one], data_type=kind).first

    def arrange(self, last: Built) -> None:
        """Columns from left to right, each node ahead of all that it feeds."""
        feeders = defaultdict(list)
        for link in self.tree.links:
            feeders[link.to_node].append(link.from_node)
        depth = {last.node: 0}
        # Nodes are made after those that feed them, so going backwards settles each in turn.
        for node in reversed(self.tree.nodes[:]):
            for feeder in feeders[node]:
                depth[feeder] = max(depth.get(feeder, 0), depth.get(node, 0) + 1)
        rows = Counter[int]()
        places = []
        for node in self.tree.nodes:
            column = depth.get(node, 0)
            places += -column * _COLUMN, -rows[column] * _ROW
            rows[column] += 1
            node.select = False
        # All at once, as each would have Blender go over the whole tree.
        self.tree.nodes.foreach_set("location", places)

    @cached_property
    def _inputs(self) -> Built:
        return self.node("NodeGroupInput")

    def _new_socket(self, name: str, kind: str, way: Literal["INPUT", "OUTPUT"]) -> Any:
        interface: Any = self.tree.interface
        return interface.new_socket(name, in_out=way, socket_type=f"NodeSocket{kind}")


class GeometryTree(Tree):
    @classmethod
    def modifier_group(cls, name: str) -> tuple[Self, Value]:
        """A new group, and the geometry that comes into it."""
        tree = cls.group(name, "GeometryNodeTree")
        return tree, tree.input("Geometry", "Geometry")

    def give(self, geometry: Value) -> NodeTree:
        return self.finish({"Geometry": ("Geometry", geometry)})

    def step(self, name: str, inputs: Inputs = (), **settings: object) -> Value:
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
        self, geometry: Value, name: str, value: Operand, kind: str = "", domain: str = "POINT"
    ) -> Value:
        inputs = {"Geometry": geometry, "Name": name, "Value": value}
        kind = kind or _kind_of(value)
        return self.step("StoreNamedAttribute", inputs, data_type=kind, domain=domain)

    def stored(self, geometry: Value, **values: Operand) -> Value:
        """Stores them on its points in turn, so each can read those before it."""
        for name, value in values.items():
            geometry = self.store(geometry, name, value)
        return geometry

    def sample(
        self, geometry: Value, value: Value, index: Operand, kind: str = "", domain: str = "POINT"
    ) -> Value:
        """`value` as it is on another element, or on another geometry."""
        inputs = {"Geometry": geometry, "Value": value, "Index": index}
        return self.step("SampleIndex", inputs, data_type=kind or _kind_of(value), domain=domain)

    def look_up(self, geometry: Value, name: str, index: Operand, kind: str = "FLOAT") -> Value:
        return self.sample(geometry, self.attribute(name, kind), index, kind)

    def switch(self, condition: Value, if_false: Operand, if_true: Value) -> Value:
        """With a single condition, the branch that is not taken does not run."""
        inputs = {"Switch": condition, "False": if_false, "True": if_true}
        return self.step("Switch", inputs, input_type=if_true.socket.type.replace("VALUE", "FLOAT"))

    def delete(self, geometry: Value, selection: Value, domain: str = "POINT") -> Value:
        return self.step(
            "DeleteGeometry", {"Geometry": geometry, "Selection": selection}, domain=domain
        )

    def place(self, geometry: Value, position: Value) -> Value:
        return self.step("SetPosition", {"Geometry": geometry, "Position": position})

    def random(self, seed: int, key: Value, low: Operand = 0.0, high: Operand = 1.0) -> Value:
        """A number, or between two triples a vector. The same `key` always gives the same."""
        inputs = {"Min": low, "Max": high, "ID": key, "Seed": seed}
        return self.node("FunctionNodeRandomValue", inputs, data_type=_kind_of(low)).first

    def copies(self, points: Value, amount: Operand) -> tuple[Value, Value]:
        """Each point `amount` times, and the number of each copy."""
        node = self.node("GeometryNodeDuplicateElements", {"Geometry": points, "Amount": amount})
        return node["Geometry"], node["Duplicate Index"]

    def never_empty(self, geometry: Value) -> Value:
        """For a mesh that nodes made. Outside the viewport, a lone vertex stands in for none.

        Blender 5 would write it to Alembic and USD as two objects, and at the wrong times.
        """
        is_seen = self.count(geometry) + self.step("IsViewport") > 0
        return self.switch(is_seen, self.step("MeshLine", {"Count": 1}), geometry)

    def painted(self, geometry: Value, material: Material) -> Value:
        return self.step("SetMaterial", {"Geometry": geometry, "Material": material})

    def count(self, geometry: Value, component: str = "MESH") -> Value:
        """Of its points."""
        size = self.node("GeometryNodeAttributeDomainSize", [geometry], component=component)
        return size["Point Count"]

    def spread(self, geometry: Value) -> Built:
        """The Mean and the Range of its points."""
        inputs = {"Geometry": geometry, "Attribute": self.position}
        return self.node("GeometryNodeAttributeStatistic", inputs, data_type="FLOAT_VECTOR")

    def join(self, parts: Sequence[Value]) -> Value:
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


class ShaderTree(Tree):
    @classmethod
    def new_material(
        cls, name: str, colour: tuple[float, float, float, float]
    ) -> tuple[Material, Self]:
        """A see-through one with no nodes yet. `colour` is for Solid shading."""
        material: Any = bpy.data.materials.new(name)
        material.diffuse_color = colour
        material.surface_render_method = "BLENDED"
        # As a lamp, every glowing triangle would be sampled, for much noise and little light.
        if hasattr(material, "cycles"):
            material.cycles.emission_sampling = "NONE"
        tree = node_tree_of(material)
        tree.nodes.clear()
        return material, cls(tree)

    def show(self, shader: Value) -> None:
        self.arrange(self.node("ShaderNodeOutputMaterial", {"Surface": shader}))

    def attribute(self, name: str, kind: str = "GEOMETRY") -> Built:
        return self.node("ShaderNodeAttribute", attribute_type=kind, attribute_name=name)

    def field(self, name: str) -> Value:
        """A custom property of the object; 0 where it has none."""
        return self.attribute(name, "OBJECT")["Fac"]

    def facing(self) -> Value:
        """1 where the surface faces the eye, and 0 on its outline."""
        geometry = self.node("ShaderNodeNewGeometry")
        return abs(geometry["Normal"].dot(geometry["Incoming"]))

    def glowing(self, light: Value, opacity: Value, tint: Operand = (1.0, 1.0, 1.0)) -> Value:
        """It covers and tints what is behind, as light alone would not show on a bright set."""
        opacity = opacity.max(0).min(1)
        glass = self.mix((opacity * 2.5).min(1), (1.0, 1.0, 1.0), tint)
        clear = self.node("ShaderNodeBsdfTransparent", [glass.min(1)]).first
        lit = self.node("ShaderNodeEmission", [light, 1.0]).first
        return self.node("ShaderNodeMixShader", [opacity, clear, lit]).first


def _is_vector(operand: Operand) -> bool:
    if isinstance(operand, Value):
        return operand.socket.type in {"VECTOR", "RGBA"}
    return isinstance(operand, tuple)


def _kind_of(operand: Operand) -> str:
    return VECTOR if _is_vector(operand) else "FLOAT"


def _usable(sockets: Any) -> list[Any]:
    return [socket for socket in sockets if socket.enabled]


def _socket(sockets: Any, name: str) -> Any:
    names = {name, RENAMED_SOCKETS.get(name)}
    return next(socket for socket in _usable(sockets) if socket.name in names)


# A modifier and its inputs.


def add_modifier(
    obj: Object, name: str, group: NodeTree, inputs: Mapping[str, object] = {}
) -> Modifier:
    modifier = obj.modifiers.new(name, "NODES")
    assert isinstance(modifier, bpy.types.NodesModifier)
    modifier.node_group = group
    modifier.show_expanded = False
    for input_name, value in inputs.items():
        set_input(modifier, input_name, value)
    return modifier


def set_input(modifier: Any, name: str, value: object) -> None:
    set_modifier_input(modifier, _identifiers(modifier)[name], value)
    modifier.id_data.update_tag()


def inputs_of(modifier: Any) -> dict[str, Any]:
    return {name: modifier_input(modifier, key) for name, key in _identifiers(modifier).items()}


def input_path(modifier: Any, name: str) -> str:
    return modifier_input_path(modifier, _identifiers(modifier)[name])


def drive_input(
    obj: Object, modifier: Any, name: str, expression: str, inputs: Mapping[str, Input]
) -> None:
    drive(obj, input_path(modifier, name), -1, expression, inputs)


def remove_modifier(obj: Object, modifier: Modifier) -> None:
    """With the drivers on its inputs."""
    prefix = modifier.path_from_id()
    remove_drivers(obj, {c.data_path for c in drivers_of(obj) if c.data_path.startswith(prefix)})
    obj.modifiers.remove(modifier)


def _identifiers(modifier: Any) -> dict[str, str]:
    """Of its inputs, by name."""
    items = modifier.node_group.interface.items_tree
    return {item.name: item.identifier for item in items if getattr(item, "in_out", "") == "INPUT"}
