"""A shield stands on its volume for any ray at all, and stays above the floor."""

from functools import partial

import numpy as np
import pytest
from oracles import close
from shield_cast.solvers.volumes.shield import (
    SolverSettings,
    Volumes,
    stand_on_cylinder,
    stand_on_solid,
)
from shield_cast.solvers.volumes.solids import UNIT_CYLINDER, UNIT_SPHERE

COUNT = 400
CENTRE = np.array([3.0, -2.0, 1.0])
HALF_SIZES = np.array([1.0, 1.0, 2.0])
stand_on_wall = partial(stand_on_cylinder, keep_on_wall=True)


def stand_random_rays(stand, solid, lowest=-np.inf):
    """Return the stands of rays from inside and outside, of which some have no direction."""
    matrix = np.diag([*HALF_SIZES, 1])
    matrix[:3, 3] = CENTRE
    volumes = Volumes(np.tile(matrix, (COUNT, 1, 1)), np.full(COUNT, lowest), [solid] * COUNT)
    rays = np.random.default_rng(0).normal(size=(COUNT, 2, 3))
    rays[::4, 1] = 0
    rays[:2, 0] = 0
    rays[:, 0] += CENTRE
    stands = stand(volumes, rays, np.zeros(COUNT), SolverSettings(1e-7, 40))
    assert 0 < stands.outside.sum() < COUNT
    return stands


def test_every_shield_is_on_the_ellipsoid_and_faces_out():
    stands = stand_random_rays(stand_on_solid, UNIT_SPHERE)
    local = (stands.location - CENTRE) / HALF_SIZES
    close(np.linalg.norm(local, axis=1), 1, 1e-6)
    normals = local / HALF_SIZES
    close(stands.rotation[..., 2], normals / np.linalg.norm(normals, axis=1, keepdims=True), 2e-3)


def test_a_shield_lies_on_a_cap_unless_it_is_kept_on_the_wall():
    free = stand_random_rays(partial(stand_on_cylinder, keep_on_wall=False), UNIT_CYLINDER)
    close(np.abs(free.location - CENTRE)[free.on_cap, 2], 2, 1e-6)
    close(np.abs(free.rotation[free.on_cap, 2, 2]), 1)
    kept = stand_random_rays(stand_on_wall, UNIT_CYLINDER)
    assert not kept.on_cap.any()
    close(np.linalg.norm((kept.location - CENTRE)[:, :2], axis=1), 1, 1e-6)


@pytest.mark.parametrize(
    ("stand", "solid"), [(stand_on_solid, UNIT_SPHERE), (stand_on_wall, UNIT_CYLINDER)]
)
def test_the_floor_lifts_only_the_shields_that_are_below_it(stand, solid):
    heights = stand_random_rays(stand, solid).location[:, 2]
    assert heights.min() < 0.5 < heights.max()
    lifted = stand_random_rays(stand, solid, lowest=0.5)
    close(lifted.location[:, 2], np.maximum(heights, 0.5), 1e-9)
