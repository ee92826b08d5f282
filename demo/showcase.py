"""The finished shot: a shield comes up and turns a volley, then a dome holds, and breaks."""

import bpy
import numpy as np
from bpy.types import Object, Scene
from mathutils import Vector

from .. import api
from ..scene.blender.animation import write_keys
from ..scene.blender.compat import action_curves
from ..scene.blender.lookup import mesh_of
from ..solvers.orientation import UP
from ..solvers.vectors import rotate
from .character import LAST_FRAME, build_character
from .stage import build_stage, plain_material

POSTER_FRAME = 65
_LAST = 100

# The frames at which each starts to come up, and to go down.
_SHIELD = (1, 32)
_DOME = 34
_BEAM = (41, 54)
_BARRAGE = (44, 70)
_TURRET = (-3.6, -2.6, 2.6)


def build_showcase() -> Scene:
    """Adds a scene and switches to it. The artist's own scenes are not touched."""
    scene = bpy.data.scenes.new("Shield Cast Showcase")
    bpy.context.window.scene = scene
    scene.frame_end = _LAST
    build_stage(scene, distance=1.3)
    rig = build_character(scene.collection)
    mesh_of(rig.children[0]).materials.append(plain_material("Guard", (0.6, 0.55, 0.48)))
    for curve in action_curves(rig):
        curve.modifiers.new("CYCLES")
    scene.frame_set(1)

    look = api.Look(shape="HEXAGON", curved=True, size=0.85, offset=0.05)
    (shield,) = api.add_shields(rig, hands="LEFT", look=look).results
    dome = api.add_sphere(rig, margin=0.45, whole_clip=True, follow=False)
    api.show_field(dome, dome=True, look=api.Look(colour=(0.1, 0.9, 0.65), glow=0.7))
    beam = _add_beam(scene, rig)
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
    scene.frame_set(POSTER_FRAME)
    return scene


def _add_beam(scene: Scene, rig: Object) -> Object:
    turret = bpy.data.objects.new("Turret", None)
    scene.collection.objects.link(turret)
    turret.location = _TURRET
    marks = [Vector((0, 0, height)) - turret.location for height in (0.9, 1.6)]
    turns = [mark.to_track_quat("Z", "Y").to_euler()[:] for mark in marks]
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
    aims = [Vector(way).to_track_quat("Z", "Y").to_euler()[:] for way in away.T]
    write_keys(camera, "location", frames, chest + away.T)
    write_keys(camera, "rotation_euler", frames, np.unwrap(aims, axis=0))
