"""Several characters at once, duels, the camera, and the marks on the set."""

import math

import bpy
import numpy as np
import pytest
from bpy_extras.object_utils import world_to_camera_view
from fights import assert_plays_as_listed, body_hits_listed, car, departures, firsts, short_fighter
from mathutils import Vector
from oracles import close
from scenes import (
    animate,
    change,
    cube,
    fingerprint,
    go_to,
    guard,
    link,
    matrix,
    ops,
    refused,
    select,
    where,
)
from shield_cast import api
from shield_cast.scene.common.metadata import Role, find_objects
from shield_cast.scene.shields.characters import find_owning_character, gather_character_barriers
from shield_cast.scene.shields.look.commands import STYLES


def line_up(*places):
    """Add a character at each (x, y, heading), in a scene of 48 frames, and return the rigs."""
    rigs = []
    for x, y, heading in places:
        rig = guard(detail=1)
        rigs.append(rig)
        select(rig)
        rig.parent = link("Place", location=(x, y, 0), rotation_euler=(0, 0, heading))
    bpy.context.scene.frame_end = 48
    go_to(1)
    return rigs


def add_duellists():
    """Add two characters with shields who face each other, and return their rigs."""
    rigs = line_up((0, 2.5, 0), (0, -2.5, math.pi))
    api.add_shields(rigs)
    return rigs


def add_camera(*location):
    """Add a camera that looks at the chest of a character at the origin."""
    camera = link("Camera", bpy.data.cameras.new("Camera"), location=location)
    to_chest = Vector((0, 0, 1.2)) - Vector(location)
    camera.rotation_euler = to_chest.to_track_quat("-Z", "Y").to_euler()
    return camera


@pytest.mark.slow
def test_one_turret_fires_at_five_who_all_guard():
    squad = line_up(*((1.5 * n, abs(n) * 0.6, 0) for n in range(-2, 3)))
    turret = cube(name="Turret", location=(0, -7, 1.4), scale=(0.2, 0.4, 0.2))
    select(*squad, turret)
    ops.add_shields()
    assert [len(gather_character_barriers(rig)) for rig in squad] == [2] * 5
    select(turret, *squad)
    ops.add_volley(count=20, at="BODY", guard=True, turn_guns=True)
    hits = firsts(api.update_fight())
    assert len(hits) == 20 and {hit.kind for hit in hits} == {"SHIELD"} and not body_hits_listed()
    assert {find_owning_character(hit.target) for hit in hits} == set(squad)
    (volley,) = find_objects(Role.VOLLEY)
    assert len({shot.frame for shot in api.shots_of(volley)}) == 20
    assert len(turret.constraints) == 1 and 0 < len(bpy.data.lights) <= 16
    assert_plays_as_listed()


def test_no_friend_is_in_the_line_of_fire():
    front, _, beside = squad = line_up((0, 0, 0), (0, 2, 0), (2.5, 0, 0))
    api.add_shields(squad)
    volley = api.add_volley(squad, guns=link("Gun", location=(0, -7, 1.4)), count=6, at="BODY")
    assert {shot.target for shot in api.shots_of(volley.shots)} == {front, beside}


@pytest.mark.slow
def test_commands_act_on_what_is_selected_and_only_on_that():
    *chosen, other = line_up((-2, 0, 0), (0, 0, 0), (2, 0, 0))
    crate = cube(name="Crate", location=(6, 0, 0))
    outcome = api.add_shields([*chosen, crate])
    assert "Crate" in outcome.warnings[0] and not gather_character_barriers(other)
    api.add_shields(other)
    volley = api.add_volley([*chosen, other], count=6, at="BODY").shots
    select(*chosen)
    ops.guard()
    ops.apply_preset(preset="MAGIC")
    api.update_fight()
    assert len(find_objects(Role.GUARD)) == 2
    for rig, preset in zip([*chosen, other], ("MAGIC", "MAGIC", "ENERGY"), strict=True):
        close(gather_character_barriers(rig)[0].color[:3], STYLES[preset].colour, 1e-5)
    bpy.data.objects.remove(chosen[0])
    api.update_fight()
    assert len(api.shots_of(volley)) == 6


