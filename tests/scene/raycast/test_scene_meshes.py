"""What the raycast sees of a scene, and what it reports about a hit."""

import bmesh
import bpy
import numpy as np
import pytest
from drawn import world_triangles
from oracles import brute_force, close, rays_at
from scenes import (
    DOWN,
    HANDS,
    animate,
    change,
    cube,
    cylinder,
    go_to,
    guard,
    link,
    load_asset,
    matrix,
    mesh,
    modify,
    plane,
    pose,
    primitive,
    refused,
    reopen,
    scatter,
    select,
)
from shield_cast import api
from shield_cast.operators.watching import is_outdated


def height_at(x=0, y=0, **options):
    return api.raycast((x, y, 9), DOWN, **options).location[0, 2]


def assert_matches_brute_force(count=60, seed=0):
    triangles = world_triangles()
    origins, directions = rays_at(triangles, count, seed)
    found = api.raycast(origins, directions)
    close(found.distance, brute_force(triangles, origins, directions)[0], 1e-6)
    assert found.hit.any()


def test_the_pose_is_hit_not_the_rest_pose():
    box = cube()
    bpy.ops.object.armature_add()
    rig = pose(bpy.context.object)
    box.vertex_groups.new(name="Bone").add(range(8), 1, "REPLACE")
    modify(box, "ARMATURE", object=rig)
    rig.pose.bones[0].location.y = 2
    close([height_at(), height_at(objects=[rig])], 3, 1e-6)


@pytest.mark.parametrize(
    "name",
    [*HANDS, "AnimatedMorphCube", "NegativeScaleTest", "SimpleInstancing", "gn_nested_instances"],
)
def test_public_models(name):
    load_asset(name)
    for frame in (1, 17):
        go_to(frame)
        assert_matches_brute_force(seed=frame)


def add_bevelled_curve():
    bpy.ops.curve.primitive_bezier_circle_add()
    bpy.context.object.data.bevel_depth = 0.2


def add_vertex_instances():
    child = primitive("cone", {"scale": [0.3] * 3})
    child.parent = primitive("grid", {"instance_type": "VERTS"}, x_subdivisions=3, size=6)


def add_particles():
    pebble = cube(location=(9, 0, 0))
    settings = modify(plane(5), "PARTICLE_SYSTEM").particle_system.settings
    change(settings, type="HAIR", count=20, render_type="OBJECT", instance_object=pebble)


@pytest.mark.parametrize(
    "add",
    [
        add_bevelled_curve,
        add_vertex_instances,
        add_particles,
        bpy.ops.object.text_add,
        bpy.ops.object.metaball_add,
        bpy.ops.surface.primitive_nurbs_surface_sphere_add,
    ],
    ids=["curve", "vertex instances", "particles", "text", "metaball", "surface"],
)
def test_every_kind_of_surface(add):
    add()
    assert_matches_brute_force()
    found = api.raycast_all(*rays_at(world_triangles(), 40))
    assert len(set(zip(found.ray, found.distance, strict=True))) == len(found.ray)


def test_a_collection_instance_names_its_object_instancer_and_matrix():
    box = cube()
    collection = bpy.data.collections.new("Kit")
    collection.objects.link(box)
    holder = link("Kit", instance_type="COLLECTION", instance_collection=collection)
    change(holder, location=(5, 0, 1))
    found = api.raycast([(5, 0, 9), (0, 0, 9)], DOWN, objects=[holder])
    assert found.object.tolist() == [box, None] and found.instancer[0] == holder
    close(found.matrix[0], matrix(holder))


def test_a_concave_ngon_keeps_its_notch():
    mesh([(0, 0, 0), (4, 0, 0), (4, 4, 0), (2, 1, 0), (0, 4, 0)], [range(5)])
    assert api.raycast([(2, 3, 1), (3.8, 3, 1)], DOWN).face.tolist() == [-1, 0]


def test_a_triangle_and_a_pentagon_are_not_two_quads():
    points = [
        (0, 0, 0),
        (1, 0, 0),
        (0, 1, 0),
        (3, 0, 0),
        (5, 0, 0),
        (5, 2, 0),
        (4, 3, 0),
        (3, 2, 0),
    ]
    mesh(points, [(0, 1, 2), (3, 4, 5, 6, 7)])
    assert_matches_brute_force(300)


def test_meshes_without_faces_are_skipped():
    mesh([(0, 0, 2), (1, 0, 2)], [], edges=[(0, 1)]), mesh([(0, 0, 3)], []), mesh([], [])
    plane()
    assert height_at() == 0


def test_face_weights_uv_and_material():
    grid = primitive("grid", x_subdivisions=40, y_subdivisions=40)
    left, right, special = (bpy.data.materials.new(name) for name in "LRS")
    grid.data.materials.append(left), grid.data.materials.append(right)
    for face in grid.data.polygons:
        face.material_index = int(face.center.x > 0)
    for count in (1, 100):
        points = np.random.default_rng(count).uniform(-1, 1, (count, 3)) * (1, 1, 0)
        found = api.raycast(points - DOWN, DOWN)
        close(found.uv, points[:, :2] / 2 + 0.5, 1e-5)
        assert found.material.tolist() == [right if x > 0 else left for x in points[:, 0]]
        corners = np.array([vertex.co for vertex in grid.data.vertices])[found.vertices]
        close(np.einsum("nk,nkc->nc", found.barycentric, corners), points, 1e-9)
        close([grid.data.polygons[face].center for face in found.face], points, 0.0251)
    change(grid.material_slots[0], link="OBJECT", material=special)
    assert api.raycast((-0.5, 0, 1), DOWN).material[0] == special


