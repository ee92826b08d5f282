"""Ripples: a modifier that tells each face of a shield which rings its shader should draw.

A helper holds each impact's place and frame. Nothing is simulated, so any frame can come first.
"""

import math
from typing import NamedTuple

import numpy as np
from bpy.types import NodeTree, Object

from ....solvers.checks import Array
from ....solvers.look.hits import limit_overlaps
from ...common.arrays import build_table_from_rows, read_rows
from ...common.helpers import ensure_node_group, find_input_table, new_helper, remove_with_table
from ...common.metadata import is_volume
from ...common.modifiers import add_modifier
from ...common.nodes import VECTOR, GeometryTree, Value
from .materials import RING_COLOUR, WAVES, name_wave_attributes
from .node_savings import capture_fields, scale_vector

RIPPLES = "RIPPLES"
"""The purpose of the modifier's node group."""
MOST_AT_ONCE = 96
"""How many rings one surface shows at once. More would only be a blur."""

_BEST_KEYS = "shield_best"
"""An attribute of faces: the sort keys of the three nearest rings."""
_SLOTS = 128
"""A sort key holds a ring's score and its number in one float: score * _SLOTS + number."""
_WORST_SCORE = 8000.0
_NO_RING = _WORST_SCORE * _SLOTS - 1
"""The key of an empty slot. No ring has the last number, so it reads as one with no power."""
_DENT_WIDTH = 0.2
_DENT_DEPTH = 0.07
"""No number of hits dents a shield deeper, as the hand is just behind. Both are in widths."""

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
"""One ripple, which starts on `frame` and lasts for `duration` frames.

Its `place`, and the `push` that dents the surface there, are in the object's own space.
A black `colour` stands for the usual one.
"""


def show_rings(obj: Object, rings: Array) -> int:
    """Add a modifier that draws (N,) RING rows, which are in order of time.

    Return how many were left out, because too many would have shown at once.
    """
    kept = limit_overlaps(rings["frame"], rings["duration"], MOST_AT_ONCE)
    name = f"Ripples {obj.name}"
    helper = new_helper(name, build_table_from_rows(name, rings[kept], "place"))
    inputs = {"Impacts": helper, "Subdivide": not is_volume(obj)}
    if rings["colour"].any():
        inputs["Own Colours"] = True
    add_modifier(obj, "Ripples", ensure_node_group(RIPPLES, 5, _build_ripples_group), inputs)
    return len(rings) - len(kept)


def read_rings(obj: Object) -> Array:
    """Return the (N,) RING rows that an object shows."""
    return read_rows(find_input_table(obj, RIPPLES, "Impacts"), RING, "place")


def remove_ripples(obj: Object) -> None:
    """Remove the object's Ripples modifier and its helper, if it has them."""
    remove_with_table(obj, RIPPLES, "Impacts")


class _Rings(NamedTuple):
    """The rings that show on the current frame, as sockets of the node tree."""

    points: Value
    """A vertex at the centre of each ring, from the oldest to the newest."""
    amount: Value
    wave: Value
    """A field on the points: the radius, the share of the life that has passed, and the power."""
    dent: Value
    """A field on the points: how far the ring pushes the surface at its centre."""
    outward: Value
    """A field on the points: a direction that leads out of a force field at the ring's centre."""
    aspect: Value
    """The object's scale over its X scale. It keeps rings round under uneven scale."""
    is_force_field: Value


def _build_ripples_group() -> NodeTree:
    tree, geometry = GeometryTree.start_modifier_group("Shield Cast Ripples")
    impacts = tree.input("Impacts", "Object", "A vertex for each impact")
    subdivide = tree.input("Subdivide", "Bool", "Use smaller faces while ripples crowd it")
    has_colours = tree.input("Own Colours", "Bool", "Some of the shots have their own colour")
    rings = _add_current_rings(tree, impacts, geometry, is_force_field=1 - subdivide)

    # Subdividing costs more than all the rest, and a face has room for a few rings as it is.
    is_crowded = rings.amount > WAVES
    mesh = tree.step("SubdivideMesh", {"Mesh": geometry, "Level": subdivide * is_crowded})

    # While every face can take every ring, and they all look alike, their order does not matter.
    needs_ranking = is_crowded + rings.is_force_field + has_colours
    mesh = tree.switch(needs_ranking, mesh, _rank_rings(tree, rings, mesh))
    ranked = tree.math("MODULO", tree.attribute(_BEST_KEYS, VECTOR), _SLOTS)
    numbers = tree.switch(needs_ranking, (0.0, 1.0, 2.0), ranked).xyz()

    for slot, number in enumerate(numbers):
        centre_name, wave_name = name_wave_attributes(slot)
        centre = tree.sample(rings.points, tree.position, number)
        wave = tree.sample(rings.points, rings.wave, number)
        mesh = tree.store(mesh, centre_name, centre, VECTOR, "FACE")
        mesh = tree.store(mesh, wave_name, wave, VECTOR, "FACE")
    colour = tree.look_up(rings.points, "colour", numbers[0], VECTOR)
    mesh = tree.switch(has_colours, mesh, tree.store(mesh, RING_COLOUR, colour, domain="FACE"))
    return tree.finish_geometry(
        tree.switch(rings.amount, geometry, _dent_surface(tree, rings, mesh))
    )


