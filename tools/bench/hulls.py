"""Hulls against Blender's Convex Hull node, and against plain playback."""

from collections.abc import Iterator

import bpy
import scenes
from shield_cast import api
from shield_cast.scene.common.modifiers import add_modifier
from shield_cast.scene.common.nodes import GeometryTree

from .animation import play
from .measure import race, versus
from .raycasts import twisting_torus


def hulls() -> Iterator[str]:
    torus = twisting_torus(1_000_000)
    scenes.go_to(30)

    def convex_hull() -> None:
        tree, _ = GeometryTree.start_modifier_group("Hull")
        group = tree.finish_geometry(tree.step("ConvexHull", [tree.object_info(torus)["Geometry"]]))
        add_modifier(scenes.cube(), "Hull", group)
        bpy.context.view_layer.update()

    def clear(*_: object) -> None:
        bpy.data.batch_remove([obj for obj in bpy.data.objects if obj != torus])
        bpy.context.view_layer.update()

    both = {"ours": lambda: api.add_hull(torus, margin=0.1), "Convex Hull node": convex_hull}
    times = race(both, 5, clear)
    yield versus("Fitting a hull to 1,000,000 triangles", times, "Convex Hull node", within=1.5)

    bpy.ops.wm.read_homefile(use_empty=True)
    rig, made = scenes.guard(detail=12), []

    def prepare(_: int, name: str) -> None:
        api.remove(made)
        made[:] = [api.add_hull(rig, margin=0.1, deform=True)] if name == "ours" else []
        play([1])

    times = race(dict.fromkeys(("ours", "none"), lambda: play(range(1, 74))), 7, prepare)
    yield versus("Playing 55,000 triangles with a following hull", times, "none", within=2)
