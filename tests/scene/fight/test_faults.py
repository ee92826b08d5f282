"""Names and messages, the artist's work, places far out, simulations and library overrides."""

import json

import bpy
import fights
import flying
import numpy as np
import pytest
from oracles import close
from rigs import humanoid
from scenes import animate, change, cube, go_to, guard, link, matrix, reopen, select, sphere, where
from shield_cast import api
from shield_cast.scene.rigs.sources import resolve_source_aim


@pytest.mark.parametrize("has_names", [True, False])
def test_a_twist_bone_is_no_joint(has_names):
    rig, hands = humanoid("Mixamo")
    bpy.ops.object.mode_set(mode="EDIT")
    bones, wrists = rig.data.edit_bones, []
    for side, hand in zip("左右", (bones[name] for name in hands), strict=True):
        elbow, twist = hand.parent, bones.new(f"{side}手捩")
        twist.head = (elbow.head + hand.head) / 2
        twist.tail, twist.parent, hand.parent = hand.head, elbow, twist
        hand.name, elbow.name, elbow.parent.name = f"{side}手首", f"{side}ひじ", f"{side}腕"
        wrists.append(hand)
    for number, bone in enumerate(() if has_names else bones):
        bone.name = f"Bone{number}"
    names = [bone.name for bone in wrists]
    bpy.ops.object.mode_set(mode="OBJECT")
    assert [source.bone for source, _ in api.add_shields(rig).rays] == names
    assert not has_names or resolve_source_aim(rig, "左手首", "AUTO").elbow == "左ひじ"


def test_a_wall_is_called_by_its_name():
    wall = change(flying.wall(), name="Wall")
    flying.shot((0, 0, 0), 10, (-1, 0, 0))
    found = flying.find([wall])
    assert found.impacts[0].kind == "BODY" and found.warnings == ('Reached "Wall": "Shot"',)


def test_deleting_an_object_by_script(capfd):
    rig, spare = fights.fighter(), cube(location=(9, 9, 9))
    api.add_volley(rig, count=2)
    api.place_on_meshes(api.Source(origin=(0, -2, 1), direction=(0, 1, 0)), live=True, shields=True)
    bpy.data.objects.remove(spare)
    bpy.context.view_layer.update()
    assert "Error" not in "".join(capfd.readouterr())


def test_a_shield_exports_with_its_alpha_and_no_complaint(tmp_path, capfd, caplog):
    api.add_shields(guard())
    api.export(tmp_path / "clip.gltf", frame_end=3)
    assert "More than one" not in "".join(capfd.readouterr()) + caplog.text
    document = json.loads((tmp_path / "clip.gltf").read_text())
    assert [m["alphaMode"] for m in document["materials"] if "Shield" in m["name"]] == ["BLEND"]
    (picture,) = tmp_path.glob("clip_textures/*.png")
    assert min(bpy.data.images.load(str(picture)).pixels[:][3::4]) < 60 / 255


@pytest.mark.parametrize("frame", [1, 11])
def test_what_hangs_on_a_flare_keeps_its_place(frame):
    wall = flying.wall()
    flying.shot((0, 0.3, 0.4), 10, (-1, 0, 0))
    (flare,) = flying.find([wall]).results
    lamp, follower = link("Lamp", parent=flare, location=(0, 0, 2)), link("Follower")
    follower.constraints.new("COPY_LOCATION").target = flare
    go_to(11)
    before = [matrix(lamp), matrix(follower)]
    assert flying.find([wall]).results == (flare,) and lamp.parent == flare
    go_to(frame)
    again = api.clear_impacts()
    close([matrix(lamp), matrix(follower)], before)
    assert any('"Follower", "Lamp" hung on' in warning for warning in again.warnings)


def test_what_hangs_on_a_removed_shield_keeps_its_place():
    shield = api.add_shields(guard()).results[0]
    crest = cube(parent=shield, location=(0, 0, 0.1))
    before = matrix(crest)
    select(shield)
    bpy.ops.shield_cast.remove()
    close(matrix(crest), before)


