"""Track a shield's charge, as hits drain it and time gives it back. Times count frames.

A charge runs from 1, which is full, to 0, at which the shield breaks. The artist can also set a
cue with Break Here: a frame on which the shield breaks, whatever its hits would have done.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

_EMPTY = 1e-6
_SAME_TIME = 2e-3
_CUE_SLACK = 0.5
"""The hit that a cue was set on comes a little sooner or later once a guard recoils from it."""
_LEAST_BEFORE_A_CUE = 0.1
"""Hits leave at least this much charge while a cue is still to come."""


class DamageEvent(NamedTuple):
    """What one hit does to a shield's charge."""

    frame: float
    damage: float
    """The charge that it takes."""
    rate: float
    """The charge that comes back in each frame, once `delay` frames have passed."""
    delay: float


class Charge(NamedTuple):
    """A shield's charge since its last hit. At `level` 0 it is broken until it is full again."""

    level: float = 1.0
    """The charge just after that hit."""
    since: float = -1e9
    """The frame of that hit."""
    rate: float = 0.0
    delay: float = 0.0
    """How it recharges, as that hit's `DamageEvent` says."""
    cue: float = math.inf
    """The frame on which it is to break, and not before."""
    coming: tuple[DamageEvent, ...] = ()
    """Hits that are known beforehand, in order of time."""
    slack: float = _CUE_SLACK
    """For how many frames the cue waits for its hit."""

    @property
    def full_again(self) -> float:
        """Return the frame on which it will be full, or infinity if it does not recharge."""
        if not self.rate:
            return math.inf
        return self.since + self.delay + (1 - self.level) / self.rate

    def at(self, frame: float) -> float:
        """Return the charge on `frame`, with what has come back since the last hit."""
        return min(self.level + self.rate * max(frame - self.since - self.delay, 0), 1)

    def is_broken(self, frame: float) -> bool:
        """Return whether the shield is broken on `frame`. Advance it `until` that frame first."""
        return not self.level and frame < self.full_again

    def until(self, frame: float) -> "Charge":
        """Return the charge after the cue and the coming hits that lie before `frame`."""
        if self.coming and self.coming[0].frame < frame:
            charge = self._replace(coming=())
            due_count = bisect_left(self.coming, (frame,))
            for event in self.coming[:due_count]:
                charge = charge.struck(event)
            return charge._replace(coming=self.coming[due_count:]).until(frame)
        if frame > self.cue + self.slack:
            return self._replace(level=0.0, since=self.cue, cue=math.inf)
        return self

    def is_shattered_by(self, event: DamageEvent) -> bool:
        """Return whether this is the hit that breaks the shield, by its damage or on the cue."""
        charge = self.until(event.frame)
        if charge.is_broken(event.frame):
            return False
        return event.frame >= charge.cue - _CUE_SLACK or charge.struck(event).is_broken(event.frame)

    def struck(self, event: DamageEvent) -> "Charge":
        """Return the charge after a hit. A hit passes a broken shield by."""
        charge = self.until(event.frame)
        if event.frame >= charge.cue - _SAME_TIME and charge.slack > _SAME_TIME:
            # This is the hit that the cue waited for.
            charge = charge._replace(cue=max(charge.cue, event.frame), slack=_SAME_TIME)
        if charge.is_broken(event.frame) or not event.damage:
            return charge
        if charge.cue < math.inf:
            level = max(charge.level - event.damage, _LEAST_BEFORE_A_CUE)
        else:
            level = charge.at(event.frame) - event.damage
        return Charge(
            level=level if level > _EMPTY else 0.0,
            since=event.frame,
            rate=event.rate,
            delay=event.delay,
            cue=charge.cue,
            coming=charge.coming,
            slack=charge.slack,
        )


def replay_damage(events: list[DamageEvent], cue: float) -> list[tuple[Charge, int]]:
    """Return each new charge that `events` lead to, with the index of the event that did.

    The events are in order of time. `cue` is infinity if there is none. The index is -1 for a
    break on a cue that has no hit.
    """
    charge = Charge()
    states = []
    leading_count = 0
    if cue < math.inf:
        cue = _move_cue_to_its_hit(events, cue)
        leading_count = sum(event.frame <= cue + _SAME_TIME for event in events)
        states = _lead_up_to_cue(events[:leading_count], cue)
        charge, _ = states[-1]
    for index in range(leading_count, len(events)):
        before = charge
        charge = charge.struck(events[index])
        if charge is not before:
            states.append((charge, index))
    return states


def _move_cue_to_its_hit(events: list[DamageEvent], cue: float) -> float:
    """Return the frame of the first hit on the cue or just after it, or else the cue's own."""
    for event in events:
        if -_SAME_TIME <= event.frame - cue <= _CUE_SLACK:
            return max(cue, event.frame)
    return cue


def _lead_up_to_cue(events: list[DamageEvent], cue: float) -> list[tuple[Charge, int]]:
    """Return the charges up to the break on `cue`, which comes last.

    The hits before a cue share the charge between them, and none comes back meanwhile.
    """
    charge = Charge(cue=cue)
    states = []
    for index, event in enumerate(events):
        charge = charge.struck(event._replace(damage=(1 - _LEAST_BEFORE_A_CUE) / len(events)))
        states.append((charge._replace(rate=0.0), index))
    broken = charge.until(math.inf)
    if events and events[-1].frame >= cue - _CUE_SLACK:
        states[-1] = (broken, len(events) - 1)
    else:
        states.append((broken, -1))
    return states
