"""Files of every stored format open whole.

format-1.blend is the demo scene, saved by Blender 4.2, with a baked shield on the right hand and
some settings changed. format-2.blend is the same scene with a sphere as a force field, a fading
shield, a baked one, a live beam and bounced shots. format-2-more.blend has a copied object, a pin
under Subdivision, a live ray, and bounced particles and node points. format-3.blend has a guarded
volley that breaks a shield, with sparks, lights and bloom, a hull that follows a second character,
and a live shield on an ellipsoid. format-3-more.blend has a guarded and wearing volley, a second
one with a turning gun and a shot from Shoot Here, and two named searches that break a hull on cue.
format-4.blend has a guarded volley at two characters, with a lobbed, a deflected and a red shot, a
break and scorch marks, and a volley that one of them fires. format-5.blend has a fight like that,
and a search of the artist's own shot. format-6.blend adds a third character, with a strapped prop
and a shield that appears when needed, under arrows with defences and a baked block. None is made
again: a new format adds a file.
"""

import re
from contextlib import contextmanager

import bpy
import numpy as np
import pytest
from bodies import played
from checkout import ROOT
from fights import assert_plays_as_listed, breaking, looks_out_of_date
from flying import drawn_shots
from oracles import close
from scenes import go_to, ops, place, pointer, refused, reopen, select, track, where
from shield_cast import api
from shield_cast.scene.common.formats import FORMAT
from shield_cast.scene.common.metadata import Role, find_objects, get_role
from shield_cast.scene.fight.impacts.records import find_table
from shield_cast.scene.fight.impacts.settings import find_searches
from shield_cast.scene.fight.volley.shots import read_stored_shots
from shield_cast.scene.shields.bake import is_bake_stale
from shield_cast.scene.shields.settings import read_settings


@pytest.fixture(params=[1])
def objects(request):
    path = ROOT / "tests" / "data" / f"format-{request.param}.blend"
    bpy.ops.wm.open_mainfile(filepath=str(path))
    return bpy.data.objects


def firsts(hits):
    """Return each shot's first impact."""
    return list({hit.name: hit for hit in reversed(hits)}.values())


def list_guarded():
    """Return the names of all that the scene's guards block."""
    guards = find_objects(Role.GUARD)
    return {shot.name for guard in guards for shot in guard["shield_cast"]["shots"].values()}


def test_settings_and_cylinders(objects):
    settings = bpy.context.scene.shield_cast
    assert (settings.aim, settings.caps, settings.shape) == ("NEG_Y", "WALL", "DISC")
    assert (settings.bake.on_miss, settings.impacts.projectiles.name) == ("HIDE", "Volley")
    assert settings.cylinder == objects["Cylinder Guard"]
    close(api.cylinder_of(settings.cylinder).radius, settings.cylinder["radius"])


@pytest.mark.parametrize("name", ["Shield hand.L", "Shield hand.R", "Shield Point"])
def test_live_baked_and_pinned_results_move_as_a_new_bake_does(objects, name):
    stored = track(objects[name], range(1, 25))
    assert (stored[0] != stored[-1]).any()
    api.bake([objects[name]])
    close(track(objects[name], range(1, 25)), stored, 2e-4)


def test_a_still_result_is_solved_again(objects):
    marker = objects["Marker shin.R"]
    stored, marker.location = where(marker), (9, 9, 9)
    go_to(1)
    api.update([marker])
    close(where(marker), stored)


def test_impacts_are_replaced_with_their_markers(objects):
    before = sorted(objects.keys()), len(bpy.context.scene.timeline_markers)
    ops.find_impacts(markers=True)
    kept = sorted(set(before[0]).intersection(objects.keys()))
    assert len(find_objects(Role.FLARE)) == 8
    assert (kept, len(bpy.context.scene.timeline_markers)) == before


