"""A scene has one fight, which one Update solves, whatever was done to it."""

import random

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from fights import (
    assert_nothing_left,
    assert_plays_as_listed,
    firsts,
    looks_out_of_date,
    short_fighter,
)
from flying import shot
from habits import Habits
from oracles import close
from scenes import change, cube, fingerprint, go_to, link, select, track
from shield_cast import api
from shield_cast.scene.common.metadata import Role, find_objects
from shield_cast.scene.fight.volley.shots import read_stored_shots


def listed(hits=None):
    """What a fight is, less the names that a copy changes."""
    hits = api.impacts() if hits is None else hits
    return [(hit.index, hit.kind, hit.broke, round(hit.frame, 2)) for hit in hits]


def named(word):
    return [obj for obj in bpy.data.objects if word in obj.name]


def put_all_in_one_collection():
    scene, kit = bpy.context.scene, bpy.data.collections.new("Kit")
    for obj in scene.collection.objects[:]:
        kit.objects.link(obj), scene.collection.objects.unlink(obj)
    for child in scene.collection.children[:]:
        kit.children.link(child), scene.collection.children.unlink(child)
    scene.collection.children.link(kit)


def delete(*objects):
    select(*objects)
    bpy.ops.object.delete()


def duplicate(obj):
    select(obj)
    bpy.ops.object.duplicate()
    return bpy.context.object


@pytest.mark.slow
def test_a_guarded_volley_leaves_no_earlier_shot_in_the_air():
    rig = short_fighter()
    first = api.add_volley(rig, count=6).shots
    before = read_stored_shots(first)
    api.add_volley(rig, count=4, at="BODY", guard=True, seed=1)
    assert_plays_as_listed()
    api.clear_guard(rig)
    assert_plays_as_listed()
    assert read_stored_shots(first) == before and len(firsts(api.update(first))) == 6
    assert len(named("Sparks")) == 2, "one object, and its colours"
    assert len(named("Flashes")) == 3, "and the spots on the shields"
    assert len(bpy.data.lights) <= 8


@pytest.mark.slow
def test_a_break_on_a_guarded_hit_stays_on_that_hit():
    volley = api.add_volley(short_fighter(), count=6, at="BODY", guard=True)
    hits = firsts(volley)
    api.break_here(hits[3])
    broken = api.impacts()
    assert [(hit.name, hit.target) for hit in broken if hit.broke] == [
        (hits[3].name, hits[3].target)
    ]
    close(
        [hit.location for hit in firsts(api.update_fight())[:4]],
        [h.location for h in hits[:4]],
        1e-3,
    )
    assert listed() == listed(broken)


@pytest.mark.slow
def test_removing_one_of_two_wearing_volleys():
    rig = short_fighter()
    api.add_volley(rig, count=4, damage=0.34)
    alone = listed()
    second = api.add_volley(rig, count=4, damage=0.34, seed=1)
    assert any(hit.broke for hit in api.impacts())
    api.remove(second.shots)
    assert listed() == alone and not api.is_out_of_date()


@pytest.mark.slow
@pytest.mark.parametrize("way", ["copy", "append"])
def test_a_copied_or_appended_fight_is_the_same(way, tmp_path):
    rig = short_fighter()
    bare = len(bpy.context.scene.objects)
    api.add_volley(rig, count=5, damage=0.4, at="BODY", guard=True, turn_guns=True)
    original, expected = bpy.context.scene, listed()
    if way == "copy":
        bpy.ops.scene.new(type="FULL_COPY")
    else:
        put_all_in_one_collection()
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "first.blend"))
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.context.scene.frame_end = 40
        bpy.ops.wm.append(directory=str(tmp_path / "first.blend/Collection"), filename="Kit")
    scene = bpy.context.scene
    assert listed() == expected and not api.is_out_of_date()
    (volley,) = find_objects(Role.VOLLEY)
    assert listed(api.update(volley).impacts) == expected
    assert_plays_as_listed()
    api.remove(volley)
    assert len(scene.objects) == bare and not api.impacts()
    if way == "copy":
        bpy.context.window.scene = original
        assert listed() == expected
        assert_plays_as_listed()
    else:
        assert len(bpy.data.objects) == bare


