"""An exported fight, imported by Godot's editor with its own defaults and played there."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import fights
from oracles import close
from scenes import animate
from shield_cast import api

PROJECT = 'config_version=4\n[autoload]\nPlay="*res://play.gd"\n'


def test_each_hit_lies_on_the_node_that_the_data_names(tmp_path):
    rig = fights.fighter()
    rig.data.bones["hand.L"].name = "mixamorig:LeftHand"
    (field,) = api.add_force_field(rig, shape="ELLIPSOID", margin=0.7).results
    field.name = "Щит: 100%"
    animate(field, "hide_render", {1: True, 28: False})
    hits = api.add_volley(rig, count=8, damage=0.3, frame_end=50, response="VANISH").impacts
    assert len({hit.target for hit in hits}) == 3 and any(hit.broke for hit in hits)
    for name in ("plain", "skinned"):
        api.export(tmp_path / f"{name}.glb", skinned=name == "skinned", frame_end=55)

    (tmp_path / "project.godot").write_text(PROJECT)
    shutil.copy(Path(__file__).with_name("play.gd"), tmp_path)
    godot = os.environ.get("GODOT", "godot3")
    quietly = ["--no-window", "--audio-driver", "Dummy", "--video-driver", "GLES2"]
    subprocess.run(["xvfb-run", "-a", godot, "--path", tmp_path, "--editor", *quietly], timeout=200)

    plain, skinned = (
        json.loads((tmp_path / f"{name}.seen.json").read_text()) for name in ("plain", "skinned")
    )
    # Godot resamples the keys as it imports them, at 15 a second.
    for seen in (plain, skinned):
        close([place["point"] for place in seen], [hit.location for hit in hits], 0.02)
    assert max(place["gap"] for place in plain) < 0.005
