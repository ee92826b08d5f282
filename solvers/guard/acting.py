"""From a character's blocks to its motion: the spine, then the head, the arms and the shields."""

import math
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP, facing, quaternions, rolled
from ..quaternions import from_axis_angle, from_matrices, multiply, rotate_vectors
from ..vectors import length, unit
from .arms import Capsule, as_reaches, as_swings, reaching
from .figures import BACK, LEFT, Arm, Figure, Rigid, bent, looking, unmoved
from .parries import HAND_SPEED, Defender, Incoming, Parries, Parry, Shield
from .stances import HELD, within_reach
from .timing import (
    Schedule,
    at_times,
    blend_toward_events,
    damped_spring,
    limit_speed,
    make_schedule,
    soft_clamp,
)

# In seconds, before a shot and after it. The head leads and the arm comes last.
_GLANCE = (0.85, 0.9)
_TURN = (0.5, 0.7)
_MAKE_WAY = (0.45, 0.5)
_STAND_FIRM = (0.22, 0.25)

# What an ordinary hit does: how far, and for how many seconds.
_GIVE = (0.075, 0.55)
_ROCK = (0.11, 0.8)
_NOD = (0.07, 0.7)
_FOLLOW = 0.04
"""The chest is this many seconds behind the arm, and the head as much again."""
_FLINCH = 2.5
_THROW = 4.0
"""Times an ordinary hit: one on the body, and a break."""
_ORDINARY_SIZE = 0.02

_ARM_SPAN = 1.5
_APART = math.radians(55)
"""A hand makes way, until its shield is this far around from the one that blocks."""


class Acting(NamedTuple):
    shields: list[Rigid]
    """In the world."""
    moves: list[Rigid]
    """Of each joint of the spine and the neck, and then of the four parts of each arm."""
    openings: list[Array]
    """For each arm, how far its hand is opened."""
    alone: list[Parry]
    """Those that no hand holds."""


class _Hits(NamedTuple):
    """A row for each shot that strikes a shield or the body."""

    times: Array
    points: Array
    pushes: Array
    """In the world, at length 1 for an ordinary hit."""
    shields: Array
    """-1 for the body."""
    are_breaks: Array


class _Duty(NamedTuple):
    """What one shield has to do."""

    blocks: list[Parry]
    """The first of each of its stops."""
    times: Array
    schedule: Schedule
    is_holding: Array
    give: Array
    """(F, 3) how far its hits have pushed it."""
    breaks: Array


def animate_guard(
    defender: Defender, shots: list[Incoming], blocks: Parries, recoil: float
) -> Acting:
    hits = _hits(defender, shots, blocks, recoil)
    acting = Acting([], [], [], [])
    duties = [_duty(defender, blocks, hits, number) for number in range(len(defender.shields))]
    carriers = [
        (shield.volume, shield.volume._replace(origin=shield.volume.origin + duty.give))
        for shield, duty in zip(defender.shields, duties, strict=True)
    ]
    if figure := defender.figure:
        trunk = _trunk(defender, figure, blocks, hits)
        acting.moves.extend(trunk[1:])
        holders = {shield.arm: number for number, shield in enumerate(defender.shields)}
        holders.pop(None, None)
        asides = _making_way(defender, figure, {arm: duties[n] for arm, n in holders.items()})
        for place, arm in enumerate(figure.arms):
            duty = duties[holders[place]] if place in holders else _duty(defender, blocks, hits, -2)
            moves, carrier = _arm(defender, figure, arm, duty, trunk, asides[place], recoil)
            acting.moves.extend(moves)
            acting.openings.append(duty.schedule.engaged)
            if place in holders:
                carriers[holders[place]] = carrier
    for shield, duty, (own, carrier) in zip(defender.shields, duties, carriers, strict=True):
        pose = _shield(defender, shield, duty, own, carrier)
        acting.shields.append(pose)
        gaps = length(at_times(pose.origin - carrier.origin, duty.times).T)
        if defender.arm_of(shield):
            acting.alone.extend(compress(duty.blocks, gaps > 1.05 * HELD * defender.metre))
    return acting


def _hits(defender: Defender, shots: list[Incoming], blocks: Parries, recoil: float) -> _Hits:
    # A row that pushes nothing gives the arrays their shapes.
    rows = [(0.0, 0 * UP, 0 * UP, -1, False)]
    for number, shot in enumerate(shots):
        heft = (1 + shot.size / defender.metre / _ORDINARY_SIZE) / 2
        force = recoil * math.sqrt(heft) * (1 + 1.5 * min(shot.blow.damage, 1))
        if block := blocks.met.get(number):
            is_break = number in blocks.breaking
            rows.append((block.time, block.centre, block.way * force, block.shield, is_break))
        elif end := shot.end:
            rows.append((end.frame, end.point, unit(end.velocity) * force, -1, False))
    hits = _Hits(*map(np.array, zip(*rows, strict=True)))
    # Both frames around a hit are left as they are, so that it lands as planned.
    return hits._replace(times=np.ceil(hits.times))


