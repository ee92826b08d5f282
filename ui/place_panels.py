"""The sidebar's first panel, Place & Raycast, with the solver's limits and its subpanels."""

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, UILayout

from ..errors import ShieldCastError
from ..operators.context import get_settings
from ..operators.layouts import draw_options, use_form_layout
from ..operators.limits import LIMITS, read_shown_settings
from ..scene.common.choices import NO_OBJECT, SourceType, Spawn, Volume
from ..scene.common.lookup import format_length, is_linked
from ..scene.common.options import get_options
from ..scene.shields.motion import ResultSettings
from ..scene.shields.volumes.commands import add_cylinder
from .layouts import SidebarPanel, add_button_row, draw_update_button


class SHIELD_CAST_PT_place(SidebarPanel):
    """Draws Place Shield and Raycast, what they place, the solver's limits, and Update.

    It has the same rows whatever is selected, so no button below it moves.
    """

    bl_label = "Place & Raycast"
    bl_options = set()

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        settings = get_settings()
        column = layout.column(align=True)
        row = add_button_row(column)
        row.operator("shield_cast.place_shield", icon="MESH_CIRCLE")
        row.operator("shield_cast.raycast", icon="SNAP_NORMAL")
        row = column.row(align=True)
        row.use_property_split = False
        for kind in Spawn:
            if kind not in NO_OBJECT:
                row.prop_enum(settings, "spawn", kind)
        draw_options(layout, settings, "template", "reach", "aim")
        _draw_solver(layout)
        draw_update_button(layout)


def _draw_solver(layout: UILayout) -> None:
    """Draw the limits of the selected shield, or else of the next, and how its bisection goes."""
    settings = get_settings()
    shown = read_shown_settings()
    column = layout.column(align=True)
    column.use_property_split = False
    for name in LIMITS:
        column.prop(settings, f"selected_{name}" if shown else name)
    readout = iface_("For the next shield")
    is_short = False
    if shown:
        shield, shield_settings = shown
        column.enabled = not (shield_settings.is_baked or is_linked(shield))
        column.active = not shield_settings.motion.get_status()
        readout, is_short = _describe_solve(shield_settings)
    row = layout.row()
    row.alert = is_short
    row.label(text=readout, translate=False)
    draw_options(layout, settings, "show_steps")


def _describe_solve(settings: ResultSettings) -> tuple[str, bool]:
    """Return a line on how a shield is solved, and whether that falls short of its tolerance."""
    if settings.is_baked:
        return iface_("Baked: Clear Bake to change these"), False
    if settings.motion.get_status():
        return iface_("Live, so it is solved exactly"), False
    depsgraph = bpy.context.evaluated_depsgraph_get()
    try:
        pose = settings.target.solve_now([settings.source], depsgraph).poses[0]
    except ShieldCastError:
        return iface_("Cannot be solved: Update says why"), True
    text = iface_("Iterations: {}, error ≤ {}")
    return text.format(int(pose.iterations), format_length(float(pose.error))), not pose.converged


class SHIELD_CAST_PT_place_options(SidebarPanel):
    """Draws where the rays start, and which volume they meet."""

    bl_label = "Options"
    bl_parent_id = "SHIELD_CAST_PT_place"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        settings = get_settings()
        layout.prop(settings, "source_type")
        if settings.source_type == SourceType.VERTEX_GROUP:
            if context.active_object:
                layout.prop_search(settings, "vertex_group", context.active_object, "vertex_groups")
            else:
                layout.prop(settings, "vertex_group")
        layout.prop(settings, "cylinder", placeholder="Nearest")
        draw_options(layout, settings, "count", "spread", "caps", "live")


class SHIELD_CAST_PT_raycast(SidebarPanel):
    """Draws what Raycast can hit."""

    bl_label = "Raycast Targets"
    bl_parent_id = "SHIELD_CAST_PT_place_options"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout).column()
        checkboxes = ("pin", "smooth", "backfaces", "skip_limb", "shields")
        draw_options(layout, get_settings(), "targets", "collection", "on_miss", *checkboxes)


class SHIELD_CAST_PT_new_volume(SidebarPanel):
    """Draws a button for each kind of volume, and how the next one is fitted."""

    bl_label = "New Volume"
    bl_parent_id = "SHIELD_CAST_PT_place_options"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        grid = layout.grid_flow(columns=2, row_major=True, align=True)
        for kind in Volume:
            grid.operator(f"shield_cast.add_{kind.lower()}", text=kind.label, icon="ADD")
        draw_options(layout, get_settings(), *get_options(add_cylinder))


class SHIELD_CAST_PT_overlay(SidebarPanel):
    """Draws the overlay's switch, and the choice of the operator that it previews."""

    bl_label = "Preview"
    bl_parent_id = "SHIELD_CAST_PT_place_options"

    def draw_header(self, context: Context) -> None:
        self.layout.prop(context.window_manager, "shield_cast_overlay", text="")

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        layout.row().prop(get_settings(), "preview", expand=True)


CLASSES = (
    SHIELD_CAST_PT_place,
    SHIELD_CAST_PT_place_options,
    SHIELD_CAST_PT_raycast,
    SHIELD_CAST_PT_new_volume,
    SHIELD_CAST_PT_overlay,
)