@pytest.mark.slow
def test_each_selected_thing_gets_a_field_of_its_own():
    parts = car()
    crate = cube(name="Crate", location=(6, 0, 0))
    select(*parts, crate)
    ops.add_force_field()
    assert [len(gather_character_barriers(obj)) for obj in (parts[0], crate)] == [1, 1]
    guns = api.add_volley(parts[0], count=6, frame_end=40).shots.children
    directions = [Vector(where(gun)[:2]) for gun in guns]
    assert (
        len(directions) == 3 and min(directions[n].angle(directions[n - 1]) for n in range(3)) > 1
    )


@pytest.mark.slow
def test_a_duel_leaves_through_the_shooters_own_shields():
    rigs = add_duellists()
    api.apply_preset("MAGIC", gather_character_barriers(rigs[0]))
    sides = list(zip(rigs, rigs[::-1], ("MAGIC", "ENERGY"), strict=True))
    volleys = [
        api.add_volley(target, guns=shooter, count=8, at="BODY", guard=True, seed=seed).shots
        for seed, (shooter, target, _) in enumerate(sides)
    ]
    hits = firsts(api.update_fight())
    for volley, (shooter, target, preset) in zip(volleys, sides, strict=True):
        struck = [hit.target for hit in hits if hit.projectile == volley]
        assert len(struck) == 8 and set(struck) <= set(gather_character_barriers(target))
        close(volley.color[:3], STYLES[preset].bolts, 1e-5)
        hand = shooter.pose.bones[api.shots_of(volley)[0].gun.bone]
        assert len(departures(volley)) == 8
        for arc in departures(volley):
            go_to(float(arc["start"]))
            assert math.dist(arc["point"], shooter.matrix_world @ hand.head) < hand.length * 1.1
    assert_plays_as_listed()


def test_the_ticks_of_the_redo_panel_choose_the_sides():
    target, shooter = add_duellists()
    select(target, shooter)
    ops.add_volley(
        count=3, sides=[{"name": rig.name, "use": rig == target} for rig in (target, shooter)]
    )
    shots = api.shots_of(*find_objects(Role.VOLLEY))
    assert len(shots) == 3
    for shot in shots:
        assert shot.gun.object == shooter and shot.target in gather_character_barriers(target)


def test_a_gun_that_is_its_own_target_is_refused():
    rig = short_fighter()
    before = fingerprint()
    with refused("its own target"):
        api.add_volley(rig, guns=rig)
    assert fingerprint() == before


@pytest.mark.slow
@pytest.mark.parametrize("has_field", [False, True])
def test_hits_are_seen_by_the_camera_of_their_moment(has_field):
    rig = short_fighter()
    if has_field:
        api.add_force_field(rig)
    scene = change(bpy.context.scene, frame_end=72)
    for frame, camera in ((1, add_camera(4, -3, 1.6)), (36, add_camera(-4, -3, 1.6))):
        scene.timeline_markers.new("Cut", frame=frame).camera = camera
    animate(camera, "location", {36: (-4, -3, 1.6), 72: (-4.4, -2.4, 1.8)})
    seen = []
    for hit in firsts(api.add_volley(rig, count=12)):
        go_to(math.ceil(hit.frame))
        x, y, depth = world_to_camera_view(scene, scene.camera, Vector(hit.location))
        faces = np.dot(where(scene.camera) - hit.location, hit.normal) > 0
        seen.append(0 < x < 1 and 0 < y < 1 and depth > 0 and faces)
    assert len(seen) == 12 and np.mean(seen) >= 0.8


def test_a_miss_leaves_a_mark_that_rides_on_the_wall():
    rig = short_fighter()
    wall = cube(name="Wall", location=(0, 3, 1.5), scale=(9, 0.1, 4))
    animate(wall, "location", {1: (0, 3, 1.5), 80: (2, 3, 1.5)})
    gun = link("Gun", location=(0, -6, 1.3))
    volley = api.add_volley(rig, guns=gun, count=3, miss_share=1)
    marks = bpy.data.objects["Scorches Wall"]

    def read_marks(frame):
        go_to(frame)
        mesh = marks.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        return np.array([(matrix(marks) @ [*vertex.co, 1])[:3] for vertex in mesh.vertices])

    assert not len(read_marks(1)) and len(volley.impacts) == 3
    late = read_marks(70)
    close(late[:, 1], 2.9, 0.01)
    for hit in volley.impacts:
        spot = (matrix(wall) @ [*hit.local, 1])[:3]
        assert np.linalg.norm(late - spot, axis=1).min() < 0.01
    assert not wall.data.materials and not wall.modifiers
    volley.shots["scorch"] = False
    api.update_fight()
    assert "Scorches Wall" not in bpy.data.objects