def test_smooth_normals():
    primitive("ico_sphere", subdivisions=2).data.shade_smooth()
    flat, smooth = (api.raycast((0.3, 0.2, 9), DOWN, smooth=s) for s in (False, True))
    radial = flat.location[0] / np.linalg.norm(flat.location[0])
    assert smooth.normal[0] @ radial > 0.9999 > flat.normal[0] @ radial


def test_edit_mode_is_seen_as_it_is_edited():
    box = cube()
    twin = link("Twin", box.data, location=(5, 0, 0))
    bpy.ops.object.mode_set(mode="EDIT")
    editing = bmesh.from_edit_mesh(box.data)
    bmesh.ops.translate(editing, verts=editing.verts, vec=(0, 3, 1))
    bmesh.update_edit_mesh(box.data)
    close([height_at(0, 3), height_at(5, 3, objects=[twin])], 2)
    modify(box, "SUBSURF")
    assert 1.5 < height_at(0, 3) < 2 and bpy.context.mode == "EDIT_MESH"


def test_node_instances_of_a_mesh_in_edit_mode():
    box = cube()
    scatter(box, 5, spacing=4)
    bpy.ops.object.mode_set(mode="EDIT")
    close([height_at(x) for x in range(0, 20, 4)], 1)


def test_our_own_objects_are_hit_only_when_named():
    box, around = cube(), cylinder(3, 6)
    above = api.Source(origin=(0, 0, 9), direction=DOWN)
    (shield,) = api.place_on_meshes(above, objects=[box], look=api.Look(offset=0.01)).results
    close([height_at(), height_at(objects=[shield]), height_at(objects=[around])], [1, 1.01, 3])


def test_a_hidden_object_is_hit_only_when_named():
    box = cube()
    modify(box, "SOLIDIFY", thickness=-0.5, use_even_offset=True)
    box.hide_set(True)
    assert np.isnan(height_at())
    close(height_at(objects=[box]), 1.5)


def test_unusable_objects_are_refused():
    disabled, unlinked, deleted = cube(hide_viewport=True), cube(), cube()
    bpy.context.collection.objects.unlink(unlinked)
    bpy.data.objects.remove(deleted)
    for obj, cause in ((disabled, "disabled"), (unlinked, "deleted"), (deleted, "deleted")):
        with refused(cause, ValueError):
            height_at(objects=[obj])


def test_linked_objects_are_hit(tmp_path):
    bpy.data.libraries.write(str(tmp_path / "kit.blend"), {cube(location=(0, 0, 2))})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "kit.blend"), link=True) as (source, loaded):
        loaded.objects = source.objects
    bpy.context.collection.objects.link(loaded.objects[0])
    assert height_at(objects=loaded.objects) == 3


def test_never_stale_through_a_seeded_sequence_of_changes(tmp_path):
    guard()
    modify(primitive("torus", major_segments=12, minor_segments=6), "SUBSURF", levels=1)
    select(bpy.data.objects["Torus"])
    random = np.random.default_rng(11)
    bpy.ops.ed.undo_push()

    def torus():
        return bpy.data.objects["Torus"]

    def move_in_bulk():
        points = np.array([vertex.co for vertex in torus().data.vertices]) + random.normal(size=3)
        torus().data.vertices.foreach_set("co", points.ravel())
        torus().data.update()

    def renumber():
        editing = bmesh.new()
        editing.from_mesh(torus().data)
        editing.verts.sort(key=lambda _: random.random())
        bmesh.ops.reverse_faces(editing, faces=editing.faces[:])
        editing.to_mesh(torus().data)
        torus().data.update()

    def undo():
        bpy.ops.ed.undo_push()
        torus().location.x += 5
        bpy.ops.ed.undo_push()
        assert_matches_brute_force(8)
        bpy.ops.ed.undo()

    def add_and_delete():
        box = link("Copy", torus().data.copy(), location=random.normal(size=3))
        assert_matches_brute_force(8)
        bpy.data.objects.remove(box)

    changes = [
        lambda: go_to(random.uniform(1, 70)),
        lambda: setattr(torus().data.vertices[3], "co", random.normal(size=3) * 3),
        lambda: setattr(torus().modifiers[0], "show_viewport", bool(random.integers(2))),
        lambda: setattr(torus(), "scale", random.uniform(-2, 2, 3)),
        lambda: reopen(tmp_path / "stale.blend"),
        move_in_bulk,
        renumber,
        undo,
        add_and_delete,
    ]
    for step, index in enumerate(random.permutation(len(changes) * 5)):
        changes[index % len(changes)]()
        assert_matches_brute_force(8 if step % 2 else 150, step)


def test_multires_in_sculpt_mode_is_refused_rather_than_hit_at_its_base():
    box = cube()
    select(box)
    modify(box, "MULTIRES")
    bpy.ops.object.multires_subdivide(modifier="MULTIRES")
    api.find_impacts(animate(link("Shot"), "location", {1: (0, 0, 5), 3: (0, 0, 0)}), box)
    select(box)
    bpy.ops.object.mode_set(mode="SCULPT")
    with refused("Sculpt Mode"):
        api.raycast((0, 0, 5), (0, 0, -1))
    assert is_outdated(), "A panel asks this, and must not raise"
