"""Segments against a cylinder: bisection agrees with the closed form."""

import itertools

import numpy as np
import pytest
from oracles import close, closed_form
from shield_cast.solvers.volumes.segments import Cylinder, intersect_cylinder, is_in_cylinder

UNIT_CYLINDER = Cylinder((0, 0, -1), (0, 0, 1), 1)


@pytest.mark.parametrize(
    ("start", "end", "location", "normal", "surface"),
    [
        ((0.5, 0, 3), (0.5, 0, -3), (0.5, 0, 1), (0, 0, 1), 1),
        ((3, 0, 0.5), (-3, 0, 0.5), (1, 0, 0.5), (1, 0, 0), 0),
        ((0, 0, 0), (0, 0, 4), (0, 0, 1), (0, 0, 1), 1),
        ((0, 0, 0), (0, 0, -4), (0, 0, -1), (0, 0, -1), -1),
        ((0, 0, 0), (4, 0, 0), (1, 0, 0), (1, 0, 0), 0),
        ((0, -3, 0), (0, 0, 0), (0, -1, 0), (0, -1, 0), 0),
        ((1, 0, 0), (2, 0, 0), (1, 0, 0), (1, 0, 0), 0),
        ((3, 0, 1), (-3, 0, 1), (1, 0, 1), (1, 0, 0), 0),
        ((0, 0, 0), (2, 0, 2.000001), (1, 0, 1), (0, 0, 1), 1),
        ((0, 0, 0), (2, 0, 1.999999), (1, 0, 1), (1, 0, 0), 0),
    ],
)
def test_known_crossings(start, end, location, normal, surface):
    crossings = intersect_cylinder(UNIT_CYLINDER, start, end)
    assert crossings.hit.tolist() == crossings.converged.tolist() == [True]
    assert crossings.surface.tolist() == [surface]
    close(crossings.location, location)
    close(crossings.normal, normal)


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ((2, 0, 3), (2, 0, -3)),
        ((3, 0, 1.5), (-3, 0, 1.5)),
        ((0, 0, 0), (0.5, 0, 0.5)),
        ((0, 0, 0), (0, 0, 0)),
        ((5, 0, 0), (5, 0, 0)),
        ((2, 0, 0), (5, 0, 0)),
    ],
)
def test_known_misses(start, end):
    assert intersect_cylinder(UNIT_CYLINDER, start, end).hit.tolist() == [False]


def generate_case(size, distance, count=20_000):
    random = np.random.default_rng(7)
    centre = random.normal(size=3) * distance
    half = random.normal(size=3) * size / 2
    starts, ends = centre + random.normal(size=(2, count, 3)) * size
    return Cylinder(centre - half, centre + half, size), starts, ends


@pytest.mark.parametrize(
    ("size", "distance", "tolerance"),
    list(itertools.product([1e-3, 1, 500], [0, 1e4], [1e-4, 1e-7])),
)
def test_agrees_with_the_closed_form(size, distance, tolerance):
    cylinder, starts, ends = generate_case(size, distance)
    hit, location, normal, surface = closed_form(cylinder, starts, ends)
    crossings = intersect_cylinder(cylinder, starts, ends, tolerance=tolerance)
    assert set(surface[hit]) == {-1, 0, 1}
    assert (crossings.hit == hit).all() and (crossings.surface == surface).all()
    assert crossings.converged[hit].all()
    assert np.linalg.norm(crossings.location - location, axis=1)[hit].max() <= tolerance
    close(crossings.normal[hit], normal[hit], 2 * tolerance / size)


def test_the_cap_stops_it_and_the_error_is_honest():
    cylinder, starts, ends = generate_case(1, 0)
    hit, location, *_ = closed_form(cylinder, starts, ends)
    crossings = intersect_cylinder(cylinder, starts[hit], ends[hit], max_iterations=3)
    errors = np.linalg.norm(crossings.location - location[hit], axis=1)
    assert crossings.iterations.max() == 3 and crossings.converged.mean() < 0.01
    assert errors.max() > 0.05 and (errors <= crossings.error + 1e-12).all()


def test_a_looser_tolerance_takes_fewer_iterations():
    fine, rough = (
        intersect_cylinder(UNIT_CYLINDER, (0, 0, 0), (3, 1, 0), tolerance=t)
        for t in (1e-6, 1.024e-3)
    )
    assert fine.iterations - rough.iterations == 10


def test_an_answer_does_not_depend_on_its_batch():
    cylinder, starts, ends = generate_case(1, 5, 50)
    together = intersect_cylinder(cylinder, starts, ends).location
    alone = [intersect_cylinder(cylinder, *s).location[0] for s in zip(starts, ends, strict=True)]
    np.testing.assert_array_equal(together, alone)


def test_is_in_cylinder():
    lying = Cylinder((0, 0, 0), (4, 0, 0), 1)
    points = [(2, 0, 0), (4, 1, 0), (4.01, 0, 0), (2, 0.8, 0.8), (-0.01, 0, 0)]
    assert is_in_cylinder(lying, points).tolist() == [True, True, False, False, False]


def test_no_segments_give_empty_arrays():
    assert intersect_cylinder(UNIT_CYLINDER, [], []).location.shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Cylinder((0, 0, 0), (0, 0, 1), 0), "radius"),
        (lambda: Cylinder((0, 0, 0), (0, 0, 1), np.nan), "radius"),
        (lambda: Cylinder((1, 1, 1), (1, 1, 1), 1), "zero height"),
        (lambda: is_in_cylinder(UNIT_CYLINDER, [(0, 0, 0), (0, np.inf, 0)]), "row 1"),
        (lambda: is_in_cylinder(UNIT_CYLINDER, (1, 2)), "shape"),
        (lambda: is_in_cylinder(UNIT_CYLINDER, "hand"), "numbers"),
        (
            lambda: intersect_cylinder(UNIT_CYLINDER, np.zeros((2, 3)), np.ones((3, 3))),
            "same length",
        ),
        (lambda: intersect_cylinder(UNIT_CYLINDER, (0, 0, 0), (2, 0, 0), tolerance=0), "tolerance"),
        (
            lambda: intersect_cylinder(UNIT_CYLINDER, (0, 0, 0), (2, 0, 0), max_iterations=-1),
            "max_it",
        ),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
