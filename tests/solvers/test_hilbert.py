import numpy as np
from shield_cast.solvers.rays.hilbert import curve_order


def test_the_hilbert_curve_only_ever_steps_to_a_neighbour():
    cells = np.indices((32, 32, 32)).reshape(3, -1)
    path = cells[:, curve_order((cells + 0.5) / 16 - 1)]
    assert set(np.abs(np.diff(path)).sum(axis=0)) == {1}
