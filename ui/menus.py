"""Entries in Blender's Add, Object, Pose and Export menus, and the viewport's own Update."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import Context, Menu, UILayout

from .fight_panels import draw_if_out_of_date

_PLACING = (
    "add_shields",
    "add_volley",
    "guard",
    "add_force_field",
    "place_shield",
    "raycast",
    "add_cylinder",
    "add_sphere",
    "add_ellipsoid",
    "add_hull",
)


def _draw_groups(layout: UILayout | None, *groups: Iterable[str]) -> None:
    layout.operator_context = "INVOKE_DEFAULT"
    for number, group in enumerate(groups):
        if number:
            layout.separator()
        for name in group:
            layout.operator(f"shield_cast.{name}")


class SHIELD_CAST_MT_add(Menu):
    bl_label = "Shield Cast"

    def draw(self, context: Context | None) -> None:
        _draw_groups(self.layout, _PLACING, ["demo"])


class SHIELD_CAST_MT_object(Menu):
    bl_label = "Shield Cast"

    def draw(self, context: Context | None) -> None:
        _draw_groups(
            self.layout,
            _PLACING,
            ("update", "make_live", "pin", "remove"),
            ("bake", "clear_bake", "find_impacts", "update_fight", "clear_impacts", "clear_guard"),
            ("key_strength", "add_bloom", "upgrade_look"),
            ["drop_to_surface"],
        )


def _add_entry(menu: Menu, _: Context) -> None:
    menu.layout.menu("SHIELD_CAST_MT_add", icon="MESH_CIRCLE")


def _object_entry(menu: Menu, _: Context) -> None:
    menu.layout.separator()
    menu.layout.menu("SHIELD_CAST_MT_object")


def _export_entry(menu: Menu, _: Context) -> None:
    menu.layout.operator("shield_cast.export", text="Shield Cast Clip (.glb/.fbx)")


def _header_entry(menu: Menu, _: Context) -> None:
    assert menu.layout
    draw_if_out_of_date(menu.layout)


_ENTRIES: tuple[tuple[Any, Any], ...] = (
    (bpy.types.VIEW3D_MT_editor_menus, _header_entry),
    (bpy.types.VIEW3D_MT_add, _add_entry),
    (bpy.types.VIEW3D_MT_object, _object_entry),
    (bpy.types.VIEW3D_MT_pose, _object_entry),
    (bpy.types.TOPBAR_MT_file_export, _export_entry),
)


def register() -> None:
    for menu, entry in _ENTRIES:
        menu.append(entry)


def unregister() -> None:
    for menu, entry in _ENTRIES:
        menu.remove(entry)
