"""Build circles and closed outlines as rows of points, and the faces between them."""

import math

import numpy as np

from .checks import Array


def make_circle(count: int, height: float = 0) -> Array:
    """Return (count, 3) points at radius 1 around Z and at `height`, starting on +X."""
    angles = np.arange(count) * math.tau / count
    return np.column_stack([np.cos(angles), np.sin(angles), np.full(count, height)])


def close_outline(points: Array) -> Array:
    """Return the (N, 2, 3) ends of the lines that join (N, 3) `points` in a closed outline."""
    return np.stack([points, np.roll(points, -1, axis=0)], axis=1)


def bridge_rings(rings: Array) -> Array:
    """Return the (N, 4) quads that join each ring to the next.

    `rings` holds vertex indices, with a row for each closed ring.
    """
    next_in_ring = np.roll(rings, -1, axis=1)
    corners = [rings[:-1], next_in_ring[:-1], next_in_ring[1:], rings[1:]]
    return np.stack(corners, axis=-1).reshape(-1, 4)
