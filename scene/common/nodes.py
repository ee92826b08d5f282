"""A small builder for shader and geometry node trees, in which sockets can be calculated with.

`position * 2 + offset` adds two Vector Math nodes and links them. Sockets are found by name, never
by index, as indices differ between versions of Blender.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import bpy
from bpy.types import Material, NodeSocket, NodeTree
from mathutils import Matrix

from .animation import DriverInput, drive
from .compat import (
    RENAMED_SOCKETS,
    ensure_node_tree,
    set_to_matrix_mode,
)

Operand = Any
"""A `Value`, or a constant for an input."""
Inputs = Mapping[str, Operand] | Sequence[Operand]
"""The operands of a node: by the names of its inputs, or in their order."""
VECTOR = "FLOAT_VECTOR"

_COLUMN_WIDTH = 220
_ROW_HEIGHT = 190


def _make_math_method(operation: str) -> Callable[..., "Value"]:
    """Return a method for `Value` that adds a Math or Vector Math node with this operation."""
    return lambda value, *others: value.tree.math(operation, value, *others)


def _make_function_method(name: str) -> Callable[..., "Value"]:
    """Return a method for `Value` that adds the node FunctionNode<name>."""
    return lambda value, *others: value.tree.node(f"FunctionNode{name}", [value, *others]).first


class Value:
    """Wraps an output socket. Arithmetic adds Math nodes, or Vector Math nodes for a vector."""

    def __init__(self, tree: "Tree", socket: NodeSocket) -> None:
        self.tree = tree
        self.socket = socket

    __add__ = __radd__ = _make_math_method("ADD")
    __sub__ = _make_math_method("SUBTRACT")
    __mul__ = __rmul__ = _make_math_method("MULTIPLY")
    __truediv__ = _make_math_method("DIVIDE")  # In nodes, a division by zero gives zero.
    __pow__ = _make_math_method("POWER")
    __lt__ = _make_math_method("LESS_THAN")
    __gt__ = _make_math_method("GREATER_THAN")
    __abs__ = _make_math_method("ABSOLUTE")
    min = _make_math_method("MINIMUM")
    max = _make_math_method("MAXIMUM")
    floor = _make_math_method("FLOOR")
    dot = _make_math_method("DOT_PRODUCT")
    cross = _make_math_method("CROSS_PRODUCT")
    length = _make_math_method("LENGTH")
    unit = _make_math_method("NORMALIZE")
    transform_point = _make_function_method("TransformPoint")
    transform_direction = _make_function_method("TransformDirection")
    inverse = _make_function_method("InvertMatrix")
    transposed = _make_function_method("TransposeMatrix")

    def __rsub__(self, other: Operand) -> "Value":
        return self.tree.math("SUBTRACT", other, self)

    def __rtruediv__(self, other: Operand) -> "Value":
        return self.tree.math("DIVIDE", other, self)

    def xyz(self) -> tuple["Value", "Value", "Value"]:
        """Separate a vector into its three components."""
        parts = self.tree.node("ShaderNodeSeparateXYZ", {"Vector": self})
        return parts["X"], parts["Y"], parts["Z"]

    def ramp(self, at_zero: float, at_one: float) -> "Value":
        """Return a smooth rise from 0 to 1 between two values, given in either order."""
        inputs = {"Value": self, "From Min": at_zero, "From Max": at_one}
        return self.tree.node("ShaderNodeMapRange", inputs, interpolation_type="SMOOTHSTEP").first


class BuiltNode:
    """Wraps a node. `node["Name"]` gives the output of that name as a `Value`."""

    def __init__(self, tree: "Tree", node: Any) -> None:
        self.tree = tree
        self.node = node

    def __getitem__(self, name: str) -> Value:
        return Value(self.tree, _find_socket(self.node.outputs, name))

    @property
    def first(self) -> Value:
        """Return the node's first enabled output."""
        return Value(self.tree, _get_enabled(self.node.outputs)[0])

    def feed(self, inputs: Inputs) -> Self:
        """Link or set the node's inputs. None leaves an input as it is.

        A sequence goes in order, for nodes such as Math, whose inputs share one name.
        """
        sockets = _get_enabled(self.node.inputs)
        if isinstance(inputs, Mapping):
            sockets = [_find_socket(sockets, name) for name in inputs]
            operands = inputs.values()
        else:
            operands = inputs
        for socket, value in zip(sockets, operands, strict=False):
            if isinstance(value, Value):
                self.tree.tree.links.new(value.socket, socket)
            elif socket.type == "VECTOR" and isinstance(value, int | float):
                socket.default_value = (value, value, value)
            elif value is not None:
                socket.default_value = value
        return self


