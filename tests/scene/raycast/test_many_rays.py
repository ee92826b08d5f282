"""Threads and the kept order of faces change no answer."""

import threading

import bpy
import numpy as np
from drawn import world_triangles
from oracles import brute_force, close, rays_at
from scenes import change, cube, primitive
from shield_cast import api
from shield_cast.scene.raycast import meshes
from shield_cast.solvers.rays import mesh as mesh_solver


def test_any_number_of_threads_and_only_one_in_blender(monkeypatch):
    ball = primitive("uv_sphere", segments=96, ring_count=48)
    origins, directions = rays_at(world_triangles([ball]), 30_000)
    # One ray alone meets this mesh, so a thread comes upon it unread.
    speck = cube(location=(50, 0, 0), scale=(0.01,) * 3)
    origins[20_001], directions[20_001] = (50, 0, 1), (0, 0, -1)
    readers, read = set(), meshes.read_mesh
    monkeypatch.setattr(
        meshes, "read_mesh", lambda d: readers.add(threading.get_ident()) or read(d)
    )
    running, answers = threading.active_count(), []
    for threads in (1, 2, 7):
        change(bpy.context.scene.render, threads_mode="FIXED", threads=threads)
        answers.append(api.raycast(origins, directions))
        assert threading.active_count() == running
    assert readers == {threading.get_ident()} and answers[2].object[20_001] == speck
    for other in answers[1:]:
        assert np.array_equal(other.distance, answers[0].distance)
        assert np.array_equal(other.face, answers[0].face)


def test_a_kept_order_after_the_mesh_has_changed():
    tube = primitive("uv_sphere", segments=64, ring_count=40)
    random = np.random.default_rng(0)
    points = np.array([vertex.co for vertex in tube.data.vertices])
    for step in range(5):
        # The fourth pose has nothing in common with those before; the fifth has other faces.
        shaken = points + random.normal(0, 0.3 if step == 3 else 0.01, points.shape)
        tube.data.vertices.foreach_set("co", shaken.ravel())
        if step == 4:
            tube.data.flip_normals()
        tube.data.update()
        triangles = world_triangles([tube])
        rays = rays_at(triangles, 60, step)
        close(api.raycast(*rays).distance, brute_force(triangles, *rays)[0], 1e-6)


def test_kept_orders_are_bounded(monkeypatch):
    monkeypatch.setattr(mesh_solver, "MOST_BYTES_KEPT", 500_000)
    for segments in range(64, 72):
        ball = primitive("uv_sphere", segments=segments, ring_count=40)
        assert api.raycast((0, 0.1, 3), (0, 0, -1), objects=[ball]).hit.all()
        assert 0 < mesh_solver.count_kept_bytes() <= 500_000
