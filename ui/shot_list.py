"""The sidebar's one list of shots and their hits, and the buttons that direct a shot."""

from typing import Any

import bpy
import numpy as np
from bpy.app.translations import pgettext_iface as iface_
from bpy.props import CollectionProperty
from bpy.types import (
    Object,
    PropertyGroup,
    UILayout,
    UIList,
    WindowManager,
)

from ..operators.active_shot import (
    has_shot_list,
    read_active_shot,
    read_shot_in_row,
)
from ..operators.context import get_settings
from ..operators.shot_rows import Row, ShotRows
from ..scene.common.arrays import read_attribute
from ..scene.common.metadata import METADATA_KEY
from ..scene.common.timeline import to_timeline_frame
from ..scene.common.values import Source
from ..scene.fight.guard.requests import is_guard_wanted
from ..scene.fight.impacts.found import Impact
from ..scene.fight.impacts.records import IMPACTS, find_fight_object, find_table, read_impacts
from ..scene.fight.volley.defences import Defence
from ..scene.fight.volley.listing import Fate, ListedShot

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
_TARGET_ICONS: dict[str, Any] = {
    "SHIELD": "MESH_CIRCLE",
    "CYLINDER": "MESH_CYLINDER",
    "SPHERE": "MESH_UVSPHERE",
    "ELLIPSOID": "META_ELLIPSOID",
    "HULL": "MESH_ICOSPHERE",
    "BODY": "ERROR",
}
_BLANK_ROWS = "shield_cast_rows"
"""The window manager's property that has an item for each row. The items hold nothing."""


class ShieldCastBlankRow(PropertyGroup):
    """Stands for one row. A list needs one collection to draw, and ours come from two tables."""


class SHIELD_CAST_UL_shots(UIList):
    """Lists the active volley's shots, and the hits of the artist's own."""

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
        """Draw the shot or the hit that belongs in this row."""
        rows = ShotRows()
        row = rows.get_row(index)
        hit = _read_own_hit(row)
        shot = read_shot_in_row(rows.volley, row.place) if rows.volley and row and not hit else None
        if hit:
            _start_row(layout, hit.frame, _get_hit_icon(hit)).label(text=hit.name, translate=False)
        elif rows.volley and shot:
            _draw_shot_row(layout, rows.volley, shot)

    def draw_filter(self, context: Any, layout: Any) -> None:
        """Offer only to reverse the order, as the blank rows have no names to search."""
        layout.prop(self, "use_filter_sort_reverse", text="Latest First")


def _start_row(layout: UILayout, frame: float, icon: Any) -> UILayout:
    """Draw a row's icon and its frame, and return the layout for the rest."""
    split = layout.split(factor=0.31, align=True)
    split.label(text=str(round(to_timeline_frame(frame))), icon=icon, translate=False)
    return split


def _draw_shot_row(layout: UILayout, volley: Object, shot: ListedShot) -> None:
    """Draw what became of a shot, its frame, its number, the hand and a menu of its Defence.

    A block that is polished or baked has a mark, and a click on it gives it back to the guard.
    """
    layout.alert = shot.fate == Fate.IMPOSSIBLE
    row = _start_row(layout, shot.frame, _FATE_ICONS[shot.fate]).split(factor=0.23, align=True)
    row.label(text=shot.name.removeprefix(volley.name).strip(), translate=False)
    # The longest Defences have no hand, and need its room.
    if shot.hand:
        row = row.split(factor=0.36, align=True)
        row.label(text=Defence[shot.hand].label)
    if shot.block:
        operator, mark = _HELD_BLOCKS[shot.block]
        row = row.row(align=True)
        row.label(text=shot.defence.label)
        row.operator(operator, text="", icon=mark).name = shot.name
        return
    menu = row.operator_menu_enum("shield_cast.edit_shot", "defence", text=shot.defence.label)
    menu.name = shot.name


def _read_own_hit(row: Row | None) -> Impact | None:
    """Return the hit that a row shows, if it is one of the artist's own shots."""
    fight = find_fight_object() if row and row.is_own else None
    return read_impacts(fight, slice(row.place, row.place + 1))[0] if fight and row else None


def _get_hit_icon(hit: Impact) -> Any:
    return "MOD_EXPLODE" if hit.broke else _TARGET_ICONS.get(hit.kind, "MESH_CUBE")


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


def draw_shot_list(layout: UILayout) -> None:
    """Draw the list, the active row's hits, and the buttons that change them.

    The rows are the same for any volley and any shot, so that nothing below them moves.
    """
    rows = ShotRows()
    volley = rows.volley
    if volley and not has_shot_list(volley):
        return
    manager = bpy.context.window_manager
    _resize(getattr(manager, _BLANK_ROWS), len(rows))
    layout.template_list(
        "SHIELD_CAST_UL_shots",
        "",
        manager,
        _BLANK_ROWS,
        get_settings(),
        "shot_row",
        rows=5,
        maxrows=5,
    )
    shot = read_active_shot(volley) if volley else None
    hit = _read_own_hit(rows.get_row(rows.find_active_index()))
    if volley and shot:
        text = _describe_flight(volley, shot)
        layout.label(text=text, icon=_FATE_ICONS[shot.fate], translate=False)
    elif hit:
        text = " → ".join([hit.name, hit.target.name] if hit.target else [hit.name])
        layout.label(text=text, icon=_get_hit_icon(hit), translate=False)
    else:
        layout.label(text="Click a shot to direct it" if volley else "Click a hit to go to it")
    if volley:
        _draw_directing_buttons(layout, volley, shot)
    else:
        _draw_body_count(layout)
        layout.operator("shield_cast.break_here")


def _resize(blank_rows: Any, count: int) -> None:
    while len(blank_rows) > count:
        blank_rows.remove(len(blank_rows) - 1)
    for _ in range(count - len(blank_rows)):
        blank_rows.add()


def _draw_body_count(layout: UILayout) -> None:
    """Draw how many shots reached a body."""
    fight = find_fight_object()
    assert fight
    metadata = fight[METADATA_KEY]
    if metadata["reached_body"]:
        text = iface_("{} reached {}").format(metadata["reached_body"], metadata["body"])
        layout.label(text=text, icon="ERROR", translate=False)
    else:
        layout.label(text="None reached the body", icon="CHECKMARK")


def _draw_directing_buttons(layout: UILayout, volley: Object, shot: ListedShot | None) -> None:
    """Draw the buttons that change the volley, or its active shot."""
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


CLASSES = (ShieldCastBlankRow, SHIELD_CAST_UL_shots)


def register() -> None:
    """Add the blank rows. They are the window manager's, which a panel may change as it draws."""
    rows = CollectionProperty(type=ShieldCastBlankRow, options={"HIDDEN", "SKIP_SAVE"})
    setattr(WindowManager, _BLANK_ROWS, rows)


def unregister() -> None:
    """Remove the blank rows."""
    delattr(WindowManager, _BLANK_ROWS)
