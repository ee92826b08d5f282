"""The triangle raycast's geometry: known cases, and seeded rays against brute force."""

import math
import tracemalloc

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from mathutils import Euler
from oracles import brute_force, close, rays_at
from scenes import DOWN, change, cube, matrix, mesh, modify, plane, primitive
from shield_cast import api

OCTAHEDRON = (
    [(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)],
    [face for i in range(4) for face in ((i, (i + 1) % 4, 4), ((i + 1) % 4, i, 5))],
)


def test_no_crack_between_triangles():
    square = mesh([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], [(0, 1, 2), (0, 2, 3)])
    for angles in np.random.default_rng(0).uniform(0, math.tau, (200, 3)):
        turn = matrix(change(square, rotation_euler=Euler(angles)))[:3, :3]
        found = api.raycast(turn @ (0, 0, 3), turn @ (0.6, 0.6, -6))
        close(found.location, turn @ (0.3, 0.3, 0), 1e-9)


def test_a_shared_vertex_counts_once():
    mesh(*OCTAHEDRON)
    close(api.raycast_all((0, 0, 3), DOWN, backfaces=True).location, [(0, 0, 1), (0, 0, -1)], 1e-12)
    assert len(api.raycast_all((0, 0, 3), DOWN).ray) == 1


def test_layers_far_from_the_origin():
    plane(location=(0, 0, 10_000)), plane(location=(0, 0, 9_999))
    found = api.raycast_all([(5, 5, 10_001), (0, 0, 10_001)], DOWN)
    assert found.distance.tolist() == [1, 2] and found.ray.tolist() == [1, 1]


def test_distances_are_compared_in_the_world():
    near = plane(location=(0, 0, 5), scale=[0.1] * 3)
    plane(scale=[10] * 3)
    found = api.raycast((0, 0, 10), (0, 0, -7))
    assert found.object[0] == near and found.distance[0] == 5


def test_normal_under_uneven_scale():
    mesh([(1, 0, 0), (0, 1, 0), (0, 0, 1)], [(0, 1, 2)], scale=(2, 1, 4))
    close(api.raycast((0.5, 0.25, 9), DOWN).normal, (0.43644, 0.87287, 0.21822), 1e-5)


def test_back_faces_are_an_option():
    plane()
    assert not api.raycast((0, 0, -1), (0, 0, 1)).hit[0]
    close(api.raycast((0, 0, -1), (0, 0, 1), backfaces=True).normal, (0, 0, 1))


def test_max_distance_and_rays_that_start_on_the_surface():
    plane()
    reached = [api.raycast((0, 0, 2), DOWN, max_distance=d).hit[0] for d in (1.999, 2, 3)]
    assert reached == [False, True, True]
    assert api.raycast((0.2, 0.1, 0), (0.3, 0.2, -1)).distance[0] == pytest.approx(0, abs=1e-12)


def test_a_ray_passes_through_a_gap_in_the_bounds():
    primitive("torus")
    floor = plane(location=(0, 0, -3))
    assert api.raycast((0, 0, 5), DOWN).object[0] == floor


def test_a_ray_in_the_plane_of_a_face_misses_it():
    turn = matrix(plane(rotation_euler=(0.3, 0.7, 1.1)))[:3, :3]
    starts = np.column_stack([np.full(50, -5), np.linspace(1.5, 3, 50), np.zeros(50)])
    assert not api.raycast(starts @ turn.T, turn[:, 0], backfaces=True).hit.any()


@pytest.mark.slow
@pytest.mark.parametrize("backfaces", [False, True])
@pytest.mark.parametrize("kind", ["monkey", "torus", "cylinder", "ico_sphere"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scale": (3, 0.2, 1)},
        {"scale": (-1, 2, 1)},
        {"scale": (-1, -1, 1)},
        {"scale": [1e-3] * 3},
        {"location": (1e4, -1e4, 1e4)},
    ],
)
def test_agrees_with_brute_force(kind, settings, backfaces):
    primitive(kind, {"rotation_euler": (0.4, 0.9, 2), **settings})
    triangles = world_triangles()
    origins, directions = rays_at(triangles, 200)
    distance, normal = brute_force(triangles, origins, directions, backfaces)
    found = api.raycast(origins, directions, backfaces=backfaces)
    close(found.distance, distance, 1e-7)
    close(found.normal[found.hit], normal[found.hit], 1e-6)
    assert 100 < found.hit.sum() < 200


@pytest.mark.parametrize("count", [1, 3, 400])
def test_a_flattened_object_is_still_a_surface(count):
    primitive("torus", {"scale": (1, 2, 0), "rotation_euler": (0.4, 0.9, 2)})
    cube(scale=(0, 0, 0)), cube(scale=(0, 3, 0))
    triangles = world_triangles([bpy.data.objects["Torus"]])
    origins, directions = rays_at(triangles, count + 1)
    found = api.raycast(origins, directions)
    close(found.distance, brute_force(triangles, origins, directions, True)[0], 1e-7)
    assert found.hit.any() and np.isfinite(found.normal[found.hit]).all()


