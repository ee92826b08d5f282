import itertools
import math

import bpy
import pytest
from drawn import world_triangles
from oracles import close
from scenes import (
    DOWN,
    animate,
    axis,
    change,
    cube,
    fingerprint,
    guard,
    link,
    ops,
    plane,
    primitive,
    refused,
    select,
    where,
)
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


def table(height):
    """Its feet are at `height`, and its top 0.7 higher."""
    top = cube(location=(0, 0, height + 0.75), scale=(1, 0.6, 0.05))
    for x, y in itertools.product((-0.9, 0.9), (-0.9, 0.9)):
        cube(parent=top, location=(x, y, -8), scale=(0.05, 0.08, 7))
    return top


def lowest(top):
    return world_triangles([top, *top.children])[..., 2].min()


@pytest.mark.parametrize(("box", "feet"), [(0.3, 0), (0.9, 0.2)])
def test_a_table_over_a_box(box, feet):
    plane(5), cube(location=(0, 0, box / 2), scale=(0.2, 0.2, box / 2))
    top = table(3)
    for _ in range(2):
        api.drop_to_surface(top)
        close(lowest(top), feet)


def test_first_contact_by_a_rock_a_crossing_edge_and_a_slope():
    plank = cube(location=(0, 0, 5), scale=(2, 0.1, 0.05))
    for ground, height in (
        (lambda: primitive("cone", radius1=0.3, depth=1, location=(0.3, 0.02, 0)), 0.5),
        (lambda: cube(rotation_euler=(0, math.pi / 4, 0), scale=(0.5, 3, 0.5)), math.sqrt(0.5)),
        (lambda: plane(9, rotation_euler=(0, 0.3, 0)), 2 * math.tan(0.3)),
    ):
        below = ground()
        api.drop_to_surface(change(plank, location=(0, 0, 5)))
        close(where(plank)[2] - 0.05, height)
        bpy.data.objects.remove(below)


def test_it_rises_out_of_the_floor_but_not_onto_a_shelf_or_a_neighbour():
    plane(5), plane(5, location=(0, 0, 3)), cube(location=(2, 0, 1))
    for start in (0.6, 1.7):
        box = cube(location=(0, 0, start))
        ops.drop_to_surface()
        close(where(box), (0, 0, 1))
        bpy.data.objects.remove(box)


def test_under_child_of():
    plane(9)
    holder, crate = link("Holder"), cube(location=(0, 0, 3), scale=[0.5] * 3)
    crate.constraints.new("CHILD_OF").target = holder
    bpy.context.view_layer.update()
    change(holder, location=(2, 0, 1), rotation_euler=(0, 0, 1))
    ops.drop_to_surface()
    close(where(crate), (2, 0, 0.5))


def test_what_is_held_stays_and_is_named():
    plane(9)
    keyed, bound = animate(cube(), "location", {1: (0, 0, 5)}), cube()
    bound.constraints.new("COPY_LOCATION").target = link("Hook", location=(4, 0, 5))
    before = fingerprint()
    outcome = api.drop_to_surface([keyed, bound])
    assert fingerprint() == before and not outcome.results
    assert f'hold "{keyed.name}", "{bound.name}"' in outcome.warnings[0]


def test_nan_names_the_object():
    plane(9)
    box = cube(name="Crate", location=(0, 0, 5))
    box.data.vertices[0].co.x = math.nan
    with refused('"Crate" has NaN'):
        ops.drop_to_surface()
    lost = cube(name="Lost", location=(math.nan, 0, 0))
    for call in (lambda: api.drop_to_surface(lost), lambda: api.raycast(DOWN, DOWN, objects=lost)):
        with refused('"Lost" has NaN'):
            call()
