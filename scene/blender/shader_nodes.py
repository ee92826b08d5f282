"""The builder's words for shaders."""

from typing import Any, Self

import bpy
from bpy.types import Material

from .compat import node_tree_of
from .nodes import Built, Operand, Tree, Value


class ShaderTree(Tree):
    @classmethod
    def new_material(
        cls, name: str, colour: tuple[float, float, float, float]
    ) -> tuple[Material, Self]:
        """A see-through one with no nodes yet. `colour` is for Solid shading."""
        material: Any = bpy.data.materials.new(name)
        material.diffuse_color, material.surface_render_method = colour, "BLENDED"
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
