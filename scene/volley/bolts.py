"""How a volley's shots are drawn: as bolts, or as the artist's own object."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Material, NodeTree, Object

from ...solvers.checks import Array
from ...solvers.vectors import length
from ..blender.animation import value_of
from ..blender.nodes import GeometryTree, ShaderTree, Value, add_modifier, drive_input
from ..core.helpers import shared, shared_group
from ..core.stamps import Role
from .legs import FADE

BOLTS = "BOLTS"
LONGEST = 48
"""A bolt's length, in its radii."""
_HALO = 3.4
"""The halo's radius, likewise."""
_ALONG = "bolt_along"
"""From 0 at the head to 1 at the end of the tail."""


def add_bolts(volley: Object) -> None:
    modifier = add_modifier(volley, "Shots", shared_group(BOLTS, 1, _build))
    drive_input(volley, modifier, "Size", "size", {"size": value_of(volley, '["size"]')})


def dwindled(legs: Array, time: Array) -> Array:
    return np.clip((legs["fades"] - time) / FADE, 0, 1)


def bolt_scales(legs: Array, time: Array, size: float) -> Array:
    """(N, 3) as the nodes have them. The tail never reaches back through a gun or a shield."""
    width = size * dwindled(legs, time)
    flown = length(legs["velocity"].T) * (time - legs["start"])
    return np.column_stack([width, width, np.clip(flown, 2 * width, LONGEST * width)])


def bolt_outline(along: Any) -> Any:
    """The radius along a bolt: a round head, and a tail that runs to a point."""
    return along**0.5 * (1 - along) ** 1.2 * 2.8


def _build() -> NodeTree:
    tree, own = GeometryTree.modifier_group("Shield Cast Shots")
    size = tree.input("Size", "Float", "A bolt's radius")
    model = tree.object_info(tree.input("Model", "Object", "Your own object, in place of a bolt"))
    has_model = tree.input("Use Model", "Bool")
    blocked = tree.object_info(tree.input("Blocked", "Object", "The legs that a search found"))[
        "Geometry"
    ]
    legs = tree.switch(tree.count(blocked) > 0, own, blocked)

    age = tree.frame - tree.attribute("start")
    legs = tree.delete(legs, 1 - (1 - (age < 0)) * (tree.attribute("end") > tree.frame))
    flown = tree.attribute("velocity", "FLOAT_VECTOR") * age
    left = ((tree.attribute("fades") - tree.frame) / FADE).min(1)
    width = size * left
    stretched = tree.vector(width, width, flown.length().max(2 * width).min(LONGEST * width))
    inputs = {
        # Motion blur pairs instances by the legs' ids.
        "Points": tree.place(legs, tree.position + flown),
        "Instance": tree.switch(has_model, _bolt(tree), model["Geometry"]),
        "Rotation": tree.attribute("turn", "QUATERNION"),
        "Scale": tree.switch(has_model, stretched, model["Scale"] * left),
    }
    return tree.give(tree.step("InstanceOnPoints", inputs))


def _bolt(tree: GeometryTree) -> Value:
    """Its head is at the origin, and its tail runs back to Z = -1."""
    ball = tree.step("MeshUVSphere", {"Segments": 12, "Rings": 12})
    x, y, z = tree.position.xyz()
    along = ((1 - z) / 2).max(0).min(1)
    ball = tree.step("SetShadeSmooth", [tree.store(ball, _ALONG, along)])
    around = tree.vector(x, y, 0).unit() * bolt_outline(along)
    shells = []
    for radius, reach, material in ((0.75, 0.7, _core_material()), (_HALO, 1.0, _halo_material())):
        shell = tree.place(
            ball, around * radius + tree.vector(0, 0, along * -reach + 0.012 * (radius - 0.75))
        )
        shells.append(tree.painted(shell, material))
    return tree.join(shells)


def _core_material() -> Material:
    def build() -> Material:
        material, tree = ShaderTree.new_material("Bolt Core", (1.0, 0.9, 0.7, 1.0))
        # Opaque, so that EEVEE blurs it.
        material.surface_render_method = "DITHERED"
        colour = tree.node("ShaderNodeObjectInfo")["Color"]
        white = tree.attribute(_ALONG)["Fac"].ramp(0.9, 0.2)
        light = tree.mix(white * 0.55, colour, (1.0, 1.0, 1.0)) * tree.field("glow") * 24
        tree.show(tree.node("ShaderNodeEmission", [light, 1.0]).first)
        return material

    return shared(bpy.data.materials, Role.MATERIAL, "BOLT_CORE", 1, build)


def _halo_material() -> Material:
    def build() -> Material:
        material, tree = ShaderTree.new_material("Bolt Halo", (1.0, 0.4, 0.1, 0.35))
        colour = tree.node("ShaderNodeObjectInfo")["Color"]
        fading = (1 - tree.attribute(_ALONG)["Fac"]).max(0) ** 1.3
        opacity = tree.facing() ** 3 * fading * 0.6
        tree.show(tree.glowing(colour * tree.field("glow") * 5, opacity, colour * 0.7 + 0.3))
        return material

    return shared(bpy.data.materials, Role.MATERIAL, "BOLT_HALO", 1, build)
