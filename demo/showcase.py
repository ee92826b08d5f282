"""The finished shot: a shield comes up and turns a volley, then a dome holds off a beam."""

import bpy
from bpy.types import Object, Scene
from mathutils import Vector

from .. import api
from ..scene.blender.keys import write_keys
from ..scene.blender.lookup import mesh_of
from .character import LAST_FRAME, build_character
from .stage import build_stage, plain_material

POSTER_FRAME = 54

# The frames at which each starts to come up, and to go down.
_SHIELD, _DOME, _BEAM = (1, 66), (34, 65), (42, 58)
_TURRET = (-3.6, -2.6, 2.6)


def build_showcase() -> Scene:
    """Adds a scene and switches to it. The artist's own scenes are not touched."""
    scene = bpy.data.scenes.new("Shield Cast Showcase")
    bpy.context.window.scene = scene
    scene.frame_end = LAST_FRAME - 1
    build_stage(scene, distance=1.3)
    rig = build_character(scene.collection)
    mesh_of(rig.children[0]).materials.append(plain_material("Guard", (0.6, 0.55, 0.48)))
    scene.frame_set(1)

    look = api.Look(shape="HEXAGON", curved=True, size=0.85)
    (shield,) = api.add_shields(rig, hands="LEFT", look=look).results
    dome = api.add_sphere(rig, margin=0.45, whole_clip=True, follow=False)
    api.show_field(dome, dome=True, look=api.Look(colour=(0.1, 0.9, 0.65), glow=0.7))
    beam = _add_beam(scene, rig)
    for obj, (up, down) in ((shield, _SHIELD), (dome, _DOME), (beam, _BEAM)):
        for frame, fade in ((up, "UP"), (down, "DOWN")):
            scene.frame_set(frame)
            api.key_strength(obj, fade=fade, frames=6)

    api.add_volley(rig, count=16, frame_end=_DOME[1])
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
