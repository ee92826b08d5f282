"""Panels, menus, the tool, the overlay and the gizmos. They draw, and change no data."""

import bpy

from . import (
    export_panels,
    fight_panels,
    gizmos,
    impact_panels,
    look_panels,
    menus,
    overlay,
    place_panels,
    selected_panel,
    shot_list,
    shot_mark,
    tool,
    volume_panel,
)

# The sidebar shows the panels in this order.
_CLASSES = (
    *place_panels.CLASSES,
    *fight_panels.CLASSES,
    *impact_panels.CLASSES,
    *look_panels.CLASSES,
    *export_panels.CLASSES,
    *volume_panel.CLASSES,
    *selected_panel.CLASSES,
    *menus.CLASSES,
    *gizmos.CLASSES,
    *shot_list.CLASSES,
    *shot_mark.CLASSES,
)
_MODULES_TO_REGISTER = (look_panels, menus, overlay, shot_list, shot_mark, tool)
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(_CLASSES)


def register() -> None:
    """Register the classes, and then the pictures, menu entries, draw handlers and keys."""
    _register_classes()
    for module in _MODULES_TO_REGISTER:
        module.register()


def unregister() -> None:
    """Remove all that `register` added."""
    for module in reversed(_MODULES_TO_REGISTER):
        module.unregister()
    _unregister_classes()
