"""What an artist waits for: Update, a note and playback, against the bare character's playback."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import bpy
import numpy as np
import scenes
from props import shield_prop
from shield_cast import api
from shield_cast.scene.fight.freshness import glance_job

from .animation import play
from .measure import Work, peak_bytes, race, row, versus
from .searches import looping_character

_UNIT = "bare character"
_GUARDED = {"at": "BODY", "guard": True, "damage": 0.05}


def _character(frames: int, place: int = 0) -> Any:
    rig = looping_character()
    rig.parent = scenes.link("Place", location=(1.5 * place, 0, 0))
    bpy.context.scene.frame_end = frames
    return rig


def _shielded(frames: int = 120, characters: int = 1) -> list[Any]:
    """A new file, with characters that have shields on a floor."""
    bpy.ops.wm.read_homefile(use_empty=True)
    scenes.plane(20)
    rigs = [_character(frames, place) for place in range(characters)]
    api.add_shields(rigs)
    return rigs


def _fight(count: int = 20, frames: int = 120, characters: int = 1, **options: Any) -> Any:
    """A guarded volley that does damage."""
    rigs = _shielded(frames, characters)
    return api.add_volley(rigs, count=count, frame_end=frames, **_GUARDED | options).shots


def _in_a_scene_of_its_own(frames: int = 120, characters: int = 1) -> Work:
    """Returns what plays bare characters."""
    bare = bpy.data.scenes.new("Bare")
    frame_end = bpy.context.scene.frame_end
    for place in range(characters):
        rig = _character(frames, place)
        for obj in (rig, rig.parent, *rig.children):
            bpy.context.scene.collection.objects.unlink(obj)
            bare.collection.objects.link(obj)
    bpy.context.scene.frame_end = frame_end
    bare.view_layers[0].update()

    def play_bare() -> None:
        for frame in range(1, frames + 1):
            bare.frame_set(frame)

    return play_bare


def _places() -> list[tuple[str, float]]:
    return [(hit.name, round(hit.frame, 3)) for hit in api.impacts()]


def _retiming(volley: Any) -> Work:
    """Moves a shot in the middle of the fight by a frame, and back the next time."""
    shots = api.shots_of(volley)
    shot = shots[len(shots) // 2]
    frames = itertools.cycle([shot.frame + 1, shot.frame])
    return lambda: api.edit_shot(volley, shot.name, frame=next(frames))


def _over_unit(work: str, ours: Work, unit: Work, within: float | None, rounds: int = 6) -> str:
    """The rounds are even, so that a shot ends where it was."""
    before = _places()
    times = race({"ours": ours, _UNIT: unit}, rounds)
    assert _places() == before
    return versus(work, times, _UNIT, within=within)


def waiting() -> Iterator[str]:
    volley = _fight()
    unit = _in_a_scene_of_its_own()
    name = api.shots_of(volley)[10].name
    colours = itertools.cycle([(1, 0, 0), (0, 1, 0)])
    yield _over_unit("Update, 20 guarded shots, 120 frames", api.update_fight, unit, 8)
    yield _over_unit("A note that retimes a shot", _retiming(volley), unit, 4)
    yield _over_unit(
        "A note on colour", lambda: api.edit_shot(volley, name, colour=next(colours)), unit, 2
    )
    yield _over_unit("Asking the scene whether it is out of date", api.is_out_of_date, unit, None)
    yield _over_unit("Playing the fight", lambda: play(range(1, 121)), unit, 4)

    rig = bpy.data.objects["Guard"]
    volleys = [volley]

    def remove_volley(*_: object) -> None:
        # A file's node groups are built once, so they stay.
        for group in bpy.data.node_groups:
            group.use_fake_user = True
        if volleys:
            api.remove(volleys.pop())

    both = {"ours": lambda: volleys.append(api.add_volley(rig, **_GUARDED).shots), _UNIT: unit}
    yield versus("Add Volley with Guard", race(both, 5, remove_volley), _UNIT, within=12)


def _add_props() -> None:
    """2,000 still ones, 12 to 60 m away, each with a mesh of its own."""
    random = np.random.default_rng(0)
    model = scenes.primitive("ico_sphere", {"location": (0, 60, 0)}, subdivisions=2)
    for angle, distance in random.uniform((0, 12), (2 * np.pi, 60), (1999, 2)):
        prop = bpy.data.objects.new("Prop", model.data.copy())
        prop.location = distance * np.cos(angle), distance * np.sin(angle), 1
        bpy.context.scene.collection.objects.link(prop)


def _add_cloth() -> None:
    """A flag of 400 vertices 200 m away, which is not baked."""
    flag = scenes.primitive("grid", {"location": (200, 0, 3)}, x_subdivisions=19, y_subdivisions=19)
    flag.vertex_groups.new(name="Pole").add(range(20), 1, "REPLACE")
    scenes.modify(flag, "CLOTH").settings.vertex_group_mass = "Pole"


def _play_from_nothing() -> None:
    """As after any edit, with no frame of a simulation cached."""
    for obj in bpy.context.scene.objects:
        if any(modifier.type == "CLOTH" for modifier in obj.modifiers):
            obj.update_tag()
    play(range(1, 121))


def _longest_pause() -> float:
    """In milliseconds, of the panel's check, which lets Blender draw between its steps."""
    times = [time.perf_counter()]
    times += [time.perf_counter() for _ in glance_job()]
    return 1000 * float(np.diff([*times, time.perf_counter()]).max())


