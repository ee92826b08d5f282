"""Every kind of shot is found, against closed forms."""

import math
from itertools import compress

import bpy
import numpy as np
import pytest
from flying import SPEED, emitter, find, into_shots, node_volley, shot, wall
from oracles import close
from scenes import (
    animate,
    change,
    cube,
    go_to,
    link,
    plane,
    primitive,
    refused,
    scatter,
    select,
    where,
)
from shield_cast import api


def read_birth_times(gun):
    evaluated = gun.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return [particle.birth_time for particle in evaluated.particle_systems[0].particles]


@pytest.mark.parametrize(
    ("gap", "lifetime"),
    [(3, 12), (0.2, 12), (3, 2.45)],
    ids=["mid-life", "first frame", "last frame"],
)
def test_particles_from_birth_to_death(gap, lifetime):
    gun = emitter(lifetime=lifetime)
    found = api.find_impacts(gun, wall(location=(3 - gap, 0, 0)))
    assert sorted(impact.index for impact in found.impacts) == list(range(40))
    born = read_birth_times(gun)
    for impact in found.impacts:
        close(impact.frame, born[impact.index] + gap / SPEED, 0.004)
        assert impact.projectile == gun
        assert impact.name == f"Gun #{impact.index}"


def test_a_particle_that_dies_short_of_the_target_misses():
    found = api.find_impacts(emitter(lifetime=2.35), wall())
    assert not found.impacts
    assert len(found.missed_shots) == 40
    assert [obj.name for obj in found.missed] == ["Gun"]


def test_falling_particles_land_where_the_parabola_does():
    gun = emitter(speed=10, emit_from="VERT", count=8, lifetime=30)
    gun.particle_systems[0].settings.effector_weights.gravity = 1
    impacts = api.find_impacts(gun, wall(half=5)).impacts
    # They leave from the emitter's corners, half a metre above and below its middle.
    drop = 9.81 * 0.3**2 / 2
    close([abs(impact.location[2] + drop) for impact in impacts], np.full(8, 0.5), 2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("instances", [False, True])
@pytest.mark.parametrize("kind", ["stateless", "simulated"])
@pytest.mark.parametrize("gap", [3, 0.2, 9.9])
def test_node_points_and_instances(kind, instances, gap):
    volley = node_volley(kind, instances)
    before = set(bpy.data.user_map())
    found = api.find_impacts(volley, wall(location=(3 - gap, 0, 0)), look=api.Look("NONE"))
    assert [impact.index for impact in found.impacts] == list(range(1, 11))
    for impact in found.impacts:
        close(
            [impact.frame, impact.location[1]],
            [impact.index + gap / SPEED, impact.index / 20],
            1e-3,
        )
    assert not found.results
    added = set(bpy.data.user_map()) - before
    assert not [block for block in added if "Probe" in block.name]


def test_points_that_cannot_be_followed_are_named():
    volley = node_volley("no ids")
    target = wall()
    with refused('"Nodes" have no ids.*Set ID'):
        api.find_impacts(volley, target)


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"child_type": "SIMPLE"}, "set Children to None"),
        ({"physics_type": "NO"}, "set Physics to Newtonian"),
        ({"show_unborn": True}, "turn off Render > Extra > Unborn"),
    ],
)
def test_particles_that_cannot_be_followed_are_named(settings, advice):
    gun = emitter(**settings)
    target = wall()
    with refused(f'"Gun".*{advice}'):
        api.find_impacts(gun, target, response="STOP")


def test_an_object_with_children_or_node_instances_is_one_shot():
    holder = into_shots(link("Quiver"))
    for frame in (5, 9, 14):
        arrow = change(shot((0, 0, 0), frame, (-SPEED, 0, 0)), parent=holder)
        for x in (-0.2, 0.2):
            into_shots(cube(parent=arrow, location=(x, 0, 0), scale=[0.01] * 3))
    feathered = into_shots(animate(cube(), "location", {1: (9, 0, 0), 30: (-20, 0, 0)}))
    scatter(feathered, 3, 0.1)
    close([impact.frame for impact in find([wall()]).impacts], [5, 9, 10, 14])


def test_own_size():
    ball = into_shots(
        animate(primitive("uv_sphere", radius=0.5), "location", {1: (9, 0, 0), 19: (-9, 0, 0)})
    )
    change(ball, scale=[0.5] * 3)
    target = wall()
    close(find([target], own_size=True).impacts[0].frame, 9.75, 1e-3)
    gun = emitter(model=ball)
    first = api.find_impacts(gun, target, own_size=True).impacts[0]
    close(first.frame, 1 + (3 - 0.25 * 0.05) / SPEED, 1e-3)


def test_rigid_balls_that_blender_bounces_are_found():
    shield = plane(1.3, name="Shield")
    select(shield)
    bpy.ops.rigidbody.object_add(type="PASSIVE")
    change(shield.rigid_body, collision_shape="MESH", restitution=1)
    balls = []
    for number in range(16):
        location = (number % 4 * 0.55 - 0.1, number // 4 * 0.3, 1 + number / 7)
        balls.append(into_shots(primitive("uv_sphere", radius=0.1, location=location)))
        bpy.ops.rigidbody.object_add()
        change(balls[-1].rigid_body, collision_shape="SPHERE", restitution=0.7)
    bpy.context.scene.frame_end = 30
    heights = []
    for frame in range(1, 31):
        go_to(frame)
        heights.append([where(ball)[2] for ball in balls])
    has_risen = (np.diff(heights, axis=0) > 1e-3).any(axis=0)
    bounced = set(compress(balls, has_risen))
    assert len(bounced) == 12
    assert {impact.projectile for impact in find([shield]).impacts} == bounced


def test_thousands_get_no_objects_and_it_is_said():
    found = api.find_impacts(emitter(1500), wall(), markers=True)
    assert len(found.impacts) == len(api.impacts()) == 1500
    assert not found.results
    assert not bpy.context.scene.timeline_markers
    assert "none gets an object" in found.warnings[-1]
    bpy.context.scene.shield_cast.impacts.shown = 1499
    assert bpy.context.scene.frame_current == math.ceil(found.impacts[-1].frame)
