"""Ellipsoids and hulls, against closed forms, brute force and plain playback."""

import math

import bpy
import fights
import flying
import numpy as np
import pytest
from drawn import cell_middles, room_around, world_triangles
from farm import without_the_add_on
from mathutils import Matrix
from oracles import brute_force, close
from scenes import (
    axis,
    change,
    cube,
    go_to,
    guard,
    load_asset,
    matrix,
    mesh,
    plane,
    primitive,
    refused,
    scatter,
    select,
    sphere,
    where,
)
from shield_cast import api
from shield_cast.scene.common.arrays import read_attribute
from shield_cast.scene.shields.look.materials import TILE
from shield_cast.solvers.volumes.solids import UNIT_SPHERE

ADDERS = {"ELLIPSOID": api.add_ellipsoid, "HULL": api.add_hull}
kinds = pytest.mark.parametrize("kind", ADDERS)


def space_in(obj):
    return np.linalg.det(world_triangles([obj]) - where(obj)).sum() / 6


def test_around_a_car():
    parts = fights.car()
    body = change(parts[0], rotation_euler=(0, 0, 0.7))
    points = world_triangles(parts)
    ball = (
        4
        / 3
        * math.pi
        * (np.linalg.norm(points - points.mean(axis=(0, 1)), axis=2).max() + 0.1) ** 3
    )
    hull, egg = api.add_hull(body, margin=0.1), api.add_ellipsoid(body, margin=0.1)
    assert space_in(hull) < 0.25 * ball and space_in(egg) < 0.55 * ball
    assert 0.1 <= room_around(hull, points) < 0.125 and room_around(egg, points) > 0.07
    close(abs(axis(egg, 1) @ axis(body, 1)), 1)
    change(body, rotation_euler=(0.4, 0, 2), location=(5, 1, 2))
    assert room_around(hull, world_triangles(parts)) >= 0.099


def test_an_ellipsoid_turns_to_a_slanting_shape():
    rod = cube()
    rod.data.transform(Matrix.Rotation(0.6, 4, (1, 2, 3)) @ Matrix.Diagonal((0.2, 3, 0.3, 1)))
    egg = api.add_ellipsoid(rod, margin=0)
    close(
        sorted(np.linalg.norm(matrix(egg)[:3, :3], axis=0)), np.array([0.2, 0.3, 3]) * 3**0.5, 0.06
    )


def test_distances_to_an_ellipsoid():
    random, radii = np.random.default_rng(0), np.array([0.3, 4.0, 1.0])
    normals = random.normal(size=(3, 400))
    normals /= np.linalg.norm(normals, axis=0)
    feet = radii[:, None] ** 2 * normals / np.linalg.norm(radii[:, None] * normals, axis=0)
    heights = random.uniform(-0.02, 9, 400) * random.choice([1, 0.01], 400)
    distances, outward = UNIT_SPHERE.measure_nearest(feet + normals * heights, radii)
    close(distances, heights, 1e-5)
    close(outward, normals, 1e-4)
    close(UNIT_SPHERE.measure_nearest(np.zeros((3, 1)), radii)[0], -0.3)


