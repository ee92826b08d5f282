"""Geometry Nodes that play a table of flights, on frames in any order.

`play_flights` does what solvers/sweep/flights.py does. A volley's bolts are the table's own
vertices. Particles and node points are too many for that, and each looks up its current flight.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import bpy
import numpy as np

from ....solvers.checks import Array
from ....solvers.sweep.paths import Paths, mark_last_flights
from ....solvers.vectors import mark_run_starts
from ...common.arrays import build_table_mesh
from ...common.data import LARGEST_FLOAT
from ...common.nodes import VECTOR, GeometryTree, Operand, Value
from ...shields.look.node_savings import scale_vector

_COLUMN_TYPES = {
    "start": "FLOAT",
    "end": "FLOAT",
    "velocity": VECTOR,
    "pull": VECTOR,
    "turn": "QUATERNION",
    "spin": VECTOR,
}
"""The fields of FLIGHT that nodes read as attributes. Its `point` is the vertex's position."""

Columns = Mapping[str, Value]
"""A field for each of those names."""


class Motion(NamedTuple):
    """Fields that say where shots are on their flights."""

    offset: Value
    """From the flight's start."""
    rotation: Value


def read_flight_columns(tree: GeometryTree) -> Columns:
    """Add nodes that read the flight of each vertex of a table."""
    return {name: tree.attribute(name, kind) for name, kind in _COLUMN_TYPES.items()}


def measure_age(tree: GeometryTree, flights: Columns) -> Value:
    """Add nodes for the frames since each flight's start. They stop counting at its end."""
    return tree.frame.min(flights["end"]) - flights["start"]


def play_flights(tree: GeometryTree, flights: Columns, age: Value) -> Motion:
    """Add nodes that move and spin each shot for `age` frames of its flight."""
    mean_velocity = flights["velocity"] + scale_vector(flights["pull"], age / 2)
    spin = flights["spin"]
    spun = tree.function("AxisAngleToRotation", spin, spin.length() * age).first
    rotation = tree.function("RotateRotation", flights["turn"], spun).first
    return Motion(scale_vector(mean_velocity, age), rotation)


def is_outside(tree: GeometryTree, start: Value, end: Value) -> Value:
    """Add nodes that tell whether this frame is before `start`, or at or after `end`."""
    is_early = tree.node("FunctionNodeCompare", [tree.frame, start], operation="LESS_THAN").first
    is_late = tree.node("FunctionNodeCompare", [tree.frame, end], operation="GREATER_EQUAL").first
    return tree.node("FunctionNodeBooleanMath", [is_early, is_late], operation="OR").first


def build_path_table(name: str, paths: Paths, shot_columns: Mapping[str, Array]) -> bpy.types.Mesh:
    """Return a new table with a vertex for each flight, for `follow_paths`.

    Its first S vertices also stand for the S shots that have a path. They hold the (S,)
    `shot_columns`, and the rows of each shot's "first" and "last" flight.
    """
    columns = {column: paths[column] for column in _COLUMN_TYPES}
    columns["first"] = np.flatnonzero(mark_run_starts(paths["shot"]))
    columns["last"] = np.flatnonzero(mark_last_flights(paths))
    for column, values in shot_columns.items():
        is_float = values.dtype.kind == "f"
        columns[column] = values.clip(-LARGEST_FLOAT, LARGEST_FLOAT) if is_float else values
    return build_table_mesh(name, paths["point"], columns)


def search_rows(
    tree: GeometryTree, first: Operand, last: Value, is_over: Callable[[Value], Value], most: int
) -> Value:
    """Add a binary search of up to `most` sorted rows, for the last that is not over a value."""
    row = first
    for power in reversed(range(max(most - 1, 1).bit_length())):
        further = last.min(row + 2**power)
        # The switch takes its type from the last operand, which must be a float socket.
        row = tree.switch(is_over(further), further, tree.math("ADD", row, 0))
    return row


def find_flights(
    tree: GeometryTree, table: Value, paths: Paths, shot: Value
) -> tuple[Columns, Value]:
    """Add nodes that give the flight of each `shot` on this frame, and its row in the table.

    `table` was built from `paths`, and `shot` is the index of one of its first vertices.
    """
    columns = read_flight_columns(tree)

    def is_yet_to_start(row: Value) -> Value:
        return tree.sample(table, columns["start"], row) > tree.frame

    first = tree.look_up(table, "first", shot, "INT")
    last = tree.look_up(table, "last", shot, "INT")
    most_flights = int(np.bincount(paths["shot"]).max(initial=1))
    row = search_rows(tree, first, last, is_yet_to_start, most_flights)
    flights = {}
    for name, kind in _COLUMN_TYPES.items():
        flights[name] = tree.sample(table, columns[name], row, kind)
    return flights, row


def follow_paths(
    tree: GeometryTree, table: Value, paths: Paths, shot: Value
) -> tuple[Value, Value]:
    """Add nodes that give the location and the rotation of each `shot` on this frame."""
    flights, row = find_flights(tree, table, paths, shot)
    # Before its first flight, a shot waits at the start.
    motion = play_flights(tree, flights, measure_age(tree, flights).max(0))
    return tree.sample(table, tree.position, row) + motion.offset, motion.rotation
