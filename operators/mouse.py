"""The Place tool's operators: click or drag to place, and the wheel for size and roll."""

import math
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.props import BoolProperty, IntProperty
from bpy.types import Context, Event, Operator

from ..errors import ShieldCastError, n_
from ..scene.controls import commands
from ..scene.controls.declaring import with_options
from ..scene.controls.layouts import draw_look, draw_switches, form
from ..scene.controls.options import MouseRay, PlaceAtMouseOptions
from ..scene.controls.settings import settings_of
from ..scene.controls.view import pick_at
from ..scene.core.stamps import is_volume
from ..scene.core.values import Outcome
from .base import Command, refuse

WHEEL_STEPS = {"WHEELUPMOUSE": 1, "WHEELDOWNMOUSE": -1}
KEY_STEPS = {"RIGHT_BRACKET": 1, "LEFT_BRACKET": -1}
"""For a trackpad, which sends no wheel events."""
WHEEL_KEYS = n_("Ctrl Wheel or [ ]: Size    Shift Wheel or Shift [ ]: Roll")

_SIZE_STEP = 1.1
_ROLL_STEP = math.radians(15)
NAVIGATION = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NDOF", "NUMPAD")
_KEYS = n_("Release: Place    Esc, Right Click: Cancel")


def _turn_wheel(context: Context, event: Event, steps: int, roll: bool) -> None:
    settings = settings_of(context)
    if roll:
        settings.roll = math.remainder(settings.roll + steps * _ROLL_STEP, math.tau)
    elif settings.size:
        settings.size *= _SIZE_STEP**steps
    elif found := pick_at(context, event.mouse_x, event.mouse_y):
        settings.size = found.size * _SIZE_STEP**steps
    context.area.tag_redraw()


def _in_viewport(operator: Any, context: Context) -> bool:
    return bool(context.region_data) or refuse(operator, n_("Use this in a 3D viewport"))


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
        return _in_viewport(cls, context)

    def invoke(self, context: Context, event: Event) -> set[Any]:
        _turn_wheel(context, event, self.steps, self.roll)
        return {"FINISHED"}


@with_options(PlaceAtMouseOptions)
class SHIELD_CAST_OT_place_at_mouse(Command):
    """Place a result on the mesh or the volume under the mouse"""

    bl_idname = "shield_cast.place_at_mouse"
    bl_label = "Place"

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Only the tool's preview slides during a drag, so cancelling has nothing to clean up."""
        if not context.region_data:
            return self.fail(ShieldCastError(n_("Use the Place tool in a 3D viewport")))
        settings = settings_of(context)
        self._before = settings.size, settings.roll
        context.workspace.status_text_set(f"{iface_(WHEEL_KEYS)}    {iface_(_KEYS)}")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        if event.type in WHEEL_STEPS and (event.ctrl or event.shift):
            _turn_wheel(context, event, WHEEL_STEPS[event.type], roll=event.shift)
        elif event.type in KEY_STEPS and event.value == "PRESS":
            _turn_wheel(context, event, KEY_STEPS[event.type], roll=event.shift)
        elif event.type.startswith(NAVIGATION):
            return {"PASS_THROUGH"}
        elif event.type in {"ESC", "RIGHTMOUSE"} or not context.region_data:
            self.cancel(context)
            return {"CANCELLED"}
        elif event.type == "LEFTMOUSE" and event.value == "RELEASE":
            return self._release(context, event)
        return {"RUNNING_MODAL"}

    def cancel(self, context: Context) -> None:
        settings = settings_of(context)
        settings.size, settings.roll = self._before
        if context.workspace:
            context.workspace.status_text_set(None)

    def _release(self, context: Context, event: Event) -> set[Any]:
        context.workspace.status_text_set(None)
        found = pick_at(context, event.mouse_x, event.mouse_y)
        if not found:
            self.report({"WARNING"}, "Nothing is under the mouse: click a mesh or a volume")
            return {"CANCELLED"}
        self.show(vars(MouseRay(found.source.origin, found.source.direction, found.object.name)))
        return self.execute(context)

    def run(self, context: Context) -> Outcome:
        options = self.chosen(PlaceAtMouseOptions, settings_of(context))
        return commands.place_at_mouse(context, options)

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        on_volume = is_volume(bpy.data.objects.get(str(self.properties.path_resolve("target"))))
        draw_look(layout, self, can_curve=on_volume)
        if not on_volume:
            draw_switches(layout, self, "pin", "smooth")
