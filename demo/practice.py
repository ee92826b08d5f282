"""Builds the demo scene, in which there is one of everything to practise on."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene

from .. import api
from ..scene.common.compat import select_bone
from ..scene.common.lookup import get_mesh
from .character import LAST_FRAME, build_character
from .stage import add_plain_material, build_stage, start_scene

_OPENING_FRAME = 22
_BODY_HIT_FRAME = 50


def build_demo() -> Scene:
    """Build a new scene with a character, a live shield, markers and a volley, and switch to it."""
    scene = start_scene("Demo", LAST_FRAME - 1)
    floor = build_stage(scene)
    rig = build_character(scene.collection)
    get_mesh(rig.children[0]).materials.append(add_plain_material("Guard", (0.6, 0.55, 0.48)))
    scene.frame_set(1)
    api.add_cylinder(rig, whole_clip=True, margin=0.25)
    shield = api.Look(shape="HEXAGON", curved=True, size=0.75)
    api.place_shield(api.Source(rig, "hand.L"), look=shield, live=True)
    badge = api.Look(shape="HEXAGON", size=0.1, offset=0.008)
    at_chest = api.Source(origin=(0, -1, 1.33), direction=(0, 1, 0))
    api.place_on_meshes(at_chest, objects=[rig], look=badge, smooth=True, pin=True)
    footprint = api.Look(spawn="EMPTY")
    api.place_on_meshes(api.Source(rig, "shin.R", "Y"), objects=[floor], look=footprint)

    _add_volley(scene, rig)

    scene.frame_set(_OPENING_FRAME)
    rig.select_set(True)
    bpy.ops.object.mode_set(mode="POSE")
    for bone in rig.pose.bones:
        select_bone(bone, bone.name == "hand.R")
    return scene


def _add_volley(scene: Scene, rig: Object) -> None:
    """Add seven shots that land on the shield, and one that gets through to the body."""
    volley = api.add_volley(rig, count=7, frame_end=scene.frame_end).shots
    scene.frame_set(_BODY_HIT_FRAME)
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