def test_everything_parented_and_moved():
    before = api.add_volley(short_fighter(), count=4).impacts
    root = link("Root")
    for obj in bpy.context.scene.objects:
        if not (obj.parent or obj == root):
            obj.parent = root
    change(root, location=(5, 0, 0))
    assert api.is_out_of_date()
    after = api.update_fight().impacts
    close(
        [hit.location for hit in after],
        [hit.location + np.array([5, 0, 0]) for hit in before],
        1e-3,
    )
    assert_plays_as_listed()
    go_to(after[0].frame + 0.1)
    flash = world_triangles([bpy.data.objects["Flashes"]]).reshape(-1, 3)
    assert np.linalg.norm(flash - after[0].location, axis=1).min() < 0.05


@pytest.mark.slow
def test_a_search_of_a_volley_adds_only_its_markers():
    rig, markers = short_fighter(), bpy.context.scene.timeline_markers
    volley = api.add_volley(rig, count=4)
    sparks = len(bpy.data.objects["Sparks"].data.vertices)
    found = api.find_impacts(volley.shots, rig, markers=True)
    assert listed() == listed(volley.impacts) and len(found.results) == len(markers) == 4
    assert len(named("Sparks")) == 2 and len(bpy.data.objects["Sparks"].data.vertices) == sparks
    volley.shots["seed"] = 7
    assert [round(h.frame) for h in api.update_fight().impacts] == sorted(m.frame for m in markers)
    api.clear_impacts()
    assert not markers
    volley.shots["markers"] = True
    assert len(api.update_fight().impacts) == len(markers) == 4


def test_a_copy_of_a_volley_and_a_deleted_one_leave_nothing():
    rig, gun = short_fighter(), link("Turret", location=(2, -5, 1.4))
    bare = fingerprint()
    volley = api.add_volley(rig, guns=gun, count=3, turn_guns=True).shots
    turns = track(gun, [5, 20])
    api.remove(duplicate(volley))
    close(track(gun, [5, 20]), turns)
    assert len(gun.constraints) == 1
    guarded = api.add_volley(rig, count=3, at="BODY", guard=True).shots
    delete(volley, guarded)
    assert api.is_out_of_date()
    api.update_fight()
    go_to(1)
    assert_nothing_left(bare)


def reverse_the_strip(rig):
    rig.animation_data.nla_tracks[0].strips[0].use_reverse = True


def fade_the_strip(rig):
    """No checksum lists this."""
    rig.animation_data.nla_tracks[0].strips[0].blend_out = 70


def drive_for_a_moment(rig):
    rig.driver_add("location", 0).driver.expression = "0.1 if frame==17 else 0"


@pytest.mark.slow
@pytest.mark.parametrize("edit", [reverse_the_strip, fade_the_strip, drive_for_a_moment])
def test_any_edit_that_moves_a_target_is_noticed(edit):
    rig = short_fighter()
    animation = rig.animation_data
    animation.nla_tracks.new().strips.new("Clip", 1, animation.action)
    animation.action = None
    rig.driver_add("location", 0).driver.expression = "0"
    api.add_volley(rig, count=2)
    assert not api.is_out_of_date() and not (go_to(17) or looks_out_of_date())
    go_to(1), edit(rig)
    assert api.is_out_of_date() and (go_to(17) or looks_out_of_date())
    api.update_fight()
    assert not api.is_out_of_date()


def test_raising_a_gun_changes_no_frame_and_a_lost_shot_is_named():
    volley = api.add_volley(short_fighter(), count=6)
    before = [(hit.name, hit.target, round(hit.frame)) for hit in firsts(volley)]
    gun = read_stored_shots(volley.shots)[0].gun.object
    gun.location.z += 0.3
    assert [(h.name, h.target, round(h.frame)) for h in firsts(api.update_fight())] == before
    place, gun.location = gun.location.copy(), -gun.location
    (warning,) = api.update_fight().warnings
    assert (
        '"Volley #0"' in warning
        and "faces away" in warning
        and len(read_stored_shots(volley.shots)) == 6
    )
    gun.location = place
    assert [(h.name, h.target, round(h.frame)) for h in firsts(api.update_fight())] == before


