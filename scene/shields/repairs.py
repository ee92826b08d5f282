"""Keeps live results and live pins working, whatever the artist has done to the scene.

Their shared helpers are in no collection, so duplicating a character leaves them behind. Each
helper therefore records what it was built for, and is built again when that no longer matches.
This is also how a new result gets its helper in the first place.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import bpy
from bpy.types import Object

from ...errors import ShieldCastError
from ..common.animation import find_constraints_to, get_drivers
from ..common.data import batch_discards
from ..common.helpers import discard_unused_helpers, get_helpers
from ..common.lookup import is_linked
from ..common.metadata import (
    METADATA_KEY,
    Role,
    find_objects,
    is_volume,
    pack,
    pack_list,
    read_metadata,
    update_metadata,
)
from .motion import ResultSettings
from .settings import read_settings
from .slots import SharedHelper, Slot, SlotRequest, attach_to_slot, find_slot
from .volumes.traits import find_volume_owner


def is_following(result: Object) -> bool:
    """Return whether a result is ours to change, and has been started as live or as a live pin."""
    if is_linked(result) or "recipe" not in result[METADATA_KEY]:
        return False
    # Every such motion drives the roll.
    return any(curve.data_path == "rotation_euler" for curve in get_drivers(result))


def unparent_volumes() -> None:
    """Clear the parent of each volume that follows its character, as it would move twice."""
    for obj in bpy.context.scene.objects:
        if not obj.parent or not is_volume(obj) or is_linked(obj):
            continue
        if find_constraints_to(obj, {"COPY_LOCATION", "CHILD_OF"}, [find_volume_owner(obj)]):
            obj.parent = None


def unparent_result(result: Object, settings: ResultSettings) -> None:
    """Clear any parent but a slot from a result that follows by itself, as it would move twice."""
    if not result.parent or find_slot(result):
        return
    if settings.motion.find_data_paths(result, settings):
        result.parent = None
        # Keep Transform has written to the channels that are not driven.
        result.location = (0, 0, 0)
        result.rotation_euler = (0, 0, 0)


def repair_helpers(requests: Iterable[tuple[Object, ResultSettings, SlotRequest]]) -> None:
    """Give every result the slot that it requests, and delete the helpers that are left unused."""
    members_by_kind = defaultdict(dict)
    for result, settings, request in requests:
        members_by_kind[request.kind][result] = settings, request.slot
    with batch_discards():
        for kind, members in members_by_kind.items():
            # A source that is gone leaves its helper as it is. Update says what is wrong.
            with suppress(ShieldCastError):
                _repair_kind(kind, members)
        discard_unused_helpers()


def _repair_kind(kind: SharedHelper, members: dict[Object, tuple[ResultSettings, Slot]]) -> None:
    """Build the helpers of one kind again, unless all of its `members` have their slots.

    A helper's metadata holds "plan", its inputs; "wishes", the request of each slot; and
    "helpers_built", how many helpers the slots of its kind were spread over.
    """
    inputs = kind.describe_inputs(list(members))
    if _are_slots_current([slot for _, slot in members.values()], inputs):
        return
    slots = []
    for result, (settings, slot) in members.items():
        slots.append(_restart(result, settings) if _shares_empties(result) else slot)
    built = kind.build(slots)
    for helper, helper_slots in built.items():
        requests = pack_list(_pack_request(slot) for slot in helper_slots)
        update_metadata(helper, plan=inputs, wishes=requests, helpers_built=len(built))
        for index, slot in enumerate(helper_slots):
            attach_to_slot(slot.child, helper, index)


def _are_slots_current(slots: list[Slot], inputs: dict[str, Any]) -> bool:
    """Return whether each child is on a slot that was built for its request, from `inputs`."""
    read_cached_metadata = cache(read_metadata)
    helpers_in_use = {slot.child.parent for slot in slots}
    for slot in slots:
        attachment = find_slot(slot.child)
        if not attachment:
            return False
        helper, index = attachment
        metadata = read_cached_metadata(helper)
        if metadata.get("plan") != inputs:
            return False
        if metadata["wishes"].get(str(index)) != _pack_request(slot):
            return False
        # Helpers that were built apart, but could be one, are merged.
        if metadata["helpers_built"] < len(helpers_in_use):
            return False
    return True


def _shares_empties(result: Object) -> bool:
    """Return whether a result shares a hidden empty with another, as a duplicate does."""
    return any(helper.type == "EMPTY" and helper.users > 1 for helper in get_helpers(result))


def _restart(result: Object, settings: ResultSettings) -> Slot:
    """Start a result afresh, so that it shares no empties, and return the slot that it needs."""
    settings.motion.stop(result, settings)
    settings.motion.start(result, settings)
    request = settings.motion.request_slot(result, settings)
    assert request
    return request.slot


def _pack_request(slot: Slot) -> dict[str, Any]:
    """Return a slot's request just as metadata reads it back, so that the two can be compared."""
    return _convert_tuples_to_lists(pack(slot.request))


def _convert_tuples_to_lists(entry: Any) -> Any:
    if isinstance(entry, dict):
        return {name: _convert_tuples_to_lists(value) for name, value in entry.items()}
    return list(entry) if isinstance(entry, tuple) else entry


def repair_results() -> None:
    """Undo harmful parenting, and build the helpers that results lack or that no longer match."""
    unparent_volumes()
    requests = []
    for result in find_objects(Role.RESULT):
        if not is_following(result):
            continue
        # A result that cannot be read is left alone. Update says what is wrong with it.
        with suppress(ShieldCastError):
            settings = read_settings(result)
            unparent_result(result, settings)
            request = settings.motion.request_slot(result, settings)
            if request:
                requests.append((result, settings, request))
    repair_helpers(requests)
