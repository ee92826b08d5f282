"""The banded solver agrees with a dense one."""

import numpy as np
import pytest
from shield_cast.solvers.banded import solve_banded


@pytest.mark.parametrize("count", [1, 2, 3, 8, 21])
def test_against_a_dense_matrix(count):
    random = np.random.default_rng(count)
    roots = random.normal(size=(count, 3, 3))
    blocks = roots @ roots.swapaxes(1, 2) + 9 * np.eye(3)
    ties, values = random.normal(size=(count - 1, 3, 3)), random.normal(size=(count, 3, 1))
    dense = np.zeros((count, 3, count, 3))
    rows = np.arange(count)
    dense[rows, :, rows] = blocks
    dense[rows[:-1], :, rows[1:]] = ties
    dense[rows[1:], :, rows[:-1]] = ties.swapaxes(1, 2)
    expected = np.linalg.solve(dense.reshape(3 * count, -1), values.ravel())
    np.testing.assert_allclose(solve_banded(blocks, ties, values).ravel(), expected, atol=1e-12)
