"""Entries in Blender's Add, Object, Pose and Export menus, and the viewport header's Update."""

from typing import Any

import bpy
from bpy.types import Context, Menu, UILayout

from ..operators.watching import is_outdated
from .layouts import draw_update_button, is_tab_open


def _draw_add_operators(layout: UILayout) -> None:
    layout.operator_context = "INVOKE_DEFAULT"
    layout.operator("shield_cast.place_shield")
    layout.operator("shield_cast.raycast")
    layout.separator()
    layout.operator("shield_cast.add_shields")
    layout.operator("shield_cast.strap_shield")
    layout.operator("shield_cast.add_volley")
    layout.operator("shield_cast.guard")
    layout.operator("shield_cast.add_force_field")
    layout.separator()
    layout.operator("shield_cast.add_cylinder")
    layout.operator("shield_cast.add_sphere")
    layout.operator("shield_cast.add_ellipsoid")
    layout.operator("shield_cast.add_hull")


# The menus have no docstrings, which Blender would show as tooltips.
class SHIELD_CAST_MT_add(Menu):
    bl_label = "Shield Cast"

    def draw(self, context: Context | None) -> None:
        """Draw the submenu of the Add menu."""
        layout = self.layout
        assert layout
        _draw_add_operators(layout)
        layout.separator()
        layout.operator("shield_cast.demo")


class SHIELD_CAST_MT_object(Menu):
    bl_label = "Shield Cast"

    def draw(self, context: Context | None) -> None:
        """Draw the submenu of the Object and Pose menus."""
        layout = self.layout
        assert layout
        _draw_add_operators(layout)
        layout.separator()
        layout.operator("shield_cast.update_all")
        layout.operator("shield_cast.make_live")
        layout.operator("shield_cast.pin")
        layout.operator("shield_cast.remove")
        layout.separator()
        layout.operator("shield_cast.bake")
        layout.operator("shield_cast.bake_guard")
        layout.operator("shield_cast.clear_bake")
        layout.operator("shield_cast.hand_back")
        layout.operator("shield_cast.find_impacts")
        layout.operator("shield_cast.clear_impacts")
        layout.operator("shield_cast.clear_guard")
        layout.separator()
        layout.operator("shield_cast.key_strength")
        layout.operator("shield_cast.add_bloom")
        layout.operator("shield_cast.upgrade_look")
        layout.separator()
        layout.operator("shield_cast.drop_to_surface")


def _draw_add_entry(menu: Menu, _: Context) -> None:
    menu.layout.menu("SHIELD_CAST_MT_add", icon="MESH_CIRCLE")


def _draw_object_entry(menu: Menu, _: Context) -> None:
    menu.layout.separator()
    menu.layout.menu("SHIELD_CAST_MT_object")


def _draw_export_entry(menu: Menu, _: Context) -> None:
    menu.layout.operator("shield_cast.export", text="Shield Cast Clip (.glb/.fbx)")


def _draw_header_entry(menu: Menu, context: Context) -> None:
    """Draw Update while the fight is out of date, unless the sidebar shows it."""
    assert menu.layout
    if is_outdated() and not is_tab_open(context):
        draw_update_button(menu.layout)


CLASSES = (SHIELD_CAST_MT_add, SHIELD_CAST_MT_object)
_ENTRIES: tuple[tuple[Any, Any], ...] = (
    (bpy.types.VIEW3D_MT_editor_menus, _draw_header_entry),
    (bpy.types.VIEW3D_MT_add, _draw_add_entry),
    (bpy.types.VIEW3D_MT_object, _draw_object_entry),
    (bpy.types.VIEW3D_MT_pose, _draw_object_entry),
    (bpy.types.TOPBAR_MT_file_export, _draw_export_entry),
)


def register() -> None:
    """Add the entries to Blender's menus."""
    for menu, draw_entry in _ENTRIES:
        menu.append(draw_entry)


def unregister() -> None:
    """Remove the entries from Blender's menus."""
    for menu, draw_entry in _ENTRIES:
        menu.remove(draw_entry)
