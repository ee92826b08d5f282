"""The active shot: the one that is highlighted in a volley's list.

The volley stores the shot's number and not its row, so it stays active when the list is reordered.
"""

import math

import bpy
import numpy as np
from bpy.types import Context, Object
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Vector

from ..scene.common.arrays import read_attribute
from ..scene.common.lookup import get_mesh
from ..scene.common.metadata import METADATA_KEY, Role, find_local_objects
from ..scene.common.timeline import to_timeline_frame
from ..scene.fight.volley.bolts import get_fade_frames, read_shown_arcs
from ..scene.fight.volley.listing import ListedShot, describe_shots
from ..scene.fight.volley.shots import read_stored_shots
from ..solvers.sweep.flights import points_at
from .selection import find_active_volley

_ACTIVE_SHOT_KEY = "_chosen"
_CLICK_RADIUS = 30
"""How far a click may be from the shot that it finds, in pixels."""


def has_shot_list(volley: Object) -> bool:
    """Return whether the volley's list can be read. One of an earlier release stores none."""
    return "fired_by" in volley[METADATA_KEY] and volley.mode != "EDIT"


def get_active_shot_number(volley: Object) -> int:
    """Return the number of the volley's active shot, or -1 if it has none."""
    return volley.get(_ACTIVE_SHOT_KEY, -1)


def find_active_row(volley: Object | None) -> int:
    """Return the active shot's row in the volley's list, or -1 if there is none."""
    if not volley or not has_shot_list(volley) or not get_mesh(volley).vertices:
        return -1
    numbers = read_attribute(get_mesh(volley), "number")
    rows = np.flatnonzero(numbers == get_active_shot_number(volley))
    return int(rows[0]) if len(rows) else -1


def read_shot_in_row(volley: Object, row: int) -> ListedShot | None:
    """Return the shot in this row of the volley's list, or None if there is no such row."""
    if row < 0 or not has_shot_list(volley):
        return None
    shots = describe_shots(volley, read_stored_shots(volley, slice(row, row + 1)))
    return next(iter(shots), None)


def read_active_shot(volley: Object) -> ListedShot | None:
    """Return the volley's active shot, if it has one."""
    return read_shot_in_row(volley, find_active_row(volley))


def activate_row(row: int) -> None:
    """Make the shot in this row of the sidebar's list active, and go to the frame when it lands."""
    volley = find_active_volley()
    if not volley:
        return
    shot = read_shot_in_row(volley, row)
    if shot:
        volley[_ACTIVE_SHOT_KEY] = shot.index
        bpy.context.scene.frame_set(round(to_timeline_frame(shot.frame)))


def clear_active_shot(volley: Object) -> None:
    """Leave the volley with no active shot."""
    volley.pop(_ACTIVE_SHOT_KEY, None)


def activate_shot_at(context: Context, x: float, y: float) -> bool:
    """Make the shot active whose bolt or hit is at this pixel of the region, if there is one."""
    assert context.region and context.region_data
    frame = context.scene.frame_current_final
    nearest = None
    nearest_distance = math.inf
    for volley in find_local_objects(Role.VOLLEY):
        arcs = read_shown_arcs(volley)
        # The end of an arc is a hit, which glows for a while.
        arcs = arcs[(arcs["start"] <= frame) & (frame < arcs["end"] + 2 * get_fade_frames())]
        locations = points_at(arcs, np.minimum(arcs["end"], frame))
        for number, location in zip(arcs["id"].tolist(), locations, strict=True):
            pixel = location_3d_to_region_2d(context.region, context.region_data, Vector(location))
            distance = (pixel - Vector((x, y))).length if pixel else math.inf
            if distance < nearest_distance:
                nearest = volley, number
                nearest_distance = distance
    if not nearest or nearest_distance > _CLICK_RADIUS * context.preferences.system.ui_scale:
        return False
    volley, number = nearest
    volley[_ACTIVE_SHOT_KEY] = number
    return True
