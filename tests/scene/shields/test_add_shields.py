"""Add Shields finds the hands, and fits a volume on which their shields move well."""

import math

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from fights import add_skin
from mathutils import Quaternion
from mathutils.bvhtree import BVHTree
from oracles import close
from rigs import STYLES, head, humanoid, play, rigify
from scenes import (
    change,
    cube,
    go_to,
    guard,
    load_asset,
    made_by,
    matrix,
    ops,
    pose,
    refused,
    reopen,
    select,
    the_cylinder,
    track,
    where,
)
from shield_cast import api
from shield_cast.scene.common.visibility import gather_meshes
from shield_cast.scene.shields.settings import read_settings
from shield_cast.scene.shields.volumes.commands import is_left_behind
from shield_paths import height_of, measure

PUBLIC = {
    "CesiumMan": ["Skeleton_arm_joint_L__2_", "Skeleton_arm_joint_R__3_"],
    "RiggedFigure": ["arm_joint_L_3", "arm_joint_R_3"],
    "RobotExpressive": ["Palm2.L", "Palm2.R"],
}
MAX_DISTANCE = {"CYLINDER": 0.6, "SPHERE": 0.4}


def list_bones(placed):
    return [source.bone for source, _ in placed.rays]


def gather_volumes():
    return [obj for obj in bpy.context.scene.objects if "radius" in obj]


def assert_looks_right(rig, volume, height):
    placed = api.add_shields(rig, volume=volume)
    paths = measure(rig, placed, height)
    assert paths.behind > 0 and paths.above_floor > 0 and paths.distance <= MAX_DISTANCE[volume], (
        paths
    )
    if volume == "SPHERE":
        assert paths.jumps == 0
    elif paths.jumps > 0.02:
        assert "sphere suits" in placed.warnings[-1]
    api.remove([*placed.results, *gather_volumes()])
    return placed, paths


def measure_greatest_lean(rig, hips, neck):
    """Return how far from upright the spine gets over the clip, in degrees."""
    first, last = rig.animation_data.action.frame_range
    leans = []
    for frame in range(math.ceil(first), math.floor(last) + 1):
        go_to(frame)
        x, y, z = np.subtract(head(rig, neck), head(rig, hips))
        leans.append(math.degrees(math.atan2(math.hypot(x, y), z)))
    return max(leans)


@pytest.mark.parametrize("style", STYLES)
def test_hands_are_found_in_every_style(style):
    rig, hands = humanoid(style)
    change(rig, rotation_euler=(0, 0, 2.5))
    assert list_bones(api.add_shields(rig, hands="RIGHT")) == hands[1:]
    assert list_bones(api.add_shields(rig)) == hands


@pytest.mark.slow
@pytest.mark.parametrize("nameless", [False, True])
@pytest.mark.parametrize("name", PUBLIC)
def test_hands_of_public_models_from_any_part_of_them(name, nameless):
    rig = load_asset(name)
    hands = [rig.data.bones[hand] for hand in PUBLIC[name]]
    for number, bone in enumerate(rig.data.bones if nameless else ()):
        bone.name = f"joint{number}"
    part = next(obj for obj in rig.children_recursive if obj.type == "MESH")
    for obj in filter(None, [part, rig.parent]):
        assert list_bones(api.add_shields(obj)) == [hand.name for hand in hands]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cmu_01_01", "cmu_01_03"])
def test_motion_capture(name):
    rig = load_asset(name)
    placed, paths = assert_looks_right(rig, "CYLINDER", height_of(rig))
    assert list_bones(placed) == ["LeftHand", "RightHand"] and paths.jumps < 0.01
    assert paths.distance <= 0.6
    assert_looks_right(rig, "SPHERE", height_of(rig))


@pytest.mark.slow
@pytest.mark.parametrize("volume", MAX_DISTANCE)
def test_every_clip_of_the_robot(volume):
    rig = load_asset("RobotExpressive")
    height = height_of(rig)
    clips = [track.strips[0].action for track in rig.animation_data.nla_tracks]
    assert len(clips) == 14
    lying_clips = []
    for action in clips:
        play(rig, action)
        placed, paths = assert_looks_right(rig, volume, height)
        if measure_greatest_lean(rig, "Hips", "Neck") < 60:
            assert paths.jumps <= 0.02 and not placed.warnings, action.name
        else:
            # An upright cylinder cannot suit a body that lies down, and the artist is told so.
            lying_clips.append(action.name)
            assert volume == "SPHERE" or "sphere suits" in placed.warnings[-1], action.name
    assert len(lying_clips) == 1, lying_clips


