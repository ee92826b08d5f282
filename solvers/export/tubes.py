"""Building the small meshes of exported bolts and effects.

Each is made of tubes. A tube is a (rings, sides, 3) array of points, with quads between its rings.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..checks import Array
from ..orientation import UP, orient_to_normals
from ..outlines import bridge_rings, make_circle


def lathe(sides: int, profile: Iterable[Any]) -> Array:
    """Return a tube around Z, from a radius and a height for each ring."""
    return np.array([make_circle(sides) * radius + UP * height for radius, height in profile])


def build_streaks(count: int, tail: float, width: float) -> list[Array]:
    """Return `count` thin spindles that spray out from the origin, on the side of +Z.

    Each begins at the fraction `tail` of the way to its head.
    """
    rises, reaches = np.random.default_rng(1).uniform(0.1, 1, (2, count, 1))
    heads = (make_circle(count) + UP * rises) * reaches**0.5
    rings = lathe(3, [(0, 0), (width, 0), (0, 0)])
    ring_fractions = np.interp([0, 0.7, 1], [0, 1], [tail, 1])[:, None, None]
    streaks = []
    for head, rotation in zip(heads, orient_to_normals(heads), strict=True):
        streaks.append(rings @ rotation.T + head * ring_fractions)
    return streaks


def join_tubes(tubes: list[Array]) -> tuple[list[list[float]], list[list[int]]]:
    """Return the vertices and the faces of one mesh with all the tubes, for `from_pydata`."""
    vertices = []
    faces = []
    for tube in tubes:
        rings, sides, _ = tube.shape
        indices = len(vertices) + np.arange(rings * sides).reshape(rings, sides)
        faces += bridge_rings(indices).tolist()
        vertices += tube.reshape(-1, 3).tolist()
    return vertices, faces
