"""Scorch marks stay on what was struck, and no effect's size goes by the playhead."""

import math

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from fights import short_fighter
from flying import find, shot, wall
from mathutils.bvhtree import BVHTree
from oracles import close
from rendering import render_apart_from_the_add_on
from scenes import AIM_X, animate, change, cube, go_to, link, modify, primitive, scatter, select
from shield_cast import api


def read_marks(frame, name="Door"):
    go_to(frame)
    marks = bpy.data.objects[f"Scorches {name}"]
    posed = marks.evaluated_get(bpy.context.evaluated_depsgraph_get())
    corners = {vertex for face in posed.data.polygons for vertex in face.vertices}
    return np.array([(posed.matrix_world @ posed.data.vertices[n].co)[:] for n in sorted(corners)])


def measure_gaps(points, target):
    """How far each point is in front of the target, as plain playback draws that."""
    triangles = world_triangles([target])
    indices = np.arange(triangles.size // 3).reshape(-1, 3)
    tree = BVHTree.FromPolygons(triangles.reshape(-1, 3).tolist(), indices.tolist())
    nearest = [tree.find_nearest(point) for point in points]
    return np.array([np.dot(p - np.array(at), n) for p, (at, n, *_) in zip(points, nearest)])  # noqa: B905


def add_hinge():
    """An armature of one bone, which swings by 60 degrees about Z from frame 1 to 40."""
    select()
    bpy.ops.object.armature_add()
    rig = bpy.context.object
    bone = change(rig.pose.bones[0], rotation_mode="XYZ")
    for frame, angle in ((1, 0), (40, math.radians(60))):
        bone.rotation_euler.y = angle
        bone.keyframe_insert("rotation_euler", frame=frame)
    go_to(1)
    return rig


def add_door(way):
    """A sheet in the plane x = 0 that faces +X, and swings or bends."""
    door = primitive("grid", {"name": "Door", "rotation_euler": AIM_X})
    bpy.ops.object.transform_apply()
    if way == "shape key":
        door.shape_key_add()
        key = door.shape_key_add()
        for point in key.data:
            point.co.x = -(point.co.y**2)
        for frame in (1, 40):
            key.value = frame / 40
            key.keyframe_insert("value", frame=frame)
        return door
    if way == "instances":
        scatter(door, 2, -1)
        return animate(door, "rotation_euler", {1: (0, 0, 0), 40: (0, 0, 1)})
    rig = add_hinge()
    if way == "bone":
        change(door, parent=rig, parent_type="BONE", parent_bone="Bone")
        door.matrix_parent_inverse = door.matrix_world.inverted()
        return door
    group = door.vertex_groups.new(name="Bone")
    for vertex in door.data.vertices:
        group.add([vertex.index], 1, "REPLACE")
    modify(change(door, parent=rig), "ARMATURE", object=rig)
    if way == "solid":
        modify(door, "SOLIDIFY", thickness=0.05)
    if way == "subdivided":
        modify(door, "SUBSURF", levels=0, render_levels=2)
    return door


@pytest.mark.parametrize("way", ["bone", "skin", "solid", "subdivided", "shape key", "instances"])
def test_a_mark_stays_on_a_door_that_swings_or_bends(way):
    door = add_door(way)
    shot((0, 0.5, 0.2), 10, (-1, 0, 0))
    go_to(33)
    (hit,) = find([door], scorch=True, response="VANISH").impacts
    assert not len(read_marks(5))
    close(read_marks(hit.frame + 0.01).mean(axis=0), hit.location, 0.01)
    late = read_marks(40)
    gaps = measure_gaps(late, door)
    assert len(late) == 84 and gaps.min() > 0 and gaps.max() < 0.004
    assert math.dist(late.mean(axis=0), hit.location) > 0.15
    assert not api.is_out_of_date()
    api.clear_impacts()
    assert not door.add_rest_position_attribute and not door.keys()


@pytest.mark.slow
def test_a_fighter_gets_no_marks():
    rig = short_fighter()
    api.add_volley(rig, count=2, at="BODY")
    api.find_impacts(shot((0, 0, 1.0), 10, (0, -1, 0)), rig, scorch=True, shields=False)
    assert "BODY" in {hit.kind for hit in api.impacts()}
    assert not [obj for obj in bpy.data.objects if "Scorches" in obj.name]


@pytest.mark.parametrize("path", ["hide_render", "hide_viewport"])
def test_marks_go_with_a_wall_that_is_keyed_hidden(path):
    door = animate(wall(name="Door"), path, {1: False, 50: True, 60: False})
    shot((0, 0, 0), 10, (-1, 0, 0))
    go_to(55)
    find([door], scorch=True)
    assert [len(read_marks(frame)) for frame in (49, 50, 60)] == [84, 0, 84]
    door.animation_data_clear()
    api.update_fight()
    assert len(read_marks(50)) == 84


@pytest.mark.slow
@pytest.mark.parametrize("path", ["hide_render", "hide_viewport"])
def test_a_render_shows_marks_while_it_shows_their_wall(path, tmp_path):
    door = add_door("skin")
    modify(door, "SUBSURF", levels=1, render_levels=3)
    animate(door, path, {1: False, 14: True})
    shot((0, 0.2, 0), 10, (-1, 0, 0))
    find([door], scorch=True, look=api.Look("NONE"), sparks=0, lights=False)
    gone, there = render_apart_from_the_add_on(tmp_path, [14, 13])
    assert there[..., 0].max() > 0.8
    assert (gone[..., 0].max() > 0.8) == (path == "hide_viewport")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["shield", "body", "crate"])
def test_no_effect_goes_by_the_playhead(kind):
    rig = short_fighter()
    shield = bpy.data.objects["Shield hand.L"]
    animate(shield, "scale", {1: (0.6,) * 3, 20: (0.7,) * 3, 40: (0.0,) * 3})
    crate = animate(cube(location=(4, 0, 1)), "rotation_euler", {1: (0, 0, 0), 40: (0, 0, 1)})
    go_to(12)
    target = {"shield": shield, "body": rig, "crate": crate}[kind]
    place = shield.matrix_world.translation if kind == "shield" else (target.location.x, 0, 1)
    arrow = shot(np.array(place), 12, (0, 0.8, 0))
    seen = []
    for playhead in (1, 23, 40):
        go_to(playhead)
        (flare, *_) = api.find_impacts(arrow, target, shields=False, response="VANISH").results
        go_to(api.impacts()[0].frame + 1)
        effects = [bpy.data.objects[name] for name in ("Flashes", "Sparks")]
        seen.append([*flare.scale, *np.ptp(world_triangles(effects).reshape(-1, 3), axis=0)])
    close(seen[1:], [seen[0]] * 2, 1e-5)
    assert min(seen[0]) > 0.01


def test_no_mark_is_left_in_the_air_by_an_instance_that_moves_alone():
    kit = bpy.data.collections.new("Kit")
    slider = animate(wall(), "location", {1: (0, 4, 0), 40: (0, 4, 1)})
    for part in (wall(), slider):
        kit.objects.link(part), bpy.context.scene.collection.objects.unlink(part)
    house = link("Door", instance_type="COLLECTION", instance_collection=kit)
    shot((0, 0, 0), 10, (-1, 0, 0)), shot((0, 4, 0), 10, (-1, 0, 0))
    assert len(find([house], scorch=True).impacts) == 2
    marks = read_marks(30)
    assert len(marks) == 84
    close(marks.mean(axis=0), (0, 0, 0), 0.01)