def add_tumbling_character():
    """Add a character that rolls along the floor, with hands and head down by turns."""
    rig = guard()
    hips = rig.pose.bones["hips"]
    rig.rotation_mode = "XYZ"
    hips.rotation_mode = "XYZ"
    for frame in range(1, 74):
        hips.rotation_euler = (frame / 9, frame / 14, frame / 23)
        hips.keyframe_insert("rotation_euler", frame=frame)
        go_to(frame)
        rig.location.z -= min(head(rig, bone.name)[2] for bone in rig.pose.bones) - 0.03
        rig.keyframe_insert("location", frame=frame)
    go_to(1)
    return rig


def test_floor_moves_call_for_the_sphere_and_stay_above_the_floor():
    rig = add_tumbling_character()
    first = api.add_shields(rig, volume="CYLINDER")
    assert "sphere suits" in first.warnings[0]
    again = api.add_shields(rig, volume="SPHERE")
    assert again.results == first.results and [v.name for v in gather_volumes()] == ["Sphere Guard"]
    paths = measure(rig, again, 1.8)
    assert paths.jumps == 0 and paths.behind > 0 and paths.distance <= 0.4
    for frame in range(1, 74):
        go_to(frame)
        assert world_triangles(again.results)[..., 2].min() > 0


def test_by_default_a_tumbler_gets_a_sphere_and_a_chosen_volume_stays():
    rig = add_tumbling_character()
    placed = api.add_shields(rig)
    assert not placed.warnings and [v.name for v in gather_volumes()] == ["Sphere Guard"]
    api.edit(placed.results, volume="CYLINDER")
    api.add_shields(rig)
    assert [volume.name for volume in gather_volumes()] == ["Cylinder Guard"]


@pytest.mark.slow
def test_by_default_a_large_waving_hand_stays_behind_its_shield():
    rig = load_asset("RobotExpressive")
    play(rig, next(t.strips[0].action for t in rig.animation_data.nla_tracks if t.name == "Wave"))
    shields = api.add_shields(rig).results
    for frame in range(1, 44, 4):
        go_to(frame)
        points = world_triangles([bpy.data.objects["Hand.R"]]).reshape(-1, 3)
        for shield in shields:
            to_local = np.linalg.inv(matrix(shield))
            x, y, z = (points @ to_local[:3, :3].T + to_local[:3, 3]).T
            assert (z[np.hypot(x, y) < 0.5] < 0).all(), frame


def test_the_fit_is_to_the_hands_not_to_a_kick_or_todays_pose():
    rig = guard()
    api.add_shields(rig)
    radius = the_cylinder()["radius"]
    thigh = rig.pose.bones["thigh.L"]
    thigh.scale = (3, 3, 3)
    thigh.rotation_quaternion = Quaternion((1, 0, 0), 1.5)
    go_to(40)
    api.fit_again(the_cylinder())
    close(the_cylinder()["radius"], radius, 0.01)


@pytest.mark.parametrize("volume", MAX_DISTANCE)
def test_with_no_clip_the_whole_arm_fits(volume):
    rig = guard()
    rig.animation_data_clear()
    api.add_shields(rig, volume=volume)
    assert 0.71 < the_cylinder()["radius"] < 0.95


def test_the_floor_goes_with_a_character_that_is_moved():
    rig = guard()
    shield, _ = api.add_shields(rig).results
    before = where(shield)
    change(rig, location=(1, 2, -30))
    close(where(shield), before + np.array([1, 2, -30]))


@pytest.mark.slow
def test_what_is_unclear_says_what_to_select():
    for make, cause in (
        (lambda: load_asset("Fox"), "four legs.*select the paws"),
        (lambda: rigify("wolf"), "four legs"),
    ):
        select(make())
        with refused(cause):
            ops.add_shields()
    bpy.ops.object.armature_add()
    with refused("Cannot tell.*select them"):
        ops.add_shields()
    cube()
    with refused("not part of one rigged character"):
        ops.add_shields()


def test_pose_mode_uses_the_selected_bones():
    rig = pose(load_asset("Fox"), "b_LeftHand_011", "b_Head_05")
    shields = made_by(ops.add_shields, volume="SPHERE")
    assert sorted(s.name for s in shields) == ["Shield b_Head_05", "Shield b_LeftHand_011"]
    assert bpy.context.mode == "POSE" and bpy.context.object == rig


def test_place_shield_on_a_whole_character_points_to_add_shields():
    rig = guard()
    select(rig, *rig.children)
    with refused("press Add Shields"):
        ops.place_shield()


