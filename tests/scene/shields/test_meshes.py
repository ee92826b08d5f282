"""Raycast places results on meshes: which faces count, and what a miss does."""

import math

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from oracles import brute_force, close
from scenes import (
    DOWN,
    HANDS,
    axis,
    change,
    cube,
    cylinder,
    guard,
    link,
    load_asset,
    made_by,
    mesh,
    ops,
    plane,
    pose,
    primitive,
    refused,
    select,
    where,
)
from shield_cast import api
from shield_cast.scene.rigs.skeleton import Skeleton


def add_source_above(**settings):
    return link("Above", **{"location": (0, 0, 9), "rotation_euler": (math.pi, 0, 0)} | settings)


def test_targets():
    low, high, top = (plane(location=(0, 0, z)) for z in (1, 2, 3))
    source = add_source_above()
    collection = bpy.data.collections.new("Set")
    collection.objects.link(high)

    def height(**arguments):
        (result,) = made_by(ops.raycast, offset=0.01, **arguments)
        return where(result)[2] - 0.01

    select(source, low)
    close([height(), height(), height(targets="VISIBLE"), height(collection="Set")], [1, 1, 3, 2])
    select(source, top, low)
    close([height(targets="SELECTED"), height(targets="SELECTED")], 3)
    assert bpy.context.active_object == low


def test_with_only_the_target_selected_the_cursor_casts():
    cube()
    bpy.context.scene.cursor.location = (0.2, 5, 0.3)
    (marker,) = made_by(ops.raycast, aim="NEG_Y", spawn="EMPTY")
    close([*where(marker), *axis(marker), *axis(marker, 1)], [0.2, 1, 0.3, 0, 1, 0, 0, 0, 1])


def test_a_miss_spawns_nothing_and_says_so():
    box = cube()
    source = add_source_above(location=(5, 0, 9))
    outcome = api.place_on_meshes(api.Source(source), objects=[box])
    assert not outcome.results and '1 ray missed the targets, from "Above"' in outcome.warnings[0]
    assert len(bpy.data.objects) == 2 and not bpy.data.collections and not bpy.data.materials


def test_an_object_does_not_hit_itself():
    plane(5)
    box = cube(location=(0, 0, 4))
    (result,) = made_by(
        ops.raycast, source=box.name, aim="NEG_Z", targets="VISIBLE", backfaces=True
    )
    close(where(result), 0)


def test_a_fan_pointing_down_spreads_out():
    floor = plane(9)
    rays = api.fan([api.Source(origin=(0, 0, 2), direction=DOWN)], 3, math.pi / 2)
    results = api.place_on_meshes(rays, objects=[floor]).results
    close(sorted(where(result)[0] for result in results), [-2, 0, 2])


def test_radial_aims_out_of_the_nearest_cylinder():
    source = link("Inside", location=(0, 0.5, 0))
    room = cube(scale=(3, 3, 3))
    with refused("needs a cylinder"):
        ops.raycast(source=source.name, aim="RADIAL")
    cylinder()
    (result,) = made_by(ops.raycast, source=source.name, aim="RADIAL", backfaces=True)
    close(where(result), (0, 3, 0))
    assert room == bpy.context.active_object


@pytest.mark.parametrize("name", ["guard", *HANDS])
def test_a_bone_skips_its_own_limb(name):
    rig = guard() if name == "guard" else pose(load_asset(name), HANDS[name])
    head = rig.matrix_world @ rig.pose.bones[HANDS.get(name, "hand.L")].head
    skin = world_triangles()
    size = np.ptp(skin.reshape(-1, 3), axis=0).max()
    room = primitive("ico_sphere", location=head, radius=3 * size)
    everything = {"targets": "VISIBLE", "backfaces": True, "source": rig.name}
    pose(rig, HANDS.get(name, "hand.L"))
    (on_own_limb,) = made_by(ops.raycast, skip_limb=False, **everything)
    (beyond,) = made_by(ops.raycast, **everything)
    direction = where(on_own_limb) - head
    close(
        np.linalg.norm(direction),
        brute_force(skin, [np.array(head)], [direction], True)[0][0],
        1e-4 * size,
    )
    wall = brute_force(world_triangles([room]), [np.array(head)], [direction], True)[0][0]
    close(math.dist(where(beyond), head), wall, 1e-3 * size)


@pytest.mark.parametrize(
    ("name", "hips", "shoulder", "chest"),
    [
        ("CesiumMan", "Skeleton_torso_joint_1", "Skeleton_arm_joint_L__4_", "torso_joint_3"),
        ("Fox", "b_Hip_01", "b_LeftUpperArm_09", "b_Spine02_03"),
        ("RobotExpressive", "Body", "Shoulder.L", "Torso"),
    ],
)
def test_hips_and_limbs_of_public_rigs(name, hips, shoulder, chest):
    rig = load_asset(name)
    limb = Skeleton(rig).find_limb(HANDS[name])
    assert Skeleton(rig).find_hips() == hips and shoulder in limb and chest not in limb


def test_a_bone_still_hits_the_rest_of_its_body():
    rig = guard()
    rig.data.pose_position = "REST"
    (result,) = made_by(ops.raycast, aim="NEG_Y")
    assert 0.1 < where(result)[0] < 0.17


def test_update_after_the_surface_moves_or_is_missed():
    floor = plane()
    source = add_source_above()
    select(source, floor)
    (result,) = made_by(ops.raycast)
    change(floor, location=(0, 0, 2))
    ops.update()
    close(where(result), (0, 0, 2))
    change(source, location=(7, 0, 9))
    assert "missed" in api.update([result]).warnings[0]
    close(where(result), (0, 0, 2))


def test_targets_with_nothing_to_hit_are_refused():
    select(add_source_above(), mesh([], []))
    with refused("no faces"):
        ops.raycast()
    with refused("No collection"):
        ops.raycast(targets="COLLECTION")
