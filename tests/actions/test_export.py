"""Export for Engine, checked by importing the file again."""

import json

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from flying import find, shot
from oracles import close, rays_at
from rigs import play
from scenes import (
    AIM_X,
    HANDS,
    animate,
    axis,
    change,
    cube,
    cylinder,
    fingerprint,
    go_to,
    guard,
    load_asset,
    made_by,
    modify,
    node,
    ops,
    place,
    pointer,
    pose,
    refused,
    track,
    where,
)
from shield_cast import api
from shield_cast.scene.export.write import write_clips
from shield_cast.scene.shields.bake import is_stale
from shield_cast.scene.shields.recipes import read_recipe


def hand_path(hand, frames):
    rig = next(obj for obj in bpy.context.scene.objects if obj.pose)
    return [go_to(frame) or (rig.matrix_world @ rig.pose.bones[hand].head)[:] for frame in frames]


@pytest.mark.parametrize("suffix", ["glb", "fbx"])
@pytest.mark.parametrize("name", ["guard", *HANDS])
def test_round_trip(name, suffix, tmp_path):
    hand = HANDS.get(name, "hand.L")
    guard() if name == "guard" else pose(load_asset(name), hand)
    (live,), (baked,) = made_by(ops.place_shield, live=True), made_by(ops.place_shield, aim="X")
    ops.bake(frame_start=1, frame_end=24)
    (_, origin), (_, direction) = rays_at(world_triangles(), 2)
    ray = api.Source(origin=tuple(origin), direction=tuple(direction))
    (pinned,) = api.place_on_meshes(ray, pin=True, backfaces=True).results
    frames = range(1, 25)
    expected = {obj.name: track(obj, frames) for obj in (live, baked, pinned)}
    expected_hand, before = hand_path(hand, frames), fingerprint()

    path = str(tmp_path / f"clip.{suffix}")
    ops.export(filepath=path, frame_start=1, frame_end=24, from_zero=False)
    assert fingerprint() == before

    bpy.ops.wm.read_homefile(use_empty=True)
    if suffix == "fbx":
        bpy.ops.import_scene.fbx(filepath=path, anim_offset=0)
    else:
        bpy.ops.import_scene.gltf(filepath=path)
    assert not [obj for obj in bpy.data.objects if "Cylinder" in obj.name or "Pin" in obj.name]
    close(hand_path(hand, frames), expected_hand, 1e-3)
    for result, matrices in expected.items():
        found = track(node(result), frames)
        close(found[..., 3], matrices[..., 3], 1e-3)
        close(found, matrices, 1e-3 * max(np.abs(matrices[0, :3, :3]).max(), 1))


@pytest.mark.parametrize("deleted", ["Cylinder Guard", "Guard"])
def test_a_baked_shield_outlives_its_cylinder_and_its_source(deleted, tmp_path):
    guard()
    (shield,) = made_by(ops.place_shield)
    ops.bake()
    bpy.data.objects.remove(bpy.data.objects[deleted])
    names = {obj.name for obj in api.export(tmp_path / "clip.glb").results}
    assert shield.name in names and ("Guard Body" in names) == (deleted != "Guard")


def test_bad_exports(tmp_path):
    with refused("nothing to export"):
        ops.export(filepath=str(tmp_path / "clip.glb"))
    guard()
    with refused("end it in .glb"):
        ops.export(filepath=str(tmp_path / "clip.obj"))
    with refused("does not exist"):
        ops.export(filepath=str(tmp_path / "missing" / "clip.glb"))


def gltf(path):
    content = path.read_bytes()
    return json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])


def spans_of(path):
    document = gltf(path)
    inputs = {
        clip["name"]: document["accessors"][clip["samplers"][0]["input"]]
        for clip in document["animations"]
    }
    return {name: (times["min"][0], times["max"][0]) for name, times in inputs.items()}


def imported(path):
    bpy.ops.wm.read_homefile(use_empty=True)
    if path.suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path), anim_offset=0)
    else:
        bpy.ops.import_scene.gltf(filepath=str(path))
    return bpy.data.objects