def _duty(defender: Defender, blocks: Parries, hits: _Hits, number: int) -> _Duty:
    count = len(defender.space)
    is_holding = np.zeros(count, bool)
    stops = blocks.stops[number] if number >= 0 else []
    holds = []
    for stop in stops:
        shield = defender.shields[number]
        first = math.floor(min(block.time for block in stop))
        last = math.ceil(max(block.time for block in stop))
        is_holding[first : last + 1] = True
        distance = math.dist(stop[0].centre, shield.pose.origin[first])
        # A hand has at most an arm's span to go, however far out its shield is.
        by_hand = min(distance / defender.metre, _ARM_SPAN) * defender.second / HAND_SPEED
        travel = max(distance / defender.top_speed, by_hand * (shield.arm is not None))
        holds.append((first, last, travel))
    own = hits.shields == number
    give = damped_spring(
        count, hits.times[own], hits.pushes[own] * _GIVE[0], _GIVE[1] * defender.second
    )
    return _Duty(
        [stop[0] for stop in stops],
        np.array([stop[0].time for stop in stops]),
        make_schedule(holds, count, defender.second),
        is_holding,
        soft_clamp(give, 0.2) * defender.metre,
        hits.times[own & hits.are_breaks],
    )


def _trunk(defender: Defender, figure: Figure, blocks: Parries, hits: _Hits) -> list[Rigid]:
    """The moves of the hips, which are none, and of each joint of the spine and the neck."""
    count = len(defender.space)
    second = defender.second
    moving = [block for own in blocks.stops for block, *_ in own]
    times = np.array([block.time for block in moving])
    wishes = np.array([block.bend for block in moving])
    bends, shares = blend_toward_events(count, times, wishes, _TURN, second)

    chests = figure.chest.at(hits.times)
    pushes = defender.seen_way(hits.times, hits.pushes) * length(hits.pushes.T)[:, None]
    pushes = chests.seen_way(pushes)
    # Each hit turns the chest away from where it lands.
    levers = soft_clamp(chests.seen(defender.seen(hits.times, hits.points)), 0.4) * (3, 3, 1) + UP
    forces = np.select([hits.shields < 0, hits.are_breaks], [_FLINCH, _THROW / 2], 1)
    torques = np.cross(levers, pushes) * forces[:, None]
    rock = damped_spring(
        count, hits.times + _FOLLOW * second, torques * _ROCK[0], _ROCK[1] * second
    )
    nod = damped_spring(
        count, hits.times + 2 * _FOLLOW * second, torques * _NOD[0], _NOD[1] * second
    )
    bend = rotate_vectors(figure.chest.turn, bends * shares[:, None] + soft_clamp(rock, 0.4))
    spine = bent(unmoved(count), figure.spine, bend)

    seen = list(blocks.met.values())
    times = np.array([block.time for block in seen])
    sights = defender.seen_way(times, np.reshape([-block.way for block in seen], (-1, 3)))
    # It looks over the shoulder that it turns to, at what is behind it.
    chests = figure.chest.at(times)
    behind = chests.seen_way(sights)[:, 1].clip(0) * [np.sign(block.bend[2]) for block in seen]
    sights += rotate_vectors(chests.turn, np.outer(behind, LEFT))
    sights, shares = blend_toward_events(count, times, sights, _GLANCE, second)
    chest = spine[-1].carrying(figure.chest)
    shares *= np.minimum(2 * length(sights.T), 1)
    look = looking(chest, spine[-1].carrying(figure.head), sights, shares)
    neck = bent(spine[-1], figure.neck, look + rotate_vectors(chest.turn, soft_clamp(nod, 0.3)))
    return [*spine, *neck[1:]]


def _making_way(defender: Defender, figure: Figure, duties: dict[Any, _Duty]) -> Array:
    """For each arm, how far it swings outward to keep its shield clear of the other's block."""
    count = len(defender.space)
    if len(duties) < 2:
        return np.zeros((2, count))
    frames = np.arange(count)
    apart = np.zeros(count)
    claims, firmness = np.zeros((2, 2, count))
    for shield in defender.shields:
        if shield.arm is None:
            continue
        duty = duties[shield.arm]
        own = figure.chest.seen(defender.seen(frames, shield.pose.origin))
        places = figure.chest.at(duty.times).seen(defender.seen(duty.times, _rows(duty, "centre")))
        x, y, _ = duty.schedule.mixed(own, places).T
        apart += np.arctan2(figure.arms[shield.arm].side * x + y.clip(0), np.abs(y))
        for shares, span in ((claims, _MAKE_WAY), (firmness, _STAND_FIRM)):
            shares[shield.arm] = blend_toward_events(
                count, duty.times, places, span, defender.second
            )[1]
    return (_APART - apart).clip(0, _APART) * claims[::-1] * (1 - firmness)


