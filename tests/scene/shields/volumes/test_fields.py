"""A force field holds what it is around, and keeps what the artist gave it."""

import bpy
import fights
import flying
import numpy as np
import pytest
from drawn import cell_middles, room_around, world_triangles
from oracles import close
from scenes import (
    animate,
    change,
    cube,
    go_to,
    guard,
    link,
    load_asset,
    matrix,
    mesh,
    modify,
    ops,
    plane,
    refused,
    select,
    sphere,
    where,
)
from shield_cast import api
from shield_cast.scene.common.arrays import read_attribute
from shield_cast.scene.shields.look.materials import TILE
from shield_cast.scene.shields.volumes import fit


def cells_of(field):
    tiles = read_attribute(field.data, TILE).reshape(-1, 3, 3)
    return cell_middles(world_triangles([field]), tiles)[0]


def cell_shapes(field):
    """For each cell: how much farther its fifth neighbour is than its nearest."""
    middles = cells_of(field)
    gaps = np.sort(np.linalg.norm(middles[:, None] - middles, axis=2), axis=1)
    return gaps[:, 5] / gaps[:, 1]


def assert_holds(field, objects, frames):
    for frame in frames:
        go_to(frame)
        assert room_around(field, world_triangles(objects)) > 0, frame


@pytest.mark.parametrize("options", [{}, {"deform": True}])
def test_a_vertex_with_no_face_counts_for_nothing(options):
    rig = guard()
    fights.crop(rig, 1, 12)
    (skin,) = rig.children

    def size():
        (field,) = api.add_force_field(rig, **options).results
        go_to(9)
        found = [*np.ptp(world_triangles([field]), axis=(0, 1)), field["floor"]]
        go_to(1), api.remove([field])
        return found

    clean = size()
    skin.data.vertices.add(1)
    skin.data.vertices[-1].co = (6, 0, -2)
    skin.data.update()
    close(size(), clean, 1e-3)


@pytest.mark.parametrize(
    ("mover", "shape"),
    [("scale", "AUTO"), ("lattice", "SPHERE"), ("handler", "SPHERE"), ("build", "CYLINDER")],
)
def test_it_holds_a_box_whatever_makes_that_grow(mover, shape):
    bpy.context.scene.frame_end = 9
    box = cube()
    if mover == "lattice":
        cage = link("Cage", bpy.data.lattices.new("Cage"))
        modify(box, "LATTICE", object=cage)
        corner = cage.data.points[7]
        corner.keyframe_insert("co_deform", frame=1)
        corner.co_deform = (3, 3, 3)
        corner.keyframe_insert("co_deform", frame=9)

    def grow(scene, _):
        box.scale = [1 + scene.frame_current / 4] * 3

    if mover == "build":
        modify(box, "BUILD", frame_start=2, frame_duration=6), go_to(4)
    if mover == "scale":
        animate(box, "scale", {1: [1] * 3, 9: [3] * 3})
    handlers = bpy.app.handlers.frame_change_pre if mover == "handler" else []
    handlers.append(grow)
    try:
        (field,) = api.add_force_field(box, shape=shape).results
        assert_holds(field, [box], (9, 4, 6))
    finally:
        handlers.remove(grow)


@pytest.mark.slow
@pytest.mark.parametrize("deform", [False, True])
def test_it_holds_a_linked_instance_that_walks(deform, tmp_path):
    rig = animate(guard(), "location", {1: (0, 0, 0), 12: (3, 0, 0)})
    fights.crop(rig, 1, 12)
    figure = bpy.data.collections.new("Figure")
    figure.objects.link(rig), figure.objects.link(rig.children[0])
    bpy.data.libraries.write(str(tmp_path / "figure.blend"), {figure})
    bpy.data.batch_remove([figure, *bpy.data.objects])
    with bpy.data.libraries.load(str(tmp_path / "figure.blend"), link=True) as (_, linked):
        linked.collections = ["Figure"]
    extra = link("Extra", instance_type="COLLECTION", instance_collection=linked.collections[0])
    (field,) = api.add_force_field(extra, deform=deform).results
    assert_holds(field, [extra], (12, 1, 6))


