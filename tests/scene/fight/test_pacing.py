"""Skipping substeps and keeping still meshes change no answer."""

import math
import sys

import bpy
import fights
import flying
import numpy as np
import pytest
from checkout import EXTENSION
from oracles import close
from scenes import animate, change, cube, guard, link, mesh, modify, select, times_visited
from shield_cast import api
from shield_cast.scene.fight.sampling import meshes


@pytest.mark.slow
@pytest.mark.parametrize("fall", [0, 1])
def test_the_same_impacts_as_with_every_substep(fall, monkeypatch):
    rig, random = guard(), np.random.default_rng(3)
    api.add_shields(rig)
    fights.room(half=9)
    for frame in range(8, 40, 3):
        way = random.normal(size=3) * (1, 1, 0.2)
        flying.shot(random.normal((0, 0, 1.2), 0.2), frame, way * 0.3 / np.linalg.norm(way))

    def find():
        found = flying.find(
            response="BOUNCE", fall=fall, max_bounces=3, frame_start=1, frame_end=50
        )
        return np.array([(hit.frame, *hit.location) for hit in found.impacts])

    paced, visited = times_visited(find)
    # Everything is near on every frame and in every substep.
    steps = sys.modules[f"{EXTENSION}.solvers.sweep.steps"]
    monkeypatch.setattr(steps, "are_crossed", lambda _, moves: np.ones(len(moves.radii), bool))
    monkeypatch.setattr(
        steps.StepFinder, "_find_near_substeps", lambda *a: np.ones((len(a[-1]), 4), bool)
    )
    exhaustive, all_visited = times_visited(find)
    assert len(paced) > 10 and len(visited) < len(all_visited)
    close(paced, exhaustive, 2e-3)


def test_no_substeps_for_a_straight_shot_at_a_still_wall():
    wall = flying.wall()
    flying.shot((0, 0, 0), 10.3, (-500, 0, 0))
    found, visited = times_visited(lambda: flying.find([wall], frame_start=8, frame_end=20))
    close([hit.frame for hit in found.impacts], [10.3])
    assert [time for time in visited if time % 1 and time > 9] == []


def test_a_blade_that_turns_half_round_in_a_frame():
    """On whole frames it lies along X, nowhere near the shot."""
    blade = cube(scale=(1, 0.01, 0.01))
    animate(blade, "rotation_euler", {1: (0, 0, 0), 21: (0, 0, 20 * math.pi)})
    flying.shot((0, 0.8, 0), 10.5, (0, 0, -0.3))
    (hit,) = flying.find([blade], radius=0.05, frame_start=1, frame_end=20).impacts
    close(hit.frame, 10.5, 0.05)


def keyed_blade(turns):
    blade = cube(scale=(1, 0.01, 0.01))
    return animate(blade, "rotation_euler", {1: (0, 0, 0), 21: (0, 0, 20 * turns * math.tau)})


def blade_that_starts_late(turns):
    blade = cube(scale=(1, 0.01, 0.01))
    return animate(blade, "rotation_euler", {9: (0, 0, 0), 12: (0, 0, 3 * turns * math.tau)})


def driven_blade(turns):
    blade = cube(scale=(1, 0.01, 0.01))
    blade.driver_add("rotation_euler", 2).driver.expression = f"frame*{turns}*2*pi"
    return blade


def ball_on_a_rope(turns):
    hub = link("Hub")
    hub.driver_add("rotation_euler", 2).driver.expression = f"frame*{turns}*2*pi"
    return cube(parent=hub, location=(0.8, 0, 0), scale=(0.03, 0.01, 0.01))


