"""How a shield slides over its volume from stop to stop, and back to its hand.

A stance is a row: a heading and an elevation in the unit volume, a lift that is 1 on its surface,
how far the shield is engaged, and its turn as seen from that heading. Any blend of two stances
lies on the surface, so no path cuts through the body.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP, continuous
from ..quaternions import about, inverted, normalized, of_matrices, product
from ..vectors import length, unit
from .guards import Place, Stop, gap

HEADING, ELEVATION, LIFT, ENGAGED = range(4)
TURN = slice(4, 8)

# In seconds.
_EARLY = 0.06
_HOLD = 0.14
_RECOIL = 0.07
_QUICKEST = 0.2
_FOR_EACH_WIDTH = 0.15
_SLOWEST = 0.55

_GIVE = 0.11
"""How far a hit pushes it in, in widths."""
_EASED_PEAK = 1.5
"""An eased move's top speed, over its mean."""
_SHARES = np.linspace(0, 1, 65)


@dataclass(frozen=True)
class Course:
    """A shield and its volume on each frame."""

    volumes: Array
    """(F, 4, 4)"""
    reach: Callable[[Array], Array]
    """For columns of unit directions, how far the unit volume's surface is."""
    locations: Array
    turns: Array
    """Where the shield is with no guard."""
    lowest: Array
    width: float
    top_speed: float
    """For each frame."""
    second: float

    @cached_property
    def rests(self) -> Array:
        frames = np.arange(len(self.volumes))
        stances = self.stances(frames, self.seen(frames, self.locations), self.turns)
        stances[:, HEADING], stances[:, TURN] = (
            np.unwrap(stances[:, HEADING]),
            continuous(stances[:, TURN]),
        )
        return stances

    @cached_property
    def carried(self) -> Array:
        """(F, 3) the part of each step that is not its own doing, as on a moving train."""
        steps = np.diff(self.volumes[:, :3, 3], axis=0, prepend=self.volumes[:1, :3, 3])
        return unit(steps.T).T * np.maximum(length(steps.T) - self.top_speed / 2, 0)[:, None]

    @cached_property
    def speeds(self) -> Array:
        """What is left of the top speed for sliding, with a tenth to spare."""
        drift = length(np.gradient(self.volumes[:, :3, 3], axis=0).T)
        return 0.9 * np.maximum(self.top_speed - drift, self.top_speed / 2)

    def seen(self, times: Array, points: Array) -> Array:
        """Points of the world, in the unit volume."""
        matrices = at_times(self.volumes, times)
        offsets = points - matrices[:, :3, 3]
        return np.einsum("nij,nj->ni", np.linalg.pinv(matrices[:, :3, :3]), offsets)

    def places(self, times: Array, points: Array) -> list[Place]:
        x, y, z = self.seen(times, points).T
        across, tall = self._sizes(times)
        return list(zip(np.arctan2(y, x), np.hypot(x, y) * across, z * tall, strict=True))

    def lifts(self, seen: Array) -> Array:
        return length(seen.T) / self.reach(unit(seen.T + 1e-12))

    def stances(self, frames: Array, seen: Array, turns: Array) -> Array:
        x, y, z = seen.T
        headings = np.arctan2(y, x)
        lifts = self.lifts(seen)
        own = product(inverted(self._facing(frames, headings)), turns)
        return np.column_stack([headings, np.arctan2(z, np.hypot(x, y)), lifts, 0 * x, own])

    def stances_at(self, stops: list[Stop], turns: Array) -> Array:
        frames = np.array([stop.first for stop in stops], int)
        heading, radius, height = np.reshape([stop.place for stop in stops], (-1, 3)).T
        across, tall = self._sizes(frames)
        level = np.array([np.cos(heading), np.sin(heading)]) * radius / across
        stances = self.stances(frames, np.array([*level, height / tall]).T, turns)
        stances[:, ENGAGED] = 1
        return stances

    def located(self, frames: Array, stances: Array) -> Array:
        heading, elevation, lift = stances[:, :3].T
        level = np.array([np.cos(heading), np.sin(heading)]) * np.cos(elevation)
        ways = np.array([*level, np.sin(elevation)])
        matrices = self.volumes[frames]
        seen = (ways * self.reach(ways) * lift).T
        points = np.einsum("nij,nj->ni", matrices[:, :3, :3], seen) + matrices[:, :3, 3]
        floors = np.minimum(self.lowest[frames], self.locations[frames, 2])
        points[:, 2] = np.maximum(points[:, 2], floors)
        return points

    def turned(self, frames: Array, stances: Array) -> Array:
        return product(self._facing(frames, stances[:, HEADING]), normalized(stances[:, TURN]))

    def _sizes(self, times: Array) -> tuple[Array, Array]:
        x, y, z = np.linalg.norm(at_times(self.volumes, times)[:, :3, :3], axis=1).T
        return np.maximum(x, y) + 1e-12, z + 1e-12

    def _facing(self, frames: Array, headings: Array) -> Array:
        return product(of_matrices(self.volumes[frames, :3, :3]), about(UP[None], headings))


class Slide(NamedTuple):
    """A row for each frame."""

    locations: Array
    turns: Array
    away: Array
    """Whether it has left its hand's line."""
    engaged: Array


class _Wait(NamedTuple):
    """From one frame to another it holds a stance, or with none it follows its hand."""

    first: int
    last: int
    place: Place
    stance: Array | None


def at_times(rows: Array, times: Array) -> Array:
    """Between the rows of whole frames."""
    times = np.clip(times, 0, len(rows) - 1)
    before = np.minimum(times.astype(int), len(rows) - 2)
    return rows[before] + ((rows[before + 1] - rows[before]).T * (times - before)).T


