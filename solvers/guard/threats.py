"""Work out where each shield could meet a shot that comes at its character.

This turns what a sweep found into the `Incoming` shots that `parries` plans for. A `Hit` is in
the scene's frames and seconds. A `Meeting` counts frames from the first sampled one.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import length, transform_points, unit
from ..volley.launches import DeflectTarget
from ..wear import DamageEvent
from .defences import AUTO
from .defenders import ShieldSamples
from .parries import Incoming, Meeting

_STAND_OFF = 0.25
"""How far ahead of a limb that sticks out of the volume a shot is met, in widths."""
_MOST_FRAMES_AHEAD = 2
"""A slow shot is met no sooner than this before it would strike that limb."""
_DEEP_INSIDE = 0.9
"""No shield gets to a point within this share of its volume's size."""
_FLATTEST = 0.4
"""The cosine of the flattest angle at which a shield meets a shot that it deflects."""


class Hit(NamedTuple):
    """When and where a shot touches something."""

    frame: float
    point: Array
    velocity: Array
    """In units a second."""


class Threat(NamedTuple):
    """A shot as it would fly if the character did not guard. Shields are known by their indices."""

    hit: Hit
    """On the body, or on the shield that it is aimed at."""
    size: float
    """Its radius."""
    damage: DamageEvent
    deflect_target: DeflectTarget | None = None
    on_shields: Mapping[int, Hit] = {}
    """Where it passes through shields on its way."""
    on_volumes: Mapping[int, Hit] = {}
    """Where it enters the volumes of shields."""
    shield: int | None = None
    """The shield that it is aimed at."""
    defence: int = AUTO
    side: int = 0
    """These two are as an `Incoming` has them."""


def build_incoming(
    at_body: Threat | None,
    at_shield: Threat | None,
    shields: Sequence[ShieldSamples],
    first: int,
    second: float,
) -> Incoming:
    """Return one shot for the planner. It would reach the body, or is aimed at a shield, or both.

    `first` is the first sampled frame, and `second` is the frame rate.
    """
    meetings = {}
    end = None
    if at_body:
        end = _to_meeting(at_body.hit, first, second)
        for index, shield in enumerate(shields):
            meeting = _find_meeting(at_body, index, shield, first, second)
            if meeting:
                meetings[index] = meeting
    if at_shield:
        meeting = _to_meeting(at_shield.hit, first, second)
        meetings[at_shield.shield] = meeting._replace(stays=True, is_aimed=True)

    threat = at_shield or at_body
    assert threat
    facing = None
    if threat.deflect_target:
        point = next(iter(meetings.values())).point if meetings else threat.hit.point
        facing = _find_deflecting_normal(threat.hit, point, threat.deflect_target, second)
    return Incoming(meetings, end, threat.damage, threat.size, threat.shield, facing)


def _to_meeting(hit: Hit, first: int, second: float) -> Meeting:
    """Return a hit in the planner's time."""
    return Meeting(max(hit.frame - first, 0), hit.point, hit.velocity / second, stays=False)


def _find_meeting(
    threat: Threat, index: int, shield: ShieldSamples, first: int, second: float
) -> Meeting | None:
    """Return where a shield is in a shot's way already, or else where it could get in its way."""
    if index in threat.on_shields:
        return _to_meeting(threat.on_shields[index], first, second)._replace(stays=True)
    if index in threat.on_volumes:
        meeting = _to_meeting(threat.on_volumes[index], first, second)
    else:
        # It strikes a limb that sticks out of the volume, or else it starts inside.
        meeting = _step_back(_to_meeting(threat.hit, first, second), _STAND_OFF * shield.width)
        if _is_deep_inside(shield, meeting):
            return None
    return meeting if shield.are_up[math.ceil(meeting.frame)] else None


def _step_back(meeting: Meeting, distance: float) -> Meeting:
    """Return the meeting that comes this far before another, along the shot's flight."""
    speed = max(float(length(meeting.velocity)), 1e-9)
    frames = min(distance / speed, _MOST_FRAMES_AHEAD)
    point = meeting.point - meeting.velocity * frames
    return meeting._replace(frame=max(meeting.frame - frames, 0), point=point)


def _is_deep_inside(shield: ShieldSamples, meeting: Meeting) -> bool:
    """Return whether a meeting is too far inside a shield's volume for the shield to get there."""
    if shield.solids is None:
        return False
    row = math.ceil(meeting.frame)
    local = transform_points(np.linalg.pinv(shield.volume_poses[row]), meeting.point)
    return bool(shield.solids[row].holds(local[:, None] / _DEEP_INSIDE)[0])


def _find_deflecting_normal(hit: Hit, point: Array, target: DeflectTarget, second: float) -> Array:
    """Return the unit normal with which a shield at `point` sends a shot on to `target`."""
    speed = float(length(hit.velocity)) / second
    arrival = target.find_arrival_time(hit.point, hit.frame, speed)
    back = -unit(hit.velocity)
    normal = unit(unit(target.locate(arrival) - point) + back)
    # Any flatter, and the shield would no longer cover the body.
    return unit(normal + back * max(_FLATTEST - normal @ back, 0))
