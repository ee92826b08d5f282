"""The sidebar's Selected panel, which shows and changes the selected results.

It comes and goes with the selection, so it is the last panel, where it pushes no other.
"""

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, Object, UILayout

from ..errors import ShieldCastError, n_
from ..operators.context import get_settings
from ..operators.layouts import use_form_layout
from ..operators.selection import find_active_result, find_selected_results, prefer_active
from ..operators.watching import is_outdated
from ..scene.common.choices import Aim, Caps, Choice, Volume
from ..scene.common.metadata import is_strapped
from ..scene.shields.appear import read_appear
from ..scene.shields.live import Live, has_unreadable_instances
from ..scene.shields.look.meshes import find_shield_shape
from ..scene.shields.look.opening import can_open
from ..scene.shields.motion import ResultSettings
from ..scene.shields.pins import is_pin_outdated
from ..scene.shields.settings import is_still_with_animated_source, read_settings
from ..scene.shields.stranded import has_lost_volume
from ..scene.shields.upgrade_look import gather_upgradable
from ..scene.shields.volumes.commands import is_left_behind
from .layouts import SidebarPanel, draw_custom_properties


class SHIELD_CAST_PT_selected(SidebarPanel):
    """Draws how the active result moves, its size and its shape."""

    bl_label = "Selected"
    bl_options = set()

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(find_selected_results() or _find_selected_prop(context))

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        result = find_active_result()
        if not result:
            _draw_prop(layout, _find_selected_prop(context))
            return
        other_count = len(find_selected_results()) - 1
        title = f"{result.name} (+{other_count})" if other_count else result.name
        layout.label(text=title, icon="OBJECT_DATA", translate=False)
        try:
            settings = read_settings(result)
        except ShieldCastError:
            _draw_loss(layout, result)
        else:
            _draw_motion(layout, result, settings)
            if gather_upgradable([result]):
                layout.operator("shield_cast.upgrade_look", icon="SHADING_RENDERED")
            _draw_size_and_shape(layout, result, settings)
        layout.operator("shield_cast.remove")


class SHIELD_CAST_PT_selected_place(SidebarPanel):
    """Draws the aim, the volume, the offset and the roll of the active result."""

    bl_label = "Placement"
    bl_parent_id = "SHIELD_CAST_PT_selected"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(find_selected_results())

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        result = find_active_result()
        assert result
        try:
            settings = read_settings(result)
        except ShieldCastError:
            return
        menus = layout.column()
        menus.enabled = not settings.is_baked
        if not settings.motion.pin:
            _draw_edit_menu(menus, "aim", n_("Aim"), Aim.named(settings.source.aim, "aim"))
        if settings.volume:
            target = settings.target
            _draw_edit_menu(menus, "volume", n_("Volume"), Volume.named(target.KIND, "volume"))
            if not target.DOMED:
                _draw_edit_menu(menus, "caps", n_("Caps"), Caps.named(vars(target)["caps"], "caps"))
        column = layout.column(align=True)
        column.use_property_decorate = True
        draw_custom_properties(column, result, {"offset": n_("Offset"), "roll": n_("Roll")})


def _draw_loss(layout: UILayout, result: Object) -> None:
    """Draw why the result's settings cannot be read."""
    if has_lost_volume(result):
        layout.label(text="Its volume was deleted: Update", icon="ERROR")
    else:
        layout.label(text="Cannot be solved again", icon="ERROR")


def _find_selected_prop(context: Context) -> Object | None:
    return prefer_active(list(filter(is_strapped, context.selected_objects)))


def _draw_prop(layout: UILayout, prop: Object | None) -> None:
    """Draw the bone that a prop is strapped to, and the button that gives the prop back."""
    assert prop
    layout.label(text=prop.name, icon="OBJECT_DATA", translate=False)
    text = (
        iface_("Strapped to {}").format(prop.parent_bone)
        if prop.parent_bone
        else iface_("Strapped to the arm")
    )
    layout.label(text=text, icon="BONE_DATA", translate=False)
    layout.operator("shield_cast.remove").name = prop.name


def _draw_motion(layout: UILayout, result: Object, settings: ResultSettings) -> None:
    """Draw what is wrong with the result's motion, or what it is, or buttons that give it one."""
    pin = settings.motion.pin
    status = settings.motion.get_status()
    if is_left_behind(settings):
        layout.label(text="On the original's volume", icon="ERROR")
        layout.label(text="Update gives it its own", icon="BLANK1")
    elif pin and is_pin_outdated(pin, bpy.context.evaluated_depsgraph_get()):
        layout.label(text="The topology changed", icon="ERROR")
        layout.operator("shield_cast.pin", text="Pin Again", icon="PINNED")
    elif is_outdated(result):
        layout.label(text="Changed since the bake", icon="ERROR")
    elif status:
        layout.label(text=status.label, icon=status.icon)
        if _is_blind_to_particles(settings):
            layout.label(text="It sees no particles: Bake", icon="INFO")
    else:
        if is_still_with_animated_source(settings):
            layout.label(text="Still: its source moves", icon="INFO")
        row = layout.row(align=True)
        for operator in settings.target.HOW_TO_FOLLOW:
            row.operator(operator)


def _is_blind_to_particles(settings: ResultSettings) -> bool:
    """Return whether the result is live, and its targets have particles that nodes cannot see."""
    if settings.motion.KIND != Live.KIND:
        return False
    scope = settings.target.as_mesh_target()
    if not scope:
        return False
    return any(has_unreadable_instances(obj) for obj in scope.list_meshes())


def _draw_size_and_shape(layout: UILayout, result: Object, settings: ResultSettings) -> None:
    is_curved = bool(settings.bend)
    row = layout.row()
    row.enabled = not (settings.is_baked and is_curved)
    row.prop(get_settings(), "selected_size")
    if can_open(result):
        _draw_edit_menu(layout, "appear", n_("Appear"), read_appear(result))
    shape = find_shield_shape(result)
    if not shape:
        return
    row = _draw_edit_menu(layout, "shape", n_("Shape"), shape)
    if settings.volume:
        toggle = row.operator("shield_cast.edit", text="", icon="SPHERECURVE", depress=is_curved)
        toggle.curved = not is_curved


def _draw_edit_menu(layout: UILayout, option_name: str, label: str, current: Choice) -> UILayout:
    """Draw a menu of the Edit operator that looks like a setting, and return its row.

    Unlike a setting, an operator can report, and is one undo step.
    """
    split = layout.split(factor=0.4, align=True)
    caption = split.row()
    caption.alignment = "RIGHT"
    caption.label(text=label)
    row = split.row(align=True)
    row.operator_menu_enum("shield_cast.edit", option_name, text=current.label)
    return row


CLASSES = (SHIELD_CAST_PT_selected, SHIELD_CAST_PT_selected_place)
