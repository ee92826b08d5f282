"""Export for Engine, checked by importing the file again."""

import json
import os
import re
from pathlib import Path

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from flying import find, shot
from oracles import close, rays_at
from rigs import head, play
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
    link,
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
from shield_cast.scene.common.lookup import get_frame_rate
from shield_cast.scene.common.visibility import gather_barriers
from shield_cast.scene.export.write import write_clips
from shield_cast.scene.shields.bake import is_bake_stale
from shield_cast.scene.shields.settings import read_settings


def track_hand(hand, frames):
    """Return where the head of this bone is on each frame, in world space."""
    rig = next(obj for obj in bpy.context.scene.objects if obj.pose)
    locations = []
    for frame in frames:
        go_to(frame)
        locations.append((rig.matrix_world @ rig.pose.bones[hand].head)[:])
    return locations


def import_file(path):
    """Import an export into an empty file, and return its objects."""
    bpy.ops.wm.read_homefile(use_empty=True)
    if path.suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path), anim_offset=0)
    else:
        bpy.ops.import_scene.gltf(filepath=str(path))
    return bpy.data.objects


def read_clip_times(path):
    """Return the first and the last second of each clip in a .glb file, by name."""
    content = path.read_bytes()
    json_length = int.from_bytes(content[12:16], "little")
    document = json.loads(content[20 : 20 + json_length])
    times = {}
    for clip in document["animations"]:
        accessor = document["accessors"][clip["samplers"][0]["input"]]
        times[clip["name"]] = (accessor["min"][0], accessor["max"][0])
    return times


def read_hits(folder):
    """Return the first clip of the data that was written beside an export named "clip"."""
    (path,) = folder.glob("clip.*.hits.json")
    return json.loads(path.read_text())["clips"][0]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["glb", "fbx"])
@pytest.mark.parametrize("name", ["guard", *HANDS])
def test_round_trip(name, suffix, tmp_path):
    hand = HANDS.get(name, "hand.L")
    if name == "guard":
        guard()
    else:
        pose(load_asset(name), hand)
    (live,) = made_by(ops.place_shield, live=True)
    (baked,) = made_by(ops.place_shield, aim="X")
    ops.bake(frame_start=1, frame_end=24)
    (_, origin), (_, direction) = rays_at(world_triangles(), 2)
    ray = api.Source(origin=tuple(origin), direction=tuple(direction))
    (pinned,) = api.place_on_meshes(ray, pin=True, backfaces=True).results
    frames = range(1, 25)
    expected = {obj.name: track(obj, frames) for obj in (live, baked, pinned)}
    expected_hand = track_hand(hand, frames)
    before = fingerprint()

    path = tmp_path / f"clip.{suffix}"
    ops.export(filepath=str(path), frame_start=1, frame_end=24, from_zero=False)
    assert fingerprint() == before

    import_file(path)
    assert not [obj for obj in bpy.data.objects if "Cylinder" in obj.name or "Pin" in obj.name]
    close(track_hand(hand, frames), expected_hand, 1e-3)
    for result, matrices in expected.items():
        actual = track(node(result), frames)
        close(actual[..., 3], matrices[..., 3], 1e-3)
        close(actual, matrices, 1e-3 * max(np.abs(matrices[0, :3, :3]).max(), 1))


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


@pytest.mark.parametrize(("fps", "base", "seconds"), [(60, 2, 2), (30, 1.001, 2.002)])
def test_the_clip_lasts_as_long_as_it_plays_and_can_start_at_zero(fps, base, seconds, tmp_path):
    api.add_shields(guard())
    change(bpy.context.scene.render, fps=fps, fps_base=base)
    late = {"frame_start": 1001, "frame_end": 1061}
    api.export(tmp_path / "clip.glb", from_zero=False, **late)
    close(read_clip_times(tmp_path / "clip.glb")["Scene"][0], 1001 * base / fps, 1e-5)
    assert not api.export(tmp_path / "clip.glb", **late).warnings
    close(read_clip_times(tmp_path / "clip.glb")["Scene"], (0, seconds), 1e-5)


@pytest.mark.parametrize("suffix", ["glb", "gltf", "fbx"])
def test_units_shape_keys_under_subdivision_and_the_look(suffix, tmp_path):
    bpy.context.scene.unit_settings.scale_length = 0.01
    body = cube(name="Body")
    body.shape_key_add()
    body.shape_key_add(name="Smile").data[0].co.zero()
    modify(body, "SUBSURF", levels=1)
    cylinder(100, 100)
    api.place_shield(api.Source(body, aim="X"), look=api.Look(colour=(1, 0, 0)))
    api.export(tmp_path / f"clip.{suffix}", frame_end=2)
    objects = import_file(tmp_path / f"clip.{suffix}")
    close(where(node("Shield Body")), (1, 0, 0))
    assert len(objects["Body"].data.polygons) >= 24
    assert "Smile" in objects["Body"].data.shape_keys.key_blocks
    assert node("Shield Body").parent == objects["Body"]
    pixels = np.reshape(bpy.data.images[0].pixels[:], (-1, 4))
    close(pixels[:, :3], (1, 0, 0), 0.01)
    assert pixels[:, 3].min() < 0.2 and len(np.unique(pixels[:, 3])) > 20


