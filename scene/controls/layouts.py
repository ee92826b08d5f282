"""Groups of options, laid out the same way in the redo panels and the sidebar.

`data` is an operator, which names things, or the scene's settings, which point to them.
"""

from typing import Any

import bpy
from bpy.types import Operator, UILayout

from ..model.choices import Response, Spawn, Targets


def form(layout: UILayout | None) -> UILayout:
    assert layout
    layout.use_property_split, layout.use_property_decorate = True, False
    return layout


def draw_reference(layout: UILayout, data: Any, name: str, among: str) -> None:
    if isinstance(data, Operator):
        layout.prop_search(data, name, bpy.data, among)
    else:
        layout.prop(data, name)


def draw_aim(layout: UILayout, data: Any) -> None:
    layout.prop(data, "aim")
    column = layout.column(align=True)
    column.prop(data, "count")
    if data.count > 1:
        column.prop(data, "spread")


def draw_look(layout: UILayout, data: Any, *, can_curve: bool = True) -> None:
    layout.prop(data, "spawn")
    if data.spawn == Spawn.OBJECT:
        draw_reference(layout, data, "template", "objects")
    elif data.spawn == Spawn.SHIELD:
        layout.prop(data, "shape")
        if can_curve:
            layout.prop(data, "curved")
    if data.spawn == Spawn.NONE:
        return
    column = layout.column(align=True)
    draw_size(column, data)
    column.prop(data, "offset")
    column.prop(data, "roll")


def draw_size(layout: UILayout, data: Any) -> None:
    layout.prop(data, "size", text="Size" if data.size else "Size (Auto)")


def draw_targets(layout: UILayout, data: Any) -> None:
    layout.prop(data, "targets")
    if data.targets == Targets.COLLECTION:
        draw_reference(layout, data, "collection", "collections")


def draw_switches(layout: UILayout, data: Any, *names: str) -> None:
    """Checkboxes at full width: beside a label column, the sidebar would cut their text off."""
    column = layout.column(align=True)
    column.use_property_split = False
    for name in names:
        column.prop(data, name)


def draw_response(layout: UILayout, data: Any) -> None:
    layout.prop(data, "response")
    if data.response == Response.BOUNCE:
        layout.prop(data, "bounciness")
        layout.prop(data, "fall")