def test_an_export_solves_a_stale_fight_first(tmp_path):
    rig = short_fighter()
    before = api.add_volley(rig, count=2).impacts
    change(rig, location=(0.5, 0, 0))
    assert "out of date" in api.export(tmp_path / "fight.glb").summary
    close(api.impacts()[0].location - before[0].location, (0.5, 0, 0), 0.01)


def test_what_the_artist_did_to_the_effects_outlives_an_update():
    volley = api.add_volley(short_fighter(), count=3).shots
    own = bpy.data.collections.new("Mine")
    bpy.context.scene.collection.children.link(own)
    sparks, lamp = bpy.data.objects["Sparks"], bpy.data.objects["Flash Light"]
    sparks.users_collection[0].objects.unlink(sparks), own.objects.link(sparks)
    sparks.hide_render, lamp.data.shadow_soft_size = True, 0.5
    volley["seed"] = 3
    api.update_fight()
    assert sparks.hide_render and sparks.users_collection[:] == (own,) and len(named("Sparks")) == 2
    assert lamp.data.shadow_soft_size == 0.5 and lamp.animation_data.action


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_random_commands_and_edits(seed):
    chance, rig = random.Random(seed), short_fighter()
    crate = cube(location=(4, -1, 1), scale=(0.4, 0.5, 0.6), rotation_euler=(0, 0, 0.3))
    habits = Habits(chance, rig, crate)
    bare = fingerprint()
    arrows = [shot((0, 0, 1.3), frame, (0, 0.8, 0)) for frame in (12, 25)]

    def volley():
        return chance.choice(find_objects(Role.VOLLEY) or [add().shots])

    def add():
        guarded = chance.random() < 0.5
        options = {"damage": chance.choice([0, 0.4]), "seed": chance.randrange(99), "count": 3}
        return api.add_volley(rig, at="BODY" if guarded else "SHIELDS", guard=guarded, **options)

    def break_one():
        if hits := [hit for hit in api.impacts() if hit.kind == "SHIELD"]:
            api.break_here(chance.choice(hits))

    steps = [
        add,
        break_one,
        lambda: api.guard(rig, [*arrows, volley()]),
        lambda: api.clear_guard(rig),
        lambda: api.find_impacts(arrows, rig, name="Own", response="BOUNCE", damage=0.3),
        lambda: api.remove(volley()),
        lambda: delete(volley()),
        lambda: duplicate(volley()).__setitem__("seed", chance.randrange(99)),
        lambda: change(rig, location=(chance.uniform(-0.2, 0.2), 0, 0)),
    ]
    for step in [add, *chance.sample(steps, 5)]:
        step()
        if chance.random() < 0.5:
            api.update_fight()
            habits.do_some(2)
            # What is hidden cannot be selected for the next step.
            habits.show_all()
    habits.undo()
    api.update_fight()
    assert_plays_as_listed()
    once = (
        go_to(1) or fingerprint(),
        [(hit.name, hit.frame, *hit.location) for hit in api.impacts()],
    )
    assert not api.is_out_of_date()
    api.update_fight()
    again, keys = fingerprint(), once[0].pop("keys")
    for name, curves in again.pop("keys").items():
        for curve, earlier in zip(curves, keys[name], strict=True):
            close(curve, earlier, 1e-6)
    assert again == once[0] and [hit.name for hit in api.impacts()] == [hit[0] for hit in once[1]]
    close([(hit.frame, *hit.location) for hit in api.impacts()], [hit[1:] for hit in once[1]], 1e-6)
    api.remove([*find_objects(Role.VOLLEY), *find_objects(Role.GUARD), *find_objects(Role.SEARCH)])
    assert not any(arrow.constraints for arrow in arrows)
    bpy.data.batch_remove([*arrows, *(arrow.animation_data.action for arrow in arrows)])
    bpy.data.collections.remove(bpy.data.collections["Shots"])
    assert_nothing_left(bare)
