"""The sidebar's Fight panel, with its subpanels for the volley, the guard and the volume."""

from bpy.app.translations import pgettext_iface as iface_
from bpy.props import BoolProperty
from bpy.types import Context, Object, UILayout

from ..errors import ShieldCastError
from ..operators.context import get_settings
from ..operators.layouts import add_option_row, draw_options, use_form_layout
from ..operators.selection import find_active_guard, find_active_volley, find_active_volume
from ..operators.watching import is_outdated
from ..scene.common.arrays import as_triple
from ..scene.common.metadata import Role, find_local_objects, is_field
from ..scene.common.options import get_options
from ..scene.fight.guard.constraints import INFLUENCE
from ..scene.fight.guard.requests import is_guard_wanted, request_guard
from ..scene.fight.guard.settings import GuardOptions
from ..scene.fight.impacts.records import find_fight_object
from ..scene.fight.impacts.settings import WearOptions
from ..scene.fight.volley.settings import VolleyOptions
from ..scene.shields.volumes.commands import format_volume_size
from ..scene.shields.volumes.kinds import find_volume_kind
from ..scene.shields.volumes.traits import CELL_SIZE, CLEARANCE, DOME, FLOOR, SWELL
from .layouts import (
    FRAME_RANGE_OPTIONS,
    SidebarPanel,
    draw_custom_properties,
    draw_out_of_date_alert,
    draw_removable_name,
    draw_stored_options,
)
from .shot_list import draw_shot_list

_GUARD_OPTION = get_options(VolleyOptions)["guard"]
_GUARD_TICK = "shield_cast_guard"
"""The property of objects that the panel draws as Block These Shots. It stores nothing itself."""


class SHIELD_CAST_PT_shields(SidebarPanel):
    """Draws the three buttons that make a fight, and the active volley's list of shots."""

    bl_label = "Fight"
    bl_options = set()

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        settings = get_settings()

        _add_tall_row(layout).operator("shield_cast.add_shields", icon="MESH_CIRCLE")
        row = layout.row()
        # In Pose Mode the selected bones get the shields.
        row.active = context.mode != "POSE"
        row.prop(settings, "hands", expand=True)
        layout.prop(settings, "volume")
        _add_tall_row(layout).operator("shield_cast.add_volley", icon="FORCE_WIND")
        _add_tall_row(layout).operator("shield_cast.guard", icon="FAKE_USER_OFF")

        volley = find_active_volley()
        if volley:
            draw_removable_name(layout, volley)
            draw_shot_list(layout, volley)
        if is_outdated():
            draw_out_of_date_alert(layout)
        elif find_fight_object():
            layout.operator("shield_cast.update_fight", icon="FILE_REFRESH")

        layout.operator("shield_cast.add_force_field", icon="SHADING_WIRE")
        has_rig = any(obj.pose for obj in context.scene.objects)
        if not has_rig:
            layout.operator("shield_cast.demo", icon="SCENE_DATA")


def _add_tall_row(layout: UILayout) -> UILayout:
    row = layout.row(align=True)
    row.scale_y = 1.5
    return row


class SHIELD_CAST_PT_volley(SidebarPanel):
    """Draws the aim, the timing and the damage of the active volley, or else of the next."""

    bl_label = "Volley Settings"
    bl_parent_id = "SHIELD_CAST_PT_shields"

    @classmethod
    def register(cls) -> None:
        """Add the tick's property. Blender calls this as it registers the panel."""
        # On the object and not on the window manager, so that a click is an undo step.
        tick = BoolProperty(
            name=_GUARD_OPTION.settings["name"],
            description=_GUARD_OPTION.settings["description"],
            options=set(),
            get=is_guard_wanted,
            set=request_guard,
        )
        setattr(Object, _GUARD_TICK, tick)

    @classmethod
    def unregister(cls) -> None:
        """Remove the tick's property."""
        delattr(Object, _GUARD_TICK)

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        settings = get_settings("volley")
        volley = find_active_volley()
        draw_stored_options(layout, settings, volley, "count", "at", "miss_share", "body_share")
        # Until there is a guard to leave a volley out of, the Guard button is the way to get one.
        if find_local_objects(Role.GUARD) or settings.guard:
            if volley:
                add_option_row(layout, _GUARD_OPTION).prop(volley, _GUARD_TICK)
            else:
                draw_options(layout, settings, "guard")
        timing = ("rhythm", "seed", "use_speed", "speed", *FRAME_RANGE_OPTIONS)
        draw_stored_options(layout, settings, volley, *timing, *get_options(WearOptions))


