"""The operators for a director's notes, which add, change, remove or find one shot of a volley."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.app.translations import pgettext_tip as tip_
from bpy.types import Context, Event, Object, Operator

from ..errors import ShieldCastError, n_
from ..scene.common.arrays import Triple
from ..scene.common.jobs import Job
from ..scene.common.lookup import find_by_name, rpt_
from ..scene.common.options import (
    Arguments,
    get_options,
    object_name_option,
    option,
    pointer_option,
    with_options,
)
from ..scene.common.values import Outcome, Source
from ..scene.fight.commands.notes import edit_shot_job, remove_shot_job, shoot_here_job
from ..scene.fight.commands.volleys import shots_of
from ..scene.fight.volley.defences import Defence
from ..scene.versioning.fights import upgrade_fight
from .active_shot import activate_shot_at, read_active_shot
from .base import CommandOperator, poll_with
from .options import call_with_options, gather_options
from .picking import find_region_under_mouse, find_surface_under_mouse, is_navigation
from .selection import require_active_volley


@with_options
def _shoot_at_point_job(
    volley: Object,
    target: Object | None = object_name_option("Target", "The shield or the mesh to land on"),
    point: Triple = option((0.0, 0.0, 0.0), "Point", "Where to land, in the world", subtype="XYZ"),
    name: str = option("", "Shot", "A shot to land there, in place of a new one"),
    gun: Object | None = pointer_option(
        Object, "Gun", "What fires it. If empty, the gun that faces the spot best", bool
    ),
) -> Job[Outcome]:
    """Land a shot on the target on the current frame."""
    if not target:
        raise ShieldCastError(n_("There is no target: name a shield or a mesh"))
    return shoot_here_job(volley, target, point, name, gun=gun)


class SHIELD_CAST_OT_shoot_here(CommandOperator):
    bl_idname = "shield_cast.shoot_here"
    bl_label = "Shoot Here"
    bl_description = (
        "Click a shield or any surface, and one more shot lands there on the current frame"
    )

    declared_options = gather_options(require_active_volley, _shoot_at_point_job)
    hidden_options = ("name",)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, require_active_volley)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Land a shot of the sidebar's volley on the point that was clicked or passed."""
        volley = require_active_volley(values["volley"])
        return call_with_options(_shoot_at_point_job, values, volley=volley)

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Start to wait for a click in the viewport."""
        if not context.area or context.area.type != "VIEW_3D":
            return self.report_error(ShieldCastError(n_("Use Shoot Here in a 3D viewport")))
        context.workspace.status_text_set(iface_("Click: Land a shot there    Esc: Cancel"))
        context.window.cursor_modal_set("CROSSHAIR")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        """Let the view be moved until the click comes, and then land the shot."""
        if event.type in {"ESC", "RIGHTMOUSE"}:
            self.cancel(context)
            return {"CANCELLED"}
        # An existing shot's mark is dragged, and a new shot is clicked.
        is_dragging = self.properties.is_property_set("name")
        if event.type == "LEFTMOUSE" and event.value == ("RELEASE" if is_dragging else "PRESS"):
            self.cancel(context)
            return self._shoot_at_mouse(context, event)
        return {"PASS_THROUGH"} if is_navigation(event) else {"RUNNING_MODAL"}

    def cancel(self, context: Context) -> None:
        """Put the cursor and the status bar back."""
        context.window.cursor_modal_restore()
        context.workspace.status_text_set(None)

    def _shoot_at_mouse(self, context: Context, event: Event) -> set[Any]:
        # The button is in the sidebar, and the click is in the view beside it.
        region = find_region_under_mouse(context, event.mouse_x, event.mouse_y)
        with context.temp_override(region=region):
            surface = find_surface_under_mouse(bpy.context, event.mouse_x, event.mouse_y)
        if not surface:
            self.report({"WARNING"}, rpt_("Nothing is under the mouse: click a shield or a mesh"))
            return {"CANCELLED"}
        target, point = surface
        self.set_properties(target=target, point=point)
        return self.execute(context)


@with_options
def _require_shot_name(
    volley: Object, name: str = option("", "Shot", "In place of the one in the list")
) -> str:
    """Return the name that was passed, or else that of the volley's active shot."""
    # Edit Shot reads the list for its dialog, before the command has converted an older fight.
    upgrade_fight()
    if name:
        return name
    shot = read_active_shot(volley)
    if not shot:
        raise ShieldCastError(n_("No shot is chosen: click one in the list"))
    return shot.name


def _read_shot_options(volley: Object | None, name: str) -> Arguments:
    """Return Edit Shot's options as they are now for the named shot, or else the active one."""
    volley = require_active_volley(volley)
    shots = {shot.name: shot for shot in shots_of(volley)}
    shot = find_by_name(shots, _require_shot_name(volley, name), n_("shot"))
    values = {key: getattr(shot, key) for key in ["name", *get_options(edit_shot_job)]}
    if isinstance(shot.gun, Source):
        values["gun"] = shot.gun.object
    return values


class SHIELD_CAST_OT_edit_shot(CommandOperator):
    bl_idname = "shield_cast.edit_shot"
    bl_label = "Edit Shot"
    bl_description = "Change this shot, and no other"

    declared_options = gather_options(require_active_volley, _require_shot_name, edit_shot_job)
    hidden_options = ("name",)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, require_active_volley)

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        """Return a Defence's own tooltip for its button. Other buttons keep the usual one."""
        if properties.is_property_set("defence"):
            return tip_(Defence[properties.defence].description)
        return ""

    @classmethod
    def suggest_options(cls, values: Arguments) -> Arguments:
        """Return the shot's present values, so that what is not passed stays as it is."""
        return _read_shot_options(values["volley"], values["name"])

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Change the active shot of the sidebar's volley."""
        volley = require_active_volley(values["volley"])
        name = _require_shot_name(volley, values["name"])
        return call_with_options(edit_shot_job, values, volley=volley, name=name)

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Open a dialog with the shot's values. A button that passes one of them acts at once."""
        if any(map(self.properties.is_property_set, ("frame", "defence"))):
            return super().invoke(context, event)
        try:
            self.set_properties(**_read_shot_options(None, ""))
        except ShieldCastError as error:
            return self.report_error(error)
        return context.window_manager.invoke_props_dialog(self)


class SHIELD_CAST_OT_remove_shot(CommandOperator):
    bl_idname = "shield_cast.remove_shot"
    bl_label = "Remove Shot"
    bl_description = "Take this shot out of its volley"

    declared_options = gather_options(require_active_volley, _require_shot_name)
    hidden_options = ("name",)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, require_active_volley)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Remove the active shot of the sidebar's volley."""
        volley = require_active_volley(values["volley"])
        return remove_shot_job(volley, _require_shot_name(volley, values["name"]))


class SHIELD_CAST_OT_find_shot(Operator):
    bl_idname = "shield_cast.find_shot"
    bl_label = "Find Shot"
    bl_description = "Choose the row of the bolt or the hit under the mouse"
    bl_options = {"INTERNAL"}

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Make the shot under the mouse active. This runs on each click in a viewport."""
        x, y = event.mouse_region_x, event.mouse_region_y
        if context.region_data and activate_shot_at(context, x, y):
            context.area.tag_redraw()
        # The click goes on to select, as it always does.
        return {"PASS_THROUGH"}