class Tree:
    """Adds nodes to a node tree of any kind."""

    def __init__(self, tree: NodeTree) -> None:
        self.tree = tree

    @classmethod
    def group(
        cls, name: str, kind: Literal["GeometryNodeTree", "ShaderNodeTree", "CompositorNodeTree"]
    ) -> Self:
        """Start a new, empty node group."""
        tree = bpy.data.node_groups.new(name, kind)
        assert tree
        return cls(tree)

    def input(self, name: str, kind: str, description: str = "", default: Operand = None) -> Value:
        """Add an input to the group. `kind` is Float, Vector, Geometry and so on."""
        socket = self._new_socket(name, kind, "INPUT")
        socket.description = description
        if default is not None:
            socket.default_value = default
        return self._group_input[name]

    def finish(self, outputs: Mapping[str, tuple[str, Value]]) -> NodeTree:
        """Give the group its outputs, each a kind and a value, lay it out, and return it."""
        values = {}
        for name, (kind, value) in outputs.items():
            self._new_socket(name, kind, "OUTPUT")
            values[name] = value
        self.arrange(self.node("NodeGroupOutput", values))
        return self.tree

    def node(self, kind: str, inputs: Inputs = (), **settings: object) -> BuiltNode:
        """Add a node whose `bl_idname` is `kind`. `settings` are its properties."""
        node = self.tree.nodes.new(kind)
        for name, value in settings.items():
            setattr(node, name, value)
        return BuiltNode(self, node).feed(inputs)

    def math(self, operation: str, *operands: Operand) -> Value:
        """Add a Math node, or a Vector Math node if any operand is a vector."""
        has_vector = any(_is_vector(operand) for operand in operands)
        kind = "ShaderNodeVectorMath" if has_vector else "ShaderNodeMath"
        return self.node(kind, operands, operation=operation).first

    def vector(self, x: Operand, y: Operand, z: Operand) -> Value:
        """Combine three numbers into a vector."""
        return self.node("ShaderNodeCombineXYZ", [x, y, z]).first

    def mix(self, factor: Value, at_zero: Operand, at_one: Operand) -> Value:
        """Blend between two numbers or vectors, as `factor` goes from 0 to 1."""
        kind = "VECTOR" if _is_vector(at_zero) or _is_vector(at_one) else "FLOAT"
        return self.node("ShaderNodeMix", [factor, at_zero, at_one], data_type=kind).first

    def arrange(self, last: BuiltNode) -> None:
        """Lay the nodes out in columns, with `last` on the right and each left of all it feeds."""
        feeders = defaultdict(list)
        for link in self.tree.links:
            feeders[link.to_node].append(link.from_node)
        columns = {last.node: 0}
        # Nodes are made after those that feed them, so going backwards settles each in turn.
        for node in reversed(self.tree.nodes[:]):
            for feeder in feeders[node]:
                columns[feeder] = max(columns.get(feeder, 0), columns.get(node, 0) + 1)
        nodes_in_column = Counter[int]()
        locations = []
        for node in self.tree.nodes:
            column = columns.get(node, 0)
            locations += [-column * _COLUMN_WIDTH, -nodes_in_column[column] * _ROW_HEIGHT]
            nodes_in_column[column] += 1
            node.select = False
        # All at once, as each would have Blender go over the whole tree.
        self.tree.nodes.foreach_set("location", locations)

    @cached_property
    def _group_input(self) -> BuiltNode:
        return self.node("NodeGroupInput")

    def _new_socket(self, name: str, kind: str, in_out: Literal["INPUT", "OUTPUT"]) -> Any:
        interface: Any = self.tree.interface
        return interface.new_socket(name, in_out=in_out, socket_type=f"NodeSocket{kind}")