class SHIELD_CAST_PT_volley_shots(SidebarPanel):
    """Draws how the shots of the active volley, or else of the next, fly and hit."""

    bl_label = "Each Shot"
    bl_parent_id = "SHIELD_CAST_PT_volley"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        volley = find_active_volley()
        if volley:
            draw_custom_properties(layout, volley, {"size": "Size"})
        flight = ("arc", "swerve", "model", "response", "max_bounces", "use_lifetime", "lifetime")
        effects = ("sparks", "lights", "scorch", "turn_guns", "markers")
        draw_stored_options(layout, get_settings("volley"), volley, *flight, *effects)


class SHIELD_CAST_PT_guard(SidebarPanel):
    """Draws the settings of the active guard."""

    bl_label = "Blocking"
    bl_parent_id = "SHIELD_CAST_PT_shields"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(find_active_guard())

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        settings = get_settings("guard")
        guard = find_active_guard()
        assert guard
        draw_removable_name(layout, guard)
        draw_custom_properties(layout, guard, {INFLUENCE: "Influence"})
        draw_stored_options(layout, settings, guard, *get_options(GuardOptions))
        layout.prop(settings, "shots", placeholder="Volleys")


class SHIELD_CAST_PT_volume(SidebarPanel):
    """Draws the size of the active volume, and its force field."""

    bl_label = "Volume"
    bl_parent_id = "SHIELD_CAST_PT_shields"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        volume = find_active_volume()
        if not volume:
            layout.label(text="Add shields, or a force field")
            return
        _draw_volume_size(layout.column(align=True), volume)
        layout.operator("shield_cast.fit_again", icon="FILE_REFRESH")
        _draw_force_field(layout, volume)


def _draw_volume_size(layout: UILayout, volume: Object) -> None:
    kind = find_volume_kind(volume)
    layout.use_property_decorate = True
    layout.label(text=volume.name, icon=kind.ICON, translate=False)
    labels: dict[str, str] = {dimension: dimension.label for dimension in kind.EXTENTS}
    labels |= {SWELL: "Swell", FLOOR: "Floor", CLEARANCE: "Clearance"}
    draw_custom_properties(layout, volume, labels)
    if as_triple(volume.scale) != (1, 1, 1):
        try:
            layout.label(
                text=iface_("Scaled: {}").format(format_volume_size(volume)), translate=False
            )
        except ShieldCastError:
            layout.label(text="Uneven or zero scale", icon="ERROR")


def _draw_force_field(layout: UILayout, volume: Object) -> None:
    is_shown = is_field(volume)
    icon = "CHECKBOX_HLT" if is_shown else "CHECKBOX_DEHLT"
    toggle = layout.operator("shield_cast.show_field", icon=icon, depress=is_shown)
    toggle.visible = not is_shown
    if is_shown:
        labels = {CELL_SIZE: "Cell Size", DOME: "End at Floor", "until_struck": "Until Struck"}
        draw_custom_properties(layout, volume, labels)


CLASSES = (
    SHIELD_CAST_PT_shields,
    SHIELD_CAST_PT_volley,
    SHIELD_CAST_PT_volley_shots,
    SHIELD_CAST_PT_guard,
    SHIELD_CAST_PT_volume,
)
