"""A new user's first clicks in the sidebar. These run inside Blender; see test_window.py."""

import math

import bpy
from bl_ext.user_default.shield_cast import api
from bl_ext.user_default.shield_cast.demo.character import build_character
from in_window import count_changed_pixels, find_results, press


def _select(*objects):
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj in objects)
    bpy.context.view_layer.objects.active = objects[-1]


def _measure_sidebar(window):
    """Return the length of the sidebar's panels in pixels, or its own height if they fit in."""
    sidebar = window.region("UI")
    yield from window.move((sidebar.x + 20, sidebar.y + sidebar.height - 15))
    for _ in range(2):
        yield from window.tap("PAGE_DOWN")
    yield from window.redraw()
    length = -sidebar.view2d.region_to_view(0, 0)[1]
    for _ in range(2):
        yield from window.tap("PAGE_UP")
    return length


def raycast_hits_the_default_cube(window):
    yield from window.open_tab()
    yield from press(window, "Raycast")
    (result,) = find_results()
    assert abs(max(map(abs, result.matrix_world.translation)) - 1) < 1e-5


def typing_a_cap_solves_the_selected_shield_again(window):
    cylinder = api.add_cylinder(bpy.context.object)
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    bpy.ops.object.empty_add(location=(0.1, 0, 0), rotation=(0, math.pi / 2, 0))
    bpy.context.scene.shield_cast.show_steps = True
    yield from window.open_tab()
    yield from press(window, "Place Shield")
    (shield,) = find_results()
    exact = shield.matrix_world.translation.copy()
    assert abs(exact.x - cylinder["radius"]) < 2e-4
    before = window.screenshot()

    yield from press(window, "Iteration Cap")
    yield from window.send("ONE", unicode="1")
    yield from window.tap("RET")
    yield from window.redraw()
    rough = shield.matrix_world.translation.copy()
    assert (rough - exact).length > 0.05 and count_changed_pixels(window, before) > 500
    yield from press(window, "Update")
    assert (shield.matrix_world.translation - rough).length < 1e-6
    for _ in range(2):
        yield from window.tap("Z", ctrl=True)
    assert (find_results()[0].matrix_world.translation - exact).length < 1e-6


def two_clicks_give_a_guarded_fight_in_a_short_sidebar(window):
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    _select(build_character(bpy.context.scene.collection))
    bpy.context.scene.shield_cast.spawn = "EMPTY"
    bpy.ops.ed.undo_push()
    yield from window.open_tab()
    assert (yield from _measure_sidebar(window)) < window.region("UI").height + 1
    yield from press(window, "Add Shields")
    yield from press(window, "Add Volley")
    volley = bpy.data.objects["Volley"]
    assert volley.shield_cast_guard
    assert {shot.fate for shot in api.shots_of(volley)} == {"BLOCKED"}

    bolt_speed = volley["speed"]
    bpy.context.active_operator.ammunition = "ARROW"
    bpy.ops.ed.undo_redo()
    volley = bpy.data.objects["Volley"]
    assert volley.shield_cast_guard and volley["speed"] > 1.5 * bolt_speed

    bpy.context.scene.shield_cast.volley.shot = 1
    _select(volley)
    assert (yield from _measure_sidebar(window)) <= 904
    _select(find_results()[0])
    assert (yield from _measure_sidebar(window)) <= 1146


def a_force_field_alone_is_fired_at_without_a_guard(window):
    api.add_force_field(bpy.context.object)
    bpy.context.scene.frame_end = 30
    yield from window.open_tab()
    bpy.ops.shield_cast.add_volley("INVOKE_DEFAULT", True, count=2)
    yield from window.wait_for_job()
    volley = bpy.data.objects["Volley"]
    assert not volley.shield_cast_guard
    assert {shot.fate for shot in api.shots_of(volley)} == {"BLOCKED"}


def a_shot_is_directed_baked_and_given_back_by_clicks(window):
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    rig = build_character(bpy.context.scene.collection)
    api.add_shields(rig)
    volley = api.add_volley(rig, count=3, frame_end=70, guard=True).shots
    _select(rig)
    yield from window.open_tab()
    yield from press(window, "Second Row")
    for label, expected in (
        ("Take It", ("TAKE", "BODY", "")),
        ("Auto", ("AUTO", "BLOCKED", "")),
        ("Bake Block", ("AUTO", "BLOCKED", "BAKED")),
        ("Second Row's Mark", ("AUTO", "BLOCKED", "")),
    ):
        yield from window.redraw()
        yield from press(window, label)
        shot = api.shots_of(volley)[1]
        assert (shot.defence, shot.fate, shot.block) == expected, (label, shot)
