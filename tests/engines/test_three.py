"""Exported files pass Khronos's validator, and play in three.js as they do in Blender."""

import json
import shutil
import subprocess
from pathlib import Path

import bpy
import fights
import numpy as np
import props
import pytest
from checkout import NODE_CLIENT
from oracles import close
from rigs import head, play, rigify
from scenes import (
    animate,
    change,
    cube,
    go_to,
    link,
    load_asset,
    matrix,
    modify,
    node_name,
    plane,
    where,
)
from shield_cast import api


def in_three(path, rig, names, times, are_carried=True):
    shutil.copy(Path(__file__).with_name("play.mjs"), NODE_CLIENT)
    request = json.dumps(
        {"path": str(path), "names": names, "times": times, "characterName": node_name(rig.name)}
    )
    done = subprocess.run(
        ["node", NODE_CLIENT / "play.mjs"],
        input=request,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    assert answer["errors"] == [] and answer["under"] == are_carried
    return answer


def assert_every_clip_plays(rig, actions, bones, path, deform_only=False, **options):
    live, baked = api.add_shields(rig).results
    api.bake(baked)
    api.export(path, clips="ALL", deform_only=deform_only, **options)
    api.clear_bake(baked)
    fps, expected, times = bpy.context.scene.render.fps, {}, {}
    for action in actions:
        play(rig, action)
        first, last = (round(end) for end in action.frame_range)
        frames = np.arange(first, last - 0.9, 0.5)
        times[action.name] = ((frames - first) / fps).tolist()
        expected[action.name] = np.array(
            [
                go_to(frame) or [where(live), where(baked), *(head(rig, bone) for bone in bones)]
                for frame in frames
            ]
        )
    answer = in_three(path, rig, [node_name(live.name), node_name(baked.name), *bones], times)
    assert answer["seen"].keys() == expected.keys()
    for name, wanted in expected.items():
        seen = np.array(answer["seen"][name])
        close(seen[::2], wanted[::2], 1e-3)
        # Between keys an engine goes straight, where Blender's shield goes round the volume.
        close(
            seen[1:-1:2, :2],
            (wanted[:-2:2, :2] + wanted[2::2, :2]) / 2,
            1e-3 if not options.get("skinned") else 0.02 * rig.dimensions.length,
        )
        print(
            name,
            "between keys, mm:",
            np.percentile(np.linalg.norm(seen - wanted, axis=-1)[1::2, :2], [50, 100]) * 1e3,
        )
    return answer


@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_every_clip_of_the_robot(suffix, tmp_path):
    rig = load_asset("RobotExpressive")
    actions = [track.strips[0].action for track in rig.animation_data.nla_tracks]
    play(rig, actions[0])
    assert_every_clip_plays(rig, actions, ["Palm2.L"], tmp_path / f"robot.{suffix}")


@pytest.mark.parametrize("skinned", [False, True])
@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_a_rigify_rig_with_deforming_bones_only(suffix, skinned, tmp_path):
    rig, actions = rigify("human"), []
    glove = cube(location=head(rig, "DEF-hand.L"), scale=[0.1] * 3, parent=rig)
    glove.vertex_groups.new(name="DEF-hand.L").add(range(8), 1, "REPLACE")
    modify(glove, "ARMATURE", object=rig)
    for name, way in (("Block", (-0.3, -0.3, 0.2)), ("Duck", (-0.1, -0.2, -0.3))):
        rig.animation_data_create().action = None
        for control in (rig.pose.bones[bone] for bone in ("hand_ik.L", "torso")):
            for frame, share in ((5, 0), (17, 1)):
                control.location = np.multiply(way, share * (1 if "hand" in control.name else 0.3))
                control.keyframe_insert("location", frame=frame)
        actions.append(change(rig.animation_data.action, name=name, use_fake_user=True))
    go_to(5)
    answer = assert_every_clip_plays(
        rig, actions, ["DEF-hand.L"], tmp_path / f"rig.{suffix}", deform_only=True, skinned=skinned
    )
    assert answer["bones"] == sum(bone.use_deform for bone in rig.data.bones) + 2 * skinned


@pytest.mark.parametrize("skinned", [False, True])
@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_each_impact_lies_on_its_shield(suffix, skinned, tmp_path):
    rig = fights.fighter()
    plane(30)
    # In glTF, a skinned mesh loses its own place and takes its rig's.
    body = change(bpy.data.objects["Guard Body"], location=(0, 0, 1), rotation_euler=(0, 0, 1))
    body.data.transform(body.matrix_basis.inverted())
    (field,) = api.add_force_field(rig, shape="ELLIPSOID", margin=0.7).results
    animate(field, '["strength"]', {40: 0, 41: 1})
    found = api.add_volley(rig, count=12, damage=0.05, body_share=0.2)
    path = tmp_path / f"fight.{suffix}"
    api.export(path, skinned=skinned, from_zero=True, frame_start=1, frame_end=90)
    answer = in_three(path, rig, [], {})
    (clip,) = answer["hits"]["clips"]
    assert answer["hits"]["version"] == 1 and {hit.kind for hit in found.impacts} >= {
        "SHIELD",
        "ELLIPSOID",
    }
    for hit, data, seen in zip(found.impacts, clip["impacts"], answer["places"], strict=True):
        assert (data["kind"], data["shot"]) == (hit.kind, hit.name)
        assert (data["node"] is None) == (hit.kind == "SCENERY")
        close(data["time"], (hit.frame - 1) / 24)
        # An engine goes straight between frames, where Blender's shield goes round its volume.
        close(seen["point"], hit.location, 0.01)
        close(seen["normal"], hit.normal, 0.03)
        assert (
            skinned
            or hit.kind == "SCENERY"
            or seen["gap"] < (0.01 if hit.kind == "BODY" else 0.005)
        )
    (own,) = (
        shield for shield in clip["shields"] if shield["node"].startswith(node_name(field.name))
    )
    struck = sum(hit.target == field for hit in found.impacts)
    close([own["strength"][0], own["strength"][-1], own["charge"][-1]], [0, 1, 1 - 0.05 * struck])
    close(own["colour"], field.color[:3])


def test_keyed_cameras_lamps_and_colours_make_a_valid_file(tmp_path):
    rig = fights.fighter()
    animate(bpy.data.objects["Shield hand.L"], "color", {1: (1, 0, 0, 1), 5: (0, 1, 0, 1)})
    api.add_force_field(rig, shape="ELLIPSOID", margin=0.7)
    things = []
    for kind in ("AREA", "SPOT", "POINT", "SUN"):
        light = change(bpy.data.lights.new(kind, kind), color=(3, 1, 0), use_custom_distance=True)
        if kind == "SPOT":
            change(light, spot_size=4, spot_blend=0)
        animate(light, "energy", {1: -1, 5: 40})
        things.append(link(kind, light))
    for kind, path in (("PERSP", "lens"), ("ORTHO", "ortho_scale"), ("PANO", "lens")):
        camera = change(bpy.data.cameras.new(kind), type=kind)
        animate(camera, path, {1: 20, 5: 80})
        things.append(link(kind, camera))
    api.export(tmp_path / "lit.glb", things, frame_end=5)
    assert in_three(tmp_path / "lit.glb", rig, [], {})["errors"] == []


@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_arrows_stay_in_a_strapped_prop(suffix, tmp_path):
    rig = props.character("Barbarian", "Idle", ["Barbarian_Round_Shield"])
    prop = bpy.data.objects["Barbarian_Round_Shield"]
    api.strap_shield(rig, prop)
    hits = api.add_volley(rig, ammunition="ARROW", count=4, frame_end=48, guard=True).impacts
    assert [hit.target for hit in hits] == [prop] * 4
    path = tmp_path / f"arrows.{suffix}"
    api.export(path, frame_start=1, frame_end=60)
    answer = in_three(path, rig, [], {})
    assert max(place["gap"] for place in answer["places"]) < 1e-3
    go_to(55)
    spots = [(matrix(prop) @ [*hit.local, 1])[:3] for hit in hits]
    names = [node_name(hit.name) for hit in hits]
    answer = in_three(path, rig, names, {"Scene": [54 / 24]}, are_carried=False)
    close(answer["seen"]["Scene"][0], spots, 1e-3)
