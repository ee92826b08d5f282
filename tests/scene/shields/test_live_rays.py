"""Live rays on meshes, against the raycast that Update does."""

import math

import bpy
import pytest
from drawn import world_triangles
from flying import wall
from oracles import close
from scenes import (
    AIM_X,
    DOWN,
    animate,
    axis,
    change,
    cube,
    cylinder,
    fingerprint,
    go_to,
    guard,
    link,
    made_by,
    matrix,
    modify,
    ops,
    place,
    plane,
    pointer,
    primitive,
    reopen,
    scatter,
    select,
    sphere,
    track,
    where,
)
from shield_cast import api
from shield_cast.scene.common.choices import Aim
from shield_cast.scene.common.compat import NODES_READ_CORNER_NORMALS

TIMES = [30.5, 3, 47.25, 12, 21.8]


def place_twins(sources, **options):
    """Place live results, and still ones for Update to solve."""
    return [api.place_on_meshes(sources, live=live, **options).results for live in (True, False)]


def assert_agree(live, still, times=TIMES, rotation_within=5e-4):
    assert live
    for time in times:
        go_to(time)
        assert not any("missed" in warning for warning in api.update(still).warnings)
        for one, other in zip(live, still, strict=True):
            close(where(one), where(other))
            close(
                matrix(one)[:3, :3] / one.scale.x,
                matrix(other)[:3, :3] / other.scale.x,
                rotation_within,
            )


def add_room():
    """Add a ball around the scene whose faces look inward."""
    walls = primitive("ico_sphere", radius=3, location=(0, 0, 1))
    walls.data.flip_normals()
    return walls


@pytest.mark.slow
@pytest.mark.parametrize("backfaces", [False, True])
@pytest.mark.parametrize("aim", Aim)
def test_every_aim_of_a_bone_in_a_fan(aim, backfaces):
    rig = guard()
    select()
    add_room()
    api.add_cylinder(rig)
    bones = ["hand.L"] if aim == "RADIAL" else ["hand.L", "head"]
    sources = api.fan([api.Source(rig, bone, aim) for bone in bones], 4, 1)
    assert_agree(
        *place_twins(
            sources, backfaces=backfaces, look=api.Look("EMPTY", size=0.2, offset=0.03, roll=0.4)
        )
    )


def test_objects_fixed_rays_mirrors_instances_and_smooth_normals():
    ball = animate(primitive("uv_sphere"), "rotation_euler", {1: (0, 0, 0), 50: (1, 2, 0)})
    ball.data.shade_smooth()
    mirror = cube(location=(0, 4, 0), scale=(-1, 1, 1))
    row = cube(location=(0, 8, 0))
    scatter(row, 3, 4)
    wand = animate(cube(scale=[0.1] * 3), "location", {1: (0.1, 0.2, 5), 50: (-0.3, 0.1, 4)})
    fixed = [api.Source(origin=at, direction=DOWN) for at in ((0.2, 4, 5), (8.2, 8, 5))]
    for smooth in (False, True):
        assert_agree(
            *place_twins(
                [api.Source(wand, aim="NEG_Z"), *fixed],
                smooth=smooth,
                objects=[ball, mirror, row, wand],
            ),
            rotation_within=2e-3,
        )


@pytest.mark.parametrize("aim", ["AUTO", "X"])
def test_vertex_groups_on_meshes_and_on_volumes(aim):
    skin = guard().children[0]
    select()
    add_room()
    sources = api.vertex_sources(skin, "head", aim)[3::17]
    assert_agree(*place_twins(sources, skip_limb=False))
    assert_agree(
        *(api.place_shield(sources, live=live, tolerance=1e-6).results for live in (True, False)),
        rotation_within=5e-3,
    )


