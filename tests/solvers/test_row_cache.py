"""A cache of rows gives what the search would, and searches only what it has not seen."""

import numpy as np
from shield_cast.solvers.row_cache import Inputs, RowCache


def test_any_sequence_of_questions_gets_the_searchs_own_answers():
    random = np.random.default_rng(0)
    cache = RowCache()
    known_points = random.normal(size=(9, 2, 3))
    seen = set()
    for _ in range(40):
        picks = random.choice(9, 4, replace=False)
        scale = random.choice([1.0, 1.0001])
        points = known_points[picks] + random.uniform(-1e-7, 1e-7, (4, 2, 3))
        searched = []

        def search(rows, points=points, scale=scale, searched=searched):
            searched += rows.tolist()
            return points[rows] * scale, points[rows].sum(axis=(1, 2))

        scaled, sums = cache.answer(Inputs([scale], [points]), search)
        np.testing.assert_allclose(scaled, points * scale, atol=2e-6)
        np.testing.assert_allclose(sums, points.sum(axis=(1, 2)), atol=2e-6)
        assert searched == [row for row in range(4) if (picks[row], scale) not in seen]
        seen |= {(pick, scale) for pick in picks}
        # What a caller does to an answer must not reach the next caller.
        scaled[:] = 0
