"""An export plays props, stuck arrows, baked guards and opening shields as Blender does."""

import json

import bpy
import numpy as np
import props
import pytest
from fights import fighter
from flying import shot
from oracles import close
from scenes import animate, change, cube, go_to, guard, node, select
from shield_cast import api

pytestmark = pytest.mark.slow


def export_and_import(path, **options):
    """Replace the scene with its export, on the same frames. Return the data's first clip."""
    api.export(path, frame_start=1, frame_end=45, from_zero=False, **options)
    bpy.ops.wm.read_homefile(use_empty=True)
    if path.suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path), anim_offset=0)
    else:
        bpy.ops.import_scene.gltf(filepath=str(path))
    return json.loads(path.with_name(f"{path.name}.hits.json").read_text())["clips"][0]


def measure(objects, frames):
    """Return the corners of the box around all that the objects draw, on each frame."""
    boxes = []
    for frame in frames:
        go_to(frame)
        points = []
        for instance in bpy.context.evaluated_depsgraph_get().object_instances:
            owner = instance.parent or instance.object
            if owner.original in objects and instance.object.type == "MESH":
                vertices = instance.object.data.vertices
                points += [instance.matrix_world @ vertex.co for vertex in vertices]
        points = np.array(points)
        boxes.append([points.min(axis=0), points.max(axis=0)])
    return boxes


@pytest.mark.parametrize(("suffix", "skinned"), [("glb", False), ("glb", True), ("fbx", False)])
def test_a_strapped_prop_carries_its_arrows(suffix, skinned, tmp_path):
    rig = guard()
    select(rig)
    disc = props.shield_prop()
    api.strap_shield(rig, disc)
    fired = api.add_volley(rig, ammunition="ARROW", count=3, frame_end=25)
    change(fired.shots, color=(0, 1, 0, 1))
    frames = (26, 27, 45)
    played = [measure([obj], frames) for obj in (disc, fired.shots)]
    select(bpy.context.scene.objects["Fight"])

    clip = export_and_import(tmp_path / f"clip.{suffix}", skinned=skinned)
    assert [(hit["node"], hit["kind"]) for hit in clip["impacts"]] == [("Disc", "SHIELD")] * 3
    arrows = [node(f"Volley #{number}") for number in range(3)]
    close([measure([node("Disc")], frames), measure(arrows, frames)], played, 1e-3)
    feathers = arrows[0].data.materials[2].node_tree.nodes["Principled BSDF"]
    close(feathers.inputs["Base Color"].default_value[:3], (0, 1, 0), 1e-5)
    kinds = {obj.name.partition("_")[0] for obj in bpy.data.objects}
    assert kinds & {"Chips", "Sparks", "Flash", "Scorch"} == {"Chips"}


def test_a_shield_that_appears_when_needed_opens_from_its_hand(tmp_path):
    rig = fighter(appear="WHEN_NEEDED")
    hit = api.add_volley(rig, count=1, frame_start=1, frame_end=45, response="VANISH").impacts[0]
    shield = hit.target
    sizes = {frame: go_to(frame) or shield["_open"] for frame in range(1, 46)}
    growing = next(frame for frame, size in sizes.items() if 0.1 < size < 0.9)
    played = measure([shield], [growing])
    name = shield.name

    clip = export_and_import(tmp_path / "clip.glb")
    (entry,) = (entry for entry in clip["shields"] if entry["node"] == node(name).name)
    close(entry["strength"], list(sizes.values()), 1e-5)
    close(measure([node(name)], [growing]), played, 2e-3)
    assert np.ptp(measure([node(name)], [1])[0], axis=0).max() < 1e-3


def test_a_flash_rides_on_its_shield(tmp_path):
    rig = fighter()
    fired = api.add_volley(rig, count=1, frame_end=25, guard=True, lights=False, response="VANISH")
    (hit,) = fired.impacts
    frames = round(hit.frame) + np.arange(1, 4)
    spots = [
        go_to(int(frame)) or np.array(hit.target.matrix_world) @ [*hit.local, 1] for frame in frames
    ]
    export_and_import(tmp_path / "clip.glb")
    seen = [go_to(int(frame)) or node("Flash").matrix_world.translation[:] for frame in frames]
    close(seen, np.array(spots)[:, :3], 2e-3)


def test_scorch_marks_move_and_go_with_a_door_that_is_not_in_the_file(tmp_path):
    door = cube(name="Door")
    animate(door, "location", {10: (0, 0, 0), 20: (0, 0, 3)})
    animate(door, "hide_render", {1: False, 30: True})
    (hit,) = api.find_impacts(shot((1, 0.2, 0.1), 4, (-1, 0, 0)), door, scorch=True).impacts
    go_to(15)
    export_and_import(tmp_path / "clip.glb")
    assert "Door" not in bpy.data.objects
    early, late, hidden = np.array(measure([node("Scorch")], (8, 25, 35)))
    close([early.mean(axis=0), late.mean(axis=0) - (0, 0, 3)], [hit.location] * 2, 0.02)
    assert np.ptp(hidden, axis=0).max() < 1e-3


@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_a_baked_guard_plays_with_its_prop_and_its_arrows(suffix, tmp_path):
    rig = guard()
    select(rig)
    disc = props.shield_prop()
    api.strap_shield(rig, disc)
    frames = (9, 14, 22, 26, 40)
    body = bpy.data.objects["Guard Body"]
    unguarded = measure([disc], frames)
    fired = api.add_volley(rig, ammunition="ARROW", count=2, frame_end=25, guard=True)
    api.bake_guard(rig)
    played = [measure([obj], frames) for obj in (body, disc)]
    played_arrows = measure([fired.shots], frames[-2:])
    assert np.abs(np.subtract(played[1], unguarded)).max() > 0.1

    export_and_import(tmp_path / f"clip.{suffix}")
    close([measure([node(name)], frames) for name in ("Guard Body", "Disc")], played, 1e-3)
    close(measure([node("Volley #0"), node("Volley #1")], frames[-2:]), played_arrows, 1e-3)


def test_a_baked_guard_stays_out_of_the_clips_of_actions(tmp_path):
    def export_actions(name):
        api.export(tmp_path / f"{name}.gltf", rig, clips="ALL")
        clips = json.loads((tmp_path / f"{name}.gltf").read_text())["animations"]
        return [clip["name"] for clip in clips], (tmp_path / f"{name}.bin").read_bytes()

    rig = fighter()
    hit = api.add_volley(rig, count=2, frame_end=25, guard=True).impacts[0]
    go_to(round(hit.frame))
    before = export_actions("before")
    api.bake_guard(rig)
    pose = [np.array(bone.matrix) for bone in rig.pose.bones]
    assert export_actions("after") == before
    close([bone.matrix for bone in rig.pose.bones], pose, 1e-6)
