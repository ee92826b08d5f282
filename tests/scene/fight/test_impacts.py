import math

import bpy
import numpy as np
import pytest
from flying import SPEED, find, into_shots, shot, wall
from oracles import close
from scenes import (
    AIM_X,
    animate,
    axis,
    change,
    cube,
    cylinder,
    fingerprint,
    go_to,
    guard,
    link,
    made_by,
    modify,
    ops,
    plane,
    refused,
    select,
    times_visited,
    track,
    where,
)
from shield_cast import api
from shield_cast.demo import render_picture
from shield_cast.scene.common.metadata import Role, find_objects
from shield_cast.scene.fight.commands.searches import find_impacts_job
from shield_cast.scene.fight.impacts.settings import Search


@pytest.mark.slow
def test_fast_shots_at_a_swinging_shield():
    cylinder(0.8)
    arm = animate(link("Arm"), "rotation_euler", {1: AIM_X, 30: (0, math.pi / 2, 5)})
    look = api.Look(size=0.5, shape="RECTANGLE")
    (shield,) = api.place_shield(api.Source(arm), live=True, look=look).results
    random, expected = np.random.default_rng(4), {}
    for number in range(150):
        frame, wide = random.uniform(3, 28), number >= 100
        (pose,) = track(shield, [frame])
        x, y = random.uniform(-0.46, 0.46, 2)
        # The shield is 0.5 m wide, so 0.54 of its width from the middle is 2 cm past its edge.
        point = (pose @ (*((x, 0.54) if wide else (x, y)), 0, 1))[:3]
        projectile = shot(point, frame, -pose[:3, 2] * 2 * SPEED)
        expected[projectile] = None if wide else (frame, point)
    found = find([shield])
    assert {i.projectile for i in found.impacts} == {p for p, hit in expected.items() if hit}
    assert len(found.missed) == 50
    for impact in found.impacts:
        frame, point = expected[impact.projectile]
        assert abs(impact.frame - frame) < 0.02 and math.dist(impact.location, point) < 0.005


def test_both_sides_block_and_the_nearest_target_wins():
    near, far = wall(location=(0.1, 0, 0)), wall()
    shot((0, 0, 0), 10.4, (-SPEED, 0, 0)), shot((0, 0.5, 0), 12, (SPEED, 0, 0))
    first, second = find([far, near]).impacts
    assert (first.target, second.target) == (near, far)
    close([first.frame, second.frame], [10.4 - 0.1 / SPEED, 12])
    close([first.normal, second.normal], [(1, 0, 0), (-1, 0, 0)])


def test_a_shot_is_a_sphere_against_faces_and_edges():
    shot((0, 0, 0), 10, (-0.6, 0.8, 0))
    (impact,) = find([wall()], radius=0.3).impacts
    close([impact.frame, *impact.location], [9.5, 0, -0.4, 0])
    edge = plane(2, rotation_euler=(math.pi / 2, 0, 0))
    ball = animate(link("Ball"), "location", {1: (2.06, -5, 0), 11: (2.06, 5, 0)})
    (graze,) = api.find_impacts(ball, edge, radius=0.1).impacts
    close([graze.frame, *graze.location, *graze.normal], [5.92, 2, 0, 0, 0.6, -0.8, 0])


def test_a_deforming_surface_sweeps_up_a_still_projectile():
    sheet = wall()
    sheet.shape_key_add()
    push = sheet.shape_key_add()
    for point in push.data:
        point.co.z += 40
    for frame, value in ((1, 0), (3, 1)):
        change(push, value=value).keyframe_insert("value", frame=frame)
    into_shots(link("Still", location=(20, 0.3, 0.2)))
    (impact,) = find([sheet], frame_start=1, frame_end=3, substeps=1).impacts
    close([impact.frame, *impact.location], [2, 20, 0.3, 0.2])


def test_a_moving_cylinder_is_a_force_field():
    field = animate(cylinder(), "location", {1: (0, 0, 0), 21: (2, 0, 0)})
    shot((2, 0, 0.3), 11, (-SPEED, 0, 0)), shot((1.5, 0.2, 1), 16, (0, 0, -SPEED))
    select(field)
    side, top = made_by(ops.find_impacts, projectiles="Shots", curved=True)
    close([side["impact_frame"], top["impact_frame"]], [11, 16])
    assert (side["impact_kind"], side["impact_target"]) == ("CYLINDER", field.name)
    go_to(16)
    close([*where(side), *axis(side), *axis(top)], [2.5, 0, 0.3, 1, 0, 0, 0, 0, 1])


def test_rigid_bodies_and_constraints():
    floor, ball = plane(5), into_shots(cube(location=(0, 0, 5)))
    bpy.ops.rigidbody.object_add()
    leader = animate(link("Leader"), "location", {1: (2, 0, 9), 11: (2, 0, -1)})
    into_shots(link("Follower")).constraints.new("COPY_LOCATION").target = leader
    follower, fallen = find([floor], frame_start=5, frame_end=40).impacts
    close(follower.frame, 10)
    assert fallen.projectile == ball and fallen.frame % 1
    close(track(ball, [fallen.frame])[0, 2, 3], 0, 2e-3)


