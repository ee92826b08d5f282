"""Guns: placing our own, and turning the artist's."""

import math
from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.outlines import circle
from ...solvers.planning.volleys import best_guns
from ...solvers.vectors import length
from ...solvers.volumes.shield import FRONT
from ..blender.animation import constrain, remove_constraints_to, write_keys
from ..blender.arrays import triple
from ..core.choices import AXES
from ..core.helpers import helpers_of, hold_helpers, new_helper
from ..core.stamps import Role, stamp
from ..core.values import Source
from ..rigs.sources import sighting_of
from ..shots.base import SHORTEST_GAP
from .aim import Stage
from .legs import points_at

_HEADINGS = 24
_DISTANCE = 3.0
_HEIGHTS = (0.1, 0.45, 0.25)
"""In statures: from the character's path, and above its chest."""
_SAMPLES = 48
_TRACK_AXES = {aim: f"TRACK_{aim.replace('NEG', 'NEGATIVE')}" for aim in AXES}


def gun_places(stage: Stage, at_shields: bool, speed: float) -> Array:
    """(N, 3) around the character and inside its room, where the shields face most often."""
    stature = stage.build.stature
    chests = stage.chests.mean(axis=1)
    centre = chests.mean(axis=0)
    # In a short clip they stand nearer, so that the first shots are not late.
    gap = np.clip(speed * len(stage.frames) / 6, 1.5 * stature, _DISTANCE * stature)
    ring = circle(_HEADINGS) * (length((chests - centre).T).max() + gap)
    ring[:, 2] = np.resize(_HEIGHTS, _HEADINGS) * stature
    room = stage.clearances(centre, centre + ring)
    places = centre + ring * np.where(room < 1, 0.9 * room, 1)[:, None]
    rows = slice(None, None, math.ceil(len(stage.frames) / _SAMPLES))
    muzzles = np.broadcast_to(places, (len(chests[rows]), *places.shape))
    if at_shields:
        return places[best_guns(stage.shield_chances(muzzles, rows))]
    # Two to the sides of the way that the shields face, or of Blender's front.
    ahead = stage.poses[:, ~stage.are_fields, :2, 2].sum(axis=(0, 1))
    front = math.atan2(ahead[1], ahead[0]) if ahead.any() else FRONT
    headings = np.arctan2(ring[:, 1], ring[:, 0])
    seen = stage.body_chances(muzzles, rows).mean(axis=(0, 2))
    return places[
        list({int((3 * seen + np.cos(headings - front - side)).argmax()) for side in (-0.8, 0.8)})
    ]


def add_guns(volley: Object, places: Array, size: float) -> list[Source]:
    guns = []
    for place in places:
        gun = bpy.data.objects.new("Gun", None)
        stamp(gun, Role.GUN)
        gun.parent = volley
        gun.location = triple(place)
        gun.empty_display_type = "SPHERE"
        gun.empty_display_size = size
        for collection in volley.users_collection:
            collection.objects.link(gun)
        guns.append(Source(gun))
    return guns


def turn_guns(volley: Object, guns: Sequence[Source], legs: Array, fired_by: Array) -> None:
    """Each tracks a helper, which is keyed on the line of each shot as that leaves."""
    helpers = []
    for number, gun in enumerate(guns):
        own = np.sort(legs[fired_by == number], order="start")
        if not gun.object or gun.vertex >= 0 or not len(own):
            continue
        own = own[np.diff(own["start"], append=np.inf) >= SHORTEST_GAP]
        helper = new_helper(f"Aim {gun.label}", None)
        write_keys(helper, "location", own["start"], points_at(own, own["end"]))
        aim = sighting_of(gun.object, gun.bone, gun.aim).aim
        holder = gun.object.pose.bones[gun.bone] if gun.bone else gun.object
        constrain(holder, "DAMPED_TRACK", helper, track_axis=_TRACK_AXES.get(aim, "TRACK_Y"))
        helpers.append(helper)
    hold_helpers(volley, helpers)


def release_guns(volley: Object) -> None:
    remove_constraints_to(helpers_of(volley))
    hold_helpers(volley, [])
