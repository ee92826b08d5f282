"""The sidebar's Fight panel, with its subpanels for the shields, the volley and the guard."""

from bpy.props import BoolProperty
from bpy.types import Context, Object, UILayout

from ..errors import n_
from ..operators.context import get_settings
from ..operators.layouts import draw_options, use_form_layout
from ..operators.selection import find_active_guard, find_active_volley
from ..scene.common.metadata import Role, find_objects
from ..scene.common.options import get_options
from ..scene.fight.guard.constraints import INFLUENCE
from ..scene.fight.guard.requests import is_guard_wanted, request_guard
from ..scene.fight.guard.settings import GuardOptions
from ..scene.fight.impacts.records import find_fight_object
from ..scene.fight.impacts.settings import WearOptions
from ..scene.fight.volley.ammunition import Ammunition, has_arrows
from ..scene.fight.volley.settings import VolleyOptions
from ..scene.shields.add_shields import add_shields_job
from .impact_panels import draw_breaks
from .layouts import (
    FRAME_RANGE_OPTIONS,
    SidebarPanel,
    add_button_row,
    draw_custom_properties,
    draw_remove_button,
    draw_stored_options,
)
from .shot_list import draw_shot_list

_ONLY_FOR_BOLTS = {"use_lifetime", "lifetime", "lights", "scorch"}
_GUARD_OPTION = get_options(VolleyOptions)["guard"]
_GUARD_TICK = "shield_cast_guard"
"""The property of objects that the panel draws as Block These Shots. It stores nothing itself."""


class SHIELD_CAST_PT_shields(SidebarPanel):
    """Draws the buttons that make a fight, and its one list of shots."""

    bl_label = "Fight"
    bl_options = set()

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
        column = layout.column(align=True)
        row = add_button_row(column)
        row.operator("shield_cast.add_shields", icon="MESH_CIRCLE")
        row.operator("shield_cast.add_volley", icon="FORCE_WIND")
        row = column.row(align=True)
        row.operator("shield_cast.strap_shield")
        row.operator("shield_cast.add_force_field")
        if not any(obj.pose for obj in context.scene.objects):
            layout.operator("shield_cast.demo", icon="SCENE_DATA")
        _draw_list(layout)


def _draw_list(layout: UILayout) -> None:
    """Draw the one list, under the volley's name. Before there is one, draw the next one's tick."""
    volley = find_active_volley()
    if not volley and not (find_fight_object() and find_objects(Role.SEARCH)):
        draw_options(layout, get_settings("volley"), "guard")
        return
    if volley:
        row = layout.row(align=True)
        row.use_property_split = False
        title = row.split(factor=0.33)
        title.label(text=volley.name, translate=False)
        title.prop(volley, _GUARD_TICK)
        draw_remove_button(row, volley)
    else:
        layout.label(text="Hits of your own shots")
    draw_shot_list(layout)
    draw_breaks(layout)


class SHIELD_CAST_PT_shield_settings(SidebarPanel):
    """Draws the settings of the next Add Shields."""

    bl_label = "Shield Settings"
    bl_parent_id = "SHIELD_CAST_PT_shields"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        settings = get_settings()
        row = layout.row()
        # In Pose Mode the selected bones get the shields.
        row.active = context.mode != "POSE"
        row.prop(settings, "hands", expand=True)
        draw_options(
            layout, settings, *[name for name in get_options(add_shields_job) if name != "hands"]
        )


class SHIELD_CAST_PT_volley(SidebarPanel):
    """Draws the aim, the timing and the damage of the active volley, or else of the next."""

    bl_label = "Volley Settings"
    bl_parent_id = "SHIELD_CAST_PT_shields"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        settings = get_settings("volley")
        volley = find_active_volley()
        aim = ("ammunition", "use_count", "count", "at", "miss_share", "body_share")
        draw_stored_options(layout, settings, volley, *aim)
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
            draw_custom_properties(layout, volley, {"size": n_("Size")})
        flight = ("arc", "swerve", "model", "response", "max_bounces", "use_lifetime", "lifetime")
        effects = ("sparks", "lights", "scorch", "turn_guns", "markers")
        settings = get_settings("volley")
        names = [*flight, *effects]
        if has_arrows(volley) if volley else settings.ammunition == Ammunition.ARROW:
            names = [name for name in names if name not in _ONLY_FOR_BOLTS]
        draw_stored_options(layout, settings, volley, *names)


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
        layout.label(text=guard.name, translate=False)
        draw_custom_properties(layout, guard, {INFLUENCE: n_("Influence")})
        draw_stored_options(layout, settings, guard, *get_options(GuardOptions))
        layout.operator("shield_cast.hand_back", text="Hand Back All", icon="GREASEPENCIL")


CLASSES = (
    SHIELD_CAST_PT_shields,
    SHIELD_CAST_PT_shield_settings,
    SHIELD_CAST_PT_volley,
    SHIELD_CAST_PT_volley_shots,
    SHIELD_CAST_PT_guard,
)