@pytest.mark.parametrize("location", [(0, 0, 0), (1e4, 1e4, 0)])
def test_watertight_at_vertices_and_edges(location):
    ball = primitive("uv_sphere", {"location": location, "rotation_euler": (1, 2, 3)})
    corners = world_triangles([ball])
    random = np.random.default_rng(3)
    a, b, _ = corners[random.integers(len(corners), size=100_000)].transpose(1, 0, 2)
    aims = a + (b - a) * (random.random(100_000) * random.integers(2, size=100_000))[:, None]
    origins = aims + (aims - location) * 2 + random.uniform(-0.6, 0.6, aims.shape)
    close(api.raycast(origins, aims - origins).location, aims, 1e-8)
    inside = location + random.uniform(-0.4, 0.4, (10_000, 3))
    assert api.raycast(inside, aims[:10_000] - inside, backfaces=True).hit.all()


def test_an_answer_does_not_depend_on_its_batch():
    modify(primitive("monkey"), "SUBSURF", levels=2)
    cube(location=(0.5, 0, 0), scale=[0.5] * 3)
    triangles = world_triangles()
    origins, directions = rays_at(triangles, 3000)
    directions[:20] = triangles[:20, 0] - origins[:20]
    together = api.raycast(origins, directions)
    for row in range(40):
        alone = api.raycast(origins[row], directions[row])
        for name in ("location", "normal", "face", "barycentric"):
            np.testing.assert_array_equal(getattr(alone, name)[0], getattr(together, name)[row])


def test_stopping_early_loses_no_hit():
    modify(primitive("monkey", {"scale": (1, -2, 0.5)}), "SUBSURF", levels=3)
    origins, directions = rays_at(world_triangles(), 10_000)
    nearest, every = (cast(origins, directions) for cast in (api.raycast, api.raycast_all))
    rays, first = np.unique(every.ray, return_index=True)
    assert (rays == nearest.ray[nearest.hit]).all() and len(every.ray) > len(rays) > 5000
    np.testing.assert_array_equal(every.location[first], nearest.location[rays])


def test_many_overlapping_objects():
    random = np.random.default_rng(5)
    data = primitive("ico_sphere", subdivisions=1).data
    for number in range(150):
        obj = bpy.data.objects.new("Ball", data.copy() if number % 2 else data)
        obj.location, obj.scale = random.normal(size=3) * 3, random.uniform(0.3, 2, 3)
        bpy.context.collection.objects.link(obj)
    triangles = world_triangles()
    origins, directions = rays_at(triangles, 300)
    nearest = api.raycast(origins, directions).distance
    close(nearest, brute_force(triangles, origins, directions)[0], 1e-9)
    every = api.raycast_all(origins, directions)
    rays, first = np.unique(every.ray, return_index=True)
    assert (every.distance[first] == nearest[rays]).all() and len(every.ray) > 3 * len(rays)


def test_agrees_with_embree():
    rtcore = pytest.importorskip("embreex.rtcore_scene")
    construction = pytest.importorskip("embreex.mesh_construction")
    modify(primitive("monkey"), "SUBSURF", levels=3)
    triangles = world_triangles()
    origins, directions = rays_at(triangles, 20_000)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    scene = rtcore.EmbreeScene()
    construction.TriangleMesh(scene, triangles.astype(np.float32))
    theirs = scene.run(origins.astype(np.float32), directions.astype(np.float32), output=1)
    ours = api.raycast(origins, directions, backfaces=True)
    distance = np.where(theirs["primID"] >= 0, theirs["tfar"], np.inf)
    # Embree works in float32, so a ray that grazes an outline may go either way.
    assert np.isclose(ours.distance, distance, rtol=0, atol=1e-3).mean() > 0.9995


def test_one_broken_vertex_hides_nothing_else():
    grid = primitive("grid", x_subdivisions=30, y_subdivisions=30)
    grid.data.vertices[500].co.x = math.nan
    grid.data.update()
    for count in (1, 200):
        assert api.raycast([(-0.9, -0.9, 1)] * count, DOWN).hit.all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"directions": [(0, 0, 1), (0, 0, 0)]}, "zero, but row 1"),
        ({"origins": (np.nan, 0, 0)}, "origins must be finite"),
        ({"origins": np.zeros((2, 2))}, "shape"),
        ({"max_distance": -1}, "max_distance"),
        ({"max_distance": np.nan}, "max_distance"),
        ({"objects": ["Cube"]}, "Blender object"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        api.raycast(**{"origins": (0, 0, 0), "directions": DOWN} | arguments)


def test_nothing_to_hit_and_no_rays():
    assert api.raycast((0, 0, 0), DOWN).object.tolist() == [None]
    cube()
    assert api.raycast([], []).location.shape == (0, 3)


@pytest.mark.parametrize("count", [1, 500, 2000])
@pytest.mark.parametrize("stray", [math.inf, 1e6])
def test_a_stray_vertex_hides_nothing_in_its_own_object_or_another(stray, count):
    grids = [
        primitive("grid", x_subdivisions=30, y_subdivisions=30, location=(x, 0, 0)) for x in (0, 5)
    ]
    grids[0].data.vertices[500].co.z = stray
    grids[0].data.update()
    for x in (-0.9, 5.1):
        close(api.raycast([(x, -0.9, 1)] * count, DOWN).distance, 1)
    if stray == 1e6:
        x, y, _ = grids[0].data.vertices[500].co
        assert api.raycast([(x + 0.001, y - 5, 9e5)] * count, (0, 1, 0), backfaces=True).hit.all()


def test_ties_take_bounded_memory():
    mesh([(-1, -1, 0), (1, -1, 0), (0, 1, 0)] * 4000, np.arange(12_000).reshape(-1, 3).tolist())
    tracemalloc.start()
    found = api.raycast([(0, 0, 1)] * 500, DOWN)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.hit.all() and peak < 40e6
