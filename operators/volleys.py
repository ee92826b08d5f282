"""Add Volley and Shoot Here."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Context, Event

from ..errors import ShieldCastError, n_
from ..scene.controls import commands
from ..scene.controls.declaring import with_options
from ..scene.controls.layouts import draw_volley, draw_volley_details, form
from ..scene.controls.options import AddVolleyOptions, ShotPlace
from ..scene.controls.selection import scene_object, stored_in_hand
from ..scene.controls.settings import settings_of
from ..scene.controls.view import surface_at, view_under
from ..scene.core.stamps import Role, objects_with
from ..scene.core.timeline import Job, finish
from ..scene.core.values import Outcome
from ..scene.volley.commands import shooting_here
from .base import Command, LongCommand, refuse
from .mouse import NAVIGATION


@with_options(AddVolleyOptions)
class SHIELD_CAST_OT_add_volley(LongCommand):
    """Fire shots that land on the character's shields. Other selected objects are the guns"""

    bl_idname = "shield_cast.add_volley"
    bl_label = "Add Volley"

    def start(self, context: Context) -> Job[Any]:
        panel = settings_of(context).volley
        # A second volley would otherwise lie exactly on the first.
        self.show({"seed": self.given().get("seed", panel.seed + len(objects_with(Role.VOLLEY)))})
        volley = yield from commands.add_volley(context, self.chosen(AddVolleyOptions, panel))
        self.show({"speed": volley.shots["speed"]})
        return volley

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        draw_volley(layout, self)
        layout.prop(self, "speed")
        draw_volley_details(layout, self)


@with_options(ShotPlace)
class SHIELD_CAST_OT_shoot_here(Command):
    """Click a shield or any surface, and one more shot lands there on the current frame"""

    bl_idname = "shield_cast.shoot_here"
    bl_label = "Shoot Here"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(objects_with(Role.VOLLEY)) or refuse(cls, n_("Add a volley first"))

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
            return {"PASS_THROUGH" if event.type.startswith(NAVIGATION) else "RUNNING_MODAL"}
        self.cancel(context)
        # The button is in the sidebar, and the click is in the view beside it.
        with context.temp_override(region=view_under(context, event.mouse_x, event.mouse_y)):
            found = surface_at(bpy.context, event.mouse_x, event.mouse_y)
        if not found:
            self.report({"WARNING"}, rpt_("Nothing is under the mouse: click a shield or a mesh"))
            return {"CANCELLED"}
        self.show({"target": found[0].name, "point": found[1]})
        return self.execute(context)

    def cancel(self, context: Context) -> None:
        context.window.cursor_modal_restore()
        context.workspace.status_text_set(None)

    def run(self, context: Context) -> Outcome:
        place = self.chosen(ShotPlace, None)
        volley = scene_object(context, place.volley) or stored_in_hand(context, Role.VOLLEY)
        if not volley or not (target := scene_object(context, place.target)):
            raise ShieldCastError(n_("There is no target: name a shield or a mesh"))
        return finish(shooting_here(volley, target, place.point))

    def draw(self, context: Context) -> None:
        form(self.layout).prop(self, "point")
