"""A volley and a guard, against one search and against plain playback."""

from collections.abc import Iterator
from typing import Any

import bpy
import scenes
from shield_cast import api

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