@pytest.mark.slow
def test_format_2_plays_is_solved_again_and_clears():
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-2.blend"))
    objects, frames = bpy.data.objects, range(10, 25)
    assert objects["Shield hand.R"]["strength"] == 0
    assert read_settings(objects["Shield head"]).is_baked
    for name in ("Shield hand.L", "Shield hand.R", "Shield head", "Shield Point", "Beam hand.R"):
        stored = track(objects[name], frames)
        api.bake(objects[name])
        close(track(objects[name], frames), stored, 5e-4)
    bounced = track(objects["Bolt 1"], frames)
    api.clear_impacts()
    assert (track(objects["Bolt 1"], frames) != bounced).any()
    assert "Impact Bolt 1" not in objects and not bpy.context.scene.timeline_markers


@pytest.mark.slow
def test_format_2_copies_pins_particles_and_points():
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-2-more.blend"))
    objects, frames = bpy.data.objects, range(10, 20)
    assert not is_bake_stale(read_settings(objects["Shield head"]))
    assert not api.is_out_of_date()
    for name in ("Shield hand.R", "Shield head", "Shield Point", "Marker shin.L"):
        stored = track(objects[name], frames)
        api.bake(objects[name], frame_end=24)
        close(track(objects[name], frames), stored, 5e-4)
    assert objects["Boss.001"].parent == objects["Shield hand.R"]

    def least_x(*names):
        track(objects["Gun"], range(1, 13))
        return [drawn_shots(objects[name])[:, 0, 3].min() for name in names]

    bounced = least_x("Gun Shots", "Nodes")
    assert min(bounced) > 1.5, "none is through the wall"
    ops.find_impacts()
    close(least_x("Gun Shots", "Nodes"), bounced, 1e-3)
    assert api.clear_impacts().summary == "Cleared 19 impacts"
    assert max(least_x("Gun", "Nodes")) < 0 and not bpy.context.scene.timeline_markers
    assert not [name for name in objects.keys() if re.search("Impact|Course|Ripple|Shots", name)]  # noqa: SIM118


@pytest.mark.slow
def test_format_3_plays_is_worked_out_again_and_clears():
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests" / "data" / "format-3.blend"))
    objects = bpy.data.objects
    moving = [objects[name] for name in ("Shield hand.L", "Shield hand.R", "Shield Hand")]
    assert not api.is_out_of_date()
    assert "Shards Shield hand.L" in objects and breaking()

    def seen():
        go_to(33)
        return [*(track(obj, [9, 33]) for obj in moving)], breaking()

    hull = objects["Hull Other"]
    (tracks, breaks), reach = seen(), np.array(hull.dimensions)
    struck = [(hit.name, hit.target) for hit in api.impacts()]
    api.update([objects["Volley"], *moving])
    # Today's guard meets the same shots with the same shields, nearer to the hands.
    assert [(hit.name, hit.target) for hit in api.impacts()] == struck
    assert_plays_as_listed()
    close(seen()[0][2], tracks[2], 1e-3)
    assert seen()[1] == breaks
    close(hull.dimensions, reach)
    api.fit_again(hull)
    api.remove([objects["Volley"], hull])
    api.remove_bloom()
    assert not [obj for obj in objects if get_role(obj) in {Role.EFFECT, Role.GUARD, Role.VOLLEY}]


@pytest.mark.slow
def test_format_3_becomes_one_fight_with_the_same_shots():
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-3-more.blend"))
    objects, stored = bpy.data.objects, api.impacts()
    assert len(stored) == 17 and not api.is_out_of_date()
    assert sorted(find_searches()) == ["North", "South"]
    assert [len(read_stored_shots(objects[name])) for name in ("Volley", "Volley.001")] == [8, 4]
    assert_plays_as_listed()
    again = api.update_fight().impacts
    assert [(h.name, h.target, h.broke) for h in again] == [
        (h.name, h.target, h.broke) for h in stored
    ]
    for old, new in zip(stored, again, strict=True):
        # Today's guard holds a shield nearer to the hand, so its shots fly a little longer.
        is_guarded = new.projectile.name == "Volley"
        close(new.frame - old.frame, 0.2 * is_guarded, 0.15 if is_guarded else 0.01)
    assert_plays_as_listed()
    assert len(bpy.context.scene.timeline_markers) == 2 and len(objects["Turret"].constraints) == 1
    api.cancel_break(objects["Hull Crate"])
    api.remove(objects["Fight"])
    left = {get_role(obj) for obj in objects}
    assert left == {None, Role.RESULT, Role.CYLINDER, Role.HULL, Role.HELPER}
    assert not bpy.context.scene.timeline_markers and not bpy.data.lights


