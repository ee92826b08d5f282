"""The shot that the list has chosen. A volley keeps its number, so it stays chosen as it moves."""

import math

import bpy
import numpy as np
from bpy.types import Object
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Vector

from ..errors import ShieldCastError, n_
from ..scene.common.arrays import read_attribute
from ..scene.common.lookup import find_by_name, mesh_of
from ..scene.common.metadata import METADATA_KEY, Role, local_objects
from ..scene.common.options import Arguments, option, options_in, with_options
from ..scene.common.timeline import seen_at
from ..scene.common.values import Source
from ..scene.fight.commands.notes import edit_shot_job
from ..scene.fight.commands.volleys import shots_of
from ..scene.fight.volley.bolts import ARC, fade_frames, points_at, shown_arcs
from ..scene.fight.volley.listing import ListedShot, listing
from ..scene.fight.volley.shots import shots_in
from ..scene.versioning.fights import upgrade_fight
from ..solvers.checks import Array
from .selection import stored_in_hand, volley_in_hand

_CHOSEN = "_chosen"
_NEAR = 30
"""In pixels, from a click to the shot that it finds."""


def chosen_row(volley: Object | None) -> int:
    """-1 for none."""
    if not volley or "fired_by" not in volley[METADATA_KEY] or not mesh_of(volley).vertices:
        return -1
    rows = np.flatnonzero(read_attribute(mesh_of(volley), "number") == volley.get(_CHOSEN, -1))
    return int(rows[0]) if len(rows) else -1


def shot_in_row(volley: Object, row: int) -> ListedShot | None:
    return (
        next(iter(listing(volley, shots_in(volley, slice(row, row + 1)))), None)
        if row >= 0
        else None
    )


def choose_row(row: int) -> None:
    """And go to the frame on which it lands."""
    if (volley := stored_in_hand(Role.VOLLEY)) and (shot := shot_in_row(volley, row)):
        volley[_CHOSEN] = shot.index
        bpy.context.scene.frame_set(round(seen_at(shot.frame)))


@with_options
def shot_in_hand(
    volley: Object, name: str = option("", "Shot", "In place of the one in the list")
) -> str:
    upgrade_fight()
    if name:
        return name
    if not (shot := shot_in_row(volley, chosen_row(volley))):
        raise ShieldCastError(n_("No shot is chosen: click one in the list"))
    return shot.name


def settings_of_shot(volley: Object | None, name: str) -> Arguments:
    """For the options of Edit Shot to start from."""
    volley = volley_in_hand(volley)
    shots = {shot.name: shot for shot in shots_of(volley)}
    shot = find_by_name(shots, shot_in_hand(volley, name), n_("shot"))
    gun = shot.gun.object if isinstance(shot.gun, Source) else shot.gun
    return {key: getattr(shot, key) for key in ["name", *options_in(edit_shot_job)]} | {"gun": gun}


def chosen_flight(volley: Object | None) -> Array:
    """The arcs of the chosen shot."""
    if not volley:
        return np.empty(0, ARC)
    arcs = shown_arcs(volley)
    return arcs[arcs["id"] == volley.get(_CHOSEN, -1)]


def choose_shot_at(x: float, y: float) -> Object | None:
    """That whose bolt or hit is seen at this pixel of the region in hand. Returns its volley."""
    context = bpy.context
    now = context.scene.frame_current_final
    near = []
    for volley in local_objects(Role.VOLLEY):
        arcs = shown_arcs(volley)
        # The end of an arc is a hit, which glows for a while.
        arcs = arcs[(arcs["start"] <= now) & (now < arcs["end"] + 2 * fade_frames())]
        places = points_at(arcs, np.minimum(arcs["end"], now))
        for number, place in zip(arcs["id"].tolist(), places, strict=True):
            assert context.region and context.region_data
            pixel = location_3d_to_region_2d(context.region, context.region_data, Vector(place))
            near.append(((pixel - Vector((x, y))).length if pixel else math.inf, number, volley))
    gap, number, volley = min(near, key=lambda each: each[0], default=(math.inf, 0, None))
    if not volley or gap > _NEAR * context.preferences.system.ui_scale:
        return None
    volley[_CHOSEN] = number
    return volley
