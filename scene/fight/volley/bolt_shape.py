"""The shape and the materials of a bolt: a bright core inside a soft halo."""

import bpy
from bpy.types import Material, NodeTree, Object

from ....solvers.volley.bolts import compute_bolt_outline
from ...common.helpers import ensure_node_group, ensure_shared, new_helper
from ...common.metadata import Role
from ...common.modifiers import add_modifier
from ...common.nodes import GeometryTree, ShaderTree, Value

_CORE_RADIUS = 0.75
_HALO_RADIUS = 3.4
"""In the bolt's radii."""
_CORE_LENGTH = 0.7
"""As a share of the bolt's length."""
_ALONG = "bolt_along"
"""An attribute that runs from 0 at the head to 1 at the end of the tail."""


def add_bolt_shape(name: str) -> Object:
    """Return a new helper that shows a bolt, with its head at the origin and its tail at Z = -1.

    Its nodes run once. In the volley's own group they would run on every frame.
    """
    helper = new_helper(name, bpy.data.meshes.new(name))
    # Appending links a helper into the scene, where it must draw nothing.
    helper.hide_viewport = True
    add_modifier(helper, "Bolt", ensure_node_group("BOLT_SHAPE", 1, _build_group))
    return helper


def _build_group() -> NodeTree:
    tree, _ = GeometryTree.start_modifier_group("Shield Cast Bolt")
    sphere = tree.step("MeshUVSphere", {"Segments": 12, "Rings": 12})
    x, y, z = tree.position.xyz()
    along = ((1 - z) / 2).max(0).min(1)
    sphere = tree.step("SetShadeSmooth", [tree.store(sphere, _ALONG, along)])
    outline = tree.vector(x, y, 0).unit() * compute_bolt_outline(along)

    def add_shell(radius: float, length: float, material: Material) -> Value:
        # A wider shell starts a little ahead of the core.
        height = along * -length + 0.012 * (radius - _CORE_RADIUS)
        shell = tree.place(sphere, outline * radius + tree.vector(0, 0, height))
        return tree.set_material(shell, material)

    materials = bpy.data.materials
    core = ensure_shared(materials, Role.MATERIAL, "BOLT_CORE", 2, _build_core_material)
    halo = ensure_shared(materials, Role.MATERIAL, "BOLT_HALO", 2, _build_halo_material)
    shells = [add_shell(_CORE_RADIUS, _CORE_LENGTH, core), add_shell(_HALO_RADIUS, 1.0, halo)]
    return tree.finish_geometry(tree.join(shells))


def read_shot_colour(tree: ShaderTree) -> Value:
    """Add nodes for the shot's own colour, or else the volley's.

    A bolt has it on its instance, or on its mesh once it was made real.
    """
    is_instance_tinted = tree.attribute("tinted", "INSTANCER")["Fac"]
    is_mesh_tinted = tree.attribute("tinted", "GEOMETRY")["Fac"]
    instance_colour = tree.attribute("colour", "INSTANCER")["Vector"]
    mesh_colour = tree.attribute("colour", "GEOMETRY")["Vector"]
    is_tinted = is_instance_tinted + is_mesh_tinted
    volley_colour = tree.node("ShaderNodeObjectInfo")["Color"]
    return tree.mix(is_tinted, volley_colour, instance_colour + mesh_colour)


def _build_core_material() -> Material:
    material, tree = ShaderTree.new_material("Bolt Core", (1.0, 0.9, 0.7, 1.0))
    # Opaque, so that EEVEE blurs it.
    material.surface_render_method = "DITHERED"
    colour = read_shot_colour(tree)
    whiteness = tree.attribute(_ALONG)["Fac"].ramp(0.9, 0.2)
    light = tree.mix(whiteness * 0.55, colour, (1.0, 1.0, 1.0)) * tree.field("glow") * 24
    tree.show(tree.node("ShaderNodeEmission", [light, 1.0]).first)
    return material


def _build_halo_material() -> Material:
    material, tree = ShaderTree.new_material("Bolt Halo", (1.0, 0.4, 0.1, 0.35))
    colour = read_shot_colour(tree)
    fading = (1 - tree.attribute(_ALONG)["Fac"]).max(0) ** 1.3
    opacity = tree.facing() ** 3 * fading * 0.6
    light = colour * tree.field("glow") * 5
    tree.show(tree.add_glow_shader(light, opacity, colour * 0.7 + 0.3))
    return material