def test_strength_visibility_flares_and_stopped_shots_become_plain_motion(tmp_path):
    pointer(rotation_euler=AIM_X)
    weak, hidden = place(size=1), place(size=1, aim="X")
    shot((1, 0, 0), 4, (-1, 0, 0))
    find([weak], response="STOP")
    go_to(5)
    api.key_strength(weak, frames=2)
    animate(hidden, "hide_render", {1: True, 6: False})
    go_to(1)
    names = [obj.name for obj in (weak, hidden)]
    api.export(tmp_path / "clip.glb", frame_start=1, frame_end=9, from_zero=False)
    objects = import_file(tmp_path / "clip.glb")
    sizes = [np.linalg.norm(track(node(name), [2, 8])[:, :3, 0], axis=1) for name in names]
    close(sizes, [(1, 1e-4), (1e-4, 1)], 1e-5)
    close(track(objects["Shot"], [3, 9])[:, 0, 3], [2, 1], 1e-3)
    for time in (2, 3.5, 4, 5):
        go_to(time)
        close(axis(node("Impact Shot")), (1, 0, 0), 1e-3)


def test_all_actions_leave_the_scene_as_it_was_and_a_bake_knows_its_action(tmp_path):
    rig = load_asset("Fox")
    (shield,) = api.add_shields(rig, bones=["b_Head_05"], volume="SPHERE").results
    api.bake(shield)
    before = fingerprint()
    playing = rig.animation_data.action
    api.export(tmp_path / "clip.glb", clips="ALL")
    assert fingerprint() == before
    assert rig.animation_data.action == playing
    assert not is_bake_stale(read_settings(shield))
    spans = read_clip_times(tmp_path / "clip.glb")
    assert len(spans) == 3 and {start for start, _ in spans.values()} == {0}
    play(rig, next(bpy.data.actions[name] for name in spans if name != playing.name))
    assert is_bake_stale(read_settings(shield))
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


@pytest.mark.parametrize("blocked", ["clip.gltf", "clip.gltf.hits.json"])
def test_a_file_that_cannot_be_replaced_leaves_all_the_earlier_ones(blocked, tmp_path):
    api.add_shields(guard())
    (tmp_path / "clip.bin").write_text("earlier")
    (tmp_path / blocked).mkdir()
    with refused("Cannot write"):
        api.export(tmp_path / "clip.gltf", frame_end=2)
    assert [file.read_text() for file in tmp_path.rglob("*") if file.is_file()] == ["earlier"]


def test_no_file_comes_from_a_folder_that_is_its_owners_alone(tmp_path, monkeypatch):
    """On Windows, Python gives a folder of mode 0o700 an ACL, which its files take with them."""
    modes = []
    make_folder = os.mkdir

    def watched(path, mode=0o777):
        if tmp_path in Path(path).parents:
            modes.append(mode)
        make_folder(path, mode)

    api.add_shields(guard())
    monkeypatch.setattr(os, "mkdir", watched)
    api.export(tmp_path / "clip.gltf", frame_end=2)
    assert set(modes) == {0o777}


def test_two_exports_in_one_folder_keep_their_own_pictures(tmp_path):
    api.add_shields(guard())
    colours = {"hero": (0, 1, 0), "ёж 100%": (1, 0, 0)}
    for name, colour in colours.items():
        for shield in gather_barriers():
            shield.color = (*colour, 1)
        api.export(tmp_path / f"{name}.gltf", frame_end=2)
    materials = set()
    for name, colour in colours.items():
        import_file(tmp_path / f"{name}.gltf")
        (picture,) = bpy.data.images
        close(picture.pixels[:3], colour, 0.01)
        materials.add(node("Shield hand.L").active_material.name)
    assert len(materials) == 2


@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_under_time_stretching_the_clip_lasts_as_long_as_it_plays(suffix, tmp_path):
    mover = animate(cube(name="Mover"), "location", {1: (0, 0, 0), 60: (1, 0, 0)})
    change(bpy.context.scene.render, fps=60, frame_map_old=100, frame_map_new=200)
    api.export(tmp_path / f"clip.{suffix}", mover, from_zero=True)
    close(read_hits(tmp_path)["times"][-1], 59 * 2 / 60, 1e-5)
    action = import_file(tmp_path / f"clip.{suffix}")["Mover"].animation_data.action
    close(action.frame_range[1] / get_frame_rate(), 59 * 2 / 60, 1e-3)


