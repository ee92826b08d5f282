"""Segments against a sphere: bisection agrees with the quadratic."""

import itertools

import numpy as np
import pytest
from oracles import close
from shield_cast.solvers.volumes.segments import Sphere, intersect_sphere, is_in_sphere


@pytest.mark.parametrize(
    ("size", "tolerance"), list(itertools.product([1e-3, 1, 500], [1e-4, 1e-7]))
)
def test_agrees_with_the_quadratic(size, tolerance):
    random = np.random.default_rng(3)
    sphere = Sphere(random.normal(size=3) * 100, size)
    starts, ends = sphere.centre + random.normal(size=(2, 20_000, 3)) * size
    offset = starts - sphere.centre
    step = ends - starts
    a = (step * step).sum(axis=1)
    b = (offset * step).sum(axis=1)
    c = (offset * offset).sum(axis=1) - size**2
    with np.errstate(invalid="ignore"):
        t = (-b - np.sign(c) * np.sqrt(b * b - a * c)) / a
    hit = (t >= 0) & (t <= 1)
    crossings = intersect_sphere(sphere, starts, ends, tolerance=tolerance)
    assert (crossings.hit == hit).all() and crossings.converged[hit].all()
    assert (is_in_sphere(sphere, starts) == (c <= 0)).all()
    exact = (starts + step * t[:, None])[hit]
    assert np.linalg.norm(crossings.location[hit] - exact, axis=1).max() <= tolerance
    close(crossings.normal[hit], (exact - sphere.centre) / size, 2 * tolerance / size)


def test_the_cap_stops_it_and_the_error_is_honest():
    crossings = intersect_sphere(Sphere((0, 0, 0), 1), (0, 0, 0), (3, 0, 0), max_iterations=3)
    assert (
        not crossings.converged[0] and 0 < abs(crossings.location[0, 0] - 1) <= crossings.error[0]
    )


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="radius"):
        Sphere((0, 0, 0), 0)
    with pytest.raises(ValueError, match="sphere_of"):
        is_in_sphere("ball", (0, 0, 0))
