"""The operators behind the toolbar's Place tool. The tool and its preview are in ui/tool.py."""

import math
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.props import BoolProperty, IntProperty
from bpy.types import Context, Event, Object, Operator

from ..errors import ShieldCastError, n_
from ..scene.common.arrays import Triple
from ..scene.common.lookup import rpt_
from ..scene.common.metadata import is_volume
from ..scene.common.options import Arguments, get_options, object_name_option, option, with_options
from ..scene.common.values import Look, Outcome, Source
from ..scene.shields.place import PIN, SMOOTH, place_on_meshes, place_shield
from .base import CommandOperator, fail_poll
from .context import get_settings
from .layouts import draw_options, use_form_layout
from .options import call_with_options, gather_options
from .picking import find_placement_under_mouse, is_navigation
from .selection import select_new_results

WHEEL_STEPS = {"WHEELUPMOUSE": 1, "WHEELDOWNMOUSE": -1}
KEY_STEPS = {"RIGHT_BRACKET": 1, "LEFT_BRACKET": -1}
"""These keys stand in for the wheel on a trackpad, which sends no wheel events."""
ADJUST_HINT = n_("Ctrl Wheel or [ ]: Size    Shift Wheel or Shift [ ]: Roll")

_DRAG_HINT = n_("Release: Place    Esc, Right Click: Cancel")
_SIZE_STEP = 1.1
_ROLL_STEP = math.radians(15)


@with_options
def _place_along_ray(
    look: Look,
    target: Object | None = object_name_option("Target", "The mesh or the volume to place on"),
    origin: Triple = option((0.0, 0.0, 0.0), "Origin", "Where the ray starts"),
    direction: Triple = option((0.0, 0.0, -1.0), "Direction", "The way it points"),
    smooth: bool = SMOOTH,
    pin: bool = PIN,
) -> Outcome:
    """Place a result where a ray in world space meets the target, a mesh or a volume."""
    source = Source(origin=origin, direction=direction)
    if not is_volume(target):
        return place_on_meshes(
            source, objects=target, backfaces=True, smooth=smooth, look=look, pin=pin
        )
    settings = get_settings()
    return place_shield(
        source,
        cylinder=target,
        look=look,
        tolerance=settings.tolerance,
        max_iterations=settings.max_iterations,
    )


def _adjust_size_or_roll(context: Context, event: Event, steps: int, roll: bool) -> None:
    """Change the sidebar's Roll, or else its Size, by some notches of the wheel."""
    settings = get_settings()
    if roll:
        settings.roll = math.remainder(settings.roll + steps * _ROLL_STEP, math.tau)
    elif settings.size:
        settings.size *= _SIZE_STEP**steps
    else:
        # A size of zero is automatic, so start from the size that the preview shows.
        placement = find_placement_under_mouse(context, event.mouse_x, event.mouse_y)
        if placement:
            settings.size = placement.size * _SIZE_STEP**steps
    context.area.tag_redraw()


class SHIELD_CAST_OT_place_at_mouse(CommandOperator):
    bl_idname = "shield_cast.place_at_mouse"
    bl_label = "Place"
    bl_description = (
        "Place a shield, an empty or an object on the mesh or the volume under the mouse"
    )

    declared_options = gather_options(_place_along_ray)
    settings_group = ""
    cli_name = None

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Place a result along the ray that the click gave, and select it."""
        outcome = call_with_options(_place_along_ray, values)
        select_new_results(outcome)
        return outcome

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Start a drag. Only the tool's preview slides: nothing is placed until the release."""
        if not context.region_data:
            return self.report_error(ShieldCastError(n_("Use the Place tool in a 3D viewport")))
        settings = get_settings()
        self._initial_size = settings.size
        self._initial_roll = settings.roll
        context.workspace.status_text_set(f"{iface_(ADJUST_HINT)}    {iface_(_DRAG_HINT)}")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        """Adjust the size and the roll during the drag, and place the result on release."""
        if event.type in WHEEL_STEPS and (event.ctrl or event.shift):
            _adjust_size_or_roll(context, event, WHEEL_STEPS[event.type], roll=event.shift)
        elif event.type in KEY_STEPS and event.value == "PRESS":
            _adjust_size_or_roll(context, event, KEY_STEPS[event.type], roll=event.shift)
        elif is_navigation(event):
            return {"PASS_THROUGH"}
        elif event.type in {"ESC", "RIGHTMOUSE"} or not context.region_data:
            self.cancel(context)
            return {"CANCELLED"}
        elif event.type == "LEFTMOUSE" and event.value == "RELEASE":
            return self._place_at_mouse(context, event)
        return {"RUNNING_MODAL"}

    def cancel(self, context: Context) -> None:
        """Put the size, the roll and the status bar back as they were before the drag."""
        settings = get_settings()
        settings.size = self._initial_size
        settings.roll = self._initial_roll
        if context.workspace:
            context.workspace.status_text_set(None)

    def draw(self, context: Context) -> None:
        """Draw the options that apply to what was clicked: a volume, or a mesh."""
        target = bpy.data.objects.get(str(self.properties.path_resolve("target")))
        if is_volume(target):
            names = list(get_options(Look))
        else:
            names = [name for name in get_options(Look) if name != "curved"] + ["pin", "smooth"]
        draw_options(use_form_layout(self.layout), self, *names)

    def _place_at_mouse(self, context: Context, event: Event) -> set[Any]:
        context.workspace.status_text_set(None)
        placement = find_placement_under_mouse(context, event.mouse_x, event.mouse_y)
        if not placement:
            self.report({"WARNING"}, rpt_("Nothing is under the mouse: click a mesh or a volume"))
            return {"CANCELLED"}
        ray = placement.source
        self.set_properties(origin=ray.origin, direction=ray.direction, target=placement.object)
        return self.execute(context)


class SHIELD_CAST_OT_adjust_tool(Operator):
    bl_idname = "shield_cast.adjust_tool"
    bl_label = "Adjust Size or Roll"
    bl_description = "Change the size or the roll of what the Place tool places"
    bl_options = {"INTERNAL"}

    steps: IntProperty(
        name="Steps", description="Notches of the wheel", default=1, options={"SKIP_SAVE"}
    )
    roll: BoolProperty(
        name="Roll", description="Change the roll, not the size", options={"SKIP_SAVE"}
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        if context.region_data:
            return True
        return fail_poll(cls, n_("Use this in a 3D viewport"))

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Adjust the size or the roll while the mouse hovers, before any drag."""
        _adjust_size_or_roll(context, event, self.steps, self.roll)
        return {"FINISHED"}
