"""Builds the showcase: a short fight, directed with notes on single shots."""

import math
from typing import Any

import numpy as np
from bpy.types import Object, Scene

from .. import api
from ..scene.common.animation import BEZIER, write_keys
from .arena import add_drone, build_arena
from .fighter import build_fighter
from .stage import point_z_along, start_scene

_LAST_FRAME = 132
_DRONE_HIT_FRAME = 44
_BREAK_FRAME = 105
_CAMERA_KEYS = {
    # Frame: the camera's location, and the point that it looks at.
    1: ((-1.3, -3.6, 1.2), (0.05, -0.3, 0.86)),
    24: ((-1.3, -3.55, 1.2), (0.0, -0.3, 0.86)),
    41: ((-0.3, -4.6, 1.25), (0.9, -0.6, 1.05)),
    51: ((-0.3, -4.6, 1.25), (0.9, -0.6, 1.0)),
    68: ((-1.4, -3.5, 1.05), (0.05, -0.3, 0.86)),
    85: ((-0.95, -3.5, 1.3), (0.25, -0.35, 0.86)),
    _BREAK_FRAME: ((-0.5, -3.2, 1.45), (0.45, -0.4, 0.85)),
    _LAST_FRAME: ((-1.3, -3.6, 1.2), (0.05, -0.3, 0.86)),
}


def build_showcase() -> Scene:
    """Build a new scene with a finished fight, and switch to it.

    A fighter blocks with each hand, sends a shot back at a drone, and dodges. Then it braces with
    both hands, twice. The second shot is a big one, and breaks a shield.
    """
    scene = start_scene("Showcase", _LAST_FRAME)
    build_arena(scene)
    _animate_camera(scene.camera)
    rig = build_fighter(scene.collection)
    drone = add_drone("Drone", (2.25, -1.35, 1.65))
    _animate_drone(drone)
    sniper = add_drone("Sniper", (-5.2, -4.0, 1.2))
    gunner = add_drone("Gunner", (-3.5, -5.6, 1.3))
    cannon = add_drone("Cannon", (4.0, -5.2, 1.2), size=2)
    scene.frame_set(1)

    big = {"size": 0.065, "colour": (1, 0.02, 0.05)}
    # The frame, the gun, the point of the body that it is aimed at, and the note.
    shots = [
        (15, drone, (0.12, -0.08, 0.68), {}),
        (27, sniper, (-0.1, -0.15, 1.42), {}),
        (42, drone, (0.0, -0.12, 1.2), {"deflect_to": drone}),
        (67, gunner, (-0.06, -0.1, 1.33), {"defence": "DODGE", "size": 0.03}),
        (85, cannon, (-0.03, -0.1, 1.0), {"defence": "BOTH"}),
        (_BREAK_FRAME + 1, cannon, (-0.03, -0.1, 1.0), {"defence": "BOTH", **big}),
    ]
    api.add_shields(rig)
    guns = [drone, sniper, gunner, cannon]
    volley = api.add_volley(rig, guns=guns, count=0, speed=12, shard_speed=0.75).shots
    for frame, gun, point, _ in shots:
        scene.frame_set(frame)
        api.shoot_here(volley, rig.children[0], point, gun=gun)
    api.guard(rig, volley, recoil=1.3)
    for shot, (*_, note) in zip(api.shots_of(volley), shots, strict=True):
        if note:
            api.edit_shot(volley, shot.name, **note)
    shield_hits = [impact for impact in api.impacts() if impact.kind == "SHIELD"]
    api.break_here(shield_hits[-1])
    api.add_bloom()
    scene.frame_set(_BREAK_FRAME + 2)
    return scene


def _animate_drone(drone: Object) -> None:
    """Key a drone that hovers, until its own shot knocks it back and it tumbles to the floor."""
    frames = np.arange(1, _DRONE_HIT_FRAME + 19)
    fall = np.clip((frames - _DRONE_HIT_FRAME) / 18, 0, 1)
    hover = 0.03 * np.sin(frames / 5) * (1 - fall)
    locations = np.array(drone.location) + np.outer(fall, (1.0, 1.3, 1.6))
    locations[:, 2] += hover - 3.2 * fall**2
    rotations = np.array(drone.rotation_euler) + np.outer(fall, (-math.tau, 2.2, 1.0))
    write_keys(drone, "location", frames, locations)
    write_keys(drone, "rotation_euler", frames, rotations)


def _animate_camera(camera: Any) -> None:
    """Key the camera: wide for the deflection, close for the break, and back to where it began."""
    camera.data.lens = 35
    camera.data.dof.use_dof = True
    camera.data.dof.focus_distance = 3.6
    camera.data.dof.aperture_fstop = 1.3
    frames = list(_CAMERA_KEYS)
    locations = []
    rotations = []
    for location, target in _CAMERA_KEYS.values():
        locations.append(location)
        rotations.append(point_z_along(np.subtract(location, target)))
    write_keys(camera, "location", frames, np.array(locations), BEZIER)
    write_keys(camera, "rotation_euler", frames, rotations, BEZIER)

    # The break shakes it.
    ages = np.arange(10)
    shake = np.outer(np.sin(2.2 * ages) * (1 - ages / 9) ** 2, (-0.05, 0, 0.035))
    write_keys(camera, "delta_location", _BREAK_FRAME - 1 + ages, shake)
