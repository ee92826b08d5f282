"""Blocked shots. Each kind of shot has its own way to follow a new path."""

from contextlib import ExitStack

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ..blender.lookup import lost
from ..core.helpers import discard_with_data, helpers_of
from ..core.stamps import Role, as_group, restamp
from ..core.values import Outcome
from ..core.visibility import ancestors
from ..impacts.found import Found
from ..impacts.records import record_named, records_of, scenes_with, search_name
from ..shots.base import Block
from ..shots.gather import KINDS_OF_SHOT
from ..shots.objects import ObjectShots
from .base import Output, editable_objects, made_by


class BlockedShots(Output):
    def write(self, found: Found) -> Outcome | None:
        name = found.search.name
        record = record_named(found.search.name)
        if not len(found.paths) or not record:
            return None
        numbers = np.unique(found.paths["shot"]).tolist()
        owners = {found.shots.shot(number).object for number in numbers}
        taken = [block for block in _blocks() if block.owner in owners]
        warnings = lost(
            rpt_(
                "Another search blocked {}, and this one has taken over: "
                "search all of their targets at once to keep both"
            ),
            dict.fromkeys(block.owner for block in taken),
        )
        for block in taken:
            block.release()
        discard_with_data(
            {block.helper for block in taken}
            - {block.helper for block in _blocks() if block.owner not in owners}
        )
        helpers = found.shots.block(found.paths, found.gone)
        for helper in helpers:
            restamp(helper, search=name)
        # They are in no collection, and would be lost on saving.
        restamp(record, helpers=as_group(helpers))
        warnings += [text for kind in found.shots.kinds for text in kind.warnings()]
        return Outcome((), "", tuple(warnings))

    def clear(self, name: str) -> None:
        for block in _blocks():
            if search_name(block.helper) == name:
                block.release()
        discard_with_data(made_by(name, Role.REPLAY))

    def suspend(self, undo: ExitStack) -> None:
        for block in _blocks():
            block.suspend(undo)

    def exported(self) -> list[Object]:
        blocked = set(filter(ObjectShots.blocks_on, editable_objects()))
        return [obj for obj in editable_objects() if not blocked.isdisjoint([obj, *ancestors(obj)])]

    def losses(self, exported: list[Object]) -> list[str]:
        swarms = {block.owner: None for block in _blocks() if block.owner not in exported}
        return lost(rpt_("the particles and points of {}"), swarms)


def _blocks() -> list[Block]:
    """Also of a replay that the artist deleted, whose particles are still switched off."""
    records = [
        record for record in records_of(bpy.context.scene).values() if len(scenes_with(record)) == 1
    ]
    objects = dict.fromkeys([*editable_objects(), *(h for r in records for h in helpers_of(r))])
    return [block for obj in objects for kind in KINDS_OF_SHOT for block in kind.blocks_on(obj)]
