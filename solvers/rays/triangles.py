"""The one ray-triangle test, done in the ray's own space."""

import numpy as np

from ..checks import Array

EDGE_SLACK = 1e-8
"""How far outside a triangle still counts, in barycentric weight: an open edge can be aimed at."""

# Relative to the triangle's size squared. A triangle seen thinner than this is rounding noise,
# and the slack of its neighbours covers it.
_EDGE_ON = 1e-14
# Each pair in a row is the edge that lies opposite corner 0, 1 and 2.
_EDGE_ENDS = np.array([1, 2, 0, 1])


def pierce(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Which triangles cover the point (0, 0), given their corners' x and y, each of shape (3, N).

    Returns their indices, their barycentric weights (3, M), and whether each winds clockwise,
    which is how a front face looks to a ray that runs along +Z.

    Two triangles compute the same products for the edge that they share, and so disagree about
    its sign exactly: no ray slips between them.
    """
    x = x.take(_EDGE_ENDS, axis=0)
    y = y.take(_EDGE_ENDS, axis=0)
    areas = x[:3] * y[1:] - y[:3] * x[1:]
    total = areas[0] + areas[1] + areas[2]
    (covered,) = (np.minimum.reduce(areas * total) >= -EDGE_SLACK * total * total).nonzero()
    x = x.take(covered, axis=1)
    y = y.take(covered, axis=1)
    covered = covered[np.abs(total[covered]) > _EDGE_ON * np.maximum.reduce(x * x + y * y)]
    total = total[covered]
    return covered, areas.take(covered, axis=1) / total, total < 0
