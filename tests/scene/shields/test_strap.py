"""Strap Shield seats a prop on an arm, and Remove gives it back."""

import math

import bpy
import numpy as np
import pytest
from mathutils import Euler, Matrix
from mathutils.bvhtree import BVHTree
from oracles import close
from props import build_tree, character, list_faces, read_vertices, shield_prop
from rigs import head
from scenes import (
    animate,
    change,
    cube,
    fingerprint,
    go_to,
    guard,
    link,
    load_asset,
    matrix,
    mesh,
    modify,
    refused,
    reopen,
    select,
)
from shield_cast import api
from shield_cast.scene.common.metadata import is_strapped
from shield_cast.solvers.vectors import unit


def read_axes(prop):
    """The middle of its back, the way that it faces, and its top, from its marked vertices."""
    front, back, top = read_vertices(prop)[:3]
    normal = unit(front - back)
    return back, normal, unit(top - back - normal * ((top - back) @ normal))


def find_skin(rig):
    return [obj for obj in rig.children if obj.type == "MESH" and obj.modifiers]


def assert_seated(rig, prop, elbow, wrist, hips):
    middle, normal, _ = read_axes(prop)
    elbow, wrist = head(rig, elbow), head(rig, wrist)
    forearm = wrist - elbow
    assert abs(normal @ unit(forearm)) < 0.02
    assert 0.3 < (middle - elbow) @ forearm / (forearm @ forearm) < 1
    assert normal @ (middle - elbow) > 0 and normal @ (middle - head(rig, hips)) > 0
    tree = build_tree(prop)
    assert not any(tree.overlap(build_tree(skin)) for skin in find_skin(rig))
    pressed = BVHTree.FromPolygons(
        (read_vertices(prop) - normal * 0.008).tolist(), list_faces(prop)
    )
    assert any(pressed.overlap(build_tree(skin)) for skin in find_skin(rig))


@pytest.mark.parametrize(
    "shape",
    [{}, {"dome": 0}, {"boss": 0, "handle": True}, {"dome": 0, "boss": 0, "handle": True}],
    ids=["dome", "boss", "dome and handle", "handle"],
)
def test_its_front_faces_out(shape):
    rig, prop = guard(), shield_prop(radius=0.2, **shape)
    width = np.ptp(np.linalg.norm(read_vertices(prop) - read_vertices(prop)[0], axis=1))
    api.strap_shield(rig, prop)
    assert (prop.parent, prop.parent_bone) == (rig, "forearm.L")
    assert_seated(rig, prop, "forearm.L", "hand.L", "hips")
    close(np.ptp(np.linalg.norm(read_vertices(prop) - read_vertices(prop)[0], axis=1)), width)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_a_kite_stands_upright_whatever_its_axes(seed):
    random = np.random.default_rng(seed)
    rig = character("Mannequiny", ("idle", "fight_idle", "run")[seed % 3])
    change(rig, scale=(1.1, 1.1, 1.1))
    prop = shield_prop(radius=0.2, stretch=1.3, point=0.2)
    turn = Matrix.LocRotScale(random.normal(size=3), Euler(random.uniform(-3, 3, 3)), None)
    stretch = Matrix.Diagonal((*random.uniform(0.5, 2, 3) * (1, -1 if seed > 3 else 1, 1), 1))
    prop.data.transform(stretch.inverted() @ turn)
    prop.scale = np.diagonal(stretch)[:3] / 3
    side = "lr"[seed % 2]
    api.strap_shield(rig, prop, ("LEFT", "RIGHT")[seed % 2])
    assert_seated(rig, prop, f"lowerarm.{side}", f"hand.{side}", "pelvis")
    _, normal, up = read_axes(prop)
    close(up, unit((0, 0, 1) - normal * normal[2]), 0.02)


