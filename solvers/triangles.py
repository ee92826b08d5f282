"""The one ray-triangle test, done in the ray's own space."""

import numpy as np

from .checks import Array

EDGE_SLACK = 1e-8
"""How far outside a triangle still counts, in barycentric weight: an open edge can be aimed at."""

# Relative to the triangle's size squared. A triangle seen thinner than this is rounding noise,
# and the slack of its neighbours covers it.
_EDGE_ON = 1e-14


def pierce(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Which triangles cover the point (0, 0), given their corners' x and y, each of shape (3, N).

    Returns their indices, their barycentric weights (3, M), and whether each winds clockwise,
    which is how a front face looks to a ray that runs along +Z.

    Two triangles compute the same products for the edge that they share, and so disagree about
    its sign exactly: no ray slips between them.
    """
    areas = np.array(
        [x[1] * y[2] - y[1] * x[2], x[2] * y[0] - y[2] * x[0], x[0] * y[1] - y[0] * x[1]]
    )
    total = areas[0] + areas[1] + areas[2]
    covered = np.flatnonzero((areas * total).min(axis=0) >= -EDGE_SLACK * total * total)
    x, y = x[:, covered], y[:, covered]
    covered = covered[np.abs(total[covered]) > _EDGE_ON * (x * x + y * y).max(axis=0)]
    total = total[covered]
    return covered, areas[:, covered] / total, total < 0
