"""The wear of shields during a sweep: which hits they take, and which pass them by.

Shots are swept together and not in order of time, so whether a hit finds a shield broken, or breaks
it, is first a guess. `Charges.check` then replays the hits in order, and names each wrong guess.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from ..checks import Array
from ..wear import Charge, DamageEvent
from .rules import Outcome


class Charges:
    """The charge of each shield that can break."""

    def __init__(self, charges: Mapping[int, Charge], damage: Array) -> None:
        """`charges` is by target, and `damage` has a `DamageEvent` row for each shot."""
        self._settled = dict(charges)
        self._damage = damage
        self._broken_spans: dict[int, list[tuple[float, float]]] = {}

    def guess_broken(self, impacts: Array) -> Array:
        """Return whether each impact's target was broken at its time in the last replay."""
        is_broken = np.zeros(len(impacts), bool)
        for target, spans in self._broken_spans.items():
            starts, ends = np.array(spans).T
            latest = starts.searchsorted(impacts["time"]) - 1
            is_within = (latest >= 0) & (impacts["time"] < ends[latest])
            is_broken |= (impacts["target"] == target) & is_within
        return is_broken

    def check(self, impacts: Array, are_spendable: Array) -> tuple[Array, Array, Array]:
        """Return the row of each shot's first impact that was guessed wrong, and the truth of it.

        That is flags for whether its shield was broken, and whether its shot is spent in breaking
        it, which only those that `are_spendable` can be.

        With none, the charges move on past these impacts, and the next call must bring later ones.
        """
        can_break = np.isin(impacts["target"], list(self._settled))
        rows = np.flatnonzero(can_break & (impacts["outcome"] != Outcome.INSIDE))
        rows = rows[np.lexsort([impacts[name][rows] for name in ("number", "shot", "time")])]
        charges = dict(self._settled)
        spans = defaultdict(dict)
        wrong: dict[int, tuple[int, bool, bool]] = {}
        columns = [impacts[name][rows].tolist() for name in ("time", "shot", "target", "outcome")]
        for row, time, shot, target, outcome in zip(rows.tolist(), *columns, strict=True):
            # After a wrong guess, the rest of that shot's way is wrong too.
            if shot in wrong:
                continue
            charge = charges[target].until(time)
            event = DamageEvent(time, *self._damage[shot, 1:])
            is_spent = bool(are_spendable[row]) and charge.is_shattered_by(event)
            truth = charge.is_broken(time), is_spent
            if truth != (outcome == Outcome.THROUGH, outcome == Outcome.SPENT):
                wrong[shot] = (row, *truth)
            charge = charges[target] = charge.struck(event)
            if not charge.level:
                spans[target][charge.since] = charge.full_again
        for target, charge in charges.items():
            if not charge.level:
                spans[target][charge.since] = charge.full_again
        self._broken_spans = {target: list(ends.items()) for target, ends in spans.items()}
        if not wrong:
            self._settled = charges
        rows, are_broken, are_spent = np.array(list(wrong.values()), int).reshape(-1, 3).T
        return rows, are_broken > 0, are_spent > 0
