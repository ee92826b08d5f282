"""What the add-on does by itself as the artist edits the scene."""

import bpy
from bpy.app.handlers import persistent
from bpy.types import Depsgraph, Object, Scene

from ..model.stamps import STRENGTH, role_of
from ..results.materials import show_colour
from ..shots.log import is_outdated, log_of

_outdated: dict[int, bool] = {}
"""For each log. Working it out reads every key of every shot, too much for each redraw."""


def has_changed_since_search(scene: Scene | None) -> bool:
    log = scene and log_of(scene)
    if not log:
        return False
    if log.session_uid not in _outdated:
        _outdated[log.session_uid] = is_outdated(log)
    return _outdated[log.session_uid]


@persistent
def _after_edit(*_: object) -> None:
    # A change of frame takes in pending edits too. Playback has none, and must stay fast.
    screen = bpy.context.screen
    if not (screen and screen.is_animation_playing):
        _outdated.clear()


@persistent
def _after_update(_: Scene, depsgraph: Depsgraph) -> None:
    for update in depsgraph.updates:
        obj = update.id.original
        if isinstance(obj, Object) and STRENGTH in obj and role_of(obj) and not obj.library:
            show_colour(obj)


_EVENTS = (
    bpy.app.handlers.depsgraph_update_post,
    bpy.app.handlers.frame_change_post,
    bpy.app.handlers.undo_post,
    bpy.app.handlers.redo_post,
)


def register() -> None:
    bpy.app.handlers.depsgraph_update_post.append(_after_update)
    for handlers in _EVENTS:
        handlers.append(_after_edit)


def unregister() -> None:
    bpy.app.handlers.depsgraph_update_post.remove(_after_update)
    for handlers in _EVENTS:
        handlers.remove(_after_edit)
