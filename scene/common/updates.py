"""Ask Blender which objects it evaluates anew, through its application handlers."""

from contextlib import ExitStack
from typing import Any

import bpy
from bpy.types import Depsgraph, Object, Scene

_OUR_PACKAGE = __name__.removesuffix("scene.common.updates")


def has_foreign_handlers(*events: list[Any]) -> bool:
    """Return whether a script or another add-on runs on one of these lists of handlers."""
    for handlers in events:
        for handler in handlers:
            module = str(getattr(handler, "__module__", ""))
            if not module.startswith(_OUR_PACKAGE):
                return True
    return False


class Updates:
    """Records which objects Blender evaluates anew, after an edit or a change of frame."""

    def __init__(self, undo: ExitStack) -> None:
        """Start recording, until `undo` closes."""
        self._reshaped: set[Object] = set()
        self._moved: set[Object] = set()
        _add_handler(undo, bpy.app.handlers.frame_change_post, self._on_frame_change)
        _add_handler(undo, bpy.app.handlers.depsgraph_update_post, self._record_updates)

    def pop_updated(self) -> tuple[set[Object], set[Object]]:
        """Return the objects that were reshaped, and those that were moved, since the last call."""
        updated = self._reshaped, self._moved
        self._reshaped = set()
        self._moved = set()
        return updated

    def _on_frame_change(self, scene: Scene, depsgraph: Depsgraph | None = None) -> None:
        self._record_updates(scene, depsgraph)
        # Blender would evaluate what another handler has changed, and tell no one of it.
        if depsgraph and has_foreign_handlers(bpy.app.handlers.frame_change_post):
            depsgraph.update()

    def _record_updates(self, _: Scene, depsgraph: Depsgraph | None = None) -> None:
        if not depsgraph:
            return
        for update in depsgraph.updates:
            obj = update.id.original
            if not isinstance(obj, Object):
                continue
            if update.is_updated_geometry:
                self._reshaped.add(obj)
            else:
                self._moved.add(obj)


def _add_handler(undo: ExitStack, handlers: list[Any], handler: Any) -> None:
    """Add a handler to one of Blender's lists, until `undo` closes."""
    handlers.append(handler)
    undo.callback(_remove_handler, handlers, handler)


def _remove_handler(handlers: list[Any], handler: Any) -> None:
    # Opening a file has emptied the list already.
    if handler in handlers:
        handlers.remove(handler)
