"""Ripples: nodes that tell each face of a shield which rings are nearest, for its shader to draw.

A helper holds each impact's place and frame. Nothing is simulated, so any frame can come first.
"""

import math

import numpy as np
from bpy.types import NodeTree, Object

from ....solvers.checks import Array
from ...common.arrays import rows_mesh
from ...common.helpers import ensure_node_group, new_helper, remove_with_table
from ...common.metadata import is_volume
from ...common.nodes import VECTOR, GeometryTree, Value, add_modifier
from .materials import RING_COLOUR, WAVES, wave_attributes

RIPPLES = "RIPPLES"
MOST_AT_ONCE = 96
"""On one surface. More would only be a blur."""

_SLOTS = 128
"""A ring's score and its number share one float: the number is the remainder by this."""
_WORST = 8000.0
_NOBODY = _WORST * _SLOTS - 1
"""No ring has the last number, so it reads as one with no power."""
_DENT_DEPTH, _DENT_WIDTH = 0.07, 0.2
"""No number of hits dents it deeper, as the hand is just behind."""


RING = np.dtype(
    [
        ("place", float, 3),
        ("push", float, 3),
        ("colour", float, 3),
        ("frame", float),
        ("power", float),
        ("duration", float),
    ]
)
"""Its place, and the push that dents the surface there, are in the object's own space."""


def show_rings(obj: Object, rings: Array) -> int:
    """They are in order of time. Returns how many were left out."""
    kept: list[int] = []
    for row, frame in enumerate(rings["frame"].tolist()):
        oldest = rings[kept[-MOST_AT_ONCE]] if len(kept) >= MOST_AT_ONCE else None
        if oldest is None or frame >= oldest["frame"] + oldest["duration"]:
            kept.append(row)
    name = f"Ripples {obj.name}"
    helper = new_helper(name, rows_mesh(name, rings[kept], "place"))
    inputs = {"Impacts": helper, "Subdivide": not is_volume(obj)}
    add_modifier(obj, "Ripples", ensure_node_group(RIPPLES, 4, _build), inputs)
    return len(rings) - len(kept)


def remove_ripples(obj: Object) -> None:
    remove_with_table(obj, RIPPLES, "Impacts")


def ripple_powers(speeds: Array, sizes: Array) -> Array:
    """About 1 for a usual shot. Both are in the target's widths, and `speeds` for each second."""
    return np.clip(0.45 + 0.1 * np.log2(1 + speeds) + 0.15 * np.log2(1 + sizes / 0.05), 0.5, 1.6)


def _build() -> NodeTree:
    tree, geometry = GeometryTree.modifier_group("Shield Cast Ripples")
    impacts = tree.input("Impacts", "Object", "A vertex for each impact")
    table = tree.object_info(impacts)["Geometry"]
    duration = tree.attribute("duration")
    subdivide = tree.input("Subdivide", "Bool", "Use smaller faces while ripples crowd it")

    life = (tree.frame - tree.attribute("frame")) / duration
    power = tree.attribute("power")
    rings = tree.delete(table, (life < 0) + (life > 0.999))
    radius = 0.55 * power * (1 - (1 - life) ** 1.6)
    rings = tree.store(rings, "wave", tree.vector(radius, life, power), VECTOR)
    # A field lies around its middle, which tells its outside whichever side the shot came from.
    push = tree.attribute("push", VECTOR)
    middle = tree.spread(geometry)["Mean"]
    rings = tree.store(rings, "outward", push * push.dot(tree.position - middle))
    # It goes in at once, springs a little past its shape, and settles.
    springing = tree.math("SINE", life**0.6 * 2.5 * math.pi) * (1 - life) ** 3
    rings = tree.store(rings, "push", push * (springing * power * 1.2), VECTOR)
    count = tree.count(rings).min(_SLOTS - 1)
    scale = abs(tree.itself["Scale"])
    aspect = scale / scale.xyz()[0]

    def ring(number: Value) -> tuple[Value, Value]:
        centre = tree.sample(rings, tree.position, number)
        return centre, tree.look_up(rings, "wave", number, VECTOR)

    def is_on_the_far_side(number: Value) -> Value:
        """Of a field, which may be thin. A shield is one sheet."""
        outward = tree.look_up(rings, "outward", number, VECTOR) * aspect
        normal = tree.step("InputNormal") / aspect
        return (normal.unit().dot(outward.unit()) < -0.3) * (1 - subdivide)

    def keep_the_nearest(mesh: Value, number: Value) -> Value:
        centre, wave = ring(number)
        radius, life, _ = wave.xyz()
        distance = ((tree.position - centre) * aspect).length()
        # The wake behind a ring reaches further than the glow ahead of it, and old rings give way.
        score = (distance - radius).max((radius - distance) * 0.4) + 0.03 * life
        new = (score * 2000).min(_WORST - 1).floor() * _SLOTS + number
        new = tree.mix(is_on_the_far_side(number), new, _NOBODY)
        first, second, third = tree.attribute("shield_best", VECTOR).xyz()
        best = tree.vector(first.min(new), second.min(first.max(new)), third.min(second.max(new)))
        return tree.store(mesh, "shield_best", best, VECTOR, "FACE")

    # Subdividing costs more than all the rest, and a face has room for a few rings as it is.
    mesh = tree.step("SubdivideMesh", {"Mesh": geometry, "Level": subdivide * (count > WAVES)})
    mesh = tree.repeat(
        count, tree.store(mesh, "shield_best", _NOBODY, VECTOR, "FACE"), keep_the_nearest
    )
    for slot, key in enumerate(tree.attribute("shield_best", VECTOR).xyz()):
        for name, value in zip(
            wave_attributes(slot), ring(tree.math("MODULO", key, _SLOTS)), strict=True
        ):
            mesh = tree.store(mesh, name, value, VECTOR, "FACE")

    nearest, _, _ = tree.attribute("shield_best", VECTOR).xyz()
    colour = tree.look_up(rings, "colour", tree.math("MODULO", nearest, _SLOTS), VECTOR)
    mesh = tree.store(mesh, RING_COLOUR, colour, domain="FACE")

    def dent_of(number: Value) -> Value:
        distance = ((tree.position - ring(number)[0]) * aspect).length() / _DENT_WIDTH
        share = tree.math("EXPONENT", distance**2 * -1) * (1 - is_on_the_far_side(number))
        return tree.look_up(rings, "push", number, VECTOR) * share

    # The older rings have all but settled.
    dents = dent_of(count - 1) + dent_of(count - 2) + dent_of(count - 3)
    mesh = tree.place(mesh, tree.position + dents * (_DENT_DEPTH / dents.length().max(1)))
    return tree.give(tree.switch(count > 0, geometry, mesh))
