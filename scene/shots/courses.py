"""Courses: where shots go, as knots that are joined by arcs."""

import math
from collections.abc import Callable, Iterable, Mapping

import bpy
import numpy as np

from ...solvers.checks import Array
from ...solvers.quaternions import blended
from ...solvers.vectors import length, run_starts
from ..blender.arrays import triple
from ..blender.attributes import table_mesh
from ..blender.geometry_nodes import GeometryTree
from ..blender.lookup import frames_per_second
from ..blender.nodes import Operand, Value

KNOT = np.dtype(
    [
        ("shot", np.int32),
        ("time", float),
        ("point", np.float32, 3),
        ("turn", np.float32, 4),
        ("pull", np.float32, 3),
    ]
)
"""From a knot to the next, a shot falls with `pull`, in units per frame squared."""

Courses = Array
"""KNOT rows, by shot and then by time."""

SHORTEST_GAP = 0.011
"""Blender merges keys that are closer than a hundredth of a frame."""

_NEAR_ENOUGH = 1e-4
_ALIGNED = math.cos(math.radians(0.2) / 2)


def knots(
    shots: Array, time: Array | float, points: Array, turns: Array, pull: Array | float = 0
) -> Array:
    rows = np.empty(len(shots), KNOT)
    rows["shot"], rows["time"], rows["point"], rows["turn"], rows["pull"] = (
        shots,
        time,
        points,
        turns,
        pull,
    )
    return rows


def in_order(parts: Iterable[Array]) -> Courses:
    rows = np.concatenate([np.empty(0, KNOT), *parts])
    return rows[np.lexsort((rows["time"], rows["shot"]))]


def thinned(courses: Courses) -> Courses:
    """Without the knots that their neighbours imply. Most flights come down to a few."""
    while True:
        count = len(courses)
        # Every other knot at a time, so that no knot goes on the word of one that also goes.
        for first in (1, 2):
            middle = np.arange(first, len(courses) - 1, 2)
            implied = _implied(courses[middle - 1], courses[middle], courses[middle + 1])
            courses = np.delete(courses, middle[implied])
        if len(courses) >= 0.98 * count:
            return courses


def _implied(before: Array, knot: Array, after: Array) -> Array:
    point, turn = on_arcs(before, after, knot["time"])
    bent = length((knot["pull"] - before["pull"]).T) * (after["time"] - knot["time"]) ** 2 / 8
    return (
        (before["shot"] == after["shot"])
        & (length((point - knot["point"]).T) + bent <= _NEAR_ENOUGH)
        & (np.abs((turn * knot["turn"]).sum(axis=1)) >= _ALIGNED)
    )


def knots_between(knot: Array, after: Array, times: Array) -> Array:
    """Knots at `times`, on the arc from one knot to the next."""
    before, after = np.repeat(knot, len(times)), np.repeat(after, len(times))
    return knots(before["shot"], times, *on_arcs(before, after, times), before["pull"])


def on_arcs(
    before: Array, after: Array, times: Array | float, with_turns: bool = True
) -> tuple[Array, Array]:
    elapsed, span = times - before["time"], after["time"] - before["time"]
    share = elapsed / np.where(span > 0, span, 1)
    sag = before["pull"] * (elapsed * (elapsed - span) / 2)[:, None]
    points = before["point"] + (after["point"] - before["point"]) * share[:, None] + sag
    if not with_turns:
        return points, before["turn"]
    return points, blended(before["turn"], after["turn"], np.clip(share, 0, 1))


def course_table(name: str, courses: Courses, heads: Mapping[str, Array]) -> bpy.types.Mesh:
    """For `follow`: a vertex for each knot. The first few also hold `heads`, one for each shot."""
    firsts = np.flatnonzero(run_starts(courses["shot"]))
    lasts = np.append(firsts[1:], len(courses)) - 1
    columns = {name: courses[name] for name in ("time", "turn", "pull")}
    return table_mesh(name, courses["point"], columns | {"first": firsts, "last": lasts, **heads})


def last_at_most(
    tree: GeometryTree, first: Operand, last: Value, is_over: Callable[[Value], Value], most: int
) -> Value:
    """Nodes that find, among `most` sorted rows, the last one that is not over a value."""
    row = first
    for power in reversed(range(max(most - 1, 1).bit_length())):
        further = last.min(row + 2**power)
        row = tree.switch(is_over(further), further, tree.math("ADD", row, 0))
    return row


def follow(tree: GeometryTree, table: Value, head: Value, courses: Courses) -> tuple[Value, Value]:
    """Nodes that give where the shot of each `head` is on this frame, and its rotation."""
    first, last = (tree.look_up(table, name, head, "INT") for name in ("first", "last"))
    most = int(np.bincount(courses["shot"]).max())
    row = last_at_most(
        tree, first, last, lambda at: tree.look_up(table, "time", at) > tree.frame, most
    )
    ends = row, last.min(row + 1)
    start, end = (tree.look_up(table, "time", at) for at in ends)
    elapsed, span = (tree.frame.min(end) - start).max(0), end - start
    share = elapsed / span
    here, there = (tree.sample(table, tree.position, at, "FLOAT_VECTOR") for at in ends)
    sag = tree.look_up(table, "pull", row, "FLOAT_VECTOR") * (elapsed * (elapsed - span) / 2)
    turns = [tree.look_up(table, "turn", at, "QUATERNION") for at in ends]
    rotation = tree.node("ShaderNodeMix", [share, *turns], data_type="ROTATION").first
    return here + (there - here) * share + sag, rotation


def gravity(seconds: float | None = None) -> Array:
    """In units per frame squared, for a frame of the scene or of so many `seconds`."""
    scene = bpy.context.scene
    frame = 1 / frames_per_second() if seconds is None else seconds
    return np.array(triple(scene.gravity)) * float(frame) ** 2 * scene.use_gravity
