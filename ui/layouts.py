"""The base class of the sidebar's panels, and the pieces that several of them draw."""

from collections.abc import Mapping
from typing import Any

from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, Object, Panel, SpaceView3D, UILayout

from ..operators.layouts import add_option_row, draw_options, draw_unit, is_option_shown
from ..operators.watching import is_outdated
from ..scene.common.options import read_stored_value

TAB_NAME = "Shield Cast"
FRAME_RANGE_OPTIONS = ("use_range", "frame_start", "frame_end")


class SidebarPanel(Panel):
    """Puts a panel in the Shield Cast tab of the 3D viewport's sidebar, folded at first."""

    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = TAB_NAME
    bl_options = {"DEFAULT_CLOSED"}
    # Blender would otherwise take each panel's docstring as a tooltip.
    bl_description = ""


def draw_custom_properties(layout: UILayout, obj: Object, labels: Mapping[str, str]) -> None:
    """Draw those of the custom properties that the object has. `labels` maps names to labels."""
    for name, label in labels.items():
        if name in obj:
            layout.prop(obj, f'["{name}"]', text=label)


def draw_stored_options(layout: UILayout, settings: Any, obj: Object | None, *names: str) -> None:
    """Draw options as a volley or a guard stores them. With no `obj`, draw those for the next."""
    if not obj:
        draw_options(layout, settings, *names)
        return
    options = settings.declared_options
    values = {
        name: read_stored_value(obj, name, option.default) for name, option in options.items()
    }
    for name in names:
        option = options[name]
        if name in obj and is_option_shown(option, values):
            row = add_option_row(layout, option)
            draw_custom_properties(row, obj, {name: option.settings["name"]})
            draw_unit(row, option)


def add_button_row(layout: UILayout) -> UILayout:
    """Add a tall row for the main buttons, and return it."""
    row = layout.row(align=True)
    row.scale_y = 1.4
    return row


def draw_remove_button(layout: UILayout, obj: Object) -> None:
    """Draw a button that removes a volley or a search."""
    button = layout.operator("shield_cast.remove", text="", icon="X", emboss=False)
    button.name = obj.name


def draw_update_button(layout: UILayout) -> None:
    """Draw the one Update, for the fight and the selection. It is red while that is out of date."""
    row = layout.row()
    row.alert = is_outdated()
    text = iface_("Out of Date: Update") if row.alert else iface_("Update")
    row.operator("shield_cast.update_all", text=text, translate=False, icon="FILE_REFRESH")


def is_tab_open(context: Context) -> bool:
    """Return whether this viewport shows the Shield Cast tab of its sidebar."""
    space = context.space_data
    assert isinstance(space, SpaceView3D)
    sidebar = next(region for region in context.area.regions if region.type == "UI")
    return space.show_region_ui and sidebar.active_panel_category == TAB_NAME
