"""The wear of the shields that a search strikes. All its searches wear a shield together."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...solvers.wear import Blow
from ..blender.data import set_until
from ..blender.lookup import counted, lost
from ..core.helpers import modifiers_for
from ..core.values import Outcome
from ..effects.base import Output, editable_objects
from ..impacts.found import Found
from ..impacts.records import number_for
from ..look.shaping import has_look
from ..older.looks import has_old_look
from .charges import Wearing
from .shards import remove_shards, shatter
from .state import BLOW, CUE, WEAR, Wear, is_worn, remove_wear, show_wear


class WornShields(Output):
    def write(self, found: Found) -> Outcome | None:
        worn = wear_after(found)
        for shield, wear in worn.items():
            set_wear(shield, wear)
        breaks = sum(impact.broke for impact in found.impacts)
        remarks = [
            *lost(rpt_("No cracks show on {}: press Upgrade Look"), filter(has_old_look, worn)),
            *lost(
                rpt_("{} is linked, and shows no wear: make it local"),
                (
                    obj
                    for obj in found.by_target()
                    if found.search.damage and obj.library and has_look(obj)
                ),
            ),
        ]
        note = rpt_("Shields broke {}").format(counted(breaks, "time")) if breaks else ""
        return Outcome((), note, tuple(remarks))

    def clear(self, name: str) -> None:
        for shield in worn_shields():
            wear = Wear.on(shield)
            if (own := wear.blows["search"] == number_for(name)).any():
                set_wear(shield, Wear(wear.blows[~own], wear.cue))

    def suspend(self, undo: ExitStack) -> None:
        for obj in editable_objects():
            for modifier in modifiers_for(obj, WEAR):
                set_until(undo, modifier, "show_viewport", False)

    def losses(self, exported: list[Object]) -> list[str]:
        return lost(rpt_("the cracks and shards of {}"), filter(is_worn, exported))


def worn_shields() -> list[Object]:
    return list(filter(is_worn, editable_objects()))


def set_wear(shield: Object, wear: Wear) -> None:
    remove_wear(shield)
    remove_shards(shield)
    shatter(shield, wear)
    show_wear(shield, wear)


def wear_after(found: Found) -> dict[Object, Wear]:
    """For each shield that the search wears: its blows in place of those that it dealt before."""
    search = found.search
    worn = {}
    blow_of = cache(Wearing([search]).blow_of)
    for shield, places in found.by_target().items():
        if has_look(shield) and not shield.library and (search.damage or CUE in shield):
            rows = found.rows[places]
            blows = np.zeros(len(places), BLOW)
            before = Wear.on(shield)
            blows[list(Blow._fields)] = [blow_of(found.impacts[at].projectile) for at in places]
            blows["frame"] = rows["time"]
            blows["search"] = number_for(search.name)
            blows["place"] = rows["local"]
            blows["velocity"] = rows["velocity"]
            others = before.blows[before.blows["search"] != number_for(search.name)]
            worn[shield] = Wear(np.append(others, blows), before.cue)
    return worn


def with_breaks_marked(found: Found) -> Found:
    impacts = list(found.impacts)
    by_target = found.by_target()
    for shield, wear in wear_after(found).items():
        own = np.flatnonzero(wear.blows["search"] == number_for(found.search.name)).tolist()
        places = dict(zip(own, by_target[shield], strict=True))
        for place in (places[blow] for _, blow in wear.breaks if blow in places):
            impacts[place] = replace(impacts[place], broke=True)
    return replace(found, impacts=tuple(impacts))


def gaps_seen_by(shields: Iterable[Object]) -> str:
    """It changes when one of them breaks, or comes back, at another time."""
    gaps = [Wear.on(shield).gaps() for shield in shields if shield]
    return str([np.round(own, 2).tolist() for own in gaps if own])
