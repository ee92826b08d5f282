"""Choose which shield takes which shot, so that most are parried, and with the least strain.

This is a beam search. It goes through the shots in order of time, extends each plan so far by each
way to take the next shot or to miss it, and keeps the best few plans. Times count frames, and
lengths are in the world's units.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from ..wear import Charge, DamageEvent

Position = tuple[float, float, float]
"""Cylindrical coordinates on a volume: an angle around it, a distance from its axis, a height."""

COVER_RADIUS = 0.33
"""How far from its middle a shield safely stops a shot, in widths."""

HAD_ITS_OWN_STOP = 2
"""The seniority of a shot that shared no stop in the last solve."""

_DISPLACED = 0.5
"""What it counts for among the misses if such a shot has to share one, as that moves its hit."""
_PLANS_KEPT = 12
_BURST_SECONDS = 0.3
"""Shots this close may share a stop, and two arms get in each other's way."""
_MAX_HURRY_COST = 6.0
_STRANDED_COST = 20.0
"""For a shot that gets through because the only shield that may take it is broken."""


class Candidate(NamedTuple):
    """Where and when one shield could do one task, which is a block or a gesture."""

    shield: int
    task: int
    """These two are indices."""
    time: float
    position: Position | None
    """None if the shield takes the shot wherever it happens to be."""
    cost: float
    """An awkward parry costs about 1."""
    twist: float
    """How far the spine twists for it, in radians."""
    damage: DamageEvent | None
    """None for a gesture, which a broken shield can make too, and which shares no stop."""
    point: Position | None
    """Where the shot's line meets the shield. None if it lands on the shield wherever that is."""
    seniority: int = 0
    """Of those that share a stop, the first with the highest gives it its position."""
    fault: float = 0.0
    """What taking it counts for among the misses."""


class Task(NamedTuple):
    """The ways to do one thing, and what it counts for if none is taken."""

    candidates: list[Candidate]
    miss: float
    shield: int | None = None
    """The one that had it. If that breaks first, it is no fault that the task leaves it."""
    may_move: bool = False
    """Whether another shield is then to take it."""


class Stop(NamedTuple):
    """A position at which a shield stands still, to take one shot or several."""

    tasks: tuple[int, ...]
    candidates: tuple[Candidate, ...]
    """Both are in order of time."""
    lead: Candidate
    """The one whose position it has."""
    position: Position
    first_frame: int
    last_frame: int
    previous: "Stop | None"
    """The same shield's stop before this one."""


class MovingShield(NamedTuple):
    """What the search has to know of a shield."""

    width: float
    start: Position
    """Where it is at time 0."""
    top_speeds: list[float]
    """How far it may move on each frame."""
    hand_speed: float
    """How far it may move in a frame without leaving its hand behind."""
    charge: Charge


class _Plan(NamedTuple):
    """One way to deal with the shots so far. Fewer misses are better, and then a lower cost."""

    misses: float
    cost: float
    last_stops: tuple[Stop | None, ...]
    charges: tuple[Charge, ...]
    """Both have an item for each shield."""
    taken: tuple[Candidate, ...]


def assign_shots(
    tasks: list[Task], shields: list[MovingShield], fps: float
) -> tuple[list[Candidate], list[list[Stop]]]:
    """Return the candidates to take, and each shield's stops. All are in order of time."""
    burst_frames = _BURST_SECONDS * fps
    charges = tuple(shield.charge for shield in shields)
    plans = [_Plan(0, 0.0, (None,) * len(shields), charges, ())]
    for index, task in enumerate(tasks):
        # An early miss is a little worse, so no shot is let through to spare a shield.
        early_penalty = 0.1 / (index + 2)
        missing = []
        extended = []
        for plan in plans:
            has_lost_shield = _has_lost_shield(plan, task)
            if has_lost_shield and not task.may_move:
                missing.append(plan._replace(cost=plan.cost + _STRANDED_COST))
            else:
                missing.append(_Plan(plan.misses + task.miss + early_penalty, *plan[1:]))
            for candidate in task.candidates:
                way = candidate._replace(fault=0.0) if has_lost_shield else candidate
                taking = _extend_plan(plan, way, shields[way.shield], burst_frames)
                if taking:
                    extended.append(taking)
        plans = _keep_best([*missing, *extended])
    best = plans[0]
    return list(best.taken), [_list_stops(stop) for stop in best.last_stops]


def _has_lost_shield(plan: _Plan, task: Task) -> bool:
    """Return whether the shield that had a task is broken by its time, in this plan."""
    if task.shield is None:
        return False
    time = task.candidates[0].time
    return plan.charges[task.shield].until(time).is_broken(time)


def _keep_best(plans: list[_Plan]) -> list[_Plan]:
    """Return the best few plans, the best first."""
    # Of plans that leave the shields at the same shots, only the best has a future.
    best_by_ending: dict[object, _Plan] = {}
    for plan in sorted(plans, key=lambda plan: (plan.misses, plan.cost)):
        ending = tuple([stop.tasks if stop else None for stop in plan.last_stops])
        best_by_ending.setdefault(ending, plan)
        if len(best_by_ending) == _PLANS_KEPT:
            break
    return list(best_by_ending.values())


