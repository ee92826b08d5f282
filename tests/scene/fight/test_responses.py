"""Blocked shots, as plain playback shows them: on subframes, in any order."""

import math
import re

import bpy
import numpy as np
import pytest
from flying import SPEED, drawn_shots, emitter, find, into_shots, node_volley, shot, wall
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
    link,
    ops,
    place,
    plane,
    pointer,
    primitive,
    reopen,
    track,
)
from shield_cast import api
from shield_cast.operators.watching import is_outdated
from shield_cast.scene.common.metadata import get_role
from shield_cast.scene.fight.commands.searches import find_impacts_job
from shield_cast.scene.fight.impacts.settings import Search

TIMES = np.random.default_rng(0).uniform(1, 24, 25).tolist()


def find_replays():
    return [obj for obj in bpy.context.scene.objects if get_role(obj) == "REPLAY"]


def sort_by_location(matrices):
    return matrices[np.lexsort(matrices[:, 1:3, 3].round(4).T)]


def read_on_frames(frames, read):
    values = []
    for frame in frames:
        go_to(frame)
        values.append(read())
    return values


def test_vanish():
    arrow = shot((0, 0, 0), 10.3, (-SPEED, 0, 0))
    find([wall()], response="VANISH")
    close(track(arrow, [10.29, 10.31, 20, 2])[:, 0, 0], [1, 0, 0, 1])


def test_stop_rides_on_the_target_to_the_end_of_the_scene():
    bpy.context.scene.frame_end = 50
    cylinder()
    arm = animate(link("Arm"), "rotation_euler", {1: AIM_X, 50: (0, math.pi / 2, 5)})
    (shield,) = api.place_shield(api.Source(arm), live=True).results
    (pose,) = track(shield, [10.3])
    arrow = shot((pose @ (0.2, 0.1, 0, 1))[:3], 10.3, -pose[:3, 2] * SPEED)
    early = track(arrow, [3, 9.7])
    find([shield], response="STOP", radius=0.02)
    close(track(arrow, [3, 9.7]), early, 0)
    times = [44.4, 10.6, 27.13, 49.9]
    held = np.linalg.inv(track(shield, times)) @ track(arrow, times)
    close(held, held[0], 2e-3)
    close(held[:, 2, 3] * shield.scale.x, 0.02, 1e-3)


@pytest.mark.parametrize("bounciness", [1, 0.5])
def test_a_bounce_reflects_the_speed_relative_to_the_surface(bounciness):
    bat = animate(wall(half=5), "location", {1: (-0.9, 0, 0), 30: (2, 0, 0)})
    arrow = change(shot((0, 0, 0), 10, (-1, 0.2, 0)), rotation_euler=(0, 0, math.atan2(0.2, -1)))
    find([bat], response="BOUNCE", bounciness=bounciness)
    velocity = np.array([0.1 + 1.1 * bounciness, 0.2 * bounciness, 0])
    close(track(arrow, [14.5])[0, :3, 3], velocity * 4.5, 1e-3)
    close(axis(arrow, 0), velocity / np.linalg.norm(velocity), 1e-3)


@pytest.mark.slow
def test_it_strikes_again_and_never_leaves_a_closed_room():
    bpy.context.scene.frame_end = 40
    room = cube()
    random = np.random.default_rng(1)
    balls = [shot((0, 0, 0), 1, random.normal(size=3) * 2) for _ in range(5)]
    balls.append(shot((0, 0, 0), 1, (2, 2, 2)))  # Straight into a corner.
    found = find([room], response="BOUNCE", radius=0.1, frame_end=10, look=api.Look("NONE"))
    assert len(found.impacts) > 60
    for ball in balls:
        assert np.abs(track(ball, random.uniform(1, 10, 60))[:, :3, 3]).max() <= 0.901


def test_it_falls_if_asked_and_comes_to_rest():
    bpy.context.scene.frame_end = 120
    ball = shot((0, 0, 0), 5, (0, 0, -0.2))
    floor = plane(9)
    found = find([floor], response="BOUNCE", bounciness=0.5, fall=True)
    gravity = 9.81 / 24**2
    close(found.impacts[1].frame, 5 + 2 * 0.1 / gravity, 0.02)
    close(track(ball, [8.25])[0, 2, 3], 0.1 * 3.25 - gravity * 3.25**2 / 2, 1e-3)
    heights = track(ball, np.arange(1, 120, 0.37))[:, 2, 3]
    assert heights.min() >= 0
    assert heights[-1] < 1e-3


def test_a_rigid_body_stops_and_clear_gives_it_back():
    ball = into_shots(cube(location=(0, 0, 3), scale=[0.1] * 3))
    bpy.ops.rigidbody.object_add()
    bpy.context.scene.frame_end = 30
    floor = plane()
    falling = track(ball, range(1, 31))
    for _ in range(2):
        assert len(find([floor], response="STOP").impacts) == 1
    close(track(ball, range(1, 31))[-5:, 2, 3], 0, 1e-3)
    api.clear_impacts()
    close(track(ball, range(1, 31)), falling)
    assert set(bpy.data.objects) == {ball, floor}
    assert set(bpy.data.meshes) == {ball.data, floor.data}


