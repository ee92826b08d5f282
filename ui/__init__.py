"""Panels, menus, the tool, the overlay and the gizmos. They draw, and change no data."""

import bpy

from . import (
    animation_panels,
    fight_panels,
    gizmos,
    look_panel,
    menus,
    overlay,
    panels,
    selected_panel,
    tool,
)

_CLASSES = (
    panels.SHIELD_CAST_PT_shields,
    fight_panels.SHIELD_CAST_PT_volley,
    fight_panels.SHIELD_CAST_PT_volley_shots,
    fight_panels.SHIELD_CAST_PT_guard,
    panels.SHIELD_CAST_PT_volume,
    look_panel.SHIELD_CAST_PT_style,
    panels.SHIELD_CAST_PT_look,
    selected_panel.SHIELD_CAST_PT_selected,
    selected_panel.SHIELD_CAST_PT_selected_place,
    panels.SHIELD_CAST_PT_place,
    panels.SHIELD_CAST_PT_raycast,
    panels.SHIELD_CAST_PT_overlay,
    animation_panels.SHIELD_CAST_PT_bake,
    animation_panels.SHIELD_CAST_UL_impacts,
    animation_panels.SHIELD_CAST_PT_impacts,
    animation_panels.SHIELD_CAST_PT_impact_search,
    animation_panels.SHIELD_CAST_PT_impact_look,
    panels.SHIELD_CAST_PT_solver,
    menus.SHIELD_CAST_MT_add,
    menus.SHIELD_CAST_MT_object,
    gizmos.SHIELD_CAST_GGT_volume,
)
_PARTS = (look_panel, menus, overlay, tool)
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(_CLASSES)


def register() -> None:
    _register_classes()
    for part in _PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(_PARTS):
        part.unregister()
    _unregister_classes()
