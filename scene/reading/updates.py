"""Which objects Blender has evaluated anew, while a job walks the timeline."""

from contextlib import ExitStack

import bpy
from bpy.types import Depsgraph, Object, Scene

_OURS = __name__.removesuffix("reading.updates")


class Updates:
    """It holds only while nothing but the frame changes, so it must not outlive its job."""

    def __init__(self, undo: ExitStack) -> None:
        self._reshaped: set[Object] = set()
        self._moved: set[Object] = set()
        bpy.app.handlers.frame_change_post.append(self._note)
        undo.callback(self._stop)

    def take(self) -> tuple[set[Object], set[Object]] | None:
        """Those reshaped and those moved since it was last asked; None if that can't be known."""
        found = self._reshaped, self._moved
        self._reshaped, self._moved = set(), set()
        # What another handler changes is evaluated in a second pass, which Blender tells no one of.
        owners = (getattr(each, "__module__", "") for each in bpy.app.handlers.frame_change_post)
        return found if all(str(owner).startswith(_OURS) for owner in owners) else None

    def _note(self, _: Scene, depsgraph: Depsgraph | None = None) -> None:
        for update in depsgraph.updates if depsgraph else ():
            if isinstance(obj := update.id.original, Object):
                (self._reshaped if update.is_updated_geometry else self._moved).add(obj)

    def _stop(self) -> None:
        # Opening a file has emptied the list already.
        if self._note in bpy.app.handlers.frame_change_post:
            bpy.app.handlers.frame_change_post.remove(self._note)
