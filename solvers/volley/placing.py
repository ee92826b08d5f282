"""The maths of a shot that is placed by hand: its spot on the target, and the gun that suits it."""

import numpy as np

from ..checks import Array
from ..vectors import transform_points, unit


def to_stored_spot(matrix: Array, point: Array) -> Array:
    """Return a (3,) world point in the space of a (4, 4) matrix, in the 32 bits that a mesh keeps.

    With the spot as it will be stored, the next solve gives the very same flight.
    """
    return transform_points(np.linalg.pinv(matrix), point).astype(np.float32)


def find_sight_lines(muzzles: Array, point: Array) -> tuple[Array, Array]:
    """Return the (G, 3) starts and ends of lines from (G, 3) muzzles to just short of a point.

    They stop short so that the surface which the point lies on does not block them.
    """
    to_muzzles = muzzles - point
    return point + to_muzzles, point + to_muzzles * 0.002


def choose_muzzle(
    muzzles: Array, is_hidden: Array, point: Array, matrix: Array, local_normal: Array
) -> int:
    """Return the index of the one of (G, 3) muzzles that a surface at a world point faces best.

    One that (G,) `is_hidden` is chosen only if all are. The surface's (3,) normal is in the space
    of the (4, 4) `matrix`.
    """
    directions = unit((muzzles - point).T).T
    facings = directions @ matrix[:3, :3] @ local_normal
    return int(np.lexsort((-facings, is_hidden))[0])
