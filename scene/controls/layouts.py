"""Groups of options, laid out the same way in the redo panels and the sidebar.

`data` is an operator, which names things, or the scene's settings, which point to them.
"""

from dataclasses import fields
from typing import Any

import bpy
from bpy.types import Object, Operator, UILayout

from ..core.choices import NO_OBJECT, Fade, Response, Spawn, Targets
from ..core.stamps import STRENGTH, Role, is_volume
from ..guard.recipe import GuardOptions
from ..impacts.recipe import WearOptions
from ..volley.recipe import VolleyOptions
from ..wear.state import CUE


def form(layout: UILayout | None) -> UILayout:
    assert layout
    layout.use_property_split = True
    layout.use_property_decorate = False
    return layout


def draw_reference(layout: UILayout, data: Any, name: str, among: str) -> None:
    if isinstance(data, Operator):
        layout.prop_search(data, name, bpy.data, among)
    else:
        layout.prop(data, name)


def draw_aim(layout: UILayout, data: Any) -> None:
    layout.prop(data, "aim")
    column = layout.column(align=True)
    column.prop(data, "count")
    if data.count > 1:
        column.prop(data, "spread")


def draw_look(
    layout: UILayout, data: Any, *, can_curve: bool = True, is_flare: bool = False
) -> None:
    layout.prop(data, "spawn")
    if data.spawn == Spawn.OBJECT:
        draw_reference(layout, data, "template", "objects")
    elif data.spawn == Spawn.SHIELD:
        layout.prop(data, "shape")
        if can_curve:
            layout.prop(data, "curved")
        for name in ("colour", "glow") if is_flare else ("colour", "pattern", "glow"):
            layout.prop(data, name)
    elif data.spawn == Spawn.FLASH:
        layout.prop(data, "colour")
        layout.prop(data, "glow")
        draw_size(layout, data)
    elif data.spawn == Spawn.BEAM:
        for name in ("colour", "glow", "reach"):
            layout.prop(data, name)
    if data.spawn in NO_OBJECT:
        return
    column = layout.column(align=True)
    draw_size(column, data)
    column.prop(data, "offset")
    column.prop(data, "roll")


def draw_size(layout: UILayout, data: Any) -> None:
    layout.prop(data, "size", text="Size" if data.size else "Size (Auto)")


def draw_targets(layout: UILayout, data: Any) -> None:
    layout.prop(data, "targets")
    if data.targets == Targets.COLLECTION:
        draw_reference(layout, data, "collection", "collections")


def draw_switches(layout: UILayout, data: Any, *names: str) -> None:
    """Checkboxes at full width: beside a label column, the sidebar would cut their text off."""
    column = layout.column(align=True)
    column.use_property_split = False
    for name in names:
        column.prop(data, name)


def draw_response(layout: UILayout, data: Any) -> None:
    layout.prop(data, "response")
    if Response.BOUNCE in {data.response, data.body_response, data.scenery_response}:
        layout.prop(data, "bounciness")
        layout.prop(data, "fall")


def draw_energy(layout: UILayout, obj: Object) -> None:
    """The keyable look of one shield, force field or beam."""
    row = layout.row(align=True)
    row.prop(obj, f'["{STRENGTH}"]', text="Strength")
    is_up = obj[STRENGTH] >= 0.5
    key = row.operator(
        "shield_cast.key_strength", text="", icon="TRIA_DOWN_BAR" if is_up else "TRIA_UP_BAR"
    )
    key.field = is_volume(obj)
    key.fade = Fade.DOWN if is_up else Fade.UP
    column = layout.column(align=True)
    column.prop(obj, "color", text="Colour")
    column.prop(obj, '["glow"]', text="Glow")
    if "pattern" in obj:
        column.prop(obj, '["pattern"]', text="Pattern")
        row = layout.row(align=True)
        row.operator("shield_cast.break_here", icon="MOD_EXPLODE").shield = obj.name
        if CUE in obj:
            cancel = row.operator(
                "shield_cast.cancel_break", text=format(obj[CUE], ".0f"), icon="X"
            )
            cancel.shield = obj.name


def draw_verbs(layout: UILayout, role: Role, name: str) -> None:
    """Update and Remove, for a search, a volley or a guard."""
    update = layout.operator("shield_cast.update_stored", text="", icon="FILE_REFRESH")
    for button in (update, layout.operator("shield_cast.remove_stored", text="", icon="X")):
        button.role = role
        button.name = name


def draw_options(layout: UILayout, data: Any, group: Any, *names: str) -> None:
    """Of an operator, of the panel, or of an object that keeps them as custom properties."""
    declared = {part.name: part.metadata["property"] for part in fields(group)}
    for name in names:
        if isinstance(data, Object) and name in data:
            layout.prop(data, f'["{name}"]', text=declared[name]["name"])
        elif "type" in declared[name]:
            draw_reference(layout, data, name, "objects")
        elif not isinstance(data, Object):
            layout.prop(data, name)


def draw_volley(layout: UILayout, data: Any) -> None:
    draw_options(layout, data, VolleyOptions, "count", "at", "guard", "rhythm", "seed")
    draw_wear(layout, data)


def draw_wear(layout: UILayout, data: Any) -> None:
    column = layout.column(align=True)
    draw_options(column, data, WearOptions, "damage")
    if data.get("damage") if isinstance(data, Object) else data.damage:
        draw_options(column, data, WearOptions, "recharge", "recharge_delay")


def draw_guard(layout: UILayout, data: Any) -> None:
    draw_options(layout, data, GuardOptions, "top_speed", "arms", "radius")


def draw_volley_details(layout: UILayout, data: Any) -> None:
    draw_options(layout, data, VolleyOptions, "sparks", "lights")
    draw_options(layout.column(align=True), data, VolleyOptions, "miss_share", "body_share")
    draw_options(layout, data, VolleyOptions, "model", "turn_guns", "response")
    draw_options(layout.column(align=True), data, VolleyOptions, "max_bounces", "lifetime")


def draw_range(layout: UILayout, settings: Any) -> None:
    draw_switches(layout, settings, "use_range")
    if settings.use_range:
        column = layout.column(align=True)
        column.prop(settings, "frame_start")
        column.prop(settings, "frame_end")
