"""Panels, menus, the tool, the overlay and the gizmos. They draw, and change no data."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.types import Panel, UILayout

from ..operators.layouts import form
from ..operators.options import panel_settings
from ..operators.selection import selected_results, stored_in_hand
from ..scene.common.metadata import Role
from . import fight_panels, gizmos, menus, overlay, panels, selected_panel, shot_list, tool

Draw = Callable[[UILayout, Any], None]


def _panel(draw: Draw, label: str, parent: Draw | None = None, **members: object) -> type:
    """It is folded at first. `draw` takes its layout and the scene's settings."""
    usual = {
        "bl_space_type": "VIEW_3D",
        "bl_region_type": "UI",
        "bl_category": overlay.CATEGORY,
        "bl_label": label,
        "bl_parent_id": _name_of(parent) if parent else "",
        "bl_options": {"DEFAULT_CLOSED"},
        "draw": lambda self, _: draw(form(self.layout), panel_settings()),
    }
    return type(_name_of(draw), (Panel,), usual | members)


def _name_of(draw: Draw) -> str:
    return f"SHIELD_CAST_PT_{draw.__name__}"


_CLASSES = (
    _panel(fight_panels.shields, "Fight", bl_options=set()),
    _panel(fight_panels.volley, "Volley Settings", fight_panels.shields),
    _panel(fight_panels.volley_shots, "Each Shot", fight_panels.volley),
    _panel(
        fight_panels.guard,
        "Blocking",
        fight_panels.shields,
        poll=classmethod(lambda _, context: bool(stored_in_hand(Role.GUARD))),
    ),
    _panel(panels.volume, "Volume", fight_panels.shields),
    _panel(fight_panels.impacts, "Impacts"),
    _panel(fight_panels.own_shots, "Your Own Shots", fight_panels.impacts),
    _panel(fight_panels.impact_search, "What They Hit", fight_panels.own_shots),
    _panel(fight_panels.impact_look, "At Each Hit", fight_panels.own_shots),
    _panel(panels.style, "Look", bl_options=set()),
    _panel(panels.look, "New Shields", panels.style),
    _panel(
        selected_panel.selected,
        "Selected",
        bl_options=set(),
        poll=classmethod(lambda _, context: bool(selected_results())),
    ),
    _panel(selected_panel.selected_place, "Placement", selected_panel.selected),
    _panel(panels.bake, "Bake & Export"),
    _panel(panels.sound, "Sound", panels.bake),
    _panel(panels.place, "Place & Raycast"),
    _panel(panels.raycast, "Raycast", panels.place),
    _panel(panels.new_volume, "New Volume", panels.place),
    _panel(panels.overlay, "Preview", panels.place, draw_header=panels.preview_switch),
    _panel(panels.solver, "Solver"),
    fight_panels.SHIELD_CAST_UL_impacts,
    menus.SHIELD_CAST_MT_add,
    menus.SHIELD_CAST_MT_object,
    gizmos.SHIELD_CAST_GGT_volume,
    shot_list.SHIELD_CAST_UL_shots,
    shot_list.SHIELD_CAST_GGT_shot,
)
_PARTS = (panels, menus, overlay, shot_list, tool)
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(_CLASSES)


def register() -> None:
    _register_classes()
    for part in _PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(_PARTS):
        part.unregister()
    _unregister_classes()