def test_flip_turn_slide_and_fist():
    rig, prop = guard(), shield_prop(radius=0.15, stretch=1.4, point=0.1)

    def strap(**options):
        api.strap_shield(rig, prop, **options)
        axes, bone = read_axes(prop), prop.parent_bone
        api.remove(prop)
        return *axes, bone

    middle, normal, up, _ = strap()
    assert strap(flip=True)[1] @ normal < -0.9
    _, turned_normal, turned_up, _ = strap(turn=math.pi / 2)
    assert np.cross(up, turned_up) @ turned_normal > 0.9
    along = unit(head(rig, "hand.L") - head(rig, "forearm.L"))
    close((strap(slide=0.07)[0] - middle) @ along, 0.07, 0.01)
    in_fist, _, _, bone = strap(fist=True, hand="RIGHT")
    assert bone == "hand.R" and math.dist(in_fist, head(rig, "hand.R")) < 0.16


def test_remove_gives_it_back_as_it_was(tmp_path):
    rig, prop = guard(), shield_prop()
    stand = cube(name="Stand", location=(0, 3, 0), scale=(2, 2, 2))
    change(prop, parent=stand, matrix_parent_inverse=Matrix.Scale(0.5, 4))
    stud = cube(name="Stud", parent=prop, scale=(0.05,) * 3, location=(0.7, -0.2, 0.4))
    before, shape = fingerprint(), [vertex.co[:] for vertex in prop.data.vertices]
    on_prop = np.linalg.inv(matrix(prop)) @ matrix(stud)
    api.strap_shield(rig, prop)
    api.strap_shield(rig, prop, "RIGHT", turn=1)
    close(np.linalg.inv(matrix(prop)) @ matrix(stud), on_prop)
    prop = reopen(tmp_path / "strapped.blend")["Disc"]
    api.remove(prop)
    after = fingerprint()
    assert {**after, "focus": 0} == {**before, "focus": 0}
    assert prop.parent.name == "Stand" and not prop.keys()
    assert [vertex.co[:] for vertex in prop.data.vertices] == shape


@pytest.mark.parametrize("carrier", ["parent", "socket", "constraint", "weights"])
def test_a_prop_on_the_arm_keeps_its_place(carrier):
    rig, prop = guard(), shield_prop(radius=0.2)
    if carrier == "parent":
        change(prop, parent=rig, parent_type="BONE", parent_bone="hand.R")
    elif carrier == "socket":
        prop.parent = link("Socket", parent=rig, parent_type="BONE", parent_bone="hand.R")
    elif carrier == "constraint":
        change(prop.constraints.new("CHILD_OF"), target=rig, subtarget="hand.R")
    else:
        prop.vertex_groups.new(name="hand.R").add(range(len(prop.data.vertices)), 1, "REPLACE")
        modify(prop, "ARMATURE", object=rig)

    def play():
        return np.array([go_to(frame) or read_vertices(prop) for frame in (1, 20, 9)])

    before = play()
    api.strap_shield(rig, prop)
    assert is_strapped(prop)
    close(play(), before, 0 if carrier in {"parent", "socket"} else 2e-5)
    api.strap_shield(rig, prop, slide=0.05)
    assert np.ptp(play() - before, axis=1).max() < 1e-4 < np.abs(play() - before).max()
    api.remove(prop)
    assert not is_strapped(prop)
    close(play(), before, 0)


def test_a_volley_lands_all_over_its_front():
    rig, prop = guard(), shield_prop()
    # The plate is a child of the prop, as importers leave it.
    root = link("Prop", location=(0.3, 0, 1), rotation_euler=(1, 2, 3))
    prop.parent = root
    api.strap_shield(rig, root)
    volley = api.add_volley(rig, count=8, frame_start=1, frame_end=40).shots
    hits = api.impacts()
    assert [(hit.kind, hit.target) for hit in hits] == [("SHIELD", prop)] * 8
    assert np.ptp([hit.local for hit in hits], axis=0).max() / 3 > 0.15
    for hit in hits:
        go_to(hit.frame)
        assert np.dot(hit.normal, read_axes(prop)[1]) > 0.3
    assert api.raycast(np.add(hit.location, hit.normal), np.negative(hit.normal)).object[0] == prop
    assert not api.is_out_of_date()
    name = api.shots_of(volley)[0].name
    api.edit_shot(volley, name, target=rig)
    api.edit_shot(volley, name, target=prop)
    assert [hit.target for hit in api.impacts()] == [prop] * 8
    assert "not up" in api.remove(root).warnings[0]
    assert not api.impacts()


