"""The sidebar's panels for placing: the common controls first, the rest folded away."""

from contextlib import suppress

from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, Depsgraph, Object, Panel, UILayout

from ..errors import ShieldCastError
from ..scene.blender.arrays import triple
from ..scene.blender.wording import length_text
from ..scene.controls.layouts import draw_aim, draw_look, draw_switches, draw_targets, form
from ..scene.controls.selection import selected_results
from ..scene.controls.settings import settings_of
from ..scene.model.choices import SourceType
from ..scene.model.stamps import is_volume
from ..scene.motion.recipes import read_recipe
from ..scene.targets.kinds import volume_kind
from ..solvers.vectors import length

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
        if settings.source_type == SourceType.VERTEX_GROUP and context.active_object:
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
        if volume := _volume_in_hand(context):
            _draw_volume(layout.column(align=True), volume, context.evaluated_depsgraph_get())
        layout.separator()
        layout.operator("shield_cast.add_cylinder", icon="ADD")
        layout.prop(settings, "margin")
        draw_switches(layout, settings, "follow", "whole_clip")


def _volume_in_hand(context: Context) -> Object | None:
    """The active volume, the chosen one, the selected shield's, or the first."""
    likely = [context.active_object, settings_of(context).cylinder]
    for shield in selected_results(context)[:1]:
        with suppress(ShieldCastError):
            likely += read_recipe(shield).target.members()
    everyone = list(filter(is_volume, context.scene.objects))
    return next((obj for obj in [*likely, *everyone] if obj in everyone), None)


def _draw_volume(layout: UILayout, volume: Object, depsgraph: Depsgraph) -> None:
    kind = volume_kind(volume)
    layout.use_property_decorate = True
    layout.label(text=volume.name, icon=kind.ICON, translate=False)
    for dimension in kind.EXTENTS:
        layout.prop(volume, f'["{dimension}"]', text=dimension.label)
    if triple(volume.scale) == (1, 1, 1):
        return
    try:
        half_sizes = length(kind(volume).matrix(depsgraph)[:3, :3])
    except ShieldCastError:
        layout.label(text="Uneven or zero scale", icon="ERROR")
        return
    sizes = [half_sizes[extent.axes[0]] * extent.per_unit for extent in kind.EXTENTS.values()]
    layout.label(
        text=iface_("Scaled: {}").format(", ".join(map(length_text, sizes))), translate=False
    )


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
            column.label(text=iface_("Iterations: {}").format(settings.last_iterations))
            column.label(text=iface_("Error: up to {}").format(length_text(settings.last_error)))
