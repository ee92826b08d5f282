import numpy as np
from oracles import close
from shield_cast.solvers.sweep import first_contacts


def test_points_meet_a_moving_triangle_when_the_closed_form_says():
    random = np.random.default_rng(0)
    before = np.array([(-9, -9, 0), (9, -9, 0), (0, 9, 0)], float)
    after = before + np.array([0, 0, 1])
    starts = random.uniform((-2, -2, 0.1), (2, 2, 3), (200, 3))
    ends = random.uniform((-2, -2, -2), (2, 2, 3), (200, 3))
    hits = first_contacts(before, after, np.array([[0, 1, 2]]), starts, ends)
    crossing = np.flatnonzero(ends[:, 2] < 1)
    assert hits["ray"].tolist() == crossing.tolist()
    close(hits["distance"], (starts[:, 2] / (starts[:, 2] - ends[:, 2] + 1))[crossing], 1e-9)
