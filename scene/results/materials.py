"""The shield's material."""

from typing import Any

import bpy
from bpy.types import Material

from ..blender.compat import node_tree_of
from ..model.migrations import FORMAT
from ..model.stamps import STAMP, Role, role_of, stamp, stamp_of

EDITION = 1
"""Raised when the default look changes. Materials of other editions are left as they are."""

COLOUR = (0.08, 0.45, 1.0)


_OPACITY = 0.45


def shield_material() -> Material:
    """The one that all shields share. It flashes while an impact is young."""
    for known in bpy.data.materials:
        if _is_current(known):
            return known
    material: Any = bpy.data.materials.new("Shield")
    stamp(material, Role.MATERIAL, edition=EDITION)
    # Solid shading has no glow, so it takes a paler colour.
    material.diffuse_color = (0.35, 0.75, 1.0, 0.7)
    material.surface_render_method = "BLENDED"
    tree = node_tree_of(material)
    shader: Any = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    for name, value in {
        "Base Color": (*COLOUR, 1),
        "Emission Color": (*COLOUR, 1),
        "Alpha": _OPACITY,
        "Roughness": 0.3,
    }.items():
        shader.inputs[name].default_value = value

    def node(kind: str, x: int, y: int, *inputs: Any, **settings: Any) -> Any:
        made: Any = tree.nodes.new(kind)
        made.location = x, y
        for name, value in settings.items():
            setattr(made, name, value)
        for socket, value in zip(made.inputs, inputs, strict=False):
            if isinstance(value, float):
                socket.default_value = value
            else:
                tree.links.new(value, socket)
        return made.outputs[2 if kind == "ShaderNodeAttribute" else 0]

    age, duration = (
        node("ShaderNodeAttribute", -900, y, attribute_type="OBJECT", attribute_name=name)
        for y, name in ((200, "impact_age"), (0, "impact_duration"))
    )
    # A plain shield has neither property, and in a shader 0 / 0 is 0: no flash.
    left = node("ShaderNodeMath", -700, 200, duration, age, operation="SUBTRACT")
    youth = node("ShaderNodeMath", -520, 200, left, duration, operation="DIVIDE", use_clamp=True)
    flash = node("ShaderNodeMath", -340, 200, youth, 3.0, operation="POWER")
    glow = node("ShaderNodeMath", -160, 200, flash, 25.0, 0.8, operation="MULTIPLY_ADD")
    tree.links.new(glow, shader.inputs["Emission Strength"])
    return material


def _is_current(material: Material) -> bool:
    if role_of(material) != Role.MATERIAL or material.library:
        return False
    return material[STAMP]["format"] <= FORMAT and stamp_of(material)["edition"] == EDITION
