"""Draws declared options. The operators' redo panels need this, and the sidebar shares it."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Object, Operator, UILayout

from ..scene.common.lookup import get_metres_per_unit
from ..scene.common.options import Arguments, Option
from .options import call_with_options, is_data_block_option, is_switched_on


def use_form_layout(layout: UILayout | None) -> UILayout:
    """Set the layout to put labels in a column beside their fields, and return it."""
    assert layout
    layout.use_property_split = True
    layout.use_property_decorate = False
    return layout


def draw_options(layout: UILayout, owner: Any, *names: str) -> None:
    """Draw the named options that apply now. `owner` is an operator or a settings group."""
    options = owner.declared_options
    values = {name: getattr(owner, name) for name in options}
    for name in names:
        option = options[name]
        was_passed = isinstance(owner, Operator) and owner.properties.is_property_set(name)
        is_in_use = was_passed or is_switched_on(option, owner, {})
        if is_in_use and is_option_shown(option, values):
            row = add_option_row(layout, option)
            _draw_property(row, owner, name, option)
            draw_unit(row, option)


def is_option_shown(option: Option, values: Arguments) -> bool:
    """Return whether the other options' values leave this one a use, as Spread needs a Count."""
    if not option.rules.shown:
        return True
    return bool(call_with_options(option.rules.shown, values))


def add_option_row(layout: UILayout, option: Option) -> UILayout:
    """Add a row to draw the option in, and return it."""
    row = layout.row()
    # Beside a label column, a narrow region would cut a checkbox's text off.
    if isinstance(option.shown, bool):
        row.use_property_split = False
    return row


def draw_unit(layout: UILayout, option: Option) -> None:
    """Draw the option's unit after its field, if it has one that Blender cannot show."""
    if not option.rules.unit:
        return
    length_unit = "m" if get_metres_per_unit() == 1 else iface_("units")
    row = layout.row()
    row.alignment = "RIGHT"
    row.label(text=iface_(option.rules.unit).format(length_unit), translate=False)


def _draw_property(layout: UILayout, owner: Any, name: str, option: Option) -> None:
    if is_data_block_option(option) and isinstance(owner, Operator):
        search_in = "objects" if option.settings["type"] is Object else "collections"
        layout.prop_search(owner, name, bpy.data, search_in)
    elif name == "size" and not owner.size:
        layout.prop(owner, name, text="Size (Auto)")
    else:
        layout.prop(owner, name)
