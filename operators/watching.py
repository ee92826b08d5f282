"""What the add-on does by itself as the artist edits the scene."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from threading import current_thread, main_thread

import bpy
from bpy.app.handlers import persistent
from bpy.types import Depsgraph, Object, Scene

from ..errors import ShieldCastError
from ..scene.common.data import suppress_discards
from ..scene.common.jobs import Job, run_job
from ..scene.common.lookup import is_linked
from ..scene.common.metadata import STRENGTH, Role, get_role
from ..scene.fight.freshness import glance_job
from ..scene.fight.guard.baked_base import fit_base
from ..scene.fight.guard.constraints import release_deleted_guards
from ..scene.fight.outputs.copies import release_copies
from ..scene.fight.outputs.solid_colours import show_volley_colour
from ..scene.shields.bake import is_bake_stale
from ..scene.shields.look.materials import show_colour
from ..scene.shields.repairs import repair_results
from ..scene.shields.settings import read_settings
from ..scene.shields.stranded import stop_stranded_results
from ..scene.shields.volumes.fields import renew_pattern
from ..scene.versioning.fights import is_older_fight, upgrade_fight

_SECONDS_TO_REST = 0.2
_outlines: dict[int, int] = {}
_object_counts: dict[int, int] = {}
_WHOLE_FILE = -1
"""The key of `_object_counts` that is no scene's."""
_SECONDS_FOR_A_STEP = 0.004
"""A check works for so long at a time, and then lets Blender draw."""
_outdated: dict[int, bool] = {}
"""For each fight and each bake. Working it out reads every key, too much for each redraw."""
_was_outdated: dict[int, bool] = {}
"""For each fight, the answer before the last edit. It is shown until there is a new one."""
_checks: dict[int, Job[bool]] = {}
"""By scene, the check of its fight that is under way."""
_edited: set[bool] = set()
"""Not empty from an edit until the artist rests. The answers stay in view for so long."""


def is_outdated(baked: Object | None = None) -> bool:
    """Return whether a baked result, or else the scene's fight, looks out of date.

    In a window this never waits for a fight. It starts a check, which redraws when it is done.
    """
    key = (baked or bpy.context.scene).session_uid
    if key in _outdated:
        return _outdated[key]
    if baked or bpy.app.background:
        _outdated[key] = run_job(_check_job(baked))
        return _outdated[key]
    _ask_at_rest()
    return _was_outdated.get(key, False)


def _check_job(baked: Object | None) -> Job[bool]:
    try:
        if baked:
            return is_bake_stale(read_settings(baked))
        return is_older_fight() or (yield from glance_job())
    except ShieldCastError:
        # What cannot be read counts, so that a click can say why.
        return True


def _may_need_helpers(scene: Scene) -> bool:
    """Whether objects came, went, got other parents or had vertex groups renamed."""
    if not any(map(get_role, [*bpy.data.collections, *bpy.data.node_groups])):
        return False
    outline = hash(tuple((obj, obj.parent, *obj.vertex_groups.keys()) for obj in scene.objects))
    changed = _outlines.get(scene.session_uid) != outline
    _outlines[scene.session_uid] = outline
    return changed


def _has_lost_objects(scene: Scene) -> bool:
    before = _object_counts.get(scene.session_uid, math.inf)
    _object_counts[scene.session_uid] = len(scene.objects)
    return _object_counts[scene.session_uid] < before


@persistent
def _after_edit(*_: object) -> None:
    """A change of frame takes in pending edits too. A render calls this on a thread of its own."""
    if bpy.app.background:
        _outdated.clear()
    elif current_thread() is main_thread():
        _checks.clear()
        _edited.add(True)
        _ask_at_rest()


def _ask_at_rest() -> None:
    if not bpy.app.timers.is_registered(_once_at_rest):
        bpy.app.timers.register(_once_at_rest, first_interval=_SECONDS_TO_REST)


