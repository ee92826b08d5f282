"""What the viewport shows, and what keys hide as time goes on."""

from collections.abc import Iterable
from itertools import compress

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ..blender.keys import animated_paths
from ..model.stamps import STRENGTH, is_field, whole_of

HIDING = ("hide_viewport", "hide_render")


def layer_objects() -> list[Object]:
    """Until its next update, a view layer lists None for an object that was deleted."""
    return list(filter(None, bpy.context.view_layer.objects))


def may_be_seen(obj: Object) -> bool:
    """Visible now, or hidden only by its keys and so visible at some other time."""
    if obj.visible_get():
        return True
    if not obj.hide_viewport or "hide_viewport" not in animated_paths(obj):
        return False
    return obj.name in bpy.context.view_layer.objects and not obj.hide_get()


def keyed_hiding(obj: Object) -> list[str]:
    """Which of HIDING keys or drivers change."""
    return sorted(animated_paths(obj).intersection(HIDING))


def left_out_of_view() -> set[Object]:
    """What the 3D viewport in hand does not show, as in Local View."""
    space = bpy.context.space_data
    if not isinstance(space, bpy.types.SpaceView3D):
        return set()
    return {obj for obj in layer_objects() if not obj.visible_get(viewport=space)}


class Visibility:
    """Which of some objects are there on the current frame. It is cheap to ask on every frame.

    An object that is never rendered may be a collider. One that keys hide is meant to be gone.
    """

    def __init__(self, objects: Iterable[Object]) -> None:
        self.objects = list(objects)
        self._keyed: list[tuple[int, Object, str]] = []
        self._fields = [(index, obj) for index, obj in enumerate(self.objects) if is_field(obj)]
        for index, obj in enumerate(self.objects):
            for holder in {obj, whole_of(obj)}:
                self._keyed += [(index, holder, path) for path in keyed_hiding(holder)]

    def flags(self) -> Array:
        shown = np.ones(len(self.objects), bool)
        for index, obj, path in self._keyed:
            if getattr(obj, path):
                shown[index] = False
        for index, volume in self._fields:
            shown[index] &= volume.get(STRENGTH, 1) > 0
        return shown

    def shown(self) -> list[Object]:
        return list(compress(self.objects, self.flags()))
