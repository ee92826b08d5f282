"""Legs: the straight stretches of a flight. A table of them is all that a volley's nodes read."""

import bpy
import numpy as np

from ...solvers.checks import Array
from ...solvers.orientation import facing, quaternions
from ...solvers.vectors import run_starts
from ..blender.arrays import read_attribute, table_mesh
from ..raycast.meshes import read_positions
from ..shots.base import Paths, by_shot, in_order, straightened

LEG = np.dtype(
    [
        ("id", np.int32),
        ("start", float),
        ("end", float),
        ("point", float, 3),
        ("velocity", float, 3),
        ("turn", float, 4),
        ("fades", float),
    ]
)
"""A shot leaves `point` at `start`. It dwindles before the time `fades`."""

_COLUMNS = ("id", "start", "end", "velocity", "turn", "fades")
FADE = 4
"""In frames."""


def straight_legs(starts: Array, ends: Array, points: Array, velocities: Array) -> Array:
    """One for each shot, with +Z along its flight."""
    legs = np.zeros(len(starts), LEG)
    legs["id"] = np.arange(len(legs))
    legs["start"] = starts
    legs["end"] = ends
    legs["fades"] = ends
    legs["point"] = points
    legs["velocity"] = velocities
    legs["turn"] = quaternions(facing(velocities))
    return legs


def blocked_legs(own: Array, paths: Paths, gone: Array) -> Array:
    """Each shot flies its `own` leg until its path begins."""
    paths = in_order(map(straightened, by_shot(paths)))
    following = np.roll(paths, -1)
    is_last = np.roll(run_starts(paths["shot"]), -1)
    legs = np.zeros(len(paths), LEG)
    deaths = np.minimum(own["end"], gone)[paths["shot"]]
    legs["id"] = paths["shot"]
    legs["start"] = paths["time"]
    legs["fades"] = own["end"][paths["shot"]]
    legs["end"] = np.where(is_last, deaths, np.minimum(following["time"], deaths))
    legs["point"] = paths["point"]
    legs["turn"] = paths["turn"]
    spans = np.where(is_last, np.inf, following["time"] - paths["time"])
    legs["velocity"] = (following["point"] - paths["point"]) / spans[:, None]
    first = own.copy()
    np.minimum.at(first["end"], paths["shot"], paths["time"])
    legs = np.concatenate([first, legs[legs["end"] > legs["start"]]])
    return legs[np.lexsort((legs["start"], legs["id"]))]


def leg_table(name: str, legs: Array) -> bpy.types.Mesh:
    return table_mesh(name, legs["point"], {column: legs[column] for column in _COLUMNS})


def legs_in(table: bpy.types.Mesh) -> Array:
    legs = np.zeros(len(table.vertices), LEG)
    if len(legs):
        legs["point"] = read_positions(table)
        for column in _COLUMNS:
            legs[column] = read_attribute(table, column)
    return legs


def points_at(legs: Array, time: Array | float) -> Array:
    return legs["point"] + legs["velocity"] * (time - legs["start"])[:, None]