class GeometryTree(Tree):
    """Adds nodes to a Geometry Nodes tree."""

    @classmethod
    def start_modifier_group(cls, name: str) -> tuple[Self, Value]:
        """Start a group for a modifier. Return it, and the geometry that comes into it."""
        tree = cls.group(name, "GeometryNodeTree")
        return tree, tree.input("Geometry", "Geometry")

    def finish_geometry(self, geometry: Value) -> NodeTree:
        """Make `geometry` the group's one output, lay the group out, and return it."""
        return self.finish({"Geometry": ("Geometry", geometry)})

    def step(self, name: str, inputs: Inputs = (), **settings: object) -> Value:
        """Add the node GeometryNode<name>, and return its first output."""
        return self.node(f"GeometryNode{name}", inputs, **settings).first

    def function(self, name: str, *inputs: Operand) -> BuiltNode:
        """Add the node FunctionNode<name>, with `inputs` in their order."""
        return self.node(f"FunctionNode{name}", inputs)

    @cached_property
    def position(self) -> Value:
        """Return the Position field."""
        return self.step("InputPosition")

    @cached_property
    def index(self) -> Value:
        """Return the Index field."""
        return self.step("InputIndex")

    @cached_property
    def frame(self) -> Value:
        """Return the scene's current frame."""
        return self.node("GeometryNodeInputSceneTime")["Frame"]

    @cached_property
    def itself(self) -> BuiltNode:
        """Return the Object Info of the modifier's object.

        Using it runs the nodes whenever that object moves.
        """
        return self.object_info(self.step("SelfObject"))

    def object_info(self, obj: Operand, space: str = "ORIGINAL") -> BuiltNode:
        """Add an Object Info node. `space` is ORIGINAL or RELATIVE."""
        return self.node("GeometryNodeObjectInfo", {"Object": obj}, transform_space=space)

    def add_driven_value(self, expression: str, inputs: Mapping[str, DriverInput]) -> Value:
        """Add a Value node that a driver sets to `expression`."""
        value = self.node("ShaderNodeValue").first
        drive(self.tree, value.socket.path_from_id("default_value"), -1, expression, inputs)
        return value

    def attribute(self, name: str, kind: str = "FLOAT") -> Value:
        """Read a named attribute, whose data type is `kind`."""
        return self.step("InputNamedAttribute", {"Name": name}, data_type=kind)

    def store(
        self, geometry: Value, name: str, value: Operand, kind: str = "", domain: str = "POINT"
    ) -> Value:
        """Store a named attribute. With no `kind`, it is a float or a vector, as `value` is."""
        inputs = {"Geometry": geometry, "Name": name, "Value": value}
        kind = kind or _infer_data_type(value)
        return self.step("StoreNamedAttribute", inputs, data_type=kind, domain=domain)

    def store_all(self, geometry: Value, **values: Operand) -> Value:
        """Store several attributes on the points in turn, so each can read those before it."""
        for name, value in values.items():
            geometry = self.store(geometry, name, value)
        return geometry

    def sample(
        self, geometry: Value, value: Value, index: Operand, kind: str = "", domain: str = "POINT"
    ) -> Value:
        """Return the field `value` as it is on the element `index` of `geometry`."""
        inputs = {"Geometry": geometry, "Value": value, "Index": index}
        return self.step(
            "SampleIndex", inputs, data_type=kind or _infer_data_type(value), domain=domain
        )

    def look_up(self, geometry: Value, name: str, index: Operand, kind: str = "FLOAT") -> Value:
        """Return a named attribute as it is on the point `index` of `geometry`."""
        return self.sample(geometry, self.attribute(name, kind), index, kind)

    def switch(self, condition: Value, if_false: Operand, if_true: Value) -> Value:
        """Pick one of two values. If `condition` is no field, the other branch does not run."""
        inputs = {"Switch": condition, "False": if_false, "True": if_true}
        input_type = if_true.socket.type.replace("VALUE", "FLOAT")
        return self.step("Switch", inputs, input_type=input_type)

    def delete(self, geometry: Value, selection: Value, domain: str = "POINT") -> Value:
        """Delete the selected elements."""
        inputs = {"Geometry": geometry, "Selection": selection}
        return self.step("DeleteGeometry", inputs, domain=domain)

    def place(self, geometry: Value, position: Value) -> Value:
        """Move the geometry's points to `position`."""
        return self.step("SetPosition", {"Geometry": geometry, "Position": position})

    def random(self, seed: int, key: Value, low: Operand = 0.0, high: Operand = 1.0) -> Value:
        """Return a random number, or between two triples a vector. One `key` gives one value."""
        inputs = {"Min": low, "Max": high, "ID": key, "Seed": seed}
        return self.node("FunctionNodeRandomValue", inputs, data_type=_infer_data_type(low)).first

    def duplicate_points(self, points: Value, amount: Operand) -> tuple[Value, Value]:
        """Duplicate each point `amount` times. Return the copies, and the number of each."""
        node = self.node("GeometryNodeDuplicateElements", {"Geometry": points, "Amount": amount})
        return node["Geometry"], node["Duplicate Index"]

    def pad_empty_mesh(self, geometry: Value) -> Value:
        """Replace an empty mesh with a lone vertex, outside the viewport.

        Blender 5 would write an empty mesh that nodes made to Alembic and USD as two objects, and
        at the wrong times.
        """
        is_seen = self.count(geometry) + self.step("IsViewport") > 0
        return self.switch(is_seen, self.step("MeshLine", {"Count": 1}), geometry)

    def set_material(self, geometry: Value, material: Material) -> Value:
        """Give the geometry a material."""
        return self.step("SetMaterial", {"Geometry": geometry, "Material": material})

    def count(self, geometry: Value, component: str = "MESH") -> Value:
        """Return how many points one component of the geometry has."""
        size = self.node("GeometryNodeAttributeDomainSize", [geometry], component=component)
        return size["Point Count"]

    def measure_positions(self, geometry: Value) -> BuiltNode:
        """Add an Attribute Statistic of the points' positions, for their Mean and Range."""
        inputs = {"Geometry": geometry, "Attribute": self.position}
        return self.node("GeometryNodeAttributeStatistic", inputs, data_type="FLOAT_VECTOR")

    def join(self, parts: Sequence[Value]) -> Value:
        """Join the geometries, in their order."""
        joiner = self.node("GeometryNodeJoinGeometry")
        # Each new link goes in ahead of the earlier ones.
        for part in reversed(parts):
            joiner.feed([part])
        return joiner.first

    def transform(self, geometry: Value, matrix: Operand) -> Value:
        """Take the geometry through a matrix."""
        node = self.node("GeometryNodeTransform")
        set_to_matrix_mode(node.node)
        return node.feed({"Geometry": geometry, "Transform": matrix}).first

    def constant_matrix(self, matrix: Matrix) -> Value:
        """Return a (4, 4) matrix as a socket. Any shear is lost."""
        location, rotation, scale = matrix.decompose()
        return self.function("CombineTransform", location, rotation.to_euler(), scale).first

    def repeat(
        self, times: Operand, geometry: Value, body: Callable[[Value, Value], Value]
    ) -> Value:
        """Add a Repeat Zone that runs `body(geometry, iteration)` this many times."""
        start = self.node("GeometryNodeRepeatInput")
        end = self.node("GeometryNodeRepeatOutput")
        start.node.pair_with_output(end.node)
        end.node.repeat_items.clear()
        end.node.repeat_items.new("GEOMETRY", "State")
        end.node.repeat_items.new("INT", "Round")
        start.feed({"Iterations": times, "State": geometry})
        result = body(start["State"], start["Round"])
        end.feed({"State": result, "Round": start["Round"] + 1})
        return end["State"]


