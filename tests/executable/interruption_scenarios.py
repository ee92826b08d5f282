"""Esc, undo, loading and disabling in the middle of something."""

import bpy
from in_window import EXTENSION, SIDE, TOP, activate_place_tool, assert_one_at, find_results


def long_jobs_finish_or_cancel_with_escape(window):
    bpy.ops.shield_cast.demo()
    name = "Shield hand.L"
    frame = bpy.context.scene.frame_current
    bpy.data.objects[name].select_set(True)
    bpy.ops.ed.undo_push()
    yield from window.move(window.project((0, 0, 1)))
    before = set(bpy.data.user_map())
    for operator in (bpy.ops.shield_cast.bake, bpy.ops.shield_cast.find_impacts):
        assert operator("INVOKE_DEFAULT", frame_start=100, frame_end=90_000) == {"RUNNING_MODAL"}
        # Wait until it poses: in this scene, or in a scratch scene that Esc must remove.
        while bpy.context.scene.frame_current == frame and set(bpy.data.scenes) <= before:
            yield
        assert window.window.modal_operators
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

    yield from activate_place_tool(window)
    bpy.ops.wm.save_as_mainfile(filepath=path)
    yield from window.move(window.project(TOP))
    yield from window.send("LEFTMOUSE")
    bpy.app.timers.register(load)
    yield from window.redraw()
    yield from window.send("LEFTMOUSE", "RELEASE")
    assert not find_results()
    yield from window.click(window.project(SIDE))
    assert_one_at(SIDE)


def disabling_the_add_on_while_dragging(window):
    yield from window.open_tab()
    yield from activate_place_tool(window)
    yield from window.move(window.project(TOP))
    yield from window.send("LEFTMOUSE")
    bpy.ops.preferences.addon_disable(module=EXTENSION)
    yield from window.move(window.project(SIDE))
    yield from window.send("LEFTMOUSE", "RELEASE")
    yield from window.click(window.project(SIDE))
    assert not find_results()
    bpy.ops.preferences.addon_enable(module=EXTENSION)
    yield from activate_place_tool(window)
    yield from window.click(window.project(TOP))
    assert_one_at(TOP)


def undoing_from_elsewhere_cancels_a_bake(window):
    bpy.ops.shield_cast.add_cylinder()
    bpy.ops.shield_cast.place_shield("EXEC_DEFAULT", True)
    bpy.ops.shield_cast.bake("INVOKE_DEFAULT", frame_start=100, frame_end=90_000)
    while bpy.context.scene.frame_current == 1:
        yield
    bpy.ops.ed.undo()
    yield from window.redraw()
    assert not window.window.modal_operators and bpy.context.scene.frame_current == 1
