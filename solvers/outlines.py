"""Circles and closed outlines, as rows of points."""

import math

import numpy as np

from .checks import Array


def circle(count: int, height: float = 0) -> Array:
    """(count, 3) points at radius 1 around Z, starting on +X."""
    angles = np.arange(count) * math.tau / count
    return np.column_stack([np.cos(angles), np.sin(angles), np.full(count, height)])


def loop(points: Array) -> Array:
    """(N, 2, 3) the line ends of a closed outline."""
    return np.stack([points, np.roll(points, -1, axis=0)], axis=1)


def quads_between(rings: Array) -> Array:
    """(N, 4) the faces that join rows of vertex numbers, each row a closed ring."""
    after = np.roll(rings, -1, axis=1)
    return np.stack([rings[:-1], after[:-1], after[1:], rings[1:]], axis=-1).reshape(-1, 4)
