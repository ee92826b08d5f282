"""The sidebar's Volume panel. Its length depends on the selection, so it is near the end."""

from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, Object, UILayout

from ..errors import ShieldCastError, n_
from ..operators.layouts import use_form_layout
from ..operators.selection import find_active_volume
from ..scene.common.arrays import as_triple
from ..scene.common.metadata import is_field
from ..scene.shields.volumes.commands import format_volume_size
from ..scene.shields.volumes.kinds import find_volume_kind
from ..scene.shields.volumes.traits import CELL_SIZE, CLEARANCE, DOME, FLOOR, SWELL
from .layouts import (
    SidebarPanel,
    draw_custom_properties,
)


class SHIELD_CAST_PT_volume(SidebarPanel):
    """Draws the size of the active volume, and its force field."""

    bl_label = "Volume"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        volume = find_active_volume()
        if not volume:
            layout.label(text="Place a shield, or add a force field")
            return
        _draw_volume_size(layout.column(align=True), volume)
        layout.operator("shield_cast.fit_again", icon="FILE_REFRESH")
        _draw_force_field(layout, volume)


def _draw_volume_size(layout: UILayout, volume: Object) -> None:
    kind = find_volume_kind(volume)
    layout.use_property_decorate = True
    layout.label(text=volume.name, icon=kind.ICON, translate=False)
    labels: dict[str, str] = {dimension: dimension.label for dimension in kind.EXTENTS}
    labels |= {SWELL: n_("Swell"), FLOOR: n_("Floor"), CLEARANCE: n_("Clearance")}
    draw_custom_properties(layout, volume, labels)
    if as_triple(volume.scale) != (1, 1, 1):
        try:
            layout.label(
                text=iface_("Scaled: {}").format(format_volume_size(volume)), translate=False
            )
        except ShieldCastError:
            layout.label(text="Uneven or zero scale", icon="ERROR")


def _draw_force_field(layout: UILayout, volume: Object) -> None:
    is_shown = is_field(volume)
    icon = "CHECKBOX_HLT" if is_shown else "CHECKBOX_DEHLT"
    toggle = layout.operator("shield_cast.show_field", icon=icon, depress=is_shown)
    toggle.visible = not is_shown
    if is_shown:
        labels = {
            CELL_SIZE: n_("Cell Size"),
            DOME: n_("End at Floor"),
            "until_struck": n_("Until Struck"),
        }
        draw_custom_properties(layout, volume, labels)


CLASSES = (SHIELD_CAST_PT_volume,)
