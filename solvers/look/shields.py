"""The surface of a shield: rings of vertices inside an outline, flat or bent.

A shield is 1 wide and faces +Z.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..outlines import bridge_rings, close_outline, make_circle

_RINGS = 6
_POINTS_AROUND = 48
_RIM_DEPTH = 0.035
"""How far a flat shield's rim is turned back, in widths."""


class ShieldSurface(NamedTuple):
    """The vertices and the faces of a shield."""

    points: Array
    """(N, 3) the vertices."""
    faces: list[list[int]]
    flat_points: Array
    """(N, 3) where the vertices were before bending, with a Z of 0."""
    rim_distances: Array
    """(N,) how far each vertex is from the edge."""


def build_regular_outline(sides: int | None) -> Array:
    """Return (48, 2) points around a regular polygon that is 1 high, or with None a circle."""
    angles = np.arange(_POINTS_AROUND) * math.tau / _POINTS_AROUND
    radii = np.full(_POINTS_AROUND, 0.5)
    if sides:
        # The middle of a side lies on +X: the rectangle stands square, the hexagon on a corner.
        side_angle = math.tau / sides
        radii /= np.cos((angles + side_angle / 2) % side_angle - side_angle / 2)
        radii *= 0.5 / (radii * np.sin(angles)).max()
    return radii[:, None] * make_circle(_POINTS_AROUND)[:, :2]


def measure_extent(points: Array) -> list[float]:
    """Return how far (N, 2) points reach in X, in Y and in any direction, to tell their shape."""
    return [*np.abs(points).max(axis=0), np.linalg.norm(points, axis=1).max()]


def build_shield_surface(rim: Array, bend: float, domed: bool, roll: float) -> ShieldSurface:
    """Fill the (48, 2) outline `rim` with faces, and bend it by `bend` radians across its width.

    A flat shield's rim is turned back like a tray's, so that it is still there when seen edge-on.
    """
    ring_count = _RINGS if bend else _RINGS + 1
    ring_sizes = np.minimum(np.arange(1, ring_count + 1) / _RINGS, 1)
    flat = np.concatenate([[[0, 0]], *(rim * size for size in ring_sizes)])

    rings = 1 + np.arange(ring_count * _POINTS_AROUND).reshape(-1, _POINTS_AROUND)
    faces = [[0, *edge] for edge in close_outline(rings[0]).tolist()]
    faces += bridge_rings(rings)[:, ::-1].tolist()

    flat_points = np.column_stack([flat, np.zeros(len(flat))])
    points = _bend_points(flat, bend, domed, roll) if bend else flat_points.copy()
    points[1 + _RINGS * _POINTS_AROUND :, 2] = -_RIM_DEPTH

    nearest_side = np.linalg.norm(rim, axis=1).min()
    rim_distances = np.append(1, 1 - ring_sizes.repeat(_POINTS_AROUND)) * nearest_side
    return ShieldSurface(points, faces, flat_points, rim_distances)


def _bend_points(flat: Array, bend: float, domed: bool, roll: float) -> Array:
    """Wrap (N, 2) points onto a cylinder, or if `domed` a sphere, keeping distances along it."""
    if domed:
        directions = flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-12)
    else:
        directions = np.array([[math.cos(roll), -math.sin(roll)]])
    across = (flat * directions).sum(axis=1, keepdims=True)
    angles = across * bend
    wrapped = flat + (np.sin(angles) / bend - across) * directions
    return np.column_stack([wrapped, (np.cos(angles) - 1) / bend])
