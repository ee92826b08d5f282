"""From the shots that come at a character to its blocks. Times count frames."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..vectors import length, transform_each, unit
from ..wear import Charge, DamageEvent
from .assignment import COVER, Chance, Mover, Place, assigned
from .figures import Arm, Figure, Rigid
from .stances import HELD, stances
from .timing import at_times

HAND_SPEED = 5.0
"""The most that a guard adds, in metres a second for a person."""

NO_SHIELD, TOO_LOW, TOO_LATE = range(1, 4)

_BELOW = 0.45
"""How far under its middle a shield on the floor still stops a shot, in widths."""
_DISTURBED = 0.9
"""In seconds. Nearer than this to a block, a shield is not where the artist has it."""

# Costs, where an awkward block is about 1.
_UNPREPARED = 6.0
_ALONE = 8.0
_CHANGE_OF_MIND = 100.0


class Meeting(NamedTuple):
    """Where a shot comes within one shield's reach."""

    frame: float
    point: Array
    velocity: Array
    """For each frame."""
    stays: bool
    """The shield is in its way already, at this point."""
    is_aimed: bool = False
    """It lands on the shield on this frame, wherever that is then."""


class Incoming(NamedTuple):
    meetings: Mapping[int, Meeting]
    """By shield, for those that are up and could get in its way."""
    end: Meeting | None
    """On the body, if it would get there."""
    blow: DamageEvent
    size: float
    """Its radius."""
    kept: int | None = None
    """The shield that it is aimed at, or that met it in the last solve."""
    facing: Array | None = None
    """The normal that it should find, if it is not to be met face on."""

    @property
    def time(self) -> float:
        return min(meeting.frame for meeting in (*self.meetings.values(), self.end) if meeting)


class Shield(NamedTuple):
    """As the artist has it, in the world."""

    pose: Rigid
    volume: Rigid
    lowest: Array
    """The least height of its middle."""
    width: float
    roll: float
    charge: Charge
    arm: int | None
    """Which of the figure's holds it."""


class Defender(NamedTuple):
    shields: list[Shield]
    figure: Figure | None
    space: Array
    """(F, 4, 4) from the figure's space to the world. It may stretch and mirror."""
    metre: float
    """In the world, for a person of this size."""
    top_speed: float
    """For each frame."""
    second: float

    def placed(self, times: Array, points: Array) -> Array:
        return transform_each(at_times(self.space, times), points)

    def seen(self, times: Array, points: Array) -> Array:
        return transform_each(np.linalg.pinv(at_times(self.space, times)), points)

    def seen_step(self, times: Array, steps: Array) -> Array:
        return self.seen(times, steps) - self.seen(times, 0 * steps)

    def seen_way(self, times: Array, ways: Array) -> Array:
        return unit(self.seen_step(times, ways).T).T

    def arm_of(self, shield: Shield) -> Arm | None:
        return self.figure.arms[shield.arm] if self.figure and shield.arm is not None else None

    def speeds(self, shield: Shield) -> Array:
        """What is left of the top speed when the volume moves, with a tenth to spare."""
        drift = length(np.gradient(shield.volume.origin, axis=0).T)
        return 0.9 * np.maximum(self.top_speed - drift, self.top_speed / 2)


class Parry(NamedTuple):
    """One shield at one shot, in the world."""

    shield: int
    shot: int
    time: float
    centre: Array
    way: Array
    normal: Array
    wrist: Array
    bend: Array
    strain: float
    is_held: bool


class Parries(NamedTuple):
    stops: list[list[list[Parry]]]
    """For each shield, each place that it goes to, with the shots that it stops there."""
    met: dict[int, Parry]
    """By shot, in order. Those that land on a shield wherever it is are here too."""
    breaking: set[int]
    """The shots that break their shields."""
    whole: list[list[int]]
    """For each shot, the shields that are up and whole as it comes."""


def plan_parries(defender: Defender, shots: list[Incoming]) -> Parries:
    """`shots` are in order of time."""
    numbers = range(len(defender.shields))
    blocks = {(b.shot, n): b for n in numbers for b in _blocks_of(defender, n, shots)}
    in_the_way = [_in_the_way(defender, shot) for shot in shots]
    busy = np.array([block.time for block in blocks.values() if in_the_way[block.shot] is None])
    chances = []
    for number, shot in enumerate(shots):
        own = [blocks[number, shield] for shield in numbers if (number, shield) in blocks]
        chances.append(list(_chances(defender, shot, own, in_the_way[number], busy)))
    movers = [_mover(defender, shield) for shield in defender.shields]
    taken, stops = assigned(chances, movers, defender.second)

    met = {c.shot: blocks[c.shot, c.shield]._replace(time=c.time) for c in taken}
    stops = [[[met[c.shot] for c in stop.chances] for stop in own] for own in stops]
    plan = Parries(stops, met, set(), [])
    charges = [mover.charge for mover in movers]
    blows = {chance.shot: chance.blow for chance in taken}
    for number, shot in enumerate(shots):
        whole = [n for n, at in shot.meetings.items() if not _is_broken(charges[n], at.frame)]
        plan.whole.append(whole)
        if block := met.get(number):
            whole.append(block.shield)
            charges[block.shield] = charges[block.shield].struck(blows[number])
            if _is_broken(charges[block.shield], block.time + 1.5):
                plan.breaking.add(number)
    return plan


