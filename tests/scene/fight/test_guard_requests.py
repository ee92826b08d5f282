"""Block These Shots: the guard's shots say whether a volley is guarded, and a tick only asks."""

from unittest.mock import MagicMock

import bpy
import pytest
from fights import body_hits_listed, looks_out_of_date, post
from scenes import ops, refused, reopen, select
from shield_cast import api
from shield_cast.operators.watching import is_outdated
from shield_cast.scene.common.metadata import Role, find_objects
from shield_cast.ui.fight_panels import SHIELD_CAST_PT_shields


@pytest.fixture
def rig():
    return post()


def fire(rig, **options):
    """Add a volley of one shot at the body, and return its object."""
    quick = {"count": 1, "frame_end": 40, "lights": False, "sparks": 0}
    return api.add_volley(rig, at="BODY", **quick, **options).shots


def list_guarded():
    guards = find_objects(Role.GUARD)
    return [shot for guard in guards for shot in guard["shield_cast"]["shots"].values()]


def tick_in_the_panel(volley, is_ticked):
    volley.shield_cast_guard = is_ticked


def tick_in_a_script(volley, is_ticked):
    volley["guard"] = is_ticked


def test_only_the_guard_keeps_that_a_volley_is_guarded(rig):
    volley = fire(rig, guard=True)
    assert list_guarded() == [volley] and volley.shield_cast_guard and not body_hits_listed()
    assert "guard" not in volley and "guarded" not in volley["shield_cast"]
    assert not api.is_out_of_date()


@pytest.mark.parametrize("tick", [tick_in_the_panel, tick_in_a_script])
def test_a_tick_is_out_of_date_until_an_update_follows_it(rig, tick):
    volley = fire(rig)
    for is_ticked in (True, False):
        tick(volley, is_ticked)
        assert volley.shield_cast_guard == is_ticked
        assert looks_out_of_date() and api.is_out_of_date()
        api.update(volley)
        assert list_guarded() == ([volley] if is_ticked else [])
        assert bool(body_hits_listed()) != is_ticked
        assert volley.shield_cast_guard == is_ticked and not api.is_out_of_date()
    assert not find_objects(Role.GUARD)


def test_the_panel_draws_the_tick_beside_the_list(rig):
    volley = fire(rig)
    panel = MagicMock()
    SHIELD_CAST_PT_shields.draw(panel, bpy.context)
    assert any(call.args == (volley, "shield_cast_guard") for call in panel.mock_calls)


def test_the_panel_notices_a_tick_and_that_it_is_changed_back(rig):
    volley = fire(rig, guard=True)
    assert not is_outdated()
    for is_ticked in (False, True):
        tick_in_the_panel(volley, is_ticked)
        bpy.context.view_layer.update()
        assert is_outdated() != is_ticked


def test_a_tick_outlasts_saving_and_a_refusal_and_a_note_follows_it(rig, tmp_path):
    tick_in_the_panel(fire(rig), True)
    volley = reopen(tmp_path / "ticked.blend")["Volley"]
    with refused("no time to fly"):
        api.edit_shot(volley, "Volley #0", frame=1)
    assert volley.shield_cast_guard and not list_guarded()
    api.edit_shot(volley, "Volley #0", colour=(1, 0, 0))
    assert list_guarded() == [volley] and not body_hits_listed()


def test_guard_has_the_say_over_a_tick(rig):
    volley = fire(rig, guard=True)
    tick_in_the_panel(volley, False)
    select(rig)
    ops.guard()
    assert list_guarded() == [volley] and volley.shield_cast_guard


def delete_the_guard(_rig):
    select(*find_objects(Role.GUARD))
    bpy.ops.object.delete()


@pytest.mark.parametrize("remove", [api.clear_guard, delete_the_guard])
def test_a_guard_that_is_cleared_or_deleted_stays_gone(rig, remove):
    volley = fire(rig, guard=True)
    remove(rig)
    assert not volley.shield_cast_guard
    for _ in range(2):
        api.update_fight()
        assert not find_objects(Role.GUARD) and body_hits_listed() == ["Volley #0"]


def test_a_copy_of_a_guarded_volley_is_guarded_once_it_is_ticked(rig):
    volley = fire(rig, guard=True)
    select(volley)
    bpy.ops.object.duplicate()
    copy = bpy.context.object
    api.update_fight()
    assert list_guarded() == [volley] and not copy.shield_cast_guard
    tick_in_the_panel(copy, True)
    api.update_fight()
    assert list_guarded() == [volley, copy]


def test_a_removed_volley_takes_its_tick_along(rig):
    volley = fire(rig)
    tick_in_the_panel(volley, True)
    api.remove(volley)
    assert not find_objects(Role.GUARD) and not find_objects(Role.FIGHT)
