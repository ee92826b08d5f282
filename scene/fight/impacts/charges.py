"""The wear of shields during a sweep: which hits they take, and which pass them by."""

from collections.abc import Container

import bpy
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.sweep.impacts import earliest
from ....solvers.wear import Charge, DamageEvent
from ...shields.look.wear import CUE, can_wear, cue_of


class Charges:
    def __init__(self, blows: Array, owners: list[Object], spared: Container[Object]) -> None:
        """`blows` has a row for each shot, and `owners` the object of each part."""
        self._blows = blows
        self._owners = owners
        is_damaging = blows.size and blows[:, 1].any()
        self._charges = {
            shield: Charge(cue=cue_of(shield))
            for shield in bpy.context.scene.objects
            if (is_damaging or CUE in shield) and can_wear(shield) and shield not in spared
        }

    def first_taken(self, impacts: Array) -> Array:
        """Each shot's first impact on what is not broken by then. Those wear their shields."""
        while True:
            firsts = earliest(impacts, "shot")
            charges, passing = self._after(firsts)
            if not passing:
                self._charges = charges
                return firsts
            pairs = zip(impacts["shot"].tolist(), impacts["part"].tolist(), strict=True)
            impacts = impacts[[pair not in passing for pair in pairs]]

    def _after(self, impacts: Array) -> tuple[dict[Object, Charge], set[tuple[int, int]]]:
        charges = dict(self._charges)
        passing = set()
        rows = impacts[["time", "shot", "part"]].tolist() if charges else []
        for time, shot, part in sorted(rows):
            if (shield := self._owners[part]) in charges:
                charge = charges[shield].until(time)
                if charge.is_broken(time):
                    passing.add((shot, part))
                charges[shield] = charge.struck(DamageEvent(time, *self._blows[shot, 1:]))
        return charges, passing
