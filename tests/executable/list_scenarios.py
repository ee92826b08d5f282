"""The one list, the lamps and a redo panel. These run inside Blender; see test_window.py."""

import bpy
from bl_ext.user_default.shield_cast import api
from bl_ext.user_default.shield_cast.demo.character import build_character
from in_window import press


def _start_fight():
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    rig = build_character(bpy.context.scene.collection)
    api.add_shields(rig)
    return rig, api.add_volley(rig, count=3, frame_end=70, guard=True).shots


def a_defence_is_chosen_in_its_own_row(window):
    _, volley = _start_fight()
    bpy.context.scene.shield_cast.volley.shot = 0
    yield from window.open_tab()
    yield from press(window, "Second Row's Menu")
    yield from window.redraw()
    # It is the sixth entry of the menu.
    yield from window.tap("SIX")
    yield from window.wait_for_job()
    assert [shot.defence for shot in api.shots_of(volley)] == ["AUTO", "TAKE", "AUTO"]


def the_lamps_show_only_where_they_give_light(window):
    _start_fight()
    lamps = [obj for obj in bpy.data.objects if obj.type == "LIGHT" and "shield_cast" in obj]
    lamps[0].hide_set(True)
    shading = window.area.spaces.active.shading
    # With this engine, Rendered shading has no shaders to compile.
    bpy.context.scene.render.engine = "BLENDER_WORKBENCH"

    def list_shown():
        for _ in range(2):
            yield from window.redraw()
        return [lamp for lamp in lamps if lamp.visible_get()]

    assert len(lamps) > 3 and not (yield from list_shown())
    assert bpy.data.objects["Light"].visible_get()
    shading.type = "RENDERED"
    assert (yield from list_shown()) == lamps[1:]
    shading.type = "SOLID"
    assert not (yield from list_shown())

    bpy.ops.wm.save_as_mainfile(filepath=str(window.folder / "lamps.blend"))
    assert all(lamp.visible_get() for lamp in lamps[1:])
    assert not (yield from list_shown()) and not api.is_out_of_date()
