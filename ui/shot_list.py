"""A volley's shots: the list in the sidebar, and the chosen one's flight and mark in the view."""

from typing import Any

import bpy
import numpy as np
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, GizmoGroup, Object, SpaceView3D, UILayout, UIList
from mathutils import Matrix

from ..operators.active_shot import chosen_flight, chosen_row, shot_in_row
from ..operators.layouts import draw_button
from ..operators.selection import stored_in_hand
from ..scene.common.arrays import triple
from ..scene.common.metadata import METADATA_KEY, Role
from ..scene.common.timeline import seen_at
from ..scene.common.values import Source
from ..scene.fight.volley.bolts import points_at
from ..scene.fight.volley.listing import Fate
from ..solvers.outlines import loop
from .overlay import CAP, blended, is_wanted, lines

_ICONS: dict[Fate, Any] = {
    Fate.BLOCKED: "CHECKMARK",
    Fate.BROKE: "MOD_EXPLODE",
    Fate.BODY: "ERROR",
    Fate.MISSED: "FORWARD",
    Fate.IMPOSSIBLE: "CANCEL",
}
_registered: list[Any] = []


class SHIELD_CAST_UL_shots(UIList):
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
        volley = stored_in_hand(Role.VOLLEY)
        if not volley or not (shot := shot_in_row(volley, index)):
            return
        layout.alert = shot.fate == Fate.IMPOSSIBLE
        row = layout.split(factor=0.33)
        row.label(text=shot.name.removeprefix(volley.name), icon=_ICONS[shot.fate], translate=False)
        row = row.split(factor=0.33)
        row.label(text=str(round(seen_at(shot.frame))), translate=False)
        gun = shot.gun.label if isinstance(shot.gun, Source) else shot.gun.name if shot.gun else ""
        row.label(text=gun, translate=False)


def draw_shot_list(layout: UILayout, volley: Object, settings: Any) -> None:
    if "fired_by" not in volley[METADATA_KEY]:
        return
    layout.template_list(
        "SHIELD_CAST_UL_shots", "", volley.data, "vertices", settings.volley, "shot", rows=4
    )
    buttons = layout.row(align=True)
    if shot := shot_in_row(volley, chosen_row(volley)):
        draw_button(buttons, "edit_shot", {"frame": shot.frame - 1}, text="", icon="TRIA_LEFT")
        draw_button(buttons, "edit_shot", {"frame": shot.frame + 1}, text="", icon="TRIA_RIGHT")
        draw_button(buttons, "edit_shot", {}, text="Edit")
        draw_button(buttons, "remove_shot", {}, text="", icon="REMOVE")
        text = shot.reason.capitalize() or iface_(shot.fate.description)
        layout.label(text=text, icon=_ICONS[shot.fate], translate=False)
    draw_button(buttons, "shoot_here", {}, text="" if shot else "Shoot Here", icon="ADD")
    draw_button(buttons, "deal_again", {}, text="" if shot else "Deal Again", icon="FILE_REFRESH")


class SHIELD_CAST_GGT_shot(GizmoGroup):
    """The mark where the chosen shot lands, on its frame."""

    bl_idname = "SHIELD_CAST_GGT_shot"
    bl_label = "Shot's Mark"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"3D", "PERSISTENT"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return is_wanted(context) and bool(len(chosen_flight(stored_in_hand(Role.VOLLEY))))

    def setup(self, context: Context) -> None:
        mark: Any = self.gizmos.new("GIZMO_GT_move_3d")
        mark.draw_options = {"ALIGN_VIEW", "FILL_SELECT"}
        mark.scale_basis = 0.2
        mark.line_width = 3
        mark.color = CAP
        mark.alpha = mark.alpha_highlight = 1
        mark.color_highlight = (1, 1, 1)

    def draw_prepare(self, context: Context) -> None:
        volley = stored_in_hand(Role.VOLLEY)
        assert volley
        shot = shot_in_row(volley, chosen_row(volley))
        flight = chosen_flight(volley)[:1]
        mark: Any = self.gizmos[0]
        mark.hide = not shot or abs(context.scene.frame_current_final - shot.frame) > 0.5
        if shot and len(flight):
            mark.target_set_operator("shield_cast.shoot_here").name = shot.name
            landing = points_at(flight, np.minimum(flight["end"], shot.frame))[0]
            mark.matrix_basis = Matrix.Translation(triple(landing))


def _draw_flight() -> None:
    if not is_wanted(bpy.context):
        return
    with blended():
        for place, arc in enumerate(chosen_flight(stored_in_hand(Role.VOLLEY))):
            times = np.linspace(arc["start"], arc["end"], 25)
            lines(
                loop(points_at(arc.repeat(len(times)), times))[:-1], CAP, 0.4 if place else 0.9, 2
            )


def register() -> None:
    _registered.append(SpaceView3D.draw_handler_add(_draw_flight, (), "WINDOW", "POST_VIEW"))
    if keys := bpy.context.window_manager.keyconfigs.addon:
        for mode in ("Object Mode", "Pose"):
            items = keys.keymaps.new(name=mode).keymap_items
            _registered.append((items, items.new("shield_cast.find_shot", "LEFTMOUSE", "PRESS")))


def unregister() -> None:
    SpaceView3D.draw_handler_remove(_registered.pop(0), "WINDOW")
    while _registered:
        items, item = _registered.pop()
        items.remove(item)