@pytest.mark.parametrize("objects", [4, 5, 6], indirect=True)
def test_a_fight_since_format_4_plays_and_is_solved_again_to_the_same(objects):
    stored = api.impacts()
    shots = api.shots_of(objects["Volley"])
    assert_plays_as_listed()
    assert not api.is_out_of_date() and len(breaking()) == 1
    assert (shots[0].arc, shots[1].size, shots[1].colour) == (0.5, 0.0625, (1, 0, 0))
    assert shots[2].deflect_to == objects["Turret"] and "Scorches Wall" in objects
    rigs = [obj for obj in objects if obj.pose]
    poses = [played(rig, rig.pose.bones.keys(), range(1, 61, 4)) for rig in rigs]
    again = api.update_fight().impacts
    assert [(hit.name, hit.target) for hit in again] == [(hit.name, hit.target) for hit in stored]
    close([hit.location for hit in again], [hit.location for hit in stored], 5e-3)
    for rig, approved in zip(rigs, poses, strict=True):
        close(played(rig, rig.pose.bones.keys(), range(1, 61, 4))[..., 3], approved[..., 3], 2e-3)


@pytest.mark.parametrize("objects", [5], indirect=True)
def test_a_stored_guard_gets_its_legs_when_guard_is_pressed_again(objects):
    rig = objects["Guard"]
    hips = played(rig, ["hips"], range(1, 61, 4))[..., 3]
    api.guard(rig, objects["Volley"])
    assert np.abs(played(rig, ["hips"], range(1, 61, 4))[..., 3] - hips).max() > 0.02


@pytest.mark.parametrize("objects", [6], indirect=True)
def test_format_6_has_its_defences_its_bake_and_its_prop(objects):
    for _ in range(2):
        baked, dodged, left, _ = api.shots_of(objects["Directed"])
        assert (baked.block, dodged.defence, dodged.fate) == ("BAKED", "DODGE", "MISSED")
        assert next(hit.target for hit in api.impacts() if hit.name == left.name).name == "Buckler"
        api.update_fight()


@pytest.mark.parametrize("objects", [4, 5, 6], indirect=True)
def test_a_fight_since_format_4_takes_a_note(objects):
    before = {hit.name: hit.frame for hit in firsts(api.impacts())}
    shot = api.shots_of(objects["Volley"])[-1]
    api.edit_shot(objects["Volley"], shot.name, frame=shot.frame + 2)
    noted = api.impacts()
    after = {hit.name: hit.frame for hit in firsts(noted)}
    assert after.keys() == before.keys()
    close(after[shot.name] - before[shot.name], 2, 0.3)
    assert not api.is_out_of_date()
    assert find_table(objects["Fight"], "Poses")
    assert not [obj for obj in objects if "Footprints" in obj.name]
    assert_plays_as_listed()
    again = api.update_fight().impacts
    assert [(hit.name, hit.target) for hit in again] == [(hit.name, hit.target) for hit in noted]
    close([hit.location for hit in again], [hit.location for hit in noted], 5e-3)


@pytest.mark.parametrize("objects", [5], indirect=True)
def test_format_5_has_its_tables_and_does_without_the_record_of_its_solve(objects):
    assert bpy.context.scene.shield_cast.format == 5
    assert "settings" in objects["Fight"]["shield_cast"]["checksums"] and ".Poses" in objects
    assert objects["Volley"].shield_cast_guard and "guard" not in objects["Volley"]
    assert list(find_searches()) == ["Arrows"]
    struck = [(hit.name, hit.target) for hit in api.impacts()]
    objects.remove(objects[".Solve"])
    assert not api.is_out_of_date()
    api.edit_shot(objects["Volley"], "Volley #0", colour=(0, 1, 0))
    assert [(hit.name, hit.target) for hit in api.impacts()] == struck and ".Solve" in objects