def slide(course: Course, stops: list[Stop], turns: Array) -> Slide:
    """At each stop it has one of `turns`."""
    rests = course.rests
    frames = np.arange(len(course.volumes))
    waits = _waits(course, stops, course.stances_at(stops, turns))
    stances = rests.copy()
    is_held = np.zeros(len(frames), bool)
    for wait, following in pairwise(waits):
        if wait.stance is not None:
            stances[wait.first : wait.last + 1] = wait.stance
        if wait.stance is not None or following.stance is not None:
            stances[wait.last : following.first + 1] = _move(course, wait, following)
    for stop in stops:
        is_held[stop.first : stop.last + 1] = True
    stances[:, LIFT] -= _recoil(course, stops) * stances[:, ENGAGED]
    away = stances[:, ENGAGED] > 0
    locations = np.where(away[:, None], course.located(frames, stances), course.locations)
    # Where the hand's own speed adds to a move, it starts sooner, or else ends later.
    for way, order in ((-1, frames[-2::-1][~is_held[-2::-1]]), (1, frames[1:])):
        for frame in order.tolist():
            if away[frame] or away[frame - way]:
                away[frame] |= _slow_down(course, stances, locations, frame, frame - way)
    return Slide(locations, course.turned(frames, stances), away, stances[:, ENGAGED])


def _waits(course: Course, stops: list[Stop], stances: Array) -> list[_Wait]:
    """It comes early, holds, and goes back to its hand, as far as there is time."""
    homes = course.places(np.arange(len(course.volumes)), course.locations)
    waits = [_Wait(0, 0, homes[0], None)]
    ahead = [
        _Wait(stop.first, stop.last, stop.place, None if stop.stays else stance)
        for stop, stance in zip(stops, stances, strict=True)
    ]
    for wait in [*ahead, _Wait(len(homes) - 1, len(homes) - 1, homes[-1], None)]:
        last = waits.pop()
        hold = round(_HOLD * course.second) * (last.stance is not None)
        early = round(_EARLY * course.second) * (wait.stance is not None)
        back = _frames_for(course, gap(last.place, homes[last.last]), last)
        out = _frames_for(course, gap(wait.place, homes[wait.first]), wait)
        home = last.last + hold + back, wait.first - early - out
        if home[0] > home[1]:
            needed = _EASED_PEAK * gap(last.place, wait.place) / course.speeds[wait.first]
            spare = max(wait.first - last.last - max(needed, _QUICKEST * course.second), 0)
            share = min(spare / max(hold + early, 1), 1)
            hold = int(hold * share)
            early = int(early * share)
        waits.append(last._replace(last=last.last + hold))
        if home[0] <= home[1]:
            waits.append(_Wait(*home, homes[home[0]], None))
        waits.append(wait._replace(first=wait.first - early))
    return waits


def _frames_for(course: Course, distance: float, wait: _Wait) -> int:
    """Between the hand and a wait, with no hurry."""
    if wait.stance is None:
        return 0
    seconds = min(_QUICKEST + _FOR_EACH_WIDTH * distance / course.width, _SLOWEST)
    return math.ceil(
        max(seconds * course.second, _EASED_PEAK * distance / course.speeds[wait.first])
    )


def _move(course: Course, start: _Wait, end: _Wait) -> Array:
    rests = course.rests[start.last : end.first + 1]
    one, other = (
        rests if wait.stance is None else np.tile(wait.stance, (len(rests), 1))
        for wait in (start, end)
    )
    if not len(rests):
        return rests
    other = _beside(other, one[len(one) // 2], other[len(one) // 2])
    # With no time to spare it moves evenly, which has the lowest top speed.
    room = (len(rests) - 1) * course.speeds[end.first] / max(gap(start.place, end.place), 1e-9)
    easing = np.clip((room - 1) / (_EASED_PEAK - 1), 0, 1)
    even = np.linspace(0, 1, len(rests))
    shares = even + easing * (even * even * (3 - 2 * even) - even)
    return one + (other - one) * shares[:, None]


def _beside(stances: Array, near: Array, own: Array) -> Array:
    """The same stances, spelled so that the way from `near` to `own` is the short one."""
    stances = stances.copy()
    stances[..., HEADING] += math.tau * round((near[HEADING] - own[HEADING]) / math.tau)
    stances[..., TURN] *= math.copysign(1, near[TURN] @ own[TURN])
    return stances


def _recoil(course: Course, stops: list[Stop]) -> Array:
    """For each frame, as a lift."""
    pushes = np.zeros(len(course.volumes))
    span = _RECOIL * course.second
    for time in (chance.time for stop in stops if not stop.stays for chance in stop.chances):
        frames = np.arange(math.ceil(time), min(math.ceil(time + 6 * span), len(pushes)))
        ages = (frames - time) / span
        pushes[frames] = np.maximum(pushes[frames], ages**2 * np.exp(2 - 2 * ages))
    radii = np.maximum(length(course.volumes[:, :3, 0].T), course.width)
    return pushes * _GIVE * course.width / radii


def _slow_down(course: Course, stances: Array, locations: Array, frame: int, other: int) -> bool:
    """Draws the shield on `frame` toward where it is on `other`, if it was too far from there."""
    start = locations[other] + course.carried[max(frame, other)] * (frame - other)
    if math.dist(start, locations[frame]) <= course.top_speed:
        return False
    near = _beside(stances[other], stances[frame], stances[other])
    tries = stances[frame] + (near - stances[frame]) * _SHARES[:, None]
    points = course.located(np.full(len(tries), frame), tries)
    best = np.maximum(length((points - start).T), 0.999 * course.top_speed).argmin()
    stances[frame] = tries[best]
    locations[frame] = points[best]
    return True