def test_the_artist_s_habits():
    rig, prop = guard(), shield_prop()
    loose = read_vertices(prop)
    api.strap_shield(rig, prop)
    select(prop)
    bpy.ops.object.transform_apply()
    copy = prop.copy()
    bpy.context.scene.collection.objects.link(copy)
    copy.parent = link("Rack", location=(0, 5, 0))
    assert not is_strapped(copy)
    prop.hide_set(True)
    api.add_volley(rig, count=2, frame_start=1, frame_end=30, guard=True)
    assert {(hit.kind, hit.target) for hit in api.impacts()} == {("SHIELD", prop)}
    api.remove(prop)
    close(read_vertices(prop), loose)


def test_the_operator_takes_the_selection_in_any_order():
    rig, prop = guard(), shield_prop()
    for selection in ([rig, prop], [prop, find_skin(rig)[0]]):
        select(*selection)
        bpy.ops.shield_cast.strap_shield(hand="RIGHT", flip=True)
        assert prop.parent_bone == "forearm.R"
        select(prop)
        bpy.ops.shield_cast.remove()
        assert not prop.parent
    with refused("Select a prop, and one rigged character"):
        bpy.ops.shield_cast.strap_shield()


def test_what_is_refused(tmp_path):
    rig, prop = guard(), shield_prop()
    wire = mesh([(0, 0, 0), (1, 0, 0)], [], edges=[(0, 1)])
    flying = cube()
    animate(flying, "location", {1: (0, 0, 0), 9: (1, 0, 0)})
    tracking = cube()
    tracking.constraints.new("TRACK_TO").target = rig
    boneless = link("Boneless", bpy.data.armatures.new("Boneless"))
    library = str(tmp_path / "props.blend")
    bpy.data.libraries.write(library, {change(cube(), name="Linked")})
    with bpy.data.libraries.load(library, link=True) as (_, loaded):
        loaded.objects = ["Linked"]
    bpy.context.scene.collection.objects.link(loaded.objects[0])
    for cause, arguments in [
        ("has no faces", (rig, wire)),
        ("has no faces", (rig, link("Empty"))),
        ("has no faces", (rig, cube(scale=(0, 1, 1)))),
        ("has no arm", (cube(), prop)),
        ("has no arm", (boneless, prop)),
        ("linked", (rig, loaded.objects[0])),
        ("part of a character", (rig, find_skin(rig)[0])),
        ("part of a character", (rig, rig)),
        ("has keys", (rig, flying)),
        ("Track To", (rig, tracking)),
        ("hand", (rig, prop, "BOTH")),
    ]:
        with refused(cause):
            api.strap_shield(*arguments)
    with refused("slide"):
        api.strap_shield(rig, prop, slide=math.nan)
    api.strap_shield(rig, prop)
    second = shield_prop()
    with refused("carries .* already"):
        api.strap_shield(rig, second)


@pytest.mark.slow
def test_the_barbarian_s_own_shield_and_a_fox():
    rig = load_asset("Barbarian")
    prop = bpy.data.objects["Barbarian_Round_Shield"]
    before = fingerprint()
    api.strap_shield(rig, prop)
    assert fingerprint() == before and prop.parent_bone == "handslot.l"
    bpy.data.objects.remove(rig)
    fox, disc = load_asset("Fox"), shield_prop()
    with refused("has no arm"):
        api.strap_shield(fox, disc)
