"""Taking back what Find Impacts did: for good, or for the length of a new search."""

from contextlib import ExitStack

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ..blender.discarding import discard, discarding_together
from ..blender.geometry_nodes import remove_modifier
from ..blender.temporary import set_until
from ..blender.wording import counted
from ..model.outcomes import Outcome
from ..model.stamps import Role, objects_with, stamp_of
from ..results.helpers import discard_with_data
from ..results.objects import remove, remove_markers
from ..results.ripples import RIPPLES
from ..results.shared import modifiers_for, purpose_of
from .log import log_of, take_log
from .node_points import COURSES
from .objects import release_object, suspend_object
from .replay import release_replay, suspend_replay


def suspend_responses(undo: ExitStack) -> None:
    """Every shot is on its original path until `undo` closes."""
    for obj in _editable_objects():
        suspend_object(obj, undo)
        for modifier in [*modifiers_for(obj, COURSES), *modifiers_for(obj, RIPPLES)]:
            set_until(undo, modifier, "show_viewport", False)
    for replay in _replays():
        suspend_replay(replay, undo)


def clear_impacts() -> Outcome:
    """Put the shots back on their own paths, and remove the flares, ripples, markers and list."""
    scene, objects = bpy.context.scene, _editable_objects()
    log, flares = log_of(scene), objects_with(Role.FLARE, objects)
    count = len(log.vertices) if log else len(flares)
    remove([flare for flare in flares if not flare.override_library])
    remove_markers(stamp_of(log)["markers"].values() if log else ())
    with discarding_together():
        replays, helpers = _replays(), take_log(scene)
        for replay in replays:
            release_replay(replay)
        for obj in _editable_objects():
            release_object(obj)
            for modifier in [*modifiers_for(obj, COURSES), *modifiers_for(obj, RIPPLES)]:
                group = getattr(modifier, "node_group", None)
                remove_modifier(obj, modifier)
                discard(
                    [group] if group and not group.users and purpose_of(group) == COURSES else []
                )
        discard_with_data({*helpers, *replays})
    bpy.context.view_layer.update()
    return Outcome((), rpt_("Cleared {}").format(counted(count, "impact")))


def _editable_objects() -> list[Object]:
    return [obj for obj in bpy.context.scene.objects if not obj.library]


def _replays() -> list[Object]:
    """Also one that the artist deleted from the scene, whose particles are still switched off."""
    log = log_of(bpy.context.scene)
    held = filter(None, stamp_of(log)["helpers"].values()) if log and log.users == 1 else ()
    return objects_with(Role.REPLAY, {*_editable_objects(), *held})
