"""The sidebar's panels for placing: the common controls first, the rest folded away."""

from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, Object, Panel, UILayout

from ..errors import ShieldCastError
from ..scene.blender.arrays import triple
from ..scene.blender.lookup import length_text
from ..scene.controls.layouts import (
    draw_aim,
    draw_energy,
    draw_look,
    draw_switches,
    draw_targets,
    draw_verbs,
    form,
)
from ..scene.controls.selection import stored_in_hand, volume_in_hand
from ..scene.controls.settings import settings_of
from ..scene.controls.watching import is_outdated
from ..scene.core.choices import SourceType
from ..scene.core.stamps import Role, is_field
from ..scene.guard.layers import INFLUENCE
from ..scene.volumes.commands import size_text
from ..scene.volumes.kinds import volume_kind
from ..scene.volumes.traits import CLEARANCE, DOME, FLOOR, SWELL

CATEGORY = "Shield Cast"


class SidebarPanel(Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = CATEGORY


class FoldedPanel(SidebarPanel):
    bl_options = {"DEFAULT_CLOSED"}


def _main_button(layout: UILayout) -> UILayout:
    row = layout.row(align=True)
    row.scale_y = 1.5
    return row


def _draw_stored(layout: UILayout, obj: Object | None, role: Role) -> None:
    if not obj:
        return
    row = layout.row(align=True)
    if is_outdated(obj):
        row.label(text=iface_("{}: changed").format(obj.name), icon="ERROR", translate=False)
    else:
        row.label(text=obj.name, icon="CHECKMARK", translate=False)
    draw_verbs(row, role, obj.name)


class SHIELD_CAST_PT_shields(SidebarPanel):
    bl_label = "Shields"

    def draw(self, context: Context) -> None:
        layout = self.layout
        settings = settings_of(context)
        assert layout
        column = layout.column(align=True)
        _main_button(column).operator("shield_cast.add_shields", icon="MESH_CIRCLE")
        hands = column.row(align=True)
        hands.active = context.mode != "POSE"
        hands.prop(settings, "hands", expand=True)
        column.prop(settings, "volume", text="")
        _main_button(layout).operator("shield_cast.add_volley", icon="FORCE_WIND")
        _draw_stored(layout, stored_in_hand(context, Role.VOLLEY), Role.VOLLEY)
        _main_button(layout).operator("shield_cast.guard", icon="FAKE_USER_OFF")
        if guard := stored_in_hand(context, Role.GUARD):
            _draw_stored(layout, guard, Role.GUARD)
            layout.prop(guard, f'["{INFLUENCE}"]', text="Influence")
        layout.operator("shield_cast.add_force_field", icon="SHADING_WIRE")
        if not any(obj.pose for obj in context.scene.objects):
            layout.operator("shield_cast.demo", icon="SCENE_DATA")


class SHIELD_CAST_PT_place(FoldedPanel):
    bl_label = "Place"

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        settings = settings_of(context)
        buttons = layout.column(align=True)
        buttons.operator("shield_cast.place_shield", icon="MESH_CIRCLE")
        buttons.operator("shield_cast.raycast", icon="SNAP_NORMAL")
        layout.prop(settings, "source_type")
        if settings.source_type == SourceType.VERTEX_GROUP and context.active_object:
            layout.prop_search(settings, "vertex_group", context.active_object, "vertex_groups")
        draw_aim(layout, settings)
        layout.prop(settings, "cylinder", placeholder="Nearest")
        layout.prop(settings, "caps")
        layout.prop(settings, "live")


class SHIELD_CAST_PT_look(FoldedPanel):
    bl_label = "New Results"
    bl_parent_id = "SHIELD_CAST_PT_style"

    def draw(self, context: Context) -> None:
        draw_look(form(self.layout), settings_of(context))


class SHIELD_CAST_PT_volume(FoldedPanel):
    bl_label = "Volume"
    bl_parent_id = "SHIELD_CAST_PT_shields"

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        settings = settings_of(context)
        if volume := volume_in_hand(context):
            _draw_volume(layout.column(align=True), volume)
            layout.operator("shield_cast.fit_again", icon="FILE_REFRESH")
            _draw_field(layout, volume)
            layout.separator()
        row = layout.row(align=True)
        row.operator("shield_cast.add_cylinder", text="Cylinder", icon="ADD")
        row.operator("shield_cast.add_sphere", text="Sphere", icon="ADD")
        layout.prop(settings, "margin")
        draw_switches(layout, settings, "follow", "whole_clip")
        row = layout.row(align=True)
        row.operator("shield_cast.add_ellipsoid", text="Ellipsoid", icon="ADD")
        row.operator("shield_cast.add_hull", text="Hull", icon="ADD")


def _draw_field(layout: UILayout, volume: Object) -> None:
    shown = is_field(volume)
    icon = "CHECKBOX_HLT" if shown else "CHECKBOX_DEHLT"
    layout.operator("shield_cast.show_field", icon=icon, depress=shown).visible = not shown
    if shown:
        draw_energy(layout, volume)
        column = layout.column(align=True)
        column.prop(volume, f'["{DOME}"]', text="End at Floor")
        column.prop(volume, '["until_struck"]', text="Until Struck")


def _draw_volume(layout: UILayout, volume: Object) -> None:
    kind = volume_kind(volume)
    layout.use_property_decorate = True
    layout.label(text=volume.name, icon=kind.ICON, translate=False)
    for dimension in kind.EXTENTS:
        layout.prop(volume, f'["{dimension}"]', text=dimension.label)
    for name, label in ((SWELL, "Swell"), (FLOOR, "Floor"), (CLEARANCE, "Clearance")):
        if name in volume:
            layout.prop(volume, f'["{name}"]', text=label)
    if triple(volume.scale) != (1, 1, 1):
        try:
            layout.label(text=iface_("Scaled: {}").format(size_text(volume)), translate=False)
        except ShieldCastError:
            layout.label(text="Uneven or zero scale", icon="ERROR")


class SHIELD_CAST_PT_raycast(FoldedPanel):
    bl_label = "Raycast"
    bl_parent_id = "SHIELD_CAST_PT_place"

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        settings = settings_of(context)
        draw_targets(layout, settings)
        layout.prop(settings, "on_miss", text="On Miss")
        draw_switches(layout, settings, "pin", "smooth", "backfaces", "skip_limb", "shields")


class SHIELD_CAST_PT_overlay(FoldedPanel):
    bl_label = "Preview"
    bl_parent_id = "SHIELD_CAST_PT_place"

    def draw_header(self, context: Context) -> None:
        self.layout.prop(context.window_manager, "shield_cast_overlay", text="")

    def draw(self, context: Context) -> None:
        self.layout.row().prop(settings_of(context), "preview", expand=True)


class SHIELD_CAST_PT_solver(FoldedPanel):
    bl_label = "Solver"

    def draw(self, context: Context) -> None:
        layout = self.layout
        settings = settings_of(context)
        column = layout.column(align=True)
        column.prop(settings, "tolerance")
        column.prop(settings, "max_iterations")
        layout.prop(settings, "show_steps")
        if settings.last_iterations >= 0:
            column = layout.box().column(align=True)
            column.label(text=iface_("Iterations: {}").format(settings.last_iterations))
            column.label(text=iface_("Error: up to {}").format(length_text(settings.last_error)))
