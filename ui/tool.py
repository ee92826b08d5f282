"""The Place tool in the toolbar, and the preview under its cursor."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Context, UILayout, WorkSpaceTool
from bpy_extras.view3d_utils import location_3d_to_region_2d

from ..errors import ShieldCastError
from ..operators.context import get_settings
from ..operators.layouts import draw_options
from ..operators.picking import find_placement_under_mouse
from ..operators.place_tool import ADJUST_HINT, KEY_STEPS, WHEEL_STEPS
from .drawing import build_result_points, choose_hit_colour, draw_result, use_alpha_blending

_TOOL_IDNAME = "shield_cast.place"
_STATUS_BAR: Any = bpy.types.STATUSBAR_HT_header


def _build_keymap() -> tuple[Any, ...]:
    """Return the tool's keymap: a click places, and the wheel or the brackets adjust."""

    def build_adjust_item(steps: int, roll: bool, **event: object) -> tuple[Any, ...]:
        properties = [("steps", steps), ("roll", roll)]
        return "shield_cast.adjust_tool", {"value": "PRESS", **event}, {"properties": properties}

    items: list[Any] = [
        ("shield_cast.place_at_mouse", {"type": "LEFTMOUSE", "value": "PRESS"}, None)
    ]
    for wheel, steps in WHEEL_STEPS.items():
        items.append(build_adjust_item(steps, roll=False, type=wheel, ctrl=True))
        items.append(build_adjust_item(steps, roll=True, type=wheel, shift=True))
    for key, steps in KEY_STEPS.items():
        items.append(build_adjust_item(steps, roll=False, type=key, shift=False, repeat=True))
        items.append(build_adjust_item(steps, roll=True, type=key, shift=True, repeat=True))
    return tuple(items)


class _PlaceTool:
    """Holds what the tool has in every mode. Blender needs a class of its own for each mode."""

    bl_space_type = "VIEW_3D"
    bl_idname = _TOOL_IDNAME
    bl_label = "Place"
    bl_description = (
        "Click or drag to place a shield on a mesh or a volume.\n"
        "Ctrl Wheel or [ and ] change its size, and with Shift its roll"
    )
    bl_icon = "ops.transform.tosphere"
    bl_cursor = "CROSSHAIR"
    bl_keymap = _build_keymap()

    @staticmethod
    def draw_settings(context: Context, layout: UILayout, _tool: Any) -> None:
        """Draw the tool's settings in the header."""
        draw_options(layout, get_settings(), "surface", "spawn", "size", "roll", "pin")

    @staticmethod
    def draw_cursor(_context: Context, _tool: Any, xy: tuple[int, int]) -> None:
        """Draw the result that a click would place.

        Blender calls this only while the mouse is in a viewport, so no preview is kept.
        """
        context = bpy.context
        region = context.region
        view = context.region_data
        if not region or not view or not hasattr(context.scene, "shield_cast"):
            return
        try:
            placement = find_placement_under_mouse(context, *xy)
        except ShieldCastError:
            return  # A click will say why.
        if not placement:
            return

        settings = get_settings()
        pose = placement.pose.lift_and_roll(settings.offset, settings.roll)[0]
        points = build_result_points(pose, settings.shape, settings.size or placement.size)
        window_points = []
        for point in points.tolist():
            pixel = location_3d_to_region_2d(region, view, point)
            if pixel is None:
                return  # It is behind the view.
            # A cursor is drawn in the window's pixels, not the region's.
            window_points.append((region.x + pixel.x, region.y + pixel.y, 0))
        with use_alpha_blending():
            draw_result(np.array(window_points), choose_hit_colour(pose))


class ObjectPlaceTool(_PlaceTool, WorkSpaceTool):
    """Offers the Place tool in Object Mode."""

    bl_context_mode = "OBJECT"


class PosePlaceTool(_PlaceTool, WorkSpaceTool):
    """Offers the Place tool in Pose Mode."""

    bl_context_mode = "POSE"


_TOOLS = (ObjectPlaceTool, PosePlaceTool)


def _is_tool_active(context: Context) -> bool:
    tool = context.workspace.tools.from_space_view3d_mode(context.mode)
    return bool(tool) and tool.idname == _TOOL_IDNAME


def _draw_key_hint(status_bar: Any, context: Context) -> None:
    """Name the wheel and the keys in the status bar, which lists only a tool's mouse buttons."""
    if _is_tool_active(context):
        status_bar.layout.label(text=ADJUST_HINT)


def _deactivate_tool() -> None:
    """Switch to Select Box: a viewport whose active tool is gone would ignore clicks."""
    if bpy.app.background:
        return
    for window in bpy.context.window_manager.windows:
        viewports = [area for area in window.screen.areas if area.type == "VIEW_3D"]
        area = viewports[0] if viewports else None
        with bpy.context.temp_override(window=window, area=area):
            window.workspace.status_text_set(None)
            if area and _is_tool_active(bpy.context):
                bpy.ops.wm.tool_set_by_id(name="builtin.select_box")


def register() -> None:
    """Add the tool to the toolbar, and its hint to the status bar."""
    _STATUS_BAR.prepend(_draw_key_hint)
    # status_text_set remembers the first draw function that it sees, and always puts that back.
    if hasattr(_STATUS_BAR, "_draw_orig"):
        _STATUS_BAR._draw_orig = _STATUS_BAR.draw
    for tool in _TOOLS:
        bpy.utils.register_tool(tool, separator=True)


def unregister() -> None:
    """Remove the hint and the tool."""
    _STATUS_BAR.remove(_draw_key_hint)
    _deactivate_tool()
    for tool in _TOOLS:
        bpy.utils.unregister_tool(tool)
