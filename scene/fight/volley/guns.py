"""Add the objects that stand for a volley's own guns, and turn guns along their shots."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Vector

from ....solvers.checks import Array
from ....solvers.volley.guns import build_aim_keys, trace_gun
from ...common.animation import constrain, write_keys
from ...common.arrays import Triple
from ...common.choices import AXES
from ...common.helpers import new_helper
from ...common.metadata import Role, write_metadata
from ...common.owned_constraints import own_constraint
from ...common.values import Source
from ...rigs.sources import resolve_source_aim
from .aim import Aims

_TRACK_AXES = {aim: f"TRACK_{aim.replace('NEG', 'NEGATIVE')}" for aim in AXES}


def add_gun(volley: Object, location: Triple, size: float) -> Source:
    """Add an empty at a location in the world, as a child of the volley, and return it as a gun."""
    gun = bpy.data.objects.new("Gun", None)
    write_metadata(gun, Role.GUN)
    gun.parent = volley
    gun.location = volley.matrix_world.inverted_safe() @ Vector(location)
    gun.empty_display_type = "SPHERE"
    gun.empty_display_size = size
    for collection in volley.users_collection:
        collection.objects.link(gun)
    return Source(gun)


def turn_guns(all_aims: Sequence[Aims]) -> list[Object]:
    """Point the guns of the volleys that have Turn Guns on, and return the new helpers.

    Each gun tracks a helper, which is keyed on the line of each shot as that leaves.
    """
    helpers = []
    volleys = {}
    for aims in all_aims:
        if aims.settings.turn_guns:
            volleys |= dict.fromkeys((shot.gun for shot in aims.shots), aims.volley)
    for gun, flights in _gather_turning_guns(all_aims).items():
        if not gun.object or gun.vertex >= 0:
            continue
        helper = new_helper(f"Aim {gun.label}", None, Role.LAYER)
        write_keys(helper, "location", *build_aim_keys(flights))
        axis = resolve_source_aim(gun.object, gun.bone, gun.aim).aim
        holder = gun.object.pose.bones[gun.bone] if gun.bone else gun.object
        track_axis = _TRACK_AXES.get(axis, "TRACK_Y")
        constraint = constrain(holder, "DAMPED_TRACK", helper, track_axis=track_axis)
        own_constraint(holder, constraint, volleys[gun])
        helpers.append(helper)
    return helpers


def trace_guns(aims: Aims, frames: range) -> Array:
    """Return a number for each frame, which changes when the direction of a gun does."""
    trace = np.zeros(len(frames))
    for flights in _gather_turning_guns([aims]).values():
        trace += trace_gun(flights, frames)
    return trace


def _gather_turning_guns(all_aims: Iterable[Aims]) -> dict[Source, Array]:
    """Return each gun that fires for a volley with Turn Guns on, and the flights of its shots."""
    flights_by_gun = defaultdict(list)
    for aims in all_aims:
        if not aims.settings.turn_guns:
            continue
        guns = {shot.number: shot.gun for shot in aims.shots}
        for flight in aims.build_flights().arcs:
            flights_by_gun[guns[flight["id"]]].append(flight)
    return {gun: np.array(flights) for gun, flights in flights_by_gun.items()}
