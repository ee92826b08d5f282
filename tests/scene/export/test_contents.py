"""What an export puts in the file, what it leaves out, and what it says about that."""

import json

import bpy
import pytest
from fights import fighter
from flying import shot
from oracles import close
from scenes import animate, change, cube, guard, link, modify, refused
from shield_cast import api


def export(folder, *objects, **options):
    """Export a short clip, and return the outcome and the glTF document."""
    path = folder / "clip.gltf"
    outcome = api.export(path, objects, **({"frame_start": 1, "frame_end": 2} | options))
    return outcome, json.loads(path.read_text())


def get_node_names(document):
    return {node["name"] for node in document["nodes"]}


def add_control_bones(rig, *names):
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for name in names:
        bone = rig.data.edit_bones.new(name)
        bone.tail = (0, 0, 1)
        bone.use_deform = False
    bpy.ops.object.mode_set(mode="OBJECT")


def test_control_bones_are_left_out_unless_something_hangs_from_them(tmp_path):
    rig = guard()
    add_control_bones(rig, "Pole", "Holster")
    gun = change(link("Gun"), parent=rig, parent_type="BONE", parent_bone="Holster")
    _, document = export(tmp_path, gun)
    assert get_node_names(document) & {"Pole", "Holster", "hand.L"} == {"Holster", "hand.L"}
    _, document = export(tmp_path, gun, deform_only=False)
    assert get_node_names(document) >= {"Pole", "Holster", "hand.L"}


def test_shields_hang_from_an_empty_under_their_character(tmp_path):
    api.add_shields(guard())
    _, document = export(tmp_path)
    nodes = document["nodes"]
    children = {}
    for node in nodes:
        children[node["name"]] = {nodes[index]["name"] for index in node.get("children", [])}
    assert "Shields" in children["Guard"]
    assert children["Shields"] == {"Shield_hand_L", "Shield_hand_R"}


def test_the_warning_names_each_kind_of_loss(tmp_path):
    rig = guard()
    rig.data.bones["hand.L"].bbone_segments = 4
    (shield,) = api.add_shields(rig, hands="LEFT").results
    animate(shield, '["glow"]', {1: 1.0, 2: 3.0})
    dust = cube(name="Dust")
    modify(dust, "PARTICLE_SYSTEM")
    flag = cube(name="Flag")
    modify(flag, "WAVE")
    crowd = change(cube(name="Crowd"), instance_type="VERTS")
    ray = api.Source(origin=(9, 0, 0), direction=(-1, 0, 0))
    (beam,) = api.place_on_meshes(ray, look=api.Look(spawn="BEAM")).results
    outcome, _ = export(tmp_path, dust, flag, crowd)
    (warning,) = outcome.warnings
    assert warning.removeprefix("Left out: ").split("; ") == [
        f'the keys on the glow or pattern of "{shield.name}"',
        f'the glow at the end of "{beam.name}"',
        'the particles and points of "Dust"',
        'any instances of "Crowd"',
        'the motion that modifiers give "Flag"',
        'the curves of the Bendy Bones of "Guard"',
    ]


def test_a_shape_key_for_which_modifiers_rebuild_the_mesh_is_named_as_lost(tmp_path):
    body = cube(name="Body")
    body.shape_key_add()
    pinch = body.shape_key_add(name="Pinch")
    pinch.data[0].co = pinch.data[1].co
    modify(body, "WELD")
    outcome, _ = export(tmp_path, body)
    (warning,) = outcome.warnings
    assert 'the shape key "Pinch" of "Body"' in warning


def test_a_hit_on_what_is_not_in_the_file_is_given_in_the_world(tmp_path):
    change(bpy.context.scene.unit_settings, scale_length=0.5)
    wall = cube(name="Wall", scale=(0.1, 2, 3))
    (impact,) = api.find_impacts(shot((0.1, 0.3, 0.2), 4, (-1, 0, 0)), wall).impacts
    _, document = export(tmp_path, link("Marker"), frame_end=9)
    assert "Wall" not in get_node_names(document)
    (entry,) = document["extras"]["shield_cast"]["clips"][0]["impacts"]
    x, y, z = impact.location
    assert entry["node"] is None
    close(entry["place"], (x / 2, z / 2, -y / 2), 1e-5)
    close(entry["normal"], (1, 0, 0), 1e-5)


def test_a_fight_that_is_out_of_date_is_solved_first(tmp_path):
    rig = fighter()
    api.add_volley(rig, count=1, frame_end=20)
    outcome, _ = export(tmp_path)
    assert "solved first" not in outcome.summary
    change(rig, location=(0.3, 0, 0))
    assert api.is_out_of_date()
    outcome, _ = export(tmp_path)
    assert "solved first" in outcome.summary
    assert not api.is_out_of_date()


@pytest.mark.parametrize("clips", ["SCENE", "ALL"])
def test_only_the_scenes_clip_has_the_fight(clips, tmp_path):
    rig = fighter()
    api.add_volley(rig, count=2, frame_end=20, response="VANISH")
    _, document = export(tmp_path, frame_end=30, clips=clips)
    (clip,) = document["extras"]["shield_cast"]["clips"]
    expected_count = 2 if clips == "SCENE" else 0
    assert len(clip["firings"]) == len(clip["impacts"]) == expected_count
    assert ("Volley_0" in get_node_names(document)) == (clips == "SCENE")


def test_a_clip_before_frame_zero_has_to_start_at_zero(tmp_path):
    body = cube()
    with refused("choose Start at Zero"):
        export(tmp_path, body, frame_start=-3, from_zero=False)
    _, document = export(tmp_path, body, frame_start=-3)
    assert document["extras"]["shield_cast"]["clips"][0]["times"][0] == 0