def test_a_blocked_body_is_switched_in_the_stage_that_decides_visibility(tmp_path):
    """Blender finishes that stage before it starts on the physics."""
    into_shots(cube(location=(0, 0, 3), scale=[0.1] * 3))
    bpy.ops.rigidbody.object_add()
    find([plane()], response="STOP", frame_start=1, frame_end=30)
    path = tmp_path / "graph.dot"
    bpy.context.evaluated_depsgraph_get().debug_relations_graphviz(filepath=str(path))
    graph = path.read_text()
    labels = dict(re.findall(r'^"(\d+)" \[.*?label="([^"]+)"', graph, re.MULTILINE))
    relations = re.findall(r'^"(\d+)" -> "(\d+)"', graph, re.MULTILINE)
    reached = {node for node in labels if labels[node] == "DRIVER(rigid_body.kinematic.)"}
    while later := {end for start, end in relations if start in reached} - reached:
        reached |= later
    assert "VISIBILITY()" in {labels.get(node) for node in reached}


@pytest.mark.slow
def test_many_blocked_bodies_are_simulated_again_and_again():
    """Blender crashes in this if it switches a body in one thread and simulates in another."""
    scene = change(bpy.context.scene, frame_end=30)
    balls = []
    for x, y in np.ndindex(10, 10):
        ball = cube(location=(x / 3, y / 3, 1 + x / 10), scale=[0.1] * 3)
        balls.append(into_shots(ball))
        bpy.ops.rigidbody.object_add()
    assert len(find([plane(9)], response="STOP", frame_start=1, frame_end=30).impacts) == 100
    for run in range(300):
        # A change to the world empties its cache, and has it rebuilt on the second frame.
        scene.rigidbody_world.solver_iterations = 10 + run % 2
        go_to(1)
        go_to(2)
    for frame in range(3, 21):
        go_to(frame)
    close([ball.matrix_world.translation.z for ball in balls], 0, 1e-3)


def switch_before_physics(body):
    """Has Blender read the body's Animated switch first, as it does for a modifier's visibility.

    With no add-on at all, it may read a key or a driver on that switch as it simulates, and crash.
    """
    # As in the add-on, the modifier must not be on the body itself.
    holder = link("First", bpy.data.meshes.new("First"))
    driver = holder.modifiers.new("First", "TRIANGULATE").driver_add("show_viewport").driver
    variable = driver.variables.new()
    variable.targets[0].id = body
    variable.targets[0].data_path = "rigid_body.kinematic"
    driver.expression = f"0*{variable.name}"


@pytest.mark.parametrize("how", ["keys", "strip", "driver"])
def test_a_rigid_body_that_is_animated_now_and_then_stops(how):
    ball = into_shots(cube(location=(0, 0, 3), scale=[0.1] * 3))
    bpy.ops.rigidbody.object_add()
    bpy.context.scene.frame_end = 90
    if how == "driver":
        ball.driver_add("rigid_body.kinematic").driver.expression = "frame<40"
    else:
        for frame in range(1, 49, 2):
            change(ball.rigid_body, kinematic=frame % 4 == 1)
            ball.rigid_body.keyframe_insert("kinematic", frame=frame)
    if how == "strip":
        animation = ball.animation_data
        animation.nla_tracks.new().strips.new("Holds", 9, animation.action)
        animation.action = None
    switch_before_physics(ball)

    def read_switches():
        return read_on_frames(range(1, 91), lambda: ball.rigid_body.kinematic)

    floor = plane()
    free = read_switches()
    for _ in range(2):
        (hit,) = find([floor], response="STOP", frame_start=1, frame_end=90).impacts
    before = math.ceil(hit.frame) - 1
    assert before > 45
    assert read_switches() == free[:before] + [True] * (90 - before)
    close(track(ball, range(1, 91))[before:, 2, 3], 0, 1e-3)
    api.clear_impacts()
    assert read_switches() == free
    assert not ball.constraints


@pytest.mark.parametrize("response", ["VANISH", "STOP", "BOUNCE"])
def test_particles_are_replayed_as_they_were_until_they_strike(response, tmp_path):
    model = primitive("cone", {"location": (0, 9, 0), "scale": (1, 2, 3)})
    gun = emitter(model=model, size_random=0.5, use_rotations=True, rotation_factor_random=1)
    half = wall(location=(0, 1, 0))
    played = read_on_frames(range(1, 25), lambda: drawn_shots(gun))
    api.find_impacts(gun, half, response=response, look=api.Look("NONE"))
    reopen(tmp_path / "farm.blend")
    for frame in (17, 3, 22, 9):
        go_to(frame)
        now = drawn_shots(*find_replays())
        before = played[frame - 1]
        assert len(now)
        untouched = (before[:, 1, 3] < 0) | (before[:, 0, 3] > 0)
        assert not len(drawn_shots(bpy.data.objects["Gun"]))
        if response == "VANISH":
            close(sort_by_location(now), sort_by_location(before[untouched]), 1e-3)
            continue
        expected = sort_by_location(before)
        blocked = (expected[:, 1, 3] > 0) & (expected[:, 0, 3] < 0)
        close(sort_by_location(now)[~blocked], expected[~blocked], 1e-3)
        close(
            sort_by_location(now)[:, 0, 3],
            np.where(blocked, -expected[:, 0, 3] * (response == "BOUNCE"), expected[:, 0, 3]),
            2e-3,
        )
    for time in TIMES:
        go_to(time)
        x, y, _ = drawn_shots(*find_replays())[:, :3, 3].T
        assert not ((y > 0) & (x < -1e-5)).any()