def open_after_an_edit(name, edit, tmp_path):
    """Open a stored file as if its own release had saved it after `edit`, with no Update."""
    with handlers_off():
        bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests" / "data" / f"{name}.blend"))
        edit(bpy.data.objects)
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "edited.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "edited.blend"))
    return bpy.data.objects


@contextmanager
def handlers_off():
    """Meanwhile, the add-on converts nothing as a file is opened or saved."""
    lists = (bpy.app.handlers.load_post, bpy.app.handlers.save_pre)
    ours = [(handlers, h) for handlers in lists for h in handlers if "shield_cast" in h.__module__]
    for handlers, handler in ours:
        handlers.remove(handler)
    try:
        yield
    finally:
        for handlers, handler in ours:
            handlers.append(handler)


def test_format_4_stays_up_to_date_until_it_is_edited(tmp_path):
    def check_unconverted(objects):
        assert "settings" not in objects["Fight"]["shield_cast"]["checksums"]

    objects = open_after_an_edit("format-4", check_unconverted, tmp_path)
    assert "settings" in objects["Fight"]["shield_cast"]["checksums"]
    assert not looks_out_of_date() and not api.is_out_of_date()
    objects = reopen(tmp_path / "converted.blend")
    assert not api.is_out_of_date()
    objects["Volley"]["arc"] = 0.25
    assert api.is_out_of_date()


def move_the_wall(objects):
    objects["Wall"].location.y += 1


def change_the_seed(objects):
    objects["Volley"]["seed"] += 1


@pytest.mark.parametrize("edit", [move_the_wall, change_the_seed])
def test_format_4_that_was_saved_after_an_edit_is_out_of_date(edit, tmp_path):
    open_after_an_edit("format-4", edit, tmp_path)
    assert looks_out_of_date() and api.is_out_of_date()
    reopen(tmp_path / "converted.blend")
    assert api.is_out_of_date()
    api.update_fight()
    assert not api.is_out_of_date()


@pytest.mark.parametrize("objects", ["3-more", 4, 5], indirect=True)
def test_a_stored_volley_stays_on_its_guard_or_off_it(objects):
    volleys = [objects["Volley"], objects["Volley.001"]]
    assert [volley.shield_cast_guard for volley in volleys] == [True, False]
    api.update_fight()
    assert list_guarded() == {"Volley"}
    assert not any("guard" in obj or "guarded" in obj["shield_cast"] for obj in volleys)


@pytest.mark.parametrize(
    ("name", "volley", "is_ticked", "guarded"),
    [
        ("format-3-more", "Volley.001", True, {"Volley", "Volley.001"}),
        ("format-4", "Volley.001", True, {"Volley", "Volley.001"}),
        ("format-4", "Volley", False, set()),
        ("format-5", "Volley", False, set()),
    ],
)
def test_a_tick_that_was_saved_with_no_update_is_followed(
    name, volley, is_ticked, guarded, tmp_path
):
    def tick(objects):
        objects[volley]["guard"] = is_ticked

    objects = open_after_an_edit(name, tick, tmp_path)
    assert objects[volley].shield_cast_guard == is_ticked
    # Format 3 has no checksum of the ticks.
    assert api.is_out_of_date() or name == "format-3-more"
    api.update_fight()
    assert list_guarded() == guarded


def test_guards_that_were_deleted_in_format_4_stay_gone(tmp_path):
    def delete_guards(_):
        select(*find_objects(Role.GUARD))
        bpy.ops.object.delete()

    objects = open_after_an_edit("format-4", delete_guards, tmp_path)
    api.update_fight()
    assert not find_objects(Role.GUARD) and not objects["Volley"].shield_cast_guard


