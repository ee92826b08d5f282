"""A flight: the arc that a shot follows from its gun, or from a bounce, until its next impact."""

import numpy as np

from ..checks import Array
from ..quaternions import multiply, rotation_between

FLIGHT = np.dtype(
    [
        ("start", float),
        ("end", float),
        ("point", float, 3),
        ("velocity", float, 3),
        ("pull", float, 3),
        ("turn", float, 4),
    ]
)
"""At the time `start` a shot is at `point`, with `velocity` in units a frame and the rotation
`turn`. `pull` is its acceleration. Stored node groups read the fields by these names."""


def points_at(flights: Array, times: Array | float) -> Array:
    """Return the (N, 3) places of the shots. A flight goes on beyond both of its ends."""
    ages = (times - flights["start"])[:, None]
    return flights["point"] + (flights["velocity"] + flights["pull"] * ages / 2) * ages


def velocities_at(flights: Array, times: Array | float) -> Array:
    """Return the (N, 3) velocities of the shots, in units a frame."""
    return flights["velocity"] + flights["pull"] * (times - flights["start"])[:, None]


def turns_at(flights: Array, times: Array | float) -> Array:
    """Return the (N, 4) rotations of the shots, which keep turned along their arcs."""
    if not flights["pull"].any():
        return flights["turn"].copy()
    since_start = rotation_between(flights["velocity"], velocities_at(flights, times))
    return multiply(since_start, flights["turn"])