@pytest.mark.parametrize("spawn", ["SHIELD", "EMPTY"])
def test_a_flare_pops_in_ages_and_fades(spawn):
    shot((0, 0, 0), 10.5, (-SPEED, 0, 0), "Arrow")
    select(wall())
    (flare,) = made_by(ops.find_impacts, projectiles="Shots", duration=8, size=2, spawn=spawn)
    sizes = np.linalg.norm(track(flare, [1, 10.4, 10.6, 14, 16.5, 18.5, 30])[:, :3, 0], axis=1)
    close(sizes, [0, 0, 2, 2, 1, 0, 0])
    close([go_to(frame) or flare["impact_age"] for frame in (9, 12, 30)], [-1.5, 1.5, 19.5])
    assert flare["impact_projectile"] == "Arrow"


def test_flares_on_several_targets_all_age():
    shot((0, 0, 0), 5, (-SPEED, 0, 0)), shot((0, 5, 0), 7, (-SPEED, 0, 0))
    rising = [animate(wall(), "location", {1: (0, y, 0), 30: (0, y, 1)}) for y in (0, 5)]
    flares = find(rising).results
    go_to(10)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    close([flare.evaluated_get(depsgraph)["impact_age"] for flare in flares], [5, 3])


def test_the_material_flashes_while_an_impact_is_young(tmp_path):
    shot((0, 0, 0), 5, (0, 0, -1))
    target = plane(hide_render=True)
    find([target], look=api.Look(size=9))
    scene = bpy.context.scene
    scene.camera = link("Camera", bpy.data.cameras.new("Camera"), location=(0, 0, 1))
    change(scene.render, resolution_x=4, resolution_y=4)
    brightness = []
    for frame in (5.5, 15):
        go_to(frame)
        render_picture(scene, str(tmp_path / f"{frame}.png"), samples=16)
        image = bpy.data.images.load(str(tmp_path / f"{frame}.png"))
        brightness.append(np.mean(image.pixels[:][::4]))
    assert brightness[0] > 2 * brightness[1] > 0


@pytest.mark.parametrize("ride", [False, True])
def test_riding_on_subdivided_skin(ride):
    rig = animate(guard(), "location", {1: (0, 0, 0), 30: (0, 0, 0.29)})
    modify(rig.children[0], "SUBSURF", levels=1)
    shot((0, 0, 1.3), 10, (0, SPEED, 0))
    found = find([rig], ride=ride)
    go_to(18)
    flare = found.results[0]
    gap = api.raycast(where(flare) + axis(flare), -axis(flare), objects=[rig]).distance[0] - 1
    assert (abs(gap) < 1e-4) == ride and found.reached_body


def test_shields_block_the_body_and_running_again_replaces():
    api.add_cylinder(guard(), whole_clip=True)
    (shield,) = made_by(ops.place_shield, live=True)
    go_to(10)
    shot(where(shield), 10, (np.array([0, 0, 1.2]) - where(shield)), "Blocked")
    shot((0, 0, 1.2), 20, (0, -SPEED, 0), "Sneaky")
    own_marker = bpy.context.scene.timeline_markers.new("Mine", frame=10)
    counts = []
    for _ in range(2):
        ops.find_impacts(projectiles="Shots", markers=True)
        flares = sorted(find_objects(Role.FLARE), key=lambda flare: flare["impact_frame"])
        counts.append([len(group) for group in fingerprint()["blocks"]])
    kinds = {flare["impact_projectile"]: flare["impact_kind"] for flare in flares}
    assert kinds == {"Blocked": "SHIELD", "Sneaky": "BODY"} and counts[0] == counts[1]
    assert len(bpy.context.scene.timeline_markers) == 3 and own_marker.name == "Mine"
    bpy.context.scene.shield_cast.impacts.shown = 1
    assert bpy.context.scene.frame_current == math.ceil(flares[1]["impact_frame"])


def test_one_pass_and_cancelling_keeps_the_earlier_results():
    target = wall()
    for frame in (5, 9, 14):
        shot((0, 0, 0), frame, (-SPEED, 0, 0))
    find([target])
    shots = bpy.data.collections["Shots"]
    before, job = fingerprint(), find_impacts_job(Search(shots, [target]))
    next(job), next(job), job.close()
    assert fingerprint() == before
    _, visited = times_visited(lambda: list(find_impacts_job(Search(shots, [target], substeps=5))))
    between_frames = [time for time in visited if time % 1]
    assert len(between_frames) == len(set(between_frames)) >= 29 * 4


def test_is_blocked():
    cylinder()
    api.place_shield(api.Source(direction=(1, 0, 0)))
    starts = [(0, 0, 0), (2, 0, 0), (0, 0, 0), (0, 0, 0), (0, 0, 0)]
    ends = [(2, 0, 0), (0, 0, 0), (0.8, 0, 0), (0, 2, 0), (0, 0, 0)]
    assert api.is_blocked(starts, ends).tolist() == [True, True, False, False, False]
    assert api.is_blocked(starts, ends, radius=0.25).tolist() == [True, True, True, False, False]
    past_the_rim = [(0, 0.35, 0)], [(2, 0.35, 0)]
    assert [api.is_blocked(*past_the_rim, radius=r)[0] for r in (0.04, 0.06)] == [False, True]


def test_bad_searches():
    with refused("No shots are chosen"):
        ops.find_impacts()
    bpy.data.collections.new("Shots")
    with refused('nearest names are "Shots"'):
        ops.find_impacts(projectiles="Shoots")
    with refused("There are no shots"):
        ops.find_impacts(projectiles="Shots")
    projectile = shot((0, 0, 0), 5, (1, 0, 0))
    with refused("nothing to hit"):
        ops.find_impacts(projectiles="Shots")
    bpy.context.scene.collection.objects.unlink(projectile)
    with refused("deleted or is in another scene"):
        find()