def test_a_rigid_mesh_is_measured_once_however_far_it_goes(monkeypatch):
    bpy.context.scene.frame_end = 30
    box = animate(cube(), "location", {1: (0, 0, 0), 30: (9, 0, 0)})
    reads = []
    read = fit._read_points
    monkeypatch.setattr(fit, "_read_points", lambda *args: reads.append(1) or read(*args))
    assert_holds(api.add_sphere(box, whole_clip=True), [box], (1, 30))
    assert len(reads) <= 3


def test_off_and_on_again_loses_nothing(tmp_path):
    bpy.context.scene.frame_end = 30
    body = cube(scale=[0.2] * 3)
    look = api.Look(colour=(1, 0, 0), glow=3, pattern="NOISE")
    (field,) = api.add_force_field(body, shape="SPHERE", margin=1, look=look).results
    field["until_struck"], field["dome"], field["strength"] = True, True, 0.9
    own = field.data.materials[0] = bpy.data.materials.new("Own")
    field.material_slots[0].link = "DATA"
    flying.shot((1.3, 0, 0.3), 5, (-1, 0, 0))
    flying.find([field], sparks=0, lights=False)
    api.break_here(field, 15)

    def state():
        names = ("glow", "pattern", "strength", "dome", "until_struck", "floor")
        drawn = [
            go_to(frame) or world_triangles(bpy.context.scene.objects[:]) for frame in (2, 7, 17)
        ]
        return [field[name] for name in names], field.color[:], [round(d.sum(), 1) for d in drawn]

    before = state()
    assert len(set(before[2])) == 3
    select(field), ops.show_field(visible=False)
    assert api.sphere_of(field) and field.hide_render
    assert not any("Shards" in obj.name for obj in bpy.context.visible_objects)
    ops.show_field()
    assert state() == before and field.active_material == own
    api.key_strength(field), api.fit_again(field)
    assert field.active_material == own
    field.keyframe_insert('["radius"]')
    with refused("your own keys"):
        api.fit_again(field)


@pytest.mark.parametrize("how", ["scale", "radius"])
def test_the_cells_stay_even_as_it_is_stretched(how):
    volume = sphere() if how == "scale" else api.add_ellipsoid(cube())
    api.show_field(volume, dome=False, look=api.Look(colour=(1, 0, 0)))
    if how == "radius":
        volume["radius_y"] *= 3
    change(volume, scale=(1, 3 if how == "scale" else 1, 1))
    assert np.median(cell_shapes(volume)) < 1.3
    close(volume.active_material.diffuse_color[:3], (1, 0, 0))
    mesh = volume.data
    assert change(volume, location=(1, 0, 0), scale=volume.scale * 2).data == mesh


def test_fit_again_mends_an_applied_scale():
    volume = api.add_sphere(cube())
    before = matrix(volume)
    select(change(volume, scale=(2, 2, 2))), bpy.ops.object.transform_apply()
    with refused("Fit Again"):
        api.sphere_of(volume)
    api.fit_again(volume)
    close(api.sphere_of(volume).radius, before[0, 0])


