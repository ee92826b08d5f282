"""Which objects a render shows, and the switch that makes the add-on go by that.

The tools that work under the mouse go by the viewport. A fight is made for the render, so all that
reads or solves one runs within `go_by_render`, where hiding something to work changes nothing.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

import bpy
from bpy.types import LayerCollection, Object

from .animation import find_animated_paths

_OURS = "shield_cast"
"""The custom property of the effect layer and the plate. metadata.py builds on this module."""


class _RenderLayers:
    """Sorts the scene's objects by the collections that they are in, as it is first asked."""

    @cached_property
    def _objects(self) -> tuple[set[Object], set[Object]]:
        """The objects of the view layers that count, and those of them in rendered collections."""
        included: set[Object] = set()
        rendered: set[Object] = set()
        for view_layer in bpy.context.scene.view_layers:
            is_current = view_layer == bpy.context.view_layer
            # Ours only mirror the artist's, as those were at the last solve.
            if not is_current and (_OURS in view_layer or not view_layer.use):
                continue
            for path in walk_layer_collections(view_layer.layer_collection):
                last = path[-1]
                # In another view layer, these two only stand in for what a third one shows.
                if last.exclude or (not is_current and (last.holdout or last.indirect_only)):
                    continue
                objects = last.collection.objects[:]
                included.update(objects)
                if not any(each.collection.hide_render for each in path):
                    rendered.update(objects)
        return included, rendered

    @property
    def included(self) -> set[Object]:
        return self._objects[0]

    @property
    def rendered(self) -> set[Object]:
        return self._objects[1]


_open: list[_RenderLayers] = []
"""An entry for each open `go_by_render`."""


@contextmanager
def go_by_render() -> Iterator[None]:
    """Have what is visible mean what renders, inside a `with` or a decorated function."""
    layers = _open[-1] if _open else _RenderLayers()
    _open.append(layers)
    try:
        yield
    finally:
        _open.remove(layers)


@contextmanager
def leave_out_of_render(objects: Iterable[Object]) -> Iterator[None]:
    """Go by the render as it would be without these objects, which are about to be deleted."""
    with go_by_render():
        _open[-1].rendered.difference_update(objects)
        yield


def is_going_by_render() -> bool:
    """Return whether the caller runs within `go_by_render`."""
    return bool(_open)


def is_in_render_layers(obj: Object) -> bool:
    """Return whether the current view layer or one that is rendered has the object, even hidden."""
    return obj in _open[-1].included


def is_rendered(obj: Object) -> bool:
    """Return whether a render can show the object on some frame."""
    if obj not in _open[-1].rendered:
        return False
    return not obj.hide_render or "hide_render" in find_animated_paths(obj)


def walk_layer_collections(*path: LayerCollection) -> Iterator[tuple[LayerCollection, ...]]:
    """Yield this path of nested layer collections, and the path to each one below its last."""
    yield path
    for child in path[-1].children:
        yield from walk_layer_collections(*path, child)
