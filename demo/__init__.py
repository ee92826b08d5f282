"""Two scenes built through the API: one to practise on, and a finished shot."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Material, Object, Scene
from mathutils import Vector

from .. import api
from ..scene.blender.animation import write_keys
from ..scene.blender.arrays import Triple, triple
from ..scene.blender.compat import action_curves, node_tree_of, select_bone
from ..scene.blender.lookup import mesh_of
from ..scene.controls.declaring import panel_settings
from ..solvers.orientation import UP
from ..solvers.vectors import rotate
from .character import LAST_FRAME, build_character

_DEMO_FRAME = 22
_BODY_FRAME = 50


_SHOWCASE_FRAME = 65
_LAST = 100

# The frames at which each starts to come up, and to go down.
_SHIELD = (1, 32)
_DOME = 34
_BEAM = (41, 54)
_BARRAGE = (44, 70)
_TURRET = (-3.6, -2.6, 2.6)
_CAMERA = Vector((3.55, -3.2, 1.62))
"""From the point that it looks at."""
_LOOK_AT = Vector((0.15, -0.3, 0.98))


def build_demo() -> Scene:
    """A character, a live shield, markers and a volley."""
    scene, floor, rig = _new_scene("Demo", LAST_FRAME - 1, distance=1)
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
    panel_settings("impacts").projectiles = collection


def build_showcase() -> Scene:
    """A shield comes up and turns a volley. Then a dome holds, and breaks."""
    scene, _, rig = _new_scene("Showcase", _LAST, distance=1.3)
    for curve in action_curves(rig):
        curve.modifiers.new("CYCLES")

    look = api.Look(shape="HEXAGON", curved=True, size=0.85, offset=0.05)
    (shield,) = api.add_shields(rig, hands="LEFT", look=look).results
    dome = api.add_sphere(rig, margin=0.45, whole_clip=True, follow=False)
    api.show_field(dome, dome=True, look=api.Look(colour=(0.1, 0.9, 0.65), glow=0.7))
    beam = _add_beam(rig)
    scene.frame_set(_DOME)
    api.key_strength(dome, fade="UP", frames=6)
    for obj, (up, down) in ((shield, _SHIELD), (beam, _BEAM)):
        for frame, fade in ((up, "UP"), (down, "DOWN")):
            scene.frame_set(frame)
            api.key_strength(obj, fade=fade, frames=6)
    api.add_volley(rig, count=8, frame_start=1, frame_end=_SHIELD[1])
    barrage = api.add_volley(rig, count=9, seed=3, frame_start=_BARRAGE[0], frame_end=_BARRAGE[1])
    api.break_here([hit for hit in barrage.impacts if hit.target == dome][-1])
    _direct(scene.camera)
    api.add_bloom()
    scene.frame_set(_SHOWCASE_FRAME)
    return scene


def _add_beam(rig: Object) -> Object:
    turret = _add("Turret", None)
    turret.location = _TURRET
    turns = [_aim(Vector((0, 0, height)) - turret.location) for height in (0.9, 1.6)]
    write_keys(turret, "rotation_euler", [_BEAM[0], LAST_FRAME], turns)
    bpy.context.view_layer.update()
    look = api.Look(spawn="BEAM", colour=(1.0, 0.08, 0.1))
    placed = api.place_on_meshes(
        api.Source(turret), objects=[rig], look=look, live=True, shields=True
    )
    return placed.results[0]


def _direct(camera: Object | None) -> None:
    """Close on the shield, back and around for the dome, and in again as it breaks."""
    assert camera
    frames = np.arange(1, _LAST + 1)
    chest = np.array([0, 0, 1.05])
    marks = (1, _SHIELD[1], _BARRAGE[0], _BARRAGE[1], _LAST)
    turns, distances = (
        np.convolve(np.pad(np.interp(frames, marks, values), 7, "edge"), np.ones(15) / 15, "valid")
        for values in ((0.15, 0.0, -0.1, -0.3, -0.45), (0.8, 0.72, 1.0, 0.95, 1.05))
    )
    away = rotate((np.array(camera.location) - chest)[:, None], UP[:, None], turns) * distances
    aims = list(map(_aim, away.T))
    write_keys(camera, "location", frames, chest + away.T)
    write_keys(camera, "rotation_euler", frames, np.unwrap(aims, axis=0))


def _new_scene(name: str, last_frame: int, distance: float) -> tuple[Scene, Object, Object]:
    """With its floor and its character. It switches there, and touches no scene of the artist's."""
    scene = bpy.data.scenes.new(f"Shield Cast {name}")
    bpy.context.window.scene = scene
    scene.frame_end = last_frame
    floor = build_stage(scene, distance)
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
