"""10,000 particles at a moving character, against Blender's Collision modifier."""

from collections.abc import Iterator
from typing import Any

import bpy
import flying
import numpy as np
import scenes
from shield_cast import api

from .animation import play
from .measure import race, row, versus

FRAMES = range(1, 101)
_PLAIN = {"frame_end": FRAMES[-1], "sparks": 0, "lights": False}


def _scene() -> tuple[Any, Any]:
    bpy.ops.wm.read_homefile(use_empty=True)
    rig = scenes.guard(detail=12)
    scenes.select()
    model = scenes.primitive("ico_sphere", {"location": (0, 9, 0)}, subdivisions=1)
    gun = flying.emitter(10_000, speed=12, model=model, frame_end=90, lifetime=12)
    scenes.change(gun, location=(3, 0, 1), scale=(1.8, 1, 1))
    bpy.context.scene.frame_end = FRAMES[-1]
    return rig, gun


def _leaks(rig: Any, drawer: Any) -> int:
    """The particles that plain playback shows deep inside the chest, on any frame."""
    inside = 0
    for frame in FRAMES:
        scenes.go_to(frame)
        chest = np.array(rig.matrix_world @ rig.pose.bones["chest"].center)
        points = flying.drawn_shots(drawer)[:, :3, 3]
        inside += int((np.linalg.norm(points - chest, axis=1) < 0.08).sum())
    return inside


def particles() -> Iterator[str]:
    made: list[Any] = []

    def prepare(_: int, name: str) -> None:
        made[:] = _scene()
        if name == "Collision":
            skin = made[0].children[0]
            scenes.modify(skin, "COLLISION")
            skin.collision.use_particle_kill = True

    entrants = {
        "ours": lambda: api.find_impacts(made[1], made[0], **_PLAIN),
        "Collision": lambda: play(FRAMES),
        "plain playback": lambda: play(FRAMES),
    }
    yield versus(
        "10,000 particles at 55,000 triangles, 100 frames",
        race(entrants, 3, prepare),
        "Collision",
        within=0.6,
    )

    prepare(0, "Collision")
    theirs = _leaks(*made)
    prepare(0, "ours")
    rig, gun = made
    unblocked = _leaks(rig, gun)

    def respond(_: int, name: str) -> None:
        if name == "ours":
            api.find_impacts(gun, rig, response="BOUNCE", **_PLAIN)
        else:
            api.clear_impacts()
        play(FRAMES)

    times = race(dict.fromkeys(("ours", "no response"), lambda: play(FRAMES)), 2, respond)
    yield versus("Playing them as they bounce", times, "no response", within=1.5)
    api.find_impacts(gun, rig, response="VANISH", **_PLAIN)
    ours = _leaks(rig, bpy.data.objects["Gun Shots"])
    yield row(
        "Sightings of them inside the chest",
        str(ours),
        f"Collision {theirs}",
        "",
        "",
        f"unblocked {unblocked}",
    )
