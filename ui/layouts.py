"""The base class of the sidebar's panels, and the pieces that several of them draw."""

from collections.abc import Mapping
from typing import Any

from bpy.types import Object, Panel, UILayout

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


def draw_removable_name(layout: UILayout, obj: Object) -> None:
    """Draw the name of a volley, a guard or a search, with a button that removes it."""
    row = layout.row(align=True)
    row.label(text=obj.name, translate=False)
    button = row.operator("shield_cast.remove", text="", icon="X", emboss=False)
    button.name = obj.name


def draw_out_of_date_alert(layout: UILayout) -> None:
    """Draw a red Update Fight button, if the fight is out of date."""
    if not is_outdated():
        return
    row = layout.row()
    row.alert = True
    row.operator("shield_cast.update_fight", text="Out of Date: Update Fight", icon="FILE_REFRESH")
