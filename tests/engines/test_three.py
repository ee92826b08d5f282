"""Exported files pass Khronos's validator, and play in three.js as they do in Blender."""

import json
import shutil
import subprocess
from pathlib import Path

import bpy
import numpy as np
import pytest
from checkout import ROOT
from oracles import close
from rigs import head, play, rigify
from scenes import change, cube, go_to, load_asset, modify, where
from shield_cast import api

CLIENT = ROOT / ".venvs" / "node"


def in_three(path, rig, names, times):
    shutil.copy(Path(__file__).with_name("play.mjs"), CLIENT)
    request = json.dumps(
        {"path": str(path), "names": names, "times": times, "characterName": rig.name}
    )
    done = subprocess.run(
        ["node", CLIENT / "play.mjs"], input=request, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    assert answer["errors"] == [] and answer["under"]
    return answer


def assert_every_clip_plays(rig, actions, bones, path, **options):
    live, baked = api.add_shields(rig).results
    api.bake(baked)
    api.export(path, clips="ALL", **options)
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
    answer = in_three(path, rig, [live.name, baked.name, *bones], times)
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
