"""Stored searches, and the response that each impact gets."""

import bpy
import numpy as np
import pytest
from flying import SPEED, drawn_shots, emitter, find, node_volley, shot, wall
from oracles import close
from scenes import (
    AIM_X,
    animate,
    change,
    cube,
    cylinder,
    go_to,
    guard,
    link,
    matrix,
    ops,
    place,
    pointer,
    refused,
    reopen,
    select,
    track,
)
from shield_cast import api
from shield_cast.operators.watching import is_outdated
from shield_cast.scene.common.arrays import read_rows
from shield_cast.scene.common.helpers import find_input_table
from shield_cast.scene.fight.impacts.settings import find_searches
from shield_cast.scene.shields.look.ripples import RING, RIPPLES


def rings_on(shield):
    """Return the rows of the shield's table of ripples."""
    return read_rows(find_input_table(shield, RIPPLES, "Impacts"), RING, "place")


def two_fights():
    """Add two named searches, and return the shot and the wall of each by its name."""
    fights = {}
    for name, y in (("North", 0), ("South", 5)):
        arrow, target = shot((0, y, 0), 10, (-1, 0, 0), name), wall(location=(0, y, 0))
        api.find_impacts(arrow, target, name=name, response="STOP", markers=True)
        fights[name] = arrow, target
    return fights


def test_each_search_is_updated_and_cleared_alone(tmp_path):
    two_fights()
    objects = reopen(tmp_path / "fights.blend")
    scene = bpy.context.scene
    change(objects["Plane"], location=(2, 0, 0))
    assert is_outdated()
    assert ops.update(name="Search North") == {"FINISHED"}
    assert not is_outdated()
    close([track(objects[name], [20])[0, 0, 3] for name in ("North", "South")], [2, 0], 1e-3)
    assert api.clear_impacts("North").summary == "Cleared 1 impact"
    close([track(objects[name], [20])[0, 0, 3] for name in ("North", "South")], [-10, 0], 1e-3)
    assert "Impact South" in objects and "Impact North" not in objects
    assert [marker.name for marker in scene.timeline_markers] == ["South > Plane.001"]
    with refused('no search named "Nort"'):
        api.update_impacts("Nort")
    ops.clear_impacts()
    assert not api.impacts() and not objects["South"].constraints


def test_a_search_with_no_name_leaves_the_named_ones():
    two_fights()
    arrow = shot((0, 0.5, 0), 4, (-1, 0, 0))
    for _ in range(2):
        api.find_impacts(arrow, bpy.data.objects["Plane"])
    assert sorted(find_searches()) == ["", "North", "South"]


def test_two_searches_ripple_one_shield(tmp_path):
    pointer(rotation_euler=AIM_X)
    shield = place()
    for name, frame in (("a", 5), ("b", 7)):
        api.find_impacts(shot((1, 0, 0), frame, (-1, 0, 0)), shield, name=name, duration=frame)
    shield = reopen(tmp_path / "two.blend")["Shield Pointer"]
    close(rings_on(shield)[["frame", "duration"]].tolist(), [(5, 5), (7, 7)])
    api.clear_impacts("a")
    close(rings_on(shield)["frame"], [7])
    api.clear_impacts("b")
    assert len(shield.modifiers) == 1 and not any("Ripple" in obj.name for obj in bpy.data.objects)


@pytest.mark.slow
@pytest.mark.parametrize(("x", "stop"), [(-3, 0), (3, 3)])
def test_a_shot_in_two_searches_stops_at_the_nearer_target(x, stop):
    arrow, _ = two_fights()["North"]
    api.find_impacts(arrow, wall(location=(x, 0, 0)), name="Late", response="STOP")
    close(track(arrow, [20])[0, 0, 3], stop, 1e-3)
    assert len(arrow.constraints) == 2 and len(api.impacts()) == 2
    api.clear_impacts("North")
    close(track(arrow, [20])[0, 0, 3], x, 1e-3)


