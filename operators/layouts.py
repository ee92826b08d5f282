"""Options, laid out the same way in the redo panels and the sidebar."""

from collections.abc import Mapping
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Object, Operator, UILayout

from ..scene.common.lookup import metres_per_unit
from ..scene.common.options import Arguments, Option, stored_value
from .options import call


def form(layout: UILayout | None) -> UILayout:
    assert layout
    layout.use_property_split = True
    layout.use_property_decorate = False
    return layout


def draw_options(layout: UILayout, data: Any, *names: str, stored: Object | None = None) -> None:
    """`data` is an operator or a group of settings. A `stored` volley or guard shows its own."""
    declared = data.declared
    values = {
        name: stored_value(stored, name, part.default) if stored else getattr(data, name)
        for name, part in declared.items()
    }
    for name in names:
        part = declared[name]
        is_there = name in stored if stored else _is_in_use(data, name, part)
        if not is_there or (part.rules.shown and not call(part.rules.shown, values)):
            continue
        row = layout.row()
        # Beside a label column, a narrow region would cut a checkbox's text off.
        if isinstance(part.shown, bool):
            row.use_property_split = False
        if stored:
            draw_fields(row, stored, {name: part.settings["name"]})
        else:
            _draw_option(row, data, name, part)
        if part.rules.unit:
            _draw_unit(row, part.rules.unit)


def _draw_unit(layout: UILayout, unit: str) -> None:
    is_metres = metres_per_unit() == 1
    row = layout.row()
    row.alignment = "RIGHT"
    row.label(text=iface_(unit).format("m" if is_metres else iface_("units")), translate=False)


def _is_in_use(data: Any, name: str, part: Option) -> bool:
    other, wanted = part.rules.needs or ("", None)
    is_given = isinstance(data, Operator) and data.properties.is_property_set(name)
    return is_given or getattr(data, other, None) == wanted


def _draw_option(layout: UILayout, data: Any, name: str, part: Option) -> None:
    if "type" in part.settings and isinstance(data, Operator):
        among = "objects" if part.settings["type"] is Object else "collections"
        layout.prop_search(data, name, bpy.data, among)
    elif name == "size" and not data.size:
        layout.prop(data, name, text="Size (Auto)")
    else:
        layout.prop(data, name)


def draw_button(layout: UILayout, command: str, arguments: Arguments, **looks: Any) -> None:
    button = layout.operator(f"shield_cast.{command}", **looks)
    for name, value in arguments.items():
        setattr(button, name, value)


def draw_fields(layout: UILayout, obj: Object, labels: Mapping[str, str]) -> None:
    """Those of these custom properties that it has."""
    for name, label in labels.items():
        if name in obj:
            layout.prop(obj, f'["{name}"]', text=label)
