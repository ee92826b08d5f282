"""The output that wears down the shields which the fight strikes, or which break on cue."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import bpy
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.look.damage import DAMAGE_COLUMN, are_stored_as, build_damage_rows, is_any_near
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
from .base import Kept, ObjectPool, Output, list_editable_objects
from .shards import add_shards

_BREAK_MARGIN = 2
"""A shield's shards depend on its motion within this many frames of the break."""


class ShieldWear(NamedTuple):
    """Holds one shield's wear, and for each of its damage events the row of the impact."""

    wear: Wear
    impact_rows: list[int]


class WornShields(Output):
    """Shows the cracks and the breaks of shields, and adds their shards."""

    def write(self, found: Found, pool: ObjectPool) -> Iterator[str]:
        """Show each shield's wear, unless it was kept, and yield warnings."""
        worn = _gather_wear(found)
        for shield, (wear, _) in worn.items():
            if shield not in pool.kept.wear:
                add_shards(shield, wear, pool)
                show_wear(shield, wear)
        with_old_look = [shield for shield in worn if has_old_look(shield)]
        yield from warn_about(rpt_("No cracks show on {}: press Upgrade Look"), with_old_look)

        damaged = set()
        for hit, row in zip(found.impacts, found.rows, strict=True):
            if found.damage_events[row["shot"], DAMAGE_COLUMN]:
                damaged.add(hit.target)
        linked = [obj for obj in damaged if obj.library and has_look(obj)]
        yield from warn_about(rpt_("{} is linked, and shows no wear: make it local"), linked)


def clear_wear(kept: Kept) -> None:
    """Take the wear off every shield whose wear is not kept."""
    for shield in list_editable_objects():
        if get_role(shield) and shield not in kept.wear:
            remove_wear(shield)


def find_unchanged_wear(found: Found, changed_frames: Array) -> set[Object]:
    """Return the shields that show this very wear already, and break on no changed frame."""
    unchanged = set()
    for shield, (wear, _) in _gather_wear(found).items():
        if not is_worn(shield) or not are_stored_as(wear.events, Wear.on(shield).events):
            continue
        break_frames = [frame for frame, _ in wear.list_gaps()]
        if not is_any_near(break_frames, changed_frames, _BREAK_MARGIN):
            unchanged.add(shield)
    return unchanged


def mark_breaks(found: Found) -> Found:
    """Return what was found, with `broke` set on each impact at which a shield breaks."""
    impacts = list(found.impacts)
    for wear, impact_rows in _gather_wear(found).values():
        for _, event in wear.breaks:
            # A break on a set frame may have no event of its own.
            if event >= 0:
                row = impact_rows[event]
                impacts[row] = replace(impacts[row], broke=True)
    return replace(found, impacts=tuple(impacts))


def _gather_wear(found: Found) -> dict[Object, ShieldWear]:
    """Return the wear of each shield that takes damage, or that Break Here was set on."""
    worn = {}
    rows_by_target = found.group_by_target()
    for shield in bpy.context.scene.objects:
        if not can_wear(shield):
            continue
        rows = rows_by_target.get(shield, [])
        shard_speeds = found.read_setting("shard_speed")[rows]
        events = build_damage_rows(DAMAGE_ROW, found.rows[rows], found.damage_events, shard_speeds)
        if events["damage"].any() or BREAK_FRAME in shield:
            worn[shield] = ShieldWear(Wear(events, read_break_frame(shield)), rows)
    return worn
