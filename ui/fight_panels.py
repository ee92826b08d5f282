"""The sidebar's panels for a fight. Each shows the volley or guard in hand, or else the next."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Object, UILayout, UIList

from ..scene.controls.layouts import draw_button, draw_fields, draw_options
from ..scene.controls.selection import stored_in_hand
from ..scene.controls.watching import is_outdated
from ..scene.core.options import options_in
from ..scene.core.stamps import STAMP, Role, local_objects
from ..scene.core.timeline import seen_at
from ..scene.core.values import Look
from ..scene.guard.layers import INFLUENCE
from ..scene.guard.recipe import GuardOptions
from ..scene.impacts.recipe import WearOptions
from ..scene.impacts.records import IMPACTS, fight_object, kept_table, stored_impacts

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
    if is_outdated():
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
    names = ("sparks", "lights", "miss_share", "body_share", "model", "turn_guns", "markers")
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
        fight = fight_object()
        assert fight
        (hit,) = stored_impacts(fight, slice(index, index + 1))
        row = layout.split(factor=0.7)
        icon = "MOD_EXPLODE" if hit.broke else _KIND_ICONS.get(hit.kind, "MESH_CUBE")
        row.label(text=hit.name, icon=icon, translate=False)
        row.label(text=format(seen_at(hit.frame), ".1f"), translate=False)


def impacts(layout: UILayout, settings: Any) -> None:
    settings = settings.impacts
    shots = layout.column(align=True)
    if not settings.projectile:
        shots.prop(settings, "projectiles", text="Shots", placeholder="Collection")
    if settings.projectile or not settings.projectiles:
        shots.prop(settings, "projectile", text="Shots" if settings.projectile else "Or One")
    draw_options(layout, settings, "response", "bounciness", "fall")
    layout.operator("shield_cast.find_impacts", icon="FORCE_FORCE")
    for search in local_objects(Role.SEARCH):
        _draw_stored(layout, search)
    if not (fight := fight_object()):
        return
    entries = fight[STAMP]
    layout.template_list(
        "SHIELD_CAST_UL_impacts",
        "",
        kept_table(fight, IMPACTS),
        "vertices",
        settings,
        "shown",
        rows=3,
    )
    layout.operator("shield_cast.break_here", icon="MOD_EXPLODE")
    if entries["reached_body"]:
        text = iface_("{} reached {}").format(entries["reached_body"], entries["body"])
        layout.label(text=text, icon="ERROR", translate=False)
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
