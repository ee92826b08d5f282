"""The wear of the shields that the fight strikes, or that break on cue."""

from collections.abc import Iterator
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.wear import DamageEvent
from ...common.lookup import rpt_, warn_about
from ...common.metadata import get_role
from ...shields.look.shaping import has_look
from ...shields.look.wear import (
    BREAK_FRAME,
    DAMAGE_ROW,
    Wear,
    can_wear,
    is_worn,
    read_break_frame,
    remove_wear,
    show_wear,
)
from ...shields.upgrade_look import has_old_look
from ..impacts.found import Found
from .base import Kept, ObjectPool, Output, editable_objects
from .shards import shatter


class WornShields(Output):
    def write(self, found: Found, stock: ObjectPool) -> Iterator[str]:
        worn = wear_of(found)
        for shield, (wear, _) in worn.items():
            if shield not in stock.kept.wear:
                shatter(shield, wear, stock)
                show_wear(shield, wear)
        yield from warn_about(
            rpt_("No cracks show on {}: press Upgrade Look"), filter(has_old_look, worn)
        )
        damaged = {
            hit.target
            for hit, row in zip(found.impacts, found.rows, strict=True)
            if found.blows[row["shot"], 1]
        }
        linked = (obj for obj in damaged if obj.library and has_look(obj))
        yield from warn_about(rpt_("{} is linked, and shows no wear: make it local"), linked)


def clear_wear(kept: Kept) -> None:
    """Take the wear off every shield whose wear is not kept."""
    for shield in filter(get_role, editable_objects()):
        if shield not in kept.wear:
            remove_wear(shield)


def find_unchanged_wear(found: Found, changed_frames: Array) -> set[Object]:
    """Return the shields that show this very wear already, and break on no changed frame."""
    unchanged = set()
    for shield, (wear, _) in wear_of(found).items():
        shown = Wear.on(shield)
        if not is_worn(shield) or len(shown.events) != len(wear.events):
            continue
        # The table keeps 32 bits of each number.
        columns = DAMAGE_ROW.names or ()
        is_same = all(
            (shown.events[name] == wear.events[name].astype("f4")).all() for name in columns
        )
        breaks = np.array([frame for frame, _ in wear.gaps()])
        if is_same and not (np.abs(changed_frames - breaks[:, None]) < 2).any():
            unchanged.add(shield)
    return unchanged


def wear_of(found: Found) -> dict[Object, tuple[Wear, list[int]]]:
    """For each shield that wears: that, and the places of its impacts."""
    worn = {}
    by_target = found.by_target()
    for shield in filter(can_wear, bpy.context.scene.objects):
        places = by_target.get(shield, [])
        rows = found.rows[places]
        blows = np.zeros(len(places), DAMAGE_ROW)
        for name, values in zip(DamageEvent._fields, found.blows[rows["shot"]].T, strict=False):
            blows[name] = values
        blows["frame"] = rows["time"]
        blows["place"] = rows["local"]
        blows["velocity"] = rows["velocity"]
        blows["shard_speed"] = found.setting("shard_speed")[places]
        if blows["damage"].any() or BREAK_FRAME in shield:
            worn[shield] = Wear(blows, read_break_frame(shield)), places
    return worn


def with_breaks_marked(found: Found) -> Found:
    impacts = list(found.impacts)
    for wear, places in wear_of(found).values():
        for place in (places[blow] for _, blow in wear.breaks if blow >= 0):
            impacts[place] = replace(impacts[place], broke=True)
    return replace(found, impacts=tuple(impacts))
