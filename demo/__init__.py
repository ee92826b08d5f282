"""The demo scene: a character, a live shield, markers, and a volley."""

import bpy
import numpy as np
from bpy.types import Object, Scene

from .. import api
from ..scene.blender.compat import select_bone
from ..scene.blender.lookup import mesh_of
from ..scene.controls.settings import settings_of
from .character import LAST_FRAME, build_character
from .stage import build_stage, plain_material

POSTER_FRAME = 22
_BODY_FRAME = 50


def build_demo() -> Scene:
    """Adds a scene and switches to it. The artist's own scenes are not touched."""
    scene = bpy.data.scenes.new("Shield Cast Demo")
    bpy.context.window.scene = scene
    scene.frame_end = LAST_FRAME - 1
    floor = build_stage(scene)
    rig = build_character(scene.collection)
    mesh_of(rig.children[0]).materials.append(plain_material("Guard", (0.6, 0.55, 0.48)))
    scene.frame_set(1)

    api.add_cylinder(rig, whole_clip=True, margin=0.25)
    look = api.Look(shape="HEXAGON", curved=True, size=0.75)
    api.place_shield(api.Source(rig, "hand.L"), look=look, live=True)
    badge = api.Look(shape="HEXAGON", size=0.1, offset=0.008)
    chest = api.Source(origin=(0, -1, 1.33), direction=(0, 1, 0))
    api.place_on_meshes(chest, objects=[rig], look=badge, smooth=True, pin=True)
    footprint = api.Look(spawn="EMPTY")
    api.place_on_meshes(api.Source(rig, "shin.R", "Y"), objects=[floor], look=footprint)

    _add_volley(scene, rig)

    scene.frame_set(POSTER_FRAME)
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
    settings_of(bpy.context).impacts.projectiles = collection
