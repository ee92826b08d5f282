"""Whatever a command does, or refuses to do, what is not ours stays as it was."""

import random

import bpy
import pytest
from flying import shot
from oracles import close
from scenes import (
    change,
    cube,
    fingerprint,
    go_to,
    guard,
    link,
    ops,
    place,
    plane,
    pointer,
    refused,
    reopen,
    select,
    track,
)
from shield_cast import api
from shield_cast.demo import add_plain_material
from shield_cast.scene.common.compat import get_action_curves


def make_unkeyed_changes():
    """Change keyed values without keying them, and return a function that reads them."""
    box = cube(location=(9, 9, 9))
    camera = link("Camera", bpy.data.cameras.new("Camera"))
    box.shape_key_add()
    key = box.shape_key_add()
    material = add_plain_material("Paint", (1, 0, 0))
    box.data.materials.append(material)
    socket = material.node_tree.nodes["Principled BSDF"].inputs["Base Color"]
    box['a"b'] = 0.0
    box["list"] = [0.0, 0.0]
    for holder, path in (
        (key, "value"),
        (camera.data, "lens"),
        (socket, "default_value"),
        (box, '["a\\"b"]'),
        (box, '["list"]'),
        (box, "delta_scale"),
    ):
        holder.keyframe_insert(path, frame=1)
    go_to(1)
    key.value = 0.5
    camera.data.lens = 85
    socket.default_value = (0, 1, 0, 1)
    box['a"b'] = 3.0
    box["list"][1] = 2.0
    box.delta_scale.x = 2
    return lambda: (
        key.value,
        camera.data.lens,
        socket.default_value[:],
        box['a"b'],
        box["list"][:],
        box.delta_scale[:],
    )


def test_unkeyed_changes_to_any_animated_value_are_kept(tmp_path):
    rig = guard()
    select()
    arrow = shot((0, 0, 1.2), 5, (0, 1, 0))
    values = make_unkeyed_changes()
    before = values()
    shields = api.add_shields(rig).results
    for command in (
        lambda: api.bake(shields, frame_end=3),
        lambda: api.clear_bake(shields),
        lambda: api.find_impacts(arrow, rig, response="STOP", frame_end=8),
        lambda: api.export(tmp_path / "clip.glb", frame_end=3),
        api.clear_impacts,
    ):
        command()
        assert values() == before


def add_baked_shield(**arguments):
    guard()
    shield = place(**arguments)
    ops.bake(frame_end=9)
    return shield


def test_a_refused_clear_keeps_the_keys():
    shield = add_baked_shield(live=True)
    bones = bpy.context.object.data.edit_bones
    bpy.ops.object.mode_set(mode="EDIT")
    bones.remove(bones["hand.L"])
    bpy.ops.object.mode_set(mode="OBJECT")
    with refused("no bone named"):
        api.clear_bake(shield)


@pytest.mark.parametrize(
    "edit",
    [
        lambda curve: curve.modifiers.new("NOISE"),
        lambda curve: setattr(curve.keyframe_points[2], "interpolation", "BOUNCE"),
        lambda curve: setattr(curve, "extrapolation", "LINEAR"),
    ],
)
def test_any_edit_of_baked_curves_is_protected(edit):
    edit(get_action_curves(add_baked_shield())[1])
    with refused("your own keys"):
        ops.bake()


def test_keys_in_a_strip_and_tweak_mode_are_refused():
    pointer()
    shield = place()
    shield.keyframe_insert("location")
    animation = shield.animation_data
    animation.nla_tracks.new().strips.new("Mine", 1, animation.action).select = True
    animation.action = None
    with refused("your own keys on location.*NLA"):
        ops.bake()
    animation.nla_tracks.active = animation.nla_tracks[0]
    animation.use_tweak_mode = True
    with refused("tweak mode|your own keys"):
        ops.bake()


def test_our_constraints_are_known_whatever_their_names_and_the_artists_stay():
    guard()
    shield = place(live=True)
    expected = track(shield, [3, 8])
    shield.constraints[0].name = "Mine"
    shield.constraints.new("LIMIT_SCALE").name = "Shield Cast Limit"
    ops.bake(frame_end=9)
    close(track(shield, [3, 8]), expected, 2e-4)
    assert [c.type for c in shield.constraints] == ["LIMIT_SCALE"]


def test_bones_that_swap_names_keep_their_shields():
    bones = guard().data.bones
    shield = place(live=True)
    expected = track(shield, [3, 8])
    left = bones["hand.L"]
    right = bones["hand.R"]
    left.name = "spare"
    right.name = "hand.L"
    left.name = "hand.R"
    ops.bake(frame_end=9)
    close(track(shield, [3, 8]), expected, 2e-4)


def test_the_chosen_template_is_copied_not_its_namesake(tmp_path):
    bpy.data.libraries.write(str(tmp_path / "kit.blend"), {plane(name="Prop")})
    with bpy.data.libraries.load(str(tmp_path / "kit.blend"), link=True) as (_, wanted):
        wanted.objects = ["Prop"]
    change(bpy.context.scene.shield_cast, spawn="OBJECT", template=wanted.objects[0])
    pointer()
    assert place().data == place(template="Prop").data == wanted.objects[0].data


