"""A guard carries a strapped prop, and keeps it and any weapon out of the body."""

import math

import bpy
import numpy as np
import pytest
from fights import firsts
from oracles import close
from props import character, find_cut_frames, read_vertices, shield_prop
from rigs import rigify
from scenes import change, cube, go_to, guard, link, matrix, modify, refused, reopen
from shield_cast import api

SHIELD, AXE = "Barbarian_Round_Shield", "1H_Axe"


def fire(rig, count=4, last=60, **options):
    bpy.context.scene.frame_end = last
    options = {"at": "BODY", "guard": True} | options
    return api.add_volley(rig, count=count, frame_start=1, frame_end=last, **options)


def list_targets():
    """What each shot strikes first."""
    return list({hit.name: hit.target for hit in reversed(api.impacts())}.values())


def read_bone(rig, name):
    return np.array(rig.matrix_world @ rig.pose.bones[name].matrix)


def read_grip(rig, prop, frames, fingers=()):
    """On each frame: the prop on its bone, and each finger on its parent."""
    grips = []
    for frame in frames:
        go_to(frame)
        grips.append(np.linalg.inv(read_bone(rig, prop.parent_bone)) @ matrix(prop))
        for name in fingers:
            parent = rig.pose.bones[name].parent.name
            grips.append(np.linalg.inv(read_bone(rig, parent)) @ read_bone(rig, name))
    return np.array(grips)


def test_a_prop_blocks_and_never_leaves_its_bone():
    rig, prop = guard(), shield_prop()
    api.strap_shield(rig, prop)
    frames = range(1, 41, 3)
    grip = read_grip(rig, prop, frames)
    unguarded = [go_to(frame) or matrix(prop) for frame in frames]
    fired = fire(rig, count=3, last=40)
    assert not fired.warnings and list_targets() == [prop] * 3
    assert not prop.constraints
    close(read_grip(rig, prop, frames), grip)
    assert not api.is_out_of_date()
    api.clear_guard(rig)
    close([go_to(frame) or matrix(prop) for frame in frames], unguarded)


def test_only_an_arm_moves_a_prop():
    rig, prop = guard(), shield_prop()
    api.strap_shield(rig, prop)
    volley = fire(rig, count=1, last=20, guard=False).shots
    with refused("Only an arm can move"):
        api.guard(rig, volley, arms=False)


@pytest.mark.slow
@pytest.mark.parametrize("ammunition", ["BOLT", "ARROW"])
def test_the_barbarian_s_shield_and_axe_stay_out_of_him(ammunition):
    rig = character("Barbarian", "Idle", keep=[SHIELD, AXE])
    prop, axe = bpy.data.objects[SHIELD], bpy.data.objects[AXE]
    api.strap_shield(rig, prop)
    assert not fire(rig, count=8, last=120, ammunition=ammunition).warnings
    assert list_targets() == [prop] * 8
    spots = np.array([hit.local for hit in api.impacts() if hit.target == prop])
    assert np.linalg.norm(spots.std(axis=0)) > 0.1
    assert find_cut_frames(rig, [prop, axe], range(1, 121)) == [[], []]


@pytest.mark.slow
def test_what_the_hands_hold_stays_out_with_energy_shields():
    rig = character("Barbarian", "Idle", keep=[SHIELD, AXE])
    api.add_shields(rig)
    assert not api.guard(rig, fire(rig, guard=False).shots).unblocked
    loads = [bpy.data.objects[SHIELD], bpy.data.objects[AXE]]
    assert find_cut_frames(rig, loads, range(1, 61)) == [[], []]


@pytest.mark.slow
@pytest.mark.parametrize("scale", [(1, 1, 1), (-2, 2, 2)], ids=["plain", "mirrored and scaled"])
def test_the_face_meets_the_shot_and_recoils_with_the_grip_kept(scale):
    rig, prop = character("Mannequiny", "fight_idle"), shield_prop()
    api.strap_shield(rig, prop, "RIGHT")
    change(rig, scale=scale)
    fingers = ["index_01.r", "index_02.r", "thumb_02.r"]
    frames = range(1, 61, 2)
    grip = read_grip(rig, prop, frames, fingers)
    volley = fire(rig).shots
    close(read_grip(rig, prop, frames, fingers), grip, 1e-3)
    assert list_targets() == [prop] * 4
    assert find_cut_frames(rig, [prop], frames) == [[]]

    def read_front(frame):
        go_to(frame)
        front, back = (matrix(prop) @ [*prop.data.vertices[index].co, 1] for index in (0, 1))
        return front[:3], (front - back)[:3] / math.dist(front, back)

    hits = firsts(api.update_fight())
    ways = [hit.velocity / np.linalg.norm(hit.velocity) for hit in hits]
    for hit, way in zip(hits, ways, strict=True):
        assert read_front(hit.frame)[1] @ way < -0.75
    pushed = [read_front(math.ceil(hit.frame) + 2)[0] for hit in hits]
    api.guard(rig, volley, recoil=0)
    for hit, way, front in zip(hits, ways, pushed, strict=True):
        assert (front - read_front(math.ceil(hit.frame) + 2)[0]) @ way > 0.02 * scale[1]


