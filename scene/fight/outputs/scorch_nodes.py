"""The nodes and the material of scorch marks, which appear, cool, and stay on their target."""

import bpy
from bpy.types import Material, NodeTree

from ...common.helpers import ensure_node_group, ensure_shared
from ...common.metadata import Role
from ...common.nodes import VECTOR, GeometryTree, ShaderTree, Value
from ...shields.look.bursts import HEAT

SCORCHES = "SCORCHES"
"""The purpose of the marks' objects and of their node group."""
SURFACE = "Surface"
"""The input for a target that bends."""
HIDING_INPUTS = {"hide_render": "Hidden in Renders", "hide_viewport": "Hidden in Viewports"}
"""The input that follows each of the properties with which keys can hide a target."""


def ensure_scorches_group() -> NodeTree:
    """Return the node group that shows a mesh of marks."""
    return ensure_node_group(SCORCHES, 2, _build_scorches_group)


def _build_scorches_group() -> NodeTree:
    tree, marks = GeometryTree.start_modifier_group("Shield Cast Scorches")
    surface = tree.object_info(tree.input(SURFACE, "Object", "What the marks bend with"))
    is_unrendered, is_disabled = [
        tree.input(name, "Float", "1 while the target is gone") for name in HIDING_INPUTS.values()
    ]
    is_gone = is_unrendered + is_disabled * tree.step("IsViewport")
    cooled = (tree.frame - tree.attribute("frame")) / tree.attribute("frames")
    marks = tree.store(tree.delete(marks, (cooled < 0) + is_gone), HEAT, (1 - cooled).max(0))
    skin = surface["Geometry"]
    marks = tree.switch(tree.count(skin) > 0, marks, _bend_marks(tree, marks, skin))
    material = ensure_shared(bpy.data.materials, Role.MATERIAL, "SCORCH", 1, _build_material)
    return tree.finish_geometry(tree.set_material(marks, material))


def _bend_marks(tree: GeometryTree, marks: Value, skin: Value) -> Value:
    """Move each vertex of the marks to its spot on the posed `skin`, and lift it off that."""
    a, b, c = [
        tree.sample(skin, tree.position, tree.attribute(f"corner {corner}", "INT"))
        for corner in range(3)
    ]
    u, v, w = tree.attribute("weights", VECTOR).xyz()
    lift = tree.attribute("lift")
    by_index = tree.place(marks, a * u + b * v + c * w + (b - a).cross(c - a).unit() * lift)

    # At another level of Subdivision the indices are wrong, and a spot is found where it rests.
    at_rest = tree.store_all(skin, posed=tree.position, facing=tree.step("InputNormal"))
    at_rest = tree.place(at_rest, tree.attribute("rest_position", VECTOR))
    spots, normals = [
        tree.step(
            "SampleNearestSurface",
            {"Mesh": at_rest, "Value": tree.attribute(name, VECTOR)},
            data_type=VECTOR,
        )
        for name in ("posed", "facing")
    ]
    by_rest = tree.place(marks, spots + normals.unit() * lift)
    by_rest = tree.delete(by_rest, tree.attribute("is_at_rest") < 0.5)
    are_indices_valid = abs(tree.count(skin) - tree.look_up(marks, "vertex count", 0)) < 0.5
    return tree.switch(are_indices_valid, by_rest, by_index)


def _build_material() -> Material:
    """Build soot with a ragged edge, around embers that shrink as the heat falls."""
    material, tree = ShaderTree.new_material("Scorch", (0.02, 0.015, 0.01, 0.8))
    across = tree.attribute("across")["Vector"]
    heat = tree.attribute(HEAT)["Fac"]
    noise = tree.node("ShaderNodeTexNoise", {"Vector": across, "Scale": 2.6, "Detail": 4.0})["Fac"]
    ragged = (across * (1.0, 1.0, 0.0)).length() * (0.35 + 1.6 * noise).max(0.9)
    embers = (ragged / (0.12 + 0.45 * heat)).ramp(1.0, 0.2) * heat**2
    light = tree.mix(embers, (1.0, 0.06, 0.0), (1.0, 0.45, 0.08)) * embers * 9
    tree.show(tree.add_glow_shader(light, ragged.ramp(0.9, 0.25) * 0.93))
    return material