def test_a_thin_field_ripples_only_on_the_side_that_was_struck():
    bpy.context.scene.frame_end = 15
    (field,) = api.add_force_field(plane(location=(0, 0, 3)), margin=0.05, shape="HULL").results
    flying.shot((0.1, 0, 3), 10, (0, 0, -1))
    flying.find([field], sparks=0, lights=False)
    go_to(12)
    mesh = field.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    has_ring = read_attribute(mesh, "shield_wave_0")[:, 2] > 0
    heights = world_triangles([field])[..., 2]
    normals = np.array([field.matrix_world.to_quaternion() @ face.normal for face in mesh.polygons])
    assert has_ring[normals[:, 2] > 0.9].all() and not has_ring[normals[:, 2] < -0.9].any()
    go_to(1)
    far = normals[:, 2] < -0.9
    close(heights[far], world_triangles([field])[far, :, 2])


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["SPHERE", "CYLINDER", "ELLIPSOID", "HULL"])
def test_cells_of_half_the_size_are_four_times_as_many(shape):
    bpy.context.scene.frame_end = 2
    parts = fights.car()
    (field,) = api.add_force_field(parts[0], shape=shape).results
    usual = len(cells_of(field))
    field["cell_size"] = 0.5
    field.update_tag(), bpy.context.view_layer.update()
    assert 3.6 < len(cells_of(field)) / usual < 4.4
    assert shape == "CYLINDER" or np.median(cell_shapes(field)) < 1.3
    assert_holds(field, parts, [1])
    (shield,) = api.place_shield(api.Source(origin=where(field)), cylinder=field, live=True).results
    close(room_around(field, where(shield)), 0, 5e-3)


def test_a_building_gets_finer_cells():
    bpy.context.scene.frame_end = 2
    tower = cube(scale=(8, 6, 15))
    (field,) = api.add_force_field(tower).results
    assert len(cells_of(field)) > 1600
    assert_holds(field, [tower], [1])


def test_a_creature_on_four_legs_gets_a_rounded_field_without_a_rig():
    bpy.context.scene.frame_end = 2
    rig = load_asset("Fox")
    corners = world_triangles([child for child in rig.children_recursive if child.type == "MESH"])
    points = corners.reshape(-1, 3) / np.ptp(corners) * 2
    statue = mesh(points.tolist(), np.arange(len(points)).reshape(-1, 3).tolist())
    assert api.add_force_field(statue).results[0].name.startswith("Ellipsoid")


@pytest.mark.slow
def test_a_volley_is_dealt_on_the_shape_that_a_following_hull_has_on_each_frame():
    bpy.context.scene.frame_end = 24
    box = cube(location=(0, 0, 2))
    box.shape_key_add()
    slab = box.shape_key_add()
    for point in slab.data:
        point.co = (point.co.x * 0.2, point.co.y * 2.5, point.co.z * 0.3 + 1.5)
    for frame, slab.value in ((24, 0.5), (12, 1), (1, 0)):
        slab.keyframe_insert("value", frame=frame)
    (field,) = api.add_force_field(box, deform=True).results
    found = api.add_volley(box, count=12, sparks=0, lights=False)
    assert [hit.target for hit in fights.firsts(found)] == [field] * 12 and not found.warnings
    for hit in fights.firsts(found):
        assert abs(hit.frame - round(hit.frame)) < 0.05


def test_an_update_while_it_is_off_keeps_its_break():
    bpy.context.scene.frame_end = 24
    body = cube(location=(0, 0, 2))
    (field,) = api.add_force_field(body, shape="SPHERE").results
    api.add_volley(body, count=3, lights=False)
    api.break_here(api.impacts()[1])
    before = [(hit.target, round(hit.frame, 2), hit.broke) for hit in api.impacts()]
    api.show_field(field, False), api.update_fight(), go_to(24)
    assert api.sphere_of(field)
    api.show_field(field), api.update_fight()
    assert [(hit.target, round(hit.frame, 2), hit.broke) for hit in api.impacts()] == before


@pytest.mark.slow
def test_a_guard_blocks_with_shields_on_a_following_hull():
    rig = guard()
    fights.crop(rig, 1, 24)
    hull = api.add_hull(rig, deform=True, margin=0.3)
    api.place_shield([api.Source(rig, f"hand.{side}") for side in "LR"], cylinder=hull, live=True)
    found = api.add_volley(rig, count=4, at="BODY", guard=True, lights=False)
    assert [hit.kind for hit in fights.firsts(found)] == ["SHIELD"] * 4
