"""Guns: placing our own, and turning the artist's."""

from collections import defaultdict
from collections.abc import Iterable

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Vector

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.outlines import make_circle
from ....solvers.sweep.flights import points_at
from ....solvers.sweep.paths import SHORTEST_GAP
from ....solvers.vectors import length
from ....solvers.volley.planning import best_guns
from ...common.animation import constrain, write_keys
from ...common.arrays import Triple, as_triple
from ...common.choices import AXES
from ...common.helpers import new_helper
from ...common.metadata import Role, write_metadata
from ...common.values import Source
from ...rigs.sources import resolve_source_aim
from .aim import Aims
from .scores import body_chances, shield_chances
from .stage import Stage

_HEADINGS = 24
_SIDES = 6
_DISTANCE = 3.0
_HEIGHTS = (0.1, 0.45, 0.25)
"""In statures: from the character's path, and above its chest."""
_TRACK_AXES = {aim: f"TRACK_{aim.replace('NEG', 'NEGATIVE')}" for aim in AXES}


def placed_guns(stage: Stage, at_shields: bool, speed: float) -> tuple[Source, ...]:
    if not len(places := _gun_places(stage, at_shields, speed)):
        raise ShieldCastError(
            n_(
                'No place can be found from which to hit the shields of "{}": '
                "raise their Strength, or clear the way"
            ),
            stage.characters[0].name,
        )
    return tuple(Source(origin=as_triple(place)) for place in places.astype(np.float32))


def _gun_places(stage: Stage, at_shields: bool, speed: float) -> Array:
    """(N, 3) around the character and inside its room, where it or its shields face most often."""
    stature = stage.statures.max()
    chests = stage.chests.mean(axis=2)
    centre = chests.mean(axis=(0, 1))
    # In a short clip they stand nearer, so that the first shots are not late.
    gap = np.clip(speed * len(stage.frames) / 6, 1.5 * stature, _DISTANCE * stature)
    ring = make_circle(_HEADINGS) * (length((chests - centre).T).max() + gap)
    ring[:, 2] = np.resize(_HEIGHTS, _HEADINGS) * stature
    rows = slice(None, None, stage.stride)
    lines = np.broadcast_to(centre + ring, (len(chests[rows]), *ring.shape))
    # What is in the way only for a moment is no wall.
    room = np.median(stage.clearances(centre, lines, rows), axis=0)
    places = centre + ring * np.where(room < 1, 0.9 * room, 1)[:, None]
    muzzles = np.broadcast_to(places, (len(chests[rows]), *places.shape))
    if not at_shields:
        return places[best_guns(body_chances(stage, muzzles, rows))]
    chances = shield_chances(stage, muzzles, rows)
    # A force field faces every way, so each of its sides is a mark.
    sides = (make_circle(_HEADINGS) @ make_circle(_SIDES).T).clip(0) ** 2
    on_fields = chances[..., stage.are_fields, None] * sides[:, None]
    marks = [chances[..., ~stage.are_fields], on_fields.reshape(*chances.shape[:2], -1)]
    return places[best_guns(np.concatenate(marks, axis=2))]


def add_gun(volley: Object, place: Triple, size: float) -> Source:
    gun = bpy.data.objects.new("Gun", None)
    write_metadata(gun, Role.GUN)
    gun.parent = volley
    gun.location = volley.matrix_world.inverted_safe() @ Vector(place)
    gun.empty_display_type = "SPHERE"
    gun.empty_display_size = size
    for collection in volley.users_collection:
        collection.objects.link(gun)
    return Source(gun)


def turn_guns(volleys: Iterable[Aims]) -> list[Object]:
    """Each tracks a helper, which is keyed on the line of each shot as that leaves."""
    fired = defaultdict(list)
    for aims in (aims for aims in volleys if aims.recipe.turn_guns):
        guns = {shot.number: shot.gun for shot in aims.shots}
        for arc in aims.flights().arcs:
            fired[guns[arc["id"]]].append(arc)
    helpers = []
    for gun, arcs in fired.items():
        if not gun.object or gun.vertex >= 0:
            continue
        own = np.sort(np.array(arcs), order="start")
        own = own[np.diff(own["start"], append=np.inf) >= SHORTEST_GAP]
        helper = new_helper(f"Aim {gun.label}", None, Role.LAYER)
        ahead = own["velocity"] * (own["end"] - own["start"])[:, None]
        write_keys(helper, "location", own["start"], own["point"] + ahead)
        aim = resolve_source_aim(gun.object, gun.bone, gun.aim).aim
        holder = gun.object.pose.bones[gun.bone] if gun.bone else gun.object
        constrain(holder, "DAMPED_TRACK", helper, track_axis=_TRACK_AXES.get(aim, "TRACK_Y"))
        helpers.append(helper)
    return helpers


def trace_guns(aims: Aims, frames: range) -> Array:
    """Return a number for each frame, which changes when the way that a gun points does."""
    trace = np.zeros(len(frames))
    if not aims.recipe.turn_guns:
        return trace
    guns = {shot.number: shot.gun for shot in aims.shots}
    arcs = np.sort(aims.flights().arcs, order="start")
    for gun in set(guns.values()) if len(arcs) else ():
        fired = arcs[[guns[number] == gun for number in arcs["id"].tolist()]]
        if len(fired):
            marks = points_at(fired, fired["end"]) @ (0.37, 0.59, 0.83)
            trace += np.interp(frames, fired["start"], marks)
    return trace
