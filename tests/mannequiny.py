"""Mannequiny.glb in one of its clips, under guarded fire, and what plain playback shows of it."""

import math

import bpy
import numpy as np
from bodies import played
from scenes import change, go_to, load_asset
from shield_cast import api

FEET = ["foot.l", "foot.r", "ball.l", "ball.r"]
WRISTS = {"LEFT": "hand.l", "RIGHT": "hand.r"}


def load_mannequiny(clip="idle", last=72):
    """It faces -Y, and loops the clip."""
    known = set(bpy.data.objects), set(bpy.data.actions)
    load_asset("Mannequiny")
    rig = next(obj for obj in bpy.data.objects if obj.pose and obj not in known[0])
    action = next(a for a in bpy.data.actions if a.name.startswith(clip) and a not in known[1])
    for nla_track in list(rig.animation_data.nla_tracks):
        rig.animation_data.nla_tracks.remove(nla_track)
    rig.animation_data.action = None
    nla_track = rig.animation_data.nla_tracks.new()
    nla_track.strips.new(clip, 1, action).repeat = math.ceil(2 * last / action.frame_range[1])
    change(bpy.context.scene, frame_end=last)
    go_to(1)
    return rig


def fire_at(rig, **options):
    """Return a guarded volley over the scene's frames, with no effects to slow a test."""
    frames = {"frame_start": 1, "frame_end": bpy.context.scene.frame_end}
    options = {"guard": True, "lights": False, "sparks": 0, **frames, **options}
    return api.add_volley(rig, **options).shots


def first_hits():
    return {hit.name: hit for hit in reversed(api.impacts())}


def trace(rig, bones, frames):
    """(frames, bones, 3) the heads of bones in the world."""
    return played(rig, bones, frames)[..., :3, 3]


def find_listed(volley, name):
    return next(shot for shot in api.shots_of(volley) if shot.name == name)


def measure_distances(points, others):
    return np.linalg.norm(np.subtract(points, others), axis=-1)
