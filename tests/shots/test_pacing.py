"""Skipping substeps and keeping still meshes change no answer."""

import math

import bpy
import fights
import flying
import numpy as np
import pytest
from oracles import close
from scenes import animate, cube, guard
from shield_cast import api
from shield_cast.scene.impacts import obstacles
from shield_cast.scene.impacts.responses import Sweeper


def times_visited(work):
    visited = []

    def note(scene, _):
        visited.append(scene.frame_current + scene.frame_subframe)

    bpy.app.handlers.frame_change_pre.append(note)
    try:
        return work(), visited
    finally:
        bpy.app.handlers.frame_change_pre.remove(note)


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
    monkeypatch.setattr(Sweeper, "takes_whole", lambda *_: False)
    exhaustive, all_visited = times_visited(find)
    # What falls is on an arc, and so needs substeps for as long as it is in the room.
    assert len(paced) > 10 and (fall or len(visited) < len(all_visited))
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


def test_still_and_rigid_meshes_are_read_once(monkeypatch):
    reads, read = [], obstacles.read_positions
    monkeypatch.setattr(obstacles, "read_positions", lambda d: reads.append(1) or read(d))
    moving = animate(cube(), "location", {1: (0, 0, 0), 21: (2, 0, 0)})
    flying.shot((2, 0, 0), 11, (-1, 0, 0))
    (hit,) = flying.find([moving, cube(location=(0, 9, 0))], frame_start=1, frame_end=20).impacts
    close(hit.frame, 11)
    assert len(reads) == 2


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
