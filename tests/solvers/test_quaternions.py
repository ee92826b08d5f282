"""Quaternion arithmetic, against matrices."""

import numpy as np
import pytest
from oracles import close
from shield_cast.solvers.quaternions import (
    compose,
    decompose,
    multiply,
    normalize,
    rotate_vectors,
    rotation_between,
)

RANDOM = np.random.default_rng(0)
FIRST = normalize(RANDOM.normal(size=(50, 4)))
SECOND = normalize(RANDOM.normal(size=(50, 4)))
VECTORS = RANDOM.normal(size=(50, 3))


def to_matrices(rotations):
    return compose(0 * VECTORS, rotations, np.ones((50, 3)))[:, :3, :3]


def test_products_and_rotated_vectors_agree_with_matrices():
    close(to_matrices(multiply(SECOND, FIRST)), to_matrices(SECOND) @ to_matrices(FIRST), 1e-12)
    expected = np.einsum("nij,nj->ni", to_matrices(FIRST), VECTORS)
    close(rotate_vectors(FIRST, VECTORS), expected, 1e-12)


def test_the_rotation_between_opposite_directions_is_half_a_turn():
    start = np.array([[0.6, 0, 0.8]])
    ends = np.array([[0, 1, 0], [-0.6, 0, -0.8], [0.6, 0, 0.8]])
    close(rotate_vectors(rotation_between(start, ends), start), ends, 1e-12)


@pytest.mark.parametrize("scale", [(1, 1, 1), (2, 0.01, 3), (-1, 2, 1), (1, 0, 1), (0, 0, 0)])
def test_decompose_gives_back_what_was_composed(scale):
    matrices = compose(VECTORS, FIRST, np.tile(scale, (50, 1)))
    locations, rotations, scales = decompose(matrices)
    close(np.abs(scales), np.abs(scale), 1e-12)
    if 0 not in scale:
        close(compose(locations, rotations, scales), matrices, 1e-12)
    assert np.isfinite(rotations).all()


@pytest.mark.parametrize("shear", [1e-6, 1e-3, 0.2])
def test_decompose_finds_the_nearest_rotation_to_sheared_axes(shear):
    matrices = compose(VECTORS, FIRST, np.ones((50, 3)))
    matrices[::2, :3, 0] += shear * matrices[::2, :3, 1]
    axes = matrices[:, :3, :3]
    left, _, right = np.linalg.svd(axes / np.linalg.norm(axes, axis=1, keepdims=True))
    _, rotations, _ = decompose(matrices)
    close(to_matrices(rotations), left @ right, 1e-10)
