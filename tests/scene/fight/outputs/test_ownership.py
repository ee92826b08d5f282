"""What the artist does to the fight's lamps, guns, flares, markers and constraints stays."""

import bpy
import numpy as np
import pytest
from checkout import ROOT
from fights import assert_nothing_left, post, short_fighter
from flying import find, shot, wall
from oracles import close
from scenes import animate, change, fingerprint, go_to, link, reopen, select, track, where
from shield_cast import api
from shield_cast.scene.common.animation import find_all_constraints_to, find_curves_on, get_drivers
from shield_cast.scene.common.guard_constraints import gather_guard_helpers
from shield_cast.scene.common.metadata import Role, find_objects, get_role, is_artists
from shield_cast.scene.shields.characters import gather_character_barriers


def fire(rig=None, **options):
    """Return a volley of two shots at a character that stands still."""
    bpy.context.scene.frame_end = 40
    return api.add_volley(rig or post(), **{"count": 2} | options).shots


def copy_of(obj, name, linked=False):
    """Press Shift D or Alt D on an object, and rename the duplicate."""
    select(obj)
    bpy.ops.object.duplicate(linked=linked)
    assert bpy.context.object != obj
    return change(bpy.context.object, name=name)


def lamps(kind=""):
    return [obj for obj in find_objects(Role.EFFECT) if obj.type == "LIGHT" and kind in obj.name]


def read_light(lamp, frame):
    go_to(frame)
    light = lamp.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    return light.energy, *light.color


def retime(volley, index, frames):
    listed = api.shots_of(volley)[index]
    api.edit_shot(volley, listed.name, frame=listed.frame + frames)
    return listed.frame + frames


def count_vertices(obj, frame):
    go_to(frame)
    return len(obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices)


