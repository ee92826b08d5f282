"""Raycasts against Object.ray_cast, Scene.ray_cast, BVHTree and Embree."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
import scenes
from bpy.types import Object
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from mathutils import Vector
from mathutils.bvhtree import BVHTree
from shield_cast import api
from shield_cast.scene.common.arrays import build_table_mesh, read_attribute
from shield_cast.scene.common.lookup import format_count
from shield_cast.scene.common.nodes import GeometryTree
from shield_cast.scene.raycast import meshes
from shield_cast.scene.shields.place import pick

from .measure import Work, ms, peak_bytes, race, row, versus

BLENDER_PEERS = ("Object.ray_cast", "Scene.ray_cast", "BVHTree")
IS_BLENDER_5 = bpy.app.version >= (5, 0)


def twisting_torus(triangles: int) -> Object:
    rings = round((triangles / 64) ** 0.5)
    torus = scenes.primitive("torus", major_segments=2 * rings, minor_segments=rings)
    scenes.modify(torus, "SUBSURF", levels=2)
    bpy.ops.object.modifier_apply(modifier="SUBSURF")
    twist = scenes.modify(torus, "SIMPLE_DEFORM")
    for frame, angle in ((1, 0), (60, 1)):
        scenes.change(twist, angle=angle).keyframe_insert("angle", frame=frame)
    return torus


def rays_at(obj: Object, count: int) -> tuple[np.ndarray, np.ndarray]:
    """From all around, aimed near its vertices: most hit."""
    random = np.random.default_rng(count)
    with meshes.Snapshot(bpy.context.evaluated_depsgraph_get(), [obj]) as snapshot:
        _, points = next(snapshot.points())
    size = np.linalg.norm(np.ptp(points, axis=0))
    aims = random.choice(points, count) + random.normal(size=(count, 3)) * size / 100
    directions = random.normal(size=(count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return aims - directions * size, directions


def entrants(obj: Object, count: int) -> dict[str, Work]:
    """Each gives the distances. The peers' rays are converted to their form outside the timing."""
    origins, directions = rays_at(obj, count)
    depsgraph, scene = bpy.context.evaluated_depsgraph_get(), bpy.context.scene
    world = [(Vector(o), Vector(d)) for o, d in zip(origins, directions, strict=True)]
    inverse = obj.matrix_world.inverted()
    local = [(inverse @ o, inverse.to_3x3() @ d) for o, d in world]
    packed = np.array(local, np.float32).transpose(1, 0, 2).copy()

    def distances(answers: list[Any], rays: list[Any]) -> Work:
        pairs = zip(answers, rays, strict=True)
        return lambda: [(at[1] - ray[0]).length if at[0] else np.inf for at, ray in pairs]

    def tree() -> Work:
        built = BVHTree.FromObject(obj, depsgraph)
        answers = [built.ray_cast(*ray) for ray in local]
        return lambda: [np.inf if answer[3] is None else answer[3] for answer in answers]

    def embree() -> Work:
        mesh, built = meshes.read_mesh(obj.evaluated_get(depsgraph).data), EmbreeScene()
        TriangleMesh(built, mesh.positions, mesh.corner_vertices.take(mesh.triangle_corners))
        found = built.run(*packed, output=1)
        return lambda: np.where(found["primID"] < 0, np.inf, found["tfar"])

    return {
        "ours": lambda: api.raycast(origins, directions, backfaces=True).distance,
        "Object.ray_cast": lambda: distances([obj.ray_cast(*ray) for ray in local], local),
        "Scene.ray_cast": lambda: distances([scene.ray_cast(depsgraph, *r) for r in world], world),
        "BVHTree": tree,
        "Embree": embree,
    }


def same_distances(ours: np.ndarray, theirs: Work) -> None:
    # The peers work in float32, and a few rays in 100,000 graze an outline or leak through.
    differing = np.count_nonzero(~np.isclose(ours, theirs(), rtol=1e-3, atol=1e-3))
    assert differing <= len(ours) // 2000, f"{differing} of {len(ours)} answers differ"


