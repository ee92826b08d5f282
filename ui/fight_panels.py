"""The sidebar's panels for a fight. Each shows the volley or guard in hand, or else the next."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Object, UILayout, UIList

from ..operators.layouts import draw_button, draw_fields, draw_options
from ..operators.selection import stored_in_hand
from ..operators.watching import is_outdated
from ..scene.common.metadata import METADATA_KEY, Role, local_objects
from ..scene.common.options import Arguments, options_in
from ..scene.common.timeline import seen_at
from ..scene.common.values import Look
from ..scene.fight.guard.constraints import INFLUENCE
from ..scene.fight.guard.settings import GuardOptions
from ..scene.fight.impacts.records import IMPACTS, fight_object, kept_table, stored_impacts
from ..scene.fight.impacts.settings import WearOptions
from ..scene.shields.look.wear import CUE
from .shot_list import draw_shot_list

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


def _draw_removable(layout: UILayout, text: str, command: str, arguments: Arguments) -> None:
    row = layout.row(align=True)
    row.label(text=text, translate=False)
    draw_button(row, command, arguments, text="", icon="X", emboss=False)


def _draw_stored(layout: UILayout, obj: Object) -> None:
    _draw_removable(layout, obj.name, "remove", {"name": obj.name})


def draw_if_out_of_date(layout: UILayout) -> bool:
    if is_outdated():
        row = layout.row()
        row.alert = True
        row.operator(
            "shield_cast.update_fight", text="Out of Date: Update Fight", icon="FILE_REFRESH"
        )
    return is_outdated()


def shields(layout: UILayout, settings: Any) -> None:
    _main_button(layout).operator("shield_cast.add_shields", icon="MESH_CIRCLE")
    hands = layout.row()
    hands.active = bpy.context.mode != "POSE"
    hands.prop(settings, "hands", expand=True)
    layout.prop(settings, "volume")
    _main_button(layout).operator("shield_cast.add_volley", icon="FORCE_WIND")
    _main_button(layout).operator("shield_cast.guard", icon="FAKE_USER_OFF")
    if stored := stored_in_hand(Role.VOLLEY):
        _draw_stored(layout, stored)
        draw_shot_list(layout, stored, settings)
    if not draw_if_out_of_date(layout) and fight_object():
        layout.operator("shield_cast.update_fight", icon="FILE_REFRESH")
    layout.operator("shield_cast.add_force_field", icon="SHADING_WIRE")
    if not any(obj.pose for obj in bpy.context.scene.objects):
        layout.operator("shield_cast.demo", icon="SCENE_DATA")


def volley(layout: UILayout, settings: Any) -> None:
    stored = stored_in_hand(Role.VOLLEY)
    aim = ["at", "miss_share", "body_share"]
    # Until there is a guard to leave a volley out of, the Guard button is the one way to get one.
    aim += ["guard"] if local_objects(Role.GUARD) or settings.volley.guard else []
    timing = ("rhythm", "seed", "use_speed", "speed", *_RANGE)
    draw_options(layout, settings.volley, "count", *aim, *timing, *_WEAR, stored=stored)


def volley_shots(layout: UILayout, settings: Any) -> None:
    if stored := stored_in_hand(Role.VOLLEY):
        draw_fields(layout, stored, {"size": "Size"})
    flight = ("arc", "swerve", "model", "response", "max_bounces", "use_lifetime", "lifetime")
    shown = ("sparks", "lights", "scorch", "turn_guns", "markers")
    draw_options(layout, settings.volley, *flight, *shown, stored=stored)


def guard(layout: UILayout, settings: Any) -> None:
    stored = stored_in_hand(Role.GUARD)
    assert stored
    _draw_stored(layout, stored)
    draw_fields(layout, stored, {INFLUENCE: "Influence"})
    draw_options(layout, settings.guard, *options_in(GuardOptions), stored=stored)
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
    if fight := fight_object():
        table = kept_table(fight, IMPACTS)
        layout.template_list(
            "SHIELD_CAST_UL_impacts", "", table, "vertices", settings.impacts, "shown", rows=3
        )
        if reached := fight[METADATA_KEY]["reached_body"]:
            text = iface_("{} reached {}").format(reached, fight[METADATA_KEY]["body"])
            layout.label(text=text, icon="ERROR", translate=False)
        else:
            layout.label(text="None reached the body", icon="CHECKMARK")
    layout.operator("shield_cast.break_here", icon="MOD_EXPLODE")
    for shield in (obj for obj in bpy.context.scene.objects if CUE in obj):
        text = iface_("{} breaks on {:.0f}").format(shield.name, shield[CUE])
        _draw_removable(layout, text, "cancel_break", {"shield": shield.name})


def own_shots(layout: UILayout, settings: Any) -> None:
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


def impact_search(layout: UILayout, settings: Any) -> None:
    draw_options(
        layout,
        settings.impacts,
        *("name", "targets", "collection", "body_response", "scenery_response"),
        *("own_size", "radius", "substeps", *_WEAR, "shields"),
        *("end_ricochets", "max_bounces", "lifetime", *_RANGE),
    )


def impact_look(layout: UILayout, settings: Any) -> None:
    look = [name for name in options_in(Look) if name not in {"pattern", "colour"}]
    layout.prop(settings.impacts, "colour", text="Flash")
    draw_options(
        layout, settings.impacts, *look, "duration", "sparks", "lights", "scorch", "ride", "markers"
    )
