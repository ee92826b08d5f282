"""A flight: a stretch of a shot's path, with one acceleration from its start to its end.

This is the only description of a shot's motion. The sweep tests flights against targets, a blocked
shot's path is a run of them, and Geometry Nodes play them from a table.
"""

import numpy as np

from ..checks import Array
from ..quaternions import (
    from_rotation_vectors,
    invert,
    multiply,
    rotation_between,
    to_rotation_vectors,
)

FLIGHT = np.dtype(
    [
        ("point", float, 3),  # Its location at `start`.
        ("velocity", float, 3),  # At `start`, in units a frame.
        ("pull", float, 3),  # Its acceleration, in units a frame squared.
        ("start", float),  # In frames.
        ("end", float),
        ("turn", float, 4),  # Its rotation at `start`, as a quaternion.
        ("spin", float, 3),  # An axis in the world, times the radians that it rotates in a frame.
        ("tumbles", np.int64),  # 1 if it rotates by `spin`; 0 if it swings along its arc.
    ]
)
"""Stored tables and node groups know the fields by these names."""


def points_at(flights: Array, times: Array | float) -> Array:
    """Return the (N, 3) locations of the shots. A flight goes on beyond both of its ends."""
    ages = (times - flights["start"])[:, None]
    return flights["point"] + (flights["velocity"] + flights["pull"] * ages / 2) * ages


def velocities_at(flights: Array, times: Array | float) -> Array:
    """Return the (N, 3) velocities of the shots, in units a frame."""
    return flights["velocity"] + flights["pull"] * (times - flights["start"])[:, None]


def rotations_at(flights: Array, times: Array | float) -> Array:
    """Return the (N, 4) rotations of the shots. One that tumbles does so only between its ends."""
    rotations = flights["turn"].astype(float)
    tumbles = flights["tumbles"] != 0
    if flights["pull"].any() and not tumbles.all():
        swings = rotation_between(flights["velocity"], velocities_at(flights, times))
        rotations = multiply(swings, rotations)
    if tumbles.any():
        ages = np.clip(times, flights["start"], flights["end"]) - flights["start"]
        spun = multiply(from_rotation_vectors(flights["spin"] * ages[:, None]), flights["turn"])
        rotations[tumbles] = spun[tumbles]
    return rotations


def aim_flights(flights: Array, ends: Array, points: Array) -> None:
    """Set the end and velocity of (N,) flights, so that they reach (N, 3) `points` at `ends`."""
    flights["end"] = ends
    durations = (ends - flights["start"])[:, None]
    mean_velocities = (points - flights["point"]) / np.where(durations > 0, durations, np.inf)
    flights["velocity"] = mean_velocities - flights["pull"] * durations / 2


def spin_flights(flights: Array, rotations: Array) -> None:
    """Make (N,) flights tumble the shorter way, so that they end with the (N, 4) `rotations`."""
    changes = multiply(rotations, invert(flights["turn"]))
    changes *= np.copysign(1, changes[:, :1])
    durations = (flights["end"] - flights["start"])[:, None]
    flights["spin"] = to_rotation_vectors(changes) / np.where(durations > 0, durations, np.inf)
    flights["tumbles"] = 1
