"""What an artist does with the mouse and the keys. These run inside Blender; see test_window.py."""

import math
import sys

import bpy
import numpy as np
from bl_ext.user_default.shield_cast import api
from mathutils import Euler, Vector

EXTENSION = "bl_ext.user_default.shield_cast"
TOP, SIDE = (0.3, -0.2, 1), (0.4, -1, 0.2)
"""Points on the default cube."""


def _results():
    return [o for o in bpy.data.objects if o.get("shield_cast", {}).get("role") == "RESULT"]


def _assert_one_at(point, within=0.04):
    (result,) = _results()
    assert math.dist(result.matrix_world.translation, point) < within, result.matrix_world
    return result


def _take_tool(window):
    view = window.region().data
    view.view_rotation = Euler((1.1, 0, 0.4)).to_quaternion()
    view.view_location, view.view_distance = (0, 0, 0), 9
    bpy.ops.wm.tool_set_by_id(name="shield_cast.place")
    bpy.ops.ed.undo_push()
    yield from window.redraw()


def _changed(window, before):
    """How many pixels of the viewport differ, leaving out the toolbar and the sidebar."""
    return (window.screenshot() != before)[130:780, 100:880].any(axis=2).sum()


def click_undo_redo_and_the_redo_panel(window):
    yield from _take_tool(window)
    yield from window.click(window.pixel_of(TOP))
    _assert_one_at(TOP)
    yield from window.click(window.pixel_of(SIDE))
    assert len(_results()) == 2
    yield from window.tap("Z", ctrl=True)
    _assert_one_at(TOP)
    yield from window.tap("Z", ctrl=True)
    assert not _results() and "Shields" not in bpy.data.collections
    yield from window.tap("Z", ctrl=True, shift=True)
    _assert_one_at(TOP)
    yield from window.tap("Z", ctrl=True)

    yield from window.click(window.pixel_of(SIDE))
    bpy.context.active_operator.offset = 0.5
    bpy.ops.ed.undo_redo()
    yield from window.tap("F9")
    _assert_one_at((0.4, -1.5, 0.2))


def hover_drag_wheel_and_cancel(window):
    yield from _take_tool(window)
    yield from window.move(window.pixel_of((-2.5, 0, 0)))
    bare = window.screenshot()
    yield from window.move(window.pixel_of(TOP))
    yield
    assert _changed(window, bare) > 100 and not _results()

    settings = bpy.context.scene.shield_cast
    for key in ("ESC", "RIGHTMOUSE"):
        yield from window.send("LEFTMOUSE")
        yield from window.send("WHEELUPMOUSE", ctrl=True)
        yield from window.tap(key)
        yield from window.send("LEFTMOUSE", "RELEASE")
        assert not _results() and not settings.size and "Shield" not in bpy.data.materials

    yield from window.send("WHEELUPMOUSE", ctrl=True)
    yield from window.send("LEFTMOUSE")
    yield from window.send("WHEELUPMOUSE", ctrl=True)
    yield from window.send("WHEELUPMOUSE", shift=True)
    yield from window.send("WHEELDOWNMOUSE")
    assert window.region().data.view_distance > 9, "the plain wheel still zooms"
    yield from window.move(window.pixel_of(SIDE))
    yield from window.send("LEFTMOUSE", "RELEASE")
    result = _assert_one_at(SIDE)
    assert np.allclose([result.scale.x, result["roll"]], [0.24 * 1.1**2, math.radians(15)])


def every_kind_of_view(window):
    yield from _take_tool(window)

    def place_at(point, index=-1):
        yield from window.redraw()
        yield from window.click(window.pixel_of(point, index))
        api.remove([_assert_one_at(point, 0.06)])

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
    yield from window.click(window.pixel_of(TOP))
    assert _assert_one_at(TOP).visible_get(viewport=window.area.spaces.active)
    api.remove(_results())
    bpy.data.objects.remove(cover)
    bpy.ops.view3d.localview(frame_selected=False)

    bpy.ops.screen.region_quadview()
    yield from window.redraw()
    for index in range(4):
        toward_viewer = window.region(index=index).data.view_rotation @ Vector((0, 0, 1))
        yield from place_at(toward_viewer / max(map(abs, toward_viewer)), index)