@pytest.mark.parametrize("linked", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_duplicates_are_the_artists(linked):
    volley = fire()
    objects = bpy.data.objects
    frame = api.shots_of(volley)[0].frame + 1
    originals = [objects[name] for name in ("Gun", "Flash Light", "Sparks")]
    gun, lamp, sparks = (copy_of(obj, f"A {obj.name}", linked) for obj in originals)
    places, drawn = track(lamp, [frame]), count_vertices(sparks, frame)
    assert not api.is_out_of_date()
    hits = [hit.location for hit in api.impacts()]
    close([hit.location for hit in api.update_fight().impacts], hits)
    assert is_artists(gun) and is_artists(lamp) and all(map(get_role, originals))
    retime(volley, 0, 4)
    assert not api.remove(volley).warnings
    assert {"A Gun", "A Flash Light", "A Sparks"} <= set(bpy.context.scene.objects.keys())
    assert not {"Gun", "Flash Light", "Sparks", "Fight"} & set(objects.keys())
    close(track(lamp, [frame]), places)
    assert count_vertices(sparks, frame) == drawn > 0


@pytest.mark.slow
def test_guns_copied_with_their_volley_and_deleted_effects_leave_nothing():
    rig = post()
    bpy.context.scene.frame_end = 40
    bare = fingerprint()
    volley = fire(rig)
    select(*volley.children, volley)
    bpy.ops.object.duplicate()
    twin = bpy.context.object
    select(bpy.data.objects["Sparks"], *lamps())
    bpy.ops.object.delete()
    api.update_fight()
    assert {"Sparks", "Flash Light"} <= set(bpy.context.scene.objects.keys())
    api.remove([volley, twin])
    assert_nothing_left(bare)


def test_a_lamp_that_the_artist_took_over_stays_so_and_a_new_one_takes_after_it():
    volley = fire()
    (lamp,) = lamps("Flash")
    lamp.data.animation_data_clear()
    lamp.animation_data_clear()
    animate(lamp.data, "energy", {1: 10, 11: 60})
    change(lamp.data, color=(0, 1, 0), shadow_soft_size=0.7)
    change(lamp, location=(1, 2, 3))
    api.update_fight()
    volley["count"] = 12
    api.update_fight()
    assert len(lamps("Flash")) > 1
    for each in lamps("Flash"):
        close(read_light(each, 6), (35, 0, 1, 0))
        close(each.data.shadow_soft_size, 0.7)
        places = track(each, range(1, 40, 3))[:, :3, 3]
        assert np.allclose(places, (1, 2, 3)) == (each == lamp)


@pytest.mark.slow
def test_single_edits_to_a_lamp_stay_while_it_goes_on_following_the_shots(tmp_path):
    volley = fire()
    (lamp,) = lamps("Flash")
    first, last = (listed.frame for listed in api.shots_of(volley))
    (curve,) = find_curves_on(lamp, '["lit"]')
    key = min(curve.keyframe_points, key=lambda key: abs(key.co.x - first))
    key.co.y, key.type = 5000, "EXTREME"
    edited_frame = key.co.x
    curve.modifiers.new("LIMITS")
    (power,) = (each for each in get_drivers(lamp.data) if each.data_path == "energy")
    power.driver.expression = "2*lit"
    glow = change(lamps("Glow")[0], location=(0.1, 0.2, 0.5))
    glow.constraints.remove(glow.constraints[1])
    glow_name = glow.name

    objects = reopen(tmp_path / "lamps.blend")
    volley, lamp, glow = objects["Volley"], objects["Flash Light"], objects[glow_name]
    for _ in range(2):
        landing = retime(volley, 1, -2)
    api.update_fight()
    (curve,) = find_curves_on(lamp, '["lit"]')
    assert [key.co.y for key in curve.keyframe_points if key.type == "EXTREME"] == [5000]
    assert len(curve.modifiers) == 1 and len(glow.constraints) == 1
    close(read_light(lamp, edited_frame)[0], 10000, 5)
    assert read_light(lamp, landing + 0.2)[0] > 0 == read_light(lamp, last + 3)[0]
    close(glow.location, (0.1, 0.2, 0.5))


@pytest.mark.slow
def test_a_changed_lamp_waits_in_the_dark_until_it_is_needed_again():
    volley = fire(count=12)
    spare = lamps("Flash")[-1]
    spare.data.shadow_soft_size = 0.9
    volley["count"] = 1
    api.update_fight()
    assert spare in lamps() and len(lamps("Flash")) == 2
    assert not any(read_light(spare, frame)[0] for frame in range(1, 40))
    volley["count"] = 12
    api.update_fight()
    assert any(read_light(spare, frame)[0] for frame in range(1, 40))
    volley["lights"] = False
    api.update_fight()
    assert not bpy.data.lights


@pytest.mark.slow
def test_a_new_shields_lamp_takes_after_the_others_and_follows_its_own_shield():
    rig = post()
    volley = fire(rig, count=1)
    (first,) = lamps("Glow")
    first.data.driver_remove("color")
    first.data.color = (1, 0, 1)
    volley["count"] = 6
    api.update_fight()
    shields = gather_character_barriers(rig)
    assert len(lamps("Glow")) == len(shields) == 2
    change(shields[0], color=(0, 1, 0, 1))["strength"] = 0.0
    shields[0].update_tag()
    for shield in shields:
        (lamp,) = lamps(shield.name)
        power, *colour = read_light(lamp, 1)
        close(colour, (1, 0, 1))
        assert np.linalg.norm(where(lamp) - where(shield)) < 0.4
        assert (power > 0) == (shield != shields[0])


@pytest.mark.slow
def test_lamps_light_the_viewport_and_a_flash_keeps_the_hue_of_its_shot():
    volley = fire()
    assert all(lamp.visible_get() for lamp in lamps())
    (lamp,) = lamps("Flash")
    lamp.hide_set(True)
    listed = api.shots_of(volley)[0]
    api.edit_shot(volley, listed.name, colour=(0, 0, 1))
    assert lamp.hide_get()
    close(read_light(lamp, listed.frame + 0.3)[1:], (0.45, 0.35, 0.25 + 0.55))


@pytest.mark.slow
def test_changes_to_a_stored_fight_are_known_from_the_moment_that_it_opens():
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-5.blend"))
    lamp, other = lamps()[:2]
    lamp.data.driver_remove("energy")
    lamp.data.energy = 77
    other.hide_set(False)
    copy = copy_of(other, "Mine")
    api.update_fight()
    assert read_light(lamp, 9)[0] == 77 and is_artists(copy)
    assert all(each.visible_get() for each in lamps())


def test_flares_and_markers_keep_the_artists_edits():
    target, timeline = wall(), bpy.context.scene.timeline_markers
    arrows = [shot((1, 0.2 * number, 0), 5 + 3 * number, (-1, 0, 0)) for number in range(3)]
    moved, tinted, plain = find([target], markers=True).results
    change(moved, location=(4, 5, 6))
    animate(tinted, "color", {1: (1, 0, 0, 1), 9: (0, 0, 1, 1)})
    find_curves_on(tinted, "scale")[0].keyframe_points[1].co.y = 3
    copy = copy_of(plain, "A Flare")
    timeline[0].name, timeline[1].frame = "Boom", 20
    markers = sorted((marker.name, marker.frame) for marker in timeline)
    artists = [marker for marker in markers if marker[0] == "Boom" or marker[1] == 20]
    before = where(plain)
    for arrow in arrows:
        change(arrow, delta_location=(0, 0, 0.1))
    api.update_fight()
    api.update_fight()
    close(where(moved), (4, 5, 6))
    close(where(plain) - before, (0, 0, 0.1))
    close(where(copy), before)
    assert len(find_curves_on(tinted, "color")) == 4
    assert find_curves_on(tinted, "scale")[0].keyframe_points[1].co.y == 3
    assert sorted((marker.name, marker.frame) for marker in timeline) == markers
    api.clear_impacts()
    assert (
        sorted((marker.name, marker.frame) for marker in timeline) == artists and copy.users_scene
    )


@pytest.mark.slow
def test_an_effect_keeps_its_offset_but_not_that_of_another_parent():
    fire()
    sparks = change(bpy.data.objects["Sparks"], location=(0, 0, 0.1))
    flashes = change(bpy.data.objects["Flashes"], parent=None, location=(3, 0, 0))
    api.update_fight()
    close([where(sparks), where(flashes)], [(0, 0, 0.1), (0, 0, 0)])


def guard_constraints():
    """Return the guard constraints by the name of their bone or object, and their type."""
    found = find_all_constraints_to(gather_guard_helpers())
    return {(holder.name, constraint.type): constraint for holder, constraint in found}


@pytest.mark.slow
def test_changed_guard_constraints_outlive_updates_and_notes(tmp_path):
    rig = short_fighter()
    gun = link("Turret", location=(2, -5, 1.4))
    volley = fire(rig, guns=gun, at="BODY", guard=True, turn_guns=True)
    muted, renamed, fixed, scaled = [
        key for key in guard_constraints() if key[0] in rig.pose.bones
    ][:4]
    constraints = guard_constraints()
    constraints[muted].enabled = False
    change(constraints[renamed], name="Mine", remove_target_shear=True)
    constraints[fixed].driver_remove("influence")
    animate(constraints[fixed].id_data, "location", {1: (0, 0, 0)})
    for frame, influence in ((1, 0.25), (40, 0.25)):
        change(constraints[fixed], influence=influence).keyframe_insert("influence", frame=frame)
    driver = rig.animation_data.drivers.find(constraints[scaled].path_from_id("influence")).driver
    variable = driver.variables.new()
    variable.name, variable.targets[0].id, variable.targets[0].data_path = "z", gun, "location.z"
    driver.expression = "z/2"
    constraints["Turret", "DAMPED_TRACK"].influence = 0.5

    def check():
        go_to(7)
        now = guard_constraints()
        assert [key for key, constraint in now.items() if not constraint.enabled] == [muted]
        assert now[renamed].name == "Mine" and now[renamed].remove_target_shear
        assert find_curves_on(now[fixed].id_data, now[fixed].path_from_id("influence"))
        close([now[fixed].influence, now[scaled].influence], (0.25, 0.7))
        assert now["Turret", "DAMPED_TRACK"].influence == 0.5

    api.update_fight()
    check()
    volley = reopen(tmp_path / "guard.blend")["Volley"]
    retime(volley, 0, 1)
    check()
    # Meanwhile no bone has a constraint.
    for count in (0, 2):
        volley["count"] = count
        api.update_fight()
    check()
    assert not api.is_out_of_date()
    guard_constraints()["Turret", "DAMPED_TRACK"].influence = 0.4
    assert api.is_out_of_date()
    guard_constraints()[muted].enabled = True
    api.update_fight()
    assert all(constraint.enabled for constraint in guard_constraints().values())


@pytest.mark.slow
def test_a_copied_scene_has_its_own_lamps():
    fire()
    first, count = bpy.context.scene, len(lamps())
    bpy.ops.scene.new(type="FULL_COPY")
    change(lamps("Glow")[0], location=(0, 0, 2))
    api.update_fight()
    assert sum(obj.type == "LIGHT" for obj in bpy.context.scene.objects) == len(lamps()) == count
    assert max(lamp.location.z for lamp in lamps("Glow")) == 2
    api.remove(find_objects(Role.VOLLEY))
    bpy.context.window.scene = first
    api.update_fight()
    assert len(lamps()) == count and max(lamp.location.z for lamp in lamps("Glow")) < 1


@pytest.mark.slow
@pytest.mark.parametrize("way", ["remove", "delete", "fight", "only a break"])
def test_a_break_goes_with_the_last_volley_though_that_is_empty(way):
    rig = post()
    bpy.context.scene.frame_end = 40
    bare = fingerprint()
    if way == "only a break":
        api.break_here(gather_character_barriers(rig)[0], 5)
    else:
        volley = fire(rig)
        api.break_here(api.impacts()[0])
        volley["count"] = 0
        api.update_fight()
    if way == "delete":
        select(volley)
        mesh = volley.data
        bpy.ops.object.delete()
        # Blender keeps the mesh of any deleted object until the file is saved.
        bpy.data.meshes.remove(mesh)
        api.update_fight()
    else:
        api.remove(volley if way == "remove" else bpy.data.objects["Fight"])
    assert_nothing_left(bare)
