import numpy as np
import pytest
from oracles import close
from shield_cast.solvers.sweep.boxes import Moves
from shield_cast.solvers.sweep.contacts import Encounter, find_contacts
from shield_cast.solvers.sweep.convex import find_first_touch
from shield_cast.solvers.sweep.obstacles import MeshObstacle, Shape, Topology
from shield_cast.solvers.volumes.solids import UNIT_CYLINDER


def sweep(before, after, triangles, starts, ends, radius=0.0):
    topology = Topology(triangles.ravel(), triangles)
    shapes = [
        Shape(at, np.array([at.min(axis=0), at.max(axis=0)]), topology) for at in (before, after)
    ]
    encounter = Encounter(np.arange(len(starts)), *[MeshObstacle(s, np.eye(4)) for s in shapes])
    return find_contacts([encounter], Moves.whole(starts, ends, radius))


def test_points_meet_a_moving_triangle_when_the_closed_form_says():
    random = np.random.default_rng(0)
    before = np.array([(-9, -9, 0), (9, -9, 0), (0, 9, 0)], float)
    starts = random.uniform((-2, -2, 0.1), (2, 2, 3), (200, 3))
    ends = random.uniform((-2, -2, -2), (2, 2, 3), (200, 3))
    found = sweep(before, before + np.array([0, 0, 1]), np.array([[0, 1, 2]]), starts, ends)
    crossing = np.flatnonzero(ends[:, 2] < 1)
    assert found["move"].tolist() == crossing.tolist()
    close(found["fraction"], (starts[:, 2] / (starts[:, 2] - ends[:, 2] + 1))[crossing], 1e-5)
    close(found["normal"], (0, 0, 1), 1e-9)


def test_no_point_slips_between_triangles_or_past_a_shared_corner():
    points = np.array([(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)], float)
    triangles = np.array(
        [face for i in range(4) for face in ((i, (i + 1) % 4, 4), ((i + 1) % 4, i, 5))]
    )
    random = np.random.default_rng(1)
    a, b, _ = points[triangles[random.integers(8, size=3000)]].transpose(1, 0, 2)
    aims = a + (b - a) * (random.random(3000) * random.integers(2, size=3000))[:, None]
    starts = aims * 2 + random.uniform(-0.2, 0.2, aims.shape)
    found = sweep(points, points, triangles, starts, 2 * aims - starts)
    close(found["fraction"], np.full(3000, 0.5), 1e-5)


def distances(corners, points):
    """From (T, 3) points to (T, 3, 3) triangles, by least squares on the face and on each edge."""
    a, sides = corners[:, 0], (corners[:, 1:] - corners[:, :1]).transpose(0, 2, 1)
    uv = (np.linalg.pinv(sides) @ (points - a)[..., None])[..., 0]
    to_plane = np.linalg.norm(a + (sides @ uv[..., None])[..., 0] - points, axis=1)
    found = [np.where((uv.min(axis=1) >= 0) & (uv.sum(axis=1) <= 1), to_plane, np.inf)]
    for i in range(3):
        start, edge = corners[:, i], corners[:, i - 1] - corners[:, i]
        share = np.clip(((points - start) * edge).sum(axis=1) / (edge * edge).sum(axis=1), 0, 1)
        found.append(np.linalg.norm(start + edge * share[:, None] - points, axis=1))
    return np.min(found, axis=0)


@pytest.mark.parametrize("seed", range(4))
def test_grazing_spheres_agree_with_brute_force_on_a_turning_triangle(seed):
    random, radius, count = np.random.default_rng(seed), 0.15, 60
    before = random.normal(size=(3, 3))
    after = before + random.normal(size=(3, 3)) * 0.3
    middle, shares = (before + after) / 2, random.random((count, 1)).round(1)
    rim = middle[0] + (middle[1] - middle[0]) * shares + random.normal(size=(count, 3)) * radius
    ways = random.normal(size=(count, 3)) * 2
    found = sweep(before, after, np.array([[0, 1, 2]]), rim - ways, rim + ways, radius)
    fractions, times, grazes = (
        dict(zip(found["move"], found["fraction"], strict=True)),
        np.linspace(0, 1, 1001),
        0,
    )
    for path in range(count):
        corners = before + (after - before) * times[:, None, None]
        gaps = distances(corners, rim[path] + ways[path] * (2 * times[:, None] - 1)) - radius
        if gaps[0] > 0 and abs(gaps.min()) > 1e-3:
            assert (path in fractions) == (gaps.min() < 0)
            grazes += abs(gaps.min()) < radius / 2
            if path in fractions:
                close(fractions[path], times[(gaps < 0).argmax()], 1.1e-3)
    assert grazes > 5


def test_spheres_against_a_cylinder_from_both_sides_and_at_the_rim():
    starts = np.array([(3, 0, 0), (0, 0, 0), (1.06, 0, 3), (1.2, 0, 3), (1.1, 0, 0)], float).T
    ends = np.array([(-3, 0, 0), (0, 0, 2), (1.06, 0, -1), (1.2, 0, -3), (3, 0, 0)], float).T

    def distance(at):
        points = (starts + (ends - starts) * row for row in at)
        return np.array(
            [UNIT_CYLINDER.measure_nearest(each, np.ones((3, 1)))[0] for each in points]
        )

    fraction, side = find_first_touch(distance, np.full(5, 0.1), np.tile([0.0, 1.0], (5, 1)))
    close(fraction, [1.9 / 6, 0.45, 1.92 / 4, np.nan, np.nan], 1e-8)
    assert side.tolist() == [1, -1, 1, 1, 1]


def test_a_point_that_rests_on_a_surface_or_slides_along_it_has_not_struck():
    floor = np.array([(-9, -9, 0), (9, -9, 0), (0, 9, 0)], float)
    ends = np.array([(0, 0, 0), (1, 0, 0), (0, 0, -1)], float)
    found = sweep(floor, floor, np.array([[0, 1, 2]]), np.zeros((3, 3)), ends)
    assert found["move"].tolist() == [2]