def blade_on_a_bone(turns):
    """A small part of a large mesh, which stands still."""
    rig = link("Rig", bpy.data.armatures.new("Rig"))
    select(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.new("rotor").tail = (0, 0, 1)
    bpy.ops.object.mode_set(mode="OBJECT")
    bone = change(rig.pose.bones[0], rotation_mode="XYZ")
    bone.driver_add("rotation_euler", 1).driver.expression = f"frame*{turns}*2*pi"
    box = cube()
    corners = np.array([vertex.co for vertex in box.data.vertices])
    faces = [list(face.vertices) for face in box.data.polygons]
    bpy.data.objects.remove(box)
    points = [*(corners * (1, 0.01, 0.01)), *(corners + np.array((9, 0, 0)))]
    craft = mesh(points, [*faces, *np.add(faces, 8).tolist()])
    craft.vertex_groups.new(name="rotor").add(range(8), 1, "REPLACE")
    modify(craft, "ARMATURE", object=rig)
    return craft


def blade_of_nodes(turns):
    def build(tree, _):
        blade = tree.step("MeshCube", {"Size": (2, 0.02, 0.02)})
        turn = tree.vector(0, 0, tree.frame * (turns * math.tau))
        return tree.step("Transform", {"Geometry": blade, "Rotation": turn})

    return flying.node_object(build)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("blade", "turns"),
    [
        (keyed_blade, 1),
        (keyed_blade, 2),
        (keyed_blade, 4),
        (blade_that_starts_late, 1),
        (driven_blade, 1),
        (ball_on_a_rope, 1),
        (blade_on_a_bone, 1),
        (blade_of_nodes, 1),
        (blade_of_nodes, 2),
    ],
)
def test_a_blade_that_turns_whole_rounds_in_a_frame(blade, turns):
    """On whole frames it seems to stand along X. The shot is level with it for one pass only."""
    passing = 10 + 0.25 / turns
    flying.shot((0, 0.8, 0), passing, (0, 0, -0.3 * turns))
    (hit,) = flying.find([blade(turns)], radius=0.03, frame_start=1, frame_end=20).impacts
    # They touch when the blade is still its half width and the shot's radius away.
    close(hit.frame, passing - math.asin(0.04 / 0.8) / (turns * math.tau), 0.002)


def test_a_shot_between_two_passes_of_a_blade_gets_through():
    flying.shot((0, 0.8, 0), 10.5, (0, 0, -0.3))
    assert not flying.find([keyed_blade(1)], radius=0.03, frame_start=1, frame_end=20).impacts


def test_a_blade_far_from_every_shot_costs_no_substeps():
    blade = change(keyed_blade(1), location=(50, 0, 0))
    flying.shot((0, 0.8, 0), 10.5, (0, 0, -0.3))
    _, visited = times_visited(lambda: flying.find([blade], frame_start=1, frame_end=20))
    assert len(visited) <= 2 * 20 + 2


def test_still_and_rigid_meshes_are_read_once(monkeypatch):
    reads, read = [], meshes.read_positions
    monkeypatch.setattr(meshes, "read_positions", lambda d: reads.append(1) or read(d))
    moving = animate(cube(), "location", {1: (0, 0, 0), 21: (2, 0, 0)})
    flying.shot((2, 0, 0), 11, (-1, 0, 0))
    (hit,) = flying.find([moving, cube(location=(0, 9, 0))], frame_start=1, frame_end=20).impacts
    close(hit.frame, 11)
    assert len(reads) == 1, "and the one that no shot comes near, never"


@pytest.mark.parametrize("when", ["frame_change_pre", "frame_change_post"])
def test_a_mesh_that_a_script_reshapes_on_each_frame(when):
    wall, handlers = cube(), getattr(bpy.app.handlers, when)
    points = np.array([vertex.co for vertex in wall.data.vertices])

    def grow(scene, _):
        size = 1 + (scene.frame_current + scene.frame_subframe) / 10
        wall.data.vertices.foreach_set("co", (points * size).ravel())
        wall.data.update()

    flying.shot((2, 0, 0), 10, (-1, 0, 0))
    handlers.append(grow)
    try:
        (hit,) = flying.find([wall], frame_start=1, frame_end=20).impacts
    finally:
        handlers.remove(grow)
    close(hit.frame, 10)
