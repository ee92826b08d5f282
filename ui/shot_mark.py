"""The active shot in the viewport: its flight, and a mark where it lands."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Context, GizmoGroup, SpaceView3D
from mathutils import Matrix

from ..operators.active_shot import (
    get_active_shot_number,
    read_active_shot,
)
from ..operators.selection import find_active_volley
from ..scene.common.arrays import as_triple
from ..scene.fight.volley.bolts import ARC, read_shown_arcs
from ..solvers.checks import Array
from ..solvers.sweep.flights import points_at
from .drawing import AMBER, draw_polyline, should_draw_overlays, use_alpha_blending

_POINTS_PER_ARC = 25

_draw_handlers: list[Any] = []
_keymap_items: list[tuple[Any, Any]] = []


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


CLASSES = (SHIELD_CAST_GGT_shot,)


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
