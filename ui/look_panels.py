"""The sidebar's Look panel: the presets, colour, glow and Strength, and bloom."""

from pathlib import Path
from typing import Any

import bpy.utils.previews
from bpy.types import Context, Object, UILayout

from ..errors import n_
from ..operators.context import get_settings
from ..operators.layouts import draw_options, use_form_layout
from ..operators.selection import prefer_active
from ..scene.common.choices import Fade, Preset
from ..scene.common.metadata import STRENGTH, Role, get_role, is_volume
from ..scene.shields.look.bloom import has_bloom
from ..scene.shields.look.commands import find_preset_by_colour, has_strength
from .layouts import SidebarPanel, draw_custom_properties

_PICTURE_FOLDER = Path(__file__).parent / "presets"
_PRESET_OPTIONS = ("colour", "glow", "pattern")
_preview_collections: dict[str, Any] = {}


class SHIELD_CAST_PT_style(SidebarPanel):
    """Draws the presets, and the look of what is selected or else of the next shield."""

    bl_label = "Look"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        settings = get_settings()
        _draw_presets(layout, find_preset_by_colour(settings.colour))

        if has_bloom(bpy.context.scene):
            layout.operator("shield_cast.remove_bloom", icon="X")
        else:
            layout.operator("shield_cast.add_bloom", icon="LIGHT_SUN")

        glowing = _find_active_glowing_object(context)
        column = layout.column(align=True)
        if glowing:
            _draw_object_look(column, glowing)
        else:
            column.label(text="The next shield")
            for name in _PRESET_OPTIONS:
                column.prop(settings, name)
            column.label()


def _find_active_glowing_object(context: Context) -> Object | None:
    """Return the selected shield, force field, beam or volley whose look the panel shows."""
    selected = context.selected_objects
    glowing = [obj for obj in selected if has_strength(obj) or get_role(obj) == Role.VOLLEY]
    return prefer_active(glowing)


def _draw_presets(layout: UILayout, current: Preset | None) -> None:
    pictures = _preview_collections["presets"]
    row = layout.row(align=True)
    for preset in Preset:
        column = row.column(align=True)
        column.template_icon(pictures[preset.value].icon_id, scale=3)
        button = column.operator(
            "shield_cast.apply_preset", text=preset.label, depress=preset == current
        )
        button.preset = preset


def _draw_object_look(layout: UILayout, obj: Object) -> None:
    """Draw the keyable look of one shield, force field, beam or volley.

    A row that it lacks is left blank, so that nothing below moves when the selection changes.
    """
    layout.label(text=obj.name, translate=False)
    layout.prop(obj, "color", text="Colour")
    for name, label in {"glow": n_("Glow"), "pattern": n_("Pattern")}.items():
        if name in obj:
            draw_custom_properties(layout, obj, {name: label})
        else:
            layout.label()
    if not has_strength(obj):
        layout.label()
        return
    row = layout.row(align=True)
    draw_custom_properties(row, obj, {STRENGTH: n_("Strength")})
    is_up = obj[STRENGTH] >= 0.5
    icon = "TRIA_DOWN_BAR" if is_up else "TRIA_UP_BAR"
    button = row.operator("shield_cast.key_strength", text="", icon=icon)
    button.field = is_volume(obj)
    button.fade = Fade.DOWN if is_up else Fade.UP


class SHIELD_CAST_PT_look(SidebarPanel):
    """Draws the shape and the size of the next result."""

    bl_label = "New Shields"
    bl_parent_id = "SHIELD_CAST_PT_style"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        settings = get_settings()
        # Add Shields uses these whatever the Type under Place Shield and Raycast.
        layout.prop(settings, "shape")
        layout.prop(settings, "curved")
        draw_options(layout, settings, "size", "offset", "roll")


CLASSES = (SHIELD_CAST_PT_style, SHIELD_CAST_PT_look)


def register() -> None:
    """Load the presets' pictures."""
    pictures = bpy.utils.previews.new()
    for preset in Preset:
        pictures.load(preset.value, str(_PICTURE_FOLDER / f"{preset.lower()}.png"), "IMAGE")
    _preview_collections["presets"] = pictures


def unregister() -> None:
    """Free the presets' pictures."""
    bpy.utils.previews.remove(_preview_collections.pop("presets"))
