"""What an artist waits for: Update, a note and playback, against the bare character's playback."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import bpy
import scenes
from shield_cast import api

from .animation import play
from .measure import race, versus
from .searches import looping_character


def _character(frames: int, place: int = 0) -> Any:
    rig = looping_character()
    rig.parent = scenes.link("Place", location=(1.5 * place, 0, 0))
    bpy.context.scene.frame_end = frames
    return rig


def _fight(count: int = 20, frames: int = 120, characters: int = 1, **options: Any) -> Any:
    """A guarded volley that does damage, on a floor."""
    bpy.ops.wm.read_homefile(use_empty=True)
    scenes.plane(20)
    rigs = [_character(frames, place) for place in range(characters)]
    api.add_shields(rigs)
    options = {"at": "BODY", "guard": True, "damage": 0.05} | options
    return api.add_volley(rigs, count=count, frame_end=frames, **options).shots


def _in_a_scene_of_its_own(frames: int) -> Callable[[], None]:
    """Returns what plays a bare character."""
    bare = bpy.data.scenes.new("Bare")
    rig = _character(frames)
    for obj in (rig, rig.parent, *rig.children):
        bpy.context.scene.collection.objects.unlink(obj)
        bare.collection.objects.link(obj)
    bare.view_layers[0].update()

    def play_bare() -> None:
        for frame in range(1, frames + 1):
            bare.frame_set(frame)

    return play_bare


def _places() -> list[tuple[str, float]]:
    return [(hit.name, round(hit.frame, 3)) for hit in api.impacts()]


def waiting() -> Iterator[str]:
    volley = _fight()
    bare = _in_a_scene_of_its_own(120)
    before = _places()
    times = race({"ours": api.update_fight, "playback": bare}, 5)
    assert _places() == before
    yield versus("Update, 20 guarded shots, 120 frames", times, "playback", within=15)

    shot = api.shots_of(volley)[10]
    frames = itertools.cycle([shot.frame + 1, shot.frame])
    both = {"ours": lambda: api.edit_shot(volley, shot.name, frame=next(frames)), "playback": bare}
    yield versus("One shot moved by a frame", race(both, 4), "playback", within=5)
    assert _places() == before

    times = race({"ours": api.is_out_of_date, "playback": bare}, 5)
    yield versus("Asking the scene whether it is out of date", times, "playback")

    times = race({"ours": lambda: play(range(1, 121)), "playback": bare}, 7)
    yield versus("Playing the fight", times, "playback", within=5)


def fuller_fights() -> Iterator[str]:
    def update(**size: int) -> float:
        _fight(**size)
        return race({"ours": api.update_fight}, 2)["ours"]

    one = update()
    for work, size, within in (
        ("200 shots", {"count": 200}, 11),
        ("1,200 frames", {"frames": 1200}, 11),
        ("5 characters", {"characters": 5}, 5),
        ("10 characters", {"characters": 10}, 11),
    ):
        times = {"ours": update(**size), "that fight": one}
        yield versus(f"Update with {work}", times, "that fight", within=within)


def film() -> Iterator[str]:
    def playing(**options: Any) -> float:
        _fight(100, at="SHIELDS", guard=False, damage=0, **options)
        return race({"ours": lambda: play(range(1, 121))}, 5)["ours"]

    times = {"ours": playing(), "with them off": playing(sparks=0, lights=False)}
    yield versus("Playing 100 shots with sparks and lights", times, "with them off", within=1.5)
