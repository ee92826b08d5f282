"""A volley's shots: the list in the sidebar, and the active one's flight and mark in the view."""

from typing import Any

import bpy
import numpy as np
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import Context, GizmoGroup, Object, SpaceView3D, UILayout, UIList
from mathutils import Matrix

from ..operators.active_shot import (
    get_active_shot_number,
    has_shot_list,
    read_active_shot,
    read_shot_in_row,
)
from ..operators.context import get_settings
from ..operators.selection import find_active_volley
from ..scene.common.arrays import as_triple, read_attribute
from ..scene.common.timeline import to_timeline_frame
from ..scene.common.values import Source
from ..scene.fight.guard.requests import is_guard_wanted
from ..scene.fight.impacts.records import IMPACTS, find_fight_object, find_table, read_impacts
from ..scene.fight.volley.bolts import ARC, read_shown_arcs
from ..scene.fight.volley.defences import Defence
from ..scene.fight.volley.listing import Fate, ListedShot
from ..solvers.checks import Array
from ..solvers.sweep.flights import points_at
from .drawing import AMBER, draw_polyline, should_draw_overlays, use_alpha_blending

_FATE_ICONS: dict[Fate, Any] = {
    Fate.BLOCKED: "CHECKMARK",
    Fate.BROKE: "MOD_EXPLODE",
    Fate.BODY: "ERROR",
    Fate.MISSED: "FORWARD",
    Fate.IMPOSSIBLE: "CANCEL",
}
_HELD_BLOCKS: dict[str, tuple[str, Any]] = {
    "POLISHED": ("shield_cast.hand_back", "GREASEPENCIL"),
    "BAKED": ("shield_cast.clear_bake", "KEYFRAME_HLT"),
}
"""The operator that gives such a block back to the guard, and the icon that marks it."""
_POINTS_PER_ARC = 25

_draw_handlers: list[Any] = []
_keymap_items: list[tuple[Any, Any]] = []


class SHIELD_CAST_UL_shots(UIList):
    """Lists the active volley's shots. Each item is a vertex of the volley's mesh."""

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
        """Draw what became of the shot, its number, its frame, the hand and its Defence.

        A block that is polished or baked has a mark, and a click on it gives it back to the guard.
        """
        volley = find_active_volley()
        if not volley:
            return
        shot = read_shot_in_row(volley, index)
        if not shot:
            return
        layout.alert = shot.fate == Fate.IMPOSSIBLE
        number = shot.name.removeprefix(volley.name)
        row = layout.split(factor=0.29)
        row.label(text=number, icon=_FATE_ICONS[shot.fate], translate=False)
        row = row.split(factor=0.22)
        row.label(text=str(round(to_timeline_frame(shot.frame))), translate=False)
        row = row.split(factor=0.36)
        row.label(text=Defence[shot.hand].label if shot.hand else "")
        row = row.row(align=True)
        defence = row.row()
        # What the artist chose stands out from what was left to the guard.
        defence.active = shot.defence != Defence.AUTO
        defence.label(text=shot.defence.label)
        if shot.block:
            operator, mark = _HELD_BLOCKS[shot.block]
            row.operator(operator, text="", icon=mark).name = shot.name


def _format_gun(shot: ListedShot) -> str:
    if isinstance(shot.gun, Source):
        return shot.gun.label
    return shot.gun.name if shot.gun else ""


def _describe_flight(volley: Object, shot: ListedShot) -> str:
    """Return the shot's gun and all that it hits, in order, or else what became of it."""
    fight = find_fight_object()
    table = find_table(fight, IMPACTS) if fight else None
    names = []
    if fight and table and table.vertices:
        for row in np.flatnonzero(read_attribute(table, "index") == shot.index).tolist():
            (hit,) = read_impacts(fight, slice(row, row + 1))
            if hit.projectile == volley and hit.target:
                names.append(hit.target.name)
    if shot.reason or not names:
        return shot.reason.capitalize() or iface_(shot.fate.description)
    return " → ".join([_format_gun(shot), *names])


def draw_shot_list(layout: UILayout, volley: Object) -> None:
    """Draw the volley's shots, the active one's hits, and the buttons that change them.

    The rows are the same for any volley and any shot, so that nothing below them moves.
    """
    if not has_shot_list(volley):
        return
    settings = get_settings("volley")
    layout.template_list(
        "SHIELD_CAST_UL_shots", "", volley.data, "vertices", settings, "shot", rows=5, maxrows=5
    )
    shot = read_active_shot(volley)
    if shot:
        text = _describe_flight(volley, shot)
        layout.label(text=text, icon=_FATE_ICONS[shot.fate], translate=False)
    else:
        layout.label(text="Click a shot to direct it")
    column = layout.column(align=True)
    grid = column.grid_flow(columns=3, row_major=True, even_columns=True, align=True)
    _draw_defences(grid, shot)
    row = column.row(align=True)
    _draw_shot_buttons(row.row(align=True), shot)
    row.operator("shield_cast.shoot_here", text="", icon="ADD")
    row.operator("shield_cast.deal_again", text="", icon="FILE_REFRESH")
    row = column.row(align=True)
    bake = row.row(align=True)
    bake.enabled = bool(shot and shot.block != "BAKED" and is_guard_wanted(volley))
    bake.operator("shield_cast.bake_guard", text="Bake Block").name = shot.name if shot else ""
    row.operator("shield_cast.break_here")