def _arm(
    defender: Defender,
    figure: Figure,
    arm: Arm,
    duty: _Duty,
    trunk: list[Rigid],
    aside: Array,
    recoil: float,
) -> tuple[list[Rigid], tuple[Rigid, Rigid]]:
    """The moves of its parts, and what carries its shield in the world, before and after."""
    frames = np.arange(len(defender.space))
    was = figure.chest
    chest = trunk[len(figure.spine)].carrying(was)
    own = arm.seen_from(was)
    then = chest.at(duty.times)
    wrists = then.seen(defender.seen(duty.times, _rows(duty, "wrist")))
    shoulders = at_times(own.shoulder, duty.times)
    wrists = within_reach(own, shoulders, wrists, own.length_at(duty.times))
    swings = (as_swings(own, way) for way in (own.wrist - own.shoulder, wrists - shoulders))
    outward = from_axis_angle(UP[None], aside * arm.side)
    wrists = rotate_vectors(outward, own.shoulder + as_reaches(own, duty.schedule.mixed(*swings)))
    throws = np.tile((0.7 * arm.side, 0.6, 0.5), (len(duty.breaks), 1)) * min(recoil, 2)
    wrists += damped_spring(len(frames), duty.breaks, throws * _THROW * _GIVE[0], defender.second)
    wrists = chest.placed(wrists) + defender.seen_step(frames, duty.give)
    steps = np.full(len(frames), HAND_SPEED / defender.second)
    wrists = arm.wrist + limit_speed(wrists - arm.wrist, steps, duty.is_holding)

    normals = then.seen_way(defender.seen_way(duty.times, _rows(duty, "normal")))
    # On its way to or from a block, the palm faces away from the body.
    normals = duty.schedule.mixed(unit((own.wrist - 0.3 * BACK).T).T, normals)
    top = np.tile(-0.06 * UP, (len(frames), 1))
    skulls = was.seen(figure.head.origin), chest.seen(trunk[-1].placed(figure.head.origin))
    body = [
        [Capsule(pose.seen(figure.hips.origin), top, figure.girth) for pose in (was, chest)],
        [Capsule(skull, skull, figure.skull) for skull in skulls],
    ]
    moves = reaching(
        own, chest.seen(wrists), rotate_vectors(outward, normals), duty.schedule.engaged, body
    )
    moves = [chest.carrying(move).carrying(was.undone()) for move in moves]
    space = from_matrices(defender.space[:, :3, :3])
    before = Rigid(multiply(space, was.turn), defender.placed(frames, arm.wrist))
    turn = multiply(space, multiply(chest.turn, outward))
    return moves, (before, Rigid(turn, defender.placed(frames, moves[-1].placed(arm.wrist))))


def _shield(defender: Defender, shield: Shield, duty: _Duty, own: Rigid, carrier: Rigid) -> Rigid:
    """It turns about what carries it, so it goes around the body and never across."""
    then = carrier.at(duty.times)
    turns = quaternions(rolled(facing(_rows(duty, "normal")), shield.roll))
    blocks = Rigid(turns, _rows(duty, "centre") + at_times(duty.give, duty.times))
    seen = own.undone().carrying(shield.pose), then.undone().carrying(blocks)
    turn = multiply(carrier.turn, duty.schedule.turning(*(pose.turn for pose in seen)))
    offsets = duty.schedule.mixed(*(pose.seen_way(pose.origin) for pose in seen))
    centres = carrier.origin + rotate_vectors(turn, offsets)
    centres[:, 2] = centres[:, 2].clip(np.minimum(shield.lowest, shield.pose.origin[:, 2]))
    # What a fast volume adds, as on a moving train, is not the shield's doing.
    drift = np.diff(shield.volume.origin, axis=0, prepend=shield.volume.origin[:1])
    drift = unit(drift.T) * (length(drift.T) - defender.top_speed / 2).clip(0)
    drift = drift.T.cumsum(axis=0)
    steps = length(np.diff(shield.pose.origin - drift, axis=0).T).clip(0.999 * defender.top_speed)
    return Rigid(turn, limit_speed(centres - drift, steps, duty.is_holding) + drift)


def _rows(duty: _Duty, name: str) -> Array:
    return np.reshape([getattr(block, name) for block in duty.blocks], (-1, 3))
