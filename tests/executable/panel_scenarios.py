"""The panels, the overlay and the gizmos."""

import bpy
import numpy as np
from bl_ext.user_default.shield_cast import api
from in_window import count_changed_pixels, find_results


def place_shield_and_its_redo_panel(window):
    bpy.ops.shield_cast.demo()
    api.remove([obj for obj in bpy.data.objects if "radius" in obj] + find_results())
    bpy.ops.ed.undo_push()
    bpy.ops.shield_cast.place_shield("EXEC_DEFAULT", True)
    assert [result.name for result in find_results()] == ["Shield hand.R"]
    bpy.context.active_operator.count = 4
    bpy.ops.ed.undo_redo()
    yield from window.move(window.project((0, 0, 1)))
    yield from window.tap("F9")
    yield from window.tap("ESC")
    assert len(find_results()) == 4 and bpy.context.mode == "POSE"
    yield from window.tap("Z", ctrl=True)
    assert not find_results() and "Cylinder Guard" not in bpy.data.objects


def every_panel_and_menu_in_every_mode(window):
    names = [name for name in dir(bpy.types) if name.startswith("SHIELD_CAST_PT")]
    assert names
    panels = [getattr(bpy.types, name) for name in names]
    drawn = set()

    def watch(panel, draw):
        def draw_and_record(self, context):
            drawn.add(panel)
            draw(self, context)

        panel.draw = draw_and_record

    for panel in panels:
        watch(panel, panel.draw)
    yield from window.open_tab(unfolded=("",))

    def draw_all():
        drawn.clear()
        yield from window.redraw()
        not_drawn = {panel.bl_label for panel in panels if panel not in drawn}
        assert not_drawn <= {"Selected", "Placement", "Blocking"}

    bpy.data.batch_remove(list(bpy.data.objects))
    yield from draw_all()
    bpy.ops.shield_cast.demo()
    bpy.ops.shield_cast.guard()
    settings = bpy.context.scene.shield_cast
    settings.show_steps = settings.bake.use_range = True
    for result in find_results():
        result.select_set(True)
    for mode, source in (("POSE", "SELECTION"), ("EDIT", "SELECTION"), ("OBJECT", "CURSOR")):
        bpy.ops.object.mode_set(mode=mode)
        settings.source_type = source
        yield from draw_all()
    assert drawn == set(panels)
    bpy.context.view_layer.objects.active = bpy.data.objects["Guard Body"]
    bpy.ops.object.mode_set(mode="EDIT")
    settings.source_type = "VERTEX_GROUP"
    settings.spawn = "OBJECT"
    settings.preview = "MESH"
    yield from draw_all()
    yield from window.move(window.project((0, 0, 1)))
    for menu in ("SHIELD_CAST_MT_add", "SHIELD_CAST_MT_object", "TOPBAR_MT_file_export"):
        bpy.ops.wm.call_menu(name=menu)
        yield from window.tap("ESC")
    # Quitting cancels the dialog.
    bpy.ops.shield_cast.export("INVOKE_DEFAULT", clips="CHOSEN")
    yield from window.redraw()


def the_overlay_draws_switches_off_and_changes_nothing(window):
    yield from window.open_tab()
    manager = bpy.context.window_manager
    before = set(bpy.data.user_map())
    updates = []
    manager.shield_cast_overlay = False
    yield from window.redraw()
    bare = window.screenshot()
    manager.shield_cast_overlay = True
    yield from window.redraw()
    bpy.app.handlers.depsgraph_update_post.append(lambda *_: updates.append(1))
    yield from window.redraw()
    assert count_changed_pixels(window, bare) > 500
    assert not updates and set(bpy.data.user_map()) == before
    manager.shield_cast_overlay = False
    yield from window.redraw()
    assert count_changed_pixels(window, bare) == 0


def the_gizmos_resize_the_cylinder(window):
    cylinder = api.add_cylinder(bpy.context.object)
    cylinder.scale = (1.5, 1.5, 0.8)
    bpy.context.object.select_set(False)
    cylinder.select_set(True)
    bpy.context.view_layer.objects.active = cylinder
    bpy.ops.view3d.view_axis(type="FRONT")
    bpy.ops.ed.undo_push()
    yield from window.redraw()

    def measure_extents():
        solid = api.cylinder_of(bpy.context.object)
        return np.array([solid.radius, 0, solid.height / 2])

    for axis in np.eye(3)[[0, 2]]:
        before = measure_extents()
        grip = (axis[[0, 2]] * 38).astype(int)
        yield from window.move(tuple(window.project(before * axis) + grip))
        yield from window.send("LEFTMOUSE")
        yield from window.move(tuple(window.project(before * axis + axis) + grip))
        yield from window.send("LEFTMOUSE", "RELEASE")
        assert np.allclose(measure_extents(), before + axis, atol=0.05), measure_extents()
    yield from window.tap("Z", ctrl=True)
    assert np.allclose(measure_extents(), before), measure_extents()


def the_gizmo_resizes_a_sphere(window):
    sphere = api.add_sphere(bpy.context.object)
    sphere.select_set(True)
    bpy.context.view_layer.objects.active = sphere
    bpy.ops.view3d.view_axis(type="FRONT")
    yield from window.redraw()
    before = sphere["radius"]
    grip = np.array([38, 0])
    yield from window.move(tuple(window.project((before, 0, 0)) + grip))
    yield from window.send("LEFTMOUSE")
    yield from window.move(tuple(window.project((before + 1, 0, 0)) + grip))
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

    before = field.data
    grip = np.array([38, 0])
    yield from window.move(tuple(window.project((0, 0, field["radius_z"])) + grip[::-1]))
    yield from window.send("LEFTMOUSE")
    yield from window.move(tuple(window.project((0, 0, field["radius_z"] + 1)) + grip[::-1]))
    assert field.data == before
    yield from window.send("LEFTMOUSE", "RELEASE")
    yield from window.redraw()
    assert field.data != before

    before = field.data
    yield from window.move(window.project((1, 0, 0)))
    yield from window.tap("S")
    yield from window.tap("X")
    yield from window.move(window.project((2, 0, 0)))
    assert field.data == before
    yield from window.tap("RET")
    yield from window.redraw()
    assert field.data != before

    material = field.active_material
    count = len(bpy.data.materials)
    field.asset_mark()
    field.asset_generate_preview()
    while bpy.app.is_job_running("RENDER_PREVIEW"):
        yield
    assert field.active_material == material and len(bpy.data.materials) == count
