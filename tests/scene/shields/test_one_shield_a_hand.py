"""Add Shields on a character that has a shield from Place Shield already."""

import bpy
import numpy as np
import pytest
from oracles import close
from rigs import rigify
from scenes import animate, guard, ops, place, pose, select, track
from shield_cast import api
from shield_cast.operators.shields import SHIELD_CAST_OT_add_shields
from shield_cast.scene.common.jobs import run_job
from shield_cast.scene.common.metadata import Role, find_objects

FRAMES = [1, 20, 45]


@pytest.mark.slow
@pytest.mark.parametrize(
    "bone, options",
    [("hand.R", {}), ("hand.R", {"live": True, "curved": True}), ("forearm.R", {})],
)
def test_the_placed_shield_moves_as_an_added_one_and_keeps_its_look(bone, options):
    rig = guard()
    shields = api.add_shields(rig).results
    expected = track(shields[1], FRAMES)[:, :3, 3]
    bpy.ops.wm.read_homefile(use_empty=True)

    rig = pose(guard(), bone)
    placed = place(shape="HEXAGON", size=0.4, colour=(1, 0, 0), **options)
    corners = len(placed.data.vertices)
    outcome = api.add_shields(rig)
    assert outcome.results[1] == placed and len(find_objects(Role.RESULT)) == 2
    assert not outcome.warnings and outcome.summary.startswith("Added 1 shield")
    close(track(placed, FRAMES)[:, :3, 3], expected, 1e-4)
    close(placed.color, (1, 0, 0, 1))
    assert placed.scale.x == pytest.approx(0.4) and len(placed.data.vertices) == corners
    assert api.add_shields(rig).results == outcome.results


@pytest.mark.slow
def test_the_placed_shield_blocks_in_the_fight():
    rig = pose(guard(), "hand.R")
    placed = place()
    select(rig)
    ops.add_shields()
    volley = api.add_volley(rig, count=6, guard=True, frame_end=70)
    assert not volley.warnings and not volley.reached_body
    assert placed in {hit.target for hit in volley.impacts}


@pytest.mark.slow
def test_a_keyed_shield_is_left_alone_and_gets_no_second():
    rig = pose(guard(), "hand.R")
    placed = animate(place(), "location", {1: (0, -1, 1), 45: (0, -1, 2)})
    before = track(placed, FRAMES)
    outcome = api.add_shields(rig)
    assert outcome.results[1] == placed and placed.name in outcome.warnings[0]
    close(track(placed, FRAMES), before)


@pytest.mark.slow
def test_empties_fans_and_hits_on_meshes_are_not_the_hands_shield():
    rig = guard()
    hand = api.Source(rig, "hand.R")
    others = [
        *api.place_shield(hand, look=api.Look("EMPTY")).results,
        *api.place_shield(api.fan(hand, 3, 1)).results,
        *api.place_on_meshes(api.Source(rig, "hand.R", "TARGET"), objects=rig).results,
    ]
    before = np.array([track(obj, FRAMES) for obj in others])
    assert len(others) == 5 and set(api.add_shields(rig).results).isdisjoint(others)
    close([track(obj, FRAMES) for obj in others], before)


@pytest.mark.slow
def test_a_shield_on_a_hands_control_is_that_hands():
    rig = rigify("human")
    (placed,) = api.place_shield(api.Source(rig, "hand_ik.L")).results
    assert api.add_shields(rig).results[0] == placed and len(find_objects(Role.RESULT)) == 2


@pytest.mark.slow
def test_add_shields_says_when_it_is_for_one_selected_bone():
    rig = pose(guard(), "hand.R")
    placed = place()
    operator = SHIELD_CAST_OT_add_shields
    outcome = run_job(operator.command_job(operator.resolve_options({})))
    assert outcome.results == (placed,) and "use Object Mode" in outcome.summary
    select(rig)
    outcome = run_job(operator.command_job(operator.resolve_options({})))
    assert len(outcome.results) == 2 and "Object Mode" not in outcome.summary
