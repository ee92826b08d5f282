"""The sidebar's panels for baking, export and impacts."""

from collections.abc import Mapping
from typing import Any

from bpy.app.translations import pgettext_iface as iface_
from bpy.types import ID, Context, UILayout, UIList

from ..scene.controls.layouts import (
    draw_look,
    draw_range,
    draw_response,
    draw_switches,
    draw_targets,
    draw_verbs,
    draw_wear,
    form,
)
from ..scene.controls.settings import settings_of
from ..scene.controls.watching import is_outdated
from ..scene.core.stamps import Role, stamp_of
from ..scene.core.timeline import seen_at
from ..scene.impacts.records import impact_list, records_of
from .panels import FoldedPanel

_KIND_ICONS = {
    "SHIELD": "MESH_CIRCLE",
    "CYLINDER": "MESH_CYLINDER",
    "SPHERE": "MESH_UVSPHERE",
    "ELLIPSOID": "META_ELLIPSOID",
    "HULL": "MESH_ICOSPHERE",
    "BODY": "ERROR",
}


class SHIELD_CAST_PT_bake(FoldedPanel):
    bl_label = "Bake & Export"

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        settings = settings_of(context).bake
        row = layout.row(align=True)
        row.operator("shield_cast.bake")
        row.operator("shield_cast.clear_bake", text="Clear")
        layout.prop(settings, "smoothing", text="Smooth")
        layout.prop(settings, "on_miss", text="On Miss")
        draw_range(layout, settings)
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
        found = impact_list(context.scene, active_data.name)
        assert found
        (name, kind, frame) = found.entry(index)
        row = layout.split(factor=0.7)
        icon = "MOD_EXPLODE" if index in found.breaking else _KIND_ICONS.get(kind, "MESH_CUBE")
        row.label(text=name, icon=icon, translate=False)
        row.label(text=format(seen_at(frame), ".1f"), translate=False)


def _draw_searches(layout: UILayout, records: Mapping[str, ID], shown: ID) -> None:
    for name, record in records.items():
        row = layout.row(align=True)
        icon = "ERROR" if is_outdated(record) else "NONE"
        label = name or iface_("Unnamed")
        pick: Any = row.operator(
            "wm.context_set_string", text=label, icon=icon, depress=record == shown, translate=False
        )
        pick.data_path = "scene.shield_cast.impacts.name"
        pick.value = name
        draw_verbs(row, Role.LOG, name)


class SHIELD_CAST_PT_impacts(FoldedPanel):
    bl_label = "Impacts"

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        settings = settings_of(context).impacts
        shots = layout.column(align=True)
        if not settings.projectile:
            shots.prop(settings, "projectiles", text="Shots", placeholder="Collection")
        if settings.projectile or not settings.projectiles:
            shots.prop(settings, "projectile", text="Shots" if settings.projectile else "Or One")
        draw_response(layout, settings)
        row = layout.row(align=True)
        row.operator("shield_cast.find_impacts", icon="FORCE_FORCE")
        if not (found := impact_list(context.scene, settings.name)):
            return
        if len(records := records_of(context.scene)) > 1:
            _draw_searches(layout.column(align=True), records, found.holder)
        else:
            row.operator("shield_cast.clear_impacts", text="", icon="X")
        layout.template_list(
            "SHIELD_CAST_UL_impacts", "", found.holder, found.rows, settings, "shown", rows=3
        )
        layout.operator("shield_cast.break_here", icon="MOD_EXPLODE")
        if records and is_outdated(found.holder):
            layout.label(text="Changed: find again", icon="ERROR")
        elif found.reached_body:
            layout.label(
                text=iface_("{} reached {}").format(
                    found.reached_body, stamp_of(found.holder).get("body", iface_("the body"))
                ),
                icon="ERROR",
                translate=False,
            )
        else:
            layout.label(text="None reached the body", icon="CHECKMARK")


class SHIELD_CAST_PT_impact_search(FoldedPanel):
    bl_label = "Search"
    bl_parent_id = "SHIELD_CAST_PT_impacts"

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        settings = settings_of(context).impacts
        layout.prop(settings, "name")
        draw_targets(layout, settings)
        layout.prop(settings, "body_response", text="On Body")
        layout.prop(settings, "scenery_response")
        radius = layout.row()
        radius.active = not settings.own_size
        radius.prop(settings, "radius")
        layout.prop(settings, "substeps")
        draw_wear(layout, settings)
        draw_switches(layout, settings, "own_size", "shields", "end_ricochets")
        if settings.end_ricochets:
            layout.prop(settings, "max_bounces")
            layout.prop(settings, "lifetime")
        draw_range(layout, settings)


class SHIELD_CAST_PT_impact_look(FoldedPanel):
    bl_label = "Flares"
    bl_parent_id = "SHIELD_CAST_PT_impacts"

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        settings = settings_of(context).impacts
        draw_look(layout, settings, is_flare=True)
        layout.prop(settings, "duration")
        layout.prop(settings, "sparks")
        draw_switches(layout, settings, "lights", "ride", "markers")
