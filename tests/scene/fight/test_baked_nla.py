"""While a guard is baked, the artist's actions play as they would on a rig that has no bake."""

import bpy
import numpy as np
import pytest
from fights import at_the_chest, post
from mathutils import Quaternion
from polishing import LEFT_ARM, sway, watch
from scenes import change, go_to
from shield_cast import api
from shield_cast.scene.common.compat import get_played_part, play_part, split_action

pytestmark = pytest.mark.slow


def key_turn(rig, name, angles):
    bone = rig.pose.bones[name]
    for frame, angle in angles.items():
        go_to(frame)
        bone.rotation_quaternion = Quaternion((0, 1, 0), angle)
        bone.keyframe_insert("rotation_quaternion", frame=frame)


def add_strip(rig, part, blend_type="REPLACE"):
    strip = rig.animation_data.nla_tracks.new().strips.new("Clip", 1, part.action)
    play_part(strip, part), change(strip, blend_type=blend_type)


def assign(rig, name):
    """As in the Action Editor, after which Blender updates the scene."""
    play_part(rig.animation_data, split_action(bpy.data.actions[name])[0])
    bpy.context.view_layer.update()


def build_character():
    """Its action "First" replaces a strip. "Second" also keys an arm that is otherwise still."""
    rig = post(sway)
    change(bpy.context.scene, frame_end=40)
    animation, arm = rig.animation_data, rig.pose.bones[LEFT_ARM[0]]
    first, still = change(animation.action, name="First"), arm.rotation_quaternion.copy()
    add_strip(rig, split_action(first.copy())[0])
    animation.action = None
    key_turn(rig, LEFT_ARM[0], {1: 0.9, 40: 1.1}), key_turn(rig, "trunk2", {1: 0.2, 40: 0.1})
    animation.action.name = "Second"
    assign(rig, "First"), change(arm, rotation_quaternion=still), go_to(1)
    return rig


def swap(rig):
    assign(rig, "Second")


def push_down(rig):
    animation = rig.animation_data
    add_strip(rig, get_played_part(animation), animation.action_blend_type)
    animation.action = None


def rename(rig):
    rig.animation_data.action.name = "Renamed"


def key_swap_and_swap_back(rig):
    key_turn(rig, LEFT_ARM[0], {1: 0.8}), swap(rig), go_to(1), assign(rig, "First")


@pytest.mark.parametrize("edit", [swap, push_down, rename, key_swap_and_swap_back])
def test_an_edit_shows_as_without_the_bake_and_outlives_it(edit):
    rig = build_character()
    edit(rig)
    plain = watch(rig, [1, 20, 40]).bones

    bpy.ops.wm.read_homefile(use_empty=True)
    rig = build_character()
    api.guard(rig, at_the_chest(22, 0.5)), api.bake_guard(rig)
    edit(rig), bpy.context.view_layer.update()
    assert np.abs(watch(rig, [1]).bones - plain[:1]).max() < 1e-3, "before the block"
    api.clear_guard(rig), api.clear_bake(rig)
    assert np.abs(watch(rig, [1, 20, 40]).bones - plain).max() < 1e-3
    if edit != key_swap_and_swap_back:
        animation = rig.animation_data
        strips = [track.strips[0] for track in animation.nla_tracks]
        assert {animation.action_blend_type, *(each.blend_type for each in strips)} == {"REPLACE"}
        assert {each.name[:4] for each in strips} == {"Clip"}


def test_an_action_that_is_set_back_to_replace_is_named():
    rig = build_character()
    swap(rig), api.guard(rig, at_the_chest(22, 0.5))
    assert not api.bake_guard(rig).warnings
    rig.animation_data.action_blend_type = "REPLACE"
    assert any("set its Blending to Combine" in each for each in api.update_fight().warnings)
