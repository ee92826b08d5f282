"""A note solves only what it can affect, and still gives the fight that Update would."""

import random
import sys

import bpy
import flying
import numpy as np
import pytest
from checkout import EXTENSION
from drawn import world_triangles
from fights import assert_plays_as_listed, fighter, looks_out_of_date, short_fighter
from habits import Habits
from oracles import close
from scenes import (
    animate,
    change,
    cube,
    fingerprint,
    go_to,
    guard,
    link,
    matrix,
    modify,
    plane,
    primitive,
    reopen,
    times_visited,
    track,
)
from shield_cast import api
from shield_cast.scene.fight.commands.notes import edit_shot_job


def describe_fight():
    """The impacts, and what plain playback shows of the fighters and the lamps."""
    hits = api.impacts()
    words = [(hit.name, hit.target.name, hit.kind, hit.broke) for hit in hits]
    objects = sorted(bpy.context.scene.objects, key=lambda obj: obj.name)
    poses = []
    for frame in range(1, bpy.context.scene.frame_end, 3):
        go_to(frame)
        poses += [matrix(obj) for obj in objects]
        poses += [np.array(bone.matrix) for obj in objects if obj.pose for bone in obj.pose.bones]
    blocks = sorted(bpy.data.objects.keys())
    return (words, blocks), [(hit.frame, *hit.location) for hit in hits], poses


def assert_update_changes_nothing():
    assert not api.is_out_of_date()
    words, places, poses = describe_fight()
    api.update_fight()
    again = describe_fight()
    assert places and again[0] == words
    close(again[1], places, 1e-3)
    close(again[2], poses, 2e-3)


def give_a_note(chance, volley):
    shot = chance.choice(api.shots_of(volley))
    notes = [
        {"frame": max(shot.frame + chance.choice([-3, -1, 2, 9]), 12)},
        {"size": chance.uniform(0.01, 0.06)},
        {"colour": (chance.random(), 0, 1)},
        {"damage": chance.choice([0, 1])},
        {"arc": chance.uniform(0, 0.4)},
        {"gun": chance.choice(api.shots_of(volley)).gun},
        None,
    ]
    note = chance.choice(notes)
    if note:
        api.edit_shot(volley, shot.name, **note)
    else:
        api.remove_shot(volley, shot.name)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 8))]
)
def test_random_notes_give_the_fight_that_update_does(seed):
    chance = random.Random(seed)
    rig = fighter()
    bpy.context.scene.frame_end = 90
    plane(20)
    animate(cube(scale=(0.3, 0.3, 1)), "location", {1: (-3, -2, 1), 90: (3, -2.5, 1)})
    volleys = [
        api.add_volley(rig, count=9, at="BODY", guard=True, damage=0.25, recharge=0.8, seed=seed),
        api.add_volley(
            rig, count=4, turn_guns=True, seed=seed, response=["BOUNCE", "STOP"][seed % 2]
        ),
    ]
    if seed % 4 > 1:
        arrows = [flying.shot((0, 0, 1.3), frame, (0, 0.8, 0)) for frame in (30, 70)]
        api.find_impacts(arrows, rig, response="BOUNCE", damage=0.3, max_bounces=1)
    crate = cube(location=(4, -1, 1), scale=(0.4, 0.5, 0.6), rotation_euler=(0, 0, 0.3))
    api.update_fight()
    go_to(60), api.shoot_here(volleys[1].shots, crate, matrix(crate)[:3] @ (-1, 0.2, 0.3, 1))
    habits = Habits(chance, rig, crate)
    for _ in range(2):
        # The first seed runs with every change, and has to be quick.
        habits.do_some(1 if seed else 0)
        for _ in range(3):
            give_a_note(chance, chance.choice(volleys).shots)
        habits.show_all()
        assert_update_changes_nothing()


def test_a_heavy_shot_lets_later_ones_through_though_they_were_not_noted():
    volley = api.add_volley(short_fighter(), count=6).shots
    first = api.shots_of(volley)[0]
    api.edit_shot(volley, first.name, damage=1)
    on_that_shield = [hit.name for hit in api.impacts() if hit.target == first.target]
    assert on_that_shield == [first.name]
    assert_update_changes_nothing()
    api.edit_shot(volley, first.name, damage=None)
    assert {shot.fate for shot in api.shots_of(volley)} == {"BLOCKED"}
    assert_update_changes_nothing()


