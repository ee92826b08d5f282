"""Ripples: nodes that tell each face of a shield which rings are nearest, for its shader to draw.

A helper holds each impact's place and frame. Nothing is simulated, so any frame can come first.
"""

import numpy as np
from bpy.types import NodeTree, Object

from ...solvers.checks import Array
from ..blender.attributes import table_mesh
from ..blender.geometry_nodes import GeometryTree, add_modifier
from ..blender.nodes import Value
from ..model.stamps import is_volume
from .energy import wave_attributes
from .helpers import new_helper
from .shared import shared_group

RIPPLES = "RIPPLES"
MOST_AT_ONCE = 96
"""On one surface. More would only be a blur."""

_SLOTS = 128
"""A ring's score and its number share one float: the number is the remainder by this."""
_WORST = 8000.0


def add_ripples(
    obj: Object, places: Array, frames: Array, powers: Array, duration: float
) -> tuple[Object, int]:
    """`places` are in the object's own space. Returns the helper, and how many were left out."""
    kept: list[int] = []
    for row in frames.argsort().tolist():
        if len(kept) < MOST_AT_ONCE or frames[row] - frames[kept[-MOST_AT_ONCE]] >= duration:
            kept.append(row)
    name = f"Ripples {obj.name}"
    helper = new_helper(
        name, table_mesh(name, places[kept], {"frame": frames[kept], "power": powers[kept]})
    )
    inputs = {"Impacts": helper, "Duration": float(duration), "Subdivide": not is_volume(obj)}
    add_modifier(obj, "Ripples", shared_group(RIPPLES, 1, _build), inputs)
    return helper, len(frames) - len(kept)


def ripple_powers(speeds: Array, sizes: Array) -> Array:
    """About 1 for a usual shot. Both are in the target's widths, and `speeds` for each second."""
    return np.clip(0.45 + 0.1 * np.log2(1 + speeds) + 0.15 * np.log2(1 + sizes / 0.05), 0.5, 1.6)


def _build() -> NodeTree:
    tree, geometry = GeometryTree.modifier_group("Shield Cast Ripples")
    table = tree.object_info(tree.input("Impacts", "Object", "A vertex for each impact"))[
        "Geometry"
    ]
    duration = tree.input("Duration", "Float", "How many frames a ripple lasts", 12.0)
    subdivide = tree.input("Subdivide", "Bool", "Use smaller faces while there are ripples")

    life, power = (tree.frame - tree.attribute("frame")) / duration, tree.attribute("power")
    rings = tree.delete(table, (life < 0) + (life > 0.999))
    radius = 0.55 * power * (1 - (1 - life) ** 1.6)
    rings = tree.store(rings, "wave", tree.vector(radius, life, power), "FLOAT_VECTOR")
    count = tree.count(rings)
    scale = abs(tree.itself["Scale"])
    aspect = scale / scale.xyz()[0]

    def ring(number: Value) -> tuple[Value, Value]:
        centre = tree.sample(rings, tree.position, number, "FLOAT_VECTOR")
        return centre, tree.look_up(rings, "wave", number, "FLOAT_VECTOR")

    def keep_the_nearest(mesh: Value, number: Value) -> Value:
        centre, wave = ring(number)
        radius, life, _ = wave.xyz()
        distance = ((tree.position - centre) * aspect).length()
        # The wake behind a ring reaches further than the glow ahead of it, and old rings give way.
        score = (distance - radius).max((radius - distance) * 0.4) + 0.03 * life
        new = (score * 2000).min(_WORST - 1).floor() * _SLOTS + number
        first, second, third = tree.attribute("shield_best", "FLOAT_VECTOR").xyz()
        best = tree.vector(first.min(new), second.min(first.max(new)), third.min(second.max(new)))
        return tree.store(mesh, "shield_best", best, "FLOAT_VECTOR", "FACE")

    mesh = tree.step("SubdivideMesh", {"Mesh": geometry, "Level": subdivide})
    # No ring has the last number, so it reads as one with no power.
    nobody = (_WORST * _SLOTS - 1,) * 3
    mesh = tree.repeat(
        count, tree.store(mesh, "shield_best", nobody, "FLOAT_VECTOR", "FACE"), keep_the_nearest
    )
    for slot, key in enumerate(tree.attribute("shield_best", "FLOAT_VECTOR").xyz()):
        for name, value in zip(
            wave_attributes(slot), ring(tree.math("MODULO", key, _SLOTS)), strict=True
        ):
            mesh = tree.store(mesh, name, value, "FLOAT_VECTOR", "FACE")
    return tree.give(tree.switch(count > 0, geometry, mesh))
