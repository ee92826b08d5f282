"""What the sidebar's settings and buttons do, as far as that needs no window."""

import math
from unittest.mock import MagicMock

import bpy
import pytest
from fights import fighter
from oracles import close
from scenes import AIM_X, change, guard, link, made_by, ops, place, pointer, refused, select, where
from shield_cast import api
from shield_cast.operators.context import get_settings
from shield_cast.scene.common.metadata import Role, find_objects
from shield_cast.ui.place_panels import SHIELD_CAST_PT_place
from shield_cast.ui.preview import build_selected_steps


def read_labels():
    panel = MagicMock()
    SHIELD_CAST_PT_place.draw(panel, bpy.context)
    return " ".join(call.kwargs["text"] for call in panel.mock_calls if call[0].endswith(".label"))


def test_the_limits_are_the_selected_shields():
    source = pointer(location=(0.1, 0, 0), rotation_euler=AIM_X)
    other = place()
    shield = place()
    settings = get_settings()
    settings.show_steps = True
    settings.selected_max_iterations = 2
    assert "Iterations: 2," in read_labels()
    steps = build_selected_steps().steps
    assert len(steps) == 3 and abs(where(shield)[0] - 1) > 0.01
    close(steps[-1], where(shield))
    api.update(shield)
    close(steps[-1], where(shield))

    select(source, other)
    assert settings.selected_max_iterations == settings.max_iterations == 40
    close(where(other)[0], 1, 1e-4)
    settings.selected_tolerance = 0.1
    assert 1e-4 < abs(where(other)[0] - 1) <= 0.1
    api.make_live(other)
    assert "solved exactly" in read_labels() and not build_selected_steps()
    close(where(other)[0], 1)


def test_edit_takes_the_limits_and_each_iteration_halves_the_error():
    pointer(location=(0.1, 0, 0), rotation_euler=AIM_X)
    shield = place()
    outcomes = [api.edit(shield, max_iterations=cap) for cap in (2, 3)]
    assert [outcome.iterations for outcome in outcomes] == [2, 3]
    assert outcomes[0].error == pytest.approx(2 * outcomes[1].error)
    assert "iteration cap" in outcomes[0].warnings[0]
    outcome = api.edit(shield, tolerance=1e-6, max_iterations=60)
    assert outcome.error <= 1e-6 and not outcome.warnings
    close(where(shield), (1, 0, 0), 2e-6)
    for name, value in (("tolerance", 0), ("tolerance", math.nan), ("max_iterations", -1)):
        with refused(name):
            api.edit(shield, **{name: value})


@pytest.mark.parametrize("spawn", ["EMPTY", "OBJECT", "BEAM"])
def test_type_does_not_reach_add_shields(spawn):
    select(guard())
    get_settings().spawn = spawn
    shields = made_by(ops.add_shields)
    assert [shield.name for shield in shields] == ["Shield hand.L", "Shield hand.R"]
    assert all(len(shield.data.polygons) for shield in shields)


def test_a_summary_says_what_was_made_and_no_more():
    source = api.Source(pointer())
    for spawn, count, summary in (
        ("EMPTY", 2, "2 empties"),
        ("SHIELD", 9, "9 shields"),
        ("BEAM", 1, "1 beam"),
    ):
        outcome = api.place_shield(api.fan(source, count, 1), look=api.Look(spawn))
        assert outcome.summary == f"Placed {summary}"
    assert bpy.context.scene.cycles.transparent_max_bounces > 8


@pytest.mark.slow
def test_a_script_gets_no_guard_unless_the_artist_ticked_it():
    select(fighter(last=20))
    assert get_settings("volley").guard
    ops.add_volley(count=1)
    assert not find_objects(Role.GUARD)
    get_settings("volley").guard = True
    ops.add_volley(count=1)
    assert find_objects(Role.GUARD)


@pytest.mark.slow
def test_update_does_the_fight_and_the_selected_shields():
    rig = fighter(last=20)
    volley = api.add_volley(rig, count=1).shots
    source = link("Pointer", location=(0, 0, 1), rotation_euler=AIM_X)
    (still,) = api.place_shield(api.Source(source), look=api.Look("EMPTY")).results
    select(still)
    change(source, location=(0, 0, 1.2))
    volley["arc"] = 0.5
    assert api.is_out_of_date()
    ops.update_all()
    assert not api.is_out_of_date()
    close(where(still)[2], 1.2)


@pytest.mark.slow
def test_shoot_here_takes_a_gun():
    rig = fighter(last=30)
    volley = api.add_volley(rig, count=1).shots
    bpy.context.scene.frame_set(25)
    shield = find_objects(Role.RESULT)[0]
    ahead = shield.matrix_world.col[2].xyz.normalized() * 4
    gun = link("Sniper", location=shield.matrix_world.translation + ahead)
    ops.shoot_here(target=shield.name, point=where(shield), gun=gun.name)
    (shot,) = (shot for shot in api.shots_of(volley) if shot.gun == gun)
    assert shot.frame == 25 and shot.fate == "BLOCKED"
    with refused("own target"):
        api.shoot_here(volley, shield, where(shield), gun=api.Source(rig, "hand.L"))