def test_a_miss_vanishes_or_waits_and_says_so():
    floor = plane()
    source = animate(link("Source"), "location", {1: (0, 0, 5), 9: (4, 0, 5)})
    hiding, waiting = (
        api.place_on_meshes(
            api.Source(source, aim="NEG_Z"), objects=floor, live=True, on_miss=on_miss
        )
        for on_miss in ("HIDE", "HOLD")
    )
    assert not hiding.warnings and "no memory" in waiting.warnings[0]
    assert track(hiding.results[0], [2, 8, 1])[:, 0, 0].astype(bool).tolist() == [1, 0, 1]
    close(track(waiting.results[0], [2, 8])[:, :3, 3], [(0.5, 0, 0), (0, 0, 0)])


def test_rays_share_a_helper_bake_and_clear_and_leave_nothing():
    rig = guard()
    select()
    add_room()
    before = fingerprint()["blocks"]
    live = [
        api.place_on_meshes(api.Source(rig, bone), live=True, look=api.Look("EMPTY")).results[0]
        for bone in ("hand.L", "hand.R")
    ]
    assert live[0].parent == live[1].parent and len(bpy.context.scene.objects) == 5
    expected = track(live[0], [3, 12])
    api.bake(live[0], frame_end=12)
    assert not live[0].parent
    close(track(live[0], [3, 12]), expected, 2e-4)
    api.clear_bake(live[0])
    close(track(live[0], [3, 12]), expected, 1e-5)
    api.remove(live)
    assert fingerprint()["blocks"] == before


def test_what_rides_on_a_result_is_no_target_and_can_cast_again():
    rig = guard()
    select()
    add_room()
    (first,) = api.place_on_meshes(
        api.Source(rig, "hand.L"), live=True, look=api.Look("EMPTY", offset=0.1)
    ).results
    cube(parent=first, scale=[0.1] * 3)
    walls = bpy.data.objects["Icosphere"]
    assert_agree(*place_twins(api.Source(first), objects=walls))


@pytest.mark.slow
@pytest.mark.parametrize("action", ["rename", "duplicate", "scene", "append", "link", "override"])
def test_it_survives(action, tmp_path):
    rig = guard()
    select()
    add_room()
    kit = bpy.data.collections.new("Kit")
    for obj in bpy.context.scene.objects:
        kit.objects.link(obj)
    (result,) = api.place_on_meshes(
        api.Source(rig, "hand.L"), objects=list(kit.objects), backfaces=True, live=True
    ).results
    kit.objects.link(result)
    expected = track(result, TIMES)
    name = result.name
    if action == "rename":
        for bone in rig.data.bones:
            bone.name = f'"{bone.name[::-1]}]'
        change(rig, name="Hero")
    elif action in {"duplicate", "scene"}:
        select(*bpy.context.scene.objects)
        if action == "scene":
            bpy.ops.scene.new(type="FULL_COPY")
        else:
            bpy.ops.object.duplicate()
        bpy.context.view_layer.update()
        for copy in ("Guard.001", "Icosphere.001"):
            bpy.data.objects[copy].location.x += 20
        name = f"{name}.001"
        expected[:, 0, 3] = expected[:, 0, 3] + 20
    else:
        bpy.data.libraries.write(str(tmp_path / "kit.blend"), {kit})
        bpy.ops.wm.read_homefile(use_empty=True)
        with bpy.data.libraries.load(str(tmp_path / "kit.blend"), link=action != "append") as (
            _,
            wanted,
        ):
            wanted.collections = ["Kit"]
        bpy.context.collection.children.link(wanted.collections[0])
        if action == "override":
            wanted.collections[0].override_hierarchy_create(
                bpy.context.scene, bpy.context.view_layer
            )
    bpy.context.view_layer.update()
    bpy.data.orphans_purge(do_recursive=True)
    reopen(tmp_path / "shot.blend")
    close(track(bpy.context.scene.objects[name], TIMES), expected, 3e-4)