def posed_race(work: str, obj: Object, count: int, faster: float | None, rounds: int = 11) -> str:
    times = race(entrants(obj, count), rounds, lambda n, _: scenes.go_to(n + 1), same_distances)
    times |= race({"(the pose change itself)": lambda: scenes.go_to(1)}, rounds)
    return versus(work, times, min(BLENDER_PEERS, key=times.__getitem__), faster=faster)


def deforming() -> Iterator[str]:
    torus = twisting_torus(262_144)
    yield posed_race("262,144 deforming triangles, 1 ray", torus, 1, 6 if IS_BLENDER_5 else 12)
    yield posed_race("The same, 100 rays", torus, 100, 2 if IS_BLENDER_5 else 4)


def twisting_sphere() -> Object:
    ball = scenes.primitive("uv_sphere", segments=512, ring_count=256)
    twist = scenes.modify(ball, "SIMPLE_DEFORM")
    for frame, angle in ((1, 0), (60, 1)):
        scenes.change(twist, angle=angle).keyframe_insert("angle", frame=frame)
    return ball


def quads_and_triangles() -> Iterator[str]:
    ball = twisting_sphere()
    work = "261,120 deforming triangles of quads and triangles, 1 ray"
    yield posed_race(work, ball, 1, 7 if IS_BLENDER_5 else 18)
    yield posed_race("The same, 100 rays", ball, 100, None if IS_BLENDER_5 else 6)


def mixed_faces() -> Iterator[str]:
    skin = scenes.guard(detail=26).children[0]
    yield posed_race("260,000 skinned triangles of quads and n-gons, 1 ray", skin, 1, None, 5)
    yield posed_race("The same, 100 rays", skin, 100, None, 5)


def cesium_man() -> Iterator[str]:
    if scenes.ASSETS.is_dir():
        skin = scenes.load_asset("CesiumMan").children[0]
        yield posed_race("CesiumMan, 1 ray", skin, 1, 1, 48)


def raycast_node(obj: Object, origins: np.ndarray, directions: np.ndarray) -> Work:
    """With its set-up: a point for each ray, the nodes, and reading the distances back."""
    tree, points = GeometryTree.start_modifier_group("Cast")
    inputs = {
        "Target Geometry": tree.object_info(obj)["Geometry"],
        "Ray Direction": tree.attribute("way", "FLOAT_VECTOR"),
    }
    ray = tree.node("GeometryNodeRaycast", inputs)
    group = tree.finish_geometry(
        tree.store(points, "distance", ray["Hit Distance"] * ray["Is Hit"])
    )
    caster = scenes.link("Caster", build_table_mesh("Rays", origins, {"way": directions}))
    scenes.modify(caster, "NODES", node_group=group)
    mesh = caster.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    distances = read_attribute(mesh, "distance")
    bpy.data.batch_remove([caster.data, caster, group])
    return lambda: np.where(distances > 0, distances, np.inf)


def many_rays() -> Iterator[str]:
    ball = twisting_sphere()
    everyone, rays = entrants(ball, 100_000), rays_at(ball, 100_000)
    chosen = {name: everyone[name] for name in ("ours", "BVHTree", "Embree")}
    chosen["Raycast node"] = lambda: raycast_node(ball, *rays)
    # Going to the frame again drops the tree that Blender keeps with the mesh.
    times = race(chosen, 9, lambda *_: scenes.go_to(1), same_distances)
    work = f"100,000 rays at 261,120 still triangles ({peak_bytes(everyone['ours']) / 1e6:.0f} MB)"
    yield versus(work, times, "Raycast node", within=1.2)


