"""A command that is refused or cancelled part of the way leaves the scene as it was."""

import bpy
import pytest
from fights import short_fighter
from oracles import close
from props import shield_prop
from scenes import (
    change,
    fingerprint,
    go_to,
    guard,
    link,
    ops,
    place,
    pointer,
    refused,
    select,
    the_cylinder,
    track,
)
from shield_cast import api
from shield_cast.operators.update_all import SHIELD_CAST_OT_update_all
from shield_cast.scene.common.metadata import Role, find_objects, is_strapped
from shield_cast.scene.fight.commands.update import remove_job
from shield_cast.scene.shields.add_shields import add_shields_job
from shield_cast.scene.shields.stranded import has_lost_volume


def press_x(obj):
    select(obj)
    bpy.ops.object.delete()


def press_escape(job):
    before = fingerprint()
    for _ in range(2):
        next(job)
    job.close()
    assert fingerprint() == before


WAYS = pytest.mark.parametrize("delete", [api.remove, press_x])


@pytest.mark.slow
@WAYS
def test_a_refused_update_restores_no_volume(delete):
    rig = short_fighter()
    shields = find_objects(Role.RESULT)
    source = link("Pointer", location=(0, 0, 1))
    (orphan,) = api.place_shield(api.Source(source)).results
    delete(the_cylinder())
    bpy.data.objects.remove(source)
    select(rig)
    with refused("was deleted"):
        api.update([*shields, orphan])
    assert all(map(has_lost_volume, shields))
    api.update(shields)
    assert not any(map(has_lost_volume, shields))


@pytest.mark.slow
@WAYS
def test_a_refused_fight_takes_back_the_update_of_the_selected_shields(delete):
    rig = short_fighter()
    volley = api.add_volley(rig, count=1).shots
    shields = find_objects(Role.RESULT)
    delete(the_cylinder())
    go_to(9)
    select(*shields)
    press_escape(SHIELD_CAST_OT_update_all.run({}))
    volley["speed"] = 0
    with refused("(?i)speed"):
        ops.update_all()
    assert all(map(has_lost_volume, shields))


@pytest.mark.slow
def test_escape_leaves_still_and_live_shields_as_they_were():
    rig = short_fighter()
    api.add_volley(rig, count=1)
    api.place_shield(api.Source(rig, "head"), look=api.Look(curved=True))
    shields = find_objects(Role.RESULT)
    before = [track(shield, [3, 30]) for shield in shields]
    select(*shields)
    press_escape(SHIELD_CAST_OT_update_all.run({}))
    close([track(shield, [3, 30]) for shield in shields], before)


@pytest.mark.slow
@WAYS
def test_a_cancelled_add_shields_restores_no_volume(delete):
    rig = short_fighter()
    delete(the_cylinder())
    select(rig)
    press_escape(add_shields_job(rig))


def test_a_refused_update_moves_no_other_shield():
    source = pointer(location=(0.1, 0, 0))
    shield = place()
    change(source, location=(0.3, 0, 0))
    with refused("not placed"):
        api.update([shield, source])


@pytest.mark.slow
@pytest.mark.parametrize("held_by", ["nothing", "a parent", "a deleted parent", "a constraint"])
def test_removing_a_prop_shows_progress_and_can_be_cancelled(held_by):
    rig = guard()
    select(rig)
    prop = shield_prop()
    if "parent" in held_by:
        change(prop, parent=link("Rack", location=(1, 2, 0)))
    if held_by == "a constraint":
        change(prop.constraints.new("CHILD_OF"), target=rig, subtarget="forearm.L")
    api.strap_shield(rig, prop)
    if held_by == "a deleted parent":
        bpy.data.objects.remove(bpy.data.objects["Rack"])
    api.add_volley(rig, count=2, frame_end=30, guard=True)
    before = track(prop, [5, 20])
    press_escape(remove_job(prop))
    close(track(prop, [5, 20]), before)
    assert is_strapped(prop) and not api.is_out_of_date()
    assert len(list(remove_job(prop))) > 2
    assert not is_strapped(prop) and not api.is_out_of_date()