def the_tool_on_a_cylinder_and_a_posed_character(window):
    bpy.ops.shield_cast.demo()
    api.remove(_results())
    yield from _take_tool(window)
    window.region().data.view_location, window.region().data.view_distance = (0, 0, 1), 4
    yield from window.redraw()
    chest = api.raycast((0, -1, 1.3), (0, 1, 0)).location[0]
    yield from window.click(window.pixel_of(chest))
    api.remove([_assert_one_at(chest, 0.02)])

    bpy.context.scene.shield_cast.surface = "CYLINDER"
    around = api.cylinder_of(bpy.data.objects["Cylinder Guard"])
    wall = around.centre + np.array([0, -around.radius, 0])
    yield from window.click(window.pixel_of(wall))
    _assert_one_at(wall, 0.02)
    assert bpy.context.mode == "POSE"


def _import_a_character(window):
    path = str(window.folder / "guard.fbx")
    home = bpy.context.scene
    bpy.ops.shield_cast.demo()
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.data.objects["Guard Body"].select_set(True)
    for obj in _results():
        obj.select_set(False)
    bpy.ops.export_scene.fbx(filepath=path, use_selection=True, bake_anim_use_all_actions=False)
    window.window.scene = home
    yield
    bpy.data.batch_remove([*bpy.data.objects, bpy.data.scenes["Shield Cast Demo"]])
    bpy.ops.import_scene.fbx(filepath=path)
    bpy.ops.ed.undo_push()


