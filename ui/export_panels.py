"""The sidebar's Bake & Export panel, with its subpanel for sound."""

from bpy.types import Context

from ..operators.context import get_settings
from ..operators.layouts import draw_options, use_form_layout
from ..scene.common.options import get_options
from ..scene.fight.outputs.cues import set_sounds
from ..scene.fight.outputs.layers import find_effect_layers
from .layouts import FRAME_RANGE_OPTIONS, SidebarPanel


class SHIELD_CAST_PT_bake(SidebarPanel):
    """Draws Bake with its settings, Bake Guard, the export, and the effect's view layer."""

    bl_label = "Bake & Export"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        row = layout.row(align=True)
        row.operator("shield_cast.bake")
        row.operator("shield_cast.bake_guard")
        row.operator("shield_cast.clear_bake")
        draw_options(layout, get_settings("bake"), "smoothing", "on_miss", *FRAME_RANGE_OPTIONS)
        layout.operator("shield_cast.export", icon="EXPORT")
        row = layout.row(align=True)
        row.operator("shield_cast.add_effect_layer", icon="RENDERLAYERS")
        if find_effect_layers():
            row.operator("shield_cast.remove_effect_layer", text="", icon="X")


class SHIELD_CAST_PT_sound(SidebarPanel):
    """Draws the sound for each kind of event, Set Sounds and Write Cues."""

    bl_label = "Sound"
    bl_parent_id = "SHIELD_CAST_PT_bake"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        draw_options(layout, get_settings("sounds"), *get_options(set_sounds))
        layout.operator("shield_cast.set_sounds", icon="SOUND")
        layout.operator("shield_cast.write_cues", icon="SPREADSHEET")


CLASSES = (SHIELD_CAST_PT_bake, SHIELD_CAST_PT_sound)