def _add_current_rings(
    tree: GeometryTree, impacts: Value, surface: Value, is_force_field: Value
) -> _Rings:
    """Add the nodes that pick the current rings from the `impacts` object, and say how each is."""
    life = (tree.frame - tree.attribute("frame")) / tree.attribute("duration")
    points = tree.delete(tree.object_info(impacts)["Geometry"], (life < 0) + (life > 0.999))
    life_left = 1 - life
    power = tree.attribute("power")
    push = tree.attribute("push", VECTOR)
    radius = 0.55 * power * (1 - life_left**1.6)
    # A dent goes in at once, springs a little past the surface's shape, and settles.
    springing = tree.math("SINE", life**0.6 * (2.5 * math.pi)) * life_left**3
    points, (wave, dent) = capture_fields(
        tree,
        points,
        [tree.vector(radius, life, power), scale_vector(push, springing * power * 1.2)],
    )
    # A field lies around its middle, which tells its outside whichever side the shot came from.
    middle = tree.measure_positions(surface)["Mean"]
    outward = scale_vector(push, push.dot(tree.position - middle))
    scale = abs(tree.itself["Scale"])
    aspect = scale / scale.xyz()[0]
    count = tree.count(points).min(_SLOTS - 1)
    return _Rings(points, count, wave, dent, outward, aspect, is_force_field)


def _replace_on_far_side(
    tree: GeometryTree, rings: _Rings, number: Value, value: Value, replacement: float
) -> Value:
    """Return `value`, but `replacement` on the side of a force field that a ring is not on.

    A force field may be thin. A shield is one sheet, and has no far side.
    """
    outward = tree.sample(rings.points, rings.outward, number) * rings.aspect
    normal = tree.step("InputNormal") / rings.aspect
    is_far_side = normal.unit().dot(outward.unit()) < -0.3
    return tree.switch(rings.is_force_field, value, tree.mix(is_far_side, value, replacement))


def _rank_rings(tree: GeometryTree, rings: _Rings, mesh: Value) -> Value:
    """Store the sort keys of the three nearest rings on each face, with the nearest first."""

    def insert_ring(mesh: Value, number: Value) -> Value:
        centre = tree.sample(rings.points, tree.position, number)
        radius, life, _ = tree.sample(rings.points, rings.wave, number).xyz()
        distance = ((tree.position - centre) * rings.aspect).length()
        # The wake behind a ring reaches further than the glow ahead of it, and old rings give way.
        score = (distance - radius).max((radius - distance) * 0.4) + 0.03 * life
        key = (score * 2000).min(_WORST_SCORE - 1).floor() * _SLOTS + number
        key = _replace_on_far_side(tree, rings, number, key, _NO_RING)
        first, second, third = tree.attribute(_BEST_KEYS, VECTOR).xyz()
        best = tree.vector(first.min(key), second.min(first.max(key)), third.min(second.max(key)))
        return tree.store(mesh, _BEST_KEYS, best, VECTOR, "FACE")

    unranked = tree.store(mesh, _BEST_KEYS, _NO_RING, VECTOR, "FACE")
    return tree.repeat(rings.amount, unranked, insert_ring)


def _dent_surface(tree: GeometryTree, rings: _Rings, mesh: Value) -> Value:
    """Push the mesh in around the three newest rings. The older ones have all but settled."""

    def add_dent(number: Value) -> Value:
        centre = tree.sample(rings.points, tree.position, number)
        offset = (tree.position - centre) * rings.aspect
        # A bell curve: exp(-(distance / width) ** 2).
        falloff = tree.math("POWER", math.exp(-1 / _DENT_WIDTH**2), offset.dot(offset))
        falloff = _replace_on_far_side(tree, rings, number, falloff, 0.0)
        return scale_vector(tree.sample(rings.points, rings.dent, number), falloff)

    dents = add_dent(rings.amount - 1) + add_dent(rings.amount - 2) + add_dent(rings.amount - 3)
    offset = scale_vector(dents, _DENT_DEPTH / dents.length().max(1))
    return tree.step("SetPosition", {"Geometry": mesh, "Offset": offset})
