"""Asking Blender which objects it evaluates anew."""

from contextlib import ExitStack
from typing import Any

import bpy
from bpy.types import Depsgraph, Object, Scene

_OUR_PACKAGE = __name__.removesuffix("scene.common.updates")


def has_foreign_handlers(*events: list[Any]) -> bool:
    """Return whether a script or another add-on runs on one of these lists of handlers."""
    modules = [str(getattr(handler, "__module__", "")) for event in events for handler in event]
    return not all(module.startswith(_OUR_PACKAGE) for module in modules)


class Updates:
    """Notes which objects Blender evaluates anew, after an edit or a change of frame."""

    def __init__(self, undo: ExitStack) -> None:
        """`undo` ends it."""
        self._reshaped: set[Object] = set()
        self._moved: set[Object] = set()
        handlers = bpy.app.handlers
        for event, handler in (
            (handlers.frame_change_post, self._note_frame),
            (handlers.depsgraph_update_post, self._note),
        ):
            event.append(handler)
            undo.callback(_remove_handler, event, handler)

    def take(self) -> tuple[set[Object], set[Object]]:
        """Return the objects that were reshaped, and those that were moved, since the last call."""
        updated = self._reshaped, self._moved
        self._reshaped = set()
        self._moved = set()
        return updated

    def _note_frame(self, scene: Scene, depsgraph: Depsgraph | None = None) -> None:
        self._note(scene, depsgraph)
        # Blender would evaluate what another handler has changed, and tell no one of it.
        if depsgraph and has_foreign_handlers(bpy.app.handlers.frame_change_post):
            depsgraph.update()

    def _note(self, _: Scene, depsgraph: Depsgraph | None = None) -> None:
        for update in depsgraph.updates if depsgraph else ():
            obj = update.id.original
            if isinstance(obj, Object):
                (self._reshaped if update.is_updated_geometry else self._moved).add(obj)


def _remove_handler(event: list[Any], handler: Any) -> None:
    # Opening a file has emptied the list already.
    if handler in event:
        event.remove(handler)