@pytest.mark.parametrize("skinned", [False, True])
@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_each_shield_has_a_name_of_its_own_that_the_importer_keeps(suffix, skinned, tmp_path):
    rig = guard()
    names = [
        "Щ" * 31,
        "x" * 50 + "a",
        "x" * 50 + "b",
        "hand.L",
        "A mixamorig:Left",
        "A_mixamorig.Left",
    ]
    shields = []
    for index, name in enumerate(names):
        look = api.Look(offset=index / 9)
        (shield,) = api.place_shield(api.Source(rig, "hand.L"), look=look).results
        shields.append(change(shield, name=name))
    link("A_mixamorig_Left")
    locations = sorted(where(shield).tolist() for shield in shields)
    before = fingerprint()
    api.export(tmp_path / f"clip.{suffix}", frame_end=2, from_zero=False, skinned=skinned)
    assert fingerprint() == before
    objects = import_file(tmp_path / f"clip.{suffix}")
    nodes = [shield["node"] for shield in read_hits(tmp_path)["shields"]]
    assert len(set(nodes)) == len(names)
    assert all(re.fullmatch(r"\w+", name) for name in nodes)
    go_to(1)
    actual = [head(objects["Guard"], name) if skinned else where(objects[name]) for name in nodes]
    close(sorted(np.array(actual).tolist()), locations, 1e-3)


@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_a_hull_that_fits_every_frame_has_the_shape_of_each(suffix, tmp_path):
    (hull,) = api.add_force_field(guard(), deform=True).results
    name = hull.name
    played = {}
    for frame in (18, 21, 25):
        go_to(frame)
        played[frame] = world_triangles([hull])
    api.export(tmp_path / f"clip.{suffix}", frame_start=18, frame_end=25, from_zero=False)
    import_file(tmp_path / f"clip.{suffix}")
    assert np.abs(played[18] - played[25]).max() > 0.05
    for frame, triangles in played.items():
        go_to(frame)
        close(world_triangles([node(name)]).mean(axis=1), triangles.mean(axis=1), 1e-4)


@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_cameras_and_lights_go_along_and_point_the_same_way(suffix, tmp_path):
    rig = guard()
    things = [link("Camera", bpy.data.cameras.new("Camera"))]
    things += [link(kind, bpy.data.lights.new(kind, kind)) for kind in ("SUN", "SPOT", "AREA")]
    for thing in things:
        animate(change(thing, parent=rig), "rotation_euler", {1: (1, 0, 0), 5: (1, 0.5, 2)})
    played = {thing.name: (thing.type, track(thing, [1, 3, 5])) for thing in things}
    api.export(tmp_path / f"clip.{suffix}", things, frame_end=5, from_zero=False)
    objects = import_file(tmp_path / f"clip.{suffix}")
    for name, (kind, matrices) in played.items():
        assert objects[name].type == kind
        close(track(objects[name], [1, 3, 5]), matrices, 1e-3)


def test_an_fbx_take_has_the_name_that_the_data_gives(tmp_path):
    api.export(tmp_path / "clip.fbx", guard(), frame_start=3, frame_end=5, from_zero=False)
    assert read_hits(tmp_path)["name"] == bpy.context.scene.name == "Scene"
    assert b"Scene\0\1AnimStack" in (tmp_path / "clip.fbx").read_bytes()


def test_preserve_volume_is_named_as_lost(tmp_path):
    rig = guard()
    bpy.data.objects["Guard Body"].modifiers[0].use_deform_preserve_volume = True
    (warning,) = api.export(tmp_path / "clip.glb", rig, frame_end=2).warnings
    assert 'Preserve Volume on "Guard Body"' in warning


def test_a_field_that_waits_until_struck_is_not_seen(tmp_path):
    (field,) = api.add_force_field(guard()).results
    field["until_struck"] = True
    api.export(tmp_path / "clip.glb", frame_end=2)
    import_file(tmp_path / "clip.glb")
    assert max(bpy.data.images[0].pixels[:][3::4]) == 0


def test_a_curved_shield_that_was_scaled_keeps_its_curve(tmp_path):
    (shield, _) = api.add_shields(guard(), look=api.Look(curved=True)).results
    shield.scale *= 2
    go_to(1)
    name = shield.name
    played = world_triangles([shield]).reshape(-1, 3)
    api.export(tmp_path / "clip.glb", frame_end=2)
    import_file(tmp_path / "clip.glb")
    go_to(0)
    points = world_triangles([node(name)]).reshape(-1, 3)
    close([points.min(axis=0), points.max(axis=0)], [played.min(axis=0), played.max(axis=0)], 1e-3)
