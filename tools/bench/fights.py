"""A volley and a guard, against one search and against plain playback."""

from collections.abc import Iterator
from typing import Any

import bpy
import scenes
from shield_cast import api
from shield_cast.scene.blender.compat import action_curves

from .animation import play
from .measure import race, versus


def _fighter(detail: int = 8) -> Any:
    bpy.ops.wm.read_homefile(use_empty=True)
    rig = scenes.guard(detail)
    scenes.select(rig)
    api.add_shields(rig)
    return rig


def _without_volleys() -> None:
    api.remove([obj for obj in bpy.data.objects if obj.name.startswith("Volley") and "seed" in obj])


def volleys() -> Iterator[str]:
    rig, frames = _fighter(), range(1, 74)

    def prepare(_: int, name: str) -> None:
        _without_volleys()
        if name != "ours":
            api.add_volley(rig)

    both = {"ours": lambda: api.add_volley(rig), "its search": lambda: api.update_impacts("Volley")}
    yield versus(
        "Add Volley, 20 shots at 23,000 triangles", race(both, 5, prepare), "its search", within=1.5
    )

    _without_volleys()
    volley = api.add_volley(rig, count=1000).shots
    # The shots alone, without what their impacts draw.
    api.clear_impacts()

    def show(_: int, name: str) -> None:
        volley.modifiers[0].show_viewport = name == "ours"
        play([1])

    times = race(dict.fromkeys(("ours", "none"), lambda: play(frames)), 15, show)
    yield versus("Playing it with 1,000 shots", times, "none", within=1.2)


def film() -> Iterator[str]:
    rig, frames = _fighter(), range(1, 74)

    def prepare(_: int, name: str) -> None:
        _without_volleys()
        api.add_volley(rig, count=100, **({} if name == "ours" else {"sparks": 0, "lights": False}))
        play([1])

    times = race(dict.fromkeys(("ours", "with them off"), lambda: play(frames)), 5, prepare)
    yield versus("Playing 100 shots with sparks and lights", times, "with them off", within=1.5)


def guards() -> Iterator[str]:
    def under_fire(count: int) -> tuple[Any, Any]:
        rig = _fighter()
        for curve in action_curves(rig):
            curve.modifiers.new("CYCLES")
        shots = api.add_volley(rig, count=count, at="BODY", frame_end=5 * count).shots
        # Guard would run the volley's own search again.
        api.clear_impacts()
        return rig, shots

    def timed(count: int, rounds: int) -> dict[str, float]:
        rig, shots = under_fire(count)
        both = {
            "ours": lambda: api.guard(rig, shots, arms=True),
            "one search": lambda: api.find_impacts(shots, rig, look=api.Look("NONE")),
        }
        return race(both, rounds, lambda *_: (api.clear_impacts(), api.clear_guard(rig)))

    few, many = timed(100, 3), timed(1000, 1)
    yield versus("Guard with Arms, 100 shots over 500 frames", few, "one search", within=2.5)
    growth = {"ours": many["ours"], "100 shots": few["ours"]}
    yield versus("The same, 1,000 shots over 5,000 frames", growth, "100 shots", within=12)