def _once_at_rest() -> float | None:
    """Check the fight a few milliseconds at a time, but not during playback, a drag or a solve."""
    windows = bpy.context.window_manager.windows
    running = [operator.bl_idname for window in windows for operator in window.modal_operators]
    is_playing = any(window.screen.is_animation_playing for window in windows)
    if is_playing or any(name.startswith(("TRANSFORM", "SHIELD_CAST")) for name in running):
        return _SECONDS_TO_REST
    # Edit Mode hides a mesh's data and a rig's pose, so the last answer stands until it ends.
    if bpy.context.mode.startswith("EDIT"):
        return None
    if _edited:
        _edited.clear()
        _outdated.clear()
    for window in windows:
        if window.scene.session_uid not in _outdated:
            with bpy.context.temp_override(window=window):
                _advance_check(window.scene.session_uid)
            return 0.0
    # No header redraws by itself.
    for window in windows:
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                area.tag_redraw()
    return None


def _advance_check(key: int) -> None:
    check = _checks.setdefault(key, _check_job(None))
    deadline = time.perf_counter() + _SECONDS_FOR_A_STEP
    try:
        while time.perf_counter() < deadline:
            next(check)
    except StopIteration as done:
        _outdated[key] = _was_outdated[key] = done.value
        _checks.pop(key, None)
    except ReferenceError:
        # A script has deleted something since the last step.
        _checks.pop(key, None)


def _in_own_scene(handler: Callable[..., None]) -> Callable[..., None]:
    """For one that writes. Previews and renders run handlers too, on copies and other threads."""

    @persistent
    def guarded(scene: Scene, depsgraph: Depsgraph) -> None:
        if current_thread() is main_thread() and scene == bpy.context.scene:
            # What is refused here is refused again, with its message, by the next command.
            with suppress(ShieldCastError), suppress_discards():
                handler(scene, depsgraph)

    return guarded


@_in_own_scene
def _before_update(scene: Scene, *_: object) -> None:
    """Before, so that a target which was just parented to a result never makes a cycle."""
    _object_counts[_WHOLE_FILE] = len(bpy.data.objects)
    if _has_lost_objects(scene):
        release_deleted_guards()
    if _may_need_helpers(scene):
        release_copies()
        stop_stranded_results()
        repair_results()


@_in_own_scene
def _before_frame_change(*_: object) -> None:
    """A script can delete a volume and change the frame, with no update in between."""
    count = len(bpy.data.objects)
    if count < _object_counts.get(_WHOLE_FILE, math.inf):
        stop_stranded_results()
    _object_counts[_WHOLE_FILE] = count


@_in_own_scene
def _after_update(_: Scene, depsgraph: Depsgraph) -> None:
    window = bpy.context.window
    is_dragging = window and any("BLOCKING" in op.bl_options for op in window.modal_operators)
    for obj in [update.id.original for update in depsgraph.updates]:
        if isinstance(obj, Object) and STRENGTH in obj and get_role(obj) and not obj.library:
            show_colour(obj)
            if not (is_dragging or is_linked(obj)):
                renew_pattern(obj)
        elif isinstance(obj, Object) and get_role(obj) == Role.VOLLEY and not is_linked(obj):
            show_volley_colour(obj)
        elif isinstance(obj, Object) and obj.pose:
            fit_base(obj)


@persistent
def _after_load(*_: object) -> None:
    for answers in (_outdated, _was_outdated, _checks):
        answers.clear()
    # Update names whatever is wrong with it.
    with suppress(ShieldCastError):
        upgrade_fight(may_sample=False)


_HANDLERS = (
    (bpy.app.handlers.load_post, _after_load),
    (bpy.app.handlers.depsgraph_update_pre, _before_update),
    (bpy.app.handlers.frame_change_pre, _before_frame_change),
    (bpy.app.handlers.depsgraph_update_post, _after_update),
    (bpy.app.handlers.depsgraph_update_post, _after_edit),
    (bpy.app.handlers.frame_change_post, _after_edit),
    (bpy.app.handlers.undo_post, _after_edit),
    (bpy.app.handlers.redo_post, _after_edit),
)


def register() -> None:
    for event, handler in _HANDLERS:
        event.append(handler)


def unregister() -> None:
    for event, handler in _HANDLERS:
        event.remove(handler)
    if bpy.app.timers.is_registered(_once_at_rest):
        bpy.app.timers.unregister(_once_at_rest)
