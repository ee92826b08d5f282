"""The operators that take a click: the Place tool, with its wheel, and Shoot Here."""

import math
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.props import BoolProperty, IntProperty
from bpy.types import Context, Event, Operator

from ..errors import ShieldCastError, n_
from ..scene.controls.declaring import panel_settings
from ..scene.controls.layouts import draw_options, form
from ..scene.controls.view import pick_at, surface_at, view_under
from ..scene.core.options import options_in
from ..scene.core.stamps import is_volume
from ..scene.core.values import Look
from .base import CommandOperator, refuse

WHEEL_STEPS = {"WHEELUPMOUSE": 1, "WHEELDOWNMOUSE": -1}
KEY_STEPS = {"RIGHT_BRACKET": 1, "LEFT_BRACKET": -1}
"""For a trackpad, which sends no wheel events."""
WHEEL_KEYS = n_("Ctrl Wheel or [ ]: Size    Shift Wheel or Shift [ ]: Roll")

_SIZE_STEP = 1.1
_ROLL_STEP = math.radians(15)
_NAVIGATION = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NDOF", "NUMPAD")
_KEYS = n_("Release: Place    Esc, Right Click: Cancel")


def _turn_wheel(context: Context, event: Event, steps: int, roll: bool) -> None:
    settings = panel_settings()
    if roll:
        settings.roll = math.remainder(settings.roll + steps * _ROLL_STEP, math.tau)
    elif settings.size:
        settings.size *= _SIZE_STEP**steps
    elif found := pick_at(context, event.mouse_x, event.mouse_y):
        settings.size = found.size * _SIZE_STEP**steps
    context.area.tag_redraw()


class SHIELD_CAST_OT_adjust_tool(Operator):
    """Change the size or the roll of what the Place tool places"""

    bl_idname = "shield_cast.adjust_tool"
    bl_label = "Adjust Size or Roll"
    bl_options = {"INTERNAL"}

    steps: IntProperty(
        name="Steps", description="Notches of the wheel", default=1, options={"SKIP_SAVE"}
    )
    roll: BoolProperty(
        name="Roll", description="Change the roll, not the size", options={"SKIP_SAVE"}
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(context.region_data) or refuse(cls, n_("Use this in a 3D viewport"))

    def invoke(self, context: Context, event: Event) -> set[Any]:
        _turn_wheel(context, event, self.steps, self.roll)
        return {"FINISHED"}


class PlaceAtMouse(CommandOperator):
    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Only the tool's preview slides during a drag, so cancelling has nothing to clean up."""
        if not context.region_data:
            return self.fail(ShieldCastError(n_("Use the Place tool in a 3D viewport")))
        settings = panel_settings()
        self._before = settings.size, settings.roll
        context.workspace.status_text_set(f"{iface_(WHEEL_KEYS)}    {iface_(_KEYS)}")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        if event.type in WHEEL_STEPS and (event.ctrl or event.shift):
            _turn_wheel(context, event, WHEEL_STEPS[event.type], roll=event.shift)
        elif event.type in KEY_STEPS and event.value == "PRESS":
            _turn_wheel(context, event, KEY_STEPS[event.type], roll=event.shift)
        elif event.type.startswith(_NAVIGATION):
            return {"PASS_THROUGH"}
        elif event.type in {"ESC", "RIGHTMOUSE"} or not context.region_data:
            self.cancel(context)
            return {"CANCELLED"}
        elif event.type == "LEFTMOUSE" and event.value == "RELEASE":
            return self._release(context, event)
        return {"RUNNING_MODAL"}

    def cancel(self, context: Context) -> None:
        settings = panel_settings()
        settings.size, settings.roll = self._before
        if context.workspace:
            context.workspace.status_text_set(None)

    def _release(self, context: Context, event: Event) -> set[Any]:
        context.workspace.status_text_set(None)
        found = pick_at(context, event.mouse_x, event.mouse_y)
        if not found:
            self.report({"WARNING"}, "Nothing is under the mouse: click a mesh or a volume")
            return {"CANCELLED"}
        ray = found.source
        self.show({"origin": ray.origin, "direction": ray.direction, "target": found.object})
        return self.execute(context)

    def draw(self, context: Context) -> None:
        on_volume = is_volume(bpy.data.objects.get(str(self.properties.path_resolve("target"))))
        names = [*options_in(Look), "pin", "smooth"]
        idle = {"pin", "smooth"} if on_volume else {"curved"}
        draw_options(form(self.layout), self, *(name for name in names if name not in idle))


class ShootHere(CommandOperator):
    def invoke(self, context: Context, event: Event) -> set[Any]:
        if not context.area or context.area.type != "VIEW_3D":
            return self.fail(ShieldCastError(n_("Use Shoot Here in a 3D viewport")))
        context.workspace.status_text_set(iface_("Click: Land a shot there    Esc: Cancel"))
        context.window.cursor_modal_set("CROSSHAIR")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        if event.type in {"ESC", "RIGHTMOUSE"}:
            self.cancel(context)
            return {"CANCELLED"}
        if event.type != "LEFTMOUSE" or event.value != "PRESS":
            return {"PASS_THROUGH" if event.type.startswith(_NAVIGATION) else "RUNNING_MODAL"}
        self.cancel(context)
        # The button is in the sidebar, and the click is in the view beside it.
        with context.temp_override(region=view_under(context, event.mouse_x, event.mouse_y)):
            found = surface_at(bpy.context, event.mouse_x, event.mouse_y)
        if not found:
            self.report({"WARNING"}, rpt_("Nothing is under the mouse: click a shield or a mesh"))
            return {"CANCELLED"}
        self.show({"target": found[0], "point": found[1]})
        return self.execute(context)

    def cancel(self, context: Context) -> None:
        context.window.cursor_modal_restore()
        context.workspace.status_text_set(None)
