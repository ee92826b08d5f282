"""A small builder for shader and geometry node trees, in which sockets can be calculated with.

Sockets are found by name, never by place, as places differ between versions of Blender.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import bpy
from bpy.types import NodeSocket, NodeTree

from .compat import RENAMED_SOCKETS

Operand = Any
"""A `Value`, or a constant for an input."""

_COLUMN, _ROW = 220, 190


class Value:
    """An output socket. Arithmetic adds Math nodes, or Vector Math nodes if a vector takes part."""

    def __init__(self, tree: "Tree", socket: NodeSocket) -> None:
        self.tree, self.socket = tree, socket

    def __add__(self, other: Operand) -> "Value":
        return self.tree.math("ADD", self, other)

    def __sub__(self, other: Operand) -> "Value":
        return self.tree.math("SUBTRACT", self, other)

    def __rsub__(self, other: Operand) -> "Value":
        return self.tree.math("SUBTRACT", other, self)

    def __mul__(self, other: Operand) -> "Value":
        return self.tree.math("MULTIPLY", self, other)

    def __truediv__(self, other: Operand) -> "Value":
        """In nodes, a division by zero gives zero."""
        return self.tree.math("DIVIDE", self, other)

    def __rtruediv__(self, other: Operand) -> "Value":
        return self.tree.math("DIVIDE", other, self)

    def __pow__(self, other: Operand) -> "Value":
        return self.tree.math("POWER", self, other)

    def __lt__(self, other: Operand) -> "Value":
        return self.tree.math("LESS_THAN", self, other)

    def __gt__(self, other: Operand) -> "Value":
        return self.tree.math("GREATER_THAN", self, other)

    def __abs__(self) -> "Value":
        return self.tree.math("ABSOLUTE", self)

    __radd__, __rmul__ = __add__, __mul__

    def min(self, other: Operand) -> "Value":
        return self.tree.math("MINIMUM", self, other)

    def max(self, other: Operand) -> "Value":
        return self.tree.math("MAXIMUM", self, other)

    def floor(self) -> "Value":
        return self.tree.math("FLOOR", self)

    def dot(self, other: Operand) -> "Value":
        return self.tree.math("DOT_PRODUCT", self, other)

    def cross(self, other: Operand) -> "Value":
        return self.tree.math("CROSS_PRODUCT", self, other)

    def length(self) -> "Value":
        return self.tree.math("LENGTH", self)

    def unit(self) -> "Value":
        return self.tree.math("NORMALIZE", self)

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
        self.tree, self.node = tree, node

    def __getitem__(self, name: str) -> Value:
        return Value(self.tree, _socket(self.node.outputs, name))

    @property
    def first(self) -> Value:
        return Value(self.tree, _usable(self.node.outputs)[0])

    def feed(self, inputs: Mapping[str, Operand] | Sequence[Operand]) -> Self:
        """By name, or in order for nodes such as Math, whose inputs share one name."""
        if isinstance(inputs, Mapping):
            pairs = [(_socket(self.node.inputs, name), value) for name, value in inputs.items()]
        else:
            pairs = list(zip(_usable(self.node.inputs), inputs, strict=False))
        for socket, value in pairs:
            self.tree.connect(value, socket)
        return self


class Tree:
    def __init__(self, tree: NodeTree) -> None:
        self.tree = tree

    @classmethod
    def group(cls, name: str, kind: Literal["GeometryNodeTree", "ShaderNodeTree"]) -> Self:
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

    def node(
        self, kind: str, inputs: Mapping[str, Operand] | Sequence[Operand] = (), **settings: object
    ) -> Built:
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

    def connect(self, value: Operand, socket: Any) -> None:
        if isinstance(value, Value):
            self.tree.links.new(value.socket, socket)
        elif socket.type == "VECTOR" and isinstance(value, int | float):
            socket.default_value = (value, value, value)
        else:
            socket.default_value = value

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
        for node in self.tree.nodes:
            place = depth.get(node, 0)
            node.location, node.select = (-place * _COLUMN, -rows[place] * _ROW), False
            rows[place] += 1

    @cached_property
    def _inputs(self) -> Built:
        return self.node("NodeGroupInput")

    def _new_socket(self, name: str, kind: str, way: Literal["INPUT", "OUTPUT"]) -> Any:
        interface: Any = self.tree.interface
        return interface.new_socket(name, in_out=way, socket_type=f"NodeSocket{kind}")


def _is_vector(operand: Operand) -> bool:
    if isinstance(operand, Value):
        return operand.socket.type in {"VECTOR", "RGBA"}
    return isinstance(operand, tuple)


def _usable(sockets: Any) -> list[Any]:
    return [socket for socket in sockets if socket.enabled]


def _socket(sockets: Any, name: str) -> Any:
    names = {name, RENAMED_SOCKETS.get(name)}
    return next(socket for socket in _usable(sockets) if socket.name in names)
