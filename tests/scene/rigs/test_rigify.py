"""A control stands for the deforming limb that it drives."""

import itertools

import bpy
import numpy as np
import pytest
from mathutils import Quaternion
from oracles import close
from rigs import head, rigify, shift
from scenes import cube, cylinder, modify, where
from shield_cast import api
from shield_cast.scene.rigs.skeleton import Skeleton


def assert_on_the_line(shield, start, through):
    way, reach = through - start, where(shield) - through
    close(reach / np.linalg.norm(reach), way / np.linalg.norm(way), 2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("forward", [0.0, 1.0], ids=["IK", "FK"])
def test_a_hand_control_aims_from_the_elbow_through_the_wrist(forward):
    rig = rigify("human")
    rig.pose.bones["upper_arm_parent.L"]["IK_FK"] = forward
    rig.update_tag()
    shift(rig, "hand_ik.L", (-0.3, -0.3, 0.2))
    shift(rig, "forearm_tweak.L.001", (0, 0, 0.05))
    rig.pose.bones["forearm_fk.L"].rotation_quaternion = Quaternion((1, 0, 0), 1)
    cylinder(2, 8)
    for control, aim, live in itertools.product(
        ["hand_ik.L", "hand_fk.L", "hand_tweak.L", "DEF-hand.L"], ["AUTO", "LIMB"], [False, True]
    ):
        (shield,) = api.place_shield(api.Source(rig, control, aim), live=live).results
        assert_on_the_line(shield, head(rig, "DEF-forearm.L"), head(rig, "DEF-hand.L"))


@pytest.mark.slow
@pytest.mark.parametrize("forward", [0.0, 1.0], ids=["IK", "FK"])
def test_a_paw_control_aims_down_its_leg(forward):
    rig = rigify("wolf")
    rig.pose.bones["front_thigh_parent.L"]["IK_FK"] = forward
    rig.update_tag()
    shift(rig, "front_foot_ik.L", (0, -0.2, 0.2))
    cylinder(3, 8)
    (shield,) = api.place_shield(api.Source(rig, "front_foot_ik.L"), live=True).results
    assert_on_the_line(shield, head(rig, "DEF-front_foot.L"), head(rig, "DEF-front_toe.L"))


@pytest.mark.parametrize(
    ("kind", "limbs"), [("human", ["hand_ik", "foot_ik"]), ("wolf", ["front_foot_ik", "foot_ik"])]
)
def test_a_volume_goes_with_the_body_not_with_the_root(kind, limbs):
    rig = rigify(kind)
    api.add_cylinder(rig), api.add_sphere(rig)
    api.add_shields(rig, bones=[f"{limbs[0]}.L"], volume="SPHERE")
    followers = [obj for obj in bpy.data.objects if "shield_cast" in obj]
    before = np.array([where(obj) for obj in followers])
    for control in ["torso", *(f"{limb}.{side}" for limb in limbs for side in "LR")]:
        shift(rig, control, (0, -2, 0))
    close([where(obj) for obj in followers], before + np.array([0, -2, 0]), 2e-3)


def test_the_hands_and_the_limb_of_a_control():
    rig = rigify("human")
    assert [source.bone for source, _ in api.add_shields(rig).rays] == ["DEF-hand.L", "DEF-hand.R"]
    limb = Skeleton(rig).find_limb("hand_ik.L")
    assert {"DEF-upper_arm.L", "DEF-f_index.03.L", "ORG-hand.L"} <= limb
    assert not limb & {"DEF-spine.003", "DEF-hand.R"}


def test_a_control_skips_the_skin_of_its_limb():
    rig = rigify("human")
    glove = cube(location=head(rig, "DEF-hand.L"), scale=[0.1] * 3)
    glove.vertex_groups.new(name="DEF-hand.L").add(range(8), 1, "REPLACE")
    modify(glove, "ARMATURE", object=rig)
    room = cube(scale=[5] * 3)
    for skip, struck in ((False, glove), (True, room)):
        placed = api.place_on_meshes(api.Source(rig, "hand_ik.L"), backfaces=True, skip_limb=skip)
        close(np.abs(where(placed.results[0]) - where(struck)).max(), struck.scale.x, 1e-3)
