"""The manual's screenshots, as scenarios for window.py. Each saves its pixels as a .npy file."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
from bl_ext.user_default.shield_cast import api
from mathutils import Euler

Steps = Iterator[None]
_PANELS_OPEN_AT_FIRST = ("PT_shields", "PT_style")
_PRACTICE_OBJECTS = ("Shield", "Marker", "Cylinder", "Volley")


def _open_demo(window: Any, hidden: tuple[str, ...] = ()) -> Steps:
    """Add the demo scene and frame it. Objects whose names start as in `hidden` are hidden."""
    bpy.ops.shield_cast.demo()
    for obj in bpy.context.scene.objects:
        if obj.name.startswith(("Camera", "Key", "Rim", *hidden)):
            obj.hide_set(True)
    # Hiding the floor would mark the volley as changed.
    bpy.data.objects["Floor"].display_type = "BOUNDS"
    window.window.cursor_warp(0, 0)
    view = window.region().data
    view.view_rotation = Euler((1.3, 0, 0.55)).to_quaternion()
    view.view_location = (0.25, 0, 0.95)
    view.view_distance = 4.2
    yield from window.redraw()


def _save_viewport(window: Any, name: str) -> Steps:
    yield from window.redraw()
    area = window.area
    pixels = window.screenshot()
    top = len(pixels) - area.y - area.height
    np.save(window.folder / name, pixels[top : top + area.height, area.x : area.x + area.width])


def _save_material_preview(window: Any, name: str) -> Steps:
    window.area.spaces.active.shading.type = "MATERIAL"
    bpy.context.window_manager.shield_cast_overlay = False
    yield from window.redraw()
    # EEVEE compiles its shaders in the background.
    while bpy.app.is_job_running("SHADER_COMPILATION"):
        yield
    yield from _save_viewport(window, name)


def first_fight(window: Any) -> Steps:
    """Save a picture after each step of the first fight: shields, a volley, a guard and a note."""
    yield from _open_demo(window)
    scene = bpy.context.scene
    ops = bpy.ops.shield_cast
    bpy.ops.object.mode_set(mode="OBJECT")
    api.remove([obj for obj in scene.objects if obj.name.startswith(_PRACTICE_OBJECTS)])
    rig = bpy.data.objects["Guard"]
    rig.name = "Fighter"
    rig.data.display_type = "WIRE"
    rig.show_in_front = False
    yield from window.open_tab()

    ops.add_shields()
    for obj in scene.objects:
        obj.select_set(obj == rig)
    yield from _save_material_preview(window, "add-shields")

    ops.add_volley(at="BODY", count=6)
    body_hits = [hit for hit in api.impacts()[2:] if hit.kind == "BODY"]
    scene.shield_cast.volley.shot = body_hits[0].index
    yield from _save_material_preview(window, "add-volley")

    ops.guard()
    yield from _save_material_preview(window, "add-guard")

    ops.edit_shot(size=0.05, colour=(1, 0.02, 0.05))
    yield from _save_material_preview(window, "edit-shot")


def place_tool(window: Any) -> Steps:
    """Save a picture of the Place tool's preview on the character's chest."""
    yield from _open_demo(window, hidden=("Shield", "Cylinder"))
    api.remove(bpy.data.objects["Volley"])
    yield from window.open_tab(unfolded=("PT_look",), folded=("PT_shields",))
    bpy.ops.wm.tool_set_by_id(name="shield_cast.place")
    bpy.context.scene.shield_cast.shape = "HEXAGON"
    bpy.context.window_manager.shield_cast_overlay = False
    chest = window.project((0.03, -0.14, 1.3))
    window.window.cursor_warp(*chest)
    yield from window.move(chest)
    yield from _save_viewport(window, "place-tool")


def solver(window: Any) -> Steps:
    """Save a picture of the Solver panel, with the bisection's steps in the overlay."""
    yield from _open_demo(window, hidden=("Shield",))
    api.remove(bpy.data.objects["Volley"])
    settings = bpy.context.scene.shield_cast
    settings.show_steps = True
    # The panel shows its figures only after a solve.
    bpy.ops.shield_cast.place_shield(spawn="EMPTY", size=0.01)
    bpy.ops.shield_cast.remove()
    bpy.ops.object.mode_set(mode="OBJECT")
    cylinder = bpy.data.objects["Cylinder Guard"]
    bpy.ops.object.select_all(action="DESELECT")
    cylinder.select_set(True)
    bpy.context.view_layer.objects.active = cylinder
    settings.source_type = "CURSOR"
    settings.aim = "NEG_X"
    bpy.context.scene.cursor.location = (0.6, -0.4, 1.1)
    yield from window.open_tab(unfolded=("solver",), folded=_PANELS_OPEN_AT_FIRST)
    yield from _save_viewport(window, "solver")


def impacts(window: Any) -> Steps:
    """Save a picture of the Impacts panel, on the frame of one of its hits."""
    yield from _open_demo(window, hidden=("Cylinder",))
    bpy.context.scene.shield_cast.impacts.shown = 3
    yield from window.open_tab(unfolded=("impacts",), folded=_PANELS_OPEN_AT_FIRST)
    yield from _save_material_preview(window, "impacts")
