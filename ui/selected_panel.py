"""The sidebar's panel for the selected results."""

from typing import Any

import bpy
from bpy.types import Object, PropertyGroup, UILayout

from ..errors import ShieldCastError
from ..operators.layouts import draw_fields
from ..operators.selection import result_in_hand, selected_results
from ..operators.watching import is_outdated
from ..scene.common.choices import Aim, Caps, Choice, Volume
from ..scene.shields.live import Live, is_unseen_live
from ..scene.shields.look.meshes import shape_of
from ..scene.shields.motion import ResultSettings
from ..scene.shields.pins import looks_outdated
from ..scene.shields.settings import is_still_on_moving, read_settings
from ..scene.shields.upgrade_look import with_old_look
from ..scene.shields.volumes.commands import is_left_behind


def selected(layout: UILayout, settings: Any) -> None:
    result = result_in_hand()
    assert result
    others = len(selected_results()) - 1
    title = f"{result.name} (+{others})" if others else result.name
    layout.label(text=title, icon="OBJECT_DATA", translate=False)
    try:
        recipe = read_settings(result)
    except ShieldCastError:
        layout.label(text="Cannot be solved again", icon="ERROR")
    else:
        _draw_state(layout, result, recipe)
        if with_old_look([result]):
            layout.operator("shield_cast.upgrade_look", icon="SHADING_RENDERED")
        _draw_look(layout, result, recipe, settings)
    row = layout.row(align=True)
    row.operator("shield_cast.update")
    row.operator("shield_cast.remove")


def selected_place(layout: UILayout, settings: Any) -> None:
    result = result_in_hand()
    assert result
    try:
        recipe = read_settings(result)
    except ShieldCastError:
        return
    choices = layout.column()
    choices.enabled = not recipe.is_baked
    if not recipe.motion.pin:
        _draw_choice(choices, "aim", "Aim", Aim.named(recipe.source.aim, "aim"))
    if recipe.volume:
        _draw_choice(choices, "volume", "Volume", Volume.named(recipe.target.KIND, "volume"))
        if not recipe.target.DOMED:
            _draw_choice(choices, "caps", "Caps", Caps.named(vars(recipe.target)["caps"], "caps"))
    column = layout.column(align=True)
    column.use_property_decorate = True
    draw_fields(column, result, {"offset": "Offset", "roll": "Roll"})


def _draw_state(layout: UILayout, result: Object, recipe: ResultSettings) -> None:
    pin = recipe.motion.pin
    status = recipe.motion.status()
    if is_left_behind(recipe):
        layout.label(text="On the original's volume", icon="ERROR")
        layout.label(text="Update gives it its own", icon="BLANK1")
    elif pin and looks_outdated(pin, bpy.context.evaluated_depsgraph_get()):
        layout.label(text="The topology changed", icon="ERROR")
        layout.operator("shield_cast.pin", text="Pin Again", icon="PINNED")
    elif is_outdated(result):
        layout.label(text="Changed since the bake", icon="ERROR")
    elif status:
        layout.label(text=status.label, icon=status.icon)
        scope = recipe.motion.KIND == Live.KIND and recipe.target.node_scope()
        if scope and any(map(is_unseen_live, scope.solids())):
            layout.label(text="It sees no particles: Bake", icon="INFO")
    else:
        if is_still_on_moving(recipe):
            layout.label(text="Still: its source moves", icon="INFO")
        row = layout.row(align=True)
        for operator in recipe.target.HOW_TO_FOLLOW:
            row.operator(operator)


def _draw_look(
    layout: UILayout, result: Object, recipe: ResultSettings, settings: PropertyGroup
) -> None:
    size = layout.row()
    size.enabled = not (recipe.is_baked and recipe.bend)
    size.prop(settings, "selected_size")
    if shape := shape_of(result):
        row = _draw_choice(layout, "shape", "Shape", shape)
        if recipe.volume:
            toggle = row.operator(
                "shield_cast.edit", text="", icon="SPHERECURVE", depress=bool(recipe.bend)
            )
            toggle.curved = not recipe.bend


def _draw_choice(layout: UILayout, argument: str, label: str, current: Choice) -> UILayout:
    """A menu that looks like a setting. As an operator it can report, and is one undo step."""
    split = layout.split(factor=0.4, align=True)
    caption = split.row()
    caption.alignment = "RIGHT"
    caption.label(text=label)
    row = split.row(align=True)
    row.operator_menu_enum("shield_cast.edit", argument, text=current.label)
    return row
