"""Deleting what a shield stands on or follows, and deleting a pinned one."""

import bpy
import pytest
from fights import fighter
from oracles import close
from scenes import (
    change,
    cube,
    go_to,
    link,
    ops,
    place,
    pointer,
    select,
    the_cylinder,
    track,
    where,
)
from shield_cast import api
from shield_cast.scene.common.metadata import Role, find_objects


def press_x(obj):
    select(obj)
    bpy.ops.object.delete()


def delete_in_a_script(obj):
    bpy.data.objects.remove(obj)


WAYS = pytest.mark.parametrize("delete", [api.remove, press_x, delete_in_a_script])


@WAYS
def test_a_shield_stays_where_it_was_until_update_gives_it_a_volume(delete):
    rig = fighter(last=10)
    shields = find_objects(Role.RESULT)
    before = [track(shield, [8, 3]) for shield in shields]
    delete(the_cylinder())
    go_to(3)
    close([where(shield) for shield in shields], [poses[1, :3, 3] for poses in before])
    select(*shields, rig)
    ops.update_all()
    close([track(shield, [8, 3]) for shield in shields], before, 1e-4)
    assert the_cylinder()


@pytest.mark.slow
@WAYS
def test_the_fight_goes_on_without_the_cylinder(delete, tmp_path):
    rig = fighter(last=30)
    cylinder = the_cylinder()
    volley = api.add_volley(rig, count=2, guard=True).shots
    delete(cylinder)
    api.update_fight()
    api.export(str(tmp_path / "fight.glb"))
    api.deal_again(volley)
    api.add_shields(rig)
    assert len(find_objects(Role.RESULT)) == 2
    outcome = api.update_fight()
    assert not outcome.reached_body and not outcome.warnings
    delete(find_objects(Role.CYLINDER)[0])
    api.clear_impacts()
    api.clear_guard(rig)
    api.remove([volley, *find_objects(Role.RESULT)])
    assert not [obj for obj in bpy.context.scene.objects if "shield_cast" in obj]


def test_a_live_shield_stays_when_its_source_is_deleted():
    source = pointer(location=(0.2, 0.3, 0), rotation_euler=(1, 0, 2))
    shield = place(live=True)
    before = where(shield)
    delete_in_a_script(source)
    close(where(shield), before)


def pin_to(box, height):
    source = api.Source(origin=(5, 0, height), direction=(-1, 0, 0))
    return api.place_on_meshes(source, objects=box, pin=True).results[0]


def test_a_pin_stays_when_its_mesh_is_deleted():
    box = cube()
    pinned = pin_to(box, 0.5)
    delete_in_a_script(box)
    close(where(pinned), (1, 0, 0.5))


@pytest.mark.parametrize("delete", [press_x, delete_in_a_script])
def test_deleting_the_last_pin_leaves_nothing_on_the_mesh(delete):
    box = cube()
    first, second = pin_to(box, 0.5), pin_to(box, 0)
    delete(first)
    change(box, location=(0, 2, 0))
    close(where(second), (1, 2, 0))
    assert box.add_rest_position_attribute
    delete(second)
    link("Another")
    assert not box.keys() and not box.add_rest_position_attribute
