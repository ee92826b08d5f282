"""Builds two scenes through the API: the demo to practise on, and the showcase, a finished shot."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Material, Object, Scene
from mathutils import Vector

from .. import api
from ..scene.common.animation import BEZIER, write_keys
from ..scene.common.arrays import Triple, as_triple
from ..scene.common.compat import ensure_node_tree, get_action_curves, select_bone
from ..scene.common.lookup import get_mesh
from .character import LAST_FRAME, build_character

_CAMERA_TARGET = Vector((0.15, -0.3, 0.98))
_CAMERA_OFFSET = Vector((3.55, -3.2, 1.62))
"""Where the camera stands, measured from its target."""

_DEMO_OPENING_FRAME = 22
_DEMO_BODY_HIT_FRAME = 50

_SHOWCASE_LAST_FRAME = 96
_SHOWCASE_HIT_FRAMES = (17, 27, 34, 46, 62, 76)
_SHOWCASE_CAMERA_KEYS = {
    # Frame: the camera's location, and the point that it looks at.
    1: ((0.3, -2.6, 1.35), (0.0, -0.5, 1.3)),
    34: ((0.1, -2.8, 1.3), (0.1, -0.5, 1.35)),
    45: ((0.7, -5.0, 1.2), (1.0, -0.5, 1.35)),
    55: ((0.6, -5.0, 1.2), (1.0, -0.5, 1.35)),
    72: ((-0.1, -3.0, 1.1), (0.2, -0.5, 1.4)),
    _SHOWCASE_LAST_FRAME: ((-0.3, -3.3, 1.0), (0.1, -0.5, 1.3)),
}


def build_demo() -> Scene:
    """Build a new scene with a character, a live shield, markers and a volley, and switch to it."""
    scene, floor, rig = _build_base_scene("Demo", LAST_FRAME - 1)
    api.add_cylinder(rig, whole_clip=True, margin=0.25)
    shield = api.Look(shape="HEXAGON", curved=True, size=0.75)
    api.place_shield(api.Source(rig, "hand.L"), look=shield, live=True)
    badge = api.Look(shape="HEXAGON", size=0.1, offset=0.008)
    at_chest = api.Source(origin=(0, -1, 1.33), direction=(0, 1, 0))
    api.place_on_meshes(at_chest, objects=[rig], look=badge, smooth=True, pin=True)
    footprint = api.Look(spawn="EMPTY")
    api.place_on_meshes(api.Source(rig, "shin.R", "Y"), objects=[floor], look=footprint)

    _add_demo_volley(scene, rig)

    scene.frame_set(_DEMO_OPENING_FRAME)
    rig.select_set(True)
    bpy.ops.object.mode_set(mode="POSE")
    for bone in rig.pose.bones:
        select_bone(bone, bone.name == "hand.R")
    return scene


def _add_demo_volley(scene: Scene, rig: Object) -> None:
    """Add seven shots that land on the shield, and one that gets through to the body."""
    volley = api.add_volley(rig, count=7, frame_end=scene.frame_end).shots
    scene.frame_set(_DEMO_BODY_HIT_FRAME)
    skin = rig.children[0]
    gun_location = np.array(volley.children[0].location)
    gun_to_thigh = np.array(rig.pose.bones["thigh.L"].center) - gun_location
    hits = api.raycast(gun_location, gun_to_thigh, objects=skin)
    api.shoot_here(volley, skin, hits.location[0])

    # Choose the volley under Your Own Shots, so that Find Impacts can be tried at once.
    collection = bpy.data.collections.new("Volley")
    scene.collection.children.link(collection)
    for obj in (volley, *volley.children):
        obj.users_collection[0].objects.unlink(obj)
        collection.objects.link(obj)
    settings: Any = bpy.context.scene.path_resolve("shield_cast.impacts")
    settings.projectiles = collection


def build_showcase() -> Scene:
    """Build a new scene with a finished fight, and switch to it.

    A fighter blocks a volley, and sends one shot back at its gun. The last shot breaks a shield.
    """
    scene, _, rig = _build_base_scene("Showcase", _SHOWCASE_LAST_FRAME)
    rig.name = "Fighter"
    for curve in get_action_curves(rig):
        curve.modifiers.new("CYCLES")
    _animate_camera(scene.camera)
    api.add_shields(rig)

    drone = _add_gun("Drone", (2.15, -1.3, 1.9))
    sniper = _add_gun("Sniper", (-5.5, -4.0, 1.5))
    count = len(_SHOWCASE_HIT_FRAMES)
    volley = api.add_volley(rig, guns=[drone, sniper], count=count, at="BODY", speed=12).shots
    notes = {3: {"deflect_to": drone}, 5: {"size": 0.05, "colour": (1, 0.02, 0.05), "arc": 0.2}}
    for index, shot in enumerate(api.shots_of(volley)):
        frame = _SHOWCASE_HIT_FRAMES[index]
        gun = drone if index % 2 else sniper
        api.edit_shot(volley, shot.name, frame=frame, gun=gun, **notes.get(index, {}))

    api.guard(rig, volley, recoil=1.5)
    shield_hits = [impact for impact in api.impacts() if impact.kind == "SHIELD"]
    api.break_here(shield_hits[-1])
    api.add_bloom()
    # Open just after the deflection.
    scene.frame_set(_SHOWCASE_HIT_FRAMES[3] + 2)
    return scene


def _add_gun(name: str, location: Triple) -> Object:
    bpy.ops.mesh.primitive_ico_sphere_add(radius=0.16, location=location)
    gun = bpy.context.object
    assert gun
    gun.name = name
    get_mesh(gun).materials.append(add_plain_material(name, (0.3, 0.3, 0.34)))
    return gun


def _animate_camera(camera: Any) -> None:
    """Key the camera: close for the first blocks, wide for the deflection, close for the break."""
    camera.data.lens = 40
    frames = list(_SHOWCASE_CAMERA_KEYS)
    locations = []
    rotations = []
    for location, target in _SHOWCASE_CAMERA_KEYS.values():
        locations.append(location)
        rotations.append(_point_z_along(np.subtract(location, target)))
    write_keys(camera, "location", frames, np.array(locations), BEZIER)
    write_keys(camera, "rotation_euler", frames, rotations, BEZIER)


def _build_base_scene(name: str, last_frame: int) -> tuple[Scene, Object, Object]:
    """Switch to a new scene, and return it, its floor and its rig. No other scene is touched."""
    scene = bpy.data.scenes.new(f"Shield Cast {name}")
    bpy.context.window.scene = scene
    scene.frame_end = last_frame
    floor = build_stage(scene)
    rig = build_character(scene.collection)
    skin = rig.children[0]
    get_mesh(skin).materials.append(add_plain_material("Guard", (0.6, 0.55, 0.48)))
    scene.frame_set(1)
    return scene, floor, rig


def build_stage(scene: Any, distance: float = 1) -> Object:
    """Add a floor, two lights and a camera, and return the floor.

    `distance` scales how far back the camera stands.
    """
    mesh = bpy.data.meshes.new("Floor")
    mesh.from_pydata([(-90, -90, 0), (90, -90, 0), (90, 90, 0), (-90, 90, 0)], [], [(0, 1, 2, 3)])
    mesh.materials.append(add_plain_material("Floor", (0.03, 0.035, 0.05)))

    _add_sun("Key", strength=3.0, direction=(-0.2, 1, -1.2))
    _add_sun("Rim", strength=1.5, direction=(-1, -0.6, -0.5))

    scene.camera = _add_object("Camera", bpy.data.cameras.new("Camera"))
    scene.camera.location = _CAMERA_TARGET + _CAMERA_OFFSET * distance
    scene.camera.rotation_euler = _point_z_along(_CAMERA_OFFSET)
    scene.render.resolution_x = 960
    scene.render.resolution_y = 600
    scene.view_settings.view_transform = "Standard"
    return _add_object("Floor", mesh)


def _add_sun(name: str, strength: float, direction: Triple) -> None:
    light = bpy.data.lights.new(name, "SUN")
    assert isinstance(light, bpy.types.SunLight)
    light.energy = strength
    light.angle = 0.3
    sun = _add_object(name, light)
    sun.location = Vector(direction) * -6
    sun.rotation_euler = _point_z_along(sun.location)


def _add_object(name: str, data: Any) -> Object:
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def _point_z_along(direction: Any) -> Triple:
    """Return the Euler angles that point +Z in this direction. Lights and cameras look down -Z."""
    return as_triple(Vector(direction).to_track_quat("Z", "Y").to_euler())


def add_plain_material(name: str, colour: tuple[float, float, float]) -> Material:
    """Add a matte material of one colour, and return it."""
    material: Any = bpy.data.materials.new(name)
    material.diffuse_color = (*colour, 1)
    nodes = ensure_node_tree(material).nodes
    shader: Any = next(node for node in nodes if node.type == "BSDF_PRINCIPLED")
    shader.inputs["Base Color"].default_value = (*colour, 1)
    shader.inputs["Roughness"].default_value = 0.7
    shader.inputs["Specular IOR Level"].default_value = 0.1
    return material


def render_picture(scene: Any, path: str, samples: int = 24) -> None:
    """Render the current frame to a file with Cycles, which needs no GPU."""
    scene.render.engine = "CYCLES"
    scene.cycles.samples = samples
    # Not every build of Blender has a denoiser.
    scene.cycles.use_denoising = False
    scene.render.filepath = path
    bpy.ops.render.render(write_still=True, scene=scene.name)
