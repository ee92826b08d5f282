"""The manual's screenshots, as scenarios for window.py. Each saves its pixels as a .npy file."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
from bl_ext.user_default.shield_cast import api
from bl_ext.user_default.shield_cast.demo.fighter import build_fighter
from bl_ext.user_default.shield_cast.demo.stage import start_scene
from mathutils import Euler, Vector

Steps = Iterator[None]


def _open_fighter(window: Any, **panels: tuple[str, ...]) -> Steps:
    """Switch to a scene with only the fighter, frame it, and show the sidebar's `panels`."""
    rig = build_fighter(start_scene("Demo", 72).collection)
    bpy.context.scene.frame_set(1)
    rig.data.display_type = "WIRE"
    rig.show_in_front = False
    bpy.context.scene.view_settings.view_transform = "Standard"
    _select(rig)
    window.window.cursor_warp(0, 0)
    overlay = window.area.spaces.active.overlay
    overlay.show_extras = overlay.show_relationship_lines = False
    view = window.region().data
    view.view_rotation = Euler((1.35, 0, -0.25)).to_quaternion()
    view.view_location = (0.4, 0, 0.85)
    view.view_distance = 4.0
    yield from window.open_tab(**panels)


def _select(obj: Any) -> None:
    for other in bpy.context.scene.objects:
        other.select_set(other == obj)
    bpy.context.view_layer.objects.active = obj


def _save_viewport(window: Any, name: str) -> Steps:
    yield from window.redraw()
    area = window.area
    pixels = window.screenshot()
    top = len(pixels) - area.y - area.height
    np.save(window.folder / name, pixels[top : top + area.height, area.x : area.x + area.width])


def _save_material_preview(window: Any, name: str, overlay: bool = False) -> Steps:
    window.area.spaces.active.shading.type = "MATERIAL"
    bpy.context.window_manager.shield_cast_overlay = overlay
    yield from window.redraw()
    # EEVEE compiles its shaders in the background.
    while bpy.app.is_job_running("SHADER_COMPILATION"):
        yield
    yield from _save_viewport(window, name)


def place(window: Any) -> Steps:
    """Save a picture of a shield on its cylinder, with the bisection's steps in the overlay."""
    yield from _open_fighter(window)
    rig = bpy.context.object
    window.region().data.view_location.x = 0.85
    api.add_cylinder(rig, margin=0.45)
    (shield,) = api.place_shield(
        api.Source(rig, "hand.L", "RADIAL"), look=api.Look(curved=True)
    ).results
    _select(shield)
    bpy.context.scene.shield_cast.show_steps = True
    yield from _save_material_preview(window, "place", overlay=True)


def raycast(window: Any) -> Steps:
    """Save a picture of a ray from the 3D cursor, and the shield that it puts on the chest."""
    yield from _open_fighter(window)
    window.region().data.view_location = (0.3, -0.2, 1.15)
    window.region().data.view_distance = 2.6
    bpy.context.scene.cursor.location = (-0.75, -0.6, 1.4)
    settings = bpy.context.scene.shield_cast
    settings.source_type = "CURSOR"
    settings.aim = "TARGET"
    settings.preview = "MESH"
    rig = bpy.context.object
    bpy.ops.shield_cast.raycast(size=0.2, offset=0.04)
    _select(rig)
    yield from _save_material_preview(window, "raycast", overlay=True)


def first_fight(window: Any) -> Steps:
    """Save a picture after each step of the first fight: shields, a guarded volley and a note."""
    yield from _open_fighter(window)
    scene = bpy.context.scene
    ops = bpy.ops.shield_cast
    rig = bpy.context.object
    ops.add_shields()
    _select(rig)
    yield from _save_material_preview(window, "add-shields")

    # The guns stand in front, so the shots are clearest from the side.
    window.region().data.view_rotation = Euler((1.35, 0, -1.05)).to_quaternion()
    window.region().data.view_location = (0.2, -0.65, 0.85)
    ops.add_volley(count=6, guard=True)
    scene.shield_cast.volley.shot = api.shots_of(bpy.data.objects["Volley"])[2].index
    yield from _save_material_preview(window, "add-volley")

    ops.edit_shot(size=0.05, colour=(1, 0.02, 0.05), defence="BOTH")
    yield from _save_material_preview(window, "edit-shot")


def place_tool(window: Any) -> Steps:
    """Save a picture of the Place tool's preview on the character's chest."""
    yield from _open_fighter(window)
    bpy.ops.wm.tool_set_by_id(name="shield_cast.place")
    bpy.context.scene.shield_cast.shape = "HEXAGON"
    bpy.context.window_manager.shield_cast_overlay = False
    bpy.context.scene.shield_cast.size = 0.2
    window.region().data.view_location = (0.2, -0.2, 1.15)
    window.region().data.view_distance = 1.9
    yield from window.redraw()
    chest = window.project((-0.2, -0.17, 1.2))
    window.window.cursor_warp(*chest)
    yield from window.move(chest)
    yield from _save_viewport(window, "place-tool")


def impacts(window: Any) -> Steps:
    """Save a picture of the hits of the artist's own shots, on the frame of one of them."""
    yield from _open_fighter(window, unfolded=("PT_own_shots",), folded=("PT_place",))
    scene = bpy.context.scene
    rig = bpy.context.object
    left, right = api.add_shields(rig).results
    balls = bpy.data.collections.new("Balls")
    scene.collection.children.link(balls)
    for index, target in enumerate([left, right, left, rig, left]):
        frame = 14 + 10 * index
        scene.frame_set(frame)
        end = rig.pose.bones["thigh.L"].center if target == rig else target.matrix_world.translation
        _add_ball(balls, end.copy(), frame)
    scene.shield_cast.impacts.projectiles = balls
    _select(rig)
    bpy.ops.shield_cast.find_impacts()
    scene.shield_cast.impacts.shown = 2
    yield from _save_material_preview(window, "impacts")


def _add_ball(collection: Any, end: Vector, frame: int) -> None:
    """Add a ball that is keyed to fly in from outside, and to pass `end` on this frame."""
    bpy.ops.mesh.primitive_ico_sphere_add(radius=0.04)
    ball = bpy.context.object
    ball.name = "Ball"
    ball.users_collection[0].objects.unlink(ball)
    collection.objects.link(ball)
    outward = end.xy.normalized().to_3d()
    for offset in (-12, 12):
        ball.location = end - outward * offset / 3
        ball.keyframe_insert("location", frame=frame + offset)