def test_an_impact_has_the_shots_velocity_and_size():
    shot((0, 0, 0), 10, (-SPEED, 0.1, 0))
    (impact,) = find([wall()], radius=0.2).impacts
    close([*impact.velocity, impact.size], [-30, 2.4, 0, 0.2], 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [lambda: shot((0, 0, 0), 3.4, (-SPEED, 0, 0)), emitter, lambda: node_volley("stateless")],
)
def test_a_shot_bounces_off_a_shield_and_vanishes_in_the_body(make):
    cylinder(location=(1, 0, 0), height=4)
    source = api.Source(origin=(1, 0, 0), direction=(-1, 0, 0))
    api.place_shield(source, look=api.Look(size=3))
    shots, body = make(), wall(location=(3.5, 0, 0))
    found = api.find_impacts(shots, body, response="BOUNCE", body_response="VANISH", frame_end=40)
    names = {impact.name for impact in found.impacts}
    for name in names:
        assert [hit.kind for hit in found.impacts if hit.name == name] == ["SHIELD", "BODY"]
    seen = []
    for frame in np.arange(1, 30, 0.7):
        go_to(frame)
        drawn = [matrix(shots)] if shots.type == "EMPTY" else drawn_shots(*bpy.data.objects)
        seen += [pose[0, 3] for pose in drawn if np.linalg.det(pose)]
    assert names and min(seen) >= 0 and 3 < max(seen) <= 3.5


def test_a_shot_that_passes_a_shield_can_still_be_stopped():
    pointer(rotation_euler=AIM_X)
    place()
    arrow = shot((0, 0, 0), 10, (-9, 0, 0))
    found = find([wall()], body_response="STOP")
    assert [impact.kind for impact in found.impacts] == ["SHIELD", "BODY"]
    close(track(arrow, [20])[0, 0, 3], 0, 1e-3)


def corridor():
    """Return a ball, and two walls 0.1 apart between which it bounces."""
    walls = [wall(half=50, location=(x, 0, 0)) for x in (-0.05, 0.05)]
    return animate(link("Ball"), "location", {1: (0, 0, 0), 11: (10, 1, 0)}), walls


def test_a_hundred_bounces_are_followed_and_the_limit_is_named():
    ball, walls = corridor()
    options = {"response": "BOUNCE", "look": api.Look("NONE")}
    found = api.find_impacts(ball, walls, frame_end=11, **options)
    assert len(found.impacts) in range(100, 104)
    close(track(ball, [11])[0, 1, 3], 1, 1e-3)
    found = api.find_impacts(ball, walls, frame_end=11, bounciness=1.5, **options)
    assert '"Ball" stuck at the limit of 1,000 bounces, or 32 in one' in found.warnings[-1]


@pytest.mark.parametrize(
    ("limit", "count", "end"), [({"max_bounces": 3}, 4, 1.35), ({"lifetime": 0.42}, 5, 1.47)]
)
def test_ricochets_end(limit, count, end):
    ball, walls = corridor()
    walls = [change(obj, scale=[0.02] * 3) for obj in walls]
    assert len(api.find_impacts(ball, walls, response="BOUNCE", **limit).impacts) == count
    close(np.linalg.det(track(ball, [end - 0.01, end + 0.01, 30])), [1, 0, 0])


def test_shots_leave_their_turret_but_not_a_room_or_a_named_mesh():
    guard()
    select()
    turret, room = cube(location=(0, -4, 1.2), scale=[0.3] * 3), cube(scale=[8] * 3)
    arrow = shot((0, -4, 1.2), 1, (0, 0.5, 0))
    found = api.find_impacts(arrow, response="BOUNCE", max_bounces=1, frame_end=40)
    assert [impact.target.name for impact in found.impacts] == ["Guard Body", room.name]
    assert api.find_impacts(arrow, [turret, room]).impacts[0].target == turret