def test_spinning_particles_are_replayed_with_their_spin():
    spin = {"angular_velocity_mode": "RAND", "angular_velocity_factor": 9}
    model = primitive("cone", {"location": (0, 9, 0)})
    gun = emitter(model=model, use_rotations=True, use_dynamic_rotation=True, **spin)
    played = read_on_frames(range(1, 25), lambda: sort_by_location(drawn_shots(gun)))
    api.find_impacts(gun, wall(location=(0, 1, 0)), response="STOP", look=api.Look("NONE"))
    for frame in (22, 9, 17):
        go_to(frame)
        expected = played[frame - 1]
        misses = expected[:, 1, 3] < 0
        assert misses.sum() > 3
        close(sort_by_location(drawn_shots(*find_replays()))[misses], expected[misses], 1e-3)


def test_particles_keep_the_models_that_they_picked():
    kit = bpy.data.collections.new("Kit")
    for kind in ("cone", "cube"):
        kit.objects.link(primitive(kind, location=(0, 9, 0)))
    gun = emitter(
        render_type="COLLECTION", instance_collection=kit, use_collection_pick_random=True
    )

    def read_picks(owner):
        picks = []
        for instance in bpy.context.evaluated_depsgraph_get().object_instances:
            if instance.parent and instance.parent.original == owner:
                y = round(instance.matrix_world[1][3], 4)
                picks.append((y, instance.object.original.name))
        return sorted(picks)

    before = read_on_frames(range(1, 13), lambda: read_picks(gun))[-1]
    api.find_impacts(gun, wall(), response="STOP")
    assert read_picks(*find_replays()) == before
    assert {name for _, name in before} == {"Cone", "Cube"}


@pytest.mark.slow
@pytest.mark.parametrize("instances", [False, True])
@pytest.mark.parametrize("response", ["VANISH", "STOP", "BOUNCE"])
def test_node_shots(response, instances):
    volley = change(node_volley("stateless", instances), location=(1, 0, 0))
    api.find_impacts(volley, wall(location=(1, 1.275, 0)), response=response)
    for time in (7.5, 12.25, 2.5, 9.1):
        go_to(time)
        born = np.array([i for i in range(1, 11) if 0 <= time - i <= 8])
        x = 3 - (time - born) * SPEED
        blocked = (born > 5) & (x < 0)
        x = np.where(blocked, {"VANISH": np.nan, "STOP": 0, "BOUNCE": -x}[response], x)
        close(sort_by_location(drawn_shots(volley))[:, 0, 3] - 1, x[~np.isnan(x)], 1e-3)


def test_running_again_starts_from_the_original_paths_and_clear_puts_all_back():
    target = wall()
    arrow = shot((0, 0, 0), 10, (-SPEED, 0, 0))
    into_shots(emitter(5))
    into_shots(node_volley("stateless"))
    before = fingerprint()
    for response in ("BOUNCE", "STOP", "VANISH", "STOP"):
        assert len(find([target], response=response, markers=True).impacts) == 16
    assert len(arrow.constraints) == 2
    arrow.constraints[0].name = "Mine"
    stopped = fingerprint()
    job = find_impacts_job(Search(bpy.data.collections["Shots"], [target]))
    next(job)
    next(job)
    job.close()
    assert fingerprint() == stopped
    ops.clear_impacts()
    shader_groups = [group for group in bpy.data.node_groups if group.type == "SHADER"]
    bpy.data.batch_remove([*bpy.data.materials, *shader_groups])
    assert fingerprint() == before


def test_the_panel_can_tell_that_something_changed():
    pointer(rotation_euler=AIM_X)
    shield = place(live=True)
    arrow = shot((1, 0, 0), 10, (-SPEED, 0, 0))
    for edit in (
        lambda: animate(arrow, "location", {30: (-9, 0.1, 0)}),
        lambda: change(shield, scale=(2, 2, 2)),
        lambda: change(bpy.data.objects["Pointer"], location=(0, 0.1, 0)),
    ):
        find([shield], response="STOP")
        go_to(17)
        change(arrow, name="Renamed")
        assert not is_outdated()
        edit()
        bpy.context.view_layer.update()
        assert is_outdated()
