"""An exported fight, imported by Godot's editor with its own defaults and played there."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import bpy
import fights
from flying import shot
from oracles import close
from scenes import animate, cube, guard, link
from shield_cast import api

PROJECT = 'config_version=4\n[autoload]\nPlay="*res://play.gd"\n'


def play_in_godot(folder, objects=()):
    """Export the scene without and with Skin to Bones, and return where Godot puts the hits."""
    names = ("plain", "skinned")
    for name in names:
        api.export(folder / f"{name}.glb", objects, skinned=name == "skinned", frame_end=55)
    (folder / "project.godot").write_text(PROJECT)
    shutil.copy(Path(__file__).with_name("play.gd"), folder)
    godot = os.environ.get("GODOT", "godot3")
    quietly = ["--no-window", "--audio-driver", "Dummy", "--video-driver", "GLES2"]
    subprocess.run(["xvfb-run", "-a", godot, "--path", folder, "--editor", *quietly], timeout=200)
    return [json.loads((folder / f"{name}.seen.json").read_text()) for name in names]


def test_each_hit_lies_on_the_node_that_the_data_names(tmp_path):
    rig = fights.fighter()
    rig.data.bones["hand.L"].name = "mixamorig:LeftHand"
    (field,) = api.add_force_field(rig, shape="ELLIPSOID", margin=0.7).results
    field.name = "Щит: 100%"
    animate(field, "hide_render", {1: True, 28: False})
    hits = api.add_volley(rig, count=8, damage=0.3, frame_end=50, response="VANISH").impacts
    assert len({hit.target for hit in hits}) == 3 and any(hit.broke for hit in hits)
    plain, skinned = play_in_godot(tmp_path)
    # Godot resamples the keys as it imports them, at 15 a second.
    for seen in (plain, skinned):
        close([place["point"] for place in seen], [hit.location for hit in hits], 0.02)
    assert max(place["gap"] for place in plain) < 0.005


def test_names_that_mean_something_to_godot_still_lead_to_their_nodes(tmp_path):
    names = ["Armored Vehicle", "Front wheel", "Rear_WHEEL2", "Wall-colonly", "Crate rigid"]
    names += ["Floor navmesh", "Old noimp", "Scene", "AnimationPlayer", "Skeleton"]
    targets = []
    shots = []
    for row, name in enumerate(names):
        targets.append(cube(name=name, location=(0, 3 * row, 0)))
        shots.append(shot((1, 3 * row + 0.2, 0.1), 4, (-1, 0, 0)))
    hits = api.find_impacts(shots, targets).impacts
    assert len(hits) == len(names)
    # Godot 3 cannot play these keys, and must not stumble over them.
    lamp = link("Lamp", bpy.data.lights.new("Lamp", "AREA"))
    animate(lamp.data, "energy", {1: 0, 9: 10})
    for seen in play_in_godot(tmp_path, [*targets, lamp, guard()]):
        close([place["point"] for place in seen], [hit.location for hit in hits], 1e-3)
