"""The flights of particles, worked out from where they are on whole frames.

Blender's own subframes are wrong in the frames of birth and death.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from .flights import aim_flights, points_at, rotations_at, spin_flights
from .paths import SHOT_FLIGHT, Paths, build_samples, simplify_paths, sort_flights
from .rules import ShotStates

_SHORTEST_FLIGHT = 1e-3
"""In frames."""


class ParticleFrame(NamedTuple):
    """The N particles that were alive at some time since the frame before."""

    numbers: Array
    times: Array
    """(N,) the frame, or the moment of death."""
    points: Array
    velocities: Array
    """(N, 3) in units a frame."""
    rotations: Array


class ParticleTracks:
    """Keeps the frames of one system of P particles, and gives their flights between them."""

    def __init__(self, count: int, acceleration: Array) -> None:
        """`acceleration` is gravity, (3,) in units a frame squared."""
        self.lives = np.zeros((count, 2))
        """(P, 2) the times of birth and death."""
        self._acceleration = acceleration
        self._frames: dict[int, ParticleFrame] = {}
        self._cached: tuple[int, Array, Array] | None = None

    def add_frame(
        self,
        frame: int,
        lives: Array,
        exists: Array,
        points: Array,
        velocities: Array,
        rotations: Array,
    ) -> ParticleFrame:
        """Keep and return the living particles of a frame. Each array has a row for all P."""
        if len(lives) != len(self.lives):
            self._frames.clear()
        self.lives = lives
        births, deaths = lives.T
        numbers = np.flatnonzero(exists & (births <= frame) & (deaths > frame - 1))
        times = np.minimum(deaths[numbers], frame)
        self._frames[frame] = ParticleFrame(
            numbers, times, points[numbers], velocities[numbers], rotations[numbers]
        )
        return self._frames[frame]

    def find_states(self, time: float, radii: Array, is_hidden: bool) -> ShotStates:
        """Return all the particles at any time. `radii` is (P,)."""
        flights, arrivals = self._ensure_flights(math.ceil(time))
        points = np.full((len(self.lives), 3), np.nan)
        if not is_hidden:
            points[flights["shot"]] = points_at(flights, time)

        def find_rotations(numbers: Array) -> Array:
            rows = np.minimum(flights["shot"].searchsorted(numbers), len(flights) - 1)
            # Only the few that strike are asked for, so the rest get no spin.
            spinning = flights[rows]
            spin_flights(spinning, arrivals["turn"][rows])
            return rotations_at(spinning, time)

        return ShotStates(points, radii, find_rotations)

    def build_paths(self, diverted: Paths) -> Paths:
        """Return every particle's path: as it flew, until its path in `diverted` begins."""
        impact_times = np.full(len(self.lives), np.inf)
        np.minimum.at(impact_times, diverted["shot"], diverted["start"])
        parts = [diverted]
        for frame in self._frames:
            departures, arrivals = self._sample_frame(frame)
            if frame + 1 in self._frames:
                # Those that live on depart from there in the next frame.
                arrivals = arrivals[arrivals["start"] >= self.lives[arrivals["shot"], 1]]
            for samples in (departures, arrivals):
                parts.append(samples.compress(samples["start"] < impact_times[samples["shot"]]))
        return simplify_paths(sort_flights(parts))

    def _ensure_flights(self, frame: int) -> tuple[Array, Array]:
        """Return the flights into `frame` by shot, and the samples at their ends.

        Those of the next frame that are about to be born are among them.
        """
        if not self._cached or self._cached[0] != frame:
            departures, arrivals = self._sample_frame(frame)
            next_departures, next_arrivals = self._sample_frame(frame + 1)
            is_unborn = ~np.isin(next_departures["shot"], departures["shot"])
            flights = np.concatenate([departures, next_departures.compress(is_unborn)])
            arrivals = np.concatenate([arrivals, next_arrivals.compress(is_unborn)])
            aim_flights(flights, arrivals["start"], arrivals["point"])
            order = flights["shot"].argsort(kind="stable")
            self._cached = frame, flights.take(order), arrivals.take(order)
        return self._cached[1:]

    def _sample_frame(self, frame: int) -> tuple[Array, Array]:
        """Return samples at both ends of each particle's flight since the frame before."""
        now = self._frames.get(frame)
        if not now:
            return np.empty(0, SHOT_FLIGHT), np.empty(0, SHOT_FLIGHT)
        arrivals = build_samples(now.numbers, now.times, now.points, now.rotations)

        # One that was born since is traced back from where it is now.
        starts = np.maximum(self.lives[now.numbers, 0], frame - 1)
        starts = np.minimum(starts, now.times - _SHORTEST_FLIGHT)
        ages = (starts - now.times)[:, None]
        points = now.points + now.velocities * ages + self._acceleration * ages**2 / 2
        departures = build_samples(now.numbers, starts, points, now.rotations, self._acceleration)

        earlier = self._frames.get(frame - 1)
        if earlier:
            _, rows, earlier_rows = np.intersect1d(
                now.numbers, earlier.numbers, assume_unique=True, return_indices=True
            )
            departures["start"][rows] = frame - 1
            departures["point"][rows] = earlier.points[earlier_rows]
            departures["turn"][rows] = earlier.rotations[earlier_rows]
            durations = np.maximum(now.times[rows] - (frame - 1), _SHORTEST_FLIGHT)[:, None]
            gained = now.velocities[rows] - earlier.velocities[earlier_rows]
            departures["pull"][rows] = gained / durations
        return departures, arrivals