@pytest.mark.parametrize("kind", ["wall", "field", "shield"])
def test_a_bounce_far_from_the_origin(kind):
    def place_after(origin):
        bpy.ops.wm.read_homefile(use_empty=True)
        origin = np.array(origin, float)
        mover = flying.wall() if kind == "wall" else sphere(1)
        targets = [mover]
        if kind == "shield":
            source = api.Source(link("Hand", parent=mover, location=(0.5, 0, 0)), aim="X")
            targets = api.place_shield(source, cylinder=mover, live=True).results
        animate(mover, "location", {1: origin - (0.73, 0.1, 0), 41: np.add(origin, (0.73, 0.1, 0))})
        shot = animate(
            link("Shot"),
            "location",
            {1: np.add(origin, (6.4, 0, 0.05)), 41: origin - (5.3, 0, -0.05)},
        )
        (hit,) = api.find_impacts(shot, targets, response="BOUNCE", frame_end=60).impacts
        go_to(round(hit.frame) + 18)
        return where(shot) - origin

    assert np.linalg.norm(place_after((5000, 5000, 0)) - place_after((0, 0, 0))) < 0.005


@pytest.mark.parametrize("kind", ["rigid body", "zone"])
def test_a_simulation_needs_no_cache_first(kind):
    wall = flying.wall()
    if kind == "zone":
        shots = flying.node_volley("simulated")
    else:
        change(wall, rotation_euler=(0, 0, 0))
        shots = cube(location=(0, 0, 3), scale=(0.1,) * 3)
        select(shots)
        bpy.ops.rigidbody.object_add()
    go_to(25)
    cold = api.find_impacts(shots, wall, frame_end=40)
    for frame in range(1, 41):
        go_to(frame)
    warm = api.find_impacts(shots, wall, frame_end=40)
    assert cold.impacts and bpy.context.scene.frame_current == 40
    close([hit.frame for hit in cold.impacts], [hit.frame for hit in warm.impacts])


@pytest.mark.slow
def test_a_whole_fight_on_a_library_override(tmp_path):
    guard()
    kit = bpy.data.collections.new("Kit")
    for obj in bpy.data.objects:
        kit.objects.link(obj)
    bpy.data.libraries.write(str(tmp_path / "kit.blend"), {kit})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "kit.blend"), link=True) as (_, wanted):
        wanted.collections = ["Kit"]
    layer = bpy.context.view_layer
    bpy.context.collection.children.link(wanted.collections[0])
    wanted.collections[0].override_hierarchy_create(
        bpy.context.scene, layer, do_fully_editable=True
    )
    bpy.context.collection.children.unlink(wanted.collections[0])
    rig = bpy.data.objects["Guard", None]
    shields = api.add_shields(rig).results
    volley = api.add_volley(rig, count=4, at="BODY", guard=True, damage=0.1)
    assert [hit.kind for hit in fights.firsts(volley)] == ["SHIELD"] * 4
    assert not api.guard(rig, volley.shots, arms=True).unblocked
    assert any(bone.constraints for bone in rig.pose.bones)
    api.break_here(shields[0], 60)
    (field,) = api.add_force_field(rig, deform=True).results
    chest = api.Source(origin=(0, -2, 1.3), direction=(0, 1, 0))
    (badge,) = api.place_on_meshes(chest, objects=[rig], pin=True).results
    api.bake(shields[1])
    api.export(tmp_path / "fight.glb", frame_end=4)
    names = [obj.name for obj in (*shields, field, badge)]

    def poses(objects):
        return [(go_to(frame), [matrix(objects[name]) for name in names])[1] for frame in (9, 33)]

    before = poses(bpy.data.objects)
    close(poses(reopen(tmp_path / "shot.blend")), before)
