"""A shield's charge, as blows take it and time gives it back. Times count frames."""

import math
from bisect import bisect_left
from typing import NamedTuple

_EMPTY = 1e-6
_SAME_TIME = 2e-3
_CUE_SLACK = 0.5
"""The hit that a cue was set on comes a little sooner or later once a guard recoils from it."""
_LEAST_BEFORE_A_CUE = 0.1


class DamageEvent(NamedTuple):
    frame: float
    damage: float
    rate: float
    """The charge that comes back in each frame, once `delay` has passed."""
    delay: float


class Charge(NamedTuple):
    """As it stands since the last blow. At a `level` of 0 it is broken, until it is full again."""

    level: float = 1.0
    since: float = -1e9
    rate: float = 0.0
    delay: float = 0.0
    cue: float = math.inf
    """The frame on which it is to break, and not before."""
    coming: tuple[DamageEvent, ...] = ()
    """Blows that are known beforehand, in order."""
    slack: float = _CUE_SLACK
    """For how long the cue waits for its blow."""

    @property
    def full_again(self) -> float:
        return self.since + self.delay + (1 - self.level) / self.rate if self.rate else math.inf

    def at(self, frame: float) -> float:
        return min(self.level + self.rate * max(frame - self.since - self.delay, 0), 1)

    def is_broken(self, frame: float) -> bool:
        """Ask `until` that frame first."""
        return not self.level and frame < self.full_again

    def until(self, frame: float) -> "Charge":
        """After the cue and the coming blows that lie before `frame`."""
        if self.coming and self.coming[0].frame < frame:
            charge = self._replace(coming=())
            due = bisect_left(self.coming, (frame,))
            for blow in self.coming[:due]:
                charge = charge.struck(blow)
            return charge._replace(coming=self.coming[due:]).until(frame)
        if frame > self.cue + self.slack:
            return self._replace(level=0.0, since=self.cue, cue=math.inf)
        return self

    def struck(self, blow: DamageEvent) -> "Charge":
        """A blow passes a broken shield by."""
        charge = self.until(blow.frame)
        if blow.frame >= charge.cue - _SAME_TIME and charge.slack > _SAME_TIME:
            charge = charge._replace(cue=max(charge.cue, blow.frame), slack=_SAME_TIME)
        if charge.is_broken(blow.frame) or not blow.damage:
            return charge
        level = charge.at(blow.frame) - blow.damage
        if charge.cue < math.inf:
            level = max(charge.level - blow.damage, _LEAST_BEFORE_A_CUE)
        level = level if level > _EMPTY else 0.0
        return charge._replace(level=level, since=blow.frame, rate=blow.rate, delay=blow.delay)


def replay_damage(blows: list[DamageEvent], cue: float) -> list[tuple[Charge, int]]:
    """Each new charge, with the place of the blow that led to it; -1 for a cue that none did.

    The blows before a cue share the charge between them, so that they lead up to it.
    """
    on_cue = (blow.frame for blow in blows if -_SAME_TIME <= blow.frame - cue <= _CUE_SLACK)
    cue = max(cue, next(on_cue, cue))
    leading = sum(blow.frame <= cue + _SAME_TIME for blow in blows) if cue < math.inf else 0
    charge = Charge(cue=cue)
    states = []
    for place, blow in enumerate(blows[:leading]):
        charge = charge.struck(blow._replace(damage=(1 - _LEAST_BEFORE_A_CUE) / leading))
        states.append((charge._replace(rate=0.0), place))
    if cue < math.inf:
        is_on_cue = leading and blows[leading - 1].frame >= cue - _CUE_SLACK
        charge = charge.until(math.inf)
        states[leading - 1 if is_on_cue else leading :] = [
            (charge, leading - 1 if is_on_cue else -1)
        ]
    for place in range(leading, len(blows)):
        before = charge
        charge = charge.struck(blows[place])
        if charge is not before:
            states.append((charge, place))
    return states
