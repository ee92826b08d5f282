"""Handlers write only to the context's own scene, on the main thread, and never raise."""

import threading
import types

import bpy
import pytest
from oracles import close
from scenes import change, cube, guard, place, pointer, reopen, sphere
from shield_cast import api
from shield_cast.operators import watching


@pytest.mark.slow
def test_a_shield_that_is_marked_as_an_asset_keeps_its_material(tmp_path):
    pointer()
    shield = place(colour=(1, 0, 0))
    name = shield.name
    count = len(bpy.data.materials)
    bpy.context.scene.cycles.samples = 1
    shield.asset_mark()
    shield.asset_generate_preview()
    assert len(bpy.data.materials) == count
    reopen(tmp_path / "asset.blend")
    close(bpy.data.objects[name].active_material.diffuse_color[:3], (1, 0, 0))


def test_another_scene_and_another_thread_are_left_alone():
    pointer()
    shield = place()
    shared = shield.active_material
    shield.color = (1, 0, 0, 1)
    updates = types.SimpleNamespace(updates=[types.SimpleNamespace(id=shield)])
    watching._after_update(bpy.data.scenes.new("Other"), updates)
    worker = threading.Thread(target=watching._after_update, args=(bpy.context.scene, updates))
    worker.start()
    worker.join()
    assert shield.active_material == shared
    watching._after_update(bpy.context.scene, updates)
    assert shield.active_material != shared


def test_what_commands_refuse_raises_nothing_in_a_handler(capfd):
    rig = guard()
    shields = api.add_shields(rig, volume="HULL").results
    field = sphere()
    api.show_field(field)
    change(field, scale=(0, 0, 0))
    shields[0]["shield_cast"]["format"] = 99
    bpy.data.objects.remove(shields[1])
    change(shields[0], color=(1, 0, 0, 1), parent=cube())
    assert "Traceback" not in "".join(capfd.readouterr())
