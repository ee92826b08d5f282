"""Stores a result's settings in its metadata, reads them back, and solves results from them."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.formats import Entries
from ..common.lookup import Objects, as_objects, require_editable
from ..common.metadata import (
    Role,
    find_kind,
    find_objects,
    get_role,
    pack,
    read_metadata,
    unpack,
    update_metadata,
)
from ..common.timeline import find_animated_range
from ..common.values import Pin, Poses
from ..rigs.sources import build_source_hints, restore_source
from .live import Live
from .motion import Keyed, Motion, ResultSettings
from .pins import Pinned, read_pin_poses
from .target import Target
from .volumes.kinds import restore_target

MOTIONS = (Motion, Live, Pinned, Keyed)
"""Every kind of motion that stored settings can name."""


def write_settings(result: Object, settings: ResultSettings) -> None:
    """Store `settings` in the result's metadata, under the key "recipe"."""
    update_metadata(result, recipe=pack(settings) | build_source_hints(settings.source))


def read_settings(result: Object, *, partial: bool = False) -> ResultSettings:
    """Return a result's stored settings, or raise `ShieldCastError` if they cannot be used.

    With `partial`, an object that was deleted reads as None and is no cause to raise.
    """
    if get_role(result) != Role.RESULT:
        raise ShieldCastError(
            n_('"{}" was not placed by Shield Cast: select a shield'), result.name
        )
    entries = read_metadata(result)["recipe"]
    source = restore_source(entries)
    target = restore_target(entries["target"])
    motion = _restore_motion(entries["motion"])
    settings = unpack(ResultSettings, entries, source=source, target=target, motion=motion)
    if partial or not is_stranded(result, settings):
        return settings
    if target.as_mesh_target() or has_lost_source(result, settings):
        raise ShieldCastError(
            n_('The source or the target of "{}" was deleted: remove it and place it again'),
            result.name,
        )
    raise ShieldCastError(
        n_('The volume of "{}" was deleted: select it and press Update to get a new one'),
        result.name,
    )


def has_lost_source(result: Object, settings: ResultSettings) -> bool:
    """Return whether the object that a result's ray started at was deleted."""
    return settings.source.object is None and bool(read_metadata(result)["recipe"]["had_object"])


def is_stranded(result: Object, settings: ResultSettings) -> bool:
    """Return whether a result's source, its target or the skin that it is pinned to was deleted."""
    pin = settings.motion.pin
    has_lost_skin = bool(pin and pin.object is None)
    return has_lost_skin or not settings.target.is_whole() or has_lost_source(result, settings)


def _restore_motion(entries: Entries) -> Motion:
    """Return the motion that `entries` store, with the motion or the pin that it holds."""
    nested = {}
    if "resumes" in entries:
        nested["resumes"] = _restore_motion(entries["resumes"])
    if "spot" in entries:
        nested["spot"] = unpack(Pin, entries["spot"])
    return unpack(find_kind(entries, MOTIONS), entries, **nested)


def read_editable_settings(results: Objects) -> dict[Object, ResultSettings]:
    """Return the settings of the results that a command is to change, or raise if it may not."""
    results = as_objects(results)
    if not results:
        raise ShieldCastError(n_("Nothing placed is selected: select a shield, an empty or a beam"))
    for result in results:
        require_editable(result)
        if result.animation_data and result.animation_data.use_tweak_mode:
            raise ShieldCastError(
                n_('"{}" is in NLA tweak mode: press Tab in the NLA editor'), result.name
            )
    return {result: read_settings(result) for result in results}


def gather_results_on(volume: Object) -> dict[Object, ResultSettings]:
    """Return the results that stand on `volume` and can still be solved, with their settings."""
    settings_by_result = {}
    for result in find_objects(Role.RESULT):
        with suppress(ShieldCastError):
            settings = read_settings(result)
            if volume in settings.target.list_members():
                settings_by_result[result] = settings
    return settings_by_result


def is_baked(result: Object) -> bool:
    """Return whether a result is baked, for the poll of a button.

    A result that cannot be read counts as baked, so that a click can say what is wrong with it.
    """
    try:
        return read_settings(result, partial=True).is_baked
    except ShieldCastError:
        return True


def is_still_with_animated_source(settings: ResultSettings) -> bool:
    """Return whether a result stands still although its source is animated."""
    source_object = settings.source.object
    if settings.motion.get_status() or not source_object:
        return False
    return bool(find_animated_range([source_object]))


def group_by_target(
    settings_by_result: Mapping[Object, ResultSettings],
) -> dict[Target | None, dict[Object, Any]]:
    """Return `{target: {result: source}}`, so that all the rays at one target are cast together.

    Pinned results cast no rays. They are grouped under None, each with its pin for a source.
    """
    groups = defaultdict(dict)
    for result, settings in settings_by_result.items():
        pin = settings.motion.pin
        if pin:
            groups[None][result] = pin
        else:
            groups[settings.target][result] = settings.source
    return groups


def solve_current_poses(settings_by_result: Mapping[Object, ResultSettings]) -> dict[Object, Poses]:
    """Return a pose of one row on the current frame, for each result that is not baked."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    unbaked = {
        result: settings for result, settings in settings_by_result.items() if not settings.is_baked
    }
    pose_by_result = {}
    for target, group in group_by_target(unbaked).items():
        if target:
            poses = target.solve_now(list(group.values()), depsgraph).poses
        else:
            poses = read_pin_poses(list(group.values()), depsgraph)
        poses = poses.make_beams(np.array([unbaked[result].reach for result in group]))
        for row, result in enumerate(group):
            pose_by_result[result] = poses[row : row + 1]
    return pose_by_result
