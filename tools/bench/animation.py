"""The bisection against a closed form, and work over time against a bare frame_set loop."""

from collections.abc import Iterator
from typing import Any

import bpy
import flying
import numpy as np
import scenes
from oracles import closed_form
from shield_cast import api

from .measure import ms, race, row, versus


def bisection() -> Iterator[str]:
    cylinder = api.Cylinder((0, 0.2, -1), (0.3, 0, 1), 1)
    starts, ends = np.random.default_rng(0).normal(size=(2, 1_000_000, 3))

    def check(ours: api.Crossings, exact: Any) -> None:
        hit, location, _, surface = exact
        assert (ours.hit == hit).all() and (ours.surface == surface).all()
        assert np.linalg.norm(ours.location - location, axis=1)[hit].max() <= 1e-4

    both = {
        "ours": lambda: api.intersect_cylinder(cylinder, starts, ends),
        "closed form": lambda: closed_form(cylinder, starts, ends),
    }
    yield versus("1,000,000 segments", race(both, 5, check=check), "closed form", within=3)


def play(times: Any) -> None:
    for time in times:
        scenes.go_to(time)


def shields() -> Iterator[str]:
    rig, frames = scenes.guard(detail=12), range(1, 251)
    api.add_cylinder(rig)
    sources = [api.Source(rig, bone.name) for bone in rig.pose.bones if bone.parent][-10:]
    results = api.place_shield(sources).results

    both = {
        "ours": lambda: api.bake(results, frame_start=frames[0], frame_end=frames[-1]),
        "frame_set loop": lambda: play(frames),
    }
    times = race(both, 25, before=lambda *_: api.clear_bake(results))
    yield versus(
        "Baking 10 shields, 55,000 triangles, 250 frames", times, "frame_set loop", within=1.3
    )

    api.remove([*results, scenes.the_cylinder()])
    live: list[Any] = []

    def prepare(_: int, name: str) -> None:
        if live:
            api.remove([*live, scenes.the_cylinder()])
        live[:] = api.place_shield(sources, live=True).results if name == "ours" else ()
        bpy.context.view_layer.update()

    times = race({"ours": lambda: play(frames), "none": lambda: play(frames)}, 15, before=prepare)
    yield versus(
        "Playing it with 10 live shields",
        times,
        "none",
        within=1.35 if bpy.app.version >= (5, 0) else 1.2,
    )


def keyed_shots() -> Iterator[str]:
    rig, random = scenes.guard(detail=6), np.random.default_rng(0)
    api.place_shield(api.Source(rig, "hand.L"), live=True)
    shots = []
    for _ in range(1000):
        shot, frame = bpy.data.objects.new("Shot", None), random.uniform(5, 245)
        bpy.context.collection.objects.link(shot)
        aim, way = random.normal((0, 0, 1.2), 0.25), random.normal(size=3) * (1, 1, 0.2)
        for key in (1, 250):
            shot.location = aim + way / np.linalg.norm(way) * 1.25 * (key - frame)
            shot.keyframe_insert("location", frame=key)
        shots.append(shot)
    for shot in shots:
        scenes.make_linear(shot)
    found: list[api.Impacts] = []

    both = {
        "ours": lambda: found.append(api.find_impacts(shots, [rig], sparks=0, lights=False)),
        "frame_set loop": lambda: play(np.arange(1, 250.1, 0.25).tolist()),
    }
    times = race(both, 2, before=lambda *_: api.clear_impacts())
    work = f"1,000 keyed shots, 250 frames, 4 substeps ({len(found[0].impacts)} impacts)"
    yield versus(work, times, "frame_set loop", within=1.3)


def ripples() -> Iterator[str]:
    scenes.pointer(rotation_euler=scenes.AIM_X)
    shield, random = scenes.place(size=1), np.random.default_rng(0)
    for _ in range(30):
        flying.shot((1, *random.uniform(-0.3, 0.3, 2)), random.uniform(2, 4), (-1, 0, 0))
    flying.find([shield], look=api.Look("NONE"), duration=40)
    times = race({"ours": lambda: play(range(5, 15)), "spent": lambda: play(range(50, 60))}, 5)
    added = (times["ours"] - times["spent"]) / 10
    yield row(
        "30 live ripples, for each frame",
        ms(added),
        "",
        "",
        f"25 ms: {'met' if added <= 25 else 'MISSED'}",
        "",
    )


def live_rays() -> Iterator[str]:
    skin, frames = scenes.guard(detail=6).children[0], range(1, 40)
    wand = scenes.link("Wand", location=(0, -2, 1.25), rotation_euler=(-np.pi / 2, 0, 0))
    scenes.select()
    made: list[Any] = []

    def bare(tree: Any, geometry: Any) -> Any:
        inputs = {
            "Target Geometry": tree.object_info(skin, "RELATIVE")["Geometry"],
            "Source Position": (0, -2, 1.25),
            "Ray Direction": (0, 1, 0),
        }
        return tree.place(geometry, tree.node("GeometryNodeRaycast", inputs)["Hit Position"])

    def prepare(_: int, name: str) -> None:
        remove = api.remove if made and "shield_cast" in made[0] else bpy.data.batch_remove
        remove(made)
        if name == "a bare Raycast node":
            made[:] = [flying.node_object(bare)]
        else:
            rays = api.fan(api.Source(wand), 100 if name == "100" else 1, 0.05)
            made[:] = api.place_on_meshes(
                rays, objects=skin, live=True, look=api.Look("EMPTY")
            ).results
        play([1])

    times = race(
        dict.fromkeys(("ours", "100", "a bare Raycast node"), lambda: play(frames)), 7, prepare
    )
    hundred = times.pop("100")
    yield versus(
        "Playing a live ray at 13,000 skinned triangles", times, "a bare Raycast node", within=1.5
    )
    yield versus("The same, 100 rays", {"ours": hundred, "one": times["ours"]}, "one", within=2)
