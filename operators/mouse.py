"""The Place tool's operators: click or drag to place, and the wheel for size and roll."""

import math
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, FloatVectorProperty, IntProperty, StringProperty
from bpy.types import Context, Event, Operator

from ..scene import commands
from ..scene.options import LookOptions, SurfaceOptions, TemplateName, option
from ..scene.picking import Pick, pick
from ..scene.placing import place_on_meshes, place_shield
from ..scene.recipes import Outcome, Source
from ..scene.records import Role, role_of
from ..scene.settings import settings_of
from ..solvers.checks import ShieldCastError
from ..solvers.vectors import unit
from .base import Command, form, refuse
from .layouts import draw_look, draw_switches

WHEEL_STEPS = {"WHEELUPMOUSE": 1, "WHEELDOWNMOUSE": -1}
WHEEL_KEYS = "Ctrl Wheel: Size    Shift Wheel: Roll"

_SIZE_STEP = 1.1
_ROLL_STEP = math.radians(15)
_NAVIGATION = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NDOF", "NUMPAD")
_KEYS = f"{WHEEL_KEYS}    Release: Place    Esc, Right Click: Cancel"


def pick_at(context: Context, x: float, y: float) -> Pick | None:
    """What is under a point of the window, seen through the context's region."""
    region, view = context.region, context.region_data
    across, up = 2 * (x - region.x) / region.width - 1, 2 * (y - region.y) / region.height - 1
    # From the near clipping plane inward: one rule for perspective, orthographic and camera views.
    projection = np.array(view.window_matrix, float) @ np.array(view.view_matrix, float)
    points = np.linalg.solve(projection, np.array([[across, up, -1, 1], [across, up, 0, 1]]).T)
    near, inner = (points[:3] / points[3]).T
    settings = settings_of(context)
    return pick(
        near,
        unit(inner - near),
        context.visible_objects,
        surface=settings.surface,
        smooth=settings.smooth,
    )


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
    return bool(context.region_data) or refuse(operator, "Use this in a 3D viewport")


class SHIELD_CAST_OT_adjust_tool(Operator):
    """Change the size or the roll of what the Place tool places"""

    bl_idname = "shield_cast.adjust_tool"
    bl_label = "Adjust Size or Roll"
    bl_options = {"INTERNAL"}

    steps: option(IntProperty, "Steps", "Notches of the wheel", default=1)
    roll: option(BoolProperty, "Roll", "Change the roll, not the size")

    @classmethod
    def poll(cls, context: Context) -> bool:
        return _in_viewport(cls, context)

    def invoke(self, context: Context, event: Event) -> set[Any]:
        _turn_wheel(context, event, self.steps, self.roll)
        return {"FINISHED"}


class SHIELD_CAST_OT_place_at_mouse(Command, LookOptions, TemplateName, SurfaceOptions):
    """Place a result on the mesh or the cylinder under the mouse"""

    bl_idname = "shield_cast.place_at_mouse"
    bl_label = "Place"

    origin: option(FloatVectorProperty, "Origin", "Where the ray starts")
    direction: option(FloatVectorProperty, "Direction", "The way it points", default=(0, 0, -1))
    target: option(StringProperty, "Target", "The mesh or the cylinder to place on")

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Only the tool's preview slides during a drag, so cancelling has nothing to clean up."""
        if not context.region_data:
            return self.fail(ShieldCastError("Use the Place tool in a 3D viewport"))
        settings = settings_of(context)
        self._before = settings.size, settings.roll
        context.workspace.status_text_set(_KEYS)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        if event.type in WHEEL_STEPS and (event.ctrl or event.shift):
            _turn_wheel(context, event, WHEEL_STEPS[event.type], roll=event.shift)
        elif event.type.startswith(_NAVIGATION):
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
            self.report({"WARNING"}, "Nothing is under the mouse: click a mesh or a cylinder")
            return {"CANCELLED"}
        self.origin, self.direction = found.source.origin, found.source.direction
        self.target = found.object.name
        return self.execute(context)

    def run(self, context: Context) -> Outcome:
        options = self.chosen_options(context)
        source = Source(origin=self.origin[:], direction=self.direction[:])
        target, look = commands.scene_object(context, self.target), commands.look_of(options)
        if role_of(target) == Role.CYLINDER:
            limits = {"tolerance": options.tolerance, "max_iterations": options.max_iterations}
            outcome = place_shield(source, cylinder=target, look=look, **limits)
        else:
            outcome = place_on_meshes(
                source,
                objects=target and [target],
                backfaces=True,
                smooth=options.smooth,
                look=look,
                pin=options.pin,
            )
        return commands.placed(context, outcome)

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        on_cylinder = role_of(bpy.data.objects.get(self.target)) == Role.CYLINDER
        draw_look(layout, self, can_curve=on_cylinder)
        if not on_cylinder:
            draw_switches(layout, self, "pin", "smooth")