@pytest.mark.parametrize(("fps", "base", "seconds"), [(60, 2, 2), (30, 1.001, 2.002)])
def test_the_clip_lasts_as_long_as_it_plays_and_can_start_at_zero(fps, base, seconds, tmp_path):
    api.add_shields(guard())
    change(bpy.context.scene.render, fps=fps, fps_base=base)
    late = {"frame_start": 1001, "frame_end": 1061}
    api.export(tmp_path / "clip.glb", from_zero=False, **late)
    close(spans_of(tmp_path / "clip.glb")["Scene"][0], 1001 * base / fps, 1e-5)
    assert not api.export(tmp_path / "clip.glb", **late).warnings
    close(spans_of(tmp_path / "clip.glb")["Scene"], (0, seconds), 1e-5)


@pytest.mark.parametrize("suffix", ["glb", "gltf", "fbx"])
def test_units_shape_keys_under_subdivision_and_the_look(suffix, tmp_path):
    bpy.context.scene.unit_settings.scale_length = 0.01
    body = cube(name="Body")
    (
        body.shape_key_add(),
        body.shape_key_add(name="Smile").data[0].co.zero(),
        modify(body, "SUBSURF", levels=1),
    )
    cylinder(100, 100)
    api.place_shield(api.Source(body, aim="X"), look=api.Look(colour=(1, 0, 0)))
    api.export(tmp_path / f"clip.{suffix}", frame_end=2)
    objects = imported(tmp_path / f"clip.{suffix}")
    close(where(node("Shield Body")), (1, 0, 0))
    assert (
        len(objects["Body"].data.polygons) >= 24
        and "Smile" in objects["Body"].data.shape_keys.key_blocks
    )
    assert node("Shield Body").parent == objects["Body"]
    pixels = np.reshape(bpy.data.images[0].pixels[:], (-1, 4))
    close(pixels[:, :3], (1, 0, 0), 0.01)
    assert pixels[:, 3].min() < 0.2 and len(np.unique(pixels[:, 3])) > 20


def test_strength_visibility_flares_and_stopped_shots_become_plain_motion(tmp_path):
    pointer(rotation_euler=AIM_X)
    weak, hidden = place(size=1), place(size=1, aim="X")
    shot((1, 0, 0), 4, (-1, 0, 0))
    find([weak], response="STOP")
    (
        go_to(5),
        api.key_strength(weak, frames=2),
        animate(hidden, "hide_viewport", {1: True, 6: False}),
    )
    go_to(1)
    names = [obj.name for obj in (weak, hidden)]
    assert (
        "the ripples on"
        in api.export(tmp_path / "clip.glb", frame_start=1, frame_end=9, from_zero=False).warnings[
            0
        ]
    )
    objects = imported(tmp_path / "clip.glb")
    sizes = [np.linalg.norm(track(node(name), [2, 8])[:, :3, 0], axis=1) for name in names]
    close(sizes, [(1, 1e-4), (1e-4, 1)], 1e-5)
    close(track(objects["Shot"], [3, 9])[:, 0, 3], [2, 1], 1e-3)
    close([go_to(time) or axis(node("Impact Shot")) for time in (2, 3.5, 4, 5)], (1, 0, 0), 1e-3)


def test_all_actions_leave_the_scene_as_it_was_and_a_bake_knows_its_action(tmp_path):
    rig = load_asset("Fox")
    (shield,) = api.add_shields(rig, bones=["b_Head_05"], volume="SPHERE").results
    api.bake(shield)
    before, playing = fingerprint(), rig.animation_data.action
    api.export(tmp_path / "clip.glb", clips="ALL")
    assert (
        fingerprint() == before
        and rig.animation_data.action == playing
        and not is_stale(read_recipe(shield))
    )
    spans = spans_of(tmp_path / "clip.glb")
    assert len(spans) == 3 and {start for start, _ in spans.values()} == {0}
    play(rig, next(bpy.data.actions[name] for name in spans if name != playing.name))
    assert is_stale(read_recipe(shield))
    with refused("no action of this character named"):
        api.export(tmp_path / "clip.glb", clips=["Fly"])


def test_a_failure_names_its_cause_and_leaves_the_earlier_file(tmp_path, monkeypatch):
    guard()
    path = tmp_path / "clip.glb"
    path.write_text("earlier")

    def full_disk(draft, *_):
        draft.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setitem(write_clips.__globals__, "add_clips", full_disk)
    with refused("No space left on device"):
        api.export(path, bpy.context.object, frame_end=2)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]
