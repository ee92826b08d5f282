"""Plan a character's parries: which shield meets which shot, where and when.

Each shield proposes a parry for each shot that it could meet. The proposals get a cost, and
`assignment` picks among them. Times count frames from the first sampled one, and F is the number
of frames. Points and lengths are in the world, and shields and shots are known by their indices.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..vectors import length, transform_each, unit
from ..wear import Charge, DamageEvent
from .assignment import COVER_RADIUS, Candidate, MovingShield, Position, assign_shots
from .figures import Arm, Figure, Rigid
from .rows import normalize_rows, row_dots, row_lengths
from .spaces import FigureSpace
from .stances import HOLD_DISTANCE, Stances, find_stances
from .timing import sample_at

HAND_SPEED = 5.0
"""The most speed that a guard adds to a hand, in metres a second for a person."""

# The reasons why a shot is not parried.
NO_SHIELD, TOO_LOW, TOO_LATE = range(1, 4)

_COVER_BELOW = 0.45
"""How far under its middle a shield on the floor still stops a shot, in widths."""
_DISTURBED_SECONDS = 0.9
"""Nearer in time than this to a parry, a shield is not where the artist has it."""

# Costs, where an awkward parry is about 1.
_UNPREPARED = 6.0
"""For leaving a shot that is aimed at a shield to land on it, wherever that is."""
_ALONE = 8.0
"""For a shield that has to leave its hand."""
_CHANGE_OF_MIND = 100.0
"""For giving a shot to another shield than the one that had it."""


class Meeting(NamedTuple):
    """Where and when a shot comes within one shield's reach, or strikes the body."""

    frame: float
    point: Array
    velocity: Array
    """In units a frame."""
    stays: bool
    """Whether the shield is in the shot's way already, at this point."""
    is_aimed: bool = False
    """Whether the shot lands on the shield on this frame, wherever the shield is then."""


class Incoming(NamedTuple):
    """A shot that comes at the character."""

    meetings: Mapping[int, Meeting]
    """Its meeting with each shield that is up and could get in its way."""
    end: Meeting | None
    """Where it would strike the body, if it would."""
    blow: DamageEvent
    """The damage that it does to a shield."""
    size: float
    """Its radius."""
    kept: int | None = None
    """The shield that it is aimed at, or that met it in the last solve."""
    facing: Array | None = None
    """The normal that the shield should have, if it is not to meet the shot face on."""

    @property
    def time(self) -> float:
        """Return the first time at which it could meet a shield or the body."""
        return min(meeting.frame for meeting in (*self.meetings.values(), self.end) if meeting)


class Shield(NamedTuple):
    """A shield as the artist animated it, on each frame, in the world."""

    pose: Rigid
    """Its Z axis is the normal of its face."""
    volume: Rigid
    """The pose of the solid around the character that it slides over."""
    lowest: Array
    """(F,) the least height of its middle, which keeps it off the floor."""
    width: float
    roll: float
    """Its angle about its normal, in radians."""
    charge: Charge
    arm: int | None
    """The index of the figure's arm that holds it."""


class Defender(NamedTuple):
    """A character that guards."""

    shields: list[Shield]
    figure: Figure | None
    """None if only the shields move."""
    space: Array
    """(F, 4, 4) from figure space to the world. It may stretch and mirror."""
    metre: float
    """The length in the world of what would be a metre, if the character were a person."""
    top_speed: float
    """How far a shield may move in a frame."""
    second: float
    """The number of frames in a second."""

    @property
    def frame_count(self) -> int:
        """Return F, the number of frames that were sampled."""
        return len(self.space)

    def sample_space(self, times: Array) -> FigureSpace:
        """Return where figure space lies in the world at the (N,) `times`."""
        return FigureSpace(sample_at(self.space, times))

    def get_arm(self, shield: Shield) -> Arm | None:
        """Return the arm that holds `shield`, if one does."""
        if self.figure and shield.arm is not None:
            return self.figure.arms[shield.arm]
        return None


class Parry(NamedTuple):
    """One shield meeting one shot. Its vectors are (3,)."""

    shield: int
    shot: int
    time: float
    centre: Array
    """Where the middle of the shield is."""
    direction: Array
    """The unit direction in which the shot flies."""
    normal: Array
    """The direction in which the shield faces."""
    wrist: Array
    bend: Array
    """The bend of the spine, as a rotation vector in chest space."""
    strain: float
    is_held: bool
    """Whether the wrist is near enough to hold the shield."""


class Parries(NamedTuple):
    """All that a character does about the shots."""

    stops: list[list[list[Parry]]]
    """For each shield, for each position that it goes to, the parries that it makes there."""
    met: dict[int, Parry]
    """The parry of each shot that has one, in order. Some need no move, and are in no stop."""
    breaking: set[int]
    """The shots that break their shields."""
    whole: list[list[int]]
    """For each shot, the shields that are up and unbroken as it comes."""


