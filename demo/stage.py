"""Holds what the demo's scenes share: a bare stage, lights, materials and the render."""

from typing import Any

import bpy
from bpy.types import Material, Object, Scene
from mathutils import Vector

from ..scene.common.arrays import Triple, as_triple
from ..scene.common.compat import ensure_node_tree

_CAMERA_TARGET = Vector((0.15, -0.3, 0.98))
_CAMERA_OFFSET = Vector((3.55, -3.2, 1.62))
"""Where the camera stands, measured from its target."""


def start_scene(name: str, last_frame: int) -> Scene:
    """Switch to a new, empty scene, and return it. No other scene is touched."""
    scene = bpy.data.scenes.new(f"Shield Cast {name}")
    bpy.context.window.scene = scene
    scene.frame_end = last_frame
    return scene


def build_stage(scene: Any) -> Object:
    """Add a floor, two lights and a camera, and return the floor."""
    mesh = bpy.data.meshes.new("Floor")
    mesh.from_pydata([(-90, -90, 0), (90, -90, 0), (90, 90, 0), (-90, 90, 0)], [], [(0, 1, 2, 3)])
    mesh.materials.append(add_plain_material("Floor", (0.03, 0.035, 0.05)))

    add_sun("Key", strength=3.0, direction=(-0.2, 1, -1.2))
    add_sun("Rim", strength=1.5, direction=(-1, -0.6, -0.5))

    scene.camera = add_object("Camera", bpy.data.cameras.new("Camera"))
    scene.camera.location = _CAMERA_TARGET + _CAMERA_OFFSET
    scene.camera.rotation_euler = point_z_along(_CAMERA_OFFSET)
    scene.render.resolution_x = 960
    scene.render.resolution_y = 600
    scene.view_settings.view_transform = "Standard"
    return add_object("Floor", mesh)


def add_sun(name: str, strength: float, direction: Triple, colour: Triple = (1, 1, 1)) -> None:
    """Add a sun that shines in this direction."""
    light: Any = bpy.data.lights.new(name, "SUN")
    light.energy = strength
    light.color = colour
    light.angle = 0.3
    sun = add_object(name, light)
    sun.location = Vector(direction) * -6
    sun.rotation_euler = point_z_along(sun.location)


def add_object(name: str, data: Any) -> Object:
    """Add an object to the current scene, and return it."""
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def point_z_along(direction: Any) -> Triple:
    """Return the Euler angles that point +Z in this direction. Lights and cameras look down -Z."""
    return as_triple(Vector(direction).to_track_quat("Z", "Y").to_euler())


def add_plain_material(name: str, colour: Triple) -> Material:
    """Add a matte material of one colour, and return it."""
    return _add_material(name, colour, {"Roughness": 0.7, "Specular IOR Level": 0.1})


def add_glossy_material(name: str, colour: Triple, roughness: float, metal: float = 0) -> Material:
    """Add a material that shows highlights, and return it."""
    return _add_material(name, colour, {"Roughness": roughness, "Metallic": metal})


def add_glowing_material(name: str, colour: Triple, strength: float) -> Material:
    """Add a material that shines by itself, and return it."""
    inputs = {"Emission Color": (*colour, 1), "Emission Strength": strength}
    material: Any = _add_material(name, colour, inputs | {"Base Color": (0, 0, 0, 1)})
    # Sampling each small strip as a lamp would take samples from the lamps that matter.
    material.cycles.emission_sampling = "NONE"
    return material


def _add_material(name: str, colour: Triple, inputs: dict[str, Any]) -> Material:
    material: Any = bpy.data.materials.new(name)
    material.diffuse_color = (*colour, 1)
    nodes = ensure_node_tree(material).nodes
    shader: Any = next(node for node in nodes if node.type == "BSDF_PRINCIPLED")
    for socket, value in ({"Base Color": (*colour, 1)} | inputs).items():
        shader.inputs[socket].default_value = value
    return material


def render_picture(scene: Any, path: str, samples: int = 16) -> None:
    """Render the current frame to a file with Cycles, which needs no GPU."""
    scene.render.engine = "CYCLES"
    scene.cycles.samples = samples
    # A build of Blender that has no denoiser has no name for one either.
    scene.cycles.use_denoising = bool(scene.cycles.denoiser)
    scene.render.filepath = path
    bpy.ops.render.render(write_still=True, scene=scene.name)