@pytest.mark.slow
@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("kind", ["ELLIPSOID", "SPHERE", "HULL"])
def test_crossings(kind, live):
    body = change(fights.car()[0], rotation_euler=(0.2, 0, 0.7))
    volume = (
        ADDERS[kind](body) if kind in ADDERS else sphere(scale=(1, 3, 0.7), location=where(body))
    )
    random = np.random.default_rng(1)
    starts, ways = where(volume) + random.uniform(-0.2, 0.2, (12, 3)), random.normal(size=(12, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    sources = [api.Source(origin=s, direction=w) for s, w in zip(starts, ways, strict=True)]
    shields = api.place_shield(sources, cylinder=volume, live=live).results
    if kind == "HULL":
        distances, normals = brute_force(world_triangles([volume]), starts, ways, True)
    else:
        inverse = np.linalg.inv(matrix(volume))[:3, :3]
        p, d = (starts - where(volume)) @ inverse.T, ways @ inverse.T
        a, b, c = (d * d).sum(1), (p * d).sum(1), (p * p).sum(1) - 1
        distances = (np.sqrt(b * b - a * c) - b) / a
        normals = (p + d * distances[:, None]) @ inverse
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    close([where(shield) for shield in shields], starts + ways * distances[:, None])
    close([axis(shield) for shield in shields], normals, 0.3 if kind == "HULL" else 1e-3)
    rough = api.place_shield(sources[0], cylinder=volume, max_iterations=3).results[0]
    assert 1e-3 < np.linalg.norm(where(rough) - where(shields[0])) < 2


@pytest.mark.slow
@kinds
def test_hand_shields_are_the_same_live_and_baked(kind, tmp_path):
    rig = guard()
    shields = api.add_shields(rig, volume=kind).results
    frames, names = (30, 3, 55, 17), [shield.name for shield in shields]

    def poses():
        return [
            (go_to(frame), [matrix(bpy.data.objects[name]) for name in names])[1]
            for frame in frames
        ]

    live = poses()
    api.bake(shields)
    close(poses(), live, 2e-3)
    api.clear_bake(shields)
    api.fit_again(bpy.data.objects[f"{kind.title()} {rig.name}"])
    with without_the_add_on(tmp_path):
        close(poses(), live, 2e-3)


@pytest.mark.slow
@kinds
def test_guard_on_it(kind):
    rig = fights.fighter(volume=kind)
    found = api.add_volley(rig, count=8, at="BODY", guard=True)
    assert [hit.kind for hit in fights.firsts(found)] == ["SHIELD"] * 8


@pytest.mark.slow
@kinds
def test_a_volley_lands_on_its_field_and_breaks_it(kind):
    body = fights.car()[0]
    bpy.context.scene.frame_end = 60
    (field,) = api.add_force_field(body, shape=kind).results
    surface = world_triangles([field])
    found = api.add_volley(body, count=6, damage=0.17)
    firsts = fights.firsts(found)
    assert [(hit.kind, hit.broke) for hit in firsts] == [(kind, False)] * 5 + [(kind, True)]
    for hit in firsts:
        assert hit.location[2] >= 0
        close(brute_force(surface, [hit.location + hit.normal], [-hit.normal])[0], 1, 5e-3)
    go_to(firsts[-1].frame + 0.01)
    shards = world_triangles([bpy.data.objects[f"Shards {field.name}"]])
    close(shards.max(axis=(0, 1)), surface.max(axis=(0, 1)), 0.2)


@kinds
def test_the_pattern_is_even(kind):
    (field,) = api.add_force_field(fights.car()[0], shape=kind).results
    corners = world_triangles([field])
    middles, steps = cell_middles(corners, read_attribute(field.data, TILE).reshape(-1, 3, 3))
    gaps = np.sort(np.linalg.norm(middles[:, None] - middles, axis=2), axis=1)
    assert len(middles) == len(steps) == 440
    assert gaps[:, 1].max() < 1.8 * gaps[:, 1].min() and np.median(gaps[:, 5] / gaps[:, 1]) < 1.3
    edges = np.sort(
        np.array([edge for face in field.data.polygons for edge in face.edge_keys]), axis=1
    )
    assert set(np.unique(edges, axis=0, return_counts=True)[1]) == {2}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["demo", "Fox"])
@pytest.mark.parametrize("options", [{"deform": True}, {"whole_clip": True}])
def test_no_vertex_pokes_out_on_any_frame(name, options):
    rig = guard() if name == "demo" else load_asset(name)
    skins = [child for child in rig.children_recursive if child.type == "MESH"]
    size = np.ptp(world_triangles(skins), axis=(0, 1)).max()
    hull = api.add_hull(rig, margin=size / 20, **options)
    for frame in (17, 3, 9, 25):
        go_to(frame)
        room = room_around(hull, world_triangles(skins))
        assert room > size / 40 and (room < size / 10 or "whole_clip" in options)
        before, skin = world_triangles([hull]), world_triangles(skins)
        go_to(frame + 0.05)
        moves = [
            np.abs(world_triangles(objs) - was).max()
            for objs, was in (([hull], before), (skins, skin))
        ]
        assert moves[0] < 3 * moves[1] + 1e-4 * size


@pytest.mark.slow
def test_shields_shots_and_beams_on_a_following_hull():
    rig = guard()
    (hull,) = api.add_force_field(rig, deform=True).results
    source = api.Source(rig, "chest", "X")
    (shield,) = api.place_shield(source, cylinder=hull, live=True).results
    (beam,) = api.place_shield(
        source, cylinder=hull, live=True, look=api.Look(spawn="BEAM")
    ).results
    places = []
    for frame in (20, 50):
        go_to(frame)
        places.append(where(shield))
        close(room_around(hull, where(shield)), 0)
        close(where(beam), where(shield))
    api.bake([shield])
    close([(go_to(frame), where(shield))[1] for frame in (20, 50)], places, 2e-4)
    flying.shot((0, 0, 1.5), 22, (0, 0.7, 0))
    (hit,) = flying.find([hull], shields=False).impacts
    go_to(hit.frame)
    close(room_around(hull, hit.location), 0, 5e-3)


@pytest.mark.slow
def test_instances_and_a_plane():
    row = cube()
    scatter(row, 3, 4)
    assert room_around(api.add_hull(row, margin=0.2), world_triangles([row])) >= 0.2
    for add in ADDERS.values():
        flat = plane()
        thin = add(flat, margin=0.05)
        assert (
            np.ptp(world_triangles([thin])[..., 2]) < 0.4
            and room_around(thin, world_triangles([flat])) > 0
        )


@pytest.mark.slow
@pytest.mark.parametrize("half_sizes", [(8, 1, 0.3), (20, 1, 1), (1, 1, 0.001), (30, 0.1, 0.1)])
def test_no_fold_on_a_long_or_thin_shape(half_sizes):
    box = cube(scale=half_sizes)
    hull = api.add_hull(box, margin=0.2)
    assert (np.linalg.det(world_triangles([hull]) - where(hull)) > 0).all()
    assert room_around(hull, world_triangles([box])) >= 0.2
    close(np.ptp(world_triangles([hull]), axis=(0, 1)) / 2, np.add(half_sizes, 0.2), 0.25)


@kinds
def test_bad_input(kind):
    wire = mesh([(0, 0, 0), (1, 1, 1)], [], edges=[(0, 1)])
    broken = mesh([(0, 0, 0), (1, 0, 0), (0, math.nan, 1)], [(0, 1, 2)])
    for obj, margin, cause in ((wire, 1, "no faces"), (cube(), -1, "margin"), (broken, 1, "NaN")):
        with refused(cause):
            ADDERS[kind](obj, margin=margin)
        with refused(cause):
            api.add_force_field(obj, shape=kind, margin=margin)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: fights.car()[0], "Hull"),
        (guard, "Sphere"),
        (lambda: load_asset("Fox"), "Ellipsoid"),
        (lambda: primitive("uv_sphere", {"scale": (1, 3, 1)}), "Ellipsoid"),
    ],
)
def test_one_click_picks_the_shape_and_remove_leaves_nothing(make, name):
    select(make())
    before = set(bpy.data.objects)
    bpy.ops.shield_cast.add_force_field()
    (field,) = set(bpy.context.scene.objects) - before
    assert field.name.startswith(name) and not field.hide_render
    api.remove([field])
    assert set(bpy.data.objects) == before


@pytest.mark.parametrize("add", [api.add_sphere, api.add_ellipsoid])
def test_fit_again_keeps_the_options_that_are_not_given(add):
    box = cube()
    volume = add(box, margin=0.5, follow=False)
    wide = matrix(volume)
    api.fit_again(volume)
    close(matrix(volume), wide)
    assert not volume.constraints
    api.fit_again(volume, margin=0.1, follow=True)
    close(matrix(volume), matrix(add(box, margin=0.1)))
    assert volume.constraints
