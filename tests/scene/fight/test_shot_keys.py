"""A shot leaves the list only when the artist removes it, and joins only when they add one."""

import bpy
import pytest
from checkout import ROOT
from fights import post
from scenes import animate, go_to, link, ops, reopen, select
from shield_cast import api
from shield_cast.scene.common.animation import find_curves_on
from shield_cast.scene.common.compat import get_action_curves, get_played_part, play_part
from shield_cast.scene.common.metadata import Role, find_objects


def fire(count=3, rig=None):
    bpy.context.scene.frame_end = 40
    return api.add_volley(rig or post(), count=count, lights=False, sparks=0).shots


def listed(volley):
    return [(shot.index, shot.frame, shot.size) for shot in api.shots_of(volley)]


def updated(volley):
    api.update_fight()
    return listed(volley)


def shot_curves(volley):
    return find_curves_on(volley, '["_shots"]')


def press_i(volley, frame=3):
    select(volley)
    go_to(frame)
    screen = bpy.context.window.screen
    area = next(area for area in screen.areas if area.type == "VIEW_3D")
    with bpy.context.temp_override(screen=screen, area=area):
        bpy.ops.anim.keyframe_insert()
    assert all(frame in [key.co.x for key in each.keyframe_points] for each in shot_curves(volley))


def key_the_channels(volley):
    for curve in shot_curves(volley):
        volley.keyframe_insert(curve.data_path, index=curve.array_index, frame=4)


def unlink(volley):
    volley.animation_data.action = None


def clear_animation(volley):
    volley.animation_data_clear()


def delete_the_action(volley):
    bpy.data.actions.remove(volley.animation_data.action)


def give_another_action(volley):
    other = animate(link("Other"), "color", {1: (1, 0, 0, 1), 9: (0, 0, 1, 1)})
    play_part(volley.animation_data, get_played_part(other.animation_data))


def give_a_new_action(volley):
    volley.animation_data.action = bpy.data.actions.new("New")


def give_another_volleys_action(volley):
    other = fire(2, volley["shield_cast"]["character"])
    play_part(volley.animation_data, get_played_part(other.animation_data))


def unlink_and_press_i(volley):
    unlink(volley)
    press_i(volley)


def push_down(volley):
    animation = volley.animation_data
    animation.nla_tracks.new().strips.new("Shots", 1, animation.action)
    animation.action = None


def stash(volley):
    push_down(volley)
    volley.animation_data.nla_tracks[0].mute = True


def drag_the_keys_up(volley):
    for curve in shot_curves(volley):
        curve.keyframe_points[0].co.y += 1


def bake(volley):
    select(volley)
    bpy.ops.nla.bake(frame_start=1, frame_end=8, bake_types={"OBJECT"}, use_current_action=True)


def take_the_slot_away(volley):
    if not hasattr(volley.animation_data, "action_slot"):
        pytest.skip("Actions have slots from Blender 4.4")
    volley.animation_data.action_slot = None


SLOW_HABITS = [
    key_the_channels,
    clear_animation,
    delete_the_action,
    give_another_action,
    give_a_new_action,
    give_another_volleys_action,
    push_down,
    stash,
    drag_the_keys_up,
    bake,
    take_the_slot_away,
]


@pytest.mark.parametrize(
    "habit",
    [press_i, unlink_and_press_i, *(pytest.param(h, marks=pytest.mark.slow) for h in SLOW_HABITS)],
)
def test_the_list_stays_and_its_keys_still_work(habit):
    volley = fire()
    api.edit_shot(volley, "Volley #1", size=0.06)
    before = listed(volley)
    habit(volley)
    assert updated(volley) == before
    keys = [key for curve in shot_curves(volley) for key in curve.keyframe_points]
    assert [key.co.x for key in keys] == [frame for _, frame, _ in before]
    keys[0].co.x -= 1
    assert updated(volley)[0][1] == before[0][1] - 1


@pytest.mark.slow
def test_edits_count_beside_insert_keyframes():
    volley = fire()
    first, _, third = listed(volley)
    curves = shot_curves(volley)
    curves[0].keyframe_points[0].co.x += 1
    get_action_curves(volley).remove(curves[1])
    press_i(volley, first[1] + 1)
    press_i(volley, 2)
    assert updated(volley) == [(first[0], first[1] + 1, first[2]), third]


@pytest.mark.slow
def test_a_lone_shot_is_duplicated_by_its_key_and_not_by_insert_keyframes():
    volley = fire(1)
    press_i(volley)
    ((_, frame, _),) = updated(volley)
    points = shot_curves(volley)[0].keyframe_points
    duplicate = points.insert(frame + 3, points[0].co.y)
    duplicate.back = points[0].back
    assert [shot[1] for shot in updated(volley)] == [frame, frame + 3]


@pytest.mark.slow
@pytest.mark.parametrize("is_unlinked", [False, True])
def test_deleting_every_key_empties_the_list_once(is_unlinked):
    volley = fire()
    before = listed(volley)
    for curve in shot_curves(volley):
        get_action_curves(volley).remove(curve)
    if is_unlinked:
        unlink(volley)
    assert updated(volley) == []
    for seed in (1, 0):
        volley["seed"] = seed
        api.update_fight()
    unlink(volley)
    assert updated(volley) == before


@pytest.mark.slow
def test_an_old_action_brings_no_old_list_back(tmp_path):
    volley = fire()
    old = get_played_part(volley.animation_data)
    stash(volley)
    api.remove_shot(volley, "Volley #0")
    go_to(30)
    api.shoot_here(volley, api.impacts()[0].target, api.impacts()[0].location)
    before = listed(volley)
    play_part(volley.animation_data, old)
    assert updated(reopen(tmp_path / "old.blend")["Volley"]) == before


@pytest.mark.slow
def test_a_note_works_in_tweak_mode():
    volley = fire()
    push_down(volley)
    animation = volley.animation_data
    animation.nla_tracks.active = track = animation.nla_tracks[0]
    track.select = track.strips[0].select = True
    animation.use_tweak_mode = True
    frame = listed(volley)[1][1] + 1
    api.edit_shot(volley, "Volley #1", frame=frame)
    assert updated(volley)[1][1] == frame and len(listed(volley)) == 3


@pytest.mark.slow
def test_insert_keyframes_does_not_take_deal_again_back():
    volley = fire()
    press_i(volley)
    ops.deal_again()
    dealt = api.shots_of(volley)
    go_to(9)
    api.update_fight()
    assert volley["seed"] == 1 and api.shots_of(volley) == dealt


@pytest.mark.slow
@pytest.mark.parametrize("habit", [press_i, unlink])
def test_a_stored_list_stays_too(habit):
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-5.blend"))
    volley = find_objects(Role.VOLLEY)[0]
    before = listed(volley)
    habit(volley)
    assert updated(volley) == before
