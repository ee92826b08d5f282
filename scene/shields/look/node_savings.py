"""Nodes that save work in the trees which run on every frame.

Those trees are small, so their time goes by the number of nodes and not by the number of points.
Each node that takes a field also works all of that field out again.
"""

from collections.abc import Iterable

from ...common.nodes import GeometryTree, Operand, Value


def capture_fields(
    tree: GeometryTree, geometry: Value, fields: list[Value], domain: str = "POINT"
) -> tuple[Value, list[Value]]:
    """Evaluate `fields` together, so that the nodes which they share run only once.

    Return the geometry that carries the results, and a field that reads each of them.
    """
    capture = tree.node("GeometryNodeCaptureAttribute", [geometry], domain=domain)
    results = []
    for number, field in enumerate(fields):
        name = f"Field {number}"
        capture.node.capture_items.new(field.socket.type.replace("VALUE", "FLOAT"), name)
        capture.feed({name: field})
        results.append(capture[name])
    return capture["Geometry"], results


def remove_attributes(tree: GeometryTree, geometry: Value, names: Iterable[str]) -> Value:
    """Remove attributes that have served, as every later node would copy each of them."""
    for name in names:
        geometry = tree.step("RemoveAttribute", {"Geometry": geometry, "Name": name})
    return geometry


def scale_vector(vector: Value, factor: Operand) -> Value:
    """Multiply a vector by a number. With `*`, Blender would add a hidden node to convert it."""
    return vector.tree.node("ShaderNodeVectorMath", [vector, factor], operation="SCALE").first
