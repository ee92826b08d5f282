"""Two scenes built through the API: one to practise on, and a finished shot."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Material, Object, Scene
from mathutils import Vector

from .. import api
from ..scene.common.animation import BEZIER, write_keys
from ..scene.common.arrays import Triple, triple
from ..scene.common.compat import action_curves, node_tree_of, select_bone
from ..scene.common.lookup import mesh_of
from .character import LAST_FRAME, build_character

_DEMO_FRAME = 22
_BODY_FRAME = 50


_LAST = 96
_GUNS = {"Drone": (2.15, -1.3, 1.9), "Sniper": (-5.5, -4.0, 1.5)}
_LANDINGS = (17, 27, 34, 46, 62, 76)
_MOVES = {
    1: (0.3, -2.6, 1.35, 0.0, 1.3),
    34: (0.1, -2.8, 1.3, 0.1, 1.35),
    45: (0.7, -5.0, 1.2, 1.0, 1.35),
    55: (0.6, -5.0, 1.2, 1.0, 1.35),
    72: (-0.1, -3.0, 1.1, 0.2, 1.4),
    _LAST: (-0.3, -3.3, 1.0, 0.1, 1.3),
}
"""By frame: the camera's place, and the X and the Z of what it looks at."""
_CAMERA = Vector((3.55, -3.2, 1.62))
"""From the point that it looks at."""
_LOOK_AT = Vector((0.15, -0.3, 0.98))


def build_demo() -> Scene:
    """A character, a live shield, markers and a volley."""
    scene, floor, rig = _new_scene("Demo", LAST_FRAME - 1)
    api.add_cylinder(rig, whole_clip=True, margin=0.25)
    look = api.Look(shape="HEXAGON", curved=True, size=0.75)
    api.place_shield(api.Source(rig, "hand.L"), look=look, live=True)
    badge = api.Look(shape="HEXAGON", size=0.1, offset=0.008)
    chest = api.Source(origin=(0, -1, 1.33), direction=(0, 1, 0))
    api.place_on_meshes(chest, objects=[rig], look=badge, smooth=True, pin=True)
    footprint = api.Look(spawn="EMPTY")
    api.place_on_meshes(api.Source(rig, "shin.R", "Y"), objects=[floor], look=footprint)

    _add_volley(scene, rig)

    scene.frame_set(_DEMO_FRAME)
    rig.select_set(True)
    bpy.ops.object.mode_set(mode="POSE")
    for bone in rig.pose.bones:
        select_bone(bone, bone.name == "hand.R")
    return scene


def _add_volley(scene: Scene, rig: Object) -> None:
    """Seven shots land on the shield, and one gets through to the body."""
    volley = api.add_volley(rig, count=7, frame_end=scene.frame_end).shots
    scene.frame_set(_BODY_FRAME)
    skin = rig.children[0]
    gun = np.array(volley.children[0].location)
    thigh = api.raycast(gun, np.array(rig.pose.bones["thigh.L"].center) - gun, objects=skin)
    api.shoot_here(volley, skin, thigh.location[0])
    collection = bpy.data.collections.new("Volley")
    scene.collection.children.link(collection)
    for obj in (volley, *volley.children):
        obj.users_collection[0].objects.unlink(obj)
        collection.objects.link(obj)
    panel: Any = bpy.context.scene.path_resolve("shield_cast.impacts")
    panel.projectiles = collection


def build_showcase() -> Scene:
    """A guard blocks a volley, and sends one shot back at its gun. The last breaks a shield."""
    scene, _, rig = _new_scene("Showcase", _LAST)
    rig.name = "Fighter"
    for curve in action_curves(rig):
        curve.modifiers.new("CYCLES")
    _direct(scene.camera)
    api.add_shields(rig)
    drone, sniper = guns = [_add_gun(*gun) for gun in _GUNS.items()]
    volley = api.add_volley(rig, guns=guns, count=len(_LANDINGS), at="BODY", speed=12).shots
    notes = {3: {"deflect_to": drone}, 5: {"size": 0.05, "colour": (1, 0.02, 0.05), "arc": 0.2}}
    for place, shot in enumerate(api.shots_of(volley)):
        gun = drone if place % 2 else sniper
        api.edit_shot(volley, shot.name, frame=_LANDINGS[place], gun=gun, **notes.get(place, {}))
    api.guard(rig, volley, recoil=1.5)
    api.break_here([hit for hit in api.impacts() if hit.kind == "SHIELD"][-1])
    api.add_bloom()
    scene.frame_set(_LANDINGS[3] + 2)
    return scene


def _add_gun(name: str, place: Triple) -> Object:
    bpy.ops.mesh.primitive_ico_sphere_add(radius=0.16, location=place)
    gun = bpy.context.object
    assert gun
    gun.name = name
    mesh_of(gun).materials.append(plain_material(name, (0.3, 0.3, 0.34)))
    return gun


def _direct(camera: Any) -> None:
    """Close for the first blocks, wide for the deflection, and in again for the break."""
    camera.data.lens = 40
    x, y, z, across, height = np.transpose([*_MOVES.values()])
    aims = map(_aim, zip(x - across, y + 0.5, z - height, strict=True))
    write_keys(camera, "location", [*_MOVES], np.column_stack([x, y, z]), BEZIER)
    write_keys(camera, "rotation_euler", [*_MOVES], [*aims], BEZIER)


def _new_scene(name: str, last_frame: int) -> tuple[Scene, Object, Object]:
    """With its floor and its character. It switches there, and touches no scene of the artist's."""
    scene = bpy.data.scenes.new(f"Shield Cast {name}")
    bpy.context.window.scene = scene
    scene.frame_end = last_frame
    floor = build_stage(scene)
    rig = build_character(scene.collection)
    mesh_of(rig.children[0]).materials.append(plain_material("Guard", (0.6, 0.55, 0.48)))
    scene.frame_set(1)
    return scene, floor, rig


def _add(name: str, data: Any) -> Object:
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def _aim(way: Any) -> Triple:
    """The Euler angles that point an object's +Z that way. A lamp or a camera looks the other."""
    return triple(Vector(way).to_track_quat("Z", "Y").to_euler())


def plain_material(name: str, colour: tuple[float, float, float]) -> Material:
    material: Any = bpy.data.materials.new(name)
    material.diffuse_color = (*colour, 1)
    shader: Any = next(n for n in node_tree_of(material).nodes if n.type == "BSDF_PRINCIPLED")
    shader.inputs["Base Color"].default_value = (*colour, 1)
    shader.inputs["Roughness"].default_value = 0.7
    shader.inputs["Specular IOR Level"].default_value = 0.1
    return material


def build_stage(scene: Any, distance: float = 1) -> Object:
    """Returns the floor. `distance` scales how far back the camera stands."""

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
        sun = _add(name, light)
        sun.location = Vector(direction) * -6
        sun.rotation_euler = _aim(sun.location)

    scene.camera = _add("Camera", bpy.data.cameras.new("Camera"))
    scene.camera.location = _LOOK_AT + _CAMERA * distance
    scene.camera.rotation_euler = _aim(_CAMERA)
    scene.render.resolution_x = 960
    scene.render.resolution_y = 600
    scene.view_settings.view_transform = "Standard"
    return _add("Floor", mesh)


def render_picture(scene: Any, path: str, samples: int = 24) -> None:
    """With Cycles, which needs no GPU."""
    scene.render.engine = "CYCLES"
    scene.cycles.samples = samples
    # Not every build of Blender has a denoiser.
    scene.cycles.use_denoising = False
    scene.render.filepath = path
    bpy.ops.render.render(write_still=True, scene=scene.name)
