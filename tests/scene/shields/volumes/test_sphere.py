"""The sphere does all that the cylinder does."""

import itertools
import math

import numpy as np
import pytest
from drawn import world_triangles
from mathutils import Quaternion
from oracles import close
from scenes import (
    AIM_X,
    DOWN,
    animate,
    axis,
    change,
    cube,
    go_to,
    guard,
    link,
    made_by,
    matrix,
    ops,
    place,
    refused,
    select,
    sphere,
    the_cylinder,
    track,
    where,
)
from shield_cast import api
from shield_cast.scene.common.choices import Aim
from shield_cast.scene.shields.place import pick
from shield_cast.scene.shields.volumes.traits import set_clearance, set_floor


def assert_agree(live, still):
    api.update([still])
    close(where(live), where(still), 1.5e-4)
    close(matrix(live)[:3, :3] / live.scale.x, matrix(still)[:3, :3] / still.scale.x, 5e-3)
    assert all(
        c.driver.is_valid and c.driver.is_simple_expression for c in live.animation_data.drivers
    )


@pytest.mark.parametrize(
    ("aim", "location"),
    [("AUTO", (0.6, 0, 0.8)), ("NEG_X", (-1, 0, 0)), ("Y", (0.6, 0.8, 0)), ("RADIAL", (1, 0, 0))],
)
def test_aims(aim, location):
    sphere(), select(link("Pointer", location=(0.6, 0, 0)))
    shield = place(aim=aim)
    close([where(shield), axis(shield)], location)


@pytest.mark.slow
@pytest.mark.parametrize("floor", [None, 0.7])
@pytest.mark.parametrize("aim", Aim)
def test_live_agrees_with_bisection_over_seeded_poses(aim, floor):
    rig = guard()
    rig.animation_data_clear()
    around = api.add_sphere(rig)
    if floor:
        set_floor(around, floor, None), set_clearance(around, 0.3)
    options = {
        "aim": aim,
        "offset": 0.03,
        "roll": 0.4,
        "count": 3,
        "spread": 1,
        "curved": True,
        "tolerance": 1e-6,
    }
    live, still = (made_by(ops.place_shield, live=on, **options)[-1] for on in (True, False))
    random = np.random.default_rng(aim.number)
    for _ in range(20):
        for bone in rig.pose.bones:
            bone.rotation_quaternion = Quaternion(random.normal(size=3))
        change(around, rotation_euler=random.normal(size=3), scale=[random.uniform(0.4, 2)] * 3)
        assert_agree(live, still)


@pytest.mark.parametrize("aim", ["NEG_Y", "LIMB", "RADIAL"])
def test_a_live_shield_is_right_at_once_on_a_sphere_made_uneven(aim):
    rig = guard()
    around = api.add_sphere(rig)
    set_floor(around, 0.7, None), set_clearance(around, 0.3)
    options = {"aim": aim, "offset": 0.03, "count": 3, "spread": 1, "tolerance": 1e-6}
    live, still = (made_by(ops.place_shield, live=on, **options)[-1] for on in (True, False))
    random = np.random.default_rng(0)
    for frame in range(1, 60, 6):
        go_to(frame)
        change(around, rotation_euler=random.normal(size=3), scale=random.uniform(0.4, 2, 3))
        assert_agree(live, still)


def test_no_pose_kills_it():
    around, source = sphere(), link("Source")
    live, still = (place(source="Source", live=on) for on in (True, False))
    for location, rotation in itertools.product(
        [(0, 0, 0), (0, 0, 7), (3, 1, 0)], [(0, 0, 0), (math.pi, 0, 0), AIM_X]
    ):
        change(source, location=location, rotation_euler=rotation)
        assert_agree(live, still)
    for obj in (source, around):
        change(obj, scale=(0, 0, 0))
        assert np.abs(matrix(live)).max() <= 1.001
        change(obj, scale=(1, 1, 1))
        assert_agree(live, still)


@pytest.mark.parametrize("volume", ["CYLINDER", "SPHERE"])
def test_a_bake_matches_the_live_shield_near_the_floor(volume):
    shield, _ = api.add_shields(guard(), volume=volume).results
    the_cylinder()["floor"] = 1.1
    the_cylinder().update_tag()
    live = track(shield, range(1, 74, 6))
    assert live[:, 2, 3].min() > 1.3
    api.bake(shield)
    close(track(shield, range(1, 74, 6)), live, 3e-4)


def test_a_curved_shield_hugs_it():
    sphere(2), select(link("Pointer", rotation_euler=(1, 0, 1)))
    close(np.linalg.norm(world_triangles([place(curved=True, size=1.5)]), axis=-1), 2, 2e-4)


def test_it_is_fitted_on_request_holds_the_body_and_must_stay_round():
    guard()
    place(volume="SPHERE")
    assert api.is_in_sphere(api.sphere_of(the_cylinder()), world_triangles()[:, 0]).all()
    change(the_cylinder(), scale=(1, 1, 2))
    with refused("uneven scale.*X, Y, Z"):
        api.sphere_of(the_cylinder())


def test_it_stops_shots():
    field = animate(sphere(), "location", {1: (0, 0, 0), 21: (2, 0, 0)})
    shot = animate(link("Shot"), "location", {1: (11.8, 0, 0.6), 21: (-8.2, 0, 0.6)})
    (impact,) = api.find_impacts(shot, field).impacts
    assert impact.kind == "SPHERE"
    close([impact.frame, *impact.location, *impact.normal], [11, 1.8, 0, 0.6, 0.8, 0, 0.6])


def test_the_place_tool_picks_it_or_a_mesh_inside():
    around, box = sphere(2), cube(scale=[0.5] * 3)

    def under(x, surface="AUTO"):
        return pick(
            np.array([x, 0, 9]), np.array(DOWN, float), [around, box], surface=surface, smooth=False
        )

    assert (under(0).object, under(0, "CYLINDER").object, under(3)) == (box, around, None)
    close(under(1.2).pose.location, (1.2, 0, 1.6))
