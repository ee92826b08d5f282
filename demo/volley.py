"""The demo's projectiles: most are aimed where the shield will be, and one at the body."""

from typing import Any

import bmesh
import bpy
from bpy.types import Collection, Mesh, Scene
from mathutils import Vector

from ..scene.blender.arrays import triple
from ..scene.blender.keys import CONSTANT, write_keys
from ..scene.shots.found import Impact
from .stage import plain_material

RADIUS = 0.035

_AT_SHIELD = (12, 20, 29, 37, 46, 55, 64)
_AT_BODY = 50
_FLIGHT_FRAMES = 10
_SPEED = 0.4
"""Metres a frame."""


def bolt_mesh() -> Mesh:
    mesh = bpy.data.meshes.new("Bolt")
    ball = bmesh.new()
    bmesh.ops.create_icosphere(ball, subdivisions=2, radius=RADIUS)
    ball.to_mesh(mesh)
    ball.free()
    mesh.materials.append(plain_material("Bolt", (1.0, 0.3, 0.04), glow=2))
    return mesh


def build_volley(scene: Scene, shield: Any) -> Collection:
    volley = bpy.data.collections.new("Volley")
    scene.collection.children.link(volley)
    mesh = bolt_mesh()
    for number, frame in enumerate(sorted([*_AT_SHIELD, _AT_BODY]), start=1):
        scene.frame_set(frame)
        if frame == _AT_BODY:
            mark, back = Vector((0, 0, 1.0)), Vector((1, 0.25, 0.1))
        else:
            mark = shield.matrix_world @ Vector((0.12 * (-1) ** number, 0.1 * (number % 3 - 1), 0))
            back = shield.matrix_world.col[2].xyz.normalized() + Vector((0, 0, 0.15))
        bolt = bpy.data.objects.new(f"Bolt {number}", mesh)
        volley.objects.link(bolt)
        ages = (-_FLIGHT_FRAMES, 2)
        path = [triple(mark - back.normalized() * _SPEED * age) for age in ages]
        write_keys(bolt, "location", [frame + age for age in ages], path)
    return volley


def spend(impact: Impact) -> None:
    """Show a projectile only from its launch to its impact."""
    frames = [impact.frame - _FLIGHT_FRAMES - 1, impact.frame - _FLIGHT_FRAMES + 1, impact.frame]
    write_keys(impact.projectile, "scale", frames, [[0] * 3, [1] * 3, [0] * 3], CONSTANT)
