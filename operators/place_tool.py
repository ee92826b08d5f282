"""The operators that follow the mouse: the Place tool, Shoot Here, and a volume's handles."""

import math
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.props import BoolProperty, EnumProperty, IntProperty
from bpy.types import Context, Event, Operator
from mathutils.geometry import intersect_line_line

from ..errors import ShieldCastError, n_
from ..scene.common.arrays import column
from ..scene.common.choices import Dimension
from ..scene.common.lookup import format_length, rpt_
from ..scene.common.metadata import is_volume
from ..scene.common.options import options_in
from ..scene.common.values import Look
from ..scene.shields.volumes.kinds import volume_kind
from .active_shot import choose_shot_at
from .base import CommandOperator, refuse
from .layouts import draw_options, form
from .options import panel_settings
from .picking import line_of_sight, pick_at, surface_at, view_under

WHEEL_STEPS = {"WHEELUPMOUSE": 1, "WHEELDOWNMOUSE": -1}
KEY_STEPS = {"RIGHT_BRACKET": 1, "LEFT_BRACKET": -1}
"""For a trackpad, which sends no wheel events."""
WHEEL_KEYS = n_("Ctrl Wheel or [ ]: Size    Shift Wheel or Shift [ ]: Roll")

_SIZE_STEP = 1.1
_ROLL_STEP = math.radians(15)
_NAVIGATION = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NDOF", "NUMPAD")
_KEYS = n_("Release: Place    Esc, Right Click: Cancel")
_SMALLEST_SHARE = 0.01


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
        # A shot's mark is dragged, and a new shot is clicked.
        ends_on = "RELEASE" if self.properties.is_property_set("name") else "PRESS"
        if event.type != "LEFTMOUSE" or event.value != ends_on:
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


class SHIELD_CAST_OT_find_shot(Operator):
    """Choose the row of the bolt or the hit under the mouse"""

    bl_idname = "shield_cast.find_shot"
    bl_label = "Find Shot"
    bl_options = {"INTERNAL"}

    def invoke(self, context: Context, event: Event) -> set[Any]:
        if context.region_data and choose_shot_at(event.mouse_region_x, event.mouse_region_y):
            context.area.tag_redraw()
        # The click goes on to select, as it always does.
        return {"PASS_THROUGH"}


class SHIELD_CAST_OT_resize_cylinder(Operator):
    """Drag to resize the volume"""

    # As an operator, the drag is one undo step, and Esc cancels it.
    bl_idname = "shield_cast.resize_cylinder"
    bl_label = "Resize Volume"
    bl_options = {"UNDO", "INTERNAL", "BLOCKING"}

    field: EnumProperty(name="Field", description="What to change", items=Dimension.items())

    @classmethod
    def poll(cls, context: Context) -> bool:
        ready = context.region_data and is_volume(context.active_object)
        return bool(ready) or refuse(cls, n_("Make a volume active in a 3D viewport"))

    def invoke(self, context: Context, event: Event) -> set[Any]:
        volume = context.active_object
        assert volume
        extent = volume_kind(volume).EXTENTS.get(self.field)
        if not extent:
            return {"CANCELLED"}
        self._before = volume[self.field]
        self._centre = volume.matrix_world.translation.copy()
        self._reach = column(volume.matrix_world, extent.axes[0])
        self._grabbed = self._share(context, event)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        cancelled = event.type in {"ESC", "RIGHTMOUSE"}
        share = 1 if cancelled else 1 + self._share(context, event) - self._grabbed
        volume = context.active_object
        assert volume
        volume[self.field] = value = self._before * max(share, _SMALLEST_SHARE)
        volume.update_tag()
        if cancelled or (event.type == "LEFTMOUSE" and event.value == "RELEASE"):
            context.area.header_text_set(None)
            return {"CANCELLED" if cancelled else "FINISHED"}
        context.area.header_text_set(
            f"{iface_(Dimension.named(self.field, 'field').label)}: {format_length(value)}"
        )
        return {"RUNNING_MODAL"}

    def _share(self, context: Context, event: Event) -> float:
        """Where the mouse is along the handle's axis: 0 at the centre, 1 at the old surface."""
        eye, sight = line_of_sight(context, event.mouse_x, event.mouse_y)
        nearest = intersect_line_line(self._centre, self._centre + self._reach, eye, eye + sight)
        if not nearest or not self._reach.length:
            return 1
        return (nearest[0] - self._centre).dot(self._reach) / self._reach.length_squared
