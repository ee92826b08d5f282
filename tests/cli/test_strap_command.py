"""Strap Shield from the command line."""

import bpy
from props import shield_prop
from scenes import guard, reopen
from shield_cast.cli import run


def test_strap_shield_and_remove(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = guard().name
    shield_prop()
    reopen(tmp_path / "loose.blend")
    strap = f"strap-shield --character {name} --prop Disc --hand right --fist --slide 0.02"
    assert run("shield-cast", f"loose.blend {strap} -o strapped.blend".split()) == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "strapped.blend"))
    assert bpy.data.objects["Disc"].parent_bone == "hand.R"
    remove = ["strapped.blend", "remove", "--name", "Disc", "-o", "back.blend"]
    assert run("shield-cast", remove) == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "back.blend"))
    assert not bpy.data.objects["Disc"].parent
