"""Find Impacts against plain playback."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
import scenes
from shield_cast import api
from shield_cast.demo.character import build_character
from shield_cast.scene.common.compat import get_action_curves

from .animation import play
from .measure import Work, peak_bytes, race, versus

FRAMES = range(1, 151)
PLAIN = {"frame_start": FRAMES[0], "frame_end": FRAMES[-1], "sparks": 0, "lights": False}


def looping_character() -> Any:
    """Of 25,000 faces, whose clip repeats."""
    rig = build_character(bpy.context.scene.collection, 12)
    for curve in get_action_curves(rig):
        curve.modifiers.new("CYCLES")
    rig.animation_data.action.update_tag()
    scenes.select(rig)
    return rig


def under_fire() -> tuple[Any, list[Any]]:
    """That character with shields, and 20 keyed shots at its chest."""
    rig, random, shots = looping_character(), np.random.default_rng(0), []
    api.add_shields(rig)
    for frame in np.linspace(10, 140, 20):
        aim, way = random.normal((0, 0, 1.2), 0.1), random.normal(size=3) * (1, 1, 0.1)
        way *= 0.6 / np.linalg.norm(way)
        ends = {frame - 6: aim + 6 * way, frame + 4: aim - 4 * way}
        shots.append(scenes.animate(scenes.link("Shot"), "location", ends))
    scenes.change(bpy.context.scene, frame_end=FRAMES[-1])
    return rig, shots


def room() -> list[Any]:
    """53,000 still triangles: walls, and 16 pillars."""
    walls = scenes.cube(name="Room", location=(0, 0, 2.5), scale=(7, 7, 2.5))
    scenes.modify(walls, "SUBSURF", subdivision_type="SIMPLE", levels=5)
    turns = np.arange(16) * np.pi / 8
    places = np.column_stack([5 * np.cos(turns), 5 * np.sin(turns), np.full(16, 2.5)])
    pillars = [
        scenes.primitive(
            "uv_sphere", {"location": place, "scale": (0.4, 0.4, 2.5)}, segments=40, ring_count=33
        )
        for place in places
    ]
    return [walls, *pillars]


def _clear(*_: object) -> None:
    """A file's node groups are built once, so they stay."""
    for group in bpy.data.node_groups:
        group.use_fake_user = True
    api.clear_impacts()


def _over_playback(work: str, shots: list[Any], targets: list[Any], within: float) -> str:
    found: list[api.Impacts] = []

    def search() -> None:
        found.append(api.find_impacts(shots, targets, response="BOUNCE", **PLAIN))

    times = race({"ours": search, "playback": lambda: play(FRAMES)}, 7, _clear)
    work = f"{work} ({len(found[0].impacts)} impacts, {peak_bytes(search) / 1e6:.0f} MB)"
    return versus(work, times, "playback", within=within)


def bouncing() -> Iterator[str]:
    rig, shots = under_fire()
    yield _over_playback("20 bouncing shots at 25,000 faces, 150 frames", shots, [rig], 4)
    yield _over_playback("The same in a room of 53,000 triangles", shots, [rig, *room()], 6)


def wear() -> Iterator[str]:
    rig, shots = under_fire()
    api.show_field(api.add_sphere(rig, whole_clip=True))

    def search(damage: float) -> Work:
        return lambda: api.find_impacts(shots, rig, response="VANISH", damage=damage, **PLAIN)

    # The last of the 20 breaks it, so both searches meet the same things.
    both = {"ours": search(0.05), "no damage": search(0)}
    assert [hit.broke for hit in both["ours"]().impacts] == [False] * 19 + [True]
    times = race(both, 9, _clear)
    yield versus("20 shots that wear a force field out", times, "no damage", within=1.1)
