"""From an import to a finished fight."""

import math
import sys

import bpy
import numpy as np
from bl_ext.user_default.shield_cast import api
from in_window import EXTENSION, SIDE, TOP, find_results, press


def _import_a_character(window):
    """Leave only the demo's character in the scene, as an import from FBX gives it."""
    path = str(window.folder / "guard.fbx")
    home = bpy.context.scene
    bpy.ops.shield_cast.demo()
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.data.objects["Guard Body"].select_set(True)
    for obj in find_results():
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
    yield from press(window, "Add Shields")
    assert sorted(result.name for result in find_results()) == ["Shield hand.L", "Shield hand.R"]

    bpy.context.active_operator.volume = "SPHERE"
    bpy.ops.ed.undo_redo()
    yield from window.move(window.project((0, 0, 1)))
    yield from window.tap("F9")
    yield from window.tap("ESC")
    assert [obj.name for obj in bpy.data.objects if "radius" in obj] == ["Sphere Guard"]
    rig = bpy.data.objects["Guard"]
    shield = bpy.data.objects["Shield hand.L"]
    yield from window.tap("SPACE")
    while bpy.context.scene.frame_current < 12:
        wrist = rig.matrix_world @ rig.pose.bones["hand.L"].head
        normal = shield.matrix_world.col[2].xyz
        assert 0 < (shield.matrix_world.translation - wrist).dot(normal) < 0.3
        yield
    yield from window.tap("SPACE")
    yield from window.tap("Z", ctrl=True)
    assert not [obj for obj in bpy.data.objects if "shield_cast" in obj]


def a_whole_fight(window):
    yield from _import_a_character(window)
    scene = bpy.context.scene
    ops = bpy.ops.shield_cast
    yield from window.open_tab(unfolded=("PT_volley",))
    scene.shield_cast.volley.use_count = True
    scene.shield_cast.volley.count = 8
    for button in (ops.add_shields, ops.add_volley):
        button("INVOKE_DEFAULT", True)
        yield from window.wait_for_job()
        yield from window.move(window.project((0, 0, 1)))
        yield from window.tap("F9")
        yield from window.tap("ESC")
    outcome = api.update_impacts("Volley")
    assert not outcome.reached_body, outcome.warnings

    hit = next(hit for hit in outcome.impacts[3:] if hit.kind == "SHIELD")
    scene.frame_set(math.ceil(hit.frame))
    yield from window.redraw()
    ops.break_here("INVOKE_DEFAULT", True)
    yield from window.wait_for_job()
    ops.add_bloom("INVOKE_DEFAULT", True)
    assert f"Shards {hit.target.name}" in bpy.data.objects

    scene.frame_set(scene.frame_current - 3)
    view = window.region().data
    view.view_location = (0, 0, 1)
    view.view_distance = 5
    yield from window.redraw()
    shield = next(result for result in find_results() if result != hit.target)
    ops.shoot_here("INVOKE_DEFAULT", True)
    yield from window.click(window.project(shield.matrix_world.translation))
    yield from window.wait_for_job()
    assert len(bpy.data.objects["Volley"].data.vertices) == 9

    scene.frame_set(math.ceil(hit.frame) + 3)
    bpy.ops.object.camera_add(location=(0, -5, 1.2), rotation=(math.pi / 2, 0, 0))
    scene.camera = bpy.context.object
    scene.render.resolution_percentage = 30
    scene.eevee.taa_render_samples = 4
    scene.render.use_motion_blur = True
    scene.render.filepath = str(window.folder / "fight.png")
    bpy.ops.render.render(write_still=True)
    blues = bpy.data.images.load(scene.render.filepath).pixels[:][2::4]
    assert max(blues) > 0.6
    ops.export(filepath=str(window.folder / "fight.glb"))
    assert b'"broke":true' in (window.folder / "fight.glb").read_bytes()


def _find_red_header_pixels(window):
    """Return the red pixels of the header, once Blender has drawn all that it will by itself."""
    watching = sys.modules[f"{EXTENSION}.operators.watching"]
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
    assert not (yield from _find_red_header_pixels(window))

    yield from window.move(window.project(TOP))
    yield from window.tap("G")
    yield from window.tap("Z")
    yield from window.send("ONE", unicode="1")
    yield from window.tap("RET")
    yield from window.move(window.project(SIDE))
    red = yield from _find_red_header_pixels(window)
    yield from window.click(red[len(red) // 2])
    yield from window.wait_for_job()
    yield from window.move(window.project(SIDE))
    (impact,) = api.impacts()
    assert np.allclose(impact.location, (0, 0, 2), atol=1e-4)
    assert not (yield from _find_red_header_pixels(window))
