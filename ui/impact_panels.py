"""The parts of the Fight panel for the artist's own shots, and for breaks."""

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, Object, UILayout

from ..operators.context import get_settings
from ..operators.layouts import draw_options, use_form_layout
from ..scene.common.metadata import Role, find_local_objects
from ..scene.common.options import get_options
from ..scene.common.values import Look
from ..scene.fight.impacts.settings import WearOptions
from ..scene.shields.look.wear import BREAK_FRAME
from .layouts import FRAME_RANGE_OPTIONS, SidebarPanel, draw_remove_button


def draw_breaks(layout: UILayout) -> None:
    """Draw the shields that are set to break."""
    for obj in bpy.context.scene.objects:
        if BREAK_FRAME in obj:
            _draw_break(layout, obj)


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
    SHIELD_CAST_PT_own_shots,
    SHIELD_CAST_PT_impact_search,
    SHIELD_CAST_PT_impact_look,
)
