import math

import bpy
from drawn import world_triangles
from oracles import close
from scenes import axis, change, cube, guard, link, ops, plane, refused, select, where
from shield_cast import api


def test_by_lowest_point_or_origin_with_an_offset():
    plane(5)
    box = cube(location=(1, 2, 7), rotation_euler=(math.pi / 4, 0, 9))
    ops.drop_to_surface(offset=0.25)
    close(where(box), (1, 2, math.sqrt(2) + 0.25))
    assert box.rotation_euler.z == 9
    ops.drop_to_surface(by="ORIGIN"), ops.drop_to_surface(by="ORIGIN")
    close(where(box), (1, 2, 0))


def test_aligned_on_a_slope():
    slope = plane(9, rotation_euler=(0.5, 0, 0))
    box = cube(location=(0, 1, 7))
    ops.drop_to_surface(align=True)
    close([*axis(box), where(box) @ axis(slope)], [*axis(slope), 1])


def test_along_any_direction():
    cube(location=(9, 0, 0))
    box = cube()
    ops.drop_to_surface(direction=(3, 0, 0))
    close(where(box), (7, 0, 0))


def test_children_come_along_and_are_not_hit():
    plane(5)
    parent, child = cube(location=(0, 0, 9)), cube(location=(0, 0, -3))
    change(child, parent=parent)
    select(child, parent)
    ops.drop_to_surface()
    close([where(parent)[2], where(child)[2]], [4, 1])


def test_a_parented_object_lands_right():
    plane(50)
    holder = link("Holder", location=(1, 2, 9), rotation_euler=(1, 2, 3), scale=(2, 1, 3))
    box = cube(parent=holder, location=(0.5, 0, 0))
    before = where(box)
    ops.drop_to_surface()
    close([*where(box)[:2], world_triangles([box])[..., 2].min()], [*before[:2], 0])


def test_a_rigged_character_lands_on_its_feet():
    rig = change(guard(), location=(0, 0, 3))
    plane(5)
    select(rig)
    ops.drop_to_surface()
    close(world_triangles(rig.children)[..., 2].min(), 0)


def test_a_stack_settles_and_the_stranded_are_named():
    plane(5)
    top, bottom, lost = (cube(location=at) for at in ((0, 0, 9), (0, 0, 4), (20, 0, 4)))
    outcome = api.drop_to_surface([top, bottom, lost])
    close([where(obj)[2] for obj in (top, bottom, lost)], [3, 1, 4])
    assert outcome.warnings == (f'Nothing is below "{lost.name}": left in place',)


def test_bad_drops():
    with refused("Select the objects"):
        ops.drop_to_surface()
    cube()
    with refused("direction must not be zero"):
        ops.drop_to_surface(direction=(0, 0, 0))
    bpy.ops.object.mode_set(mode="EDIT")
    with refused("Object Mode"):
        ops.drop_to_surface()
