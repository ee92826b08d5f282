"""The sidebar's panel for the look: presets by picture, and bloom."""

from pathlib import Path
from typing import Any

import bpy.utils.previews
from bpy.types import Context

from ..scene.controls.settings import settings_of
from ..scene.core.choices import Preset
from ..scene.look.bloom import bloom_in
from ..scene.look.commands import preset_with
from .panels import SidebarPanel

_FOLDER = Path(__file__).parent / "presets"
_pictures: list[Any] = []


class SHIELD_CAST_PT_style(SidebarPanel):
    bl_label = "Look"

    def draw(self, context: Context) -> None:
        layout = self.layout
        current = preset_with(settings_of(context).colour)
        assert layout
        row = layout.row(align=True)
        for preset in Preset:
            column = row.column(align=True)
            column.template_icon(_pictures[0][preset.value].icon_id, scale=3)
            button = column.operator(
                "shield_cast.apply_preset", text=preset.label, depress=preset == current
            )
            button.preset = preset
        if bloom_in(context.scene):
            layout.operator("shield_cast.remove_bloom", icon="X")
        else:
            layout.operator("shield_cast.add_bloom", icon="LIGHT_SUN")


def register() -> None:
    _pictures.append(bpy.utils.previews.new())
    for preset in Preset:
        _pictures[0].load(preset.value, str(_FOLDER / f"{preset.lower()}.png"), "IMAGE")


def unregister() -> None:
    bpy.utils.previews.remove(_pictures.pop())