@pytest.mark.parametrize(("name", "is_used"), [("format-3", True), ("format-4", False)])
def test_only_a_panel_from_before_format_4_has_its_lifetime_switched_on(name, is_used, tmp_path):
    def set_lifetime(_):
        bpy.context.scene.shield_cast.volley.lifetime = 20

    open_after_an_edit(name, set_lifetime, tmp_path)
    assert bpy.context.scene.shield_cast.volley.use_lifetime == is_used


@pytest.mark.parametrize("objects", [4], indirect=True)
def test_a_panel_of_format_4_has_todays_defaults(objects):
    settings = bpy.context.scene.shield_cast
    assert settings.format == 4
    assert settings.guard.arms and settings.impacts.lights and settings.impacts.sparks == 45


def test_an_older_fight_that_was_saved_out_of_date_says_so():
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-3-more.blend"))
    bpy.data.objects["Crate"].driver_add("delta_location", 2).driver.expression = "0.2"
    assert api.is_out_of_date()


def test_a_newer_format_is_refused():
    pointer()
    place()["shield_cast"]["format"] = FORMAT + 1
    with refused("newer Shield Cast"):
        ops.update()


def test_an_unknown_kind_is_refused_not_read_as_all_meshes():
    pointer()
    place()["shield_cast"]["recipe"]["target"]["kind"] = "TORUS"
    with refused('does not know the kind "TORUS"'):
        ops.update()


def test_a_change_stores_todays_format_and_reading_stores_nothing(objects):
    shield = objects["Shield hand.R"]
    assert read_settings(shield).is_baked and shield["shield_cast"]["format"] == 1
    api.clear_bake(shield)
    assert shield["shield_cast"]["format"] == FORMAT and not read_settings(shield).is_baked


def test_saving_writes_the_settings_format_but_never_lowers_it(objects, tmp_path):
    assert bpy.context.scene.shield_cast.format == 1
    reopen(tmp_path / "saved.blend")
    assert bpy.context.scene.shield_cast.format == FORMAT
    bpy.context.scene.shield_cast.format = FORMAT + 1
    reopen(tmp_path / "saved.blend")
    with refused("newer Shield Cast"):
        ops.place_shield()


@pytest.mark.parametrize("overridden", [False, True])
def test_old_objects_that_cannot_be_rewritten_still_work(overridden, tmp_path):
    with bpy.data.libraries.load(str(ROOT / "tests/data/format-1.blend"), link=True) as (_, wanted):
        wanted.objects = ["Shield hand.L", "Cylinder Guard", "Guard", "Guard Body"]
    kit = list(wanted.objects)
    for obj in kit:
        bpy.context.collection.objects.link(obj)
    if overridden:
        kit = [obj.override_create(remap_local_usages=True) for obj in kit]
    old, cylinder, rig, _ = kit
    (new,) = api.place_shield(api.Source(rig, "hand.L"), cylinder=cylinder, live=True).results
    close(track(new, [3, 40])[..., 3], track(old, [3, 40])[..., 3])
    assert old in api.export(tmp_path / "clip.glb", frame_end=2).results
    assert old["shield_cast"]["format"] == cylinder["shield_cast"]["format"] == 1


@pytest.mark.parametrize("entries", [{"edition": 0}, {"format": 99}])
def test_a_material_of_another_age_is_left_as_it_is(entries):
    pointer()
    old = place().data.materials[0]
    old["shield_cast"].update(entries)
    old.roughness = 0.125
    new = place().data.materials[0]
    assert new != old and old.roughness == 0.125 and place().data.materials[0] == new


def test_a_saved_panel_keeps_arms_off_and_a_new_one_has_them(tmp_path):
    assert bpy.context.scene.shield_cast.guard.arms
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-3.blend"))
    assert not bpy.context.scene.shield_cast.guard.arms
    reopen(tmp_path / "again.blend")
    assert not bpy.context.scene.shield_cast.guard.arms
