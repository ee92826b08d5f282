"""The sidebar's Place & Raycast panel with its subpanels, and the Solver panel."""

from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context

from ..operators.context import get_settings
from ..operators.layouts import draw_options, use_form_layout
from ..scene.common.choices import SourceType, Volume
from ..scene.common.lookup import format_length
from ..scene.common.options import get_options
from ..scene.shields.volumes.commands import add_cylinder
from .layouts import SidebarPanel


class SHIELD_CAST_PT_place(SidebarPanel):
    """Draws Place Shield and Raycast, and where their rays start and point."""

    bl_label = "Place & Raycast"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        settings = get_settings()
        column = layout.column(align=True)
        column.operator("shield_cast.place_shield", icon="MESH_CIRCLE")
        column.operator("shield_cast.raycast", icon="SNAP_NORMAL")
        layout.prop(settings, "source_type")
        if settings.source_type == SourceType.VERTEX_GROUP and context.active_object:
            layout.prop_search(settings, "vertex_group", context.active_object, "vertex_groups")
        layout.prop(settings, "cylinder", placeholder="Nearest")
        draw_options(layout, settings, "aim", "count", "spread", "caps", "live")


class SHIELD_CAST_PT_raycast(SidebarPanel):
    """Draws what Raycast can hit."""

    bl_label = "Raycast"
    bl_parent_id = "SHIELD_CAST_PT_place"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        checkboxes = ("pin", "smooth", "backfaces", "skip_limb", "shields")
        draw_options(layout, get_settings(), "targets", "collection", "on_miss", *checkboxes)


class SHIELD_CAST_PT_new_volume(SidebarPanel):
    """Draws a button for each kind of volume, and how the next one is fitted."""

    bl_label = "New Volume"
    bl_parent_id = "SHIELD_CAST_PT_place"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        grid = layout.grid_flow(columns=2, row_major=True, align=True)
        for kind in Volume:
            grid.operator(f"shield_cast.add_{kind.lower()}", text=kind.label, icon="ADD")
        draw_options(layout, get_settings(), *get_options(add_cylinder))


class SHIELD_CAST_PT_overlay(SidebarPanel):
    """Draws the overlay's switch, and the choice of the operator that it previews."""

    bl_label = "Preview"
    bl_parent_id = "SHIELD_CAST_PT_place"

    def draw_header(self, context: Context) -> None:
        self.layout.prop(context.window_manager, "shield_cast_overlay", text="")

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        layout.row().prop(get_settings(), "preview", expand=True)


class SHIELD_CAST_PT_solver(SidebarPanel):
    """Draws the limits of the bisection, and how the last one went."""

    bl_label = "Solver"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        layout.use_property_split = False
        settings = get_settings()
        draw_options(layout, settings, "tolerance", "max_iterations", "show_steps")
        has_solved = settings.last_iterations >= 0
        if has_solved:
            column = layout.box().column(align=True)
            column.label(text=iface_("Iterations: {}").format(settings.last_iterations))
            column.label(text=iface_("Error: up to {}").format(format_length(settings.last_error)))


CLASSES = (
    SHIELD_CAST_PT_place,
    SHIELD_CAST_PT_raycast,
    SHIELD_CAST_PT_new_volume,
    SHIELD_CAST_PT_overlay,
    SHIELD_CAST_PT_solver,
)
