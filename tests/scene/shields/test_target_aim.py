"""Target aim, and what Raycast does with the defaults."""

import math

import bpy
import numpy as np
import pytest
from oracles import close
from scenes import (
    animate,
    change,
    cube,
    go_to,
    guard,
    link,
    load_asset,
    made_by,
    ops,
    plane,
    pose,
    primitive,
    reopen,
    select,
    track,
    where,
)
from shield_cast import api
from shield_cast.ui.preview import build_previews


def cast_from_cursor(location, **options):
    bpy.context.scene.cursor.location = location
    (result,) = made_by(ops.raycast, spawn="EMPTY", **options)
    return result


def measure_distance_to(obj, point):
    """Return how far a point is from the posed surface, by Blender's own search."""
    posed = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    local = posed.matrix_world.inverted() @ type(obj.location)(point)
    return math.dist(posed.matrix_world @ posed.closest_point_on_mesh(local)[1], point)


def test_the_ray_goes_for_the_middle_of_a_cube_and_straight_at_a_wall():
    cube(location=(1, 2, 3))
    close(where(cast_from_cursor((5, 4, 3))), (2, 2.5, 3))
    select(plane(10, location=(0, 0, -5)))
    close(where(cast_from_cursor((3, 4, 1))), (3, 4, -5))


def test_a_ray_that_hits_keeps_its_hit():
    box = cube()
    pointing = link("Pointing", location=(0.5, 0.5, -4))
    astray = link("Astray", location=(4, 0, 0))
    select(pointing, astray, box)
    results = made_by(ops.raycast)
    close(sorted(where(result).tolist() for result in results), [(0.5, 0.5, -1), (1, 0, 0)])
    assert not made_by(ops.raycast, aim="Y")


@pytest.mark.parametrize("kind", ["cube", "torus", "monkey", "plane"])
def test_a_selected_mesh_is_hit_from_anywhere(kind):
    mesh = primitive(kind)
    places = [(0, 0, 0), (0, 0, 3), (3, 0, 0), *np.random.default_rng(1).normal(size=(4, 3)) * 2]
    for location in places:
        assert measure_distance_to(mesh, where(cast_from_cursor(location))) < 1e-5


def test_from_the_cursor_in_front_of_the_chest():
    rig = guard()
    select(rig)
    bpy.context.scene.shield_cast.preview = "MESH"
    location = where(cast_from_cursor((0, -1.5, 1.3)))
    assert measure_distance_to(bpy.data.objects["Guard Body"], location) < 1e-5
    assert abs(location[2] - 1.3) < 0.02 and location[1] < 0
    (preview,) = build_previews()
    close(preview.solution.poses.location[0], location)


def test_a_hand_hits_its_own_body_or_else_the_mesh_that_is_selected_too():
    rig = guard()
    (result,) = made_by(ops.raycast)
    assert measure_distance_to(bpy.data.objects["Guard Body"], where(result)) < 1e-5
    wall = plane(location=(0, 4, 1), rotation_euler=(math.pi / 2, 0, 0))
    pose(rig, "hand.L")
    wall.select_set(True)
    (result,) = made_by(ops.raycast)
    close(where(result)[1], 4)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "hand"), [("Mannequiny", "hand.l"), ("Fox", "b_LeftHand_011")])
def test_imported_characters_are_hit_from_a_hand_and_from_the_cursor(name, hand):
    rig = pose(load_asset(name), hand)
    assert len(made_by(ops.raycast)) == 1
    select(rig)
    assert cast_from_cursor((0, -500, 1.3))


def test_live_and_baked_rays_follow_a_moving_source_and_target(tmp_path):
    box = animate(cube(name="Box"), "location", {1: (0, 0, 0), 5: (0, 0, 4)})
    source = animate(link("Source"), "location", {1: (4, 0, 0), 5: (4, 2, 4)})
    ray = api.Source(source, aim="TARGET")
    (live,) = api.place_on_meshes(ray, objects=box, live=True).results
    (baked,) = api.place_on_meshes(ray, objects=box).results
    api.bake(baked, frame_start=1, frame_end=5)
    names = live.name, baked.name
    objects = reopen(tmp_path / "rays.blend")
    expected = [(1, step / 8, step) for step in range(5)]
    for name in names:
        close(track(objects[name], range(1, 6))[:, :3, 3], expected, 1e-4)


def test_a_live_ray_goes_after_a_walking_character_whose_bones_are_renamed():
    rig = guard()
    select(rig)
    root = next(bone for bone in rig.pose.bones if not bone.parent)
    result = cast_from_cursor((0, -3, 1.2), live=True)
    rig.animation_data.action = None
    for bone in rig.data.bones:
        bone.name += " new"
    change(root, location=(2, 0, 0))
    location = where(result)
    assert abs(location[0]) > 1.5
    assert measure_distance_to(bpy.data.objects["Guard Body"], location) < 1e-4
    api.bake(result, frame_start=1, frame_end=2)
    go_to(1)
    close(where(result), location, 1e-4)


def test_live_rays_from_vertices_meet_the_solver():
    box = cube(location=(0, 0, 5))
    sheet = plane()
    sheet.vertex_groups.new(name="All").add(range(4), 1, "REPLACE")
    sources = api.vertex_sources(sheet, "All", "TARGET")
    outcome = api.place_on_meshes(sources, objects=box, live=True)
    expected = [(vertex.co.x / 5, vertex.co.y / 5, 4) for vertex in sheet.data.vertices]
    close([where(result) for result in outcome.results], expected, 1e-4)


def test_edit_and_update_aim_afresh():
    floor = plane(10)
    source = link("Source", location=(1, 1, 2), rotation_euler=(math.pi * 0.75, 0, 0))
    (result,) = api.place_on_meshes(api.Source(source), objects=floor).results
    close(where(result), (1, -1, 0))
    api.edit(result, aim="TARGET")
    close(where(result), (1, 1, 0))
    change(source, location=(4, 3, 2))
    api.update(result)
    close(where(result), (4, 3, 0))


def test_on_a_volume_it_is_radial():
    rig = guard()
    rays = [api.Source(rig, "hand.L", aim) for aim in ("TARGET", "RADIAL")]
    toward, radial = api.place_shield(rays, live=True).results
    close(where(toward), where(radial))