def many_objects() -> Iterator[str]:
    random = np.random.default_rng(0)
    ball = scenes.primitive("ico_sphere", subdivisions=2)
    balls = [ball, *(ball.copy() for _ in range(1999))]
    for obj in balls:
        obj.location, obj.rotation_euler = random.uniform(-40, 40, (2, 3))
    for obj in balls[1:]:
        bpy.context.collection.objects.link(obj)
    origins, aims = random.uniform(-40, 40, (2, 1000, 3))
    rays = [(Vector(o), Vector(a - o).normalized()) for o, a in zip(origins, aims, strict=True)]
    scene, depsgraph = bpy.context.scene, bpy.context.evaluated_depsgraph_get()

    def theirs() -> Work:
        answers = [(scene.ray_cast(depsgraph, *ray), ray[0]) for ray in rays]
        return lambda: [(at[1] - start).length if at[0] else np.inf for at, start in answers]

    both = {
        "ours": lambda: api.raycast(origins, aims - origins, backfaces=True).distance,
        "Scene.ray_cast": theirs,
    }
    for meshes_used in ("one mesh", "a mesh each"):
        bpy.context.view_layer.update()
        times = race(both, 7, check=same_distances)
        yield versus(
            f"2,000 objects with {meshes_used}, 1,000 rays", times, "Scene.ray_cast", faster=5
        )
        for obj in balls:
            obj.data = obj.data.copy()


def instances() -> Iterator[str]:
    origins = np.outer(np.arange(0, 300_000, 300), (1, 0, 0)) + np.array([0, 0, 9])
    peaks = []
    for subdivisions in (2, 5):
        bpy.ops.wm.read_homefile(use_empty=True)
        scenes.scatter(scenes.primitive("ico_sphere", subdivisions=subdivisions), 100_000, 3)
        with meshes.Snapshot(bpy.context.evaluated_depsgraph_get(), None) as snapshot:
            assert (len(snapshot.owners), len(snapshot.data)) == (100_000, 1)
        assert np.allclose(api.raycast(origins, scenes.DOWN).distance, 8, atol=1e-4)
        peaks.append(peak_bytes(lambda: api.raycast(origins, scenes.DOWN)) / 1e6)
    times = race({"ours": lambda: api.raycast(origins, scenes.DOWN)}, 3)
    yield row(
        "100,000 instances of 5,120 triangles, 1,000 rays",
        f"{ms(times['ours'])}, {peaks[1]:.0f} MB",
        f"of 80 triangles: {peaks[0]:.0f} MB",
        f"{peaks[1] / peaks[0]:.2f}x the memory",
        "one mesh read",
        "",
    )


def hover() -> Iterator[str]:
    torus, depsgraph = twisting_torus(1_000_000), bpy.context.evaluated_depsgraph_get()
    eye, down = np.array([1.0, 0.01, 5]), np.array([0, 0, -1.0])

    def look() -> None:
        assert pick(eye, down, bpy.context.visible_objects, surface="AUTO", smooth=False)

    times = race({"ours": look, "BVHTree build": lambda: BVHTree.FromObject(torus, depsgraph)}, 9)
    yield versus("Hovering over 1,000,000 triangles", times, "BVHTree build", faster=10)


def scaling() -> Iterator[str]:
    def caster(obj: Object, count: int) -> Work:
        rays = rays_at(obj, count)
        return lambda: api.raycast(*rays, objects=[obj])

    small, large = twisting_torus(102_400), twisting_torus(1_024_000)
    for count in (1, 1000):
        times = race({"ours": caster(large, count), "a tenth": caster(small, count)}, 9)
        yield versus(
            f"1,016,064 triangles, {format_count(count, 'ray')}", times, "a tenth", within=12
        )
    times = race({"ours": caster(small, 200_000), "a tenth": caster(small, 20_000)}, 3)
    yield versus("200,000 rays at 102,400 triangles", times, "a tenth", within=12)

    each = peak_bytes(caster(large, 1000)) / (2 * len(large.data.polygons))
    verdict = "met" if each <= 200 else "MISSED"
    yield row("Memory, 1,000 rays", f"{each:.0f} B a triangle", "", "", f"200 B: {verdict}", "")
    spare = []
    for count in (20_000, 200_000):
        answer = sum(column.nbytes for column in vars(caster(small, count)()).values())
        spare.append((peak_bytes(caster(small, count)) - answer) / 1e6)
    cells = f"{spare[1]:.0f} MB", f"a tenth {spare[0]:.0f} MB", f"{spare[1] / spare[0]:.2f}x"
    yield row("Memory beyond the answer, 200,000 rays", *cells, "bounded", "")
