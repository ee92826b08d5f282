"""Export for Engine, checked by importing the file again."""

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from oracles import close, rays_at
from scenes import HANDS, fingerprint, go_to, guard, load_asset, made_by, ops, pose, refused, track
from shield_cast import api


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
    ops.export(filepath=path, frame_start=1, frame_end=24)
    assert fingerprint() == before

    bpy.ops.wm.read_homefile(use_empty=True)
    if suffix == "fbx":
        bpy.ops.import_scene.fbx(filepath=path, anim_offset=0)
    else:
        bpy.ops.import_scene.gltf(filepath=path)
    assert not [obj for obj in bpy.data.objects if "Cylinder" in obj.name or "Pin" in obj.name]
    close(hand_path(hand, frames), expected_hand, 1e-3)
    for result, matrices in expected.items():
        found = track(bpy.data.objects[result], frames)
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