def _extend_plan(
    plan: _Plan, candidate: Candidate, shield: MovingShield, burst_frames: float
) -> _Plan | None:
    """Return `plan` with `candidate` taken, or None if the shield is broken or would be late."""
    charges = list(plan.charges)
    if candidate.damage:
        charge = charges[candidate.shield].until(candidate.damage.frame)
        if charge.is_broken(candidate.damage.frame):
            return None
        charges[candidate.shield] = charge.struck(candidate.damage)

    cost = plan.cost + candidate.cost
    last_stops = list(plan.last_stops)
    misses = plan.misses + candidate.fault
    position = candidate.position
    if position:
        stop = _make_stop(last_stops[candidate.shield], candidate, position, shield, burst_frames)
        if not stop:
            return None
        last_stops[candidate.shield] = stop
        if candidate.seniority == HAD_ITS_OWN_STOP and stop.lead is not candidate:
            misses += _DISPLACED
        hurry_cost = 0.0
        for earlier in plan.last_stops:
            if earlier:
                hurry_cost += _score_hurry(earlier, candidate, position, shield, burst_frames)
        cost += hurry_cost

    return _Plan(misses, cost, tuple(last_stops), tuple(charges), (*plan.taken, candidate))


def _make_stop(
    previous: Stop | None,
    candidate: Candidate,
    position: Position,
    shield: MovingShield,
    burst_frames: float,
) -> Stop | None:
    """Return the stop at which the shield takes `candidate`, or None if it would be late.

    With no time to move on, it stays at its `previous` stop, if that covers this shot too.
    """
    first_frame = math.floor(candidate.time)
    last_frame = math.ceil(candidate.time)
    if _can_arrive(shield, previous, position, first_frame):
        return Stop(
            (candidate.task,), (candidate,), candidate, position, first_frame, last_frame, previous
        )

    if not previous or candidate.time - previous.first_frame > burst_frames:
        return None
    if not candidate.damage or not previous.lead.damage:
        return None
    lead = candidate
    if previous.lead.seniority >= candidate.seniority:
        lead, position = previous.lead, previous.position
    candidates = (*previous.candidates, candidate)
    for other in candidates:
        if other is lead or not other.point:
            continue
        if _measure_distance(position, other.point) > COVER_RADIUS * shield.width:
            return None
    first_frame = min(first_frame, previous.first_frame)
    last_frame = max(last_frame, previous.last_frame)
    if not _can_arrive(shield, previous.previous, position, first_frame):
        return None
    tasks = (*previous.tasks, candidate.task)
    return Stop(tasks, candidates, lead, position, first_frame, last_frame, previous.previous)


def _can_arrive(shield: MovingShield, previous: Stop | None, goal: Position, frame: int) -> bool:
    """Return whether the shield can get from its `previous` stop to `goal` by `frame`."""
    departure = previous.last_frame if previous else 0
    start = previous.position if previous else shield.start
    return _measure_distance(start, goal) < sum(shield.top_speeds[departure:frame])


def _score_hurry(
    stop: Stop, candidate: Candidate, position: Position, shield: MovingShield, burst_frames: float
) -> float:
    """Return what it costs to take `candidate` so soon after a `stop` of any shield."""
    earlier = stop.candidates[-1]
    frames = max(candidate.time - earlier.time, 1)
    if earlier.shield != candidate.shield and frames >= 2 * burst_frames:
        return 0.0
    distance = _measure_distance(stop.position, position)
    twist_cost = abs(candidate.twist - earlier.twist) * max(1 - frames / burst_frames, 0)
    if earlier.shield == candidate.shield:
        speed = distance / frames / shield.hand_speed
        cost = twist_cost + min(2 * speed**2, _MAX_HURRY_COST)
        if bool(earlier.damage) != bool(candidate.damage):
            # A hand that has just fired, or is about to, leaves the block to the other.
            cost += _MAX_HURRY_COST * max(1 - frames / burst_frames, 0)
        return cost
    # The hand that is there already should see a burst out.
    crowding = max(1 - distance / shield.width, 0)
    return twist_cost + _MAX_HURRY_COST * crowding * max(1 - frames / burst_frames / 2, 0)


# The plans that the search keeps have most of their stops in common.
@lru_cache(maxsize=256)
def _measure_distance(start: Position, end: Position) -> float:
    """Return about the length of the path from `start` around the body to `end`."""
    start_angle, start_radius, start_height = start
    end_angle, end_radius, end_height = end
    around = math.remainder(end_angle - start_angle, math.tau) * (start_radius + end_radius) / 2
    return math.hypot(around, end_radius - start_radius, end_height - start_height)


def _list_stops(last: Stop | None) -> list[Stop]:
    """Return `last` and all the stops before it, in order of time."""
    stops = []
    while last:
        stops.append(last)
        last = last.previous
    return stops[::-1]
