"""The sidebar's panels for baking, export and impacts."""

from typing import Any

from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, UILayout, UIList

from ..scene.controls.layouts import draw_look, draw_switches, draw_targets, form
from ..scene.controls.settings import settings_of
from ..scene.model.stamps import Role
from ..scene.results.objects import find_collection
from .panels import FoldedPanel

_KIND_ICONS = {
    "SHIELD": "MESH_CIRCLE",
    "CYLINDER": "MESH_CYLINDER",
    "SPHERE": "MESH_UVSPHERE",
    "BODY": "ERROR",
}


def _draw_range(layout: UILayout, settings: Any) -> None:
    draw_switches(layout, settings, "use_range")
    if settings.use_range:
        column = layout.column(align=True)
        column.prop(settings, "frame_start")
        column.prop(settings, "frame_end")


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
        row.label(text=format(item.get("impact_frame", 0), ".1f"), translate=False)


class SHIELD_CAST_PT_impacts(FoldedPanel):
    bl_label = "Impacts"

    def draw(self, context: Context) -> None:
        layout, settings = form(self.layout), settings_of(context).impacts
        layout.prop(settings, "projectiles", text="Shots")
        draw_targets(layout, settings)
        layout.operator("shield_cast.find_impacts", icon="FORCE_FORCE")
        if not (collection := find_collection(Role.FLARE)):
            return
        layout.template_list("SHIELD_CAST_UL_impacts", "", collection, "objects", settings, "shown")
        through = sum(flare.get("impact_kind") == "BODY" for flare in collection.objects)
        if through:
            layout.label(
                text=iface_("{} reached the body").format(through), translate=False, icon="ERROR"
            )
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
