"""The quick inverse, against NumPy's pseudo-inverse."""

import numpy as np
import pytest
from oracles import close
from shield_cast.solvers.matrices import invert_matrices


@pytest.mark.parametrize("scale", [(1, 1, 1), (-2, 0.01, 3), (1, 0, 1), (0, 0, 0)])
def test_any_scale_inverts_as_the_pseudo_inverse_does(scale):
    matrices = np.random.default_rng(0).normal(size=(2, 20, 4, 4))
    matrices[..., 3, :] = (0, 0, 0, 1)
    matrices[:, ::2, :3, :3] *= scale
    close(invert_matrices(matrices), np.linalg.pinv(matrices), 1e-7)
