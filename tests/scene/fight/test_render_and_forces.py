"""Shapes that only a render has, and edits that bend the artist's own shots."""

import inspect

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from fights import looks_out_of_date, short_fighter
from flying import emitter, find, into_shots, node_object, shot, wall
from oracles import close
from scenes import animate, change, cube, fingerprint, go_to, link, modify
from shield_cast import api
from shield_cast.scene.common.nodes import GeometryTree

pytestmark = pytest.mark.slow


def test_an_empty_volley_has_nothing_to_warn_about():
    rig = short_fighter()
    volley = api.add_volley(rig, count=0, guard=True)
    assert not volley.warnings and not api.update_fight().warnings
    assert not api.guard(rig, volley.shots).warnings


@pytest.mark.parametrize("command", [api.guard, api.find_impacts])
def test_a_script_cannot_ask_for_the_stored_motion(command):
    assert "is_lively" not in inspect.signature(command).parameters
    with pytest.raises(TypeError, match="is_lively"):
        command(cube(), [], is_lively=False)


def warns_of_shape(outcome):
    return any("another shape" in text for text in outcome.warnings)


@pytest.mark.parametrize("is_in_a_group", [False, True])
def test_shots_meet_what_an_is_viewport_node_renders(is_in_a_group):
    def build(tree, _):
        sizes = [tree.step("MeshCube", {"Size": (size,) * 3}) for size in (3, 1)]
        return tree.switch(tree.step("IsViewport"), *sizes)

    box = node_object(build)
    if is_in_a_group:
        outer, _ = GeometryTree.start_modifier_group("Outer")
        group = outer.node("GeometryNodeGroup", node_tree=box.modifiers[0].node_group)
        change(box.modifiers[0], node_group=outer.finish_geometry(group.first))
    shot((0, 0, 0), 10, (-1, 0, 0))
    found = find(box)
    close(found.impacts[0].location, (1.5, 0, 0), 1e-4)
    assert not warns_of_shape(found) and np.abs(world_triangles([box])).max() == 0.5
    assert not looks_out_of_date() and not api.is_out_of_date()


def test_shots_meet_the_subdivision_that_simplify_renders():
    ball = cube()
    modifier = modify(ball, "SUBSURF", levels=2, render_levels=2)
    reach = world_triangles([ball])[..., 0].max()
    render = change(bpy.context.scene.render, use_simplify=True, simplify_subdivision=0)
    shot((0, 0, 0), 10, (-1, 0, 0))
    found = find(ball)
    close(found.impacts[0].location, (reach, 0, 0), 1e-4)
    assert reach < 0.9 and not warns_of_shape(found)
    assert (render.simplify_subdivision, modifier.levels) == (0, 2)
    assert not looks_out_of_date() and not api.is_out_of_date()

    change(render, simplify_subdivision=6, simplify_subdivision_render=0)
    assert api.is_out_of_date()
    close(api.update_fight().impacts[0].location, (1, 0, 0), 1e-4)


def assert_the_panel_notices(edit):
    go_to(7)
    assert not looks_out_of_date()
    edit()
    bpy.context.view_layer.update()
    assert looks_out_of_date()
    api.update_fight()
    before = fingerprint()
    assert not looks_out_of_date() and fingerprint() == before


def test_the_panel_notices_a_change_of_wind():
    source = into_shots(emitter(count=3))
    find(wall(), response="STOP")
    assert_the_panel_notices(lambda: bpy.ops.object.effector_add(type="WIND"))
    wind = bpy.context.object
    weights = source.particle_systems[0].settings.effector_weights
    assert_the_panel_notices(lambda: change(wind.field, strength=9))
    assert_the_panel_notices(lambda: change(wind, rotation_euler=(1, 0, 0)))
    assert_the_panel_notices(lambda: change(weights, wind=0.5))
    assert_the_panel_notices(lambda: [wind.field.keyframe_insert("strength", frame=1)])
    assert_the_panel_notices(lambda: bpy.data.objects.remove(wind))


@pytest.mark.parametrize("kind", ["bezier_curve", "nurbs_path"])
def test_the_panel_notices_an_edit_of_a_path(kind):
    getattr(bpy.ops.curve, f"primitive_{kind}_add")(radius=5)
    path = bpy.context.object
    spline = path.data.splines[0]
    rider = into_shots(link("Rider"))
    change(rider.constraints.new("FOLLOW_PATH"), target=path)
    animate(path.data, "eval_time", {1: 0, 20: 100})
    find(cube())

    def move_point():
        (spline.bezier_points or spline.points)[1].co.z += 0.3

    assert_the_panel_notices(move_point)
    assert_the_panel_notices(lambda: change(path.data, path_duration=150))
