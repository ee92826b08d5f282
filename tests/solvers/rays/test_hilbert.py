import numpy as np
from shield_cast.solvers.rays import hilbert
from shield_cast.solvers.rays.hilbert import sort_along_curve


def test_the_hilbert_curve_only_ever_steps_to_a_neighbour():
    cells = np.indices((32, 32, 32)).reshape(3, -1)
    path = cells[:, sort_along_curve((cells + 0.5) / 16 - 1)]
    assert set(np.abs(np.diff(path)).sum(axis=0)) == {1}


class NarrowNumPy:
    """NumPy 1 on Windows, where an integer has 32 bits unless its type is named."""

    def __getattr__(self, name):
        return getattr(np, name)

    def arange(self, *limits, dtype=np.int32):
        return np.arange(*limits, dtype=dtype)

    def array(self, values, dtype=np.int32):
        return np.array(values, dtype)


def test_the_order_is_the_same_with_32_bit_default_integers(monkeypatch):
    points = np.random.default_rng(0).uniform(-1, 1, (3, 5000))
    expected = sort_along_curve(points)
    monkeypatch.setattr(hilbert, "np", NarrowNumPy())
    monkeypatch.setattr(hilbert, "_build_tables", hilbert._build_tables.__wrapped__)
    assert sort_along_curve(points).tolist() == expected.tolist()
