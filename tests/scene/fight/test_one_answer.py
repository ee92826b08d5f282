"""Whatever asks whether something blocks, or has changed, gets the same answer."""

import bpy
import numpy as np
import pytest
from flying import emitter, find, into_shots, shot
from oracles import close
from rigs import shift
from scenes import (
    animate,
    change,
    cylinder,
    go_to,
    guard,
    link,
    modify,
    place,
    plane,
    pointer,
    reopen,
    sphere,
    where,
)
from shield_cast import api
from shield_cast.scene.common.compat import get_action_curves
from shield_cast.scene.shields.bake import is_bake_stale
from shield_cast.scene.shields.settings import read_settings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "end", "stop"),
    [
        ((3, 0, -0.5), (-3, 0, -0.5), None),
        ((3, 0, 0.6), (-3, 0, 0.6), (0.8, 0, 0.6)),
        ((0, 0, -3), (0, 0, 3), (0, 0, 1)),
    ],
    ids=["under", "above", "up through the floor"],
)
def test_a_dome_ends_at_its_floor(start, end, stop):
    dome, far = sphere(), plane(location=(0, 50, 0))
    api.show_field(dome, dome=True)
    found = api.find_impacts(animate(link("Shot"), "location", {1: start, 2: end}), far, substeps=1)
    assert api.is_blocked(start, end)[0] == bool(found.impacts) == bool(stop)
    way = np.subtract(end, start) / 6
    for live in (False, True):
        source, look = api.Source(origin=start, direction=way), api.Look("BEAM", reach=6)
        (beam,) = api.place_on_meshes(
            source, objects=far, look=look, shields=True, live=live
        ).results
        close(where(beam), stop or end, 2e-3)
    if stop:
        close(found.impacts[0].location, stop)


def constant_keys(scene):
    for curve in get_action_curves(scene.objects["Shot"]):
        curve.keyframe_points[0].interpolation = "CONSTANT"


EDITS = {
    "hide a shield": lambda scene: change(scene.objects["Shield hand.L"], hide_render=True),
    "copy a shot": lambda scene: into_shots(link("Copy")),
    "lengthen the scene": lambda scene: change(scene, frame_end=300),
    "constant keys": constant_keys,
    "pose a bone": lambda scene: shift(scene.objects["Guard"], "head", (0, 0, 0.1)),
    "add a modifier": lambda scene: modify(scene.objects["Guard Body"], "DISPLACE"),
    "move a vertex": lambda scene: change(
        scene.objects["Guard Body"].data.vertices[0], co=(1, 1, 1)
    ),
    "mute a constraint": lambda scene: change(
        scene.objects["Shield hand.L"].constraints[0], enabled=False
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_noticed_and_playback_or_saving_is_not(edit, tmp_path):
    rig = guard()
    api.add_shields(rig, hands="LEFT")
    shot((0, 0, 1.2), 10, (0, 1, 0)), into_shots(emitter(3))
    find(rig, response="BOUNCE", frame_end=12)
    go_to(17.5)
    reopen(tmp_path / "shot.blend")
    scene = bpy.context.scene
    assert not api.is_out_of_date()
    EDITS[edit](scene)
    assert api.is_out_of_date()


def test_equal_changes_to_a_bakes_source_do_not_cancel():
    source = animate(pointer(), "location", {1: (0, 0, 0), 9: (0.2, 0.2, 0)})
    (shield,) = api.bake(place()).results
    assert not is_bake_stale(read_settings(shield))
    animate(source, "location", {9: (0.9, 0.9, 0)})
    assert is_bake_stale(read_settings(shield))


def test_a_point_takes_the_volume_that_holds_it():
    tall, _ = cylinder(1, 8), sphere(1, location=(0.9, 0, 3.9))
    (shield,) = (placed := api.place_shield(api.Source(origin=(0, 0, 3)))).results
    assert read_settings(shield).volume == tall and not placed.warnings
