"""Which shield takes which shot, so that most are blocked and the shields travel least.

Times count frames. A place is a heading, a distance from the volume's axis, and a height.
"""

import itertools
import math
from typing import NamedTuple

from ..wear import Blow, Charge

Place = tuple[float, float, float]

_PLANS_KEPT = 12
_FAITHFUL = 0.75
"""What each unit between a shield and its own hand costs, beside the travel."""
_COVER = 0.33
"""How far from its middle a shield safely stops a shot, in widths."""
_TOGETHER, _LINGER = 0.3, 0.7
"""In seconds: close shots share one block, and a shield goes straight on to its next."""


class Chance(NamedTuple):
    """Where and when one shield could meet one shot."""

    shield: int
    time: float
    place: Place
    rest: Place
    """Where the shield would be then."""
    stays: bool
    """It blocks the shot from there anyway."""
    blow: Blow
    is_kept: bool = False
    """The last plan chose it."""


class Stop(NamedTuple):
    """A shield stands in one place for some shots."""

    shots: tuple[int, ...]
    chances: tuple[Chance, ...]
    place: Place
    before: "Stop | None"

    @property
    def stays(self) -> bool:
        return self.chances[0].stays

    @property
    def first(self) -> int:
        return math.floor(min(chance.time for chance in self.chances))

    @property
    def last(self) -> int:
        return math.ceil(max(chance.time for chance in self.chances))

    @property
    def stray(self) -> float:
        return gap(self.place, self.chances[0].rest)


class Mover(NamedTuple):
    """A shield."""

    width: float
    home: Place
    """At time 0."""
    speeds: list[float]
    """On each frame, how fast it may slide."""
    charge: Charge


class _Plan(NamedTuple):
    missed: int
    changed: int
    cost: float
    latest: tuple[Stop | None, ...]
    """For each shield."""
    charges: tuple[Charge, ...]


def gap(one: Place, other: Place) -> float:
    """About the length of the way over the volume."""
    around = math.remainder(other[0] - one[0], math.tau) * (one[1] + other[1]) / 2
    return math.hypot(around, other[1] - one[1], other[2] - one[2])


def assigned(shots: list[list[Chance]], movers: list[Mover], second: float) -> list[list[Stop]]:
    """Each shield's stops, for shots in order of time. It keeps the best few plans as it goes."""
    plans = [_Plan(0, 0, 0.0, (None,) * len(movers), tuple(mover.charge for mover in movers))]
    for shot, chances in enumerate(shots):
        grown = [plan._replace(missed=plan.missed + 1) for plan in plans]
        for plan, chance in itertools.product(plans, chances):
            latest = list(plan.latest)
            charges = list(plan.charges)
            charge = charges[chance.shield].until(chance.time)
            is_broken = charge.is_broken(chance.time)
            if is_broken and not chance.is_kept:
                continue
            charges[chance.shield] = charge.struck(chance.blow)
            if found := _next_stop(latest[chance.shield], shot, chance, movers, second):
                latest[chance.shield], cost = found
                # A break in the middle of a block leaves that block as it was.
                if not is_broken or len(found[0].shots) > 1:
                    changed = plan.changed + (not chance.is_kept)
                    grown.append(
                        _Plan(plan.missed, changed, plan.cost + cost, tuple(latest), tuple(charges))
                    )
        # Of plans that leave the shields at the same shots, only the best has a future.
        best: dict[object, _Plan] = {}
        for plan in sorted(grown, key=lambda plan: plan[:3]):
            best.setdefault(tuple(stop and stop.shots for stop in plan.latest), plan)
        plans = list(best.values())[:_PLANS_KEPT]
    return [_in_order(stop) for stop in plans[0].latest]


def _next_stop(
    last: Stop | None, shot: int, chance: Chance, movers: list[Mover], second: float
) -> tuple[Stop, float] | None:
    """With its cost. None if the shield cannot be there in time."""
    mover = movers[chance.shield]
    if last and not last.stays and chance.time - last.first <= _TOGETHER * second:
        chances = (*last.chances, chance)
        middle = _middle([each.place for each in chances])
        shared = Stop((*last.shots, shot), chances, middle, last.before)
        is_covered = all(gap(middle, each.place) <= _COVER * mover.width for each in chances)
        if is_covered and _is_in_time(shared, mover):
            return shared, gap(last.place, middle)
    stop = Stop((shot,), (chance,), chance.rest if chance.stays else chance.place, last)
    if stop.stays and (not last or last.stays):
        return stop, 0.0
    if not _is_in_time(stop, mover):
        return None
    travel = 2 * stop.stray
    if last and chance.time - last.last < _LINGER * second:
        travel = gap(last.place, stop.place) + stop.stray - last.stray
    # A shield that blocks a shot anyway is never worth another's move.
    return stop, travel + _FAITHFUL * stop.stray + mover.width * (not stop.stays)


def _is_in_time(stop: Stop, mover: Mover) -> bool:
    start, place = (stop.before.last, stop.before.place) if stop.before else (0, mover.home)
    return gap(place, stop.place) <= sum(mover.speeds[start : stop.first])


def _middle(places: list[Place]) -> Place:
    first = places[0][0]
    headings = [first + math.remainder(place[0] - first, math.tau) for place in places]
    _, radii, heights = zip(*places, strict=True)
    heading, radius, height = ((min(part) + max(part)) / 2 for part in (headings, radii, heights))
    return heading, radius, height


def _in_order(stop: Stop | None) -> list[Stop]:
    stops = []
    while stop:
        stops.append(stop)
        stop = stop.before
    return stops[::-1]
