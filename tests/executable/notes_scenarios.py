"""Giving notes with the mouse. These run inside Blender; see test_window.py."""

import math

import bpy
from bl_ext.user_default.shield_cast import api
from bl_ext.user_default.shield_cast.demo.character import build_character
from mathutils import Vector


def _find_impact(name):
    return next(hit for hit in api.impacts() if hit.name == name)


def find_a_shot_drag_its_mark_and_nudge_it(window):
    scene = bpy.context.scene
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    rig = build_character(scene.collection)
    api.add_shields(rig)
    shot = api.shots_of(api.add_volley(rig, count=4, frame_end=50).shots)[2]
    hit = _find_impact(shot.name)
    view = window.region().data
    view.view_location = hit.location
    view.view_distance = 3
    view.view_rotation = Vector(hit.normal).to_track_quat("Z", "Y")
    scene.frame_set(shot.frame)
    yield from window.open_tab()
    yield from window.click(window.project(hit.location))
    assert scene.shield_cast.volley.shot == 2 and scene.frame_current == shot.frame
    bpy.ops.ed.undo_push()

    spot = shot.target.matrix_world @ Vector((0.35, 0.15, 0))
    yield from window.redraw()
    yield from window.move(window.project(hit.location))
    yield from window.send("LEFTMOUSE")
    yield from window.move(window.project(spot.lerp(Vector(hit.location), 0.5)))
    yield from window.move(window.project(spot))
    yield from window.send("LEFTMOUSE", "RELEASE")
    yield from window.wait_for_job()
    assert math.dist(_find_impact(shot.name).location, spot) < 0.02 and len(api.impacts()) == 4

    bpy.ops.shield_cast.edit_shot("INVOKE_DEFAULT", True, frame=shot.frame + 1)
    yield from window.wait_for_job()
    assert round(_find_impact(shot.name).frame) == shot.frame + 1
    yield from window.tap("Z", ctrl=True)
    assert round(_find_impact(shot.name).frame) == shot.frame
    yield from window.tap("Z", ctrl=True)
    assert math.dist(_find_impact(shot.name).location, hit.location) < 1e-4

    bpy.ops.shield_cast.edit_shot("INVOKE_DEFAULT", True)
    yield from window.redraw()
    yield from window.tap("ESC")
    assert not api.is_out_of_date()
