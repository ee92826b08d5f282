"""Attaching live results to the helpers that they share.

A helper is in no collection, so duplicating a character leaves it behind. Settling again gives the
copies their own.
"""

from collections import defaultdict
from contextlib import suppress
from functools import cache
from typing import Any

from bpy.types import Object

from ...errors import ShieldCastError
from ..blender.discarding import discarding_together
from ..blender.drivers import drivers_of
from ..model.migrations import Entries
from ..model.packing import as_group, packed
from ..model.stamps import STAMP, Role, objects_with, restamp, stamp_of
from ..results.helpers import discard_unused_helpers, helpers_of
from .base import Recipe
from .recipes import read_recipe
from .slots import Rig, Slot, attach, slot_of


def settle() -> None:
    """Build the helpers that the scene's results lack, or that no longer match them."""
    groups: dict[Rig, dict[Object, tuple[Recipe, Slot]]] = defaultdict(dict)
    for result in objects_with(Role.RESULT):
        if _is_running(result):
            with suppress(ShieldCastError):
                recipe = read_recipe(result)
                if found := recipe.motion.shared_helper(result, recipe):
                    groups[found[0]][result] = recipe, found[1]
    with discarding_together():
        for rig, members in groups.items():
            # A source that is gone leaves its helper as it is. Update says what is wrong.
            with suppress(ShieldCastError):
                _settle(rig, members)
        discard_unused_helpers()


def _is_running(result: Object) -> bool:
    """Ours to change, and started: every live motion drives the roll."""
    if result.library or result.override_library or "recipe" not in result[STAMP]:
        return False
    return any(curve.data_path == "rotation_euler" for curve in drivers_of(result))


def _settle(rig: Rig, members: dict[Object, tuple[Recipe, Slot]]) -> None:
    plan = rig.plan(list(members))
    stamps = cache(stamp_of)

    def is_attached(slot: Slot) -> bool:
        if not (place := slot_of(slot.child)):
            return False
        stored = stamps(place[0])
        return stored.get("plan") == plan and stored["wishes"].get(str(place[1])) == _stored(
            slot.wish
        )

    helpers = {place[0] for _, slot in members.values() if (place := slot_of(slot.child))}
    if (
        all(is_attached(slot) for _, slot in members.values())
        and len(helpers) <= stamps(next(iter(helpers)))["helpers_built"]
    ):
        return
    slots = [_own_slot(result, *member) for result, member in members.items()]
    built = rig.build(slots)
    for helper, own in built:
        wishes = as_group(_stored(slot.wish) for slot in own)
        restamp(helper, plan=plan, wishes=wishes, helpers_built=len(built))
        for number, slot in enumerate(own):
            attach(slot.child, helper, number)


def _own_slot(result: Object, recipe: Recipe, slot: Slot) -> Slot:
    """A duplicate that shares empties with its original is started afresh."""
    if not any(helper.type == "EMPTY" and helper.users > 1 for helper in helpers_of(result)):
        return slot
    recipe.motion.stop(result, recipe)
    recipe.motion.start(result, recipe)
    found = recipe.motion.shared_helper(result, recipe)
    assert found
    return found[1]


def _stored(wish: object) -> Entries:
    """As it reads back from a stamp."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: plain(entry) for name, entry in value.items()}
        return list(value) if isinstance(value, tuple) else value

    return plain(packed(wish))
