"""The parts of the Fight panel for the artist's own shots and their hits, and for breaks."""

from typing import Any

import bpy
import numpy as np
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, Object, UILayout, UIList

from ..operators.context import get_settings
from ..operators.layouts import draw_options, use_form_layout
from ..scene.common.arrays import read_attribute
from ..scene.common.metadata import METADATA_KEY, Role, find_local_objects, get_role
from ..scene.common.options import get_options
from ..scene.common.timeline import to_timeline_frame
from ..scene.common.values import Look
from ..scene.fight.impacts.records import IMPACTS, find_fight_object, find_table, read_impacts
from ..scene.fight.impacts.settings import WearOptions
from ..scene.shields.look.wear import BREAK_FRAME
from .layouts import FRAME_RANGE_OPTIONS, SidebarPanel, draw_remove_button

_TARGET_ICONS = {
    "SHIELD": "MESH_CIRCLE",
    "CYLINDER": "MESH_CYLINDER",
    "SPHERE": "MESH_UVSPHERE",
    "ELLIPSOID": "META_ELLIPSOID",
    "HULL": "MESH_ICOSPHERE",
    "BODY": "ERROR",
}


class SHIELD_CAST_UL_impacts(UIList):
    """Lists the fight's impacts. They are stored as a mesh, so each item is one of its vertices."""

    def draw_item(
        self,
        context: Any,
        layout: Any,
        data: Any,
        item: Any,
        icon: Any,
        active_data: Any,
        active_property: Any,
        index: Any = 0,
        flt_flag: Any = 0,
    ) -> None:
        """Draw the name of the shot, an icon for what it hit, and the frame."""
        fight = find_fight_object()
        assert fight
        (impact,) = read_impacts(fight, slice(index, index + 1))
        row = layout.split(factor=0.7)
        icon = "MOD_EXPLODE" if impact.broke else _TARGET_ICONS.get(impact.kind, "MESH_CUBE")
        row.label(text=impact.name, icon=icon, translate=False)
        row.label(text=format(to_timeline_frame(impact.frame), ".1f"), translate=False)

    def filter_items(self, context: Any, data: Any, property: Any) -> Any:
        """Leave out the hits of volleys, which have their own rows in this place."""
        fight = find_fight_object()
        if not fight or not data.vertices:
            return [], []
        objects = fight[METADATA_KEY]["objects"]
        volleys = [int(index) for index, obj in objects.items() if get_role(obj) == Role.VOLLEY]
        is_own = ~np.isin(read_attribute(data, "projectile"), volleys)
        # Find Impacts can be given a volley, too.
        if not is_own.any():
            return [], []
        return (is_own * self.bitflag_filter_item).tolist(), []


def draw_breaks(layout: UILayout) -> None:
    """Draw the shields that are set to break."""
    for obj in bpy.context.scene.objects:
        if BREAK_FRAME in obj:
            _draw_break(layout, obj)


def draw_impact_list(layout: UILayout, fight: Object) -> None:
    """Draw the hits of the artist's own shots, whether any reached a body, and Break Here."""
    table = find_table(fight, IMPACTS)
    layout.template_list(
        "SHIELD_CAST_UL_impacts", "", table, "vertices", get_settings("impacts"), "shown", rows=5
    )
    metadata = fight[METADATA_KEY]
    if metadata["reached_body"]:
        text = iface_("{} reached {}").format(metadata["reached_body"], metadata["body"])
        layout.label(text=text, icon="ERROR", translate=False)
    else:
        layout.label(text="None reached the body", icon="CHECKMARK")
    layout.operator("shield_cast.break_here")


def _draw_break(layout: UILayout, shield: Object) -> None:
    row = layout.row(align=True)
    row.label(
        text=iface_("{} breaks on {:.0f}").format(shield.name, shield[BREAK_FRAME]), translate=False
    )
    button = row.operator("shield_cast.cancel_break", text="", icon="X", emboss=False)
    button.shield = shield.name


class SHIELD_CAST_PT_own_shots(SidebarPanel):
    """Draws Find Impacts with its shots and the searches that were made, and Guard."""

    bl_label = "Your Own Shots"
    bl_parent_id = "SHIELD_CAST_PT_shields"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout)
        settings = get_settings("impacts")
        # The shots are one object or a collection, so a choice of either hides the other.
        shots = layout.column(align=True)
        if settings.projectile:
            shots.prop(settings, "projectile", text="Shots")
        else:
            shots.prop(settings, "projectiles", text="Shots", placeholder="Collection")
            if not settings.projectiles:
                shots.prop(settings, "projectile", text="Or One")
        draw_options(layout, settings, "response", "bounciness", "fall")
        layout.operator("shield_cast.find_impacts", icon="FORCE_FORCE")
        for search in find_local_objects(Role.SEARCH):
            row = layout.row(align=True)
            row.label(text=search.name, translate=False)
            draw_remove_button(row, search)
        layout.separator()
        layout.prop(get_settings("guard"), "shots", text="Block", placeholder="Selected")
        row = layout.row(align=True)
        row.operator("shield_cast.guard", icon="FAKE_USER_OFF")
        row.operator("shield_cast.clear_guard")


class SHIELD_CAST_PT_impact_search(SidebarPanel):
    """Draws the targets of the next Find Impacts, and how it follows the shots."""

    bl_label = "What They Hit"
    bl_parent_id = "SHIELD_CAST_PT_own_shots"

    def draw(self, context: Context) -> None:
        names = ["name", "targets", "collection", "body_response", "scenery_response"]
        names += ["own_size", "radius", "substeps", *get_options(WearOptions), "shields"]
        names += ["end_ricochets", "max_bounces", "lifetime", *FRAME_RANGE_OPTIONS]
        draw_options(use_form_layout(self.layout).column(), get_settings("impacts"), *names)


class SHIELD_CAST_PT_impact_look(SidebarPanel):
    """Draws what the next Find Impacts shows at each hit."""

    bl_label = "At Each Hit"
    bl_parent_id = "SHIELD_CAST_PT_own_shots"

    def draw(self, context: Context) -> None:
        layout = use_form_layout(self.layout).column()
        settings = get_settings("impacts")
        layout.prop(settings, "colour", text="Flash")
        names = [name for name in get_options(Look) if name not in {"pattern", "colour"}]
        names += ["duration", "sparks", "lights", "scorch", "ride", "markers"]
        draw_options(layout, settings, *names)


CLASSES = (
    SHIELD_CAST_UL_impacts,
    SHIELD_CAST_PT_own_shots,
    SHIELD_CAST_PT_impact_search,
    SHIELD_CAST_PT_impact_look,
)
