"""The Place tool in the toolbar, and the preview under its cursor."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Context, UILayout, WorkSpaceTool
from bpy_extras.view3d_utils import location_3d_to_region_2d

from ..errors import ShieldCastError
from ..operators.layouts import draw_options
from ..operators.options import panel_settings
from ..operators.picking import pick_at
from ..operators.place_tool import KEY_STEPS, WHEEL_KEYS, WHEEL_STEPS
from .overlay import blended, colour_of, draw_result, result_shape

TOOL = "shield_cast.place"

_STATUS_BAR: Any = bpy.types.STATUSBAR_HT_header
_KEYMAP = (
    ("shield_cast.place_at_mouse", {"type": "LEFTMOUSE", "value": "PRESS"}, None),
    *(
        (
            "shield_cast.adjust_tool",
            {"type": wheel, "value": "PRESS", key: True},
            {"properties": [("steps", steps), ("roll", key == "shift")]},
        )
        for wheel, steps in WHEEL_STEPS.items()
        for key in ("ctrl", "shift")
    ),
    *(
        (
            "shield_cast.adjust_tool",
            {"type": key, "value": "PRESS", "shift": roll, "repeat": True},
            {"properties": [("steps", steps), ("roll", roll)]},
        )
        for key, steps in KEY_STEPS.items()
        for roll in (False, True)
    ),
)


class _PlaceTool:
    bl_space_type = "VIEW_3D"
    bl_idname = TOOL
    bl_label = "Place"
    bl_description = (
        "Click or drag to place a shield on a mesh or a volume.\n"
        "Ctrl Wheel or [ and ] change its size, and with Shift its roll"
    )
    bl_icon = "ops.transform.tosphere"
    bl_cursor = "CROSSHAIR"
    bl_keymap = _KEYMAP

    @staticmethod
    def draw_settings(context: Context, layout: UILayout, _tool: Any) -> None:
        draw_options(layout, panel_settings(), "surface", "spawn", "size", "roll", "pin")

    @staticmethod
    def draw_cursor(_context: Context, _tool: Any, xy: tuple[int, int]) -> None:
        """Blender calls this only while the mouse is in a viewport, so no preview is kept."""
        context = bpy.context
        region = context.region
        view = context.region_data
        if not region or not view or not hasattr(context.scene, "shield_cast"):
            return
        try:
            found = pick_at(context, *xy)
        except ShieldCastError:
            return  # A click will say why.
        if not found:
            return
        settings = panel_settings()
        pose = found.pose.adjusted(settings.offset, settings.roll)[0]
        points = result_shape(pose, settings.shape, settings.size or found.size)
        pixels = [location_3d_to_region_2d(region, view, point) for point in points.tolist()]
        if None not in pixels:
            # A cursor is drawn in the window's pixels, not the region's.
            flat = np.array([(region.x + pixel.x, region.y + pixel.y, 0) for pixel in pixels])
            with blended():
                draw_result(flat, colour_of(pose))


class ObjectPlaceTool(_PlaceTool, WorkSpaceTool):
    bl_context_mode = "OBJECT"


class PosePlaceTool(_PlaceTool, WorkSpaceTool):
    bl_context_mode = "POSE"


_TOOLS = (ObjectPlaceTool, PosePlaceTool)


def _is_held(context: Context) -> bool:
    held = context.workspace.tools.from_space_view3d_mode(context.mode)
    return bool(held) and held.idname == TOOL


def _draw_keys(status_bar: Any, context: Context) -> None:
    """The status bar lists a tool's mouse buttons by itself, but not its wheel."""
    if _is_held(context):
        status_bar.layout.label(text=WHEEL_KEYS)


def register() -> None:
    _STATUS_BAR.prepend(_draw_keys)
    # status_text_set remembers the first draw function that it sees, and always puts that back.
    if hasattr(_STATUS_BAR, "_draw_orig"):
        _STATUS_BAR._draw_orig = _STATUS_BAR.draw
    for tool in _TOOLS:
        bpy.utils.register_tool(tool, separator=True)


def unregister() -> None:
    _STATUS_BAR.remove(_draw_keys)
    _put_down()
    for tool in _TOOLS:
        bpy.utils.unregister_tool(tool)


def _put_down() -> None:
    """A viewport left holding a tool that is gone would ignore clicks."""
    if bpy.app.background:
        return
    for window in bpy.context.window_manager.windows:
        area = next((area for area in window.screen.areas if area.type == "VIEW_3D"), None)
        with bpy.context.temp_override(window=window, area=area):
            window.workspace.status_text_set(None)
            if area and _is_held(bpy.context):
                bpy.ops.wm.tool_set_by_id(name="builtin.select_box")