def the_first_minute_from_the_import_on(window):
    yield from _import_a_character(window)
    yield from window.open_tab()
    sidebar = window.region("UI")
    yield from window.click((sidebar.x + sidebar.width // 2, sidebar.y + sidebar.height - 50))
    assert sorted(result.name for result in _results()) == ["Shield hand.L", "Shield hand.R"]

    bpy.context.active_operator.volume = "SPHERE"
    bpy.ops.ed.undo_redo()
    yield from window.move(window.pixel_of((0, 0, 1)))
    yield from window.tap("F9")
    yield from window.tap("ESC")
    assert [obj.name for obj in bpy.data.objects if "radius" in obj] == ["Sphere Guard"]
    rig, shield = bpy.data.objects["Guard"], bpy.data.objects["Shield hand.L"]
    yield from window.tap("SPACE")
    while bpy.context.scene.frame_current < 12:
        wrist = rig.matrix_world @ rig.pose.bones["hand.L"].head
        assert (
            0 < (shield.matrix_world.translation - wrist).dot(shield.matrix_world.col[2].xyz) < 0.3
        )
        yield
    yield from window.tap("SPACE")
    yield from window.tap("Z", ctrl=True)
    assert not [obj for obj in bpy.data.objects if "shield_cast" in obj]


def place_shield_and_its_redo_panel(window):
    bpy.ops.shield_cast.demo()
    api.remove([obj for obj in bpy.data.objects if "radius" in obj] + _results())
    bpy.ops.ed.undo_push()
    bpy.ops.shield_cast.place_shield("EXEC_DEFAULT", True)
    assert [result.name for result in _results()] == ["Shield hand.R"]
    bpy.context.active_operator.count = 4
    bpy.ops.ed.undo_redo()
    yield from window.move(window.pixel_of((0, 0, 1)))
    yield from window.tap("F9")
    yield from window.tap("ESC")
    assert len(_results()) == 4 and bpy.context.mode == "POSE"
    yield from window.tap("Z", ctrl=True)
    assert not _results() and "Cylinder Guard" not in bpy.data.objects


def placing_in_edit_mode_is_one_undo_step(window):
    bpy.context.scene.cursor.location = (0.2, 0, 5)
    yield from window.move(window.pixel_of(TOP))
    yield from window.tap("TAB")
    bpy.ops.shield_cast.raycast("EXEC_DEFAULT", True, aim="NEG_Z")
    _assert_one_at((0.2, 0, 1), 1e-4)
    yield from window.tap("Z", ctrl=True)
    assert not _results() and bpy.context.mode == "EDIT_MESH"


def _finished(window):
    """Until a button's job is done."""
    yield
    while window.window.modal_operators:
        yield


def a_whole_fight(window):
    yield from _import_a_character(window)
    scene, ops = bpy.context.scene, bpy.ops.shield_cast
    yield from window.open_tab(unfolded=("PT_volley",))
    scene.shield_cast.volley.at, scene.shield_cast.volley.count = "BODY", 8
    for button in (ops.add_shields, ops.add_volley, ops.guard):
        button("INVOKE_DEFAULT", True)
        yield from _finished(window)
        yield from window.move(window.pixel_of((0, 0, 1)))
        yield from window.tap("F9")
        yield from window.tap("ESC")
    found = api.update_impacts("Volley")
    assert not found.reached_body, found.warnings

    hit = next(hit for hit in found.impacts[3:] if hit.kind == "SHIELD")
    scene.frame_set(math.ceil(hit.frame))
    yield from window.redraw()
    ops.break_here("INVOKE_DEFAULT", True)
    ops.add_bloom("INVOKE_DEFAULT", True)
    assert f"Shards {hit.target.name}" in bpy.data.objects

    scene.frame_set(scene.frame_current - 3)
    view = window.region().data
    view.view_location, view.view_distance = (0, 0, 1), 5
    yield from window.redraw()
    shield = min(_results(), key=lambda each: each == hit.target)
    ops.shoot_here("INVOKE_DEFAULT", True)
    yield from window.click(window.pixel_of(shield.matrix_world.translation))
    yield from window.redraw()
    assert len(bpy.data.objects["Volley"].data.vertices) == 9

    scene.frame_set(math.ceil(hit.frame) + 3)
    bpy.ops.object.camera_add(location=(0, -5, 1.2), rotation=(math.pi / 2, 0, 0))
    scene.camera, scene.render.resolution_percentage = bpy.context.object, 30
    scene.eevee.taa_render_samples, scene.render.use_motion_blur = 4, True
    scene.render.filepath = str(window.folder / "fight.png")
    bpy.ops.render.render(write_still=True)
    assert max(bpy.data.images.load(scene.render.filepath).pixels[:][2::4]) > 0.6
    ops.export(filepath=str(window.folder / "fight.glb"))
    assert b'"broke":true' in (window.folder / "fight.glb").read_bytes()


def _red_in_the_header(window):
    """Its pixels, once Blender has drawn all that it will of its own accord."""
    watching = sys.modules[f"{EXTENSION}.scene.controls.watching"]
    yield
    while bpy.app.timers.is_registered(watching._once_at_rest):
        yield
    yield
    yield
    y = window.region("HEADER").y + 6
    row = window.screenshot()[::-1][y].astype(int)
    return [(int(x), y) for x in np.flatnonzero(row[:, 0] - row[:, 2] > 60)]


def the_header_offers_an_update_while_the_fight_is_out_of_date(window):
    cube = bpy.context.object
    shot = bpy.data.objects.new("Shot", None)
    bpy.context.scene.collection.objects.link(shot)
    for frame, height in ((1, 4), (5, 0)):
        shot.location.z = height
        shot.keyframe_insert("location", frame=frame)
    api.find_impacts(shot, cube, sparks=0, lights=False)
    yield from window.redraw()
    assert not (yield from _red_in_the_header(window))

    yield from window.move(window.pixel_of(TOP))
    yield from window.tap("G")
    yield from window.tap("Z")
    yield from window.send("ONE", unicode="1")
    yield from window.tap("RET")
    yield from window.move(window.pixel_of(SIDE))
    red = yield from _red_in_the_header(window)
    yield from window.click(red[len(red) // 2])
    yield from _finished(window)
    yield from window.move(window.pixel_of(SIDE))
    assert np.allclose([hit.location for hit in api.impacts()], [(0, 0, 2)], atol=1e-4)
    assert not (yield from _red_in_the_header(window))


def every_panel_and_menu_in_every_mode(window):
    panels = [getattr(bpy.types, n) for n in dir(bpy.types) if n.startswith("SHIELD_CAST_PT")]
    drawn = set()

    def watch(panel, draw):
        def watched(self, context):
            drawn.add(panel)
            draw(self, context)

        panel.draw = watched

    for panel in panels:
        watch(panel, panel.draw)
    yield from window.open_tab(unfolded=("",))

    def draw_all():
        drawn.clear()
        yield from window.redraw()
        assert all("_PT_selected" in panel.__name__ for panel in set(panels) - drawn)

    bpy.data.batch_remove(list(bpy.data.objects))
    yield from draw_all()
    bpy.ops.shield_cast.demo()
    settings = bpy.context.scene.shield_cast
    settings.show_steps = settings.bake.use_range = True
    for result in _results():
        result.select_set(True)
    for mode, source in (("POSE", "SELECTION"), ("EDIT", "SELECTION"), ("OBJECT", "CURSOR")):
        bpy.ops.object.mode_set(mode=mode)
        settings.source_type = source
        yield from draw_all()
    assert drawn == set(panels)
    bpy.context.view_layer.objects.active = bpy.data.objects["Guard Body"]
    bpy.ops.object.mode_set(mode="EDIT")
    settings.source_type, settings.spawn, settings.preview = "VERTEX_GROUP", "OBJECT", "MESH"
    yield from draw_all()
    yield from window.move(window.pixel_of((0, 0, 1)))
    for menu in ("SHIELD_CAST_MT_add", "SHIELD_CAST_MT_object", "TOPBAR_MT_file_export"):
        bpy.ops.wm.call_menu(name=menu)
        yield from window.tap("ESC")
    # Quitting cancels the dialog.
    bpy.ops.shield_cast.export("INVOKE_DEFAULT", clips="CHOSEN")
    yield from window.redraw()


def the_overlay_draws_switches_off_and_changes_nothing(window):
    yield from window.open_tab()
    manager, before = bpy.context.window_manager, set(bpy.data.user_map())
    updates = []
    manager.shield_cast_overlay = False
    yield from window.redraw()
    bare = window.screenshot()
    manager.shield_cast_overlay = True
    yield from window.redraw()
    bpy.app.handlers.depsgraph_update_post.append(lambda *_: updates.append(1))
    yield from window.redraw()
    assert _changed(window, bare) > 500
    assert not updates and set(bpy.data.user_map()) == before
    manager.shield_cast_overlay = False
    yield from window.redraw()
    assert _changed(window, bare) == 0


def the_gizmos_resize_the_cylinder(window):
    cylinder = api.add_cylinder(bpy.context.object)
    cylinder.scale = (1.5, 1.5, 0.8)
    bpy.context.object.select_set(False)
    cylinder.select_set(True)
    bpy.context.view_layer.objects.active = cylinder
    bpy.ops.view3d.view_axis(type="FRONT")
    bpy.ops.ed.undo_push()
    yield from window.redraw()

    def reach():
        around = api.cylinder_of(bpy.context.object)
        return np.array([around.radius, 0, around.height / 2])

    for way in np.eye(3)[[0, 2]]:
        before, grip = reach(), (way[[0, 2]] * 38).astype(int)
        yield from window.move(tuple(window.pixel_of(before * way) + grip))
        yield from window.send("LEFTMOUSE")
        yield from window.move(tuple(window.pixel_of(before * way + way) + grip))
        yield from window.send("LEFTMOUSE", "RELEASE")
        assert np.allclose(reach(), before + way, atol=0.05), reach()
    yield from window.tap("Z", ctrl=True)
    assert np.allclose(reach(), before), reach()


def the_gizmo_resizes_a_sphere(window):
    sphere = api.add_sphere(bpy.context.object)
    sphere.select_set(True)
    bpy.context.view_layer.objects.active = sphere
    bpy.ops.view3d.view_axis(type="FRONT")
    yield from window.redraw()
    before, grip = sphere["radius"], np.array([38, 0])
    yield from window.move(tuple(window.pixel_of((before, 0, 0)) + grip))
    yield from window.send("LEFTMOUSE")
    yield from window.move(tuple(window.pixel_of((before + 1, 0, 0)) + grip))
    yield from window.send("LEFTMOUSE", "RELEASE")
    assert abs(api.sphere_of(sphere).radius - before - 1) < 0.05


def a_field_gets_new_cells_after_a_drag_and_can_be_an_asset(window):
    look = api.Look(colour=(1, 0, 0))
    (field,) = api.add_force_field(bpy.context.object, shape="ELLIPSOID", look=look).results
    bpy.context.object.select_set(False)
    field.select_set(True)
    bpy.context.view_layer.objects.active = field
    bpy.ops.view3d.view_axis(type="FRONT")
    yield from window.redraw()

    before, grip = field.data, np.array([38, 0])
    yield from window.move(tuple(window.pixel_of((0, 0, field["radius_z"])) + grip[::-1]))
    yield from window.send("LEFTMOUSE")
    yield from window.move(tuple(window.pixel_of((0, 0, field["radius_z"] + 1)) + grip[::-1]))
    assert field.data == before
    yield from window.send("LEFTMOUSE", "RELEASE")
    yield from window.redraw()
    assert field.data != before

    before = field.data
    yield from window.move(window.pixel_of((1, 0, 0)))
    yield from window.tap("S")
    yield from window.tap("X")
    yield from window.move(window.pixel_of((2, 0, 0)))
    assert field.data == before
    yield from window.tap("RET")
    yield from window.redraw()
    assert field.data != before

    material, count = field.active_material, len(bpy.data.materials)
    field.asset_mark()
    field.asset_generate_preview()
    while bpy.app.is_job_running("RENDER_PREVIEW"):
        yield
    assert field.active_material == material and len(bpy.data.materials) == count


def long_jobs_finish_or_cancel_with_escape(window):
    bpy.ops.shield_cast.demo()
    name, frame = "Shield hand.L", bpy.context.scene.frame_current
    bpy.data.objects[name].select_set(True)
    bpy.ops.ed.undo_push()
    yield from window.move(window.pixel_of((0, 0, 1)))
    before = set(bpy.data.user_map())
    for operator in (bpy.ops.shield_cast.bake, bpy.ops.shield_cast.find_impacts):
        assert operator("INVOKE_DEFAULT", frame_start=100, frame_end=90_000) == {"RUNNING_MODAL"}
        while bpy.context.scene.frame_current == frame:
            yield
        yield from window.tap("ESC")
        assert not window.window.modal_operators and bpy.context.scene.frame_current == frame
        assert set(bpy.data.user_map()) == before
    for operator in (bpy.ops.shield_cast.find_impacts, bpy.ops.shield_cast.bake):
        operator("INVOKE_DEFAULT", True)
        while window.window.modal_operators:
            yield
        yield from window.tap("F9")
        yield from window.tap("ESC")
    assert not bpy.data.objects[name].constraints
    yield from window.tap("Z", ctrl=True)
    assert bpy.data.objects[name].constraints


def loading_a_file_while_dragging(window):
    path = str(window.folder / "cube.blend")

    def load():
        bpy.ops.wm.open_mainfile(filepath=path)

    yield from _take_tool(window)
    bpy.ops.wm.save_as_mainfile(filepath=path)
    yield from window.move(window.pixel_of(TOP))
    yield from window.send("LEFTMOUSE")
    bpy.app.timers.register(load)
    yield from window.redraw()
    yield from window.send("LEFTMOUSE", "RELEASE")
    assert not _results()
    yield from window.click(window.pixel_of(SIDE))
    _assert_one_at(SIDE)


def disabling_the_add_on_while_dragging(window):
    yield from window.open_tab()
    yield from _take_tool(window)
    yield from window.move(window.pixel_of(TOP))
    yield from window.send("LEFTMOUSE")
    bpy.ops.preferences.addon_disable(module=EXTENSION)
    yield from window.move(window.pixel_of(SIDE))
    yield from window.send("LEFTMOUSE", "RELEASE")
    yield from window.click(window.pixel_of(SIDE))
    assert not _results()
    bpy.ops.preferences.addon_enable(module=EXTENSION)
    yield from _take_tool(window)
    yield from window.click(window.pixel_of(TOP))
    _assert_one_at(TOP)


def the_keys_of_the_tool_and_their_hint(window):
    bpy.context.workspace.status_text_set("Busy")
    bpy.context.workspace.status_text_set(None)
    yield from _take_tool(window)
    yield from window.click(window.pixel_of(TOP))
    drawers = bpy.types.STATUSBAR_HT_header.draw._draw_funcs
    assert "_draw_keys" in [drawer.__name__ for drawer in drawers]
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
    assert _assert_one_at((3, 0, 0)).visible_get(viewport=window.area.spaces.active)


def a_click_in_edit_mode_is_refused(window):
    bpy.ops.object.mode_set(mode="EDIT")
    yield
    try:
        bpy.ops.shield_cast.place_shield("INVOKE_DEFAULT")
    except RuntimeError as error:
        assert "Object or Pose Mode" in str(error)
    assert not _results()


def undoing_from_elsewhere_cancels_a_bake(window):
    bpy.ops.shield_cast.add_cylinder()
    bpy.ops.shield_cast.place_shield("EXEC_DEFAULT", True)
    bpy.ops.shield_cast.bake("INVOKE_DEFAULT", frame_start=100, frame_end=90_000)
    while bpy.context.scene.frame_current == 1:
        yield
    bpy.ops.ed.undo()
    yield from window.redraw()
    assert not window.window.modal_operators and bpy.context.scene.frame_current == 1
