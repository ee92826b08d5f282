"""The wear of shields during a search: which hits they take, and which pass them by."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array, require_number
from ...solvers.sweeps.impacts import earliest
from ...solvers.wear import Blow, Charge
from ..blender.lookup import as_objects, frames_per_second
from ..impacts.obstacles import Parts
from ..impacts.recipe import Search
from ..impacts.records import number_for
from ..look.shaping import has_look
from ..shots.gather import ShotSet
from .state import Wear, is_worn


class Wearing(NamedTuple):
    """Whose shots wear the shields. The stored blows of all other searches count too."""

    searches: Sequence[Search]
    spared: Collection[Object] = ()

    def blow_of(self, shot: Object) -> Blow:
        """At frame 0."""
        for search in self.searches:
            if len(self.searches) == 1 or shot in as_objects(search.projectiles):
                # Without Damage, a property of that name is the artist's own affair.
                damage = shot.get("damage", search.damage) if search.damage else 0.0
                require_number(f'damage of "{shot.name}"', damage, at_least=0)
                second = frames_per_second()
                return Blow(0.0, damage, search.recharge / second, search.recharge_delay * second)
        return Blow(0.0, 0.0, 0.0, 0.0)

    def charge_of(self, shield: Object) -> Charge:
        """Before the first frame."""
        wear = Wear.on(shield)
        own = np.isin(wear.blows["search"], [number_for(each.name) for each in self.searches])
        return Charge(cue=wear.cue, coming=tuple(Wear(wear.blows[~own]).plain_blows()))


class Charges:
    def __init__(self, wearing: Wearing | None, shots: ShotSet, parts: Parts) -> None:
        self._wearing = wearing
        self._shots = shots
        self._parts = parts
        self._charges: dict[Object, Charge] = {}
        self._blows: dict[Object, Blow] = {}
        is_damaging = wearing and any(search.damage for search in wearing.searches)
        shields = filter(has_look if is_damaging else is_worn, bpy.context.scene.objects)
        if wearing:
            self._charges = {s: wearing.charge_of(s) for s in shields if s not in wearing.spared}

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
            if (shield := self._parts.owners[part]) in charges:
                charge = charges[shield].until(time)
                if charge.is_broken(time):
                    passing.add((shot, part))
                charges[shield] = charge.struck(self._blow(shot)._replace(frame=time))
        return charges, passing

    def _blow(self, shot: int) -> Blow:
        owner = self._shots.shot(shot).object
        if self._wearing and owner not in self._blows:
            self._blows[owner] = self._wearing.blow_of(owner)
        return self._blows[owner]
