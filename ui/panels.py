"""The sidebar's panels for placing: the common controls first, the rest folded away."""

from typing import Any

from bpy.types import Context, Object, Panel

from ..operators.base import form
from ..operators.layouts import draw_aim, draw_look, draw_switches, draw_targets
from ..scene.cylinders import cylinder_of
from ..scene.records import KEY, Role
from ..scene.results import objects_with
from ..scene.settings import settings_of
from ..scene.wording import length_text
from ..solvers.checks import ShieldCastError

CATEGORY = "Shield Cast"


class SidebarPanel(Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = CATEGORY


class FoldedPanel(SidebarPanel):
    bl_options = {"DEFAULT_CLOSED"}


class SHIELD_CAST_PT_place(SidebarPanel):
    bl_label = "Place"

    def draw(self, context: Context) -> None:
        layout, settings = form(self.layout), settings_of(context)
        buttons = layout.column(align=True)
        main = buttons.row(align=True)
        main.scale_y = 1.5
        main.operator("shield_cast.place_shield", icon="MESH_CIRCLE")
        buttons.operator("shield_cast.raycast", icon="SNAP_NORMAL")
        layout.prop(settings, "source_type")
        if settings.source_type == "VERTEX_GROUP" and context.active_object:
            layout.prop_search(settings, "vertex_group", context.active_object, "vertex_groups")
        draw_aim(layout, settings)
        layout.prop(settings, "live")
        if not context.scene.objects:
            layout.operator("shield_cast.demo", icon="SCENE_DATA")


class SHIELD_CAST_PT_look(FoldedPanel):
    bl_label = "Result"
    bl_parent_id = "SHIELD_CAST_PT_place"

    def draw(self, context: Context) -> None:
        draw_look(form(self.layout), settings_of(context))


class SHIELD_CAST_PT_cylinder(FoldedPanel):
    bl_label = "Cylinder"
    bl_parent_id = "SHIELD_CAST_PT_place"

    def draw(self, context: Context) -> None:
        layout, settings = form(self.layout), settings_of(context)
        layout.prop(settings, "cylinder", text="Use", placeholder="Nearest")
        layout.prop(settings, "caps")
        if cylinder := _cylinder_in_hand(context):
            column = layout.column(align=True)
            column.use_property_decorate = True
            column.label(text=cylinder.name, icon="MESH_CYLINDER", translate=False)
            column.prop(cylinder, '["radius"]', text="Radius")
            column.prop(cylinder, '["height"]', text="Height")
            if cylinder.scale[:] != (1, 1, 1):
                _draw_true_size(column, cylinder)
        layout.separator()
        layout.operator("shield_cast.add_cylinder", icon="ADD")
        layout.prop(settings, "margin")
        draw_switches(layout, settings, "follow", "whole_clip")


def _cylinder_in_hand(context: Context) -> Object | None:
    """The active cylinder, the chosen one, the selected shield's, or the only one."""
    shields = objects_with(Role.RESULT, context.selected_objects)[:1]
    used = [shield[KEY]["recipe"]["target"].get("cylinder") for shield in shields]
    everyone = objects_with(Role.CYLINDER)
    likely = [context.active_object, settings_of(context).cylinder, *used]
    return next((obj for obj in likely if obj in everyone), everyone[0] if everyone else None)


def _draw_true_size(layout: Any, obj: Object) -> None:
    try:
        cylinder = cylinder_of(obj)
    except ShieldCastError:
        layout.label(text="Uneven or zero scale", icon="ERROR")
    else:
        layout.label(text=f"Scaled: {length_text(cylinder.radius)}, {length_text(cylinder.height)}")


class SHIELD_CAST_PT_raycast(FoldedPanel):
    bl_label = "Raycast"
    bl_parent_id = "SHIELD_CAST_PT_place"

    def draw(self, context: Context) -> None:
        layout, settings = form(self.layout), settings_of(context)
        draw_targets(layout, settings)
        draw_switches(layout, settings, "pin", "smooth", "backfaces", "skip_limb")


class SHIELD_CAST_PT_overlay(FoldedPanel):
    bl_label = "Preview"
    bl_parent_id = "SHIELD_CAST_PT_place"

    def draw_header(self, context: Context) -> None:
        self.layout.prop(context.window_manager, "shield_cast_overlay", text="")

    def draw(self, context: Context) -> None:
        self.layout.row().prop(settings_of(context), "preview", expand=True)


class SHIELD_CAST_PT_solver(FoldedPanel):
    bl_label = "Solver"

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, settings_of(context)
        column = layout.column(align=True)
        column.prop(settings, "tolerance")
        column.prop(settings, "max_iterations")
        layout.prop(settings, "show_steps")
        if settings.last_iterations >= 0:
            column = layout.box().column(align=True)
            column.label(text=f"Iterations: {settings.last_iterations}")
            column.label(text=f"Error: up to {length_text(settings.last_error)}")
