"""What the scenarios share. They run inside Blender; see test_window.py."""

import math

import bpy
from mathutils import Euler

EXTENSION = "bl_ext.user_default.shield_cast"
TOP, SIDE = (0.3, -0.2, 1), (0.4, -1, 0.2)
"""Points on the default cube."""


def results():
    return [o for o in bpy.data.objects if o.get("shield_cast", {}).get("role") == "RESULT"]


def assert_one_at(point, within=0.04):
    (result,) = results()
    assert math.dist(result.matrix_world.translation, point) < within, result.matrix_world
    return result


def take_tool(window):
    view = window.region().data
    view.view_rotation = Euler((1.1, 0, 0.4)).to_quaternion()
    view.view_location, view.view_distance = (0, 0, 0), 9
    bpy.ops.wm.tool_set_by_id(name="shield_cast.place")
    bpy.ops.ed.undo_push()
    yield from window.redraw()


def changed(window, before):
    """How many pixels of the viewport differ, leaving out the toolbar and the sidebar."""
    return (window.screenshot() != before)[130:780, 100:880].any(axis=2).sum()
