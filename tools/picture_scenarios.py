"""The manual's screenshots, as scenarios for window.py. Each leaves an array in the folder."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
from bl_ext.user_default.shield_cast import api
from mathutils import Euler

Steps = Iterator[None]
_TOP = ("PT_shields", "PT_style")
_PRACTICE = ("Shield", "Marker", "Cylinder", "Volley")


def _demo(window: Any, hidden: tuple[str, ...] = ()) -> Steps:
    bpy.ops.shield_cast.demo()
    for obj in bpy.context.scene.objects:
        obj.hide_set(obj.hide_get() or obj.name.startswith(("Camera", "Key", "Rim", *hidden)))
    # Hiding it would mark the volley as changed.
    bpy.data.objects["Floor"].display_type = "BOUNDS"
    window.window.cursor_warp(0, 0)
    view = window.region().data
    view.view_rotation = Euler((1.3, 0, 0.55)).to_quaternion()
    view.view_location, view.view_distance = (0.25, 0, 0.95), 4.2
    yield from window.redraw()


def _save(window: Any, name: str) -> Steps:
    yield from window.redraw()
    area, pixels = window.area, window.screenshot()
    top = len(pixels) - area.y - area.height
    np.save(window.folder / name, pixels[top : top + area.height, area.x : area.x + area.width])


def _shaded(window: Any) -> Steps:
    window.area.spaces.active.shading.type = "MATERIAL"
    bpy.context.window_manager.shield_cast_overlay = False
    yield from window.redraw()
    # EEVEE compiles its shaders in the background.
    while bpy.app.is_job_running("SHADER_COMPILATION"):
        yield


def first_fight(window: Any) -> Steps:
    yield from _demo(window)
    scene, ops = bpy.context.scene, bpy.ops.shield_cast
    bpy.ops.object.mode_set(mode="OBJECT")
    api.remove([obj for obj in scene.objects if obj.name.startswith(_PRACTICE)])
    bpy.data.objects["Guard"].name = "Fighter"
    bpy.data.objects["Fighter"].data.display_type = "WIRE"
    bpy.data.objects["Fighter"].show_in_front = False
    yield from window.open_tab()
    ops.add_shields()
    for obj in scene.objects:
        obj.select_set(obj.name == "Fighter")
    yield from _shaded(window)
    yield from _save(window, "add-shields")
    ops.add_volley(at="BODY", count=6)
    scene.shield_cast.volley.shot = next(h.index for h in api.impacts()[2:] if h.kind == "BODY")
    for picture, step in (
        ("add-volley", lambda: None),
        ("add-guard", ops.guard),
        ("edit-shot", lambda: ops.edit_shot(size=0.05, colour=(1, 0.02, 0.05))),
    ):
        step()
        yield from _shaded(window)
        yield from _save(window, picture)


def place_tool(window: Any) -> Steps:
    yield from _demo(window, hidden=("Shield", "Cylinder"))
    api.remove(bpy.data.objects["Volley"])
    yield from window.open_tab(unfolded=("PT_look",), folded=_TOP[:1])
    bpy.ops.wm.tool_set_by_id(name="shield_cast.place")
    bpy.context.scene.shield_cast.shape = "HEXAGON"
    bpy.context.window_manager.shield_cast_overlay = False
    chest = window.pixel_of((0.03, -0.14, 1.3))
    window.window.cursor_warp(*chest)
    yield from window.move(chest)
    yield from _save(window, "place-tool")


def solver(window: Any) -> Steps:
    yield from _demo(window, hidden=("Shield",))
    api.remove(bpy.data.objects["Volley"])
    settings = bpy.context.scene.shield_cast
    settings.show_steps = True
    bpy.ops.shield_cast.place_shield(spawn="EMPTY", size=0.01)
    bpy.ops.shield_cast.remove()
    bpy.ops.object.mode_set(mode="OBJECT")
    cylinder = bpy.data.objects["Cylinder Guard"]
    bpy.ops.object.select_all(action="DESELECT")
    cylinder.select_set(True)
    bpy.context.view_layer.objects.active = cylinder
    settings.source_type, settings.aim = "CURSOR", "NEG_X"
    bpy.context.scene.cursor.location = (0.6, -0.4, 1.1)
    yield from window.open_tab(unfolded=("solver",), folded=_TOP)
    yield from _save(window, "solver")


def impacts(window: Any) -> Steps:
    yield from _demo(window, hidden=("Cylinder",))
    bpy.context.scene.shield_cast.impacts.shown = 3
    yield from window.open_tab(unfolded=("impacts",), folded=_TOP)
    yield from _shaded(window)
    yield from _save(window, "impacts")
