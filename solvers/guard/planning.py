"""Plan a character's parries: which shield meets which shot, where and when.

`blocks`, `evasions` and `firing` propose what each hand could do. The proposals get a cost here,
and `assignment` picks among them. A task is one thing for one hand to do, with its proposals.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import transform_each
from .assignment import (
    COVER_RADIUS,
    HAD_ITS_OWN_STOP,
    Candidate,
    MovingShield,
    Position,
    Stop,
    Task,
    assign_shots,
)
from .blocks import propose_blocks
from .defences import AUTO, BOTH_HANDS, EVASIONS, HAND_SIDES
from .evasions import propose_evasion
from .firing import propose_firing
from .parries import HAND_SPEED, NO_SHOT, Defender, Firing, Incoming, Parries, Parry, Shield
from .postures import BEND
from .rows import row_lengths
from .stances import HOLD_DISTANCE
from .timing import sample_at

_DISTURBED_SECONDS = 0.9
"""Nearer in time than this to a parry, a shield is not where the artist has it."""

_PROP_SPEED = 1.2 * HAND_SPEED
"""The mean speed with which an arm can carry a prop from one block to the next."""

# Costs, where an awkward parry is about 1.
_OTHER_SIDE = 6.0
"""For giving a shot to another arm than the one that it was meant for. It outweighs crowding."""
_UNPREPARED = 6.0
"""For leaving a shot that is aimed at a shield to land on it, wherever that is."""
_ALONE = 8.0
"""For a shield that has to leave its hand."""
_CHANGE_OF_MIND = 100.0
"""For giving a shot to another shield than the one that had it."""

# What each failure counts for. Any of them outweighs all costs.
_LETTING_GO = 0.1
"""A hand leaves its hold. A shield that goes alone to spare it that counts for twice as much."""
_MISSED_GESTURE = 0.3
_MISSED_SHOT = 1.0
_MISSED_DIRECTED_SHOT = 1.4
_UNSETTLED = 1.8
"""A shot changes the shield that it had in the last solve, to save another."""
_MISSED_SETTLED_SHOT = 2.2

_MOST_PASSES = 4


class _Proposals(NamedTuple):
    """The parries of which at most one is made, and the time by which tasks are put in order."""

    time: float
    parries: list[Parry]


def plan_parries(
    defender: Defender, shots: list[Incoming], firings: Sequence[Firing] = ()
) -> Parries:
    """Return the best parries against `shots`, which are in order of time."""
    gestures = _propose_gestures(defender, shots, firings)
    shots = [_bind_to_hand(defender, shot) for shot in shots]
    parries = _plan_once(defender, shots, gestures)
    # Where shots got in each other's way, plan again as the next solve would, until that agrees.
    for _ in range(_MOST_PASSES - 1):
        if not _is_crowded(shots, parries):
            break
        remembered = [_remember(shot, index, parries) for index, shot in enumerate(shots)]
        if all(new is old for new, old in zip(remembered, shots, strict=True)):
            break
        shots = remembered
        parries = _plan_once(defender, shots, gestures)
    return parries


def _is_crowded(shots: list[Incoming], parries: Parries) -> bool:
    """Return whether any shot that a shield could meet has no stop of its own."""
    own_stops = sum(stop[0].is_block for stops in parries.stops for stop in stops)
    return own_stops < sum(bool(shot.meetings) for shot in shots)


def _remember(shot: Incoming, index: int, parries: Parries) -> Incoming:
    """Return a shot with how it was met. If it says so already, that is the very same shot."""
    kept = parries.met[index].shield if index in parries.met else None
    shift = parries.shifts.get(index)
    is_aimed = any(meeting.is_aimed for meeting in shot.meetings.values())
    if is_aimed:
        kept = shot.kept
    if kept == shot.kept and shift is shot.shift and not shot.is_noted:
        return shot
    had_let_go = index in parries.met and parries.met[index].lets_go
    return shot._replace(kept=kept, shift=shift, is_noted=False, had_let_go=had_let_go)


def _propose_gestures(
    defender: Defender, shots: list[Incoming], firings: Sequence[Firing]
) -> list[Parry]:
    """Return the gestures that do not depend on which shield meets a shot."""
    gestures = []
    for shot_index, shot in enumerate(shots):
        if shot.defence in EVASIONS:
            gestures += propose_evasion(defender, shot_index, shot)
    for arm_index in sorted({firing.arm for firing in firings}):
        of_the_arm = [firing for firing in firings if firing.arm == arm_index]
        gestures += propose_firing(defender, arm_index, of_the_arm)
    return gestures


def _bind_to_hand(defender: Defender, shot: Incoming) -> Incoming:
    """Return the shot with only the meetings that its defence allows, or that it is bound to."""
    if shot.is_bound:
        shot = shot._replace(meetings={i: m for i, m in shot.meetings.items() if i == shot.kept})
    if shot.defence == AUTO:
        return shot
    sides = {index: defender.get_side(index) for index in shot.meetings}
    if shot.defence == BOTH_HANDS:
        held = [index for index, side in sides.items() if side]
        held.sort(key=lambda index: (index != shot.kept, sides[index] != shot.side))
        allowed = held[:1]
    else:
        allowed = [index for index, side in sides.items() if side == HAND_SIDES.get(shot.defence)]
    return shot._replace(meetings={index: shot.meetings[index] for index in allowed})


def _plan_once(defender: Defender, shots: list[Incoming], gestures: list[Parry]) -> Parries:
    blocks = [_Proposals(shot.time, []) for shot in shots]
    for shield_index in range(len(defender.shields)):
        for block in propose_blocks(defender, shield_index, dict(enumerate(shots))):
            blocks[block.shot].parries.append(block)
    all_gestures = [*gestures, *_propose_backing(defender, shots, blocks)]
    proposals = [*blocks, *(_Proposals(gesture.time, [gesture]) for gesture in all_gestures)]
    proposals.sort(key=lambda each: each.time)

    resting_shields = _find_resting_shields(defender, shots, blocks)
    tasks = []
    for task_index, (_, parries) in enumerate(proposals):
        if not parries:
            tasks.append(Task([], _MISSED_SHOT))
        elif parries[0].is_block:
            shot_index = parries[0].shot
            resting = resting_shields[shot_index]
            tasks.append(_score_blocks(defender, task_index, shots[shot_index], parries, resting))
        else:
            gesture = _to_candidate(defender, task_index, parries[0])
            tasks.append(Task([gesture], _MISSED_GESTURE))
    shields = [_describe_for_search(defender, shield) for shield in defender.shields]
    taken, stops_by_shield = assign_shots(tasks, shields, defender.second)

    made = {}
    for candidate in taken:
        for parry in proposals[candidate.task].parries:
            if parry.shield == candidate.shield:
                made[candidate.task] = parry._replace(time=candidate.time)
    stops = []
    for shield_stops in stops_by_shield:
        stops.append([_list_parries(stop, made) for stop in shield_stops])
    met = {parry.shot: parry for parry in made.values() if parry.is_block}
    breaking, whole = _track_damage(defender, shots, met)
    evasions = {gesture.shot: gesture for gesture in gestures if gesture.shot != NO_SHOT}
    return Parries(
        stops=stops,
        met=met,
        breaking=breaking,
        whole=whole,
        shifts=_measure_shifts(defender, shots, met, stops),
        gestures=[parry for parry in made.values() if not parry.is_block],
        evasions=list(evasions.values()),
    )


def _propose_backing(
    defender: Defender, shots: list[Incoming], blocks: list[_Proposals]
) -> list[Parry]:
    """Return the gesture of the second hand, for each shot that both hands take."""
    braced = []
    for shot, (_, parries) in zip(shots, blocks, strict=True):
        if shot.defence == BOTH_HANDS:
            braced += parries
    gestures = []
    for shield_index, shield in enumerate(defender.shields):
        backed = {}
        centres = {}
        for block in braced:
            if shield.arm is not None and shield_index != block.shield:
                shot = shots[block.shot]
                meetings = {shield_index: shot.meetings[block.shield]}
                backed[block.shot] = shot._replace(meetings=meetings)
                centres[block.shot] = block.centre
        gestures += propose_blocks(defender, shield_index, backed, behind=centres)
    return gestures


def _list_parries(stop: Stop, made: dict[int, Parry]) -> list[Parry]:
    """Return the parries of a stop. The one whose pose the shield takes comes first."""
    others = [made[task] for task in stop.tasks if task != stop.lead.task]
    return [made[stop.lead.task], *others]


def _measure_shifts(
    defender: Defender, shots: list[Incoming], met: dict[int, Parry], stops: list[list[list[Parry]]]
) -> dict[int, Array]:
    """Return how far each shot that shares a parry, or once did, is met from its own."""
    shifts = {}
    if not defender.is_lively:
        return shifts
    for index, parry in met.items():
        shift = shots[index].shift
        if shift is not None and shots[index].kept == parry.shield:
            shifts[index] = shift
    for shield, shield_stops in zip(defender.shields, stops, strict=True):
        for lead, *followers in shield_stops:
            for parry in followers:
                before, after = sample_at(shield.volume.origin, np.array([lead.time, parry.time]))
                offset = lead.centre - before - (parry.centre - after)
                change = np.concatenate([offset / defender.metre, lead.normal - parry.normal])
                if np.abs(change).max() > 1e-3:
                    change[:3] = offset
                    shifts[parry.shot] = shifts.get(parry.shot, 0) + change
    return shifts


def _find_resting_shields(
    defender: Defender, shots: list[Incoming], blocks: list[_Proposals]
) -> list[int | None]:
    """Return for each shot the shield that takes it with no move, or None.

    That shield is in the shot's way, and no other shot near that time calls for a move. A lively
    guard goes to meet every shot, so that no block depends on another.
    """
    if defender.is_lively:
        return [None] * len(shots)
    in_the_way = [_find_shield_in_the_way(defender, shot) for shot in shots]
    move_times = []
    for shield_index, (_, parries) in zip(in_the_way, blocks, strict=True):
        if shield_index is None:
            move_times += [parry.time for parry in parries]

    resting_shields = []
    for shield_index, shot in zip(in_the_way, shots, strict=True):
        is_disturbed = False
        if shield_index is not None:
            gaps = np.abs(np.subtract(move_times, shot.meetings[shield_index].frame))
            is_disturbed = (gaps < _DISTURBED_SECONDS * defender.second).any()
        resting_shields.append(None if is_disturbed else shield_index)
    return resting_shields


def _find_shield_in_the_way(defender: Defender, shot: Incoming) -> int | None:
    """Return the shield that the shot is aimed at, or that it strikes with a hand behind it."""
    if shot.facing is not None or shot.defence != AUTO:
        return None
    for shield_index, meeting in shot.meetings.items():
        if not meeting.stays:
            continue
        if meeting.is_aimed:
            return shield_index
        shield = defender.shields[shield_index]
        time = np.array([meeting.frame])
        (centre,) = sample_at(shield.pose.origin, time)
        wrist = centre
        arm = defender.get_arm(shield)
        if arm:
            (wrist,) = transform_each(sample_at(defender.space, time), sample_at(arm.wrist, time))
        is_held = math.dist(centre, wrist) <= HOLD_DISTANCE * defender.metre
        # On the rim, the recoil from another hit could let it past.
        if is_held and math.dist(centre, meeting.point) < COVER_RADIUS * shield.width:
            return shield_index
    return None


def _score_blocks(
    defender: Defender, task: int, shot: Incoming, blocks: list[Parry], resting_shield: int | None
) -> Task:
    """Return the ways to take one shot, each with its cost."""
    kept = next((block for block in blocks if block.shield == shot.kept), None)
    is_aimed = any(meeting.is_aimed for meeting in shot.meetings.values())
    has_a_hold = any(block.lets_go for block in blocks)
    candidates = []
    for block in blocks:
        meeting = shot.meetings[block.shield]
        cost = block.strain
        fault = _LETTING_GO * block.lets_go
        if not block.is_held:
            cost += _ALONE
            fault += 2 * _LETTING_GO * has_a_hold
        if kept and block is not kept:
            # A shot is free to go to a shield that a hand holds: from one on its own, and from a
            # hand that has taken hold of something since.
            has_taken_hold = kept.lets_go and not shot.had_let_go
            gains_a_hand = block.is_held and (has_taken_hold or not kept.is_held)
            if is_aimed or not gains_a_hand:
                cost += _CHANGE_OF_MIND
                fault += _UNSETTLED * shot.is_settled
        elif not kept and shot.side * defender.get_side(block.shield) < 0:
            cost += _OTHER_SIDE
        if meeting.stays:
            cost -= 1

        moving = _to_candidate(defender, task, block)._replace(
            cost=cost,
            damage=shot.blow._replace(frame=block.time),
            seniority=shot.is_settled
            * defender.is_lively
            * (HAD_ITS_OWN_STOP if shot.shift is None else 1),
            fault=fault,
        )
        staying = moving._replace(time=meeting.frame, position=None)
        if block.shield == resting_shield:
            # Taking a shot with no move makes up even for a change of shield.
            candidates.append(staying._replace(cost=-_CHANGE_OF_MIND))
            continue
        if meeting.is_aimed and defender.is_lively:
            moving = moving._replace(point=None)
            keeps_hold = block.lets_go and shot.defence == AUTO and shot.facing is None
            fault = 0.0 if keeps_hold else _MISSED_GESTURE * (1 + shot.is_settled)
            candidates.append(staying._replace(fault=fault))
        elif meeting.is_aimed:
            candidates.append(staying._replace(cost=_UNPREPARED))
        candidates.append(moving)

    if shot.is_bound:
        return Task(candidates, _score_miss(shot), blocks[0].shield)
    return Task(candidates, _score_miss(shot), shot.kept if defender.is_lively else None, True)


def _score_miss(shot: Incoming) -> float:
    """Return what it counts for if a shot gets through."""
    if shot.is_settled:
        return _MISSED_SETTLED_SHOT
    return _MISSED_SHOT if shot.defence == AUTO else _MISSED_DIRECTED_SHOT


def _to_candidate(defender: Defender, task: int, parry: Parry) -> Candidate:
    """Return a parry as the search takes it, as yet with no cost and no damage."""
    (origin,) = sample_at(defender.shields[parry.shield].volume.origin, np.array([parry.time]))
    position = _to_cylindrical(*(parry.centre - origin).tolist())
    point = _to_cylindrical(*(parry.point - origin).tolist())
    twist = float(parry.posture[BEND][2])
    return Candidate(parry.shield, task, parry.time, position, 0.0, twist, None, point)


def _describe_for_search(defender: Defender, shield: Shield) -> MovingShield:
    # It has what is left of the top speed when its volume moves, less a tenth to spare.
    volume_speeds = row_lengths(np.gradient(shield.volume.origin, axis=0))
    top_speeds = 0.9 * np.maximum(defender.top_speed - volume_speeds, defender.top_speed / 2)
    if shield.is_prop:
        top_speeds = np.minimum(top_speeds, _PROP_SPEED * defender.metre / defender.second)
    return MovingShield(
        width=shield.width,
        start=_to_cylindrical(*(shield.pose.origin[0] - shield.volume.origin[0])),
        top_speeds=top_speeds.tolist(),
        hand_speed=HAND_SPEED * defender.metre / defender.second,
        charge=shield.charge,
    )


def _to_cylindrical(x: float, y: float, z: float) -> Position:
    return math.atan2(y, x), math.hypot(x, y), z


def _track_damage(
    defender: Defender, shots: list[Incoming], met: dict[int, Parry]
) -> tuple[set[int], list[list[int]]]:
    """Return the shots that break a shield, and for each shot the shields that it finds whole."""
    charges = [shield.charge for shield in defender.shields]
    breaking = set()
    whole_by_shot = []
    for shot_index, shot in enumerate(shots):
        whole = []
        for shield_index, meeting in shot.meetings.items():
            if not charges[shield_index].until(meeting.frame).is_broken(meeting.frame):
                whole.append(shield_index)
        parry = met.get(shot_index)
        if parry:
            whole.append(parry.shield)
            charge = charges[parry.shield].struck(shot.blow._replace(frame=parry.time))
            charges[parry.shield] = charge
            # A break that the artist has set on this hit comes just after it.
            if charge.until(parry.time + 1.5).is_broken(parry.time + 1.5):
                breaking.add(shot_index)
        whole_by_shot.append(whole)
    return breaking, whole_by_shot
