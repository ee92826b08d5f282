"""The sidebar's panels for volumes, the look, placing and baking."""

from pathlib import Path
from typing import Any

import bpy.utils.previews
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, Object, Panel, UILayout

from ..errors import ShieldCastError
from ..operators.layouts import draw_button, draw_fields, draw_options
from ..operators.selection import glowing_in_hand, volume_in_hand
from ..scene.common.arrays import triple
from ..scene.common.choices import Fade, Preset, SourceType, Volume
from ..scene.common.lookup import format_length
from ..scene.common.metadata import STRENGTH, is_field, is_volume
from ..scene.common.options import options_in
from ..scene.common.values import Look
from ..scene.fight.outputs.cues import set_sounds
from ..scene.fight.outputs.layers import effect_layers
from ..scene.shields.look.bloom import has_bloom
from ..scene.shields.look.commands import has_strength, preset_with
from ..scene.shields.volumes.commands import add_cylinder, size_text
from ..scene.shields.volumes.kinds import volume_kind
from ..scene.shields.volumes.traits import CELL_SIZE, CLEARANCE, DOME, FLOOR, SWELL

_PICTURES = Path(__file__).parent / "presets"
_ENERGY = ("colour", "glow", "pattern")
_previews: list[Any] = []


def volume(layout: UILayout, settings: Any) -> None:
    if not (in_hand := volume_in_hand()):
        layout.label(text="Add shields, or a force field")
        return
    _draw_volume(layout.column(align=True), in_hand)
    layout.operator("shield_cast.fit_again", icon="FILE_REFRESH")
    _draw_field(layout, in_hand)


def new_volume(layout: UILayout, settings: Any) -> None:
    grid = layout.grid_flow(columns=2, row_major=True, align=True)
    for kind in Volume:
        grid.operator(f"shield_cast.add_{kind.lower()}", text=kind.label, icon="ADD")
    draw_options(layout, settings, *options_in(add_cylinder))


def _draw_field(layout: UILayout, volume: Object) -> None:
    shown = is_field(volume)
    icon = "CHECKBOX_HLT" if shown else "CHECKBOX_DEHLT"
    layout.operator("shield_cast.show_field", icon=icon, depress=shown).visible = not shown
    if shown:
        labels = {CELL_SIZE: "Cell Size", DOME: "End at Floor", "until_struck": "Until Struck"}
        draw_fields(layout, volume, labels)


def _draw_volume(layout: UILayout, volume: Object) -> None:
    kind = volume_kind(volume)
    layout.use_property_decorate = True
    layout.label(text=volume.name, icon=kind.ICON, translate=False)
    draw_fields(layout, volume, {dimension: dimension.label for dimension in kind.EXTENTS})
    draw_fields(layout, volume, {SWELL: "Swell", FLOOR: "Floor", CLEARANCE: "Clearance"})
    if triple(volume.scale) != (1, 1, 1):
        try:
            layout.label(text=iface_("Scaled: {}").format(size_text(volume)), translate=False)
        except ShieldCastError:
            layout.label(text="Uneven or zero scale", icon="ERROR")


def style(layout: UILayout, settings: Any) -> None:
    current = preset_with(settings.colour)
    row = layout.row(align=True)
    for preset in Preset:
        column = row.column(align=True)
        column.template_icon(_previews[0][preset.value].icon_id, scale=3)
        draw_button(
            column, "apply_preset", {"preset": preset}, text=preset.label, depress=preset == current
        )
    if in_hand := glowing_in_hand():
        _draw_energy(layout, in_hand)
    else:
        layout.label(text="The next shield")
        draw_options(layout, settings, *_ENERGY)
    if has_bloom(bpy.context.scene):
        layout.operator("shield_cast.remove_bloom", icon="X")
    else:
        layout.operator("shield_cast.add_bloom", icon="LIGHT_SUN")


def _draw_energy(layout: UILayout, obj: Object) -> None:
    """The keyable look of one shield, force field, beam or volley."""
    layout.label(text=obj.name, translate=False)
    column = layout.column(align=True)
    column.prop(obj, "color", text="Colour")
    draw_fields(column, obj, {"glow": "Glow", "pattern": "Pattern"})
    if has_strength(obj):
        row = layout.row(align=True)
        draw_fields(row, obj, {STRENGTH: "Strength"})
        is_up = obj[STRENGTH] >= 0.5
        key = {"field": is_volume(obj), "fade": Fade.DOWN if is_up else Fade.UP}
        icon = "TRIA_DOWN_BAR" if is_up else "TRIA_UP_BAR"
        draw_button(row, "key_strength", key, text="", icon=icon)


def look(layout: UILayout, settings: Any) -> None:
    draw_options(layout, settings, *(name for name in options_in(Look) if name not in _ENERGY))


def place(layout: UILayout, settings: Any) -> None:
    buttons = layout.column(align=True)
    buttons.operator("shield_cast.place_shield", icon="MESH_CIRCLE")
    buttons.operator("shield_cast.raycast", icon="SNAP_NORMAL")
    layout.prop(settings, "source_type")
    if settings.source_type == SourceType.VERTEX_GROUP and (active := bpy.context.active_object):
        layout.prop_search(settings, "vertex_group", active, "vertex_groups")
    layout.prop(settings, "cylinder", placeholder="Nearest")
    draw_options(layout, settings, "aim", "count", "spread", "caps", "live")


def raycast(layout: UILayout, settings: Any) -> None:
    switches = ("pin", "smooth", "backfaces", "skip_limb", "shields")
    draw_options(layout, settings, "targets", "collection", "on_miss", *switches)


def preview_switch(panel: Panel, context: Context) -> None:
    panel.layout.prop(context.window_manager, "shield_cast_overlay", text="")


def overlay(layout: UILayout, settings: Any) -> None:
    layout.row().prop(settings, "preview", expand=True)


def bake(layout: UILayout, settings: Any) -> None:
    row = layout.row(align=True)
    row.operator("shield_cast.bake")
    row.operator("shield_cast.clear_bake", text="Clear")
    draw_options(
        layout, settings.bake, "smoothing", "on_miss", "use_range", "frame_start", "frame_end"
    )
    layout.operator("shield_cast.export", icon="EXPORT")
    row = layout.row(align=True)
    row.operator("shield_cast.add_effect_layer", icon="RENDERLAYERS")
    if effect_layers():
        row.operator("shield_cast.remove_effect_layer", text="", icon="X")


def sound(layout: UILayout, settings: Any) -> None:
    draw_options(layout, settings.sounds, *options_in(set_sounds))
    layout.operator("shield_cast.set_sounds", icon="SOUND")
    layout.operator("shield_cast.write_cues", icon="SPREADSHEET")


def solver(layout: UILayout, settings: Any) -> None:
    layout.use_property_split = False
    draw_options(layout, settings, "tolerance", "max_iterations", "show_steps")
    if settings.last_iterations >= 0:
        column = layout.box().column(align=True)
        column.label(text=iface_("Iterations: {}").format(settings.last_iterations))
        column.label(text=iface_("Error: up to {}").format(format_length(settings.last_error)))


def register() -> None:
    _previews.append(bpy.utils.previews.new())
    for preset in Preset:
        _previews[0].load(preset.value, str(_PICTURES / f"{preset.lower()}.png"), "IMAGE")


def unregister() -> None:
    bpy.utils.previews.remove(_previews.pop())
