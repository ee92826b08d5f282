"""What the scenarios share. They run inside Blender; see test_window.py."""

import math

import bpy
from mathutils import Euler

EXTENSION = "bl_ext.user_default.shield_cast"
TOP = (0.3, -0.2, 1)
SIDE = (0.4, -1, 0.2)
"""These are points on the default cube."""


BUTTONS = {
    "Place Shield": (70, 51),
    "Raycast": (190, 51),
    "Iteration Cap": (130, 148),
    "Update": (130, 226),
    "Add Shields": (70, 322),
    "Add Volley": (190, 322),
    "Second Row": (110, 425),
    "Second Row's Mark": (232, 425),
    "Second Row's Menu": (205, 425),
    "Take It": (205, 575),
    "Auto": (55, 555),
    "Bake Block": (70, 619),
}
"""The pixel of each, from the sidebar's top left corner. No selection may move them."""


def press(window, label):
    """Click a button of the sidebar, and wait for its work."""
    sidebar = window.region("UI")
    x, y = BUTTONS[label]
    yield from window.click((sidebar.x + x, sidebar.y + sidebar.height - y))
    yield from window.wait_for_job()


def find_results():
    """Return the file's shields and markers."""
    return [obj for obj in bpy.data.objects if obj.get("shield_cast", {}).get("role") == "RESULT"]


def assert_one_at(point, within=0.04):
    """Assert that there is just one result and that it is near the point, and return it."""
    (result,) = find_results()
    assert math.dist(result.matrix_world.translation, point) < within, result.matrix_world
    return result


def activate_place_tool(window):
    """Look at the default cube from above its front, and switch to the Place tool."""
    view = window.region().data
    view.view_rotation = Euler((1.1, 0, 0.4)).to_quaternion()
    view.view_location = (0, 0, 0)
    view.view_distance = 9
    bpy.ops.wm.tool_set_by_id(name="shield_cast.place")
    bpy.ops.ed.undo_push()
    yield from window.redraw()


def count_changed_pixels(window, before):
    """Return how many pixels of the viewport differ, leaving out the toolbar and the sidebar."""
    differs = (window.screenshot() != before).any(axis=2)
    return differs[130:780, 100:880].sum()
