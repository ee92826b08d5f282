"""Which objects Blender has evaluated anew, while a job walks the timeline."""

from contextlib import ExitStack
from typing import Any

import bpy
from bpy.types import Depsgraph, Object, Scene


class Updates:
    """It holds only while nothing but the frame changes, so it must not outlive its job."""

    def __init__(self, undo: ExitStack) -> None:
        self._reshaped: set[Object] = set()
        self._moved: set[Object] = set()
        # An artist's own handler may change a mesh after ours has run. That is a second update.
        for handlers in bpy.app.handlers.frame_change_post, bpy.app.handlers.depsgraph_update_post:
            handlers.append(self._note)
            undo.callback(self._stop, handlers)

    def take(self) -> tuple[set[Object], set[Object]]:
        """Those reshaped and those moved since it was last asked."""
        found = self._reshaped, self._moved
        self._reshaped, self._moved = set(), set()
        return found

    def _note(self, _: Scene, depsgraph: Depsgraph) -> None:
        for update in depsgraph.updates:
            if isinstance(obj := update.id.original, Object):
                (self._reshaped if update.is_updated_geometry else self._moved).add(obj)

    def _stop(self, handlers: list[Any]) -> None:
        # Opening a file has emptied the list already.
        if self._note in handlers:
            handlers.remove(self._note)
