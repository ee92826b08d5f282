"""Aim a list of N shots: from where and when each lands, work out its launch and its flight.

Times are frames of the scene.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP, orient_to_normals, to_quaternions
from ..sweep.flights import FLIGHT
from ..vectors import dot, length, transform_each, unit
from .goals import AT_A_SHIELD
from .launches import DeflectTarget, find_launch_times, sample_track

LEAD = 0.005
"""A shot lands this much before its frame, so that the frame shows the hit."""
_LEAST_FACING = 0.02
"""Any flatter, and a shot would graze its shield or strike it from behind."""


class ShotList(NamedTuple):
    """Where and when some shots are to land, and how they curve."""

    frames: Array
    """(N,) the whole frame that shows each hit."""
    goals: Array
    poses: Array
    """(N, 4, 4) the matrix that each spot is fixed to, on that frame."""
    spots: Array
    """(N, 3) in the space of that matrix."""
    arcs: Array
    swerves: Array
    """(N,) how far the middle of each flight is above the straight line, and to the right of it."""
    deflect_targets: Mapping[int, DeflectTarget]
    """What some are deflected at, by their indices."""
    loft: float = 0.0
    """How much higher still the middle of each flight is, as a share of its length."""

    @property
    def landings(self) -> Array:
        """Return the (N,) times at which they land."""
        return self.frames - LEAD

    @property
    def points(self) -> Array:
        """Return the (N, 3) points in the world on which they land."""
        return transform_each(self.poses, self.spots)


class Launches(NamedTuple):
    """When and where some shots leave their guns."""

    times: Array
    muzzles: Array
    """(N, 3)"""


class Lifetimes(NamedTuple):
    """How long shots fly on after they were to land, in frames."""

    least: float
    fade: float
    """How long a shot takes to dwindle away."""
    until: float = -np.inf
    """A frame before which none ends."""


class AimedShots(NamedTuple):
    """The paths of some shots, if nothing is in their way."""

    flights: Array
    """(N,) `FLIGHT` rows. Each goes on past its spot for a while, so that it can miss."""
    points: Array
    """(N, 3) where they land."""
    velocities: Array
    """(N, 3) as they land, in units a second."""
    are_from_behind: Array
    """(N,) whether each would graze the XY plane of its pose, or come to it from the back."""


def launch_shots(
    shots: ShotList, guns: Array, tracks: Sequence[Array], first: int, speed: float
) -> Launches:
    """Return the launches with which the shots land on time, at `speed` in units a frame.

    `guns` has an index into `tracks` for each. A track is a muzzle's (F, 3) from frame `first`.
    """
    points = shots.points
    landings = shots.landings - first
    launches = Launches(np.empty(len(guns)), np.empty((len(guns), 3)))
    for gun, track in enumerate(tracks):
        are_its_shots = guns == gun
        times = find_launch_times(track, points[are_its_shots], landings[are_its_shots], speed)
        launches.times[are_its_shots] = first + times
        launches.muzzles[are_its_shots] = sample_track(track, times)
    return launches


def aim_shots(
    shots: ShotList, launches: Launches, lifetimes: Lifetimes, second: float
) -> AimedShots:
    """Return the parabola from each launch to its landing. `second` is the frame rate."""
    points = shots.points
    landings = shots.landings
    lines = points - launches.muzzles
    rights = unit(np.cross(lines, UP).T).T
    # A bulge goes from the middle of the straight line to the middle of the flight.
    heights = shots.arcs + shots.loft * length(lines.T)
    bulges = np.outer(heights, UP) + rights * shots.swerves[:, None]
    durations = np.maximum(landings - launches.times, 1e-9)[:, None]

    flights = np.zeros(len(points), FLIGHT)
    flights["start"] = launches.times
    flights["point"] = launches.muzzles
    flights["velocity"] = (lines + 4 * bulges) / durations
    flights["pull"] = -8 * bulges / durations**2
    flights["turn"] = to_quaternions(orient_to_normals(flights["velocity"]))

    overshoots = np.where(shots.goals == AT_A_SHIELD, 1, 2 * lifetimes.fade)
    flights["end"] = np.maximum(landings + np.maximum(lifetimes.least, overshoots), lifetimes.until)
    for shot, target in shots.deflect_targets.items():
        speed = float(length(flights["velocity"][shot] + flights["pull"][shot] * durations[shot]))
        arrival = target.find_arrival_time(points[shot], landings[shot], speed)
        flights["end"][shot] = max(flights["end"][shot], arrival + 2 * lifetimes.fade)

    # Each is the velocity at the landing, times the duration.
    arrivals = lines - 4 * bulges
    facings = -dot(unit(arrivals.T), unit(shots.poses[:, :3, 2].T))
    return AimedShots(flights, points, arrivals / (durations / second), facings < _LEAST_FACING)
