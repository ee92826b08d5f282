"""The sidebar's panels for a fight. Each shows the volley or guard in hand, or else the next."""

from collections.abc import Mapping
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import ID, Object, UILayout, UIList

from ..scene.controls.layouts import draw_button, draw_fields, draw_options
from ..scene.controls.selection import stored_in_hand
from ..scene.controls.watching import is_outdated
from ..scene.core.options import options_in
from ..scene.core.stamps import Role, stamp_of
from ..scene.core.timeline import seen_at
from ..scene.core.values import Look
from ..scene.guard.layers import INFLUENCE
from ..scene.guard.recipe import GuardOptions
from ..scene.impacts.recipe import WearOptions
from ..scene.impacts.records import impact_list, records_of

_KIND_ICONS = {
    "SHIELD": "MESH_CIRCLE",
    "CYLINDER": "MESH_CYLINDER",
    "SPHERE": "MESH_UVSPHERE",
    "ELLIPSOID": "META_ELLIPSOID",
    "HULL": "MESH_ICOSPHERE",
    "BODY": "ERROR",
}


_WEAR = options_in(WearOptions)
_RANGE = ("use_range", "frame_start", "frame_end")


def _main_button(layout: UILayout) -> UILayout:
    row = layout.row(align=True)
    row.scale_y = 1.5
    return row


def _draw_stored(layout: UILayout, obj: Object) -> None:
    row = layout.row(align=True)
    if is_outdated(obj):
        row.label(text=iface_("{}: changed").format(obj.name), icon="ERROR", translate=False)
    else:
        row.label(text=obj.name, icon="CHECKMARK", translate=False)
    draw_button(row, "update", {"name": obj.name}, text="", icon="FILE_REFRESH")
    draw_button(row, "remove", {"name": obj.name}, text="", icon="X")


def shields(layout: UILayout, settings: Any) -> None:
    layout.use_property_split = False
    column = layout.column(align=True)
    _main_button(column).operator("shield_cast.add_shields", icon="MESH_CIRCLE")
    hands = column.row(align=True)
    hands.active = bpy.context.mode != "POSE"
    hands.prop(settings, "hands", expand=True)
    column.prop(settings, "volume", text="")
    _main_button(layout).operator("shield_cast.add_volley", icon="FORCE_WIND")
    if stored := stored_in_hand(Role.VOLLEY):
        _draw_stored(layout, stored)
    _main_button(layout).operator("shield_cast.guard", icon="FAKE_USER_OFF")
    if stored := stored_in_hand(Role.GUARD):
        _draw_stored(layout, stored)
        layout.prop(stored, f'["{INFLUENCE}"]', text="Influence")
    layout.operator("shield_cast.add_force_field", icon="SHADING_WIRE")
    if not any(obj.pose for obj in bpy.context.scene.objects):
        layout.operator("shield_cast.demo", icon="SCENE_DATA")


def volley(layout: UILayout, settings: Any) -> None:
    stored = stored_in_hand(Role.VOLLEY)
    names = ("count", "at", "guard", "rhythm", "seed", *_WEAR, "use_speed", "speed", *_RANGE)
    draw_options(layout, settings.volley, *names, stored=stored)
    if stored:
        layout.operator("shield_cast.shoot_here", icon="PIVOT_CURSOR")


def volley_shots(layout: UILayout, settings: Any) -> None:
    if stored := stored_in_hand(Role.VOLLEY):
        column = layout.column(align=True)
        column.prop(stored, "color", text="Colour")
        draw_fields(column, stored, {"glow": "Glow", "size": "Size"})
    names = ("sparks", "lights", "miss_share", "body_share", "model", "turn_guns")
    draw_options(
        layout, settings.volley, *names, "response", "max_bounces", "lifetime", stored=stored
    )


def guard(layout: UILayout, settings: Any) -> None:
    draw_options(
        layout, settings.guard, *options_in(GuardOptions), stored=stored_in_hand(Role.GUARD)
    )
    layout.prop(settings.guard, "shots", placeholder="Volleys")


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
        draw_button(row, "update_impacts", {"name": name}, text="", icon="FILE_REFRESH")
        draw_button(row, "clear_impacts", {"name": name}, text="", icon="X")


def impacts(layout: UILayout, settings: Any) -> None:
    settings = settings.impacts
    shots = layout.column(align=True)
    if not settings.projectile:
        shots.prop(settings, "projectiles", text="Shots", placeholder="Collection")
    if settings.projectile or not settings.projectiles:
        shots.prop(settings, "projectile", text="Shots" if settings.projectile else "Or One")
    draw_options(layout, settings, "response", "bounciness", "fall")
    row = layout.row(align=True)
    row.operator("shield_cast.find_impacts", icon="FORCE_FORCE")
    if not (found := impact_list(bpy.context.scene, settings.name)):
        return
    if len(records := records_of(bpy.context.scene)) > 1:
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


def impact_search(layout: UILayout, settings: Any) -> None:
    draw_options(
        layout,
        settings.impacts,
        *("name", "targets", "collection", "body_response", "scenery_response"),
        *("own_size", "radius", "substeps", *_WEAR, "shields"),
        *("end_ricochets", "max_bounces", "lifetime", *_RANGE),
    )


def impact_look(layout: UILayout, settings: Any) -> None:
    look = [name for name in options_in(Look) if name != "pattern"]
    draw_options(layout, settings.impacts, *look, "duration", "sparks", "lights", "ride", "markers")
