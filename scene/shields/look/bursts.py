"""Nodes that draw streaks and balls of light on points, for sparks, flashes and a beam's end.

A point's attributes say how it looks. They reach the shader through the mesh that is drawn.
"""

import bpy
from bpy.types import Material

from ...common.helpers import ensure_shared
from ...common.metadata import Role
from ...common.nodes import VECTOR, GeometryTree, Operand, ShaderTree, Value
from .node_savings import scale_vector

# Stored node groups and materials hold these names.
TINT = "glint_tint"
"""A point's colour, as bright as its glow."""
HEAT = "glint_heat"
"""A point's heat, from 1 for white-hot to 0 for gone."""
_WHITE = (1.0, 0.93, 0.8)
_RAYS_PER_BURST = 9


def instance_streaks(
    tree: GeometryTree, points: Value, tail: Value, width: Operand, hidden: Value | None = None
) -> Value:
    """Return instances that reach from each point back along `tail`, thickest near the point.

    The points that `hidden` selects get none.
    """
    x, y, z = tree.position.xyz()
    spindle = tree.step("MeshUVSphere", {"Segments": 3, "Rings": 2})
    spindle = tree.place(spindle, tree.vector(x, y, z * (0.5 + 0.3 * z) + 0.2))
    inputs = {
        "Points": points,
        "Instance": tree.set_material(spindle, _ensure_streak_material()),
        "Rotation": tree.node("FunctionNodeAlignRotationToVector", {"Vector": tail}).first,
        "Scale": tree.vector(width, width, tail.length()),
    }
    if hidden:
        inputs["Selection"] = 1 - hidden
    return tree.step("InstanceOnPoints", inputs)


def instance_bursts(
    tree: GeometryTree, points: Value, radius: Value, key: Value, facing: Value
) -> Value:
    """Return instances of a ball of light on each point, with rays that lie across `facing`.

    `key` is a whole number that seeds the rays of each point.
    """
    ball = tree.step("SetShadeSmooth", [tree.step("MeshUVSphere", {"Segments": 20, "Rings": 10})])
    inputs = {
        "Points": points,
        "Instance": tree.set_material(ball, _ensure_ball_material()),
        "Scale": radius,
    }
    balls = tree.step("InstanceOnPoints", inputs)

    rays, number = tree.duplicate_points(points, _RAYS_PER_BURST)
    ray_key = key * _RAYS_PER_BURST + number
    scatter = tree.random(1, ray_key, (-1.0,) * 3, (1.0,) * 3)
    direction = facing.cross(scatter).unit() + facing * 0.3
    hot_radius = radius * tree.attribute(HEAT)
    tail = scale_vector(direction, hot_radius * tree.random(2, ray_key, 0.8, 2.0))
    return tree.join([balls, instance_streaks(tree, rays, tail, hot_radius * 0.03)])


def realize_glints(tree: GeometryTree, instances: Value) -> Value:
    """Turn streaks and bursts into one mesh, which hands their attributes to the shader."""
    mesh = tree.step("RealizeInstances", [instances])
    # Motion blur would pair up the vertices of different sparks, unless it is given their speed.
    return tree.store(tree.pad_empty_mesh(mesh), "velocity", 0.0, VECTOR)


def _ensure_streak_material() -> Material:
    def build() -> Material:
        material, tree = ShaderTree.new_material("Spark", (1.0, 0.7, 0.3, 1.0))
        material.surface_render_method = "DITHERED"
        tint = tree.attribute(TINT)["Vector"]
        heat = tree.attribute(HEAT)["Fac"]
        light = tree.mix(heat**4 * 0.3, tint, tint.length() * _WHITE) * (2 + 20 * heat**2)
        tree.show(tree.node("ShaderNodeEmission", [light, 1.0]).first)
        return material

    return ensure_shared(bpy.data.materials, Role.MATERIAL, "SPARK", 1, build)


def _ensure_ball_material() -> Material:
    def build() -> Material:
        material, tree = ShaderTree.new_material("Flash", (1.0, 0.9, 0.7, 0.3))
        tint = tree.attribute(TINT)["Vector"]
        heat = tree.attribute(HEAT)["Fac"]
        core = tree.facing() ** 22 * heat
        halo = tree.facing() ** 5 * heat
        light = tint * 5 + tint.length() * _WHITE * core * 36
        tree.show(tree.add_glow_shader(light, halo * 0.7))
        return material

    return ensure_shared(bpy.data.materials, Role.MATERIAL, "BALL", 1, build)
