"""The arithmetic of pins: finding the triangle under an object, and its pose on that triangle.

Rotations are (N, 3, 3) with their axes as columns, and everything is in world space.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import orient_to_triangles, roll_rotations


class Probes(NamedTuple):
    """A short ray down through each object, with its middle where the surface should be."""

    starts: Array
    directions: Array
    """Each is (N, 3)."""
    half_lengths: Array
    """The (N,) distance from each start to where the surface should be."""
    rotations: Array
    """Each object's rotation, less its roll."""


def build_probes(matrices: Array, offsets: Array, rolls: Array) -> Probes:
    """Return a probe for each of (N, 4, 4) world matrices. It is as long as the object is wide.

    Each object stands at its one of (N,) `offsets` above the surface, along its Z axis. It is
    rotated about that axis by its one of (N,) `rolls`, in radians.
    """
    scales = np.linalg.norm(matrices[:, :3, :3], axis=1)
    axes = matrices[:, :3, :3] / np.maximum(scales[:, None], 1e-30)
    half_lengths = scales.max(axis=1) / 2
    down = -axes[..., 2]
    starts = matrices[:, :3, 3] - down * (half_lengths - offsets)[:, None]
    return Probes(starts, down, half_lengths, roll_rotations(axes, -rolls))


def choose_probe_hits(probes: Probes, hits: Array) -> list[Array | None]:
    """Return each probe's hit that is nearest to its middle, or None for one that hit nothing.

    `hits` are the records of a raycast of the probes, in the order of their rays.
    """
    boundaries = hits["ray"].searchsorted(np.arange(1, len(probes.starts)))
    chosen = []
    for probe_hits, middle in zip(np.split(hits, boundaries), probes.half_lengths, strict=True):
        if len(probe_hits):
            chosen.append(probe_hits[np.abs(probe_hits["distance"] - middle).argmin()])
        else:
            chosen.append(None)
    return chosen


def order_corners(weights: Array) -> Array:
    """Return the indices of a triangle's corners in their winding, the heaviest of (3,) first."""
    return (np.arange(3) + weights.argmax()) % 3


def find_rotation_on_triangle(corners: Array, rotation: Array) -> Array:
    """Return a (3, 3) world rotation relative to a triangle, whose (3, 3) `corners` are rows.

    The triangle's X axis is along its first edge, and its Z axis is its normal.
    """
    return orient_to_triangles(corners[None])[0].T @ rotation


def place_on_triangles(corners: Array, weights: Array, rotations: Array) -> tuple[Array, Array]:
    """Return the (N, 3) locations and the world rotations of pins on (N, 3, 3) triangles.

    `weights` are (N, 3) barycentric, and `rotations` are relative to the triangles.
    """
    locations = np.einsum("nk,nkc->nc", weights, corners)
    return locations, orient_to_triangles(corners) @ rotations
