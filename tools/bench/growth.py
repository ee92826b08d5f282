"""Each command on ten times the work."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import flying
import scenes
from shield_cast import api

from .measure import Work, race, versus

SHORT = {"frame_start": 1, "frame_end": 20}


def _shields(count: int, **options: Any) -> Any:
    return api.place_shield(
        api.fan(api.Source(scenes.guard(), "hand.L"), count, 3), **options
    ).results


def _marks(count: int, **options: Any) -> Any:
    scenes.guard(detail=6)
    rays = api.fan(api.Source(origin=(0, -2, 1.25), direction=(0, 1, 0)), count, 0.08)
    return api.place_on_meshes(rays, **options).results


def _place_live(count: int) -> Work:
    _shields(1)
    rays = api.fan(api.Source(bpy.context.object, "hand.L"), count, 3)
    return lambda: api.place_shield(rays, live=True)


def _clear_bake(count: int) -> Work:
    return partial(api.clear_bake, api.bake(_shields(count), **SHORT).results)


def _drop(count: int) -> Work:
    scenes.plane(9)
    return partial(
        api.drop_to_surface, [scenes.cube(location=(0, 0, 2 + 3 * n)) for n in range(count)]
    )


def _impacts(count: int) -> Work:
    for number in range(count):
        flying.shot((0, 0, 0), 2 + number % 15, (-1, 0, 0))
    return partial(flying.find, [flying.wall()], response="STOP", **SHORT)


def _export(count: int) -> Work:
    _shields(count, live=True)
    return partial(api.export, Path(bpy.app.tempdir, "clip.glb"), **SHORT)


def _add_shields(frames: int) -> Work:
    rig = scenes.animate(scenes.guard(), "location", {1: (0, 0, 0), frames: (9, 0, 0)})
    api.remove(api.add_shields(rig).results)
    return partial(api.add_shields, rig)


COMMANDS: dict[str, tuple[int, Callable[[int], Work]]] = {
    "Add Shields, frames": (200, _add_shields),
    "Place Shield, live": (20, _place_live),
    "Bake": (150, lambda count: partial(api.bake, _shields(count), **SHORT)),
    "Clear Bake": (150, _clear_bake),
    "Pin": (100, lambda count: partial(api.pin, _marks(count))),
    "Update of pins": (100, lambda count: partial(api.update, _marks(count, pin=True))),
    "Remove": (150, lambda count: partial(api.remove, _shields(count))),
    "Drop of a stack": (12, _drop),
    "Find Impacts, stopping": (50, _impacts),
    "Export": (10, _export),
}


def growth() -> Iterator[str]:
    for name, (count, make) in COMMANDS.items():
        yield _grown(name, count, make)


def _grown(name: str, count: int, make: Callable[[int], Work]) -> str:
    ready: list[Work] = []

    def prepare(_: int, entrant: str) -> None:
        bpy.ops.wm.read_homefile(use_empty=True)
        ready[:] = [make(count * 10 if entrant == "ours" else count)]

    times = race(dict.fromkeys(("ours", "a tenth"), lambda: ready[0]()), 1, prepare)
    return versus(f"{name}: {count * 10:,}", times, "a tenth", within=12)