class ShaderTree(Tree):
    """Adds nodes to a material, or to a shader node group."""

    @classmethod
    def new_material(
        cls, name: str, colour: tuple[float, float, float, float]
    ) -> tuple[Material, Self]:
        """Return a new see-through material, and its empty tree. `colour` is for Solid shading."""
        material: Any = bpy.data.materials.new(name)
        material.diffuse_color = colour
        material.surface_render_method = "BLENDED"
        # As a lamp, every glowing triangle would be sampled, for much noise and little light.
        if hasattr(material, "cycles"):
            material.cycles.emission_sampling = "NONE"
        tree = ensure_node_tree(material)
        tree.nodes.clear()
        return material, cls(tree)

    def show(self, shader: Value) -> None:
        """Link `shader` to a new Material Output, and lay the tree out."""
        self.arrange(self.node("ShaderNodeOutputMaterial", {"Surface": shader}))

    def attribute(self, name: str, kind: str = "GEOMETRY") -> BuiltNode:
        """Add an Attribute node. `kind` says where it looks, such as GEOMETRY or OBJECT."""
        return self.node("ShaderNodeAttribute", attribute_type=kind, attribute_name=name)

    def field(self, name: str) -> Value:
        """Read a custom property of the object, or 0 where it has none."""
        return self.attribute(name, "OBJECT")["Fac"]

    def facing(self) -> Value:
        """Return 1 where the surface faces the eye, falling to 0 on its outline."""
        geometry = self.node("ShaderNodeNewGeometry")
        return abs(geometry["Normal"].dot(geometry["Incoming"]))

    def add_glow_shader(
        self, light: Value, opacity: Value, tint: Operand = (1.0, 1.0, 1.0)
    ) -> Value:
        """Return a shader that emits the colour `light`, and covers and tints what is behind.

        Light alone would not show on a bright set.
        """
        opacity = opacity.max(0).min(1)
        glass_colour = self.mix((opacity * 2.5).min(1), (1.0, 1.0, 1.0), tint)
        transparent = self.node("ShaderNodeBsdfTransparent", [glass_colour.min(1)]).first
        emission = self.node("ShaderNodeEmission", [light, 1.0]).first
        return self.node("ShaderNodeMixShader", [opacity, transparent, emission]).first


def _is_vector(operand: Operand) -> bool:
    if isinstance(operand, Value):
        return operand.socket.type in {"VECTOR", "RGBA"}
    return isinstance(operand, tuple)


def _infer_data_type(operand: Operand) -> str:
    return VECTOR if _is_vector(operand) else "FLOAT"


def _get_enabled(sockets: Any) -> list[Any]:
    return [socket for socket in sockets if socket.enabled]


def _find_socket(sockets: Any, name: str) -> Any:
    """Return the enabled socket that has this name, or its name in Blender 5."""
    names = {name, RENAMED_SOCKETS.get(name)}
    return next(socket for socket in _get_enabled(sockets) if socket.name in names)


# A modifier and its inputs.
