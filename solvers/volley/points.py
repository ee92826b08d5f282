"""Draw the very point at which each candidate shot is aimed, once its mark is known.

Each `draw_` function takes the (N,) rows and marks of some landings, and returns (N, 3) points.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..checks import Array
from ..orientation import orient_to_normals
from ..outlines import make_circle
from ..vectors import length, transform_each
from ..volumes.solids import Solid, combine_solids
from .samples import ARMS, CHEST, VolleySamples

_NEAREST_SPOT, _FARTHEST_SPOT = 0.12, 0.3
"""Shots land this far from the middle of a shield, as shares of its width."""
_BODY_SCATTER = 0.015
"""In statures: how far a shot strays from the middle of the part that it goes for."""
_FIELD_MIDDLE = 0.3
"""Shots head for about this near the middle of a force field, as a share of its half size."""


class Landings(NamedTuple):
    """When some shots land, on what, and from where."""

    rows: Array
    marks: Array
    muzzles: Array
    """(N, 3) where each one's gun is on that row."""
    zones: Array
    """The part of the body that each goes for, if it goes for the body."""


def find_middle_spots(vertices: Array) -> Array:
    """Return those of the (N, 3) vertices of a shield of width 1 that are worth aiming at."""
    radii = np.hypot(vertices[:, 0], vertices[:, 1])
    return vertices[(radii > _NEAREST_SPOT) & (radii < _FARTHEST_SPOT)]


def build_ring_spots(width: float) -> Array:
    """Return (N, 3) spots about the middle of a shield whose shape is not known."""
    return np.concatenate([make_circle(12) * share * width for share in (_NEAREST_SPOT, 0.22)])


def draw_on_barriers(samples: VolleySamples, landings: Landings, random: Generator) -> Array:
    """Return points scattered over each shield, or on a force field in front of the chest."""
    barriers = samples.barriers
    points = np.empty((len(landings.rows), 3))
    for barrier, is_field in enumerate(barriers.are_fields):
        are_on_it = landings.marks == barrier
        rows = landings.rows[are_on_it]
        poses = barriers.poses[rows, barrier]
        if is_field:
            solid = combine_solids(barriers.solids[rows, barrier])
            chests = samples.chest_tops[rows, barriers.owners[barrier]]
            spots = _draw_on_field(solid, poses, landings.muzzles[are_on_it], chests, random)
        else:
            spots = random.choice(barriers.spots[barrier], len(rows))
        points[are_on_it] = transform_each(poses, spots)
    return points


def _draw_on_field(
    solid: Solid, poses: Array, muzzles: Array, chests: Array, random: Generator
) -> Array:
    """Return the (N, 3) spots, in a field's own space, where shots at about the chest enter it."""
    inverses = np.linalg.inv(poses)
    centres = solid.centre.T
    half_sizes = np.ptp(solid.bounds, axis=0).T / 2
    offsets = (transform_each(inverses, chests) - centres) / half_sizes
    offsets = offsets * _FIELD_MIDDLE / np.maximum(length(offsets.T), _FIELD_MIDDLE)[:, None]
    offsets += random.uniform(-_FIELD_MIDDLE, _FIELD_MIDDLE, offsets.shape)
    inner_points = centres + offsets * half_sizes
    return solid.bisect(transform_each(inverses, muzzles).T, inner_points.T, 1e-6).location


def draw_in_bodies(samples: VolleySamples, landings: Landings, random: Generator) -> Array:
    """Return points that are scattered in the zone of each landing, on the side of its arm."""
    characters, arms = np.divmod(landings.marks, ARMS)
    points = samples.zones[landings.rows, characters, landings.zones, arms]
    bottoms = samples.chests[landings.rows, characters, 0]
    tops = samples.chest_tops[landings.rows, characters]
    heights = random.uniform(0.1, 0.8, (len(characters), 1))
    points = np.where(
        landings.zones[:, None] == CHEST, bottoms + (tops - bottoms) * heights, points
    )
    scatter = random.uniform(-_BODY_SCATTER, _BODY_SCATTER, points.shape)
    return points + scatter * samples.statures[characters, None]


def draw_beside_bodies(samples: VolleySamples, landings: Landings, random: Generator) -> Array:
    """Return points beside or above the chest, clear of the head and of a field that is up."""
    barriers = samples.barriers
    characters = landings.marks // ARMS
    radii = np.linalg.norm(barriers.poses[landings.rows][:, :, :3, :3], axis=2).max(axis=2)
    are_its_fields = barriers.are_fields & (barriers.owners == characters[:, None])
    field_radii = (radii * barriers.are_up[landings.rows] * are_its_fields).max(axis=1, initial=0)
    least_gaps = np.maximum(1.3 * field_radii, 0.25 * samples.statures[characters])

    angles = random.uniform(0, math.pi, (len(characters), 1))
    gaps = least_gaps[:, None] * random.uniform(1, 1.5, (len(characters), 1))
    chests = samples.chest_tops[landings.rows, characters]
    across, up, _ = orient_to_normals(chests - landings.muzzles).transpose(2, 0, 1)
    return chests + (across * np.cos(angles) + up * np.sin(angles)) * gaps


def to_stored_spots(anchors: Array, points: Array) -> Array:
    """Return (N, 3) points in the spaces of their (N, 4, 4) `anchors`, as a list stores them.

    That is in single precision, so that the next solve gives the very same flights.
    """
    inverses = np.linalg.pinv(anchors)
    spots = inverses[:, :3, :3] @ points[:, :, None] + inverses[:, :3, 3:]
    return spots[:, :, 0].astype(np.float32)