def with_a_set() -> Iterator[str]:
    sets: dict[str, Callable[[], None]] = {
        "2,000 still props": _add_props,
        "unbaked cloth far away": _add_cloth,
    }
    for name, add_set in sets.items():
        volley = _fight()
        unit = _in_a_scene_of_its_own()
        add_set()
        api.update_fight()
        yield _over_unit(f"A note, with {name}", _retiming(volley), unit, 10)
        times = race({"ours": api.update_fight, _UNIT: unit, "its playback": _play_from_nothing}, 5)
        within = 12 + 2 * times["its playback"] / times[_UNIT]
        yield versus(f"Update, with {name}", times, _UNIT, within=within)
        pause = np.median([_longest_pause() for _ in range(5)])
        yield row(
            f"The longest step of the panel's check, with {name}", f"{pause:.1f} ms", *[""] * 4
        )


def larger_fights() -> Iterator[str]:
    for name, frames, count, characters in (
        ("480 frames and 80 shots", 480, 80, 1),
        ("a squad of three", 120, 20, 3),
    ):
        volley = _fight(count, frames, characters)
        yield _over_unit(f"A note, with {name}", _retiming(volley), _in_a_scene_of_its_own(), 10)
        both = {
            "ours": api.update_fight,
            "bare playback": _in_a_scene_of_its_own(frames, characters),
        }
        yield versus(f"Update, with {name}", race(both, 3), "bare playback", within=10)


def carrying() -> Iterator[str]:
    plain = race({"ours": _retiming(_fight())}, 6)["ours"]
    bpy.ops.wm.read_homefile(use_empty=True)
    rig = _character(120)
    api.strap_shield(rig, shield_prop())
    volley = api.add_volley(rig, count=20, frame_end=120, guard=True, ammunition="ARROW").shots
    times = {"ours": race({"ours": _retiming(volley)}, 4)["ours"], "the plain note": plain}
    yield versus("A note, with arrows that stick in a prop", times, "the plain note", within=5)


def subdivided() -> Iterator[str]:
    note = _retiming(_fight())
    plain = race({"ours": note}, 6)["ours"]
    scenes.modify(bpy.data.objects["Guard Body"], "SUBSURF", levels=1)
    api.update_fight()
    times = {"ours": race({"ours": note}, 4)["ours"], "the plain note": plain}
    yield versus("A note, with one level of Subdivision", times, "the plain note", within=5)


def scattered() -> Iterator[str]:
    def measure(instances: int) -> tuple[float, int]:
        (rig,) = _shielded()
        if instances:
            scenes.scatter(scenes.cube(location=(0, 300, 0)), instances, 0.01)
        added = []

        def add_volley() -> None:
            added.append(api.add_volley(rig, **_GUARDED).shots)

        took = race({"ours": add_volley}, 3, lambda *_: added and api.remove(added.pop()))["ours"]
        api.remove(added.pop())
        return took, peak_bytes(add_volley)

    more_time, more_bytes = np.subtract(measure(50_000), measure(0))
    verdict = "met" if more_time <= 1000 and more_bytes <= 100e6 else "MISSED"
    extra = f"{more_time:,.0f} ms and {more_bytes / 1e6:.0f} MB more"
    yield row("Add Volley, with 50,000 far instances", extra, "", "", f"1 s, 100 MB: {verdict}", "")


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
