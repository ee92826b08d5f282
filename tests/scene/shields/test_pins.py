"""Pinned results keep to their spot of a deforming mesh, live or baked."""

import bmesh
import bpy
import numpy as np
import pytest
from drawn import world_triangles
from oracles import close, rays_at
from scenes import (
    DOWN,
    HANDS,
    animate,
    axis,
    change,
    cube,
    cylinder,
    go_to,
    guard,
    load_asset,
    matrix,
    modify,
    ops,
    refused,
    reopen,
    scatter,
    select,
    track,
    where,
)
from shield_cast import api
from shield_cast.scene.common.metadata import get_role
from shield_cast.scene.shields.pins import is_pin_outdated
from shield_cast.scene.shields.settings import read_settings

FRAMES = [20, 2, 11, 29]
ABOVE = api.Source(origin=(0.1, 0.1, 5), direction=DOWN)


def pin_all_over(count=6):
    """Return pinned results, and a function that yields their spots' locations and normals."""
    origins, directions = rays_at(world_triangles(), count)
    hits = api.raycast(origins, directions)
    sources = [
        api.Source(origin=tuple(o), direction=tuple(d))
        for o, d in zip(origins, directions, strict=True)
    ]

    def spots():
        depsgraph = bpy.context.evaluated_depsgraph_get()
        for row in np.flatnonzero(hits.hit):
            obj = hits.object[row].evaluated_get(depsgraph)
            a, b, c = np.array(
                [obj.matrix_world @ obj.data.vertices[v].co for v in hits.vertices[row]], float
            )
            normal = np.cross(b - a, c - a)
            yield hits.barycentric[row] @ [a, b, c], normal / np.linalg.norm(normal)

    return api.place_on_meshes(sources, pin=True).results, spots


def assert_stay_on(results, spots, within=1e-4):
    assert results
    for frame in FRAMES:
        go_to(frame)
        for result, (location, normal) in zip(results, spots(), strict=True):
            close(where(result), location, within)
            close(axis(result), normal, 2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["guard", *HANDS, "AnimatedMorphCube"])
def test_live_and_baked_pins_do_not_drift(name):
    if name == "guard":
        guard()
    else:
        load_asset(name)
    results, spots = pin_all_over()
    assert results and not any(result.animation_data.action for result in results)
    assert_stay_on(results, spots)
    live = track(results[0], FRAMES)
    api.bake(results, frame_start=1, frame_end=30)
    assert_stay_on(results, spots)
    close(track(results[0], FRAMES), live, 2e-3 * results[0].scale.x)
    assert not [obj for obj in bpy.data.objects if not obj.users_scene and "Pin" in obj.name]


@pytest.mark.slow
def test_under_subdivision_it_is_live_and_stays_within_a_millimetre_at_another_level():
    skin = guard(detail=4).children[0]
    detail = modify(skin, "SUBSURF", levels=2, render_levels=3)
    results, spots = pin_all_over()
    assert_stay_on(results, spots)
    shown = [track(result, FRAMES)[:, :3, 3] for result in results]
    change(detail, levels=3)
    close([track(result, FRAMES)[:, :3, 3] for result in results], shown, 1e-3)
    api.remove(results)
    assert not skin.add_rest_position_attribute and not skin.keys()


@pytest.mark.parametrize("whole_scene", [False, True])
def test_a_copy_follows_the_copy(whole_scene):
    rig = guard()
    results, _ = pin_all_over(2)
    result = results[0]
    select(*bpy.context.scene.objects)
    expected = track(result, FRAMES)
    if whole_scene:
        bpy.ops.scene.new(type="FULL_COPY")
    else:
        bpy.ops.object.duplicate()
    bpy.context.view_layer.update()
    change(bpy.data.objects[f"{rig.name}.001"], location=(5, 0, 0))
    copy = next(
        obj
        for obj in bpy.context.scene.objects
        if get_role(obj)
        and read_settings(obj).motion.pin.object != rig.children[0]
        and read_settings(obj).source == read_settings(result).source
    )
    expected[:, 0, 3] += 5
    close(track(copy, FRAMES), expected, 1e-3)