def _draw_defences(layout: UILayout, shot: ListedShot | None) -> None:
    layout.enabled = bool(shot and not shot.block)
    for defence in Defence:
        is_chosen = bool(shot and shot.defence == defence)
        button = layout.operator("shield_cast.edit_shot", text=defence.label, depress=is_chosen)
        button.defence = defence


def _draw_shot_buttons(layout: UILayout, shot: ListedShot | None) -> None:
    layout.enabled = bool(shot)
    frame = shot.frame if shot else 0
    layout.operator("shield_cast.edit_shot", text="", icon="TRIA_LEFT").frame = frame - 1
    layout.operator("shield_cast.edit_shot", text="", icon="TRIA_RIGHT").frame = frame + 1
    layout.operator("shield_cast.edit_shot", text="Edit")
    layout.operator("shield_cast.remove_shot", text="", icon="REMOVE")


def _read_active_shot_arcs() -> Array:
    """Return the flight of the active volley's active shot, as (N,) records of the dtype `ARC`."""
    volley = find_active_volley()
    if not volley:
        return np.empty(0, ARC)
    arcs = read_shown_arcs(volley)
    return arcs[arcs["id"] == get_active_shot_number(volley)]


class SHIELD_CAST_GGT_shot(GizmoGroup):
    """Marks where the active shot lands, on its frame. Dragging the mark moves the shot."""

    bl_idname = "SHIELD_CAST_GGT_shot"
    bl_label = "Shot's Mark"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"3D", "PERSISTENT"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return should_draw_overlays(context) and len(_read_active_shot_arcs()) > 0

    def setup(self, context: Context) -> None:
        """Add the mark, a ring that faces the view."""
        mark: Any = self.gizmos.new("GIZMO_GT_move_3d")
        mark.draw_options = {"ALIGN_VIEW", "FILL_SELECT"}
        mark.scale_basis = 0.2
        mark.line_width = 3
        mark.color = AMBER
        mark.alpha = 1
        mark.color_highlight = (1, 1, 1)
        mark.alpha_highlight = 1

    def draw_prepare(self, context: Context) -> None:
        """Move the mark to where the active shot lands, and hide it on other frames."""
        volley = find_active_volley()
        assert volley
        shot = read_active_shot(volley)
        first_arc = _read_active_shot_arcs()[:1]
        mark: Any = self.gizmos[0]
        mark.hide = not shot or abs(context.scene.frame_current_final - shot.frame) > 0.5
        if shot and len(first_arc):
            mark.target_set_operator("shield_cast.shoot_here").name = shot.name
            landing = points_at(first_arc, np.minimum(first_arc["end"], shot.frame))[0]
            mark.matrix_basis = Matrix.Translation(as_triple(landing))


def _draw_active_flight() -> None:
    if not should_draw_overlays(bpy.context):
        return
    with use_alpha_blending():
        for index, arc in enumerate(_read_active_shot_arcs()):
            frames = np.linspace(arc["start"], arc["end"], _POINTS_PER_ARC)
            points = points_at(arc.repeat(len(frames)), frames)
            # The arcs after the first are ricochets, and are fainter.
            draw_polyline(points, AMBER, alpha=0.9 if index == 0 else 0.4, width=2)


CLASSES = (SHIELD_CAST_UL_shots, SHIELD_CAST_GGT_shot)


def register() -> None:
    """Start to draw the active shot's flight, and let a click in the viewport find a shot."""
    handler = SpaceView3D.draw_handler_add(_draw_active_flight, (), "WINDOW", "POST_VIEW")
    _draw_handlers.append(handler)
    keyconfig = bpy.context.window_manager.keyconfigs.addon
    if not keyconfig:
        return
    for keymap_name in ("Object Mode", "Pose"):
        keymap = keyconfig.keymaps.new(name=keymap_name)
        item = keymap.keymap_items.new("shield_cast.find_shot", "LEFTMOUSE", "PRESS")
        _keymap_items.append((keymap, item))


def unregister() -> None:
    """Remove the draw handler and the keymap items."""
    SpaceView3D.draw_handler_remove(_draw_handlers.pop(), "WINDOW")
    for keymap, item in _keymap_items:
        keymap.keymap_items.remove(item)
    _keymap_items.clear()