def test_a_beam_runs_from_its_source_to_the_hit_or_to_its_reach():
    floor = plane()
    source = animate(link("Source"), "location", {1: (0, 0, 5), 9: (4, 0, 1)})
    look = api.Look("BEAM", size=0.1, reach=7)
    live, still, baked = (
        api.place_on_meshes(
            api.Source(source, aim="NEG_Z"), objects=floor, look=look, live=on
        ).results[0]
        for on in (True, False, False)
    )
    api.bake(baked)
    for frame, end, flare in ((2, 0, 0.32), (9, -6, 0)):
        go_to(frame)
        api.update(still)
        for beam in (live, still, baked):
            close(where(beam), (*where(source)[:2], end))
            heights = world_triangles([beam])[..., 2]
            close(heights.max(), where(source)[2], 1e-3)
            assert 0.85 * flare - 1e-3 < end - heights.min() < 1.1 * flare + 1e-3, "it flickers"


@pytest.mark.parametrize("live", [False, True])
def test_shields_and_fields_stop_a_beam_but_not_its_own_or_one_that_is_down(live):
    source = pointer(rotation_euler=AIM_X)
    place(live=True)
    (other,) = api.place_shield(
        api.Source(origin=(3, 0, 0), direction=(1, 0, 0)), cylinder=cylinder(location=(3, 0, 0))
    ).results
    field = sphere(location=(9, 0.1, 0))
    api.show_field(field, dome=False)
    select(source, wall(location=(12, 0, 0)))
    (beam,) = made_by(ops.raycast, spawn="BEAM", backfaces=False, live=live)
    stops = []
    for lowered in (None, other, field):
        if lowered:
            lowered["strength"] = 0.0
            lowered.update_tag()
        if live:
            bpy.context.view_layer.update()
        else:
            api.update(beam)
        stops.append(where(beam)[0])
    close(stops, [4, 9 - math.sqrt(0.99), 20], 2e-3)


def test_it_passes_through_hundreds_of_back_faces():
    sheets = plane()
    modify(sheets, "ARRAY", count=300, relative_offset_displace=(0, 0, 0), use_constant_offset=True)
    sheets.modifiers[0].constant_offset_displace = (0, 0, 0.01)
    cube(location=(0, 0, 6))
    upward = api.Source(origin=(0.1, 0.2, -1), direction=(0, 0, 1))
    (result,) = api.place_on_meshes(upward, live=True).results
    close(where(result), (0.1, 0.2, 5), 1e-3)


def test_it_says_that_it_does_not_see_particles():
    floor = plane(name="Lawn")
    downward = api.Source(origin=(0.1, 0.2, 5), direction=DOWN)
    assert not api.place_on_meshes(downward, objects=floor, live=True).warnings
    modify(floor, "PARTICLE_SYSTEM")
    assert not api.place_on_meshes(downward, objects=floor).warnings
    (warning,) = api.place_on_meshes(downward, objects=floor, live=True).warnings
    assert "does not see the particles" in warning and "Lawn" in warning


def test_it_says_so_where_blender_hides_custom_normals_from_it():
    floor = plane()
    floor.data.normals_split_custom_set_from_vertices([(0.6, 0, 0.8)] * 4)
    downward = api.Source(origin=(0.1, 0.2, 5), direction=DOWN)
    placed = api.place_on_meshes(downward, objects=floor, smooth=True, live=True)
    if NODES_READ_CORNER_NORMALS:
        assert not placed.warnings
        close(axis(placed.results[0]), (0.6, 0, 0.8), 1e-3)
    else:
        assert "does not see the custom normals" in placed.warnings[0]


def test_rays_from_more_objects_than_one_helper_tells_apart_each_skip_their_own():
    floor = plane(50)
    boxes = [cube(location=(2 * number, 0, 3), scale=[0.5] * 3) for number in range(18)]
    sources = [api.Source(box, aim="NEG_Z") for box in boxes]
    results = api.place_on_meshes(
        sources, objects=[floor, *boxes], backfaces=True, live=True, look=api.Look("EMPTY")
    ).results
    assert len({result.parent for result in results}) == 2
    close([where(result) for result in results], [(2 * n, 0, 0) for n in range(18)], 1e-3)
