"""Which shield takes which shot, so that most are blocked, and with the least strain.

Times count frames. A place is a heading, a distance from the volume's axis, and a height.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..wear import Charge, DamageEvent

Place = tuple[float, float, float]

_PLANS_KEPT = 12
COVER = 0.33
"""How far from its middle a shield safely stops a shot, in widths."""
_TOGETHER = 0.3
"""In seconds: shots this close may share a block, and two arms get in each other's way."""
_MOST_HURRY = 6.0
"""As a cost."""


class Chance(NamedTuple):
    """Where and when one shield could meet one shot."""

    shield: int
    shot: int
    time: float
    place: Place | None
    """None if it takes the shot wherever it is."""
    cost: float
    twist: float
    """Of the spine."""
    blow: DamageEvent


class Stop(NamedTuple):
    """A shield stands at the place of the first of some shots."""

    chances: tuple[Chance, ...]
    place: Place
    before: "Stop | None"

    @property
    def first(self) -> int:
        return math.floor(min(chance.time for chance in self.chances))

    @property
    def last(self) -> int:
        return math.ceil(max(chance.time for chance in self.chances))


class Mover(NamedTuple):
    """A shield."""

    width: float
    home: Place
    """At time 0."""
    speeds: list[float]
    """On each frame, how fast it may move."""
    pace: float
    """How fast it may move and keep its hand."""
    charge: Charge


class _Plan(NamedTuple):
    missed: float
    cost: float
    latest: tuple[Stop | None, ...]
    """For each shield."""
    charges: tuple[Charge, ...]
    taken: Any
    """The last chance, and those before it in the same form."""


def gap(one: Place, other: Place) -> float:
    """About the length of the way around the body."""
    around = math.remainder(other[0] - one[0], math.tau) * (one[1] + other[1]) / 2
    return math.hypot(around, other[1] - one[1], other[2] - one[2])


def assigned(
    shots: list[list[Chance]], movers: list[Mover], second: float
) -> tuple[list[Chance], list[list[Stop]]]:
    """The chances to take and each shield's stops, for shots in order of time."""
    plans = [_Plan(0, 0.0, (None,) * len(movers), tuple(mover.charge for mover in movers), None)]
    for number, chances in enumerate(shots, 2):
        # An early miss is a little worse, so no shot is let through to spare a shield.
        grown = [plan._replace(missed=plan.missed + 1 + 0.1 / number) for plan in plans]
        for plan, chance in itertools.product(plans, chances):
            grown += _taking(plan, chance, movers[chance.shield], second)
        # Of plans that leave the shields at the same shots, only the best has a future.
        best: dict[object, _Plan] = {}
        for plan in sorted(grown, key=lambda plan: plan[:2]):
            best.setdefault(tuple(stop and stop.chances for stop in plan.latest), plan)
        plans = list(best.values())[:_PLANS_KEPT]
    taken = [link[0] for link in _in_order(plans[0].taken)]
    return taken, [_in_order(stop) for stop in plans[0].latest]


def _taking(plan: _Plan, chance: Chance, mover: Mover, second: float) -> Iterator[_Plan]:
    """Nothing if the shield is broken, or cannot be there in time."""
    charges = list(plan.charges)
    charge = charges[chance.shield].until(chance.blow.frame)
    if charge.is_broken(chance.blow.frame):
        return
    charges[chance.shield] = charge.struck(chance.blow)
    latest = list(plan.latest)
    cost = plan.cost + chance.cost
    if place := chance.place:
        last = latest[chance.shield]
        stop = Stop((chance,), place, last)
        is_soon = last and chance.time - last.first <= _TOGETHER * second
        if last and is_soon and not _is_in_time(stop, mover):
            if gap(last.place, place) > COVER * mover.width:
                return
            stop = last._replace(chances=(*last.chances, chance))
        if not _is_in_time(stop, mover):
            return
        latest[chance.shield] = stop
        cost += sum(_hurry(other, chance, place, mover, second) for other in plan.latest if other)
    yield _Plan(plan.missed, cost, tuple(latest), tuple(charges), (chance, plan.taken))


def _is_in_time(stop: Stop, mover: Mover) -> bool:
    start, place = (stop.before.last, stop.before.place) if stop.before else (0, mover.home)
    return gap(place, stop.place) < sum(mover.speeds[start : stop.first])


def _hurry(stop: Stop, chance: Chance, place: Place, mover: Mover, second: float) -> float:
    """What it costs to take a chance so soon after a stop, of either shield."""
    earlier = stop.chances[-1]
    frames = max(chance.time - earlier.time, 1)
    overlap = max(1 - frames / _TOGETHER / second, 0)
    cost = abs(chance.twist - earlier.twist) * overlap
    if earlier.shield == chance.shield:
        return cost + min(2 * (gap(stop.place, place) / frames / mover.pace) ** 2, _MOST_HURRY)
    # The hand that is there already should see a burst out.
    crowding = max(1 - gap(stop.place, place) / mover.width, 0)
    return cost + _MOST_HURRY * crowding * max(1 - frames / _TOGETHER / second / 2, 0)


def _in_order(link: Any) -> list[Any]:
    """Each link ends with the one before it."""
    links = []
    while link:
        links.append(link)
        link = link[-1]
    return links[::-1]