@pytest.mark.parametrize("live", [False, True])
def test_an_editable_override_bakes_and_clears_across_reloads(live, tmp_path):
    guard()
    expected = track(place(live=live), [1, 8])
    kit = bpy.data.collections.new("Kit")
    go_to(1)
    for obj in bpy.data.objects:
        kit.objects.link(obj)
    bpy.data.libraries.write(str(tmp_path / "kit.blend"), {kit})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "kit.blend"), link=True) as (_, wanted):
        wanted.collections = ["Kit"]
    bpy.context.collection.children.link(wanted.collections[0])
    wanted.collections[0].override_hierarchy_create(
        bpy.context.scene, bpy.context.view_layer, do_fully_editable=True
    )
    name = "Shield hand.L", None
    api.update(bpy.data.objects[name])
    api.bake(bpy.data.objects[name], frame_end=9)
    baked = track(bpy.data.objects[name], [1, 8])
    shield = reopen(tmp_path / "shot.blend")[name]
    close(track(shield, [1, 8]), baked)
    api.bake(shield, frame_end=9)
    go_to(1)
    api.clear_bake(shield)
    close(track(reopen(tmp_path / "shot.blend")[name], [1, 8]), expected, 2e-4)
    with refused("library override"):
        api.remove(bpy.data.objects[name])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_random_commands_among_random_edits(seed, tmp_path):
    rng = random.Random(seed)
    rig = guard()
    select(rig)
    plane(5)
    shot((0, 0, 1.2), 4, (0, 1, 0))
    api.add_shields(rig)
    bpy.ops.ed.undo_push()

    def choose_objects():
        objects = bpy.context.view_layer.objects[:]
        return rng.sample(objects, min(len(objects), rng.choice([1, 1, 2, 4])))

    def rename():
        for obj in choose_objects():
            for thing in (
                obj,
                *obj.constraints,
                *obj.modifiers,
                *(obj.data.bones if obj.pose else ()),
            ):
                thing.name = rng.choice(["hand.L", 'a"]\\', "Shield", thing.name[::-1]])

    def reload():
        reopen(tmp_path / "scene.blend")
        bpy.ops.ed.undo_push()

    short = {"frame_start": 1, "frame_end": 5}
    commands = [
        lambda: ops.add_shields(volume=rng.choice(["CYLINDER", "SPHERE"])),
        lambda: ops.place_shield(live=rng.random() < 0.5, curved=True),
        lambda: ops.raycast(aim="NEG_Z", targets="VISIBLE", pin=rng.random() < 0.5),
        lambda: ops.bake(**short),
        lambda: ops.edit(
            **rng.choice([{"volume": "SPHERE"}, {"aim": "LIMB"}, {"shape": "HEXAGON"}])
        ),
        lambda: ops.find_impacts(
            projectiles="Shots",
            targets="VISIBLE",
            response=rng.choice(["STOP", "BOUNCE"]),
            **short,
        ),
        lambda: ops.export(filepath=str(tmp_path / "clip.glb"), **short),
        *(ops.update, ops.make_live, ops.pin, ops.clear_bake, ops.remove, ops.clear_impacts),
        *(ops.add_cylinder, ops.fit_again, ops.drop_to_surface),
    ]
    edits = [
        rename,
        rename,
        bpy.ops.object.duplicate,
        bpy.ops.object.delete,
        reload,
        lambda: bpy.ops.ed.undo.poll() and bpy.ops.ed.undo(),
    ]
    refusals = 0
    for _ in range(70):
        select(*choose_objects())
        if rng.random() < 0.25:
            rng.choice(edits)()
        else:
            before = fingerprint()
            try:
                rng.choice(commands)()
            except RuntimeError as error:
                assert "Traceback" not in str(error) and "Python:" not in str(error), error
                assert fingerprint() == before, error
                refusals += 1
        bpy.ops.ed.undo_push()
    assert 0 < refusals < 70


def add_parent(shield):
    shield.parent = link("Holder")


def add_driver(shield):
    shield.driver_add("location", 0).driver.expression = "1"


def blend_action(shield):
    shield.animation_data_create().action_influence = 0.5


@pytest.mark.parametrize("command", [api.bake, api.make_live])
@pytest.mark.parametrize(
    ("take_over", "cause"),
    [
        (add_parent, "has a parent"),
        (add_driver, "your own driver on location"),
        (blend_action, "blends its action"),
    ],
)
def test_a_motion_that_the_artist_took_over_is_refused(take_over, cause, command):
    pointer()
    shield = place()
    take_over(shield)
    bpy.context.view_layer.update()
    with refused(cause):
        command(shield)


def test_update_says_what_keys_will_undo_and_leaves_a_bake_alone():
    source = pointer()
    keyed = place()
    baked = place(source=source.name)
    keyed.keyframe_insert("location")
    api.bake(baked, frame_start=1, frame_end=2)
    outcome = api.update([keyed, baked])
    assert outcome.results == (keyed,)
    assert "Your own keys will move" in outcome.warnings[0]
    assert "Baked, so left alone" in outcome.warnings[1]