class _Proposal(NamedTuple):
    """A parry that might be made, with its centre as a position on the shield's volume."""

    parry: Parry
    position: Position


def plan_parries(defender: Defender, shots: list[Incoming]) -> Parries:
    """Return the best parries against `shots`, which are in order of time."""
    # For each shot, what each shield proposes.
    proposals: list[dict[int, _Proposal]] = [{} for _ in shots]
    for shield_index in range(len(defender.shields)):
        for proposal in _propose_parries(defender, shield_index, shots):
            proposals[proposal.parry.shot][shield_index] = proposal

    resting_shields = _find_resting_shields(defender, shots, proposals)
    candidates = [
        _score_proposals(shot, shot_proposals, resting_shield)
        for shot, shot_proposals, resting_shield in zip(
            shots, proposals, resting_shields, strict=True
        )
    ]
    shields = [_describe_for_search(defender, shield) for shield in defender.shields]
    taken, stops_by_shield = assign_shots(candidates, shields, defender.second)

    met = {}
    for candidate in taken:
        parry = proposals[candidate.shot][candidate.shield].parry
        met[candidate.shot] = parry._replace(time=candidate.time)
    stops = []
    for shield_stops in stops_by_shield:
        stops.append([[met[shot] for shot in stop.shots] for stop in shield_stops])
    breaking, whole = _track_damage(defender, shots, taken)
    return Parries(stops, met, breaking, whole)


def find_unblocked_reason(
    defender: Defender, shot: Incoming, whole: list[int], poses: list[Rigid]
) -> int | None:
    """Return NO_SHIELD, TOO_LOW or TOO_LATE, or None if a shield does stop the shot.

    It is stopped if its line crosses one of the `whole` shields. `poses` has every shield's poses
    on each frame, with the guard on.
    """
    reason = NO_SHIELD
    for shield_index in whole:
        shield = defender.shields[shield_index]
        meeting = shot.meetings[shield_index]
        if meeting.is_aimed:
            return None
        # In its own space, the shield lies in the plane z = 0.
        pose = poses[shield_index].sample(np.array([meeting.frame]))
        (start,) = pose.points_to_local(meeting.point)
        (direction,) = pose.vectors_to_local(unit(meeting.velocity))
        to_plane = -start[2] / direction[2] if abs(direction[2]) > 0.2 else math.inf
        # The line also crosses a shield on the far side of the body.
        to_body = math.dist(meeting.point, shot.end.point) if shot.end else 0
        if to_plane < to_body and length(start + direction * to_plane) < 0.48 * shield.width:
            return None
        lowest_covered = shield.lowest[int(meeting.frame)] - _COVER_BELOW * shield.width
        reason = TOO_LOW if meeting.point[2] < lowest_covered else TOO_LATE
    return reason


def _propose_parries(
    defender: Defender, shield_index: int, shots: list[Incoming]
) -> list[_Proposal]:
    """Return what one shield would do for each shot that it can get in the way of."""
    shield = defender.shields[shield_index]
    shot_indices = [index for index, shot in enumerate(shots) if shield_index in shot.meetings]
    if not shot_indices:
        return []
    meetings = [shots[index].meetings[shield_index] for index in shot_indices]
    entry_times = np.array([meeting.frame for meeting in meetings])
    entries = np.array([meeting.point for meeting in meetings])
    velocities = np.array([meeting.velocity for meeting in meetings])
    is_aimed = np.array([meeting.is_aimed for meeting in meetings])
    directions = normalize_rows(velocities)

    ends = [shots[index].end for index in shot_indices]
    stances = _find_world_stances(defender, shield, entry_times, entries, directions, ends)
    is_held = row_lengths(stances.centres - stances.wrists) <= HOLD_DISTANCE * defender.metre
    # A shot reaches the shield before or after its entry, unless it is aimed to land on time.
    squared_speeds = np.maximum(row_dots(velocities, velocities), 1e-18)
    delays = row_dots(stances.centres - entries, velocities) / squared_speeds
    times = np.maximum(entry_times + np.where(is_aimed, 0, delays), 0)
    lifts = np.maximum(sample_at(shield.lowest, entry_times) - stances.centres[:, 2], 0)
    centres = stances.centres + UP * lifts[:, None]
    offsets = (centres - sample_at(shield.volume.origin, times)).tolist()

    proposals = []
    for row, shot_index in enumerate(shot_indices):
        if lifts[row] > _COVER_BELOW * shield.width and not meetings[row].stays:
            continue
        facing = shots[shot_index].facing
        parry = Parry(
            shield=shield_index,
            shot=shot_index,
            time=float(times[row]),
            centre=centres[row],
            direction=directions[row],
            normal=-directions[row] if facing is None else facing,
            wrist=stances.wrists[row],
            bend=stances.bends[row],
            strain=float(stances.strains[row]),
            is_held=bool(is_held[row]),
        )
        proposals.append(_Proposal(parry, _to_cylindrical(*offsets[row])))
    return proposals


