"""The API takes what a script has at hand, and names what it cannot take."""

import math

import bpy
import numpy as np
import pytest
from mathutils import Vector
from oracles import close
from scenes import DOWN, animate, cube, cylinder, go_to, guard, link, plane, refused, where
from shield_cast import api


def in_a_collection(obj):
    collection = bpy.data.collections.new("Things")
    bpy.context.scene.collection.children.link(collection)
    collection.objects.link(obj)
    return collection


def evaluated(obj):
    return obj.evaluated_get(bpy.context.evaluated_depsgraph_get())


@pytest.mark.parametrize("vector", [list, Vector, np.array, np.float32])
def test_vectors_and_numpy_numbers_are_stored(vector):
    cylinder()
    plane(location=(0, 0, -0.5))
    quarter_turn, yes = np.float32(math.pi / 2), np.True_
    level = api.Source(origin=vector((0, 0, 0.5)), direction=vector((2, 0, 0)), turn=quarter_turn)
    limits = {"tolerance": np.float32(1e-5), "max_iterations": np.int64(30)}
    (shield,) = api.place_shield(level, live=yes, **limits).results
    down = api.Source(origin=vector((0.25, 0, 0)), direction=vector(DOWN), vertex=np.int64(-1))
    (marker,) = api.place_on_meshes(down, backfaces=yes, smooth=yes, skip_limb=yes).results
    api.update([shield, marker])
    close([where(shield), where(marker)], [(0, 1, 0.5), (0.25, 0, -0.5)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "given", [lambda obj: obj, lambda obj: iter([obj, obj]), in_a_collection, evaluated]
)
def test_one_object_several_or_a_collection(given):
    floor = plane(5)
    plane(5, location=(0, 0, 1), name="Not a target")
    assert api.raycast((0, 0, 2), DOWN, objects=given(floor)).distance[0] == 2
    assert not api.is_blocked((0, 0, 2), (0, 0, 0.5), objects=given(floor))[0]

    source = api.Source(origin=(1, 0, 2), direction=DOWN)
    (marker,) = api.place_on_meshes(api.fan(source, 1, 0), objects=given(floor)).results
    for command in (api.update, api.pin, api.bake, api.clear_bake):
        assert command(given(marker)).results == (marker,)
    close(where(marker), (1, 0, 0))
    api.remove(given(marker))

    shot = animate(link("Shot"), "location", {1: (3, 0, 2), 5: (3, 0, -2)})
    (impact,) = api.find_impacts(given(shot), given(floor)).impacts
    close(impact.frame, 3)
    box = cube(location=(-3, 0, 5))
    api.drop_to_surface(given(box))
    close(where(box), (-3, 0, 2))


def test_evaluated_objects_stand_for_their_originals():
    rig = guard()
    around = api.add_cylinder(evaluated(rig))
    source = api.Source(evaluated(rig), "hand.L")
    (live,) = api.place_shield(source, cylinder=evaluated(around), live=True).results
    go_to(20)
    (still,) = api.place_shield(api.Source(rig, "hand.L")).results
    close(where(live), where(still))


def test_the_scenes_own_collection_as_targets():
    plane()
    source = api.Source(origin=(0, 0, 2), direction=DOWN)
    placed = api.place_on_meshes(source, objects=bpy.context.scene.collection)
    close(where(*api.update(placed.results).results), 0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rig: api.Source(rig, rig.pose.bones["hand.L"]), "bone must be a name"),
        (lambda rig: api.Source("Guard", "hand.L"), "Expected a Blender object, not 'Guard'"),
        (lambda rig: api.Source(origin=(0, 0)), "origin must have shape"),
        (lambda rig: api.Source(direction=np.eye(3)), "direction must be one vector"),
        (lambda rig: api.Source(rig, vertex=2.5), "vertex must be a whole number"),
        (lambda rig: api.place_shield(rig), "Expected a Source"),
        (lambda rig: api.place_shield(api.Source(rig), look="DISC"), "must be a Look"),
        (lambda rig: api.place_shield(api.Source(rig), max_iterations=10**12), "at most 2,147"),
        (lambda rig: api.fan(api.Source(rig), 2.5, 1), "count must be a whole number"),
        (lambda rig: api.raycast(DOWN, DOWN, objects="Guard"), "not 'Guard'"),
        (lambda rig: api.raycast(DOWN, DOWN, max_distance=np.ones(2)), "max_distance must be"),
        (lambda rig: api.is_in_cylinder(rig, DOWN), "cylinder_of"),
        (lambda rig: api.intersect_cylinder(rig, DOWN, DOWN), "cylinder_of"),
        (lambda rig: api.find_impacts(link, rig), "Expected a Blender object"),
        (lambda rig: api.export("clip.glb", rig, frame_end=2e6), "at most 1,048,574"),
        (lambda rig: api.export("clip.glb", rig, frame_start=-5, from_zero=False), "from frame 0"),
    ],
)
def test_a_wrong_argument_is_named(call, cause):
    rig = guard()
    with refused(cause, api.ShieldCastError):
        call(rig)


@pytest.mark.parametrize("command", [api.update, api.remove, api.drop_to_surface, api.Source])
def test_a_deleted_object_is_named(command):
    gone = cube()
    bpy.data.objects.remove(gone)
    with refused("was deleted", api.ShieldCastError):
        command(gone)


def test_a_deleted_collection_is_named():
    gone = in_a_collection(cube())
    bpy.data.collections.remove(gone)
    with refused("collection was deleted", api.ShieldCastError):
        api.raycast(DOWN, DOWN, objects=gone)
