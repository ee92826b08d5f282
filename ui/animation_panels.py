"""The sidebar's panels for what has been placed: following, baking, impacts and export."""

from typing import Any

from bpy.types import Context, Object, UILayout, UIList

from ..operators.base import form
from ..operators.layouts import draw_look, draw_switches, draw_targets
from ..scene.commands import selected_results
from ..scene.keys import is_baked
from ..scene.pins import looks_outdated
from ..scene.recipes import CylinderTarget, Recipe
from ..scene.records import Role, read_recipe
from ..scene.results import find_collection
from ..scene.settings import settings_of
from ..solvers.checks import ShieldCastError
from .panels import FoldedPanel, SidebarPanel

_KIND_ICONS = {"SHIELD": "MESH_CIRCLE", "CYLINDER": "MESH_CYLINDER", "BODY": "ERROR"}


def _draw_range(layout: UILayout, settings: Any) -> None:
    draw_switches(layout, settings, "use_range")
    if settings.use_range:
        column = layout.column(align=True)
        column.prop(settings, "frame_start")
        column.prop(settings, "frame_end")


class SHIELD_CAST_PT_selected(SidebarPanel):
    bl_label = "Selected Result"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(selected_results(context))

    def draw(self, context: Context) -> None:
        layout, results = form(self.layout), selected_results(context)
        result = context.active_object if context.active_object in results else results[0]
        assert result
        more = f" (+{len(results) - 1})" if len(results) > 1 else ""
        layout.label(text=result.name + more, icon="OBJECT_DATA", translate=False)
        try:
            self._draw_result(context, result, read_recipe(result))
        except ShieldCastError:
            layout.label(text="Cannot be solved again", icon="ERROR")
        row = layout.row(align=True)
        row.operator("shield_cast.update")
        row.operator("shield_cast.remove")

    def _draw_result(self, context: Context, result: Object, recipe: Recipe) -> None:
        layout = self.layout
        column = layout.column(align=True)
        column.use_property_decorate = True
        column.prop(result, '["offset"]', text="Offset")
        column.prop(result, '["roll"]', text="Roll")
        if recipe.pin and looks_outdated(recipe.pin, context.evaluated_depsgraph_get()):
            layout.label(text="The topology changed", icon="ERROR")
            layout.operator("shield_cast.pin", text="Pin Again", icon="PINNED")
        elif is_baked(result):
            layout.label(text="Baked", icon="KEYFRAME_HLT")
        elif recipe.pin:
            layout.label(text="Pinned" if recipe.live else "Pinned: bake to follow", icon="PINNED")
        elif recipe.live:
            layout.label(text="Live", icon="DRIVER")
        elif isinstance(recipe.target, CylinderTarget):
            layout.operator("shield_cast.make_live", icon="DRIVER")
        else:
            layout.operator("shield_cast.pin", icon="PINNED")


class SHIELD_CAST_PT_bake(FoldedPanel):
    bl_label = "Bake & Export"

    def draw(self, context: Context) -> None:
        layout, settings = form(self.layout), settings_of(context).bake
        row = layout.row(align=True)
        row.operator("shield_cast.bake")
        row.operator("shield_cast.clear_bake", text="Clear")
        layout.prop(settings, "smoothing", text="Smooth")
        layout.prop(settings, "on_miss", text="On Miss")
        _draw_range(layout, settings)
        layout.operator("shield_cast.export", icon="EXPORT")


class SHIELD_CAST_UL_impacts(UIList):
    def draw_item(
        self,
        context: Any,
        layout: Any,
        data: Any,
        item: Any,
        icon: Any,
        active_data: Any,
        active_property: Any,
        index: Any = 0,
        flt_flag: Any = 0,
    ) -> None:
        kind = item.get("impact_kind", "")
        row = layout.split(factor=0.7)
        icon = _KIND_ICONS.get(kind, "MESH_CUBE")
        row.label(text=item.get("impact_projectile", item.name), icon=icon, translate=False)
        row.label(text=f"{item.get('impact_frame', 0):.1f}")


class SHIELD_CAST_PT_impacts(FoldedPanel):
    bl_label = "Impacts"

    def draw(self, context: Context) -> None:
        layout, settings = form(self.layout), settings_of(context).impacts
        layout.prop(settings, "projectiles", text="Shots")
        draw_targets(layout, settings)
        layout.operator("shield_cast.find_impacts", icon="FORCE_FORCE")
        if not (collection := find_collection(Role.IMPACT)):
            return
        layout.template_list("SHIELD_CAST_UL_impacts", "", collection, "objects", settings, "shown")
        through = sum(flare.get("impact_kind") == "BODY" for flare in collection.objects)
        if through:
            layout.label(text=f"{through} reached the body", icon="ERROR")
        else:
            layout.label(text="None reached the body", icon="CHECKMARK")


class SHIELD_CAST_PT_impact_search(FoldedPanel):
    bl_label = "Search"
    bl_parent_id = "SHIELD_CAST_PT_impacts"

    def draw(self, context: Context) -> None:
        layout, settings = form(self.layout), settings_of(context).impacts
        layout.prop(settings, "radius")
        layout.prop(settings, "substeps")
        draw_switches(layout, settings, "shields")
        _draw_range(layout, settings)


class SHIELD_CAST_PT_impact_look(FoldedPanel):
    bl_label = "Result"
    bl_parent_id = "SHIELD_CAST_PT_impacts"

    def draw(self, context: Context) -> None:
        layout, settings = form(self.layout), settings_of(context).impacts
        draw_look(layout, settings)
        layout.prop(settings, "duration")
        draw_switches(layout, settings, "ride", "markers")
