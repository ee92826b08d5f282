"""Hides the fight's lamps while no viewport is lit by them, as they are only clutter there.

Blender draws the outline of every lamp that a viewport has, so a lamp cannot shine without one.
Only the eye icon changes, which no render heeds, and a saved file has the lamps as they were.
"""

from typing import Any

import bpy
from bpy.app.handlers import persistent
from bpy.types import Object, SpaceView3D, ViewLayer

from ..scene.common.metadata import METADATA_KEY, Role, find_local_objects

_HIDDEN_ON = "hidden_on"
"""The entry of a lamp's metadata that names the view layers on which we have hidden it."""

_last_state: list[object] = []
"""What the lamps were last set for. While it is empty, the next redraw sets them again."""
_draw_handlers: list[Any] = []


def hide_lamps(layer: ViewLayer) -> None:
    """Hide the fight's lamps, except those that the artist has selected or revealed again."""
    for lamp in _list_lamps(layer):
        names = list(lamp[METADATA_KEY].get(_HIDDEN_ON, ()))
        is_shown = not lamp.hide_get(view_layer=layer)
        if is_shown and layer.name not in names and not lamp.select_get(view_layer=layer):
            lamp[METADATA_KEY][_HIDDEN_ON] = [*names, layer.name]
            lamp.hide_set(True, view_layer=layer)


def reveal_lamps() -> None:
    """Reveal all that `hide_lamps` hid. A lamp that the artist hid stays hidden."""
    for scene in bpy.data.scenes:
        marked = [obj for obj in scene.objects if _is_marked(obj)]
        for lamp in marked:
            names = list(lamp[METADATA_KEY][_HIDDEN_ON])
            # If the layer was renamed, there is no telling which it was.
            layers = [layer for layer in scene.view_layers if layer.name in names]
            for layer in layers or scene.view_layers:
                if lamp.name in layer.objects:
                    lamp.hide_set(False, view_layer=layer)
            del lamp[METADATA_KEY][_HIDDEN_ON]


def _is_marked(obj: Object) -> bool:
    return obj.type == "LIGHT" and not obj.library and _HIDDEN_ON in obj.get(METADATA_KEY, ())


def _list_lamps(layer: ViewLayer) -> list[Object]:
    effects = find_local_objects(Role.EFFECT)
    return [obj for obj in effects if obj.type == "LIGHT" and obj.name in layer.objects]


def _is_any_viewport_lit() -> bool:
    """Return whether any window shows the scene by its own lamps."""
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            space = area.spaces.active
            if not isinstance(space, SpaceView3D):
                continue
            shading = space.shading
            if shading.type == "RENDERED" and shading.use_scene_lights_render:
                return True
            if shading.type == "MATERIAL" and shading.use_scene_lights:
                return True
    return False


def _watch_shading() -> None:
    """Ask for `_set_lamps` if anything that it goes by has changed. Drawing may change no data."""
    layers = [window.view_layer.as_pointer() for window in bpy.context.window_manager.windows]
    state = [_is_any_viewport_lit(), layers, [light.session_uid for light in bpy.data.lights]]
    if state != _last_state and not bpy.app.timers.is_registered(_set_lamps):
        _last_state[:] = state
        bpy.app.timers.register(_set_lamps)


def _set_lamps() -> float | None:
    """Reveal or hide the lamps, to suit the viewports. It waits for the end of a render."""
    if bpy.app.is_job_running("RENDER"):
        return 1.0
    if _is_any_viewport_lit():
        reveal_lamps()
        return None
    for window in bpy.context.window_manager.windows:
        with bpy.context.temp_override(window=window):
            hide_lamps(window.view_layer)
    return None


@persistent
def _forget_state(*_: object) -> None:
    _last_state.clear()


@persistent
def _before_save(*_: object) -> None:
    """Reveal the lamps, so that Rendered shading has their light without the add-on."""
    reveal_lamps()
    _last_state.clear()


_HANDLERS = (
    (bpy.app.handlers.save_pre, _before_save),
    (bpy.app.handlers.load_post, _forget_state),
    (bpy.app.handlers.undo_post, _forget_state),
    (bpy.app.handlers.redo_post, _forget_state),
)


def register() -> None:
    """Start to watch the viewports. Blender tells of no change of shading, but it does redraw."""
    _draw_handlers.append(SpaceView3D.draw_handler_add(_watch_shading, (), "WINDOW", "POST_PIXEL"))
    for event, handler in _HANDLERS:
        event.append(handler)


def unregister() -> None:
    """Stop watching, and reveal the lamps."""
    SpaceView3D.draw_handler_remove(_draw_handlers.pop(), "WINDOW")
    for event, handler in _HANDLERS:
        event.remove(handler)
    if bpy.app.timers.is_registered(_set_lamps):
        bpy.app.timers.unregister(_set_lamps)
    _before_save()