def test_two_characters_get_a_volume_each():
    first = guard()
    select()
    second = change(guard(), location=(3, 0, 0))
    api.place_shield(api.Source(first, "hand.L"))
    (shield,) = api.place_shield(api.Source(second, "hand.L")).results
    assert len(gather_volumes()) == 2 and where(shield)[0] > 2
    for rig in (first, second):
        close([where(s)[0] for s in api.add_shields(rig).results], rig.location.x, 1)


@pytest.mark.parametrize("overridden", [False, True])
def test_a_linked_character(overridden, tmp_path):
    rig = guard()
    kit = bpy.data.collections.new("Kit")
    expected = track(api.add_shields(rig).results[0], [5, 30])
    for obj in (rig, *rig.children):
        kit.objects.link(obj)
    bpy.data.libraries.write(str(tmp_path / "kit.blend"), {kit})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "kit.blend"), link=True) as (_, wanted):
        wanted.collections = ["Kit"]
    (kit,) = wanted.collections
    bpy.context.collection.children.link(kit)
    if overridden:
        kit = kit.override_hierarchy_create(bpy.context.scene, bpy.context.view_layer)
    go_to(1)
    api.add_shields(next(obj for obj in kit.objects if obj.pose))
    close(track(reopen(tmp_path / "shot.blend")["Shield hand.L"], [5, 30]), expected, 1e-3)


def test_a_duplicate_without_its_volume_is_given_its_own():
    rig = guard()
    shield, other = api.add_shields(rig).results
    expected = track(shield, [5, 30])
    select(rig, *rig.children, shield, other)
    bpy.ops.object.duplicate()
    change(bpy.data.objects["Guard.001"], location=(5, 0, 0))
    copy = bpy.data.objects["Shield hand.L.001"]
    assert is_left_behind(read_settings(copy)) and not is_left_behind(read_settings(shield))
    ops.update()
    close(track(shield, [5, 30]), expected)
    expected[:, 0, 3] += 5
    close(track(copy, [5, 30]), expected)
    assert len(gather_volumes()) == 2 and not is_left_behind(read_settings(copy))


def test_a_volume_that_was_borrowed_on_purpose_is_kept():
    around = api.add_cylinder(guard())
    select()
    second = change(guard(), location=(3, 0, 0))
    api.update(api.place_shield(api.Source(second, "hand.L"), cylinder=around).results)
    assert gather_volumes() == [around]


def test_fit_again_takes_the_whole_clip():
    rig = guard()
    around = api.add_cylinder(rig, margin=0.001)
    before = around["radius"]
    bpy.context.scene.shield_cast.whole_clip = True
    ops.fit_again(margin=0.001)
    assert around["radius"] > before and gather_volumes() == [around]
    for frame in (10, 19, 37, 55):
        go_to(frame)
        assert api.is_in_cylinder(api.cylinder_of(around), world_triangles()[:, 0]).all()


def test_a_miss_in_a_room_blames_the_targets():
    rig = guard()
    cube(scale=(5, 5, 5))
    assert (
        "Only the character itself is a target"
        in api.place_on_meshes(api.Source(rig, "hand.L"), objects=rig).warnings[-1]
    )


def build_bvh(objects):
    corners = world_triangles(objects).reshape(-1, 3)
    assert len(corners)
    return BVHTree.FromPolygons(corners.tolist(), np.arange(len(corners)).reshape(-1, 3).tolist())


def enlarge_hands(rig, length=0.27):
    skin = rig.children[0]
    for name in ("hand.L", "hand.R"):
        wrist = rig.data.bones[name].head_local
        group = skin.vertex_groups[name].index
        hand = [
            vertex
            for vertex in skin.data.vertices
            if any(entry.group == group and entry.weight > 0.5 for entry in vertex.groups)
        ]
        factor = length / max((vertex.co - wrist).length for vertex in hand)
        for vertex in hand:
            vertex.co = wrist + (vertex.co - wrist) * factor


@pytest.mark.slow
@pytest.mark.parametrize("name", ["demo", "big hands", "RobotExpressive", "cmu_01_01"])
def test_fingers_never_poke_through(name):
    rig = guard() if name in {"demo", "big hands"} else load_asset(name)
    if name == "big hands":
        enlarge_hands(rig)
    if name.startswith("cmu"):
        add_skin(rig)
    shields = api.add_shields(rig, look=api.Look(curved=True)).results
    first, last = map(int, rig.animation_data.action.frame_range)
    for frame in range(first, last, (last - first) // 40):
        go_to(frame)
        assert not build_bvh(shields).overlap(build_bvh(gather_meshes([rig]))), frame
