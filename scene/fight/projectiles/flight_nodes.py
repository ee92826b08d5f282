"""Nodes that play stored paths, on frames in any order."""

from collections.abc import Callable, Mapping

import bpy
import numpy as np

from ....solvers.checks import Array
from ....solvers.sweep.paths import Paths
from ....solvers.vectors import mark_run_starts
from ...common.arrays import build_table_mesh
from ...common.data import LARGEST_FLOAT
from ...common.nodes import VECTOR, GeometryTree, Operand, Value


def path_table(name: str, paths: Paths, heads: Mapping[str, Array]) -> bpy.types.Mesh:
    """For `follow`: a vertex for each key. The first few also hold `heads`, one for each shot."""
    firsts = np.flatnonzero(mark_run_starts(paths["shot"]))
    lasts = np.append(firsts[1:], len(paths)) - 1
    columns = {name: paths[name] for name in ("time", "turn", "pull")}
    heads = {
        name: np.clip(head, -LARGEST_FLOAT, LARGEST_FLOAT) if head.dtype.kind == "f" else head
        for name, head in heads.items()
    }
    return build_table_mesh(
        name, paths["point"], columns | {"first": firsts, "last": lasts, **heads}
    )


def last_at_most(
    tree: GeometryTree, first: Operand, last: Value, is_over: Callable[[Value], Value], most: int
) -> Value:
    """Nodes that find, among `most` sorted rows, the last one that is not over a value."""
    row = first
    for power in reversed(range(max(most - 1, 1).bit_length())):
        further = last.min(row + 2**power)
        row = tree.switch(is_over(further), further, tree.math("ADD", row, 0))
    return row


def most_keys(paths: Paths) -> int:
    return int(np.bincount(paths["shot"]).max(initial=1))


def follow(tree: GeometryTree, table: Value, head: Value, most: int) -> tuple[Value, Value]:
    """Nodes that give where the shot of each `head` is on this frame, and its rotation."""
    first, last = (tree.look_up(table, name, head, "INT") for name in ("first", "last"))
    row = last_at_most(
        tree, first, last, lambda at: tree.look_up(table, "time", at) > tree.frame, most
    )
    ends = row, last.min(row + 1)
    start, end = (tree.look_up(table, "time", at) for at in ends)
    elapsed = (tree.frame.min(end) - start).max(0)
    span = end - start
    share = elapsed / span
    here, there = (tree.sample(table, tree.position, at) for at in ends)
    sag = tree.look_up(table, "pull", row, VECTOR) * (elapsed * (elapsed - span) / 2)
    turns = [tree.look_up(table, "turn", at, "QUATERNION") for at in ends]
    rotation = tree.node("ShaderNodeMix", [share, *turns], data_type="ROTATION").first
    return here + (there - here) * share + sag, rotation


def living_shots(
    tree: GeometryTree, table: Value, count: int, most: int
) -> tuple[Value, Value, Value]:
    """A point for each shot between its "birth" and its "death", its head, and its rotation."""
    points = tree.store(tree.step("Points", {"Count": count}), "head", tree.index, "INT")
    head = tree.attribute("head", "INT")
    birth, death = (tree.look_up(table, end, head) for end in ("birth", "death"))
    points = tree.delete(points, 1 - (1 - (birth > tree.frame)) * (death > tree.frame))
    position, rotation = follow(tree, table, head, most)
    # Motion blur pairs instances by their ids.
    return tree.place(tree.store(points, "id", head, "INT"), position), head, rotation
