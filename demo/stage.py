"""The demo's floor, light and camera."""

from typing import Any

import bpy
from bpy.types import Material, Object
from mathutils import Vector

from ..scene.blender.compat import node_tree_of

_CAMERA = Vector((3.7, -3.5, 2.6))
_LOOK_AT = Vector((0.15, -0.3, 0.98))


def plain_material(name: str, colour: tuple[float, float, float], glow: float = 0) -> Material:
    material: Any = bpy.data.materials.new(name)
    material.diffuse_color = (*colour, 1)
    shader: Any = next(n for n in node_tree_of(material).nodes if n.type == "BSDF_PRINCIPLED")
    shader.inputs["Base Color"].default_value = (*colour, 1)
    shader.inputs["Emission Color"].default_value = (*colour, 1)
    shader.inputs["Emission Strength"].default_value = glow
    shader.inputs["Roughness"].default_value = 0.7
    return material


def build_stage(scene: Any, distance: float = 1) -> Object:
    """Returns the floor. `distance` scales how far back the camera stands."""

    def add(name: str, data: Any) -> Object:
        obj = bpy.data.objects.new(name, data)
        scene.collection.objects.link(obj)
        return obj

    mesh = bpy.data.meshes.new("Floor")
    mesh.from_pydata([(-90, -90, 0), (90, -90, 0), (90, 90, 0), (-90, 90, 0)], [], [(0, 1, 2, 3)])
    mesh.materials.append(plain_material("Floor", (0.03, 0.035, 0.05)))

    for name, strength, direction in (
        ("Key", 3.0, (-0.2, 1, -1.2)),
        ("Rim", 1.5, (-1, -0.6, -0.5)),
    ):
        light = bpy.data.lights.new(name, "SUN")
        assert isinstance(light, bpy.types.SunLight)
        light.energy = strength
        light.angle = 0.3
        sun = add(name, light)
        sun.rotation_euler = Vector(direction).to_track_quat("-Z", "Y").to_euler()
        sun.location = Vector(direction) * -6

    scene.camera = add("Camera", bpy.data.cameras.new("Camera"))
    scene.camera.location = _LOOK_AT + (_CAMERA - _LOOK_AT) * distance
    scene.camera.rotation_euler = (_LOOK_AT - _CAMERA).to_track_quat("-Z", "Y").to_euler()
    scene.render.resolution_x = 960
    scene.render.resolution_y = 600
    scene.view_settings.view_transform = "Standard"
    return add("Floor", mesh)


def render_picture(scene: Any, path: str, samples: int = 24) -> None:
    """With Cycles, which needs no GPU."""
    scene.render.engine = "CYCLES"
    scene.cycles.samples = samples
    # Not every build of Blender has a denoiser.
    scene.cycles.use_denoising = False
    scene.render.filepath = path
    bpy.ops.render.render(write_still=True, scene=scene.name)
