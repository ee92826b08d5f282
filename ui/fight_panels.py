"""The sidebar's folded panels for a fight. Each shows the one in hand, or else the next."""

from bpy.types import Context

from ..scene.controls.layouts import (
    draw_guard,
    draw_range,
    draw_switches,
    draw_volley,
    draw_volley_details,
    form,
)
from ..scene.controls.selection import stored_in_hand
from ..scene.controls.settings import settings_of
from ..scene.core.stamps import Role
from .panels import FoldedPanel


class SHIELD_CAST_PT_volley(FoldedPanel):
    bl_label = "Volley"
    bl_parent_id = "SHIELD_CAST_PT_shields"

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        settings = settings_of(context).volley
        volley = stored_in_hand(context, Role.VOLLEY)
        draw_volley(layout, volley or settings)
        if volley:
            layout.prop(volley, '["speed"]', text="Speed")
            layout.operator("shield_cast.shoot_here", icon="PIVOT_CURSOR")
            return
        draw_switches(layout, settings, "use_speed")
        if settings.use_speed:
            layout.prop(settings, "speed")
        draw_range(layout, settings)


class SHIELD_CAST_PT_volley_shots(FoldedPanel):
    bl_label = "Shots"
    bl_parent_id = "SHIELD_CAST_PT_volley"

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        volley = stored_in_hand(context, Role.VOLLEY)
        if volley:
            column = layout.column(align=True)
            column.prop(volley, "color", text="Colour")
            column.prop(volley, '["glow"]', text="Glow")
            column.prop(volley, '["size"]', text="Size")
        draw_volley_details(layout, volley or settings_of(context).volley)


class SHIELD_CAST_PT_guard(FoldedPanel):
    bl_label = "Guard"
    bl_parent_id = "SHIELD_CAST_PT_shields"

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        settings = settings_of(context).guard
        draw_guard(layout, stored_in_hand(context, Role.GUARD) or settings)
        layout.prop(settings, "shots", placeholder="Volleys")