def why_unblocked(
    defender: Defender, shot: Incoming, whole: list[int], poses: list[Rigid]
) -> int | None:
    """None if its line crosses one of the `whole` shields, as they are posed then."""
    reason = NO_SHIELD
    for number in whole:
        shield = defender.shields[number]
        frame, point, velocity, _, is_aimed = shot.meetings[number]
        pose = poses[number].at(np.array([frame]))
        (start,) = pose.seen(point)
        (way,) = pose.seen_way(unit(velocity))
        ahead = -start[2] / way[2] if abs(way[2]) > 0.2 else math.inf
        # The line also crosses a shield on the far side of the body.
        room = math.dist(point, shot.end.point) if shot.end else 0
        if is_aimed or (ahead < room and length(start + way * ahead) < 0.48 * shield.width):
            return None
        is_low = point[2] < shield.lowest[int(frame)] - _BELOW * shield.width
        reason = TOO_LOW if is_low else TOO_LATE
    return reason


def _is_broken(charge: Charge, time: float) -> bool:
    return charge.until(time).is_broken(time)


def _blocks_of(defender: Defender, number: int, shots: list[Incoming]) -> Iterator[Parry]:
    """What one shield would do for each shot that it can get in the way of."""
    shield = defender.shields[number]
    own = [place for place, shot in enumerate(shots) if number in shot.meetings]
    if not own:
        return
    meetings = [shots[place].meetings[number] for place in own]
    times, entries, velocities, *_ = map(np.array, zip(*meetings, strict=True))
    ways = unit(velocities.T).T
    centres = wrists = entries
    bends = np.zeros_like(ways)
    strains = length((entries - shield.pose.at(times).origin).T) / defender.metre
    if defender.figure and (arm := defender.arm_of(shield)):
        ends = [shots[place].end for place in own]
        room = [
            math.dist(end.point, entry) if end else defender.metre
            for end, entry in zip(ends, entries, strict=True)
        ]
        centres, wrists, bends, strains = stances(
            defender.figure,
            arm,
            times,
            defender.seen(times, entries),
            defender.seen_way(times, ways),
            np.array(room) / defender.metre,
            shield.width / defender.metre,
        )
        centres = defender.placed(times, centres)
        wrists = defender.placed(times, wrists)
    lifts = (at_times(shield.lowest, times) - centres[:, 2]).clip(0)
    for row, place in enumerate(own):
        shot = shots[place]
        if lifts[row] > _BELOW * shield.width and not meetings[row].stays:
            continue
        velocity = velocities[row]
        later = (centres[row] - entries[row]) @ velocity / max(velocity @ velocity, 1e-18)
        yield Parry(
            number,
            place,
            max(times[row] + later * (not meetings[row].is_aimed), 0),
            centres[row] + UP * lifts[row],
            ways[row],
            -ways[row] if shot.facing is None else shot.facing,
            wrists[row],
            bends[row],
            strains[row],
            math.dist(centres[row], wrists[row]) <= HELD * defender.metre,
        )


def _in_the_way(defender: Defender, shot: Incoming) -> int | None:
    """The shield that needs no move for it: it is aimed at, or its hand is behind it already."""
    for number, meeting in shot.meetings.items():
        if meeting.stays and shot.facing is None:
            shield = defender.shields[number]
            arm = defender.arm_of(shield)
            time = np.array([meeting.frame])
            (centre,) = shield.pose.at(time).origin
            wrist = defender.placed(time, at_times(arm.wrist, time))[0] if arm else centre
            is_held = math.dist(centre, wrist) <= HELD * defender.metre
            # On the rim, the recoil from another hit could let it past.
            if meeting.is_aimed or (
                is_held and math.dist(centre, meeting.point) < COVER * shield.width
            ):
                return number
    return None


def _chances(
    defender: Defender, shot: Incoming, blocks: list[Parry], in_the_way: int | None, busy: Array
) -> Iterator[Chance]:
    """`busy` has the times of the shots that a shield must move for."""
    kept = next((block for block in blocks if block.shield == shot.kept), None)
    is_aimed = any(meeting.is_aimed for meeting in shot.meetings.values())
    for block in blocks:
        shield = defender.shields[block.shield]
        meeting = shot.meetings[block.shield]
        blow = shot.blow._replace(frame=block.time)
        place = _place(shield, block.time, block.centre)
        cost = block.strain + _ALONE * (not block.is_held)
        if kept and kept is not block and (kept.is_held >= block.is_held or is_aimed):
            cost += _CHANGE_OF_MIND
        chance = Chance(block.shield, block.shot, block.time, place, cost, block.bend[2], blow)
        staying = chance._replace(time=meeting.frame, place=None)
        is_calm = not (np.abs(busy - meeting.frame) < _DISTURBED * defender.second).any()
        if block.shield == in_the_way and is_calm:
            yield staying._replace(cost=-_CHANGE_OF_MIND)
            continue
        if meeting.is_aimed:
            yield staying._replace(cost=_UNPREPARED)
        yield chance._replace(cost=cost - meeting.stays)


def _mover(defender: Defender, shield: Shield) -> Mover:
    pace = HAND_SPEED * defender.metre / defender.second
    home = _place(shield, 0, shield.pose.origin[0])
    return Mover(shield.width, home, defender.speeds(shield).tolist(), pace, shield.charge)


def _place(shield: Shield, time: float, point: Array) -> Place:
    x, y, z = point - at_times(shield.volume.origin, np.array([time]))[0]
    return math.atan2(y, x), math.hypot(x, y), z
