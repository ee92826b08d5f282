"""The discs of scorch marks: laid onto a surface, and measured again for an export."""

from collections.abc import Callable

import numpy as np

from ..checks import Array
from ..orientation import UP, orient_to_normals
from ..outlines import bridge_rings, make_circle
from ..vectors import cross, length

_RINGS = 6
_SIDES = 14
DISC_VERTICES = _RINGS * _SIDES
_LIFT = 0.01
"""How far a disc lies off the surface, as a share of its radius."""

CastRays = Callable[[Array, Array], tuple[Array, Array]]
"""Takes (R, 3) origins and directions, and returns the (R, 3) hits and their (R,) distances."""


def project_discs(
    centres: Array, normals: Array, radii: Array, frames: Array, cast_rays: CastRays
) -> tuple[Array, Array]:
    """Lay a disc onto a surface at each of (N, 3) `centres`. It ends where the surface does.

    `normals` have length 1, and the (N,) `frames` serve as seeds. Return the (V, 3) vertices,
    `DISC_VERTICES` for each disc, and the (F, 4) faces.
    """
    offsets = (orient_to_normals(normals) @ _build_unit_disc().T).transpose(0, 2, 1) * radii[
        :, None, None
    ]
    flat = (centres[:, None] + offsets).reshape(-1, 3)
    ups = np.repeat(normals * radii[:, None], DISC_VERTICES, axis=0)
    locations, distances = cast_rays(flat + ups, -ups - 1e-12)
    is_on_surface = distances < 2 * length(ups.T)
    # Two that overlap in one plane would flicker.
    lifts = _LIFT * (1 + np.repeat(frames * 0.37 % 1, DISC_VERTICES))
    points = np.where(is_on_surface[:, None], locations, flat) + ups * lifts[:, None]

    disc_faces = bridge_rings(np.arange(DISC_VERTICES).reshape(_RINGS, _SIDES))
    faces = np.concatenate([disc_faces + first for first in range(0, len(points), DISC_VERTICES)])
    # Where the middle finds nothing, the target is in another shape now, and the disc stays flat.
    is_kept = is_on_surface | ~is_on_surface[::DISC_VERTICES].repeat(DISC_VERTICES)
    return points, faces[is_kept[faces].all(axis=1)]


def build_texture_coordinates(frames: Array) -> Array:
    """Return (V, 3): each vertex's place in a disc of radius 1, with its frame in Z as a seed."""
    seeds = np.outer(frames.repeat(DISC_VERTICES), UP)
    return np.tile(_build_unit_disc(), (len(frames), 1)) + seeds


def measure_discs(vertices: Array) -> tuple[Array, Array, Array]:
    """Return the (N, 3) centres, (N, 3) normals of any length, and (N,) radii of laid discs."""
    rings = vertices.reshape(-1, _RINGS, _SIDES, 3)
    spoke, next_spoke = (rings[:, -1, :2] - rings[:, 0, :2]).transpose(1, 2, 0)
    return rings[:, 0, 0], cross(spoke, next_spoke).T, length(spoke)


def _build_unit_disc() -> Array:
    return np.concatenate([make_circle(_SIDES) * radius for radius in np.linspace(0, 1, _RINGS)])