def test_a_note_on_colour_changes_no_frame_even_in_a_file_that_was_just_opened(tmp_path):
    rig = short_fighter()
    api.add_volley(rig, count=5, at="BODY", guard=True, damage=0.5)
    arrow = flying.shot((0, 0, 1.3), 30, (0, 0.8, 0))
    api.find_impacts(arrow, rig, response="BOUNCE", look=api.Look("FLASH"))
    volley = reopen(tmp_path / "fight.blend")["Volley"]
    shot = api.shots_of(volley)[0]
    go_to(shot.frame - 3)
    kept = {
        obj: obj.session_uid
        for obj in bpy.data.objects
        if obj.name.startswith((".Guard", ".Pieces", ".Path Shot"))
    }
    assert any(hit.broke for hit in api.impacts()) and len(kept) > 5
    _, visited = times_visited(lambda: api.edit_shot(volley, shot.name, colour=(0, 1, 0)))
    assert not visited
    assert all(obj.session_uid == uid for obj, uid in kept.items()), "only what changed is written"
    lamps = [(*light.color, light.energy) for light in bpy.data.lights]
    go_to(shot.frame - 3)
    close([(*light.color, light.energy) for light in bpy.data.lights], lamps)
    assert (0, 1, 0) in [lamp[:3] for lamp in lamps]
    assert_update_changes_nothing()


@pytest.fixture
def poses(monkeypatch):
    """Each change of frame, as the names of the objects in that scene and the time."""
    seen = []
    for module in ("scene.common.clock", "scene.fight.sampling.posing"):
        module = sys.modules[f"{EXTENSION}.{module}"]

        def note(scene, time, set_time=module.set_time):
            seen.append((set(scene.objects.keys()), time))
            set_time(scene, time)

        monkeypatch.setattr(module, "set_time", note)
    return seen


def add_far_cloth():
    flag = primitive("grid", {"location": (200, 0, 3), "name": "Flag"})
    modify(flag, "CLOTH")
    return flag


def test_a_note_poses_the_skin_only_around_its_shot_and_nothing_far_away(poses):
    rig = fighter()
    bpy.context.scene.frame_end = 300
    add_far_cloth()
    volley = api.add_volley(rig, count=12, at="BODY", guard=True, frame_end=300).shots
    shot = api.shots_of(volley)[6]
    poses.clear()
    api.edit_shot(volley, shot.name, frame=shot.frame + 2)
    elsewhere = [(names, time) for names, time in poses if time != 1]
    of_skin = [time for names, time in elsewhere if "Guard Body" in names]
    assert of_skin and max(abs(time - shot.frame) for time in of_skin) < 50
    assert not any("Flag" in names for names, _ in elsewhere)
    assert len(bpy.data.scenes) == 1


@pytest.mark.slow
def test_a_note_on_one_of_a_squad_does_not_pose_the_skins_of_the_others(poses):
    rigs = [change(guard(), parent=link("Place", location=(x, 0, 0))) for x in (-6, 0, 6)]
    api.add_shields(rigs)
    volley = api.add_volley(rigs, count=12, guard=True, frame_end=72).shots
    shot = api.shots_of(volley)[6]
    skins = {skin.name: rig for rig in rigs for skin in rig.children if "Body" in skin.name}
    poses.clear()
    api.edit_shot(volley, shot.name, frame=shot.frame + 1)
    posed = {skins[name] for names, time in poses if time != 1 for name in names & skins.keys()}
    assert posed == {shot.target}
    assert_update_changes_nothing()


def test_a_note_can_bring_a_shield_into_the_way_of_a_shot_that_it_missed_before():
    rig = fighter()
    bpy.context.scene.frame_end = 70
    volley = api.add_volley(rig, count=1, guard=True, frame_start=1, frame_end=70).shots
    (noted,) = api.shots_of(volley)
    api.edit_shot(volley, noted.name, frame=20)
    block = api.impacts()[0]
    api.edit_shot(volley, noted.name, frame=60)

    # It falls steeply through the place of that block, at its time, on to a crate.
    way = np.array([0.1, 0, -1]) - 0.2 * np.array(block.normal)
    top = block.location + 4 * way
    crate = cube(location=top - (0, 0, 0.5), scale=[0.5] * 3)
    gun = link("Crane", location=block.location - 6 * way)
    stray = api.add_volley(rig, count=0, guns=gun, speed=240, frame_start=1, frame_end=70).shots
    go_to(20), api.shoot_here(stray, crate, top)

    def find_struck():
        return next(hit.target for hit in api.impacts() if hit.projectile == stray)

    assert find_struck() == crate
    api.edit_shot(volley, noted.name, frame=20)
    assert find_struck() == block.target
    api.edit_shot(volley, noted.name, frame=60)
    assert find_struck() == crate