@pytest.mark.slow
def test_what_the_arm_cannot_reach_is_reported():
    rig = character("Barbarian", "Idle", keep=[SHIELD])
    prop = bpy.data.objects[SHIELD]
    api.strap_shield(rig, prop)
    guns = [link("Gun", location=place) for place in ((1, -7, 1.5), (-4, 6, 1.5))]
    grip = read_grip(rig, prop, range(1, 61, 4))
    guarded = api.guard(rig, fire(rig, guns=guns, guard=False).shots, legs=False)
    at_body = {hit.name for hit in firsts(api.update_fight()) if hit.kind == "BODY"}
    assert 0 < len(at_body) < 4 and {shot.name for shot in guarded.unblocked} == at_body
    assert all("cannot carry its shield there" in shot.reason for shot in guarded.unblocked)
    close(read_grip(rig, prop, range(1, 61, 4)), grip)


@pytest.mark.slow
def test_a_prop_and_an_energy_shield_take_notes_and_a_bake(tmp_path):
    rig, prop = character("Mannequiny", "fight_idle"), shield_prop()
    api.strap_shield(rig, prop)
    (energy,) = api.add_shields(rig).results
    volley = fire(rig, count=3, last=110).shots
    names = [shot.name for shot in api.shots_of(volley)]
    api.edit_shot(volley, names[0], defence="LEFT")
    approved = [go_to(frame) or matrix(prop) for frame in range(1, 30)]
    api.edit_shot(volley, names[2], defence="RIGHT")
    close([go_to(frame) or matrix(prop) for frame in range(1, 30)], approved)
    assert list_targets()[::2] == [energy, prop]

    before = [go_to(frame) or matrix(prop) for frame in range(1, 111, 5)]
    api.bake_guard(rig)
    prop = reopen(tmp_path / "baked.blend")["Disc"]
    close([go_to(frame) or matrix(prop) for frame in range(1, 111, 5)], before, 0.02)
    assert list_targets()[2] == prop


@pytest.mark.slow
def test_a_solve_does_not_depend_on_the_playhead():
    rig = character("Barbarian", "Walking_A", keep=[SHIELD, AXE])
    api.strap_shield(rig, bpy.data.objects[SHIELD])
    fire(rig)

    def play():
        return [
            go_to(frame) or matrix(bpy.data.objects[name])
            for frame in range(1, 61, 3)
            for name in (SHIELD, AXE)
        ]

    before = play()
    go_to(23)
    api.update_fight()
    close(play(), before, 1e-3)


@pytest.mark.slow
def test_on_rigify():
    rig = rigify("human")
    chest = cube(name="Chest", location=(0, 0, 1.3), scale=(0.16, 0.11, 0.3), parent=rig)
    chest.vertex_groups.new(name="DEF-spine.003").add(range(8), 1, "REPLACE")
    modify(chest, "ARMATURE", object=rig)
    prop = shield_prop(radius=0.28)
    api.strap_shield(rig, prop)
    fire(rig)
    assert list_targets() == [prop] * 4


@pytest.mark.slow
def test_an_export_carries_the_prop_as_the_guard_does(tmp_path):
    rig = character("Barbarian", "Idle", keep=[SHIELD])
    api.strap_shield(rig, bpy.data.objects[SHIELD])
    fire(rig, count=2, last=40)

    def play():
        return [
            go_to(frame) or read_vertices(bpy.data.objects[SHIELD]).max(axis=0)
            for frame in range(1, 41, 3)
        ]

    before = play()
    api.export(tmp_path / "clip.glb", frame_start=1, frame_end=40, from_zero=False)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "clip.glb"))
    assert np.ptp(before, axis=0).max() > 0.3
    close(play(), before, 1e-3)


@pytest.mark.slow
def test_a_weapon_that_is_joined_to_the_skin_stays_out_too():
    rig = character("Barbarian", "Idle", keep=[SHIELD])
    buckler, arm = bpy.data.objects[SHIELD], bpy.data.objects["Barbarian_ArmLeft"]
    # A copy of the buckler goes into the arm's mesh. The buckler itself only shows where that is.
    rig.data.pose_position = "REST"
    go_to(1)
    copy = link("Copy", buckler.data.copy(), matrix_world=buckler.matrix_world)
    copy.vertex_groups.new(name="hand.l").add(range(len(copy.data.vertices)), 1, "REPLACE")
    with bpy.context.temp_override(active_object=arm, selected_editable_objects=[arm, copy]):
        bpy.ops.object.join()
    place = buckler.matrix_world.copy()
    change(buckler, parent_bone="hand.l", hide_render=True)
    go_to(1)
    buckler.matrix_world = place
    rig.data.pose_position = "POSE"
    api.add_shields(rig)
    fire(rig)
    assert find_cut_frames(rig, [buckler], range(1, 61)) == [[]]
