"""The surface of a shield as it breaks, and the velocities that its pieces start with."""

import numpy as np

from ..checks import Array
from ..vectors import length, transform_points, unit
from ..volumes.cells import subdivide_triangles

SHARD_POINT = np.dtype(
    [
        *((name, float, 3) for name in ("point", "normal", "drift", "kick", "pull")),
        *((name, float) for name in ("frame", "wait", "second", "radius", "glow", "worn")),
    ]
)
"""A point of the surface as it breaks, in the world.

It rests for `wait` seconds, until the break has got to it. `drift` is the shield's own velocity,
`kick` the velocity from the hit, and `pull` the acceleration. These count a `second` as so many
frames, which is fewer for pieces that go faster.
"""
SPREAD_SECONDS = 0.2
"""How long a break takes to cross a force field."""


def refine_surface(triangles: Array, face_centres: Array) -> tuple[Array, Array]:
    """Split each of (T, 3, 3) triangles in four, and repeat its (T, 3) face's centre for each."""
    return subdivide_triangles(triangles), np.tile(face_centres, (4, 1))


def keep_visible(
    triangles: Array, face_centres: Array, matrix: Array, floor: float
) -> tuple[Array, Array]:
    """Return those of (T, 3, 3) triangles and (T, 3) centres that are at or above a world height.

    The (4, 4) `matrix` takes them to the world. If it has no size on some axis, none is left.
    """
    is_above_floor = transform_points(matrix, face_centres)[:, 2] >= floor
    has_size = length(matrix[:3, :3]).all()
    is_visible = is_above_floor & has_size
    return triangles[is_visible], face_centres[is_visible]


def launch_points(vertices: Array, matrix: Array, event: Array, *, is_field: bool) -> Array:
    """Return a SHARD_POINT for each of (N, 3) vertices, with the columns that the hit decides.

    Those are `point`, `normal`, `kick`, `radius` and `wait`. The vertices and the `place` of the
    damage `event` are in the space of the (4, 4) `matrix`, and its `velocity` is in the world.
    """
    positions = transform_points(matrix, vertices)
    width = length(matrix[:3, 0])
    from_hit = (positions - transform_points(matrix, event["place"])).T
    outward = unit((positions - matrix[:3, 3]).T)
    nearness = 1 / (1 + (length(from_hit) / (0.6 * width)) ** 2)
    kick = unit(from_hit) + unit(event["velocity"])[:, None] * (0.4 + 2.2 * nearness)
    # A field bursts outward. A shield has no inside, so its pieces go with the shot.
    if is_field:
        kick += outward * 1.7
    else:
        kick *= 2

    points = np.zeros(len(positions), SHARD_POINT)
    points["point"] = positions
    points["normal"] = outward.T if is_field else unit(matrix[:3, 2])
    points["kick"] = kick.T * width
    points["radius"] = 0.035 * width
    points["wait"] = SPREAD_SECONDS * length(from_hit) / (2 * width)
    return points


def measure_drift(points: Array, vertices: Array, earlier_matrix: Array, frames: float) -> Array:
    """Return the (N, 3) velocity of each SHARD_POINT, in units for each of its seconds.

    `earlier_matrix` is the (4, 4) world matrix that its (N, 3) `vertices` had `frames` before.
    """
    moved = points["point"] - transform_points(earlier_matrix, vertices)
    return moved * (points["second"][:, None] / frames)


def measure_crack_offsets(triangles: Array, crack_centres: Array, matrix: Array) -> Array:
    """Return (3T, 3) offsets of the corners of (T, 3, 3) triangles from their (T, 3) centres.

    They are stretched as the (4, 4) `matrix` stretches the shield, with its X axis as the unit.
    """
    scale = length(matrix[:3, :3])
    offsets = (triangles - crack_centres[:, None]).reshape(-1, 3)
    return offsets * scale / scale[0]