def _find_world_stances(
    defender: Defender,
    shield: Shield,
    times: Array,
    entries: Array,
    directions: Array,
    ends: list[Meeting | None],
) -> Stances:
    """Return a stance for each shot, with its points in the world."""
    arm = defender.get_arm(shield)
    if not defender.figure or not arm:
        # With no arm, the shield meets a shot at its entry, and the nearest strains least.
        distances = row_lengths(entries - sample_at(shield.pose.origin, times))
        return Stances(entries, entries, np.zeros_like(entries), distances / defender.metre)

    distances_to_body = [
        math.dist(end.point, entry) if end else defender.metre
        for end, entry in zip(ends, entries, strict=True)
    ]
    space = defender.sample_space(times)
    stances = find_stances(
        defender.figure,
        arm,
        times,
        space.points_from_world(entries),
        space.directions_from_world(directions),
        np.array(distances_to_body) / defender.metre,
        shield.width / defender.metre,
    )
    return stances._replace(
        centres=space.points_to_world(stances.centres), wrists=space.points_to_world(stances.wrists)
    )


def _find_resting_shields(
    defender: Defender, shots: list[Incoming], proposals: list[dict[int, _Proposal]]
) -> list[int | None]:
    """Return for each shot the shield that takes it with no move, or None.

    That shield is in the shot's way, and no other shot near that time calls for a move.
    """
    in_the_way = [_find_shield_in_the_way(defender, shot) for shot in shots]
    move_times = []
    for shield_index, shot_proposals in zip(in_the_way, proposals, strict=True):
        if shield_index is None:
            move_times += [proposal.parry.time for proposal in shot_proposals.values()]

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
    if shot.facing is not None:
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


def _score_proposals(
    shot: Incoming, proposals: dict[int, _Proposal], resting_shield: int | None
) -> list[Candidate]:
    """Return the ways to take one shot, each with its cost."""
    kept = proposals.get(shot.kept) if shot.kept is not None else None
    is_aimed = any(meeting.is_aimed for meeting in shot.meetings.values())
    candidates = []
    for shield_index, (parry, position) in proposals.items():
        meeting = shot.meetings[shield_index]
        cost = parry.strain
        if not parry.is_held:
            cost += _ALONE
        if kept and shield_index != shot.kept:
            # A shot is free to go from a shield on its own to one that a hand holds.
            gains_a_hand = parry.is_held and not kept.parry.is_held
            if is_aimed or not gains_a_hand:
                cost += _CHANGE_OF_MIND
        if meeting.stays:
            cost -= 1

        damage = shot.blow._replace(frame=parry.time)
        twist = float(parry.bend[2])
        moving = Candidate(shield_index, parry.shot, parry.time, position, cost, twist, damage)
        if shield_index == resting_shield:
            # Taking a shot with no move makes up even for a change of shield.
            cost = -_CHANGE_OF_MIND
            candidates.append(moving._replace(time=meeting.frame, position=None, cost=cost))
            continue
        if meeting.is_aimed:
            candidates.append(moving._replace(time=meeting.frame, position=None, cost=_UNPREPARED))
        candidates.append(moving)
    return candidates


def _describe_for_search(defender: Defender, shield: Shield) -> MovingShield:
    # It has what is left of the top speed when its volume moves, less a tenth to spare.
    volume_speeds = row_lengths(np.gradient(shield.volume.origin, axis=0))
    top_speeds = 0.9 * np.maximum(defender.top_speed - volume_speeds, defender.top_speed / 2)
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
    defender: Defender, shots: list[Incoming], taken: list[Candidate]
) -> tuple[set[int], list[list[int]]]:
    """Return the shots that break a shield, and for each shot the shields that it finds whole."""
    charges = [shield.charge for shield in defender.shields]
    taken_by_shot = {candidate.shot: candidate for candidate in taken}
    breaking = set()
    whole_by_shot = []
    for shot_index, shot in enumerate(shots):
        whole = []
        for shield_index, meeting in shot.meetings.items():
            if not _is_broken(charges[shield_index], meeting.frame):
                whole.append(shield_index)
        candidate = taken_by_shot.get(shot_index)
        if candidate:
            whole.append(candidate.shield)
            charges[candidate.shield] = charges[candidate.shield].struck(candidate.damage)
            # A break that the artist has set on this hit comes just after it.
            if _is_broken(charges[candidate.shield], candidate.time + 1.5):
                breaking.add(shot_index)
        whole_by_shot.append(whole)
    return breaking, whole_by_shot


def _is_broken(charge: Charge, time: float) -> bool:
    return charge.until(time).is_broken(time)
