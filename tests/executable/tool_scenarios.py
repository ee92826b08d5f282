"""The Place tool, and placing in other modes and views."""

import math

import bpy
import numpy as np
from bl_ext.user_default.shield_cast import api
from in_window import (
    SIDE,
    TOP,
    activate_place_tool,
    assert_one_at,
    count_changed_pixels,
    find_results,
)
from mathutils import Vector


def click_undo_redo_and_the_redo_panel(window):
    yield from activate_place_tool(window)
    yield from window.click(window.project(TOP))
    assert_one_at(TOP)
    yield from window.click(window.project(SIDE))
    assert len(find_results()) == 2
    yield from window.tap("Z", ctrl=True)
    assert_one_at(TOP)
    yield from window.tap("Z", ctrl=True)
    assert not find_results() and "Shields" not in bpy.data.collections
    yield from window.tap("Z", ctrl=True, shift=True)
    assert_one_at(TOP)
    yield from window.tap("Z", ctrl=True)

    yield from window.click(window.project(SIDE))
    bpy.context.active_operator.offset = 0.5
    bpy.ops.ed.undo_redo()
    yield from window.tap("F9")
    assert_one_at((0.4, -1.5, 0.2))


def hover_drag_wheel_and_cancel(window):
    yield from activate_place_tool(window)
    yield from window.move(window.project((-2.5, 0, 0)))
    bare = window.screenshot()
    yield from window.move(window.project(TOP))
    yield
    assert count_changed_pixels(window, bare) > 100 and not find_results()

    settings = bpy.context.scene.shield_cast
    for key in ("ESC", "RIGHTMOUSE"):
        yield from window.send("LEFTMOUSE")
        yield from window.send("WHEELUPMOUSE", ctrl=True)
        yield from window.tap(key)
        yield from window.send("LEFTMOUSE", "RELEASE")
        assert not find_results() and not settings.size and "Shield" not in bpy.data.materials

    yield from window.send("WHEELUPMOUSE", ctrl=True)
    yield from window.send("LEFTMOUSE")
    yield from window.send("WHEELUPMOUSE", ctrl=True)
    yield from window.send("WHEELUPMOUSE", shift=True)
    yield from window.send("WHEELDOWNMOUSE")
    assert window.region().data.view_distance > 9, "the plain wheel still zooms"
    yield from window.move(window.project(SIDE))
    yield from window.send("LEFTMOUSE", "RELEASE")
    result = assert_one_at(SIDE)
    assert np.allclose([result.scale.x, result["roll"]], [0.24 * 1.1**2, math.radians(15)])


def every_kind_of_view(window):
    yield from activate_place_tool(window)

    def place_at(point, index=-1):
        yield from window.redraw()
        yield from window.click(window.project(point, index))
        api.remove([assert_one_at(point, 0.06)])

    window.region().data.view_perspective = "ORTHO"
    yield from place_at(SIDE)
    window.region().data.view_perspective = "CAMERA"
    yield from place_at(SIDE)
    window.region().data.view_perspective = "PERSP"

    bpy.ops.view3d.localview(frame_selected=False)
    cover = bpy.data.objects["Cube"].copy()
    cover.scale = (2, 2, 2)
    bpy.context.collection.objects.link(cover)
    cover.local_view_set(window.area.spaces.active, False)
    yield from window.redraw()
    yield from window.click(window.project(TOP))
    assert assert_one_at(TOP).visible_get(viewport=window.area.spaces.active)
    api.remove(find_results())
    bpy.data.objects.remove(cover)
    bpy.ops.view3d.localview(frame_selected=False)

    bpy.ops.screen.region_quadview()
    yield from window.redraw()
    for index in range(4):
        toward_viewer = window.region(index=index).data.view_rotation @ Vector((0, 0, 1))
        yield from place_at(toward_viewer / max(map(abs, toward_viewer)), index)


def the_tool_on_a_cylinder_and_a_posed_character(window):
    bpy.ops.shield_cast.demo()
    api.remove(find_results())
    yield from activate_place_tool(window)
    window.region().data.view_location = (0, 0, 1)
    window.region().data.view_distance = 4
    yield from window.redraw()
    chest = api.raycast((0, -1, 1.3), (0, 1, 0)).location[0]
    yield from window.click(window.project(chest))
    api.remove([assert_one_at(chest, 0.02)])

    bpy.context.scene.shield_cast.surface = "CYLINDER"
    cylinder = api.cylinder_of(bpy.data.objects["Cylinder Guard"])
    wall = cylinder.centre + np.array([0, -cylinder.radius, 0])
    yield from window.click(window.project(wall))
    assert_one_at(wall, 0.02)
    assert bpy.context.mode == "POSE"


def placing_in_edit_mode_is_one_undo_step(window):
    bpy.context.scene.cursor.location = (0.2, 0, 5)
    yield from window.move(window.project(TOP))
    yield from window.tap("TAB")
    bpy.ops.shield_cast.raycast("EXEC_DEFAULT", True, aim="NEG_Z")
    assert_one_at((0.2, 0, 1), 1e-4)
    yield from window.tap("Z", ctrl=True)
    assert not find_results() and bpy.context.mode == "EDIT_MESH"


def the_keys_of_the_tool_and_their_hint(window):
    bpy.context.workspace.status_text_set("Busy")
    bpy.context.workspace.status_text_set(None)
    yield from activate_place_tool(window)
    yield from window.click(window.project(TOP))
    draw_functions = bpy.types.STATUSBAR_HT_header.draw._draw_funcs
    assert "_draw_key_hint" in [function.__name__ for function in draw_functions]
    yield from window.tap("RIGHT_BRACKET")
    yield from window.tap("LEFT_BRACKET", shift=True)
    settings = bpy.context.scene.shield_cast
    assert np.allclose([settings.size, settings.roll], [0.24 * 1.1, math.radians(-15)])


def local_view_hides_a_roof_from_drop_and_raycast(window):
    crate = bpy.context.object
    crate.location.z = 9
    for height in (4, 0):
        bpy.ops.mesh.primitive_plane_add(size=9, location=(0, 0, height))
    floor = bpy.context.object
    crate.select_set(True)
    bpy.ops.view3d.localview(frame_selected=False)
    yield from window.redraw()
    floor.select_set(False)
    bpy.ops.shield_cast.drop_to_surface()
    assert abs(crate.location.z - 1) < 1e-4
    bpy.context.scene.cursor.location = (3, 0, 9)
    bpy.ops.shield_cast.raycast(source_type="CURSOR", aim="NEG_Z", targets="VISIBLE")
    assert assert_one_at((3, 0, 0)).visible_get(viewport=window.area.spaces.active)


def a_click_in_edit_mode_is_refused(window):
    bpy.ops.object.mode_set(mode="EDIT")
    yield
    try:
        bpy.ops.shield_cast.place_shield("INVOKE_DEFAULT")
    except RuntimeError as error:
        assert "Object or Pose Mode" in str(error)
    else:
        raise AssertionError("It was not refused")
    assert not find_results()