def test_evaluated_indices_are_not_used_on_the_original_mesh():
    box = cube()
    modify(box, "SUBSURF", levels=2, render_levels=3)
    modify(box, "TRIANGULATE")
    outcome = api.place_on_meshes(ABOVE, objects=[box], pin=True)
    assert "Bake" in outcome.warnings[0]
    close(where(outcome.results[0]), api.raycast(ABOVE.origin, DOWN).location[0])
    assert 0.8 < where(outcome.results[0])[2] < 0.9


def test_a_pin_on_an_instance_is_baked():
    box = animate(cube(), "rotation_euler", {1: (0, 0, 0), 5: (0, 0, np.pi / 2)})
    scatter(box, 3, spacing=4)
    results = api.place_on_meshes(api.Source(origin=(8.2, 0, 5), direction=DOWN), pin=True).results
    api.bake(results)
    close(track(results[0], [5])[0, :3, 3], (0, 8.2, 1))


def test_pinning_keeps_the_pose_and_helpers_stay_out_of_the_scene(tmp_path):
    box = animate(cube(), "location", {1: (0, 0, 0), 5: (0, 0, 4)})
    (result,) = api.place_on_meshes(ABOVE, look=api.Look(offset=0.3, roll=1)).results
    before = matrix(result)
    name = result.name
    select(result)
    ops.pin()
    close(matrix(result), before, 1e-5)
    assert set(bpy.context.scene.objects) == {box, result}
    result = reopen(tmp_path / "pin.blend")[name]
    close(track(result, [5])[0, :3, 3], (0.1, 0.1, 5.3))
    ops.remove()
    assert bpy.data.objects.keys() == ["Cube"]


def test_a_change_of_topology_is_reported():
    box = cube()
    (result,) = api.place_on_meshes(ABOVE, pin=True).results
    detail = modify(box, "SUBSURF", levels=0)
    detail.keyframe_insert("levels", frame=3)
    change(detail, levels=1).keyframe_insert("levels", frame=4)
    go_to(1)
    with refused('topology of "Cube" at frame 4'):
        api.bake([result], frame_start=1, frame_end=6)
    go_to(5)
    assert is_pin_outdated(read_settings(result).motion.pin, bpy.context.evaluated_depsgraph_get())
    with refused("topology"):
        api.update([result])


def test_a_live_pin_keeps_its_spot_when_the_mesh_is_edited():
    skin = guard().children[0]
    results, _ = pin_all_over()
    before = [track(result, FRAMES)[:, :3, 3] for result in results]
    edited = bmesh.new()
    edited.from_mesh(skin.data)
    edited.verts.new((0, 0, 0))
    edited.verts.index_update()
    edited.verts.sort(key=lambda vertex: -vertex.index)
    edited.to_mesh(skin.data)
    skin.data.update()
    close([track(result, FRAMES)[:, :3, 3] for result in results], before, 2e-3)


@pytest.mark.parametrize(("kind", "is_live"), [("TRIANGULATE", True), ("BUILD", False)])
def test_it_is_live_only_on_a_mesh_whose_faces_stay_from_frame_to_frame(kind, is_live):
    box = cube()
    modify(box, kind)
    go_to(120)
    (result,) = api.place_on_meshes(ABOVE, pin=True).results
    assert read_settings(result).motion.follows == is_live
    assert bpy.context.scene.frame_current == 120


def test_a_result_off_the_surface_is_refused():
    box = cube()
    results = api.place_on_meshes(ABOVE).results
    change(box, location=(9, 0, 0))
    with refused("not on the surface"):
        api.pin(results)


def test_a_beam_and_a_shield_on_a_volume_are_refused():
    beams = api.place_on_meshes(ABOVE, objects=cube(), look=api.Look("BEAM")).results
    with refused("is a beam"):
        api.pin(beams)
    shields = api.place_shield(ABOVE, cylinder=cylinder()).results
    with refused("is on a volume"):
        api.pin(shields)