def test_a_note_finds_a_character_that_was_moved_far_with_no_update():
    rig = fighter()
    bpy.context.scene.frame_end = 150
    api.add_volley(rig, count=1, guard=True, frame_start=1, frame_end=20)
    # By then the guard is at rest, so its motion does not show the move.
    volley = api.add_volley(rig, count=1, frame_start=130, frame_end=150).shots
    change(rig, parent=link("Place", location=(3, 0, 0)))
    (shot,) = api.shots_of(volley)
    api.edit_shot(volley, shot.name, size=0.03)
    hit = next(hit for hit in api.impacts() if hit.name == shot.name)
    assert hit.kind == "SHIELD" and hit.location[0] > 2


def test_update_leaves_the_real_scene_on_its_frame(poses):
    api.add_volley(short_fighter(), count=4, at="BODY", guard=True, damage=0.6)
    go_to(7)
    poses.clear()
    api.update_fight()
    assert {time for names, time in poses if "Volley" in names} == {7}


EDITS = {
    "move the character": lambda objects: change(objects["Guard"], location=(0.3, 0, 0)),
    "move a prop": lambda objects: change(objects["Crate"], location=(9, 8, 0)),
    "move a gun": lambda objects: change(
        objects["Gun"], delta_scale=(2, 2, 2), location=(2, -5, 2)
    ),
    "drive one frame": lambda objects: change(
        objects["Guard"].animation_data.drivers[0].driver, expression="0.1 if frame==17 else 0"
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_what_was_out_of_date_before_a_note_still_is(edit):
    rig = short_fighter()
    rig.driver_add("delta_location", 0).driver.expression = "0"
    cube(name="Crate", location=(9, 9, 0))
    volley = api.add_volley(rig, count=4, at="BODY", guard=True).shots
    shot = api.shots_of(volley)[1]
    EDITS[edit](bpy.data.objects)
    for note in ({"colour": (1, 0, 0)}, {"frame": shot.frame + 1}):
        api.edit_shot(volley, shot.name, **note)
        assert api.is_out_of_date()
    assert api.shots_of(volley)[1].fate == "BLOCKED"
    api.update_fight()
    assert not api.is_out_of_date()


def test_a_setting_that_was_changed_by_hand_is_taken_in_by_a_note():
    volley = api.add_volley(short_fighter(), count=4).shots
    volley["damage"] = 1.0
    api.edit_shot(volley, api.shots_of(volley)[-1].name, colour=(1, 0, 0))
    assert api.shots_of(volley)[0].fate == "BROKE"
    assert_update_changes_nothing()


def test_the_panel_notices_an_edit_to_a_guarded_character_on_the_current_frame():
    rig = short_fighter()
    animation = rig.animation_data
    strip = animation.nla_tracks.new().strips.new("Clip", 1, animation.action)
    animation.action = None
    api.add_volley(rig, count=4, at="BODY", guard=True)
    go_to(20)
    assert not looks_out_of_date()
    strip.blend_out = 70
    go_to(20)
    assert looks_out_of_date()


def slide_by_scene_driver(rig):
    driver = rig.driver_add("location", 0).driver
    variable = driver.variables.new()
    variable.targets[0].id_type = "SCENE"
    variable.targets[0].id = bpy.context.scene
    variable.targets[0].data_path = "frame_float"
    driver.expression = "var/20"


def slide_by_context_driver(rig):
    bpy.context.scene["pace"] = 0.05
    driver = rig.driver_add("location", 0).driver
    variable = driver.variables.new()
    variable.type = "CONTEXT_PROP"
    variable.targets[0].data_path = '["pace"]'
    driver.expression = "var*frame"


def slide_on_a_rigid_body(rig):
    raft = cube(location=(0, 0, -3))
    bpy.ops.rigidbody.object_add()
    bpy.context.scene.gravity = (1, 0, 0)
    change(rig, parent=raft, location=(0, 0, 3))


def through_a_constraint(slide):
    def follow(rig):
        leader = link("Leader")
        # Without a key, Blender does not evaluate a driver on the scene's frame again.
        leader.keyframe_insert("scale")
        slide(leader)
        rig.constraints.new("COPY_LOCATION").target = leader

    return pytest.param(follow, id=f"{slide.__name__}_through_a_constraint")


SLIDES = [slide_by_scene_driver, slide_by_context_driver, slide_on_a_rigid_body]


@pytest.mark.parametrize("slide", [*SLIDES, *map(through_a_constraint, SLIDES)])
def test_a_character_that_only_the_real_scene_can_move(slide):
    rig = short_fighter()
    slide(rig)
    volley = api.add_volley(rig, count=3).shots
    assert track(rig, range(1, 41))[-1, 0, 3] > 0.5
    shot = api.shots_of(volley)[1]
    api.edit_shot(volley, shot.name, frame=shot.frame + 1)
    assert [shot.fate for shot in api.shots_of(volley)] == ["BLOCKED"] * 3
    assert_plays_as_listed()


@pytest.mark.parametrize("when", ["frame_change_pre", "frame_change_post"])
def test_a_rig_that_a_handler_moves(when):
    rig = short_fighter()
    root = link("Root")
    change(rig, parent=root)

    def slide(scene, _):
        root.location.x = scene.frame_float / 20

    getattr(bpy.app.handlers, when).append(slide)
    try:
        volley = api.add_volley(rig, count=3, at="BODY", guard=True).shots
        shot = api.shots_of(volley)[1]
        api.edit_shot(volley, shot.name, frame=shot.frame + 1)
        assert [shot.fate for shot in api.shots_of(volley)] == ["BLOCKED"] * 3
        assert_plays_as_listed()
    finally:
        getattr(bpy.app.handlers, when).remove(slide)


@pytest.mark.parametrize("when", ["frame_change_pre", "frame_change_post"])
def test_a_wall_that_a_handler_moves_only_late(when):
    wall = change(flying.wall(), location=(0, 50, 0))
    flying.shot((0, 0, 0), 15, (-1, 0, 0))

    def bring_in(scene, _):
        place = 0 if scene.frame_current >= 10 else 50
        if wall.location.y != place:
            wall.location.y = place

    getattr(bpy.app.handlers, when).append(bring_in)
    try:
        (hit,) = flying.find([wall], frame_start=1, frame_end=20).impacts
    finally:
        getattr(bpy.app.handlers, when).remove(bring_in)
    close(hit.frame, 15)


@pytest.mark.parametrize("progress", [0.27, 0.6, 0.8])
def test_a_note_that_is_cancelled_leaves_nothing(progress):
    volley = api.add_volley(short_fighter(), count=4, at="BODY", guard=True).shots
    shot = api.shots_of(volley)[1]
    before = fingerprint()
    job = edit_shot_job(volley, shot.name, frame=shot.frame + 2)
    assert any(done > progress for done in job)
    job.close()
    assert fingerprint() == before and len(bpy.data.scenes) == 1


def test_a_shot_meets_unbaked_cloth_where_playback_has_it():
    flag = primitive("grid", {"location": (0, 0, 6), "name": "Flag"})
    modify(flag, "CLOTH")
    heights = []
    for frame in range(1, 31):
        go_to(frame)
        points = world_triangles([flag]).reshape(-1, 3)
        heights.append(points[np.hypot(points[:, 0], points[:, 1]).argmin(), 2])
    assert heights[-1] < 4
    go_to(1)
    flying.shot((0, 0, heights[26]), 27, (0, 0, 0.5))
    (hit,) = flying.find([flag], frame_start=1, frame_end=30).impacts
    close([hit.frame, hit.location[2]], [27, heights[26]], 0.01)


@pytest.mark.slow
def test_a_subdivided_skin_is_only_worked_out_where_a_shot_is_near(poses):
    rig = short_fighter()
    modify(bpy.data.objects["Guard Body"], "SUBSURF", levels=1)
    volley = api.add_volley(rig, count=4, at="BODY").shots
    shot = api.shots_of(volley)[1]
    poses.clear()
    api.edit_shot(volley, shot.name, frame=shot.frame + 1)
    subdivided = [time for names, time in poses if "Guard Body" in names and time != 1]
    assert 0 < len(subdivided) <= 8 and "Guard Body.001" not in bpy.data.objects
    assert api.shots_of(volley)[1].fate == "BODY"
    assert_plays_as_listed()
    assert_update_changes_nothing()


def test_a_skin_is_not_posed_between_frames_for_shots_that_shields_stop(poses):
    rig = short_fighter()
    body = bpy.data.objects["Guard Body"]
    modify(body, "SUBSURF", levels=1)
    modify(body, "SMOOTH")
    volley = api.add_volley(rig, count=4, at="BODY", guard=True).shots
    poses.clear()
    api.update_fight()
    assert [shot.fate for shot in api.shots_of(volley)] == ["BLOCKED"] * 4
    substeps = [time for names, time in poses if "Guard Body" in names and time % 1 >= 0.25]
    # Testing the skin all the way would take three for each shot.
    assert len(substeps) <= 4
